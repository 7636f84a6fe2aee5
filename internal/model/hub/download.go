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
	"regexp"
	"strconv"
	"strings"
	"time"

	"ortrun/internal/base/atomicfile"
)

const (
	attempts         = 4
	attemptsWhenTold = 6 // where the server says how long to wait, as in Hugging Face's client
	maxRedirects     = 10
	firstPause       = 500 * time.Millisecond // doubled after each attempt
	maxWait          = 10 * time.Minute       // Hugging Face counts requests over 5 minutes
)

// Tests replace these.
var (
	after        = time.After
	stallTimeout = 30 * time.Second // with a server that sends nothing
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

// temporaryError is a failure that another attempt may not meet.
type temporaryError struct {
	error
	wait time.Duration // that the server asked for, or 0
}

func (e temporaryError) Unwrap() error { return e.error }

// download makes the file path, whole and checked or not at all. It returns the
// commit that Hugging Face served the file from, or "".
func (c *Client) download(ctx context.Context, r request, path string) (commit string, err error) {
	for attempt := 1; ; attempt++ {
		commit, err = c.attempt(ctx, r, path)
		failure, temporary := errors.AsType[temporaryError](err)
		if !temporary || attempt >= attempts && failure.wait == 0 || attempt >= attemptsWhenTold {
			return commit, err
		}
		if failure.wait > maxWait {
			return "", fmt.Errorf("%w, and asks for a wait of %s", err, failure.wait)
		}
		if failure.wait > 0 {
			c.notef("%v; waiting %s, as it asks", err, failure.wait)
		}
		select {
		case <-after(cmp.Or(failure.wait, firstPause<<(attempt-1))):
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
		return nil, temporaryError{error: failed.Err}
	} else if err != nil {
		return nil, err
	}
	code := response.StatusCode
	if code == http.StatusOK {
		return response, nil
	}
	response.Body.Close()
	if code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
		return nil, temporaryError{statusError(code), askedWait(response)}
	}
	return nil, statusError(code)
}

// askedWait returns how long a server asks us to wait, or 0 if it does not say. A
// second is added, because both headers round to whole seconds.
func askedWait(response *http.Response) time.Duration {
	value := strings.TrimSpace(response.Header.Get("Retry-After"))
	// As in "api";r=0;t=55, where r is the requests that remain and t the seconds until more are allowed.
	exhausted := regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`).FindStringSubmatch(response.Header.Get("RateLimit"))
	if exhausted != nil && response.StatusCode == http.StatusTooManyRequests {
		value = exhausted[1]
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds+1) * time.Second
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date).Round(time.Second), 0) + time.Second
	}
	return 0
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
		err = temporaryError{error: fmt.Errorf("the download broke off: %w", err)}
	}
	return n, err
}
