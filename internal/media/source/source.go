// Package source turns what a user names (files, folders, globs, a list, stdin,
// stream addresses) into a lazy, ordered sequence of inputs, and gives each a
// place of its own in a tree of outputs.
//
// Memory holds the arguments and the listings of the folders now open, however
// many inputs there are.
package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/video"
)

// Stdin is the argument, or list, that stands for standard input.
const Stdin = "-"

// Item is one input.
type Item struct {
	Name  string // the record's source: the path as it was typed or found
	Path  string // what to open: a file or a stream's address; "" for stdin
	Rel   string // a local path that no other input has, for trees of outputs
	Video bool
	Err   error // why there is nothing to open; it does not repeat Name
}

// IsStream reports whether the item is a stream's address.
func (it Item) IsStream() bool { return video.IsStream(it.Path) }

// Content looks into the item's file, if that can be read twice and is no video.
func (it Item) Content() imageio.Content {
	if it.Video || !isRegular(it.Path) {
		return imageio.Single
	}
	return imageio.File{Path: it.Path}.Content()
}

// Options names the inputs.
type Options struct {
	Args  []string  // files, folders, globs, stream addresses and [Stdin]
	From  string    // a list of more inputs, one file or address an entry: a file or [Stdin]
	Null  bool      // NUL ends the list's entries
	Stdin io.Reader // read only for From
	Shard Shard
	Skip  []string // folders to leave out where a walk meets them
	// Ignored, if not nil, counts the files in folders that are not taken for inputs.
	Ignored *Ignored
	// Entered, if not nil, is called with each folder before it is listed.
	Entered func(dir string)
	// MayBeEmpty makes it no error if a folder or a glob has no inputs.
	MayBeEmpty bool
}

// Walk gives the inputs in order: the arguments, then the list. Whatever cannot
// be opened or holds no input gives one Item with an Err.
func Walk(o Options) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		args := parseArgs(o.Args)
		w := walker{Options: o, place: newPlacer(args, o.From != ""), yield: yield}
		for _, arg := range args {
			if !w.argument(arg) {
				return
			}
		}
		if o.From != "" {
			w.list()
		}
	}
}

// Repeatable returns the options for a look ahead, which leaves out a list on a pipe
// and counts no ignored files.
func (o Options) Repeatable() Options {
	if o.From == Stdin || !isRegular(o.From) {
		o.From = ""
	}
	o.Ignored = nil
	return o
}

// Files gives the names of the inputs of all shards, as far as they can be known ahead.
func (o Options) Files() iter.Seq[string] {
	o.Shard = Shard{}
	return func(yield func(string) bool) {
		for item := range Walk(o.Repeatable()) {
			if !yield(item.Name) {
				return
			}
		}
	}
}

// CheckSkip returns an error if a folder of Skip is itself a folder of inputs, so that
// what is written there would be read by the next run.
func (o Options) CheckSkip() error {
	for _, arg := range parseArgs(o.Args) {
		for _, dir := range o.Skip {
			if arg.kind == kindFolder && arg.pattern == "" && SameFile(arg.folder, dir) {
				err := fmt.Errorf("cannot save pictures in %s: it is the folder of the inputs", dir)
				return hint.With(err, "choose another, such as %s", filepath.Join(dir, "out"))
			}
		}
	}
	return nil
}

// CheckWatchable returns an error unless every input is a folder, a glob or a file that exists.
func (o Options) CheckWatchable() error {
	if o.From != "" {
		return errors.New("it cannot follow a list; name the folders")
	}
	for _, arg := range parseArgs(o.Args) {
		switch {
		case arg.kind == kindFolder && isFolder(cmp.Or(arg.folder, ".")):
		case arg.kind == kindFile && isRegular(arg.text):
		case arg.kind == kindFolder:
			return fmt.Errorf("there is no folder %s", arg.folder)
		default:
			return fmt.Errorf("%s is not a folder or a file", withoutPassword(arg.text))
		}
	}
	return nil
}

// Count returns the number of inputs, or 0 where
// that takes more than a moment to learn, or a look at a pipe.
func Count(o Options) (n int) {
	if o.Repeatable().From != o.From {
		return 0
	}
	o = o.Repeatable()
	deadline := time.Now().Add(200 * time.Millisecond)
	for range Walk(o) {
		n++
		if time.Now().After(deadline) {
			return 0
		}
	}
	return n
}

type kind int

const (
	kindFile kind = iota
	kindFolder
	kindStdin
	kindStream
)

type argument struct {
	kind    kind
	text    string // as typed
	folder  string // where the walk of a folder or glob starts
	pattern string // a glob's remainder, with slashes
}

func parseArgs(texts []string) []argument {
	args := make([]argument, len(texts))
	for i, text := range texts {
		args[i] = parseArg(text)
	}
	return args
}

// parseArg reads text as a glob only where nothing has that very name.
func parseArg(text string) argument {
	switch {
	case text == Stdin:
		return argument{kind: kindStdin, text: text}
	case video.IsStream(text):
		return argument{kind: kindStream, text: text}
	case isFolder(text):
		return argument{kind: kindFolder, text: text, folder: text}
	case exists(text) || !strings.ContainsAny(text, globMarks):
		return argument{kind: kindFile, text: text}
	}
	folder, pattern := doublestar.SplitPattern(filepath.ToSlash(text))
	if folder == "." && !strings.HasPrefix(text, "./") {
		folder = ""
	}
	return argument{kindFolder, text, filepath.FromSlash(folder), strings.TrimRight(pattern, "/")}
}

// A walker's methods return false once the consumer has stopped.
type walker struct {
	Options
	place placer
	yield func(Item) bool
}

func (w *walker) argument(arg argument) bool {
	switch arg.kind {
	case kindFolder:
		return w.tree(arg)
	case kindStdin:
		return !w.Shard.Has(Stdin) || w.yield(Item{Name: Stdin, Rel: w.place.nameless("stdin", Stdin)})
	}
	return w.single(arg.text)
}

// single gives one file or stream. Another shard's file costs no system call.
func (w *walker) single(path string) bool {
	if video.IsStream(path) {
		name := withoutPassword(path)
		return !w.Shard.Has(name) || w.yield(Item{Name: name, Path: path, Rel: w.place.nameless("stream", name), Video: true})
	}
	return !w.Shard.Has(path) || w.yield(w.file(path, checkFile(path)))
}

func (w *walker) file(path string, err error) Item {
	return Item{Name: path, Path: path, Rel: w.place.rel(path), Video: video.IsVideoName(path), Err: err}
}

func (w *walker) fail(name string, err error) bool {
	return !w.Shard.Has(name) || w.yield(Item{Name: name, Path: name, Rel: w.place.rel(name), Err: bare(err)})
}

func checkFile(path string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return errors.New("it is a folder, and a list may name only files")
	}
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return fmt.Errorf("a link to %s, which does not exist", target)
		}
	}
	return bare(err)
}

// bare drops the path from a system error, since the record names it.
func bare(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

// withoutPassword keeps a camera's password out of records and file names.
func withoutPassword(address string) string {
	if u, err := url.Parse(address); err == nil && u.User == nil {
		return address
	}
	// By hand, since real passwords hold what url.Parse refuses.
	scheme, rest, _ := strings.Cut(address, "://")
	at := strings.LastIndexByte(rest, '@')
	if user, _, found := strings.Cut(rest[:max(at, 0)], ":"); found {
		return scheme + "://" + user + ":xxxxx" + rest[at:]
	}
	return address
}

// IsMediaName reports whether a file in a folder counts as an input.
func IsMediaName(path string) bool {
	return imageio.IsImageName(path) || imageio.IsDocumentName(path) || video.IsVideoName(path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isRegular(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// SameFile reports whether two paths lead to one file or folder that exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// IsWithin says whether the folder inner, which need not exist yet, is outer or lies in it.
func IsWithin(inner, outer string) bool {
	for !SameFile(inner, inner) && inner != filepath.Dir(inner) {
		inner = filepath.Dir(inner)
	}
	const up = string(filepath.Separator) + ".."
	for !SameFile(inner, outer) {
		if SameFile(inner, inner+up) || !SameFile(inner, inner) { // the root, or a folder that is closed to us
			return false
		}
		inner += up
	}
	return true
}
