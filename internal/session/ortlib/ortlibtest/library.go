// Package ortlibtest gives tests an ONNX Runtime library.
package ortlibtest

import (
	"context"
	"os"
	"sync"
	"testing"

	"ortrun/internal/session/ortlib"
)

var library = sync.OnceValues(func() (ortlib.Library, error) {
	return ortlib.Find(context.Background(), ortlib.Options{Path: os.Getenv("ORTRUN_ORT_LIB")})
})

// Library returns the path of ONNX Runtime: $ORTRUN_ORT_LIB, or the pinned one,
// which it installs in the user's cache as ortrun would.
func Library(t testing.TB) string {
	t.Helper()
	lib, err := library()
	if err != nil {
		t.Fatal(err)
	}
	return lib.Path
}
