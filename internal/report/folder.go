package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/media/source"
)

// A saveFolder is the folder of one of the --save flags. Every file in it is
// written through [saveFolder.target], which is what keeps the user's files safe:
//
//   - An input, the model or the results are never replaced. That stops the job.
//   - Within or around a folder of inputs, a file that the ledger does not list is renamed first.
//   - Elsewhere a file is replaced, as an earlier run's output is expected to be.
type saveFolder struct {
	out       *Output
	flag, dir string
	// varies says that an input's set of files may differ from run to run, so that
	// those of earlier runs must be listed, to be removed.
	varies bool
	// aroundInputs says that an input folder lies in this one, whose other files may then be originals too.
	aroundInputs bool
	ledger       func() (*ledger, error)
}

func (o *Output) newSaveFolder(flag, dir string, varies bool) *saveFolder {
	if dir == "" {
		return nil
	}
	f := &saveFolder{out: o, flag: flag, dir: dir, varies: varies}
	f.ledger = sync.OnceValues(func() (*ledger, error) { return readLedger(dir) })
	o.folders = append(o.folders, f)
	return f
}

// A Target is a place where an output may be written, and the way to write it.
type Target struct {
	Path    string
	Options atomicfile.Options
}

// target returns the place for the file rel, which is made of item.
func (f *saveFolder) target(item source.Item, rel string) (Target, error) {
	rel = fitPath(rel)
	path := f.pathOf(rel)
	if source.SameFile(path, item.Path) || f.out.guard.Covers(path) {
		return Target{}, source.Overwrites(path)
	}
	if err := f.out.guard.CheckLink(item); err != nil {
		return Target{}, err
	}
	if file := f.out.opts.File; file != "" && source.SameFile(path, file) {
		return Target{}, fmt.Errorf("cannot write %s: it is the file of -o", path)
	}
	beforeRename := func(temp string) error { return f.makeRoom(item, rel, temp) }
	return Target{path, atomicfile.Options{NoSync: true, ReplaceLink: true, BeforeRename: beforeRename}}, nil
}

func (f *saveFolder) pathOf(rel string) string { return filepath.Join(f.dir, rel) }

func (f *saveFolder) write(item source.Item, rel string, fill func(io.Writer) error) error {
	target, err := f.target(item, rel)
	if err != nil {
		return err
	}
	return target.Options.Write(target.Path, fill)
}

// makeRoom is called just before the finished file temp becomes rel. The file is
// listed first, so that a kill cannot leave an output that the ledger lacks.
func (f *saveFolder) makeRoom(item source.Item, rel, temp string) error {
	path := f.pathOf(rel)
	dir := filepath.Dir(path)
	amongOriginals := f.aroundInputs || source.NearInput(f.dir, item) || source.NearInput(dir, item) || f.out.guard.InInputFolder(dir)
	if !amongOriginals && !f.varies {
		return nil
	}
	ledger, err := f.ledger()
	if err != nil {
		return err
	}
	if amongOriginals {
		if err := f.keepForeign(ledger, rel); err != nil {
			return err
		}
	}
	content, err := hashFile(temp)
	if err != nil {
		return err
	}
	return ledger.add(entry{content, f.inputKey(item), filepath.ToSlash(rel)}, amongOriginals)
}

// keepForeign moves the file rel aside, unless there is none or it is ortrun's own.
func (f *saveFolder) keepForeign(ledger *ledger, rel string) error {
	path := f.pathOf(rel)
	f.out.renaming.Lock() // an input that is named twice has two workers here
	defer f.out.renaming.Unlock()
	content, err := hashFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && ledger.has(entry{content: content, rel: filepath.ToSlash(rel)}) {
		return nil
	}
	// No output ends in .orig, so a kept file is never in an output's way.
	kept := fitPath(path + ".orig")
	for n := 2; exists(kept); n++ {
		kept = fitPath(path + "." + strconv.Itoa(n) + ".orig")
	}
	if err := os.Rename(path, kept); err != nil {
		return err
	}
	f.out.kept++
	if f.out.kept <= keptWarnings {
		f.out.opts.warn("an output needs the name %s, and ortrun has no record of writing the file there, so that file was renamed to %s", path, filepath.Base(kept))
	}
	return nil
}

// keptWarnings is the number of renamed files that are named one by one.
const keptWarnings = 5

// removeEarlier removes the files that earlier runs made of item, as far as the
// ledger lists them and they are unchanged.
func (f *saveFolder) removeEarlier(item source.Item) error {
	if !f.varies || item.Path == "" || item.IsStream() { // these give another picture each time
		return nil
	}
	ledger, err := f.ledger()
	if err != nil {
		return err
	}
	entries, err := ledger.madeOf(f.inputKey(item))
	for _, e := range entries {
		path := f.pathOf(e.rel)
		content, unreadable := hashFile(path)
		if unreadable != nil || content != e.content || f.out.guard.Covers(path) {
			continue
		}
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return err
}

// inputKey stands for the flag and for the way from the folder to the input, which
// stays the same when both are moved together.
func (f *saveFolder) inputKey(item source.Item) uint64 {
	dir, _ := filepath.Abs(f.dir) // these fail only where the working folder is gone
	path, _ := filepath.Abs(item.Path)
	if rel, err := filepath.Rel(dir, path); err == nil {
		path = rel
	}
	return xxhash.Sum64String(f.flag + " " + filepath.ToSlash(path))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// maxName is the most bytes that file systems allow in a name.
const maxName = 255

// fitPath shortens each name in path that is too long, as an input's name may be
// once it has a number and another extension. The middle gives way to a hash of the
// whole name, so different names stay different.
func fitPath(path string) string {
	const head, tail = 200, 32
	names := strings.Split(path, string(os.PathSeparator))
	for i, name := range names {
		if len(name) <= maxName {
			continue
		}
		from, to := runeStart(name, head), runeStart(name, len(name)-tail)
		names[i] = fmt.Sprintf("%s~%016x~%s", name[:from], xxhash.Sum64String(name), name[to:])
	}
	return strings.Join(names, string(os.PathSeparator))
}

// runeStart moves at back to the start of the character that it lies in.
func runeStart(s string, at int) int {
	for limit := at - (utf8.UTFMax - 1); at > limit && !utf8.RuneStart(s[at]); {
		at--
	}
	return at
}
