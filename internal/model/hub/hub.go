// Package hub turns the name of a model into a file, fetching it if need be.
//
// What it has fetched lies in the cache, and is used from then on without any
// request to a server. The layout is a released format:
//
//	models/SHA256[:12]/NAME.onnx                 an ONNX file of the catalogue
//	models/hf/OWNER/REPO/REVISION/PATH.d/        a model from Hugging Face, and its companions
//	models/hf/OWNER/REPO/REVISION/choice.txt     the model that a name with no PATH stands for
//	models/partial/SHA256                        a download that has not finished
//
// All but the last appear by a rename, so whatever is there is whole and has been checked.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/onnx"
	"ortrun/internal/session/ortlib"
	"ortrun/models"
)

// Model is a model on disk.
type Model struct {
	Path       string // of an ONNX file, or of a checkpoint's weights or their index
	Spec       []byte // the catalogue's overrides, as the JSON of a MODEL.ortrun.json, or nil
	Repository string // OWNER/REPO, if it is from Hugging Face
	Then       string // if the name was a pair's, the name of the model that runs on each box
	Text       string // if it may be one tower of an export in two files, the name of the one for text
}

// Open reads the model without its weights. The options are for a checkpoint.
func (m Model) Open(opts checkpoint.Options) (*onnx.Model, error) {
	if !checkpoint.Is(m.Path) {
		return onnx.Open(m.Path)
	}
	ck, err := m.Checkpoint()
	if err != nil {
		return nil, err
	}
	return ck.Graph(opts)
}

// Checkpoint opens a model that is one.
func (m Model) Checkpoint() (*checkpoint.Checkpoint, error) {
	ck, err := checkpoint.Open(m.Path)
	if err == nil && m.Repository != "" {
		ck.Name = m.Repository
	}
	return ck, err
}

// Client resolves names. The zero value works. For models on Hugging Face it follows
// the environment variables of Hugging Face's own client.
type Client struct {
	Offline bool // fetch nothing
	Force   bool // fetch again what the cache has

	// Notef is given one line for each model that is fetched or swapped, and for each long wait.
	Notef func(format string, args ...any)
	// Meter is called as each download starts. A size below 0 is unknown.
	Meter func(name string, size int64) Meter
}

// Meter shows a download's progress, in bytes.
type Meter interface {
	Add(n int64)
	Clear()
}

// Resolve takes a name in the catalogue ("" for the default), an hf: reference, the
// address of a page on Hugging Face, a folder, or a file.
func (c *Client) Resolve(ctx context.Context, ref string) (Model, error) {
	if ref == "" {
		return c.defaultModel(ctx)
	}
	if entry, ok := models.Find(ref); ok {
		if exists(filepath.Join(ref, "config.json")) { // as after save_pretrained("resnet50")
			err := fmt.Errorf("%s is both a model of the catalogue and a folder here", ref)
			return Model{}, hint.With(err, "write ./%s for your own model, or rename the folder", ref)
		}
		return c.fromCatalogue(ctx, entry)
	}
	info, statErr := os.Stat(ref)
	if strings.HasPrefix(ref, "hf:") || statErr != nil && isHubAddress(ref) {
		return c.fromHuggingFace(ctx, ref)
	}
	switch {
	case errors.Is(statErr, fs.ErrNotExist):
		return Model{Path: ref}, nearMiss(ref)
	case statErr == nil && info.IsDir():
		return fromFolder(ref)
	case statErr == nil && filepath.Base(ref) == "config.json":
		return fromFolder(filepath.Dir(ref))
	}
	return fromFile(ref), nil
}

func fromFile(path string) Model {
	model := Model{Path: path}
	if absolute, err := filepath.Abs(path); err == nil {
		model.Text = filepath.FromSlash(textTowerOf(filepath.ToSlash(absolute)))
	}
	return model
}

// repositoryName matches OWNER/REPO, perhaps after one of the prefixes that other programs use.
var repositoryName = regexp.MustCompile(`^(?:hf[-_]hub:)?(\w[\w.-]*/\w[\w.-]*(?:@[\w.%-]+)?)$`)

// nearMiss explains a missing file that was probably meant as something else.
// Any other is left for whoever opens it to report.
func nearMiss(ref string) error {
	missing := fmt.Errorf("%s is neither a file nor a model of the catalogue", ref)
	if entry, ok := models.Find(strings.ToLower(strings.TrimSuffix(ref, filepath.Ext(ref)))); ok {
		return hint.With(missing, "the catalogue has %q", entry.Name)
	}
	if exists(ref + ".onnx") {
		return hint.With(missing, "did you mean %s.onnx?", ref)
	}
	if strings.Contains(ref, "://") {
		return hint.With(missing, "download it first; the only addresses that ortrun takes are those of Hugging Face")
	}
	if match := repositoryName.FindStringSubmatch(ref); match != nil && !isModelFile(ref) {
		return hint.With(missing, "for a repository on Hugging Face, write hf:%s", match[1])
	}
	if !strings.ContainsAny(ref, `./\`) {
		return hint.With(missing, "%s'ortrun pull' lists the catalogue", similarEntries(ref))
	}
	if onnx.Advice(ref) != "" {
		return hint.With(missing, "ortrun runs ONNX models; 'ortrun pull' lists those that it can download")
	}
	return nil
}

// similarEntries asks after the names that ref may be a slip for, or is "".
func similarEntries(ref string) string {
	var names, ofTask []string
	for _, entry := range models.Catalogue {
		names = append(names, entry.Name)
		if entry.Task == ref && !entry.BuiltIn() {
			ofTask = append(ofTask, entry.Name)
		}
	}
	found := text.Similar(ref, names)
	if ofTask != nil {
		found = ofTask[:1]
	}
	if len(found) == 0 {
		return ""
	}
	return "did you mean " + strings.Join(found, " or ") + "? "
}

// errOffline is in the chain of the error for a model that may not be downloaded.
var errOffline = errors.New("downloads are switched off")

func (c *Client) offlineError(name string) error {
	if c.Force {
		return fmt.Errorf("cannot download %s again, because %w", name, errOffline)
	}
	return fmt.Errorf("%s is not in the cache, and %w", name, errOffline)
}

// ensure has fetch make path, unless it is there or another process makes it first.
func (c *Client) ensure(ctx context.Context, name, path string, fetch func() error) error {
	done := func() bool { return !c.Force && exists(path) }
	if done() {
		return nil
	}
	if c.Offline {
		return c.offlineError(name)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return hint.With(fmt.Errorf("cannot save %s in the cache: %w", name, err), writableCache)
	}
	defer ortlib.Lock(ctx, path)()
	if done() {
		return nil
	}
	if err := fetch(); err != nil {
		return fmt.Errorf("cannot download %s: %w", name, err)
	}
	return nil
}

const writableCache = "set ORTRUN_CACHE to a folder that you can write"

// outOfReach says whether a download failed because its server could not be asked at all.
func outOfReach(err error) bool {
	_, unreachable := errors.AsType[unreachableError](err)
	return unreachable || errors.Is(err, errOffline)
}

func (c *Client) notef(format string, args ...any) {
	if c.Notef != nil {
		c.Notef(format, args...)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
