package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/onnx"
)

// hubClient fetches one model from Hugging Face.
type hubClient struct {
	Client
	name        string // of the model, as the user gave it
	cache       string
	forbiddenBy string // what has switched downloads off, or ""
	// A public repository needs no token, so an error in finding one matters only after a refusal.
	token func() (string, error)
}

func (c *Client) newHubClient(name, cache string) *hubClient {
	h := &hubClient{Client: *c, name: name, cache: cache, forbiddenBy: hubOffline(), token: sync.OnceValues(findToken)}
	if c.Offline {
		h.forbiddenBy = "--offline and ORTRUN_OFFLINE"
	}
	h.Offline = h.forbiddenBy != ""
	return h
}

// fromHuggingFace looks in our cache, then in Hugging Face's own, and only then asks the hub.
func (c *Client) fromHuggingFace(ctx context.Context, ref string) (Model, error) {
	named, err := parseReference(ref)
	if err != nil {
		return Model{}, err
	}
	cache, err := cachedir.Path()
	if err != nil {
		return Model{}, err
	}
	model := Model{Repository: named.repository()}
	if !c.Force {
		if file, path := named.alreadyHere(cache); path != "" {
			model.Path, model.Text = path, file.textTower()
			return model, nil
		}
	}
	h := c.newHubClient(ref, cache)
	file, err := h.downloadNamed(ctx, named)
	if theirs := named.snapshot(); outOfReach(err) && theirs != "" && !c.Force {
		return fromSnapshot(theirs, named.repository())
	}
	model.Path, model.Text = file.inOurCache(cache), file.textTower()
	return model, h.explain(err)
}

// fromSnapshot makes do with what Python has fetched, when the hub cannot be asked.
func fromSnapshot(path, repository string) (model Model, err error) {
	if isModelFile(path) {
		model = fromFile(path)
	} else {
		model, err = fromFolder(path)
	}
	model.Repository = repository
	return model, err
}

// alreadyHere returns the model that f names or holds, and its path, which is "" if it must be fetched.
func (f hubFile) alreadyHere(cache string) (hubFile, string) {
	file, err := f, error(nil)
	if !isModelFile(f.path) {
		choice, _ := os.ReadFile(f.choicePath(cache)) // without one, there is no reference to parse
		file, err = parseReference(strings.TrimSpace(string(choice)))
	}
	if err == nil && exists(file.inOurCache(cache)) {
		return file, file.inOurCache(cache)
	}
	return f, f.wholeCheckpoint()
}

// choicePath returns the file that says which model a folder of a repository stands for.
func (f hubFile) choicePath(cache string) string {
	return filepath.Join(f.revisionDir(cache), f.path, "choice.txt")
}

// downloadNamed fetches the model that a reference names or holds, and returns its file.
func (h *hubClient) downloadNamed(ctx context.Context, named hubFile) (file hubFile, err error) {
	if isModelFile(named.path) {
		return named, h.ensureModel(ctx, named, "", func() { h.notef("downloading %s", named) })
	}
	if h.Offline {
		return named, h.offlineError(h.name)
	}
	file, err = h.chooseIn(ctx, named)
	if err != nil {
		return named, err
	}
	if _, err := h.downloadNamed(ctx, file); err != nil {
		return file, err
	}
	return file, atomicfile.WriteBytes(named.choicePath(h.cache), []byte(file.String()+"\n"))
}

// ensureModel puts a model and its companions into the cache, unless they are there.
// sum is the model's SHA-256, or "" to take the hub's word.
func (h *hubClient) ensureModel(ctx context.Context, file hubFile, sum string, announce func()) error {
	dir := filepath.Dir(file.inOurCache(h.cache))
	return h.ensure(ctx, h.name, dir, func() error {
		announce()
		return atomicfile.MakeDir(dir,
			func(staged, _ string) error { return h.fetchWithCompanions(ctx, file, sum, staged) },
			func() bool { return !h.Force && exists(dir) })
	})
}

// explain adds advice to the error of a download.
func (h *hubClient) explain(err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[refusedError](err); ok {
		return refused
	}
	if errors.Is(err, errOffline) {
		return hint.With(err, "run 'ortrun pull %s' without %s", h.name, h.forbiddenBy)
	}
	token, tokenErr := h.token()
	status, _ := errors.AsType[statusError](err)
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case refused && tokenErr != nil:
		return hint.With(err, "%v", tokenErr)
	case refused:
		return accessHint(err, token)
	case status == http.StatusTooManyRequests && token == "":
		return hint.With(err, "try again later, or set HF_TOKEN, as Hugging Face allows more requests with a token")
	case status == http.StatusNotFound:
		return hint.With(err, "check the repository's name, the revision, and the file's path")
	}
	return err
}

// request returns the request for a page of the hub, whose path is escaped already.
func (h *hubClient) request(page string) (request, error) {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return request{}, errors.New("HF_ENDPOINT is not an address such as https://huggingface.co")
	}
	token, _ := h.token()
	return request{url: endpoint + page, token: token}, nil
}

func escaped(path string) string { return (&url.URL{Path: "/" + path}).EscapedPath() }

// fetch downloads one file, and returns the commit that it came from, or "".
func (h *hubClient) fetch(ctx context.Context, file hubFile, sum, to string) (commit string, err error) {
	r, err := h.request(escaped(file.repository()) + "/resolve/" + url.PathEscape(file.revision) + escaped(file.path))
	if err != nil {
		return "", err
	}
	r.sha256 = sum
	if !h.Force {
		r.copies = func(sum string) []string { return file.copiesOf(sum, h.cache) }
	}
	return h.download(ctx, r, to)
}

// companions are the files that hold a model's labels, its preprocessing, and a checkpoint's architecture.
var companions = []string{"config.json", "preprocessor_config.json", "processor_config.json"}

// fetchWithCompanions puts in dir the model, the other files of its weights, and its companions.
// The first file fixes the commit, because a branch may move meanwhile.
func (h *hubClient) fetchWithCompanions(ctx context.Context, file hubFile, sum, dir string) error {
	fetch := func(from, sum, to string) error {
		commit, err := h.fetch(ctx, file.at(from), sum, filepath.Join(dir, to))
		file.revision = cmp.Or(commit, file.revision)
		return err
	}
	folder, name := path.Split(file.path)
	if checkpoint.Is(name) { // its config.json may show at once that the weights would be of no use
		if err := fetchCompanions(companions, folder, fetch); err != nil {
			return err
		}
		if err := checkpoint.CheckArchitecture(filepath.Join(dir, "config.json"), file.repository()); err != nil {
			return refusedError{err}
		}
	}
	if err := fetch(file.path, sum, name); err != nil {
		return err
	}
	weights, err := otherWeights(filepath.Join(dir, name))
	if err != nil {
		// The folder is about to go, so its name would only mislead.
		return errors.New(strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""))
	}
	for _, weight := range weights {
		weight, err := filepath.Rel(dir, weight)
		if err != nil || !filepath.IsLocal(weight) {
			return fmt.Errorf("its weights are said to be in %q, which is not within the model's folder", weight)
		}
		if err := fetch(folder+filepath.ToSlash(weight), "", weight); err != nil {
			return fmt.Errorf("its weights, %s: %w", weight, err)
		}
	}
	if !checkpoint.Is(name) {
		if err := fetchCompanions(companions, folder, fetch); err != nil {
			return err
		}
	}
	return fetchCompanions(towerCompanions(file.path, dir), folder, fetch)
}

// refusedError says that a model was not downloaded because it could not be run.
type refusedError struct{ error }

func (e refusedError) Unwrap() error { return e.error }

// fetchCompanions fetches those that the repository has, from the model's folder or else from the root.
func fetchCompanions(names []string, folder string, fetch func(from, sum, to string) error) error {
	for _, name := range names {
		for _, from := range slices.Compact([]string{folder + name, name}) {
			err := fetch(from, "", name)
			if err == nil {
				break
			}
			if !errors.Is(err, statusError(http.StatusNotFound)) {
				return fmt.Errorf("%s: %w", from, err)
			}
		}
	}
	return nil
}

// otherWeights is replaced by tests.
var otherWeights = OtherWeights

// OtherWeights lists the further files that the model at path keeps weights in, or says that it is no model.
func OtherWeights(path string) ([]string, error) {
	switch {
	case strings.HasSuffix(path, checkpoint.IndexSuffix):
		return checkpoint.Shards(path)
	case checkpoint.Is(path):
		_, err := checkpoint.Open(path)
		return nil, err
	}
	model, err := onnx.Open(path)
	if err != nil {
		return nil, err
	}
	return model.ExternalFiles()
}
