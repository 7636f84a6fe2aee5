//go:build linux

package ortlib

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ortrun/internal/base/hint"
)

// fakeDriver has the functions that we call in NVIDIA's driver and in TensorRT.
const fakeDriver = `
#include <stdio.h>
int cuInit(unsigned flags) { return INIT; }
int cuDriverGetVersion(int *version) { *version = 13010; return 0; }
int cuDeviceGetCount(int *count) { *count = 2; return 0; }
int cuDeviceGet(int *device, int index) { *device = 10 + index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { snprintf(name, size, "Card %d", device); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? 8 : which == 76 ? device - 4 : -1; return 0; }
int getInferLibVersion(void) { return 101300; }
`

func useDriver(t *testing.T, path string) {
	driver, tensorRT := driverName, tensorRTName
	t.Cleanup(func() { driverName, tensorRTName = driver, tensorRT })
	driverName, tensorRTName = path, path
}

func TestCards(t *testing.T) {
	useDriver(t, compileSource(t, fakeDriver, "-DINIT=0"))
	cards, err := Cards()
	if want := []Card{{"Card 10", "8.6", "13.1"}, {"Card 11", "8.7", "13.1"}}; err != nil || !slices.Equal(cards, want) {
		t.Errorf("got %v, %v; want %v", cards, err, want)
	}
	if version, err := TensorRTVersion(); err != nil || version != 101300 {
		t.Errorf("got %d, %v", version, err)
	}
	must(t, Options{GPU: true}.CheckDriver())

	useDriver(t, compileSource(t, fakeDriver, "-DINIT=100"))
	_, err = Cards()
	wantError(t, err, "finds no card")
}

func TestWithNoDriverOnlySetupInstallsTheGPUBuild(t *testing.T) {
	useDriver(t, "libabsent.so")
	m := newMachine(t, true)
	m.script("pip", "exit 1")
	_, err := Find(t.Context(), Options{GPU: true})
	wantError(t, err, "driver does not load", "--gpus all")
	if len(m.calls()) != 0 {
		t.Errorf("it ran %q", m.calls())
	}
	must(t, Options{GPU: true, ForLater: true}.CheckDriver())
}

func TestTheCPUBuildIsPreferredOnTheCPU(t *testing.T) {
	m := newMachine(t, false)
	m.serve("pip")
	cpu := filepath.Join(m.cache, "onnxruntime", Pinned+"-"+platform)
	gpu := filepath.Join(cpu+"-gpu", "libonnxruntime.so")
	must(t, os.MkdirAll(filepath.Dir(gpu), 0o777))

	must(t, os.WriteFile(gpu, []byte("damaged"), 0o666))
	m.wantLibrary("1.31.1", Cache) // which it installs

	must(t, os.WriteFile(gpu, m.libraries["npm"], 0o666))
	m.wantLibrary("1.31.1", Cache)
	m.PreferGPU = true
	m.wantLibrary("1.31.2", Cache)
}

func TestALimitOnAddressesIsNotBlamedOnTheLibrary(t *testing.T) {
	// This library needs 1 TiB of addresses for its zeros, and the limit is half of that.
	huge := compileSource(t, "char zeros[1L << 40];")
	var was unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_AS, &was))
	must(t, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: min(was.Cur, 1<<39), Max: was.Max}))
	_, err := Find(t.Context(), Options{Path: huge})
	must(t, unix.Setrlimit(unix.RLIMIT_AS, &was))
	wantError(t, err, "on virtual memory", "ulimit -v")
	if strings.Contains(hint.Of(err), "--ort-lib") {
		t.Errorf("the hint is %q", hint.Of(err))
	}
	wantError(t, loaderError("lib", errors.New("failed to map segment from shared object")), "noexec")
}

func TestAnOldSystemIsNotBlamedOnTheLibrary(t *testing.T) {
	failure := errors.New("/lib/libc.so.6: version `GLIBC_2.34' not found (required by libonnxruntime.so)")
	wantError(t, loaderError("lib", failure), "needs a newer system", "2.34 for a GPU on arm64")
}
