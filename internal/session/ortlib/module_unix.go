//go:build !windows

package ortlib

/*
#cgo linux LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

static const char *file_of(void *symbol) {
	Dl_info info;
	return dladdr(symbol, &info) ? info.dli_fname : NULL;
}
*/
import "C"

import (
	"errors"
	"runtime"
	"strings"
	"unsafe"
)

// module is a loaded shared library.
type module struct {
	handle unsafe.Pointer
	name   string
}

func openModule(name string) (module, error) {
	cName := C.CString(name)
	defer C.free(unsafe.Pointer(cName))
	runtime.LockOSThread() // dlerror's message is the thread's own
	defer runtime.UnlockOSThread()
	handle := C.dlopen(cName, C.RTLD_LAZY)
	if handle == nil {
		return module{}, errors.New(strings.TrimPrefix(C.GoString(C.dlerror()), name+": "))
	}
	return module{handle, name}, nil
}

// lookUp returns a symbol's address, or 0, and the module's file.
func (m module) lookUp(symbol string) (address uintptr, path string) {
	cSymbol := C.CString(symbol)
	defer C.free(unsafe.Pointer(cSymbol))
	found := C.dlsym(m.handle, cSymbol)
	if strings.Contains(m.name, "/") {
		return uintptr(found), m.name
	}
	return uintptr(found), C.GoString(C.file_of(found)) // the loader searched for it
}

func (m module) close() { C.dlclose(m.handle) }

func lacksWindowsLibrary(error) bool { return false }
