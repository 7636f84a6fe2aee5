// Package serve answers HTTP requests with predictors that stay loaded.
//
// A request goes through four stages, and each has a limit that keeps any number
// of clients from using up the memory:
//
//	upload   its body is read, within a size, a time and a budget shared by all
//	queue    it takes a place in its model's queue, or is refused at once
//	work     one of the model's decoders turns it into pixels, for Predict and any picture
//	answer   the record or the picture is written, within a time and that budget
//
// A slow client so holds only bytes of the budget, and never a worker.
// Nothing that a client sends is used as a path or an address.
package serve

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"ortrun/internal/media/imageio"
)

// Options are a server's limits, and its token.
type Options struct {
	Token     string        // if not empty, every route but the public ones needs it
	Hosts     []string      // the public names that a server with no token answers to
	MaxBody   int64         // bytes
	MaxPixels int           // of one picture
	Queue     int           // requests that may wait for each model, besides those that it is working on
	Timeout   time.Duration // for a client to send its request, and again to take its answer
	Log       io.Writer     // gets a line for each request
}

// Defaults returns the limits of the command line. They admit the photos of a
// 108 MP phone, and refuse a small file that would unpack to gigabytes.
func Defaults() Options {
	return Options{MaxBody: 64 << 20, MaxPixels: 120_000_000, Queue: 64, Timeout: 30 * time.Second, Log: io.Discard}
}

const (
	bodyBudget     = 512 << 20 // bytes of all bodies together, unless one may be larger
	maxHeaderBytes = 32 << 10
	headerTimeout  = 10 * time.Second
	idleTimeout    = 2 * time.Minute // longer than that of the usual proxies, so that they close first
)

// A Server is an [http.Handler] for some models.
type Server struct {
	opts    Options
	models  []*served // the first is the default
	bodies  *budget
	log     *slog.Logger
	metrics *metrics
	mux     *http.ServeMux
}

// New returns a server for one or more models. It runs each once, so that a model
// that cannot run is found now, and the first client does not wait for its warm-up.
func New(ctx context.Context, models []Model, opts Options) (*Server, error) {
	s := &Server{
		opts:    opts,
		bodies:  &budget{free: max(bodyBudget, 2*opts.MaxBody)},
		log:     slog.New(slog.NewTextHandler(opts.Log, nil)),
		metrics: newMetrics(),
	}
	pixels := imageio.NewBudget(imageio.DefaultBudget)
	for _, m := range models {
		ready, err := newServed(ctx, m, opts, pixels)
		if err != nil {
			return nil, err
		}
		s.models = append(s.models, ready)
	}
	s.mux = s.newMux()
	return s, nil
}

// Serve answers on listener until ctx ends. It then takes no new request, and
// returns nil once those that it has accepted are answered.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:           s,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: min(headerTimeout, s.opts.Timeout),
		ReadTimeout:       s.opts.Timeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return cmp.Or(err, server.Shutdown(context.WithoutCancel(ctx)))
}

// ResolveAddress reads HOST:PORT, :PORT for every interface, or a bare port on
// loopback. Listen on the result, so that a name cannot mean one address when it
// is checked and another when it is used.
func ResolveAddress(written string) (*net.TCPAddr, error) {
	host, port, err := net.SplitHostPort(written)
	if err != nil {
		host, port = "127.0.0.1", written
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("found %q, expected HOST:PORT, such as 127.0.0.1:8080", written)
	}
	return net.ResolveTCPAddr("tcp", net.JoinHostPort(host, port))
}
