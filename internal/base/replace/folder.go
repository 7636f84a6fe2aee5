package replace

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/realpath"
)

// A Folder takes the many files that a command names itself, such as a picture for
// each input. It is safe for concurrent use.
//
// Each file has an origin, which is any text that stands for what it was made of. A
// link in a file's place is not followed, and counts as a file of the user's unless
// [Folder.Link] made it.
type Folder struct {
	Dir    string
	guard  *Guard
	ledger *ledger
}

// Folder returns the folder dir, which need not exist yet.
func (g *Guard) Folder(dir string) *Folder {
	return &Folder{Dir: dir, guard: g, ledger: &ledger{path: within(dir, ledgerName)}}
}

// within keeps dir as it was typed. filepath.Join would shorten "link/.." to a different folder.
func within(dir, rel string) string {
	if dir == "" || os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + rel
	}
	return dir + string(os.PathSeparator) + rel
}

// Path returns the place of the file rel.
func (f *Folder) Path(rel string) string { return within(f.Dir, atomicfile.FitPath(rel)) }

// Check returns an error unless the place of rel is free, or holds a file that may be replaced.
func (f *Folder) Check(rel string) error {
	path := f.Path(rel)
	info, err := os.Lstat(path)
	switch {
	case err != nil: // the write reports what else is wrong
		return nil
	case info.IsDir():
		return f.guard.Check(path, nil)
	case info.Mode()&fs.ModeSymlink != 0 && f.isOwnLink(rel): // which may well lead to an input
		return nil
	case f.guard.isInput(path):
		return ErrInput(path)
	case f.guard.Overwrite || info.Mode().IsRegular() && info.Size() == 0:
		return nil
	}
	if own, err := f.wrote(rel); own || err != nil {
		return err
	}
	return errForeign(path)
}

func (f *Folder) isOwnLink(rel string) bool {
	own, _ := f.wrote(rel) // what cannot be read is not known to be ours
	return own
}

// Link makes rel a symbolic link to the file original, and enters it in the ledger.
func (f *Folder) Link(rel, origin, original string) error {
	original, err := realpath.Of(original)
	if err != nil {
		return err
	}
	path := f.Path(rel)
	if now, err := os.Readlink(path); err != nil || now != original {
		if err := cmp.Or(f.Check(rel), f.Remove(rel), os.MkdirAll(filepath.Dir(path), 0o777)); err != nil {
			return err
		}
		if err := os.Symlink(original, path); err != nil {
			return err
		}
	}
	return f.Adopt(rel, origin)
}

// Target checks rel, and returns a way to write it that enters it in the ledger.
func (f *Folder) Target(rel, origin string) (Target, error) {
	enter := func(temp string) error { return f.enter(rel, origin, temp) }
	return Target{f.Path(rel), atomicfile.Options{NoSync: true, ReplaceLink: true, BeforeRename: enter}}, f.Check(rel)
}

// Adopt enters a file in the ledger that is known in some other way to be ortrun's.
func (f *Folder) Adopt(rel, origin string) error { return f.enter(rel, origin, f.Path(rel)) }

// enter lists rel with the content of the file from. A file is listed before it gets
// its name, so that a kill cannot leave an output that the ledger lacks.
func (f *Folder) enter(rel, origin, from string) error {
	content, err := hashFile(from)
	if err != nil {
		return err
	}
	return f.ledger.add(entry{content, xxhash.Sum64String(origin), listedName(rel)})
}

func listedName(rel string) string { return filepath.ToSlash(atomicfile.FitPath(rel)) }

// wrote says whether ortrun wrote the file rel as it is now.
func (f *Folder) wrote(rel string) (bool, error) {
	content, err := hashFile(f.Path(rel))
	if err != nil {
		return false, nil // what cannot be read is not known to be ours
	}
	return f.ledger.has(entry{content: content, rel: listedName(rel)})
}

// MadeOf returns the files of this origin that earlier runs wrote, as far as they are unchanged.
func (f *Folder) MadeOf(origin string) (rels []string, err error) {
	entries, err := f.ledger.madeOf(xxhash.Sum64String(origin))
	for _, e := range entries {
		rel := filepath.FromSlash(e.rel)
		if content, err := hashFile(f.Path(rel)); err == nil && content == e.content {
			rels = append(rels, rel)
		}
	}
	slices.Sort(rels)
	return slices.Compact(rels), err
}

// Remove removes those of the files that could be replaced, and leaves the others.
func (f *Folder) Remove(rels ...string) error {
	for _, rel := range rels {
		if f.Check(rel) != nil {
			continue
		}
		if err := os.Remove(f.Path(rel)); err != nil && !isMissing(err) {
			return err
		}
	}
	return nil
}
