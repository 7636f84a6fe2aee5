// Package hub turns the name of a model into a file, fetching it if need be.
//
// What it has fetched lies in the cache, and is used from then on without any
// request to a server. The layout is a released format:
//
//	models/SHA256[:12]/NAME.onnx                   a model of the catalogue
//	models/hf/OWNER/REPO/REVISION/PATH.onnx.d/     an hf: model and its companions
//
// Each appears by a rename, so whatever is there is whole and has been checked.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
	"ortrun/internal/onnx"
	"ortrun/internal/session/ortlib"
	"ortrun/models"
)

// Model is a model on disk.
type Model struct {
	Path string
	Spec []byte // the catalogue's overrides, as the JSON of a MODEL.ortrun.json, or nil
}

// Client resolves names. The zero value works. For hf: references it follows the
// environment variables of Hugging Face's own client.
type Client struct {
	Offline bool // fetch nothing
	Force   bool // fetch again what the cache has

	// Notef is given one line for each model that is fetched, and for each long wait.
	Notef func(format string, args ...any)
	// Meter is called as each download starts. A size below 0 is unknown.
	Meter func(name string, size int64) Meter
}

// externalFiles lists the files that the model at path keeps weights in, or says
// that it is no model. Tests replace it.
var externalFiles = func(path string) ([]string, error) {
	model, err := onnx.Open(path)
	if err != nil {
		return nil, err
	}
	return model.ExternalFiles()
}

// Meter shows a download's progress, in bytes.
type Meter interface {
	Add(n int64)
	Clear()
}

// Resolve takes a name in the catalogue ("" for the default), an hf: reference,
// or else a path, which it returns as it is.
func (c *Client) Resolve(ctx context.Context, ref string) (Model, error) {
	ref = cmp.Or(ref, models.Default)
	if entry, ok := models.Find(ref); ok {
		return c.fromCatalogue(ctx, entry)
	}
	if strings.HasPrefix(ref, "hf:") {
		path, err := c.fromHuggingFace(ctx, ref)
		return Model{Path: path}, err
	}
	if _, err := os.Stat(ref); errors.Is(err, fs.ErrNotExist) {
		return Model{Path: ref}, nearMiss(ref)
	}
	return Model{Path: ref}, nil
}

// nearMiss explains a missing file that was probably meant as something else.
// Any other is left for whoever opens it to report.
func nearMiss(ref string) error {
	missing := fmt.Errorf("%s is neither a file nor a model of the catalogue", ref)
	if entry, ok := models.Find(strings.TrimSuffix(strings.ToLower(ref), ".onnx")); ok {
		return hint.With(missing, "the catalogue has %q", entry.Name)
	}
	if strings.Contains(ref, "://") {
		return hint.With(missing, "download it first or, for Hugging Face, write %s", hfSyntax)
	}
	if !strings.ContainsAny(ref, `./\`) {
		return hint.With(missing, "'ortrun pull' lists the catalogue")
	}
	return nil
}

// Cached returns the path of an entry's file, or "" if the cache lacks it.
func Cached(entry models.Entry) string {
	if cache, err := cachedir.Path(); err == nil && exists(entryPath(cache, entry)) {
		return entryPath(cache, entry)
	}
	return ""
}

func entryPath(cache string, entry models.Entry) string {
	return filepath.Join(cache, "models", entry.SHA256[:12], entry.Name+".onnx")
}

func (c *Client) fromCatalogue(ctx context.Context, entry models.Entry) (model Model, err error) {
	if entry.Spec != "" {
		model.Spec = []byte(entry.Spec)
	}
	if entry.URL == "" {
		model.Path, err = c.unpackDemo(entry)
		return model, err
	}
	cache, err := cachedir.Path()
	if err != nil {
		return Model{}, err
	}
	model.Path = entryPath(cache, entry)
	err = c.ensure(ctx, entry.Name, model.Path, func() error {
		c.notef("downloading %s (%s) from %s", entry.Name, entry.Licence, entry.URL)
		_, err := c.download(ctx, request{url: entry.URL, sha256: entry.SHA256}, model.Path)
		return err
	})
	const orDemo = "or try '-m demo', which is built in and finds drawn shapes"
	switch {
	case c.Offline:
		err = hint.With(err, "run 'ortrun pull %s' without --offline and ORTRUN_OFFLINE, %s", entry.Name, orDemo)
	case hint.Of(err) == "":
		err = hint.With(err, "download %s yourself and give its path with -m, %s", entry.URL, orDemo)
	}
	return model, err
}

// ensure has fetch make path, unless it is there or another process makes it first.
func (c *Client) ensure(ctx context.Context, name, path string, fetch func() error) error {
	done := func() bool { return !c.Force && exists(path) }
	if done() {
		return nil
	}
	if c.Offline && c.Force {
		return fmt.Errorf("cannot download %s again, because downloads are switched off", name)
	} else if c.Offline {
		return fmt.Errorf("%s is not in the cache, and downloads are switched off", name)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return hint.With(fmt.Errorf("cannot save %s in the cache: %w", name, err), "set ORTRUN_CACHE to a folder that you can write")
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

// unpackDemo gives the embedded model a file: in the cache or, where that cannot
// be written, in a private folder among the temporary files.
func (c *Client) unpackDemo(entry models.Entry) (path string, err error) {
	for _, folder := range []func() (string, error){cachedir.Path, privateTemp} {
		var dir string
		dir, err = folder()
		if err != nil {
			continue
		}
		path = entryPath(dir, entry)
		if !c.Force && exists(path) {
			return path, nil
		}
		err = atomicfile.WriteBytes(path, models.Demo)
		if err == nil {
			return path, nil
		}
	}
	return "", hint.With(fmt.Errorf("cannot unpack the demo model: %w", err), "set ORTRUN_CACHE to a folder that you can write")
}

func privateTemp() (string, error) {
	uid := os.Getuid() // -1 on Windows, where each user has their own temporary folder
	dir := filepath.Join(os.TempDir(), "ortrun-"+strconv.Itoa(uid))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if info, err := os.Lstat(dir); err != nil || uid >= 0 && info.Mode().Perm() != 0o700 {
		return "", fmt.Errorf("%s is open to other users", dir)
	}
	return dir, nil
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
