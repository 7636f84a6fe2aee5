package ortlib

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// module is a loaded shared library.
type module struct {
	handle windows.Handle
	path   string
}

func openModule(path string) (module, error) {
	// The flag makes the library's own folder the first place for what it needs.
	flags := uintptr(windows.LOAD_WITH_ALTERED_SEARCH_PATH)
	if !filepath.IsAbs(path) { // one of NVIDIA's, which the system searches for
		flags = 0
	}
	handle, err := windows.LoadLibraryEx(path, 0, flags)
	return module{handle, path}, err
}

// lookUp returns a symbol's address, or 0, and the module's file.
func (m module) lookUp(symbol string) (address uintptr, path string) {
	address, _ = windows.GetProcAddress(m.handle, symbol)
	return address, m.path
}

func (m module) close() { _ = windows.FreeLibrary(m.handle) }

// lacksWindowsLibrary says whether a file that exists failed to load because of one that it needs.
func lacksWindowsLibrary(err error) bool {
	return errors.Is(err, windows.ERROR_MOD_NOT_FOUND) || errors.Is(err, windows.ERROR_PROC_NOT_FOUND) ||
		errors.Is(err, windows.ERROR_DLL_INIT_FAILED)
}
