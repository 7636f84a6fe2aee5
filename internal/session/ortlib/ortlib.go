// Package ortlib finds the ONNX Runtime library, and installs it if need be.
//
// It looks at the path that the user gave, beside the executable, and in the
// cache. Then it installs Microsoft's build into the cache, and if that cannot
// be done it tries the system's library.
//
// The library that [Find] returns stays loaded, so whoever opens it next in
// this process pays nothing more.
package ortlib

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
)

const (
	// Pinned is the version that is installed.
	Pinned = "1.31.1"
	// oldestMinor is the API number that the binding asks for.
	oldestMinor = 24
)

// Options says where to look and what may be fetched.
type Options struct {
	Path    string // use this file and no other
	Offline bool   // install nothing
	GPU     bool   // a build with the CUDA and TensorRT providers is wanted
	// ForLater skips the check for NVIDIA's driver, so that the GPU build can be
	// installed on a machine that has no card, such as a cluster's login node.
	ForLater bool
	// PreferGPU takes the GPU build, if it is installed, although it is not needed.
	PreferGPU bool
	// Notef, if not nil, is given one line when an installation starts.
	Notef func(format string, args ...any)
}

// Origin says where a library was found.
type Origin string

// The origins, in the order of the search.
const (
	Given  Origin = "given"
	Beside Origin = "beside"
	Cache  Origin = "cache"
	System Origin = "system"
)

// Library is a loaded ONNX Runtime that is new enough.
type Library struct {
	Path    string `json:"path"` // absolute
	Version string `json:"version"`
	Origin  Origin `json:"origin"`
}

// Find loads the first library that the search meets.
func Find(ctx context.Context, opts Options) (Library, error) {
	if err := opts.CheckDriver(); err != nil {
		return Library{}, err
	}
	if opts.Path != "" {
		lib, err := open(opts.Path, Given)
		return lib, remedy(err, "name another file, or leave out --ort-lib and ORTRUN_ORT_LIB to have ONNX Runtime %s installed", Pinned)
	}
	s := search{Options: opts, system: systemNames(), downloads: downloadsFor(platform, opts.GPU)}
	if exe, err := os.Executable(); err == nil {
		exe, err = filepath.EvalSymlinks(exe)
		if err == nil {
			s.beside = filepath.Dir(exe)
		}
	}
	return s.run(ctx)
}

// search is one run of [Find], with what it knows of the machine.
type search struct {
	Options
	beside    string     // the executable's folder
	downloads []download // best first
	system    []string   // names for the system's loader
}

func (s search) run(ctx context.Context) (Library, error) {
	if path := libraryIn(s.beside); path != "" && (!s.GPU || HasCUDA(path)) {
		lib, err := open(path, Beside)
		return lib, remedy(err, "replace or remove that file, or name another with --ort-lib")
	}
	path, err := s.cached(ctx)
	if err == nil {
		lib, err := open(path, Cache)
		return lib, remedy(err, "remove %s to have it installed again, or name another build with --ort-lib", filepath.Dir(path))
	}
	if ctx.Err() != nil {
		return Library{}, context.Cause(ctx)
	}
	for _, name := range s.system {
		lib, refusal := load(name, System)
		if refusal == nil {
			return lib, nil
		}
		if lib.Version != "" {
			err = fmt.Errorf("%w; %w", err, refusal)
			break
		}
	}
	return Library{}, err
}

// remedy attaches a hint about the library's file, unless the cause lies elsewhere
// and err has a hint for that.
func remedy(err error, format string, args ...any) error {
	if hint.Of(err) != "" {
		return err
	}
	return hint.With(err, format, args...)
}

// cached returns the library in the cache, installing it first if it is absent.
func (s search) cached(ctx context.Context) (string, error) {
	cache, err := cachedir.Path()
	if err != nil {
		return "", fmt.Errorf("ONNX Runtime is not installed, and %w", err)
	}
	// The platform is in the name because unlike machines may share a home.
	dir := filepath.Join(cache, "onnxruntime", Pinned+"-"+platform)
	cpu, gpu := libraryIn(dir), libraryIn(dir+"-gpu")
	switch {
	case gpu != "" && s.GPU:
		return gpu, nil
	case s.GPU:
		dir += "-gpu"
	case gpu != "" && (cpu == "" || s.PreferGPU) && loads(gpu): // it runs on the CPU too, which saves a download
		return gpu, nil
	case cpu != "":
		return cpu, nil
	}
	if err := s.install(ctx, dir); err != nil {
		return "", err
	}
	return libraryIn(dir), nil
}

func loads(path string) bool {
	_, err := open(path, Cache)
	return err == nil
}

// HasCUDA says whether the CUDA provider lies beside the library at path.
func HasCUDA(path string) bool {
	return exists(filepath.Join(filepath.Dir(path), fileName("onnxruntime_providers_cuda")))
}

// libraryIn returns the path of the library in dir, or "".
func libraryIn(dir string) string {
	for _, name := range []string{fileName("onnxruntime"), "libonnxruntime.so.1"} {
		if path := filepath.Join(dir, name); dir != "" && exists(path) {
			return path
		}
	}
	return ""
}

// systemNames avoids a bare name wherever the loader would look for it in the
// working directory.
func systemNames() []string {
	switch runtime.GOOS {
	case "windows":
		return nil
	case "darwin":
		return []string{"/opt/homebrew/lib/libonnxruntime.dylib", "/usr/local/lib/libonnxruntime.dylib"}
	}
	return []string{"libonnxruntime.so.1", "libonnxruntime.so"}
}

// fileName spells a shared library's name as this system does.
func fileName(stem string) string {
	switch runtime.GOOS {
	case "windows":
		return stem + ".dll"
	case "darwin":
		return "lib" + stem + ".dylib"
	}
	return "lib" + stem + ".so"
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
