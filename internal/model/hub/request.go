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
	"regexp"
	"strconv"
	"strings"
	"time"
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
	hastyTimeout = 5 * time.Second  // for the first answer to a hasty request
)

type request struct {
	url    string
	token  string // for url's own scheme, host and port only
	sha256 string // "" to take Hugging Face's word, where it gives one
	hasty  bool   // a server that does not answer at all is given up at once, as there is another

	answered func() // if set, it is called when the server has answered
	// copies, if set, lists the files on this machine that may have a SHA-256.
	copies func(sum string) []string
}

// statusError is an answer other than the file.
type statusError int

func (s statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("the server answered %d %s", int(s), http.StatusText(int(s))))
}

// unreachableError is a failure to get any answer.
type unreachableError struct{ error }

func (e unreachableError) Unwrap() error { return e.error }

// temporaryError is a failure that another attempt may not meet.
type temporaryError struct {
	error
	wait       time.Duration // that the server asked for, or 0
	progressed bool          // the attempt kept some bytes that the next need not ask for
}

func (e temporaryError) Unwrap() error { return e.error }

// retry repeats an attempt while it fails for a passing reason.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		failure, temporary := errors.AsType[temporaryError](err)
		if failure.progressed {
			failures = 1
		}
		if !temporary || failures >= attempts && failure.wait == 0 || failures >= attemptsWhenTold {
			return err
		}
		if failure.wait > maxWait {
			return fmt.Errorf("%w, and asks for a wait of %s", err, failure.wait)
		}
		if failure.wait > 0 {
			c.notef("%v; waiting %s, as it asks", err, failure.wait)
		}
		select {
		case <-after(cmp.Or(failure.wait, firstPause<<(failures-1))):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// get asks for the bytes from an offset on. The answer is 200, or with an offset perhaps 206 or 416.
// Its body fails if the server stalls, and the caller must close it.
func (r request) get(ctx context.Context, offset int64) (*http.Response, error) {
	watched, cancel := context.WithCancelCause(ctx)
	patience := stallTimeout
	if r.hasty {
		patience = hastyTimeout
	}
	body := &watchedBody{cancel: cancel}
	body.watchdog = time.AfterFunc(patience, func() { cancel(errors.New("the server sent nothing for too long")) })

	response, err := r.send(watched, offset)
	if err != nil {
		body.stop()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	if r.answered != nil {
		r.answered()
	}
	body.watchdog.Reset(stallTimeout)
	body.ReadCloser = response.Body
	response.Body = body

	code := response.StatusCode
	isAboutRange := code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable
	if code == http.StatusOK || offset > 0 && isAboutRange {
		return response, nil
	}
	response.Body.Close()
	if code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
		return nil, temporaryError{error: statusError(code), wait: askedWait(response)}
	}
	return nil, statusError(code)
}

func (r request) send(ctx context.Context, offset int64) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "ortrun")
	if r.token != "" {
		req.Header.Set("Authorization", "Bearer "+r.token)
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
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
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return response, err
	}
	unreachable := unreachableError{failed.Err} // its own message would show the address, which may be signed
	if _, noName := errors.AsType[*net.DNSError](err); noName || r.hasty {
		return nil, unreachable // with no network, say so at once
	}
	return nil, temporaryError{error: unreachable}
}

// watchedBody ends its request when nothing has arrived for a while.
type watchedBody struct {
	io.ReadCloser
	watchdog *time.Timer
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.watchdog.Reset(stallTimeout)
	if err != nil && err != io.EOF {
		err = temporaryError{error: fmt.Errorf("the download broke off: %w", err)}
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.watchdog.Stop()
	b.cancel(nil)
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
		if digest, err := hex.DecodeString(tag); err == nil && len(digest) == sha256.Size {
			sum = strings.ToLower(tag)
		}
		break
	}
	return commit, sum
}
