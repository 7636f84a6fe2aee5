// Package replace holds the one rule for which files a command may write over.
//
// A file may be replaced if it is empty, if it is plainly a result or report of the
// kind that is to be written, or if ortrun wrote it and it has not changed since. A
// ledger in the file's folder tells the last. Any other file is replaced only if the
// user asks for that, and an input never is.
package replace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
)

// A Guard applies the rule for one command. The zero value knows of no inputs. Once
// the inputs have been named, it is safe for concurrent use.
type Guard struct {
	Overwrite bool // the user allows any file but an input to be replaced

	named  map[fileID]bool
	walked []func() []fileID // each is sorted
}

// Protect names inputs. "-" stands for the file that standard input comes from.
func (g *Guard) Protect(paths ...string) {
	if g.named == nil {
		g.named = map[fileID]bool{}
	}
	for _, path := range paths {
		if id, ok := idOfInput(path); ok {
			g.named[id] = true
		}
	}
}

// ProtectAll names inputs that are costly to list. They are listed once at most, when
// the first file that could be one of them is about to be replaced.
func (g *Guard) ProtectAll(paths iter.Seq[string]) {
	g.walked = append(g.walked, sync.OnceValue(func() (ids []fileID) {
		for path := range paths {
			if id, ok := idOfInput(path); ok {
				ids = append(ids, id)
			}
		}
		slices.SortFunc(ids, fileID.compare)
		return ids
	}))
}

func (g *Guard) isNamedInput(path string) bool {
	id, ok := idOfPath(path)
	return ok && g.named[id]
}

func (g *Guard) isInput(path string) bool {
	id, ok := idOfPath(path)
	lists := func(ids func() []fileID) bool {
		_, found := slices.BinarySearchFunc(ids(), id, fileID.compare)
		return found
	}
	return ok && (g.named[id] || slices.ContainsFunc(g.walked, lists))
}

// ErrRefused is in the chain of each error that this rule causes.
var ErrRefused = errors.New("cannot write")

// ErrInput returns the error for an output that is one of the inputs.
func ErrInput(path string) error {
	return hint.With(fmt.Errorf("%w %s: it is one of the inputs", ErrRefused, path), "choose another place for the output")
}

func errForeign(path string) error {
	err := fmt.Errorf("%w %s: a file is there that ortrun did not write, or that has been changed since", ErrRefused, path)
	return hint.With(err, "choose another place for the output, or add --overwrite to replace the file")
}

// A Kind tells by a file's content that it is a certain result or report of ortrun's.
type Kind func(path string) bool

// StartingWith returns the kind of the files whose start matches a regular expression.
func StartingWith(pattern string) Kind {
	const start = 16 << 10 // bytes; a first line with the longest path fits
	compiled := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A(?:` + pattern + `)`) })
	return func(path string) bool {
		file, err := os.Open(path)
		if err != nil {
			return false
		}
		defer file.Close()
		content, err := io.ReadAll(io.LimitReader(file, start))
		return err == nil && compiled().Match(content)
	}
}

// Check returns an error unless path is free, or holds a file that may be replaced.
// kind is nil for a file that does not show who wrote it, and which must therefore be
// written through [Guard.Write] or [Guard.Target]. A link is judged by where it leads.
func (g *Guard) Check(path string, kind Kind) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return fmt.Errorf("%w %s: it is a folder", ErrRefused, path)
	case err != nil || !info.Mode().IsRegular(): // the write reports what else is wrong
		return nil
	case g.isNamedInput(path):
		return ErrInput(path)
	case kind != nil && kind(path):
		return nil
	case g.isInput(path):
		return ErrInput(path)
	case g.Overwrite || info.Size() == 0:
		return nil
	case kind != nil:
		return errForeign(path)
	}
	folder, name := g.folderOf(path)
	if own, err := folder.wrote(name); own || err != nil {
		return err
	}
	return errForeign(path)
}

// folderOf returns the folder that really holds path, and the file's name in it.
func (g *Guard) folderOf(path string) (*Folder, string) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir, name := filepath.Split(path)
	return g.Folder(dir), name
}

// A Target is a place where an output may be written, and the way to write it.
type Target struct {
	Path    string
	Options atomicfile.Options
}

// Write writes the file whole or not at all.
func (t Target) Write(fill func(io.Writer) error) error { return t.Options.Write(t.Path, fill) }

// Target checks path, and returns a way to write it that enters it in the ledger.
func (g *Guard) Target(path string) (Target, error) {
	enter := func(temp string) error {
		if err := g.Check(path, nil); err != nil { // the work may have taken hours
			return err
		}
		folder, name := g.folderOf(path)
		return folder.enter(name, "", temp)
	}
	return Target{path, atomicfile.Options{BeforeRename: enter}}, g.Check(path, nil)
}

// Adopt enters a file in the ledger that ortrun has just written piece by piece.
func (g *Guard) Adopt(path string) error {
	folder, name := g.folderOf(path)
	return folder.Adopt(name, "")
}

// Write is [Guard.Target] and then [Target.Write].
func (g *Guard) Write(path string, fill func(io.Writer) error) error {
	target, err := g.Target(path)
	if err != nil {
		return err
	}
	return target.Write(fill)
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
