package source

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const globMarks = "*?[{"

// treeWalk is the walk of one folder or glob. A glob is a filter on the same
// walk, so that both have one order and treat links and hidden files alike.
type treeWalk struct {
	*walker
	arg   argument
	open  []fs.FileInfo // the folders from the top to here, to see a link that loops
	found bool
}

func (w *walker) tree(arg argument) bool {
	if !doublestar.ValidatePattern(arg.pattern) {
		return w.fail(arg.text, errors.New("no such file, and not a valid glob"))
	}
	t := treeWalk{walker: w, arg: arg}
	switch {
	case !t.folder(arg.folder, ""):
		return false
	case t.found, w.MayBeEmpty:
		return true
	case arg.pattern != "":
		return w.fail(arg.text, errors.New("no such file, and as a glob it matches no image or video"))
	}
	return w.fail(arg.text, errors.New("the folder holds no image or video"))
}

// folder walks dir, which lies at rel, with slashes, below the argument's folder.
func (t *treeWalk) folder(dir, rel string) bool {
	here := cmp.Or(dir, ".")
	info, err := os.Stat(here)
	switch {
	case rel == "" && t.arg.pattern != "" && errors.Is(err, fs.ErrNotExist):
		return true // the glob matches nothing
	case err != nil:
		return t.lost(here, err)
	case slices.ContainsFunc(t.open, func(open fs.FileInfo) bool { return os.SameFile(open, info) }):
		return true
	case rel != "" && slices.ContainsFunc(t.Skip, func(skip string) bool { return SameFile(skip, here) }):
		return true
	}
	if t.Entered != nil {
		t.Entered(here)
	}
	entries, err := readFolder(here)
	if err != nil {
		return t.lost(here, err)
	}
	t.open = append(t.open, info)
	defer func() { t.open = t.open[:len(t.open)-1] }()
	for _, entry := range entries {
		if !t.entry(join(dir, entry.name), path.Join(rel, entry.name), entry.mode) {
			return false
		}
	}
	return true
}

type folderEntry struct {
	name string
	mode fs.FileMode // only the type
}

// readFolder lists what is not hidden, by name. It takes a third of the memory of [os.ReadDir].
func readFolder(dir string) (entries []folderEntry, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	for {
		batch, err := folder.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		for _, entry := range batch {
			if entry.Name()[0] != '.' {
				entries = append(entries, folderEntry{entry.Name(), entry.Type()})
			}
		}
	}
	slices.SortFunc(entries, func(a, b folderEntry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

// lost reports something in a walk that cannot be listed or read. What every shard
// sees alike is reported by one. Anything else, such as a folder that has vanished,
// is reported by each shard that meets it, as the others may have found no fault.
func (t *treeWalk) lost(name string, err error) bool {
	t.found = true
	_, fromSystem := errors.AsType[*fs.PathError](err)
	seenByAll := !fromSystem || errors.Is(err, fs.ErrPermission)
	if seenByAll && !t.Shard.Has(name) {
		return true
	}
	return t.yield(Item{Name: name, Path: name, Rel: t.place.rel(name), Err: bare(err)})
}

func (t *treeWalk) entry(file, rel string, mode fs.FileMode) bool {
	if mode&fs.ModeSymlink != 0 {
		info, err := os.Stat(file)
		if err != nil {
			return t.brokenLink(file, rel)
		}
		mode = info.Mode()
	}
	switch {
	case mode.IsDir() && !t.arg.enters(rel):
		return true
	case mode.IsDir():
		return t.folder(file, rel)
	case !t.arg.takes(rel):
		if t.Ignored != nil && mode.IsRegular() && t.arg.selects(rel) && t.Shard.Has(file) {
			t.Ignored.add(path.Base(rel))
		}
		return true
	case !mode.IsRegular(): // to open a pipe might block for ever
		return t.lost(file, errors.New("not a regular file; a pipe or a device is read only if it is given as an argument"))
	}
	t.found = true
	return !t.Shard.Has(file) || t.yield(t.file(file, nil))
}

// brokenLink reports a link that leads nowhere, unless its name shows that it was
// neither an input nor a folder of inputs. A folder's name may have a dot too, as
// 2024.05 has, so only the extensions of sidecar files show that.
func (t *treeWalk) brokenLink(file, rel string) bool {
	switch {
	case t.arg.takes(rel):
		t.found = true
		return !t.Shard.Has(file) || t.yield(t.file(file, checkFile(file)))
	case t.arg.enters(rel) && !IsMediaName(rel) && !slices.Contains(sidecars, strings.ToLower(path.Ext(rel))):
		return t.lost(file, checkFile(file))
	}
	return true
}

// selects says whether the file at rel would be an input if it had an image's extension.
func (a argument) selects(rel string) bool { return a.pattern == "" || a.matchesOrIsInside(rel) }

// takes says whether the file at rel is an input. A glob takes a file with any
// extension that it spells out, and walks a folder that it matches, as the
// shell's expansion would have it.
func (a argument) takes(rel string) bool {
	if a.pattern == "" {
		return IsMediaName(rel)
	}
	if ext := path.Ext(rel); ext != "" && ext == path.Ext(a.pattern) && doublestar.MatchUnvalidated(a.pattern, rel) {
		return true
	}
	return IsMediaName(rel) && a.matchesOrIsInside(rel)
}

// enters says whether the folder at rel may hold inputs.
func (a argument) enters(rel string) bool {
	return a.pattern == "" || strings.Contains(a.pattern, "**") ||
		strings.Count(rel, "/") < strings.Count(a.pattern, "/") || a.matchesOrIsInside(rel)
}

func (a argument) matchesOrIsInside(rel string) bool {
	for ; rel != "."; rel = path.Dir(rel) {
		if doublestar.MatchUnvalidated(a.pattern, rel) {
			return true
		}
	}
	return false
}

// join keeps dir as it was typed. filepath.Join would shorten "link/.." to a
// different folder.
func join(dir, name string) string {
	if dir == "" || os.IsPathSeparator(dir[len(dir)-1]) {
		return dir + name
	}
	return dir + string(os.PathSeparator) + name
}
