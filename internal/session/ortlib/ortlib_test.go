//go:build linux

package ortlib

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ortrun/internal/base/hint"
)

// fakeRuntime answers as ONNX Runtime does, unless it was loaded with telemetry on.
const fakeRuntime = `
#include <stdlib.h>
static const char *answer;
__attribute__((constructor)) static void loaded(void) { answer = getenv("ORT_DISABLE_TELEMETRY") ? VERSION : "telemetry on"; }
static const char *version(void) { return answer; }
static const void *base[] = {0, version};
const void *OrtGetApiBase(void) { return base; }
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compile returns the path of a fake library, in a folder of its own.
func compile(t *testing.T, version string, flags ...string) string {
	t.Helper()
	return compileSource(t, fakeRuntime, append(flags, `-DVERSION="`+version+`"`)...)
}

func compileSource(t *testing.T, source string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "libonnxruntime.so")
	cmd := exec.Command("cc", append(flags, "-shared", "-fPIC", "-xc", "-", "-o", path)...)
	cmd.Stdin = strings.NewReader(source)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return path
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	for _, part := range parts {
		if all := err.Error() + "\nhint: " + hint.Of(err); !strings.Contains(all, part) {
			t.Errorf("got %q, want %q in it", all, part)
		}
	}
}

func TestGivenLibrary(t *testing.T) {
	good := compile(t, "1.24.0")
	t.Setenv("ORT_DISABLE_TELEMETRY", "")
	must(t, os.Unsetenv("ORT_DISABLE_TELEMETRY"))
	t.Chdir(filepath.Dir(good))
	lib, err := Find(t.Context(), Options{Path: "libonnxruntime.so"})
	if want := (Library{good, "1.24.0", Given}); err != nil || lib != want {
		t.Errorf("got %v, %v; want %v", lib, err, want)
	}

	whole, err := os.ReadFile(good)
	must(t, err)
	must(t, os.WriteFile("half.so", whole[:len(whole)/2], 0o666))
	must(t, os.WriteFile("empty.so", nil, 0o666))
	must(t, os.WriteFile("page.so", bytes.Repeat([]byte("<html>"), 100), 0o666))
	whole[18] ^= byte(elf.EM_X86_64 ^ elf.EM_AARCH64) // e_machine: each becomes the other
	must(t, os.WriteFile("foreign.so", whole, 0o666))
	for path, want := range map[string]string{
		compile(t, "1.23.2"):                          "is version 1.23.2",
		compile(t, "1.9.0"):                           "is version 1.9.0",
		compile(t, "1.31.1", "-DOrtGetApiBase=other"): "is some other library",
		"foreign.so":                                  "is built for a",
		"half.so":                                     "is cut short",
		"empty.so":                                    "is cut short",
		"page.so":                                     "does not load",
		"missing.so":                                  "does not exist",
		".":                                           "is not a file",
	} {
		_, err := Find(t.Context(), Options{Path: path})
		wantError(t, err, want, "1.24 or later", "--ort-lib")
	}
}

// machine has an empty cache, and nothing on PATH but the clients that it is given.
type machine struct {
	*testing.T
	search
	bin, cache string
	cp         string
	libraries  map[string][]byte // by client
}

func newMachine(t *testing.T, gpu bool) *machine {
	m := &machine{T: t, bin: t.TempDir(), cache: filepath.Join(t.TempDir(), "my [cache]"), libraries: map[string][]byte{}}
	m.GPU, m.downloads = gpu, downloadsFor("linux-amd64", gpu)
	var err error
	m.cp, err = exec.LookPath("cp")
	must(t, err)
	for client, version := range map[string]string{"pip": "1.31.1", "npm": "1.31.2"} {
		m.libraries[client], err = os.ReadFile(compile(t, version))
		must(t, err)
	}
	t.Setenv("PATH", m.bin)
	t.Setenv("ORTRUN_CACHE", m.cache)
	return m
}

// script installs a client that logs its arguments and then runs body.
func (m *machine) script(client, body string) {
	must(m.T, os.WriteFile(filepath.Join(m.bin, client), fmt.Appendf(nil, "#!/bin/sh\necho %s \"$@\" >>'%s/calls'\n%s\n", client, m.bin, body), 0o777))
}

// serve installs a client that saves a package laid out as Microsoft's, and pins it.
func (m *machine) serve(client string) {
	var archive bytes.Buffer
	name, index := "onnxruntime.whl", 0
	if client == "pip" {
		w := zip.NewWriter(&archive)
		members := []string{"capi/libonnxruntime.so.1.31.1", "capi/onnxruntime_pybind11_state.so", "LICENSE"}
		if m.GPU {
			members = append(members, "capi/libonnxruntime_providers_cuda.so")
		}
		for _, member := range members {
			file, err := w.Create("onnxruntime/" + member)
			must(m.T, err)
			_, err = file.Write(m.libraries[client])
			must(m.T, err)
		}
		must(m.T, w.Close())
	} else {
		name, index = "onnxruntime-node.tgz", 1
		zipped := gzip.NewWriter(&archive)
		w := tar.NewWriter(zipped)
		for dir, content := range map[string][]byte{"x64": m.libraries[client], "arm64": []byte("for another machine")} {
			must(m.T, w.WriteHeader(&tar.Header{Name: "package/bin/napi-v6/linux/" + dir + "/libonnxruntime.so.1", Size: int64(len(content))}))
			_, err := io.Copy(w, bytes.NewReader(content))
			must(m.T, err)
		}
		must(m.T, errors.Join(w.Close(), zipped.Close()))
	}
	m.downloads[index].sha256 = fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))
	must(m.T, os.WriteFile(filepath.Join(m.bin, name), archive.Bytes(), 0o666))
	m.script(client, fmt.Sprintf("%s '%s/%s' .", m.cp, m.bin, name))
}

func (m *machine) calls() []string {
	log, _ := os.ReadFile(filepath.Join(m.bin, "calls")) // absent until the first call
	return slices.Collect(strings.Lines(string(log)))
}

// files lists the cache, less its locks.
func (m *machine) files() (names []string) {
	must(m.T, filepath.WalkDir(m.cache, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && filepath.Ext(path) != ".lock" {
			names = append(names, strings.TrimPrefix(path, m.cache+"/onnxruntime/"+Pinned+"-"+platform))
		}
		return err
	}))
	return names
}

func (m *machine) wantLibrary(version string, origin Origin) {
	m.Helper()
	if lib, err := m.run(m.Context()); err != nil || lib.Version != version || lib.Origin != origin {
		m.Errorf("got %v, %v; want %s from %s", lib, err, version, origin)
	}
}

func TestManyStartsInstallOnce(t *testing.T) {
	m := newMachine(t, false)
	m.serve("pip")
	m.serve("npm")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() { m.wantLibrary("1.31.1", Cache) })
	}
	wg.Wait()
	m.Offline = true
	m.wantLibrary("1.31.1", Cache)
	if calls := m.calls(); len(calls) != 1 || !strings.Contains(calls[0], "--only-binary=:all:") || !strings.HasSuffix(calls[0], " onnxruntime=="+Pinned+"\n") {
		t.Errorf("the calls were %q, want one pip download of a wheel", calls)
	}
	if got, want := m.files(), []string{"/LICENSE", "/libonnxruntime.so"}; !slices.Equal(got, want) {
		t.Errorf("the cache holds %q, want %q", got, want)
	}

	must(t, os.Remove(filepath.Join(m.cache, "onnxruntime", Pinned+"-"+platform, "libonnxruntime.so")))
	m.Offline = false
	m.wantLibrary("1.31.1", Cache)
}

func TestFailedInstallsLeaveNothing(t *testing.T) {
	m := newMachine(t, false)
	_, err := m.run(t.Context())
	wantError(t, err, "no pip or npm on PATH", "--ort-lib")

	m.serve("pip")
	m.Offline = true
	_, err = m.run(t.Context())
	if len(m.calls()) != 0 {
		t.Errorf("offline, it ran %q", m.calls())
	}
	wantError(t, err, "not installed", "ortrun setup", "--offline")

	m.Offline = false
	m.downloads[0].sha256 = "0123"
	m.script("npm", "echo 'npm error code ENOTFOUND' >&2; echo 'npm error A complete log' >&2; exit 1")
	_, err = m.run(t.Context())
	wantError(t, err, "onnxruntime.whl has SHA-256", "expected 0123", "npm failed (exit status 1): npm error code ENOTFOUND")
	if files := m.files(); len(files) != 0 {
		t.Errorf("it left %q", files)
	}

	m.serve("npm")
	m.wantLibrary("1.31.2", Cache)
	if calls := m.calls(); !strings.Contains(calls[len(calls)-1], "pack --ignore-scripts") {
		t.Errorf("npm may have run scripts: %q", calls)
	}
}

func TestInterruptedInstall(t *testing.T) {
	sleep, err := exec.LookPath("sleep")
	must(t, err)
	m := newMachine(t, false)
	m.script("pip", "echo half >part.whl; exec "+sleep+" 600")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for len(m.calls()) == 0 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	if _, err := m.run(ctx); !errors.Is(err, context.Canceled) || len(m.files()) != 0 {
		t.Errorf("got %v, leaving %q", err, m.files())
	}
}

func TestSearchOrder(t *testing.T) {
	old, system, beside := compile(t, "1.17.0"), compile(t, "1.25.0"), compile(t, "1.26.0")
	m := newMachine(t, false)
	m.system = []string{"libabsent.so", old}
	_, err := m.run(t.Context())
	wantError(t, err, "no pip or npm", "is version 1.17.0", "install pip or npm")

	m.system = []string{"libabsent.so", system}
	m.wantLibrary("1.25.0", System)
	m.serve("pip")
	m.wantLibrary("1.31.1", Cache)
	m.beside = filepath.Dir(beside)
	m.wantLibrary("1.26.0", Beside)
}

func TestGPUBuild(t *testing.T) {
	beside := compile(t, "1.26.0")
	m := newMachine(t, true)
	m.beside = filepath.Dir(beside) // a CPU build, which will not do
	m.serve("pip")
	lib, err := m.run(t.Context())
	if err != nil || !HasCUDA(lib.Path) || !strings.Contains(m.calls()[0], " onnxruntime-gpu==") {
		t.Fatalf("got %v, %v after %q", lib, err, m.calls())
	}
	m.GPU, m.Offline, m.beside = false, true, ""
	m.wantLibrary("1.31.1", Cache)

	m.GPU, m.downloads = true, downloadsFor("darwin-arm64", true)
	t.Setenv("ORTRUN_CACHE", t.TempDir())
	_, err = m.run(t.Context())
	wantError(t, err, "GPU build", "is not published")
}
