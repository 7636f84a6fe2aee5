package cli

import (
	"context"
	"strings"

	"ortrun/internal/ortlib"
)

// findLibrary loads ONNX Runtime, installing it first if need be.
func (a *app) findLibrary(ctx context.Context) (ortlib.Library, error) {
	return a.findLibraryFor(ctx, "cpu")
}

// findLibraryFor is findLibrary for a value of --device, which may call for the
// GPU build.
func (a *app) findLibraryFor(ctx context.Context, device string) (ortlib.Library, error) {
	return ortlib.Find(ctx, ortlib.Options{Path: a.library, Offline: a.offline, GPU: needsGPUBuild(device), Notef: a.notef})
}

func needsGPUBuild(device string) bool {
	kind, _, _ := strings.Cut(strings.ToLower(device), ":")
	return kind == "cuda" || kind == "tensorrt"
}
