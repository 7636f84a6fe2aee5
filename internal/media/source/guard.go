package source

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/video"
)

// CheckOutput returns an error if writing output would overwrite one of these files,
// under whatever name. [Stdin] stands for the file that standard input comes from.
func CheckOutput(output string, files ...string) error {
	return NewGuard(Options{}, files).Check(output)
}

// HoldsOtherKind says whether path is a file with content, and of another kind than
// an output that has this extension or, near its start, this mark. It guards the
// inputs that a command cannot list before it runs, such as the images that records name.
func HoldsOtherKind(path, ext, mark string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || strings.EqualFold(filepath.Ext(resolve(path)), ext) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256)) // what cannot be read has no mark
	return !bytes.Contains(start, []byte(mark))
}

// Overwrites returns the error for an output that is one of the inputs.
func Overwrites(output string) error {
	return hint.With(fmt.Errorf("cannot write %s: it is one of the inputs", output), "choose another place for the output")
}

// Guard tells which existing files are inputs, so that none is overwritten. It
// guards the inputs of every shard, but cannot know of a file that a list on a
// pipe has yet to name. It is safe for concurrent use.
type Guard struct {
	opts    Options
	folders []argument // with their links resolved
	skip    func() []string
	named   func() map[stamp][]fs.FileInfo
	linked  func() *linked
}

// stamp narrows the search for a file, since [os.SameFile] can only compare two.
type stamp struct{ size, modified int64 }

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// linked is what only a pass over all the inputs can tell.
type linked struct {
	// files has a hash of the resolved path of each input that the arguments do not
	// show: those of the list, and those that a walk reaches through a link.
	files    []uint64
	folders  []string // resolved; walks enter them through links
	intruder error    // about the first link from outside into a folder of [Options.Skip]
}

var pathSeed = maphash.MakeSeed()

// NewGuard guards the inputs of o, its list, and the files in others.
func NewGuard(o Options, others []string) *Guard {
	o.Shard, o.Ignored = Shard{}, nil
	g := &Guard{opts: o}
	named := append(slices.Clone(others), o.From)
	for _, arg := range parseArgs(o.Args) {
		if arg.kind == kindFolder {
			arg.folder = resolve(cmp.Or(arg.folder, "."))
			g.folders = append(g.folders, arg)
		} else {
			named = append(named, arg.text)
		}
	}
	g.skip = sync.OnceValue(func() []string { return resolveAll(o.Skip) })
	g.named = sync.OnceValue(func() map[stamp][]fs.FileInfo { return statAll(named) })
	g.linked = sync.OnceValue(g.followLinks)
	return g
}

func statAll(paths []string) map[stamp][]fs.FileInfo {
	files := map[stamp][]fs.FileInfo{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if path == Stdin {
			info, err = os.Stdin.Stat()
		}
		if err == nil {
			files[stampOf(info)] = append(files[stampOf(info)], info)
		}
	}
	return files
}

// Check returns an error if a file exists at path and is an input.
func (g *Guard) Check(path string) error {
	if g.Covers(path) {
		return Overwrites(path)
	}
	return nil
}

// Covers says whether a file exists at path and is an input.
func (g *Guard) Covers(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if slices.ContainsFunc(g.named()[stampOf(info)], func(named fs.FileInfo) bool { return os.SameFile(named, info) }) {
		return true
	}
	path = resolve(path)
	if slices.ContainsFunc(g.folders, func(arg argument) bool { return g.walkTakes(arg, path) }) {
		return true
	}
	if len(g.opts.Skip) == 0 && !IsMediaName(path) {
		return false // a file of results is not worth a pass over a million inputs
	}
	_, found := slices.BinarySearch(g.linked().files, maphash.String(pathSeed, path))
	return found
}

// walkTakes says whether the walk of arg finds the file at path without following a link.
func (g *Guard) walkTakes(arg argument, path string) bool {
	rel, inside := below(arg.folder, path)
	hidden := strings.Contains(string(os.PathSeparator)+rel, string(os.PathSeparator)+".")
	if !inside || hidden || !arg.takes(filepath.ToSlash(rel)) {
		return false
	}
	return !slices.ContainsFunc(g.skip(), func(skip string) bool {
		rel, met := below(arg.folder, skip)
		return met && rel != "." && contains(skip, path)
	})
}

// CheckFolders returns an error if a folder of [Options.Skip], where pictures are
// to be written, is where the originals are: it is an input folder, or an input is
// a link into it. The folders must exist.
func (g *Guard) CheckFolders() error {
	occupied := false
	for _, dir := range g.opts.Skip {
		if slices.ContainsFunc(g.folders, func(arg argument) bool { return arg.pattern == "" && SameFile(arg.folder, dir) }) {
			return hint.With(fmt.Errorf("cannot save pictures in %s: it is the folder of the inputs", dir),
				"choose another, such as %s", filepath.Join(dir, "out"))
		}
		occupied = occupied || hasEntries(dir)
	}
	if !occupied {
		return nil
	}
	return g.linked().intruder
}

func hasEntries(dir string) bool {
	folder, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1) // none, if it cannot be read
	return len(names) > 0
}

// HoldsInputFolder says whether a folder that is walked for inputs lies in dir, which must exist.
func (g *Guard) HoldsInputFolder(dir string) bool {
	dir = resolve(dir)
	return slices.ContainsFunc(g.folders, func(arg argument) bool { return contains(dir, arg.folder) })
}

// InInputFolder says whether dir, which must exist, is or lies in a folder that is
// walked for inputs. The files there are the user's, whether they are inputs or not.
func (g *Guard) InInputFolder(dir string) bool {
	if len(g.folders) == 0 {
		return false
	}
	dir = resolve(dir)
	for _, arg := range g.folders {
		if rel, inside := below(arg.folder, dir); inside && (rel == "." || arg.enters(filepath.ToSlash(rel))) {
			return true
		}
	}
	return slices.ContainsFunc(g.linked().folders, func(folder string) bool { return contains(folder, dir) })
}

// NearInput says whether dir, which must exist, holds the folder of an input file or
// lies in it. A glob, a list or the shell's expansion names only files, but their
// folder has the user's other files all the same.
func NearInput(dir string, item Item) bool {
	if item.Path == "" || item.IsStream() {
		return false
	}
	folder, _ := filepath.Split(item.Path)
	folder, dir = resolve(folder+"."), resolve(dir)
	return contains(folder, dir) || contains(dir, folder)
}

// CheckLink is [Guard.CheckFolders] for one input of a list on a pipe, which cannot be read ahead.
func (g *Guard) CheckLink(item Item) error {
	if g.opts.From == "" || item.Path == "" || item.IsStream() {
		return nil
	}
	folder, name := filepath.Split(item.Path)
	return g.intrusion(item.Name, filepath.Join(resolve(folder+"."), name), resolve(item.Path))
}

// followLinks makes the pass over the inputs. A walk costs a system call only for each
// folder and each link, and a list costs one for each entry.
func (g *Guard) followLinks() *linked {
	l := new(linked)
	var lastDir, lastResolved string
	// where resolves all of a path but its last name. Neighbours share their folder.
	where := func(path string) string {
		dir, name := filepath.Split(path)
		if dir != lastDir || lastResolved == "" {
			lastDir, lastResolved = dir, resolve(dir+".")
		}
		return filepath.Join(lastResolved, name)
	}
	file := func(path string) {
		place := where(path)
		if info, err := os.Lstat(place); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			target := resolve(place)
			l.intruder = cmp.Or(l.intruder, g.intrusion(path, place, target))
			place = target
		}
		l.files = append(l.files, maphash.String(pathSeed, place))
	}
	w := walker{Options: g.opts, yield: func(Item) bool { return true }, linkedFile: file}
	w.linkedFolder = func(path string) {
		target := resolve(path)
		l.folders = append(l.folders, target)
		if !slices.Contains(g.skip(), target) { // the walk leaves out the save folder itself
			l.intruder = cmp.Or(l.intruder, g.intrusion(path, where(path), target))
		}
	}
	for _, arg := range parseArgs(g.opts.Args) {
		switch arg.kind {
		case kindFolder:
			w.tree(arg)
		case kindFile:
			file(arg.text)
		}
	}
	if g.opts.From != Stdin && isRegular(g.opts.From) {
		_ = g.opts.scanList(func(path string) bool { // the job's own walk reports a bad list
			if !video.IsStream(path) {
				file(path)
			}
			return true
		})
	}
	slices.Sort(l.files)
	return l
}

// intrusion returns an error if the link called name, which lies at place, leads
// from outside into a folder where pictures are written.
func (g *Guard) intrusion(name, place, target string) error {
	for i, dir := range g.skip() {
		if contains(dir, target) && !contains(dir, place) {
			err := fmt.Errorf("cannot save pictures in %s: %s, one of the inputs, is a link into it", g.opts.Skip[i], name)
			return hint.With(err, "choose a folder that holds no originals")
		}
	}
	return nil
}

// contains says whether path is dir or lies in it.
func contains(dir, path string) bool {
	_, inside := below(dir, path)
	return inside
}

// resolve gives the one name of a file: absolute, and through every link.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(resolved) {
		return resolved
	}
	if cwd, err := os.Getwd(); err == nil && !filepath.IsAbs(path) {
		// Not filepath.Join, which would shorten "link/.." to a different folder.
		if resolved, err := filepath.EvalSymlinks(join(cwd, path)); err == nil {
			return resolved
		}
	}
	return absolute(path)
}

func resolveAll(paths []string) []string {
	resolved := make([]string, len(paths))
	for i, path := range paths {
		resolved[i] = resolve(path)
	}
	return resolved
}
