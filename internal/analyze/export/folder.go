package export

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/replace"
)

// origin stands for every export in a folder's ledger.
const origin = "export"

// A folder takes the files of a dataset.
type folder struct {
	*replace.Folder
	written map[string]bool
	added   []string // the paths that were free before
}

// fillFolder calls fill to write a dataset into dir, in the place of any earlier one.
// After a failure it removes what fill added.
func (o *Options) fillFolder(dir string, fill func(*folder) error) error {
	f := &folder{Folder: o.Guard.Folder(dir), written: map[string]bool{}}
	if !o.Guard.Overwrite {
		if err := f.checkAll(); err != nil {
			return err
		}
	}
	earlier, err := f.MadeOf(origin)
	if err != nil {
		return err
	}
	if !exists(dir) {
		f.added = append(f.added, dir)
	}
	if err := fill(f); err != nil {
		for _, path := range f.added {
			err = errors.Join(err, os.RemoveAll(path))
		}
		return err
	}
	return f.Remove(slices.DeleteFunc(earlier, func(rel string) bool { return f.written[rel] })...)
}

// checkAll refuses a folder that holds any file of the user's. Even a corrected label
// that no new file replaces would end up in a dataset that it does not belong to.
func (f *folder) checkAll() error {
	return fs.WalkDir(os.DirFS(f.Dir), ".", func(rel string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return fmt.Errorf("cannot write the dataset: %w", err)
		case entry.IsDir(), strings.HasPrefix(rel, "."):
			return nil
		}
		return f.Check(filepath.FromSlash(rel))
	})
}

func (f *folder) target(rel string) (replace.Target, error) {
	rel = filepath.Clean(rel)
	target, err := f.Target(rel, origin)
	if err == nil && !exists(target.Path) {
		f.added = append(f.added, target.Path)
	}
	f.written[rel] = true
	return target, err
}

func (f *folder) write(rel string, fill func(io.Writer) error) error {
	target, err := f.target(rel)
	if err != nil {
		return err
	}
	return target.Write(fill)
}

func (f *folder) link(rel, original string) error {
	rel = filepath.Clean(rel)
	if !exists(f.Path(rel)) {
		f.added = append(f.added, f.Path(rel))
	}
	f.written[rel] = true
	return f.Link(rel, origin, original)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
