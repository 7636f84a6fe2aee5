package serve

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"ortrun/internal/base/hint"
)

// statusClientGone is logged, and never sent, for a client that did not wait for
// its answer. The number is nginx's.
const statusClientGone = 499

// A refusal is an error with the status that it is answered with. Any other
// error is the server's own fault.
type refusal struct {
	status int
	error
}

func (r *refusal) Unwrap() error { return r.error }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Errorf(format, args...)}
}

// An exchange is one request on its way to its answer.
type exchange struct {
	*http.Request
	writer  http.ResponseWriter
	route   route
	started time.Time

	account    account
	uploaded   int64 // bytes of the body that have been read
	bodyBegun  bool
	bodyEnded  bool
	authorised bool
	model      string // "" until one has been chosen
	outcome
}

// A reply is the body of an answer.
type reply struct {
	contentType string
	body        []byte
}

func jsonReply(value any) (reply, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return reply{"application/json", body.Bytes()}, err
}

// errorBody serves both kinds of client: DeepStack's look at "success".
type errorBody struct {
	Success bool   `json:"success"`
	Error   string `json:"error"`
	Hint    string `json:"hint,omitzero"`
}

// handler does for a route all that every request needs.
func (s *Server) handler(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{Request: r, writer: w, route: route, started: time.Now(), bodyEnded: r.ContentLength == 0}
		x.account.writer = w
		defer s.bodies.release(&x.account)
		answer, err := s.call(x)
		status := x.status(err)
		if err != nil {
			s.bodies.release(&x.account)                                             // the client may take long to finish sending
			answer, _ = jsonReply(errorBody{Error: err.Error(), Hint: hint.Of(err)}) // strings always encode
		}
		s.record(x, status, err)
		if status == statusClientGone {
			panic(http.ErrAbortHandler) // closes the connection, with no answer that could pass for a good one
		}
		s.send(x, status, answer)
	}
}

// call runs a route. A panic fails its own request only.
func (s *Server) call(x *exchange) (answer reply, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if err := s.admit(x); err != nil {
		return reply{}, err
	}
	return x.route.handle(s, x)
}

func (x *exchange) status(err error) int {
	refused, ok := errors.AsType[*refusal](err)
	switch {
	case err == nil:
		return http.StatusOK
	case x.Context().Err() != nil && x.bodyEnded:
		return statusClientGone
	case ok:
		return refused.status
	}
	return http.StatusInternalServerError
}

func (s *Server) send(x *exchange, status int, answer reply) {
	header := x.writer.Header()
	header.Set("Content-Type", answer.contentType)
	header.Set("Content-Length", strconv.Itoa(len(answer.body)))
	header.Set("X-Content-Type-Options", "nosniff")
	switch {
	case status == http.StatusUnauthorized:
		header.Set("WWW-Authenticate", "Bearer")
	case status == http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case x.timing.predict > 0:
		header.Set("Server-Timing", fmt.Sprintf("queue;dur=%.2f, decode;dur=%.2f, predict;dur=%.2f",
			milliseconds(x.timing.queue), milliseconds(x.timing.decode), milliseconds(x.timing.predict)))
	}
	// Errors from here on mean that the client has gone, and there is nobody to tell.
	control := http.NewResponseController(x.writer)
	_ = control.SetWriteDeadline(time.Now().Add(s.opts.Timeout))
	if !x.bodyEnded {
		header.Set("Connection", "close")
		_ = control.EnableFullDuplex()
		defer x.discardBody(control)
	}
	x.writer.WriteHeader(status)
	_, _ = x.writer.Write(answer.body)
}

// discardBody lets a client finish sending a body that has been refused. Many,
// such as Python's, read no answer before that, and would report a broken pipe.
func (x *exchange) discardBody(control *http.ResponseController) {
	const patience = 3 * time.Second
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(patience))
	if x.bodyBegun || !strings.EqualFold(x.Header.Get("Expect"), "100-continue") {
		_, _ = io.Copy(io.Discard, x.Body)
	}
}

// record logs a request and counts it. The query is left out, as it may hold the token.
func (s *Server) record(x *exchange, status int, err error) {
	elapsed := time.Since(x.started)
	s.metrics.observe(cmp.Or(x.route.path, "other"), x.model, status, elapsed, x.timing)

	attributes := []slog.Attr{
		slog.String("client", x.RemoteAddr),
		slog.String("method", fmt.Sprintf("%.16s", x.Method)),
		slog.String("path", fmt.Sprintf("%.200s", x.URL.Path)),
		slog.Int("status", status),
		slog.String("ms", fmt.Sprintf("%.1f", milliseconds(elapsed))),
	}
	if x.model != "" {
		attributes = append(attributes, slog.String("model", x.model), slog.Int64("bytes", x.uploaded))
	}
	if x.objects != nil {
		attributes = append(attributes, slog.Int("objects", *x.objects))
	}
	if x.warnings != nil {
		attributes = append(attributes, slog.String("warning", strings.Join(x.warnings, "; ")))
	}
	level := slog.LevelInfo
	switch status {
	case http.StatusInternalServerError:
		level = slog.LevelError
	case statusClientGone:
		err = errors.New("the client went away")
	}
	if err != nil {
		attributes = append(attributes, slog.String("error", fmt.Sprintf("%.500s", err)))
	}
	s.log.LogAttrs(x.Context(), level, "request", attributes...)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
