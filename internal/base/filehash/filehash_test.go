package filehash

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestARememberedSumFollowsAFileThatKeepsItsSizeAndDate(t *testing.T) {
	cache := t.TempDir()
	t.Setenv("ORTRUN_CACHE", cache)
	path := filepath.Join(t.TempDir(), "model")
	data := make([]byte, large)
	for version := range byte(2) {
		data[1000] = version
		time.Sleep(20 * time.Millisecond) // a tick of the file system's clock
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			got, err := Sum(path)
			if want := fmt.Sprintf("%x", sha256.Sum256(data)); got != want || err != nil {
				t.Fatalf("version %d: got %s, %v, want %s", version, got, err, want)
			}
		}
	}
	if notes, _ := os.ReadDir(filepath.Join(cache, "sums")); len(notes) != 1 {
		t.Errorf("the cache has %d notes, want 1", len(notes))
	}
}
