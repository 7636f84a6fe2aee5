// Package testenv finds what tests need from outside their own package.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Root joins elem to the root of the checkout.
func Root(elem ...string) string {
	return filepath.Join(append([]string{root}, elem...)...)
}

// root is found from the folder that a test starts in, as -trimpath hides where the source is.
var root = func() string {
	dir, _ := os.Getwd()
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}()

// Shared joins elem to the folder of real models, photos and Python's answers
// that lies beside the checkout. Without that folder the test is skipped.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	dir := Root("..", "shared")
	if _, err := os.Stat(filepath.Join(dir, "data")); err != nil {
		Lacks(t, "../shared")
	}
	return filepath.Join(append([]string{dir}, elem...)...)
}

// Program returns the path of a program on PATH. Without it the test is skipped.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(t, name)
	}
	return path
}

// Symlinks skips the test where symbolic links cannot be made. Windows may forbid
// them, and wine 8 reports success but makes none.
func Symlinks(t testing.TB) {
	t.Helper()
	link := filepath.Join(t.TempDir(), "link")
	_ = os.Symlink("target", link)
	if _, err := os.Readlink(link); err != nil {
		Lacks(t, "symbolic links")
	}
}

// NotApplicable skips a test that has no meaning on this system or in this build,
// such as one of libjpeg in a build without it. Strict mode allows that. A test
// that only lacks something that could be installed calls [Lacks] instead.
func NotApplicable(t testing.TB, reason string) {
	t.Helper()
	t.Skipf("not applicable: %s", reason)
}

// Lacks skips a test for want of something, or fails it where
// ORTRUN_TEST_STRICT is set, as it is in CI.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("ORTRUN_TEST_STRICT") != "" {
		t.Fatalf("this test needs %s, and ORTRUN_TEST_STRICT forbids skipping it", what)
	}
	t.Skipf("skipped: this test needs %s", what)
}
