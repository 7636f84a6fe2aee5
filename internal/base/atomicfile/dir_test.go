package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestMakeDir(t *testing.T) {
	var synced []string
	defer func(was func(*os.File) error) { fsync = was }(fsync)
	fsync = func(file *os.File) error {
		synced = append(synced, filepath.Base(file.Name()))
		return nil
	}
	parent := filepath.Join(t.TempDir(), "parent")
	path, broken := filepath.Join(parent, "folder"), errors.New("broken")
	for _, step := range []struct {
		content string
		failure error
		keep    bool
		want    string
	}{{"first", nil, false, "first"}, {"half", broken, false, "first"}, {"late", nil, true, "first"}, {"forced", nil, false, "forced"}} {
		synced = nil
		err := MakeDir(path, func(dir, scratch string) error {
			return errors.Join(os.WriteFile(filepath.Join(dir, "file"), []byte(step.content), 0o666),
				os.WriteFile(filepath.Join(scratch, "archive"), nil, 0o666), step.failure)
		}, func() bool { return step.keep })
		got, _ := os.ReadFile(filepath.Join(path, "file"))
		left, _ := os.ReadDir(parent)
		if !errors.Is(err, step.failure) || string(got) != step.want || len(left) != 1 {
			t.Errorf("%s: got %v and %q, leaving %v", step.content, err, got, left)
		}
		if want := []string{"new", "file", "parent"}; step.content == step.want && !slices.Equal(synced, want) {
			t.Errorf("%s: it synced %q, want %q", step.content, synced, want)
		}
	}
}

func TestMakeDirRemovesWhatAKilledProcessStaged(t *testing.T) {
	parent := t.TempDir()
	abandoned := filepath.Join(parent, ".ortrun-AAAAAAAAAAAA-"+host()+"-999999999")
	if err := os.MkdirAll(filepath.Join(abandoned, "scratch", "archive"), 0o777); err != nil {
		t.Fatal(err)
	}
	err := MakeDir(filepath.Join(parent, "folder"), func(_, _ string) error { return nil }, func() bool { return false })
	if left, _ := os.ReadDir(parent); err != nil || len(left) != 1 || left[0].Name() != "folder" {
		t.Errorf("got %v, leaving %v", err, left)
	}
}
