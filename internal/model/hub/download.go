package hub

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/cachedir"
	"ortrun/internal/session/ortlib"
)

// partialLifetime is how long an unfinished download waits to be continued.
const partialLifetime = 30 * 24 * time.Hour

// download makes the file path, whole and checked or not at all. It returns the
// commit that Hugging Face served the file from, or "".
func (c *Client) download(ctx context.Context, r request, path string) (commit string, err error) {
	if r.sha256 != "" {
		return "", c.downloadKnown(ctx, r, path, nil)
	}
	// The answer's headers may give the SHA-256. Without one, a download cannot be continued safely.
	var response *http.Response
	err = c.retry(ctx, func() (err error) {
		response, err = r.get(ctx, 0)
		if err != nil {
			return err
		}
		commit, r.sha256 = provenance(response)
		if r.sha256 != "" {
			return nil
		}
		return atomicfile.Write(path, func(w io.Writer) error {
			_, err := c.save(response, filepath.Base(path), w)
			return err
		})
	})
	if err != nil || r.sha256 == "" {
		return commit, err
	}
	return commit, c.downloadKnown(ctx, r, path, response)
}

// downloadKnown makes a file whose SHA-256 is known. It takes a copy that is on this machine, or continues
// an earlier download, or starts one. first, if not nil, is an unread answer with the whole file.
func (c *Client) downloadKnown(ctx context.Context, r request, path string, first *http.Response) error {
	discard := func() {
		if first != nil {
			first.Body.Close()
			first = nil
		}
	}
	defer discard()
	if r.copies != nil && reuse(r.copies(r.sha256), r.sha256, path) {
		return nil
	}
	partial, err := partialPath(r.sha256)
	if err != nil {
		return err
	}
	defer ortlib.Lock(ctx, partial)()
	return c.retry(ctx, func() error {
		offset := sizeOf(partial)
		if offset > 0 {
			discard()
		}
		response, err := first, error(nil)
		first = nil
		if response == nil {
			response, err = r.get(ctx, offset) //nolint:bodyclose // extend closes it
		}
		if err != nil {
			return err
		}
		r.hasty = false // the server is there
		if err := c.extend(partial, offset, response, filepath.Base(path)); err != nil {
			return err
		}
		return finish(partial, path, r.sha256, offset > 0)
	})
}

// partialPath returns the place of an unfinished download, and removes those that were given up long ago.
func partialPath(sum string) (string, error) {
	cache, err := cachedir.Path()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "models", "partial")
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > partialLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // it may be another user's
		}
	}
	return filepath.Join(dir, sum), os.MkdirAll(dir, 0o777)
}

func sizeOf(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// extend writes an answer into an unfinished download that has offset bytes. Each byte goes to its own
// place, so that two processes do each other no harm where the file system has no locks.
func (c *Client) extend(partial string, offset int64, response *http.Response, name string) error {
	defer response.Body.Close()
	start := offset
	switch {
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable: // it has all of the bytes, or too many
		return nil
	case response.StatusCode == http.StatusOK: // the server cannot continue
		start = 0
	case !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", offset)):
		return errors.Join(temporaryError{error: errors.New("the server sent another part of the file")}, os.Remove(partial))
	}
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	written, err := c.save(response, name, io.NewOffsetWriter(file, start))
	if broken, ok := errors.AsType[temporaryError](err); ok {
		broken.progressed = start+written > offset
		file.Close()
		return broken
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// save copies an answer's body, shows its progress, and closes it.
func (c *Client) save(response *http.Response, name string, w io.Writer) (int64, error) {
	defer response.Body.Close()
	if c.Meter == nil {
		return io.Copy(w, response.Body)
	}
	meter := c.Meter(name, response.ContentLength)
	defer meter.Clear()
	return io.Copy(io.MultiWriter(w, meterWriter{meter}), response.Body)
}

type meterWriter struct{ Meter }

func (m meterWriter) Write(p []byte) (int, error) {
	m.Add(int64(len(p)))
	return len(p), nil
}

// finish checks a download and puts it in its place. One that was continued gets another chance from its start.
func finish(partial, path, want string, continued bool) error {
	sum, err := hashFile(partial)
	if err != nil {
		return err
	}
	if sum != want {
		_ = os.Remove(partial) // the next attempt reports it if it stays
		err := fmt.Errorf("the download has SHA-256 %s, expected %s", sum, want)
		if continued {
			return temporaryError{error: err}
		}
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// reuse makes path from the first of some files that has that SHA-256, and says whether it could.
func reuse(copies []string, want, path string) bool {
	for _, source := range copies {
		if sum, err := hashFile(source); err == nil && sum == want {
			return linkOrCopy(source, path) == nil
		}
	}
	return false
}

// linkOrCopy makes a hard link, which takes no room, and outlives the file that it was made from.
func linkOrCopy(source, path string) error {
	// The cache flushes each of its files, for which it must be allowed to write them.
	if file, err := os.OpenFile(source, os.O_WRONLY, 0); err == nil {
		file.Close()
		if os.Link(source, path) == nil {
			return nil
		}
	}
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}
