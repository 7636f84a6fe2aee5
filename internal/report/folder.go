package report

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/media/source"
)

// A saveFolder is the folder of one of the --save flags.
type saveFolder struct {
	*replace.Folder
	flag    string
	maker   string // the flag under which the ledger lists its files
	results string
	// varies says that an input's set of files may differ from run to run, so that
	// those of earlier runs must be removed.
	varies bool
	// name gives the file that an input will get, or "" where only its answer can tell.
	name func(source.Item) string
}

// OpenFolders makes the save folders, so that one that cannot be used is found
// before any work is done. guard must know the inputs.
func OpenFolders(opts Options, guard *replace.Guard) (*Output, error) {
	o := &Output{opts: opts}
	add := func(flag, dir string, varies bool, name func(source.Item) string) *saveFolder {
		if dir == "" {
			return nil
		}
		f := &saveFolder{guard.Folder(dir), flag, flag, opts.Results, varies, name}
		o.folders = append(o.folders, f)
		return f
	}
	o.pictures = add("--save", opts.Pictures, opts.SkipEmpty, pictureName)
	o.labels = add("--save-txt", opts.Labels, opts.SkipEmpty, firstName(".txt"))
	o.crops = add("--save-crop", opts.Crops, true, func(source.Item) string { return "" })
	o.maps = add("--save-map", opts.Maps, false, firstName(".png"))
	o.cutouts = add("--cutout", opts.Cutouts, opts.SkipEmpty, firstName(".png"))
	o.tensors = add("--save-tensors", opts.Tensors, false, firstName(".npz"))
	if sorted := add("--sort-into", opts.Sorted, false, func(source.Item) string { return "" }); sorted != nil {
		o.sorter = &sorter{saveFolder: sorted, link: opts.Link}
	}
	for _, f := range o.folders {
		if err := os.MkdirAll(f.Dir, 0o777); err != nil {
			return nil, fmt.Errorf("cannot make the folder %s: %w", f.Dir, err)
		}
	}
	if opts.Blur {
		o.pictures.maker = "--blur"
	}
	return o, cmp.Or(o.checkFoldersDiffer(), o.checkOnlyBlurred())
}

func (o *Output) checkFoldersDiffer() error {
	for _, pair := range [][2]*saveFolder{{o.pictures, o.maps}, {o.pictures, o.cutouts}, {o.maps, o.cutouts}} {
		a, b := pair[0], pair[1]
		if a != nil && b != nil && source.SameFile(a.Dir, b.Dir) {
			err := fmt.Errorf("%s and %s would write files of the same name to %s", a.flag, b.flag, b.Dir)
			return hint.With(err, "give each a folder of its own")
		}
	}
	return nil
}

// Settings returns, by flag, what decides which files an input gets.
func (o *Output) Settings() map[string]string {
	settings := map[string]string{}
	for _, f := range o.folders {
		settings[f.flag] = filepath.Clean(f.Dir)
	}
	for flag, set := range map[string]bool{"--blur": o.opts.Blur, "--skip-empty": o.opts.SkipEmpty, "--link": o.opts.Link} {
		if set {
			settings[flag] = "true"
		}
	}
	return settings
}

// Occupied says whether any of the folders holds a file that could be in an output's way.
func (o *Output) Occupied() bool {
	for _, f := range o.folders {
		dir, err := os.Open(f.Dir)
		if err != nil {
			continue
		}
		names, _ := dir.Readdirnames(1) // none, if it cannot be read
		dir.Close()
		if len(names) > 0 {
			return true
		}
	}
	return false
}

// Check returns an error if one of item's files, as far as their names are known
// beforehand, would replace a file that must be kept. A file for which isOwn, if it is
// not nil, returns true is taken for ortrun's although no ledger lists it.
func (o *Output) Check(item source.Item, isOwn func(path string) bool) error {
	for _, f := range o.folders {
		rel := f.name(item)
		if rel == "" {
			continue
		}
		err := f.Check(rel)
		if errors.Is(err, replace.ErrRefused) && isOwn != nil && isOwn(f.Path(rel)) {
			err = errors.Join(f.Adopt(rel, f.origin(f.maker, item)), f.Check(rel))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// target returns the place for the file rel, which is made of item.
func (f *saveFolder) target(item source.Item, rel string) (replace.Target, error) {
	if source.SameFile(f.Path(rel), item.Path) { // a list on a pipe names inputs that the guard does not know
		return replace.Target{}, replace.ErrInput(f.Path(rel))
	}
	if f.results != "" && source.SameFile(f.Path(rel), f.results) {
		return replace.Target{}, fmt.Errorf("cannot write %s: it is the file of the results", f.Path(rel))
	}
	return f.Target(rel, f.origin(f.maker, item))
}

func (f *saveFolder) write(item source.Item, rel string, fill func(io.Writer) error) error {
	target, err := f.target(item, rel)
	if err != nil {
		return err
	}
	return target.Write(fill)
}

// removeEarlier removes the files that earlier runs made of item for a flag, as far as they are unchanged.
func (f *saveFolder) removeEarlier(flag string, item source.Item) error {
	if item.Path == "" || item.IsStream() { // these give another picture each time
		return nil
	}
	earlier, err := f.MadeOf(f.origin(flag, item))
	if err != nil {
		return err
	}
	return f.Remove(earlier...)
}

// origin is a flag and the way from the folder to the input, which stays the same
// when both are moved together. Ledgers store its hash.
func (f *saveFolder) origin(flag string, item source.Item) string {
	dir, _ := filepath.Abs(f.Dir) // these fail only where the working folder is gone
	path, _ := filepath.Abs(item.Path)
	if rel, err := filepath.Rel(dir, path); err == nil {
		path = rel
	}
	return flag + " " + filepath.ToSlash(path)
}
