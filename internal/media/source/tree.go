package source

import (
	"cmp"
	"errors"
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
	case t.found:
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
	if err != nil ||
		slices.ContainsFunc(t.open, func(open fs.FileInfo) bool { return os.SameFile(open, info) }) ||
		rel != "" && slices.ContainsFunc(t.Skip, func(skip string) bool { return SameFile(skip, here) }) {
		return true
	}
	entries, err := os.ReadDir(here)
	if err != nil {
		t.found = true
		return t.fail(here, err)
	}
	t.open = append(t.open, info)
	defer func() { t.open = t.open[:len(t.open)-1] }()
	for _, entry := range entries {
		if name := entry.Name(); name[0] != '.' && !t.entry(join(dir, name), path.Join(rel, name), entry.Type()) {
			return false
		}
	}
	return true
}

func (t *treeWalk) entry(file, rel string, mode fs.FileMode) bool {
	var err error
	if mode&fs.ModeSymlink != 0 {
		if info, statErr := os.Stat(file); statErr == nil {
			mode = info.Mode()
		} else {
			mode, err = 0, checkFile(file)
		}
	}
	switch {
	case mode.IsDir():
		return !t.arg.enters(rel) || t.folder(file, rel)
	case !mode.IsRegular() || !t.arg.takes(rel): // to open a pipe might block for ever
		return true
	}
	t.found = true
	return !t.Shard.Has(file) || t.yield(t.file(file, err))
}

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
