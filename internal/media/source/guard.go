package source

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Guard tells which existing files are inputs, so that none is overwritten. It
// cannot know of a file that a list on a pipe has yet to name. It is safe for
// concurrent use.
type Guard struct {
	skip    func() []string
	folders []argument
	files   func() map[string]bool
}

// NewGuard guards the inputs of o, its list, and the files in others. Of those
// in the list it keeps only what lies in o.Skip, where pictures are written.
func NewGuard(o Options, others []string) *Guard {
	g := &Guard{skip: func() []string { return resolveAll(o.Skip) }}
	named := append(slices.Clone(others), o.From)
	if o.From == Stdin || slices.Contains(o.Args, Stdin) {
		named = append(named, "/dev/stdin") // on Linux, a link to the file behind it
	}
	for _, arg := range parseArgs(o.Args) {
		switch arg.kind {
		case kindFolder:
			arg.folder = resolve(cmp.Or(arg.folder, "."))
			g.folders = append(g.folders, arg)
		case kindFile:
			named = append(named, arg.text)
		}
	}
	g.files = sync.OnceValue(func() map[string]bool {
		files := map[string]bool{}
		for _, file := range resolveAll(named) {
			files[file] = true
		}
		if len(o.Skip) > 0 && o.From != Stdin && isRegular(o.From) {
			o.listedUnder(o.Skip, files)
		}
		return files
	})
	return g
}

// listedUnder adds to files what the list names under one of roots. It
// compares paths as written, since to follow a million would take minutes.
func (o Options) listedUnder(roots []string, files map[string]bool) {
	cwd := absolute(".")
	roots = resolveAll(roots)
	for _, root := range roots {
		if rel, inside := below(resolve(cwd), root); inside {
			roots = append(roots, filepath.Join(cwd, rel))
		}
	}
	_ = o.scanList(func(path string) bool { // the walk reports a bad list
		if !filepath.IsAbs(path) {
			path = filepath.Join(cwd, path)
		}
		if slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path, root) }) {
			files[resolve(path)] = true
		}
		return true
	})
}

// Covers says whether a file exists at path and is an input.
func (g *Guard) Covers(path string) bool {
	if !isRegular(path) {
		return false
	}
	path = resolve(path)
	return g.files()[path] || slices.ContainsFunc(g.folders, func(arg argument) bool {
		rel, inside := below(arg.folder, path)
		hidden := strings.Contains(string(os.PathSeparator)+rel, string(os.PathSeparator)+".")
		return inside && !hidden && arg.takes(filepath.ToSlash(rel)) && !g.skipped(arg.folder, path)
	})
}

// Walks says whether dir is itself one of the folders given as an input.
func (g *Guard) Walks(dir string) bool {
	return slices.ContainsFunc(g.folders, func(arg argument) bool { return arg.pattern == "" && SameFile(arg.folder, dir) })
}

// skipped says whether a walk from top passes path by.
func (g *Guard) skipped(top, path string) bool {
	return slices.ContainsFunc(g.skip(), func(skip string) bool {
		rel, met := below(top, skip)
		_, inside := below(skip, path)
		return met && rel != "." && inside
	})
}

// resolve gives the one name of a file: absolute, and through every link.
func resolve(path string) string {
	path = absolute(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

func resolveAll(paths []string) (resolved []string) {
	for _, path := range paths {
		if path != "" {
			resolved = append(resolved, resolve(path))
		}
	}
	return resolved
}
