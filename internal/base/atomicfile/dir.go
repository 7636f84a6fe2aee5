package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
)

// MakeDir makes a folder that appears whole, with its files on the disk, or not
// at all. fill writes into the empty folder dir, and may use the folder scratch
// for files that are not to be kept.
//
// If path exists by then, it is replaced, unless keep says that it will do. That
// lets the first of several processes win.
func MakeDir(path string, fill func(dir, scratch string) error, keep func() bool) error {
	parent := filepath.Dir(path)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}
	sweepOnce(parent)
	work := filepath.Join(parent, tempName(""))
	if err := os.Mkdir(work, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	dir, scratch, old := filepath.Join(work, "new"), filepath.Join(work, "scratch"), filepath.Join(work, "old")
	for _, folder := range []string{dir, scratch} {
		if err := os.Mkdir(folder, 0o777); err != nil {
			return err
		}
	}
	if err := fill(dir, scratch); err != nil {
		return err
	}
	if err := syncTree(dir); err != nil {
		return err
	}
	if keep() {
		return nil
	}
	_ = os.Rename(path, old) // there may be none
	if err := os.Rename(dir, path); err != nil && !keep() {
		_ = os.Rename(old, path)
		return err
	}
	return SyncDir(parent)
}

func syncTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return SyncDir(path)
		}
		return syncFile(path)
	})
}
