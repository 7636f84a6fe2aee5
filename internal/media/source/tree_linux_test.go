package source

import (
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestUnreadableFolders(t *testing.T) {
	tree(t, "a/locked/1.jpg", "a/unsearchable/sub/2.jpg", "a/z.jpg")
	for dir, mode := range map[string]os.FileMode{"a/locked": 0, "a/unsearchable": 0o644, "a": 0o755, ".": 0o755} {
		if err := os.Chmod(dir, mode); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = os.Chmod(dir, 0o777) })
	}
	walked := make(chan string)
	go func() {
		// Root may read anything, so this thread gives that up. It ends with the goroutine.
		runtime.LockOSThread()
		const nobody = 65534
		_ = unix.Setfsuid(nobody) // it does nothing for other users
		walked <- describe(Options{Args: []string{"a"}})
	}()
	if got := <-walked; got != "a/locked: permission denied | a/unsearchable/sub: permission denied | a/z.jpg=z.jpg" {
		t.Error(got)
	}
}
