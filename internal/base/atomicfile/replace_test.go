//go:build !windows

package atomicfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestAReplacedFileKeepsItsMode(t *testing.T) {
	for _, mode := range []os.FileMode{0o600, 0o444, 0o775} {
		path := filepath.Join(t.TempDir(), "a")
		if err := errors.Join(WriteBytes(path, nil), os.Chmod(path, mode)); err != nil {
			t.Fatal(err)
		}
		err := Make(path, func(temp string) error {
			if info, err := os.Stat(temp); err != nil || info.Mode()&0o077&^mode != 0 {
				t.Errorf("the hidden file is less private than %v: %v", mode, err)
			}
			return os.WriteFile(temp, []byte("new"), 0o666)
		})
		if info, _ := os.Stat(path); err != nil || info.Mode() != mode || info.Size() != 3 {
			t.Errorf("%v became %v: %v", mode, info.Mode(), err)
		}
	}
}

func TestTheFileIsSyncedBeforeItsNameAndTheFolderAfter(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a")
	var events []string
	original := fsync
	defer func() { fsync = original }()
	fsync = func(file *os.File) error {
		_, err := os.Stat(path)
		events = append(events, fmt.Sprintf("folder=%v named=%v", file.Name() == dir, err == nil))
		return nil
	}
	err := errors.Join(WriteBytes(path, nil), Options{NoSync: true}.Write(path, func(io.Writer) error { return nil }))
	if want := []string{"folder=false named=false", "folder=true named=true"}; err != nil || !slices.Equal(events, want) {
		t.Errorf("got %q and %v, want %q", events, err, want)
	}
}

func TestOnlyAbandonedHiddenFilesAreRemoved(t *testing.T) {
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	const prefix = ".ortrun-ABCDEFGH2345"
	files := []struct {
		name      string
		old, gone bool
	}{
		{name: fmt.Sprintf("%s-%s-%d.mp4", prefix, host(), ended.Process.Pid), gone: true},
		{name: tempName(".mp4"), old: true},
		{name: prefix + "-00000000-1.mp4"},
		{name: prefix + "-00000000-2.mp4", old: true, gone: true},
		{name: prefix + ".mp4", old: true, gone: true},
		{name: ".ortrun-notes.mp4", old: true},
	}
	dir := t.TempDir()
	for _, file := range files {
		path := filepath.Join(dir, file.name)
		err := os.WriteFile(path, nil, 0o666)
		if file.old {
			err = errors.Join(err, os.Chtimes(path, time.Time{}, time.Now().Add(-2*abandonedAfter)))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := WriteBytes(filepath.Join(dir, "a"), nil); err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(dir, file.name)); (err != nil) != file.gone {
			t.Errorf("%s: %v", file.name, err)
		}
	}
}
