package video

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/icholy/digest"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/tlsproxy"
)

// An HTTP address is asked first by ortrun, and not by ffmpeg, for two reasons. It
// may give one picture, as a camera's snapshot does. And ffmpeg takes a chunked
// answer that breaks off between two chunks for a complete one.

var (
	errStalled   = fmt.Errorf("the server sent nothing for %.0f seconds", stallTimeout.Seconds())
	errNotFound  = errors.New("the server answered 404 Not Found")
	errUntrusted = errors.New("the server's certificate is not trusted")
)

// connectionError explains why a connection could not be made.
func connectionError(err error) error {
	if refused, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return untrusted(refused.Err)
	}
	return fmt.Errorf("cannot read the stream: %w", err)
}

func untrusted(cause error) error {
	return hint.With(fmt.Errorf("%w: %w", errUntrusted, cause),
		"if it is a camera with a self-signed certificate, and you trust the network, add --insecure")
}

// answer is what an HTTP address turned out to give. With neither a picture nor a
// body, ffmpeg is to open the address itself.
type answer struct {
	picture   []byte        // a whole image file
	body      io.ReadCloser // a video that can only be read from start to end
	multipart bool          // body is MJPEG, with a header before each frame
	recording bool          // the video is a file, and not a live stream
}

func fetch(ctx context.Context, address string, insecure bool) (answer, error) {
	body, response, err := get(ctx, address, insecure) //nolint:bodyclose // closing body ends the request
	switch {
	case errors.Is(err, errStalled), ctx.Err() != nil:
		return answer{}, fmt.Errorf("cannot read the stream: %w", cmp.Or(ctx.Err(), err))
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return answer{}, connectionError(err)
	case errors.Is(err, errNotFound):
		return answer{}, err
	case err != nil:
		return answer{}, nil // ffmpeg is more lenient about HTTP, and says why if it fails too
	}
	content := bufio.NewReader(body)
	start, isPicture, err := readSnapshot(content, response.Request.URL.Path)
	recording := response.ContentLength >= 0 || response.Header.Get("Accept-Ranges") == "bytes"
	switch {
	case err != nil:
		body.Close()
		return answer{}, fmt.Errorf("cannot read the stream: %w", err)
	case isPicture:
		body.Close()
		return answer{picture: start}, nil
	case isPlaylist(content):
		body.Close()
		return answer{}, nil
	case response.ContentLength >= 0, recording && isMP4(content): // ffmpeg can seek, and sees if it is cut off
		body.Close()
		return answer{recording: true}, nil
	}
	whole := &responseBody{io.MultiReader(bytes.NewReader(start), content), body.cancel}
	multipart := strings.HasPrefix(response.Header.Get("Content-Type"), "multipart/")
	return answer{body: whole, multipart: multipart, recording: recording}, nil
}

// isMP4 says whether the content is MP4 or QuickTime, whose index may be at its end.
func isMP4(content *bufio.Reader) bool {
	start, _ := content.Peek(8) // less, if that is all
	return len(start) == 8 && containsAny(string(start[4:]), "ftyp", "mdat", "wide", "free")
}

// isPlaylist says whether the content is HLS, DASH or SDP, which name other addresses.
func isPlaylist(content *bufio.Reader) bool {
	start, _ := content.Peek(16) // less, if that is all
	text := strings.TrimLeft(string(start), "\ufeff \t\r\n")
	return strings.HasPrefix(text, "#EXT") || strings.HasPrefix(text, "<") || strings.HasPrefix(text, "v=0")
}

// readSnapshot reads a whole picture if that is what content is. Otherwise it
// returns what it had to read to find that out.
func readSnapshot(content *bufio.Reader, path string) (data []byte, isPicture bool, err error) {
	start, _ := content.Peek(imageio.SignatureLen) // a broken answer fails again in the next read
	if IsVideoName(path) || !imageio.IsStill(start) {
		return nil, false, nil
	}
	// Raw MJPEG is one JPEG after another, and may never end.
	const limit = 256 << 20
	chunk := make([]byte, 64<<10)
	for checked := 0; len(data) < limit; {
		n, err := content.Read(chunk)
		data = append(data, chunk[:n]...)
		if err != nil || len(data) > checked+checked/2 {
			checked = len(data)
			if imageio.IsMJPEG(data) {
				return data, false, nil
			}
		}
		if errors.Is(err, io.EOF) {
			return data, true, nil
		}
		if err != nil {
			return nil, false, err
		}
	}
	return nil, false, fmt.Errorf("the picture's size is %w of %d MiB", imageio.ErrTooLarge, limit>>20)
}

// responseBody ends its request when it is closed.
type responseBody struct {
	io.Reader
	cancel context.CancelCauseFunc
}

func (b *responseBody) Close() error {
	b.cancel(nil)
	return nil
}

// watched gives up on a read that takes longer than stallTimeout. The time between
// reads does not count, as the model may be slower than the camera.
type watched struct {
	ctx   context.Context
	body  io.Reader
	stall *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.stall.Reset(stallTimeout)
	defer w.stall.Stop()
	n, err := w.body.Read(p)
	switch {
	case err != nil && w.ctx.Err() != nil:
		err = context.Cause(w.ctx)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the connection was closed before the end of the answer")
	}
	return n, err
}

func statusError(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusNotFound:
		return errNotFound
	}
	return errors.New(response.Status)
}

// get makes the request. It sends a password only in the way that the server asks for,
// since Basic authentication shows it to the network.
func get(ctx context.Context, address string, insecure bool) (*responseBody, *http.Response, error) {
	target, err := url.Parse(address)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	stall := time.AfterFunc(stallTimeout, func() { cancel(errStalled) })
	defer stall.Stop()
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: tlsproxy.Config("", insecure)}
	client := http.Client{Transport: transport}
	ask := func(user *url.Userinfo) (*http.Response, error) {
		target.User = user
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
		if err != nil {
			return nil, err
		}
		return client.Do(request)
	}
	user := target.User
	response, err := ask(nil)
	if err == nil && user != nil && response.StatusCode == http.StatusUnauthorized && response.Request.URL.Host == target.Host {
		challenge := strings.ToLower(response.Header.Get("WWW-Authenticate"))
		if _, none := digest.FindChallenge(response.Header); none == nil {
			password, _ := user.Password()
			client.Transport = &digest.Transport{Username: user.Username(), Password: password, Transport: transport}
			response, err = ask(nil)
		} else if strings.HasPrefix(challenge, "basic") {
			response, err = ask(user)
		}
	}
	if err == nil {
		err = statusError(response)
	}
	if err != nil {
		err = cmp.Or(context.Cause(ctx), err)
		cancel(nil)
		return nil, nil, err
	}
	return &responseBody{watched{ctx, response.Body, stall}, cancel}, response, nil
}
