package hub

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"ortrun/internal/model/checkpoint"
)

// This file reads the cache of Hugging Face's own client, and never writes to it:
//
//	models--OWNER--REPO/refs/REVISION           holds a commit
//	models--OWNER--REPO/snapshots/COMMIT/PATH   a link to a blob, for each file that was ever asked for
//	models--OWNER--REPO/blobs/SHA256            a large file

// theirDir returns the repository's folder in that cache, or "" if the cache cannot be found.
func (f hubFile) theirDir() string {
	cache := expand(cmp.Or(os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), hubHome()+"/hub"))
	if cache == "" {
		return ""
	}
	return filepath.Join(cache, "models--"+f.owner+"--"+f.repo)
}

// snapshot returns the place of a file or folder in that cache, or "" if it is not there.
func (f hubFile) snapshot() string {
	dir, commit := f.theirDir(), f.revision
	if content, err := os.ReadFile(filepath.Join(dir, "refs", f.revision)); err == nil {
		commit = strings.TrimSpace(string(content))
	}
	path := filepath.Join(dir, "snapshots", commit, f.path)
	if dir == "" || isUnsafe(commit) || !exists(path) {
		return ""
	}
	return path
}

// inTheirCache returns the place of a model there, or "". Python fetches only the files that it is
// asked for, so a checkpoint counts only if all of it is there.
func (f hubFile) inTheirCache() string {
	path := f.snapshot()
	if checkpoint.Is(path) && !checkpoint.IsComplete(path) {
		return ""
	}
	return path
}

// wholeCheckpoint returns the place in that cache of the checkpoint that f names or holds, or "".
func (f hubFile) wholeCheckpoint() string {
	switch {
	case checkpoint.Is(f.path):
		return f.inTheirCache()
	case isONNX(f.path): // nothing shows whether it has config files that were not fetched
		return ""
	}
	return cmp.Or(
		f.at(f.path, "model"+checkpoint.WeightsSuffix).inTheirCache(),
		f.at(f.path, "model"+checkpoint.IndexSuffix).inTheirCache(),
	)
}

// copiesOf returns the files on this machine that may have that SHA-256: Hugging Face's blob,
// and the same model in our cache at other revisions.
func (f hubFile) copiesOf(sum, cache string) []string {
	var copies []string
	if dir := f.theirDir(); dir != "" {
		copies = append(copies, filepath.Join(dir, "blobs", sum))
	}
	revisions, _ := os.ReadDir(f.repositoryDir(cache)) // there may be none
	for _, revision := range revisions {
		copies = append(copies, filepath.Join(f.repositoryDir(cache), revision.Name(), f.path+".d", filepath.Base(f.path)))
	}
	return copies
}
