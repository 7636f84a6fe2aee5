package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
)

const hfSyntax = "hf:OWNER/REPO[@REVISION]/PATH.onnx"

// ErrReference is in the chain of the error for a malformed hf: reference.
var ErrReference = errors.New("expected " + hfSyntax)

// hfFile is a file in a repository on Hugging Face.
type hfFile struct{ owner, repo, revision, path string }

func parseHF(ref string) (hfFile, error) {
	owner, rest, _ := strings.Cut(strings.TrimPrefix(ref, "hf:"), "/")
	repo, file, _ := strings.Cut(rest, "/")
	repo, revision, given := strings.Cut(repo, "@")
	if !given {
		revision = "main"
	}
	revision, err := url.PathUnescape(revision) // as in refs%2Fpr%2F1
	// Each part names a folder of the cache, on any system.
	unsafe := func(part string) bool {
		return part == "." || !fs.ValidPath(part) || !filepath.IsLocal(part) || strings.ContainsAny(part, `\:`)
	}
	if err != nil || slices.ContainsFunc([]string{owner, repo, revision, file}, unsafe) || !strings.EqualFold(path.Ext(file), ".onnx") {
		return hfFile{}, fmt.Errorf("the model is %q, %w", ref, ErrReference)
	}
	return hfFile{owner, repo, revision, file}, nil
}

// dir is the file's own folder, so that its companions are of the same commit.
func (f hfFile) dir(cache string) string {
	return filepath.Join(cache, "models", "hf", f.owner, f.repo, url.QueryEscape(f.revision), f.path+".d")
}

func (c *Client) fromHuggingFace(ctx context.Context, ref string) (string, error) {
	file, err := parseHF(ref)
	if err != nil {
		return "", err
	}
	cache, err := cachedir.Path()
	if err != nil {
		return "", err
	}
	dir, name := file.dir(cache), path.Base(file.path)
	client, forbiddenBy := *c, hubOffline()
	client.Offline = c.Offline || forbiddenBy != ""
	var token string
	var tokenErr error // a public repository needs no token, so this matters only after a refusal
	err = client.ensure(ctx, ref, dir, func() error {
		c.notef("downloading %s", ref)
		token, tokenErr = findToken()
		return atomicfile.MakeDir(dir,
			func(staged, _ string) error { return c.fetchWithCompanions(ctx, file, token, staged) },
			func() bool { return !c.Force && exists(dir) })
	})
	status, _ := errors.AsType[statusError](err)
	refused := status == http.StatusUnauthorized || status == http.StatusForbidden
	switch {
	case err != nil && c.Offline:
		err = hint.With(err, "run 'ortrun pull %s' without --offline and ORTRUN_OFFLINE", ref)
	case err != nil && client.Offline:
		err = hint.With(err, "run 'ortrun pull %s' without %s", ref, forbiddenBy)
	case refused && tokenErr != nil:
		err = hint.With(err, "%v", tokenErr)
	case refused:
		err = accessHint(err, token)
	case status == http.StatusTooManyRequests && token == "":
		err = hint.With(err, "try again later, or set HF_TOKEN, as Hugging Face allows more requests with a token")
	case status == http.StatusNotFound:
		err = hint.With(err, "check the revision, and the file's path in the repository")
	}
	return filepath.Join(dir, name), err
}

// fetchWithCompanions puts in dir the model, its external weights, and the files
// that hold its labels and preprocessing.
func (c *Client) fetchWithCompanions(ctx context.Context, file hfFile, token, dir string) error {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("HF_ENDPOINT is not an address such as https://huggingface.co")
	}
	revision := file.revision
	fetch := func(from, to string) (commit string, err error) {
		escaped := func(p string) string { return (&url.URL{Path: "/" + p}).EscapedPath() }
		address := endpoint + escaped(file.owner+"/"+file.repo) + "/resolve/" + url.PathEscape(revision) + escaped(from)
		return c.download(ctx, request{url: address, token: token}, filepath.Join(dir, to))
	}

	folder, name := path.Split(file.path)
	commit, err := fetch(file.path, name)
	if err != nil {
		return err
	}
	revision = cmp.Or(commit, revision) // a branch may move meanwhile

	weights, err := externalFiles(filepath.Join(dir, name))
	if err != nil {
		// The folder is about to go, so its name would only mislead.
		return errors.New(strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), ""))
	}
	for _, weight := range weights {
		weight, err := filepath.Rel(dir, weight)
		if err != nil || !filepath.IsLocal(weight) {
			return fmt.Errorf("its weights are said to be in %q, which is not within the model's folder", weight)
		}
		if _, err := fetch(folder+filepath.ToSlash(weight), weight); err != nil {
			return fmt.Errorf("its weights, %s: %w", weight, err)
		}
	}

	for _, config := range []string{"config.json", "preprocessor_config.json", "processor_config.json"} {
		for _, from := range slices.Compact([]string{folder + config, config}) {
			if _, err := fetch(from, config); err == nil {
				break
			} else if !errors.Is(err, statusError(http.StatusNotFound)) {
				return fmt.Errorf("%s: %w", from, err)
			}
		}
	}
	return nil
}
