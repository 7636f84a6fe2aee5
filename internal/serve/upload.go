package serve

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"os"
	"strings"

	"ortrun/internal/base/hint"
)

const (
	maxFormFields = 64
	maxFieldBytes = 16 << 10
)

// An upload is the body of a request.
type upload struct {
	file   []byte
	name   string      // the file's name in a form, which is only ever a label
	fields [][2]string // a form's other parts, as name and value
}

// field returns the last value of a form's field, or "".
func (u *upload) field(name string) (value string) {
	for _, field := range u.fields {
		if field[0] == name {
			value = field[1]
		}
	}
	return value
}

// formBoundary returns "" unless the body is a multipart form.
func (x *exchange) formBoundary() string {
	kind, parameters, _ := mime.ParseMediaType(x.Header.Get("Content-Type"))
	if !strings.HasPrefix(kind, "multipart/") {
		return ""
	}
	return parameters["boundary"]
}

// readUpload reads a form with one file, or else takes the whole body for the
// file, whatever its Content-Type: curl --data-binary calls any body a web form.
func (s *Server) readUpload(x *exchange) (u *upload, err error) {
	u = &upload{}
	body := &meteredBody{s, x}
	switch boundary := x.formBoundary(); {
	case x.ContentLength > s.opts.MaxBody:
		return nil, s.errTooLarge()
	case boundary != "":
		err = u.readForm(multipart.NewReader(body, boundary), body.tryKey)
	default:
		u.file, err = io.ReadAll(body)
	}
	if err == nil {
		// Only at the body's end does net/http begin to watch for the client's leaving.
		_, err = io.Copy(io.Discard, body)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		return nil, refused
	}
	switch {
	case !x.authorised:
		return nil, errNoToken
	case err != nil:
		return nil, refuse(http.StatusBadRequest, "the request's body is cut off or malformed: %w", err)
	}
	return u, nil
}

// readForm passes the field api_key to tryKey as soon as it has arrived.
func (u *upload) readForm(form *multipart.Reader, tryKey func(string) error) error {
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped means that the form is cut off
			return nil
		}
		if err == nil {
			err = u.readPart(part)
		}
		if err == nil && part.FormName() == "api_key" {
			err = tryKey(u.field("api_key"))
		}
		if err != nil {
			return err
		}
	}
}

func (u *upload) readPart(part *multipart.Part) (err error) {
	name := part.FormName()
	if part.FileName() != "" || name == "image" || name == "file" {
		if u.file != nil {
			return refuse(http.StatusBadRequest, "the form has more than one file; send each image in a request of its own")
		}
		u.name = part.FileName()
		u.file, err = io.ReadAll(part)
		return err
	}
	value, err := io.ReadAll(io.LimitReader(part, maxFieldBytes+1))
	switch {
	case len(value) > maxFieldBytes:
		return refuse(http.StatusBadRequest, "the form field %.80q is longer than %d bytes; send an image as a file, in the field \"image\"", name, maxFieldBytes)
	case len(u.fields) == maxFormFields:
		return refuse(http.StatusBadRequest, "the form has more than %d fields", maxFormFields)
	}
	u.fields = append(u.fields, [2]string{name, string(value)})
	return err
}

var errNoImage = &refusal{http.StatusBadRequest, hint.With(errors.New("the request has no image, or an empty one"),
	"send the file as the body, as 'curl --data-binary @photo.jpg' does, or in a form, as 'curl -F image=@photo.jpg' does")}

func (s *Server) errTooLarge() error {
	err := fmt.Errorf("the request's body is larger than the limit of %g MiB", float64(s.opts.MaxBody)/(1<<20))
	return &refusal{http.StatusRequestEntityTooLarge, hint.With(err, "send a smaller file, or start the server with a higher --max-body")}
}

var errNoRoom = refuse(http.StatusServiceUnavailable, "the server is holding as many uploads and pictures as it has room for")

// meteredBody charges the bytes of a body to the server's budget as they arrive,
// so that a client cannot reserve memory by promising a large one.
type meteredBody struct {
	server *Server
	*exchange
}

func (b *meteredBody) Read(p []byte) (int, error) {
	b.bodyBegun = true
	n, err := b.Body.Read(p)
	switch {
	case b.uploaded+int64(n) > b.server.opts.MaxBody:
		return 0, b.server.errTooLarge()
	case !b.server.bodies.take(&b.account, int64(n), b.authorised):
		return 0, errNoRoom
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, refuse(http.StatusRequestTimeout, "the request took longer than %s to arrive", b.server.opts.Timeout)
	}
	b.uploaded += int64(n)
	b.bodyEnded = b.bodyEnded || errors.Is(err, io.EOF)
	return n, err
}

// tryKey authorises the request by its field api_key, unless it needs none.
func (b *meteredBody) tryKey(key string) error {
	switch {
	case b.authorised:
	case !b.server.isToken(key):
		return errNoToken
	case !b.server.bodies.protect(&b.account):
		return errNoRoom
	}
	b.authorised = true
	return nil
}
