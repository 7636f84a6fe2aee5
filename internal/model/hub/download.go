package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"ortrun/internal/base/atomicfile"
)

const (
	attempts     = 4
	maxRedirects = 10
)

// Tests shorten these.
var (
	firstPause   = 500 * time.Millisecond // doubled after each attempt
	stallTimeout = 30 * time.Second       // with a server that sends nothing
)

type request struct {
	url    string
	token  string // for url's own scheme, host and port only
	sha256 string // "" to take Hugging Face's word, where it gives one
}

// statusError is an answer other than the file.
type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s))))
}

// passingError is a failure that another attempt may not meet.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// download makes the file path, whole and checked or not at all. It returns the
// commit that Hugging Face served the file from, or "".
func (c *Client) download(ctx context.Context, r request, path string) (commit string, err error) {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		commit, err = c.attempt(ctx, r, path)
		if attempt == attempts || !errors.As(err, &passingError{}) {
			return commit, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

func (c *Client) attempt(ctx context.Context, r request, path string) (commit string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("the server sent nothing for %s", stallTimeout)) })
	defer watchdog.Stop()

	response, err := r.get(ctx)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	commit, stated := provenance(response)
	want := cmp.Or(r.sha256, stated)

	body := &watchedReader{Reader: response.Body, watchdog: watchdog}
	if c.Meter != nil {
		body.meter = c.Meter(filepath.Base(path), response.ContentLength)
		defer body.meter.Clear()
	}
	return commit, atomicfile.Write(path, func(w io.Writer) error {
		hash := sha256.New()
		if _, err := io.Copy(io.MultiWriter(w, hash), body); err != nil {
			return err
		}
		if sum := hex.EncodeToString(hash.Sum(nil)); want != "" && sum != want {
			return fmt.Errorf("the download has SHA-256 %s, expected %s", sum, want)
		}
		return nil
	})
}

func (r request) get(ctx context.Context) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "ortrun")
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// Left alone, net/http passes a token on to subdomains and other ports.
		if next.URL.Scheme != req.URL.Scheme || next.URL.Host != req.URL.Host {
			next.Header.Del("Authorization")
		}
		if len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// Its own message would show the address, which may be signed.
		if _, noName := errors.AsType[*net.DNSError](err); noName {
			return nil, failed.Err // no network: say so at once
		}
		return nil, passingError{failed.Err}
	} else if err != nil {
		return nil, err
	}
	code := response.StatusCode
	if code == http.StatusOK {
		return response, nil
	}
	response.Body.Close()
	if code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
		return nil, passingError{statusError(code)}
	}
	return nil, statusError(code)
}

// provenance reads what Hugging Face says of a file before it redirects to its
// store. The tag of a large file is its SHA-256; a small one's is a git hash.
func provenance(response *http.Response) (commit, sum string) {
	for ; response != nil; response = response.Request.Response {
		commit = response.Header.Get("X-Repo-Commit")
		if commit == "" {
			continue
		}
		tag := cmp.Or(response.Header.Get("X-Linked-Etag"), response.Header.Get("Etag"))
		tag = strings.Trim(strings.TrimPrefix(tag, "W/"), `"`)
		if len(tag) == 2*sha256.Size {
			sum = tag
		}
		break
	}
	return commit, sum
}

// watchedReader tells the watchdog and the meter of each arrival.
type watchedReader struct {
	io.Reader
	watchdog *time.Timer
	meter    Meter // may be nil
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.watchdog.Reset(stallTimeout)
	if r.meter != nil {
		r.meter.Add(int64(n))
	}
	if err != nil && err != io.EOF {
		err = passingError{fmt.Errorf("the download broke off: %w", err)}
	}
	return n, err
}
