package cli

import (
	"context"
	"strings"

	"ortrun/internal/session/ortlib"
)

// findLibraryFor loads ONNX Runtime, installing it first if need be. device is a
// value of --device, which may call for the GPU build.
func (a *app) findLibraryFor(ctx context.Context, device string) (ortlib.Library, error) {
	return ortlib.Find(ctx, a.libraryOptions(device))
}

func (a *app) libraryOptions(device string) ortlib.Options {
	return ortlib.Options{Path: a.library, Offline: a.offline, GPU: needsGPUBuild(device), Notef: a.notef}
}

func needsGPUBuild(device string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(device), ":")
	return kind == "cuda" || kind == "tensorrt"
}
