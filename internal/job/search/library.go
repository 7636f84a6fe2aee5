package search

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/realpath"
	"ortrun/internal/base/text"
	"ortrun/internal/base/usage"
	"ortrun/internal/job"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// VideoInterval is the time between the frames of a video that are searched.
const VideoInterval = 2 * time.Second

// A library is the [collection] of the pictures and videos that the user names.
type library struct {
	*search
	files    []file
	embedder string // the fingerprint of the model
	path     string // of the index
	index    *index
}

// A file is one of a library's.
type file struct {
	name    string // as the user's arguments lead to it
	path    string // without links, as the index knows it
	version uint64
	isLink  bool
}

func (s *search) searchLibrary(ctx context.Context) (similar.Report, error) {
	if err := s.checkLibrary(); err != nil {
		return nil, err
	}
	s.Model.Reader.Interval = VideoInterval
	lib := &library{search: s}
	if err := lib.walk(ctx); err != nil {
		return nil, err
	}
	if err := lib.findIndex(ctx); err != nil {
		return nil, err
	}
	// Words that the model cannot read are refused before the pictures are embedded, which may take hours.
	var words map[string]similar.Query
	var both errgroup.Group
	both.Go(func() (err error) {
		words, err = s.embedWords(ctx, func(string) bool { return true })
		return err
	})
	both.Go(lib.open)
	err := both.Wait()
	defer func() { lib.index.close() }()
	if err == nil {
		err = lib.update(ctx)
	}
	if err != nil {
		return nil, lib.discardIfDamaged(err)
	}
	lib.reportFailures()
	report, err := s.compare(ctx, lib, words)
	return report, lib.discardIfDamaged(err)
}

// discardIfDamaged deals with damage that shows only once the embeddings are read.
func (l *library) discardIfDamaged(err error) error {
	if !errors.Is(err, errDamaged) {
		return err
	}
	l.index.close()
	err = cmp.Or(os.Remove(l.path), fmt.Errorf("the index %s was damaged, and has been removed", l.path))
	return hint.With(err, "repeat the command, which makes it again")
}

// checkLibrary refuses the inputs and queries that cannot work, before anything is downloaded.
func (s *search) checkLibrary() error {
	for _, arg := range s.Inputs {
		if arg == source.Stdin || video.IsStream(arg) {
			return usage.Errorf("only files and folders can be searched, and not stdin or an address")
		}
	}
	for _, query := range s.Queries {
		if s.isWords(query) || query == source.Stdin || video.IsStream(query) {
			continue
		}
		switch info, err := os.Stat(query); {
		case err != nil:
			return fmt.Errorf("cannot read the query %s: %w", query, errors.Unwrap(err))
		case info.IsDir():
			return usage.Errorf("the query %s is a folder; expected words or a picture, and then the folders to search", query)
		}
	}
	return nil
}

// walk lists the files. One that several names lead to is listed once, since it
// must not be reported as its own duplicate, which someone might then delete.
func (l *library) walk(ctx context.Context) error {
	inputs := source.Options{Args: l.Inputs, Ignored: new(source.Ignored)}
	folders := map[string]string{}
	places := map[string]int{} // in files, by the path without links
	for item := range source.Walk(inputs) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		f, target, err := locate(item, folders)
		if err != nil {
			l.failed++
			l.notef("%s: %s", item.Name, err)
			continue
		}
		switch place, isRepeat := places[target]; {
		case !isRepeat:
			places[target] = len(l.files)
			l.files = append(l.files, f)
		case l.files[place].isLink && !f.isLink:
			l.files[place] = f
		}
	}
	if ignored := inputs.Ignored.Warning(); ignored != "" {
		l.warn(ignored)
	}
	if len(l.files) == 0 {
		return errors.New("there is no picture or video to search in " + describeFiles(l.Inputs))
	}
	return nil
}

// locate finds where an item really is. folders remembers that of each folder.
func locate(item source.Item, folders map[string]string) (f file, target string, err error) {
	if item.Err != nil {
		return f, "", item.Err
	}
	dir, base := filepath.Split(item.Path)
	if folders[dir] == "" {
		folders[dir], err = realpath.Of(dir + ".")
		if err != nil {
			return f, "", err
		}
	}
	f = file{name: item.Name, path: filepath.Join(folders[dir], base)}
	target = f.path
	info, err := os.Lstat(f.path)
	if err == nil && info.Mode()&fs.ModeSymlink != 0 {
		f.isLink = true
		target, _ = realpath.Of(f.path) // the next line reports its error
		info, err = os.Stat(f.path)
	}
	switch {
	case err != nil:
		return f, "", errors.Unwrap(err)
	case !info.Mode().IsRegular():
		return f, "", errors.New("not a regular file")
	case filepath.Ext(target) == filepath.Ext(f.path): // a video is known by its extension
		f.path = target
	}
	f.version = job.FileVersion(info)
	return f, target, nil
}

// readModels reads the model and any second one, without loading them.
func (s *search) readModels(ctx context.Context) (first predict.Model, second *predict.Model, err error) {
	first, err = s.Model.ReadModel(ctx)
	opts := s.Model.Second()
	opts.Model = cmp.Or(opts.Model, first.PairedWith)
	if err != nil || opts.Model == "" {
		return first, nil, err
	}
	then, err := opts.ReadModel(ctx)
	if err != nil {
		return first, nil, fmt.Errorf("--then: %w", err)
	}
	return first, &then, nil
}

// findIndex names the index after all that its embeddings depend on.
func (l *library) findIndex(ctx context.Context) error {
	first, second, err := l.readModels(ctx)
	if err != nil {
		return err
	}
	embeds, name := first, l.Model.Model
	key := sha256.New()
	if then := l.Model.Then; second != nil {
		embeds, name = *second, cmp.Or(then.Model, first.PairedWith)
		detector, err := first.Identity()
		if err != nil {
			return err
		}
		fmt.Fprintln(key, detector, then.Classes, then.Margin, then.NoAlign)
	}
	if task := embeds.Spec.Task; task != result.Embed {
		err := usage.Errorf("a search needs embeddings, and the task of %s is %s", name, task)
		return hint.With(err, "leave out -m and $ORTRUN_MODEL for the default model, or add --then with an embedding model to search for objects")
	}
	l.embedder, err = embeds.Embedder()
	if err != nil {
		return err
	}
	fmt.Fprintln(key, l.embedder, cmp.Or(l.Model.Precision, predict.Auto), l.Model.Reader.Background.String(), VideoInterval)
	cache, err := cachedir.Path()
	l.path = filepath.Join(cache, "search", fmt.Sprintf("%.8x", key.Sum(nil)), "index")
	return err
}

// open reads the index as it now is. One that is damaged counts as empty.
func (l *library) open() (err error) {
	l.index.close()
	l.index, err = openIndex(l.path)
	if errors.Is(err, errDamaged) {
		l.warn(l.path + " is damaged, so it is made again")
		return os.Remove(l.path)
	}
	return err
}

// reportFailures names the files that could not be read, now or when they were indexed.
func (l *library) reportFailures() {
	const mostNamed = 10
	failed := 0
	for _, f := range l.files {
		e := l.index.find(f.path)
		if e == nil || e.Error == "" {
			continue
		}
		failed++
		if failed <= mostNamed {
			l.notef("%s: %s", f.name, e.Error)
		}
	}
	if failed > mostNamed {
		l.notef("%s could not be read either", text.Count(failed-mostNamed, "more file"))
	}
	if failed > 0 && !l.RetryFailed {
		l.Hint("a file that failed is read again once it changes, or with --retry-failed")
	}
	l.failed += failed
}

func (l *library) whole(ctx context.Context) (*similar.Set, error) {
	set := &similar.Set{Mixed: l.Mixed}
	for _, f := range l.files {
		if _, err := l.addFile(set, f, nil); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(err, context.Cause(ctx))
		}
	}
	return set, l.check(set, l.Inputs)
}

// inParts needs little memory, however large the library is.
func (l *library) inParts(_ context.Context, use func(*similar.Set) error) error {
	const valuesInPart = 1 << 18 // they stay in the processor's cache
	memory := make([]float32, valuesInPart)
	found := false
	for files := l.files; len(files) > 0; {
		set := &similar.Set{Mixed: l.Mixed}
		for room := memory; len(files) > 0 && len(room) > 0; files = files[1:] {
			var err error
			room, err = l.addFile(set, files[0], room)
			if err != nil {
				return err
			}
		}
		found = found || set.Len() > 0
		warnings, _ := set.Check() // the error is of records alone
		for _, warning := range warnings {
			l.warn(warning)
		}
		if err := use(set); err != nil {
			return err
		}
	}
	if !found {
		return l.check(&similar.Set{}, l.Inputs)
	}
	return nil
}

// addFile adds a file's embeddings, and keeps their values in room if they fit. It returns what is left of that.
func (l *library) addFile(set *similar.Set, f file, room []float32) ([]float32, error) {
	embeddings, room, err := l.index.read(f.path, room)
	if err != nil {
		return nil, err
	}
	for _, e := range embeddings {
		e.Source, e.Embedder = result.EscapeSource(f.name), l.embedder
		if err := set.Add(e.Item, e.Vector); err != nil {
			return nil, err
		}
	}
	return room, nil
}

func (l *library) named(path string) ([]similar.Query, error) {
	f, _, err := locate(source.Item{Name: path, Path: path}, map[string]string{})
	place := slices.IndexFunc(l.files, func(listed file) bool { return listed.path == f.path })
	if err != nil || place < 0 {
		return nil, nil
	}
	set := &similar.Set{}
	if _, err := l.addFile(set, l.files[place], nil); err != nil {
		return nil, err
	}
	queries := set.Queries()
	for i := range queries {
		queries[i].Except = queries[i].Source
	}
	return queries, nil
}
