package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/predict"
	"ortrun/internal/serve"
	catalogue "ortrun/models"
)

type serveOptions struct {
	serve.Options
	models     []string
	model      modelFlags
	thresholds thresholdFlags

	listen     string
	tokenFile  string
	noToken    bool
	maxBodyMiB float64
}

func newServe(a *app) *cobra.Command {
	o := serveOptions{Options: serve.Defaults()}
	cmd := &cobra.Command{
		Use:   "serve [-m MODEL]...",
		Short: "Keep models loaded, and answer images over HTTP",
		Long: `Keep one or more models loaded, and answer HTTP requests with them. To try a model
by hand, open the server's address in a browser.

  POST /v1/infer              takes an image, and gives infer's record
  POST /v1/vision/detection   does the same in DeepStack's protocol, for Home
                              Assistant, Blue Iris, and Frigate up to 0.18
  GET  /v1/models, /healthz, /metrics, /openapi.yaml

Only this machine can connect, unless --listen names another address. That needs a
token, from --token-file or $ORTRUN_TOKEN, or else --no-token.

The flags below apply to every model, except that --then follows only the first.
The thresholds are defaults, which a request may change. On SIGTERM or Ctrl+C the
server answers the requests that it has accepted, and exits 0.`,
		Example: `  ortrun serve -m yolo11n
  curl --data-binary @photo.jpg 'http://127.0.0.1:8080/v1/infer?conf=0.5'
  ortrun serve -m yolo11n -m faces=yunet --listen :8080 --token-file token.txt`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("found the argument %q, expected none; a model goes after -m", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&o.models, "model", "m", nil, "serve this `model`, or NAME=MODEL to choose its name; the first is the default (repeatable; $ORTRUN_MODEL)")
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "listen on this `address`; :8080 is every interface, and port 0 is any free port")
	flags.StringVar(&o.tokenFile, "token-file", "", "require the token in this `file` of every client (or set $ORTRUN_TOKEN)")
	flags.BoolVar(&o.noToken, "no-token", false, "let anyone who can reach the address use the server")
	flags.StringArrayVar(&o.Hosts, "allow-host", nil, "with no token, also answer to this public host `name` (repeatable)")
	flags.Float64Var(&o.maxBodyMiB, "max-body", float64(o.MaxBody>>20), "refuse a request that is larger than this `size` in MiB")
	flags.IntVar(&o.MaxPixels, "max-pixels", o.MaxPixels, "refuse an image of more than `n` pixels")
	flags.IntVar(&o.Queue, "queue", o.Queue, "let up to `n` requests wait for each model, and refuse further ones with status 503")
	flags.DurationVar(&o.Timeout, "timeout", o.Timeout, "give a client this much `time` to send its request, and as much again to read the answer")
	o.thresholds.add(flags)
	o.model.addSettings(flags)
	o.model.spec.prompts.add(flags)
	o.model.spec.examples.add(flags)
	o.model.then.add(flags)
	server := flagGroup{"The server", []string{"model", "listen", "token-file", "no-token", "allow-host", "max-body", "background", "max-pixels", "queue", "timeout"}}
	a.addBackground(flags)
	groupFlags(cmd, everyday("model", "listen", "token-file", "no-token", "conf", "classes", "device"),
		server, thresholdGroup, thenGroup, promptGroup, exampleGroup, readingGroup, speedGroup)
	return cmd
}

// Grace is how long a command line has to stop after a signal. One that is blocked
// on a pipe never would, but a server has its whole queue to answer.
func Grace(args []string) time.Duration {
	if cmd, _, _ := Tree().Find(args); cmd != nil && cmd.Name() == "serve" {
		return 10 * time.Minute
	}
	return 10 * time.Second
}

func (o *serveOptions) run(ctx context.Context, a *app) error {
	if err := o.check(); err != nil {
		return err
	}
	named, err := nameModels(o.models)
	if err != nil {
		return err
	}
	address, err := o.authorise()
	if err != nil {
		return err
	}
	var models []serve.Model
	for _, m := range named {
		loaded, err := o.load(ctx, a, m, len(models) == 0)
		if err != nil {
			return err
		}
		models = append(models, loaded)
	}
	takesPrompts := func(m serve.Model) bool { return m.Predictor.Towers != nil }
	if len(models[0].Predictor.Options().Prompts.Prompts) > 0 && !slices.ContainsFunc(models, takesPrompts) {
		return predict.ErrReadsNoText
	}
	o.Log = a.stderr
	server, err := serve.New(ctx, models, o.Options)
	if err != nil {
		return err
	}
	// The port opens last, so that whoever can connect gets an answer at once.
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return hint.With(err, "choose another address with --listen")
	}
	var names []string
	for _, m := range models {
		names = append(names, m.Name)
	}
	a.notef("serving %s, listening on http://%s", strings.Join(names, ", "), listener.Addr())
	return server.Serve(ctx, listener)
}

func (o *serveOptions) check() error {
	const maxQueue = 1_000_000
	o.MaxBody = int64(o.maxBodyMiB * (1 << 20))
	switch {
	case !(o.maxBodyMiB > 0 && o.maxBodyMiB <= imageio.MaxFileSize>>20):
		return usagef("--max-body is %g; expected a size in MiB, up to %d", o.maxBodyMiB, imageio.MaxFileSize>>20)
	case o.MaxPixels < 1:
		return usagef("--max-pixels is %d; expected 1 or more", o.MaxPixels)
	case o.Queue < 0 || o.Queue > maxQueue:
		return usagef("--queue is %d; expected 0 to %d", o.Queue, maxQueue)
	case o.Timeout < time.Millisecond:
		return usagef("--timeout is %s; expected a time such as 30s", o.Timeout)
	}
	return o.thresholds.check()
}

// authorise reads the token, and returns the address if it may be listened on.
func (o *serveOptions) authorise() (*net.TCPAddr, error) {
	address, err := serve.ResolveAddress(o.listen)
	if err != nil {
		return nil, usagef("--listen: %w", err)
	}
	token, isSet := os.LookupEnv("ORTRUN_TOKEN")
	origin := "$ORTRUN_TOKEN"
	if o.tokenFile != "" {
		content, err := text.ReadFile(o.tokenFile, 1<<20)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		token = string(content)
		origin = o.tokenFile
	}
	o.Token = strings.TrimSpace(token)
	switch {
	case o.noToken && o.Token != "":
		return nil, usagef("--no-token is given, and so is a token in %s", origin)
	case o.Token == "" && (o.tokenFile != "" || isSet && !o.noToken): // a secret that failed to arrive must not open the server
		return nil, usagef("the token in %s is empty", origin)
	case strings.ContainsFunc(o.Token, unicode.IsControl):
		return nil, usagef("the token in %s has more than one line, or a control character", origin)
	case o.Token == "" && !o.noToken && !address.IP.IsLoopback():
		return nil, usageError{hint.With(errors.New("--listen "+o.listen+" can be reached from other machines, and there is no token"),
			"give one with --token-file or $ORTRUN_TOKEN, or add --no-token to let anyone in")}
	}
	return address, nil
}

// namedModel is a value of serve's -m.
type namedModel struct{ name, ref string }

// nameModels calls each model after its file, unless it is written as NAME=MODEL.
func nameModels(values []string) (models []namedModel, err error) {
	if len(values) == 0 {
		values = []string{cmp.Or(os.Getenv("ORTRUN_MODEL"), catalogue.Default)}
	}
	for _, value := range values {
		m := namedModel{modelStem(value), value}
		_, missing := os.Stat(value) // a path such as lr=0.1/best.onnx has no name
		if name, ref, found := strings.Cut(value, "="); found && missing != nil && !strings.ContainsAny(name, `/\:`) {
			m = namedModel{name, ref}
		}
		if m.name == "" || m.ref == "" {
			return nil, usagef("-m is %q; expected MODEL or NAME=MODEL", value)
		}
		if slices.ContainsFunc(models, func(other namedModel) bool { return other.name == m.name }) {
			return nil, usagef("two models are named %q; give each its own name with -m NAME=MODEL", m.name)
		}
		models = append(models, m)
	}
	return models, nil
}

func modelStem(ref string) string {
	return strings.TrimSuffix(path.Base(filepath.ToSlash(ref)), ".onnx")
}

func (o *serveOptions) load(ctx context.Context, a *app, m namedModel, first bool) (loaded serve.Model, err error) {
	flags := o.model
	flags.ref = m.ref
	if !first { // --then follows the default model only
		flags.then = thenFlags{}
	}
	loaded.Name = m.name
	opts, err := flags.options(a)
	if err != nil {
		return loaded, err
	}
	opts.Thresholds = o.thresholds.thresholds()
	opts.Prompts.Later, opts.Prompts.Optional = true, len(o.models) > 1
	loaded.Predictor, err = a.load(ctx, opts)
	if err != nil && len(o.models) > 1 {
		err = fmt.Errorf("%s: %w", m.name, err)
	}
	return loaded, err
}
