package hub

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
	"ortrun/internal/model/checkpoint"
	"ortrun/models"
)

const orDemo = "or try '-m demo', which is built in and finds drawn shapes"

// defaultModel returns the model for a command that names none. That is the usual one,
// unless it is not in the cache and its host cannot be reached.
func (c *Client) defaultModel(ctx context.Context) (Model, error) {
	usual, _ := models.Find(models.Default)
	fallback, _ := models.Find(models.Fallback)
	model, err := c.fetchEntry(ctx, usual, true)
	if !outOfReach(err) || c.Offline && Cached(fallback) == "" {
		return model, c.withEntryHint(err, usual)
	}
	reason := "github.com cannot be reached"
	if c.Offline {
		reason = "downloads are switched off"
	}
	c.notef("%s, so the model is %s in place of %s; -m chooses another", reason, fallback.Name, usual.Name)
	return c.fromCatalogue(ctx, fallback)
}

func (c *Client) fromCatalogue(ctx context.Context, entry models.Entry) (Model, error) {
	first := entry.Parts()[0]
	model, err := c.fetchEntry(ctx, first, false)
	if entry.Pair != nil {
		model.Then = entry.Pair[1]
	}
	first.Name = entry.Name
	return model, c.withEntryHint(err, first)
}

func (c *Client) withEntryHint(err error, entry models.Entry) error {
	switch {
	case c.Offline && !entry.BuiltIn():
		return hint.With(err, "run 'ortrun pull %s' without --offline and ORTRUN_OFFLINE, %s", entry.Name, orDemo)
	case hint.Of(err) != "":
		return err
	case checkpoint.Is(entry.URL):
		return hint.With(err, "download %s and the JSON files beside it yourself, and give their folder with -m, %s",
			entry.URL, orDemo)
	}
	return hint.With(err, "download %s yourself and give its path with -m, %s", entry.URL, orDemo)
}

// fetchEntry returns the model of an entry that is no pair. With hasty, a host that does not
// answer is given up quickly.
func (c *Client) fetchEntry(ctx context.Context, entry models.Entry, hasty bool) (model Model, err error) {
	if entry.Spec != "" {
		model.Spec = []byte(entry.Spec)
	}
	if entry.BuiltIn() {
		model.Path, err = c.unpackDemo(entry)
		return model, err
	}
	cache, err := cachedir.Path()
	if err != nil {
		return Model{}, err
	}
	announce := func() {
		c.notef("downloading %s (%s, %s) from %s", entry.Name, Megabytes(entry.Size), entry.Licence, entry.URL)
	}
	model.Path = entryPath(cache, entry)
	file, onHub := hubFileOf(entry)
	if !onHub {
		return model, c.ensure(ctx, entry.Name, model.Path, func() error {
			r := request{url: entry.URL, sha256: entry.SHA256, hasty: hasty}
			if hasty { // there may be no download to tell of
				r.answered = sync.OnceFunc(announce)
			} else {
				announce()
			}
			_, err := c.download(ctx, r, model.Path)
			return err
		})
	}

	model.Repository = file.repository()
	if theirs := file.inTheirCache(); !c.Force && !exists(model.Path) && isPinned(theirs, entry, cache) {
		model.Path = theirs
		return model, nil
	}
	h := c.newHubClient(entry.Name, cache)
	if checkpoint.Is(file.path) {
		return model, h.explain(h.ensureModel(ctx, file, entry.SHA256, announce))
	}
	return model, h.explain(h.ensure(ctx, entry.Name, model.Path, func() error {
		announce()
		_, err := h.fetch(ctx, file, entry.SHA256, model.Path)
		return err
	}))
}

// Megabytes returns a file's size as people read it.
func Megabytes(size int64) string {
	if size < 10e6 {
		return fmt.Sprintf("%.1f MB", float64(size)/1e6)
	}
	return fmt.Sprintf("%.0f MB", float64(size)/1e6)
}

// hubFileOf returns an entry's file on Hugging Face, if it is there.
func hubFileOf(entry models.Entry) (hubFile, bool) {
	file, err := parseReference(entry.URL)
	return file, err == nil
}

// Cached returns the path of an entry's file, or "" if that or the second file of a pair is yet to be downloaded.
func Cached(entry models.Entry) string {
	cache, err := cachedir.Path()
	if err != nil {
		return ""
	}
	var paths []string
	for _, part := range entry.Parts() {
		path := entryPath(cache, part)
		if file, onHub := hubFileOf(part); onHub && !exists(path) {
			path = file.inTheirCache()
		}
		if !exists(path) {
			return ""
		}
		paths = append(paths, path)
	}
	return paths[0]
}

func entryPath(cache string, entry models.Entry) string {
	if file, onHub := hubFileOf(entry); onHub && checkpoint.Is(file.path) {
		return file.inOurCache(cache)
	}
	return filepath.Join(entryDir(cache, entry), entry.Name+".onnx")
}

func entryDir(cache string, entry models.Entry) string {
	return filepath.Join(cache, "models", entry.SHA256[:12])
}

// isPinned says whether a file outside our cache has an entry's SHA-256. The answer is noted
// with the file's size and time, so that only the first start reads all of it.
func isPinned(path string, entry models.Entry, cache string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	stamp := fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
	note := filepath.Join(entryDir(cache, entry), entry.Name+".checked")
	if noted, err := os.ReadFile(note); err == nil && string(noted) == stamp {
		return true
	}
	if sum, err := hashFile(path); err != nil || sum != entry.SHA256 {
		return false
	}
	_ = atomicfile.WriteBytes(note, []byte(stamp)) // the cache may be read-only
	return true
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
	return "", hint.With(fmt.Errorf("cannot unpack the demo model: %w", err), writableCache)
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
