package cli

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"ortrun/internal/base/cachedir"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib"
)

// startRuntime finds ONNX Runtime and starts it, for work on the CPU.
func (a *app) startRuntime(ctx context.Context) error { return a.startRuntimeFor(ctx, "cpu") }

// startRuntimeFor is startRuntime for a value of --device, which may call for
// another build of the library.
func (a *app) startRuntimeFor(ctx context.Context, device string) error {
	library, err := a.findLibraryFor(ctx, device)
	if err != nil {
		return err
	}
	return session.Start(library.Path, a.ortLog)
}

// sessionFlags are the flags of every command that runs a model.
type sessionFlags struct {
	threads         int
	device          string
	providerOptions []string
	noCache         bool
}

func (f *sessionFlags) add(flags *pflag.FlagSet) {
	flags.IntVar(&f.threads, "threads", 0, "give each run of the model `n` threads (default: the cores are divided among the workers)")
	flags.StringVar(&f.device, "device", "cpu", "run on this `device`: "+strings.Join(session.DeviceNames(), ", ")+"; cuda:1 is the second card")
	flags.StringArrayVar(&f.providerOptions, "provider-option", nil, "pass `key=value` to the device's execution provider (repeatable)")
	flags.BoolVar(&f.noCache, "no-cache", false, "neither read nor write the cache of optimised graphs and of prompts")
}

// options checks the flags. It also checks that a GPU has its driver, so that
// nothing is downloaded for a run that cannot start.
func (f *sessionFlags) options() (session.Options, error) {
	opts := session.Options{Threads: f.threads, Device: f.device, ProviderOptions: map[string]string{}}
	if f.threads < 0 || f.threads > session.MaxThreads {
		return opts, usagef("--threads is %d; expected 1 to %d, or 0 to choose for you", f.threads, session.MaxThreads)
	}
	for _, option := range f.providerOptions {
		key, value, ok := strings.Cut(option, "=")
		if !ok || key == "" {
			return opts, usagef("--provider-option is %q; expected KEY=VALUE", option)
		}
		opts.ProviderOptions[key] = value
	}
	if _, err := session.ParseDevice(opts.Device, opts.ProviderOptions); err != nil {
		return opts, usageError{err}
	}
	if !f.noCache {
		opts.CacheDir = graphCache()
	}
	return opts, ortlib.Options{GPU: needsGPUBuild(f.device)}.CheckDriver()
}

// graphCache returns the folder of optimised graphs, or "". With nowhere to keep a cache, a model just loads more slowly.
func graphCache() string {
	dir, err := cachedir.Path()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "graphs")
}
