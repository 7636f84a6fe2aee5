package ortlib

/*
#include <stdint.h>

// OrtApiBase, whose layout no release may change.
typedef struct {
	const void *(*GetApi)(uint32_t version);
	const char *(*GetVersionString)(void);
} api_base;

static const char *version_of(uintptr_t get_api_base) {
	const api_base *base = ((const api_base *(*)(void))get_api_base)();
	return base ? base->GetVersionString() : "";
}
*/
import "C"

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"ortrun/internal/base/hint"
)

const entryPoint = "OrtGetApiBase"

// open is [load] for a file, which it inspects first.
func open(path string, origin Origin) (Library, error) {
	path, err := filepath.Abs(path) // the loader would search for a bare name
	if err != nil {
		return Library{}, err
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Library{}, refuse(path, "does not exist")
	case err != nil:
		return Library{}, err
	case !info.Mode().IsRegular():
		return Library{}, refuse(path, "is not a file")
	}
	if fault := elfFault(path); fault != "" {
		return Library{}, refuse(path, fault)
	}
	return load(path, origin)
}

// elfFault finds what Linux's loader takes badly: it dies of SIGBUS on half a
// download, and says that a library for another processor does not exist.
func elfFault(path string) string {
	file, err := elf.Open(path) // reads the table of sections, at the file's end
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return "is cut short"
	} else if err != nil {
		return ""
	}
	defer file.Close()
	arch := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[file.Machine]
	if arch != "" && arch != runtime.GOARCH {
		return "is built for " + arch + ", not " + runtime.GOARCH
	}
	return ""
}

// load asks a library for its version, and keeps it loaded if that will do. The
// binding cannot be left to find out, as it crashes on an old one. With the
// error for a library that is too old comes its Version.
func load(name string, origin Origin) (Library, error) {
	// Official builds send telemetry unless this is set before they load.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return Library{}, err
	}
	module, err := openModule(name)
	if err != nil {
		return Library{}, loaderError(name, err)
	}
	entry, path := module.lookUp(entryPoint)
	if entry == 0 {
		module.close()
		return Library{}, refuse(name, "is some other library, with no "+entryPoint)
	}
	lib := Library{Path: path, Version: C.GoString(C.version_of(C.uintptr_t(entry))), Origin: origin}
	var major, minor int
	if _, err := fmt.Sscanf(lib.Version, "%d.%d", &major, &minor); err != nil || major < 1 || major == 1 && minor < oldestMinor {
		module.close()
		return lib, refuse(path, "is version "+lib.Version)
	}
	return lib, nil
}

// loaderError tells a fault of the machine from one of the file, which installing again would mend.
func loaderError(name string, err error) error {
	reason := err.Error()
	unmapped := strings.Contains(reason, "failed to map segment") || strings.Contains(reason, "cannot map zero-fill") ||
		strings.Contains(strings.ToLower(reason), "cannot allocate memory")
	limit := addressLimit()
	switch {
	case unmapped && limit > 0:
		return hint.With(fmt.Errorf("%s does not fit in the limit of %d MiB on virtual memory (%w)", name, limit>>20, err),
			"raise the limit with 'ulimit -v'; it counts addresses that are reserved but not used, so allow 2 GiB or more")
	case unmapped:
		return hint.With(fmt.Errorf("%s cannot be mapped into memory (%w)", name, err),
			"check that the machine has free memory, and that the file is not on a disk mounted with noexec; ORTRUN_CACHE moves the cache")
	case strings.Contains(reason, "version `GLIBC"): // or GLIBCXX
		return hint.With(fmt.Errorf("%s needs a newer system (%w)", name, err),
			"name a build for this system with --ort-lib; the builds that ortrun installs need glibc 2.28, or 2.34 for a GPU on arm64")
	case lacksWindowsLibrary(err):
		return hint.With(fmt.Errorf("%s needs a library that is missing or too old (%w)", name, err),
			"install the latest Microsoft Visual C++ Redistributable, which ONNX Runtime needs")
	}
	return refuse(name, "does not load ("+reason+")")
}

func refuse(path, found string) error {
	return fmt.Errorf("%s %s; expected the library of ONNX Runtime 1.%d or later", path, found, oldestMinor)
}
