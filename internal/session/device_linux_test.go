package session

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	ort "github.com/yalue/onnxruntime_go"
)

// swapHandler works behind Go's back, as a C library would. It returns the
// address of SIGINT's handler, and replaces it if next is not nil.
func swapHandler(t *testing.T, next *[4]uintptr) uintptr {
	var old [4]uintptr
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGINT), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&old)), 8, 0, 0)
	if errno != 0 {
		t.Fatal(errno)
	}
	return old[0]
}

func TestSignalHandlersOutliveADevice(t *testing.T) {
	start(t)
	before := swapHandler(t, nil)
	defer func(all []provider) { providers = all }(providers)
	providers = []provider{{name: "rude", attach: func(*ort.SessionOptions, map[string]string) error {
		swapHandler(t, &[4]uintptr{0xbad})
		return nil
	}}}
	_, err := Open(scale(2).Model, Options{Device: "rude"})
	wantError(t, err, "it took no part")
	if after := swapHandler(t, nil); after != before {
		t.Errorf("the handler went from %#x to %#x", before, after)
	}
}

func TestMissingLibrariesAreNamed(t *testing.T) {
	// The test's own program serves as a provider, with the name of its libc changed.
	program, plugin := must(os.Executable()), filepath.Join(t.TempDir(), "plugin.so")
	check(t, os.WriteFile(plugin, bytes.ReplaceAll(must(os.ReadFile(program)), []byte("libc.so.6"), []byte("libq.so.6")), 0o666))
	if whole, lacking := missingLibraries(program), missingLibraries(plugin); whole != nil || !slices.Equal(lacking, []string{"libq.so.6"}) {
		t.Errorf("got %v and %v", whole, lacking)
	}
}
