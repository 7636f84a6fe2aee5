package search

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/realpath"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
	"ortrun/internal/job"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// stale returns the files that the index lacks, or has another version of.
func (l *library) stale() (files []file) {
	for _, f := range l.files {
		e := l.index.find(f.path)
		if e == nil || e.Version != f.version || l.RetryFailed && e.Error != "" {
			files = append(files, f)
		}
	}
	return files
}

// update brings the index up to date. Searches of the same inputs take turns, so that the
// work is done once. Others embed their files side by side, and take turns only to add them.
func (l *library) update(ctx context.Context) error {
	if len(l.stale()) == 0 {
		return nil
	}
	dir := l.jobFolder()
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil { // an index tells much of private photos
		return hint.With(fmt.Errorf("cannot make the index: %w", err), "set ORTRUN_CACHE to a folder that you can write")
	}
	unlock, err := lock(ctx, dir, func() { l.Note("waiting for another ortrun, which is indexing the same files") })
	if err != nil {
		return err
	}
	defer unlock()
	if err := l.open(); err != nil {
		return err
	}
	stale := l.stale()
	if len(stale) == 0 {
		return nil
	}
	l.index.close() // Windows replaces only a file that nobody has open
	l.notef("indexing %s", text.Count(len(stale), "new or changed file"))
	if err := l.addToIndex(ctx, dir, stale); err != nil {
		return err
	}
	return cmp.Or(os.RemoveAll(dir), context.Cause(ctx))
}

// jobFolder is the same each time for the same inputs, so that a job which was killed is resumed.
func (l *library) jobFolder() string {
	key := sha256.New()
	for _, arg := range l.Inputs {
		path, _ := filepath.Abs(arg) // it fails only where the working folder is gone
		fmt.Fprintf(key, "%q", path)
	}
	return filepath.Join(filepath.Dir(l.path), "jobs", fmt.Sprintf("%.8x", key.Sum(nil)))
}

// lock waits until this process alone has a file or folder. It calls waiting if it must wait.
func lock(ctx context.Context, path string, waiting func()) (unlock func(), err error) {
	file := flock.New(path + ".lock")
	locked, err := file.TryLock()
	if err == nil && !locked {
		waiting()
		_, err = file.TryLockContext(ctx, 20*time.Millisecond)
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, fmt.Errorf("cannot lock the index: %w", err)
	}
	return func() { _ = file.Close() }, nil // the lock ends with the process in any case
}

// addToIndex writes the index anew, with the embeddings of these files and what still holds of
// its others. After an interrupt it keeps the files that were finished.
func (l *library) addToIndex(ctx context.Context, dir string, files []file) error {
	unlock := func() {}
	defer func() { unlock() }()
	err := atomicfile.Write(l.path, func(w io.Writer) error {
		out := newIndexWriter(w)
		if err := l.embedFiles(ctx, dir, files, out); err != nil && ctx.Err() == nil {
			return err
		}
		release, err := lock(context.WithoutCancel(ctx), l.path, func() {})
		if err != nil {
			return err
		}
		unlock = release
		if err := l.open(); err != nil {
			return err
		}
		defer l.index.close()
		return out.finish(l.index, l.hasGone())
	})
	if err != nil {
		return err
	}
	return l.open()
}

// embedFiles runs the job of 'infer --resume' on the files, and packs each one's records as they come.
func (l *library) embedFiles(ctx context.Context, dir string, files []file, out *indexWriter) error {
	pictures := len(files)
	if slices.ContainsFunc(files, func(f file) bool { return !imageio.IsImageName(f.path) }) {
		pictures = 0
	}
	predictor, err := l.load(ctx, pictures)
	if err != nil {
		return err
	}
	meter := l.Progress("indexing", int64(len(files)), "files")
	defer meter.Clear()
	p := &packer{out: out, versions: map[string]uint64{}, meter: meter}
	var list []byte
	for _, f := range files {
		list = append(append(list, f.path...), 0)
		p.versions[f.path] = f.version
	}

	var hints []string
	opts := job.Options{
		Results: job.Results{File: filepath.Join(dir, "records.jsonl"), Resume: true, RetryFailed: true, Prune: true, MaxErrors: -1},
		Output:  report.Options{Format: report.JSONL},
		Guard:   &replace.Guard{Overwrite: true},
		Note:    func(string) {}, Warn: func(string) {}, BeforeWrite: func(*result.Record) {}, // these are about its own files
		Counted: p.add,
		Written: func(o *predict.Output) {
			if o.Hint != "" && !slices.Contains(hints, o.Hint) {
				hints = append(hints, o.Hint)
				meter.Clear()
				l.Hint(o.Hint)
			}
		},
	}
	run := func() error {
		opts.Inputs = source.Options{From: source.Stdin, Null: true, Stdin: bytes.NewReader(list)}
		_, err := job.Run(ctx, predictor, opts)
		return err
	}
	err = run()
	if errors.Is(err, job.ErrCannotResume) { // what was killed ran on another device, or in another release
		err = cmp.Or(os.RemoveAll(dir), run())
	}
	if err != nil {
		return err
	}
	p.flush()
	return nil
}

// A packer gathers the records of one file after another for the index.
type packer struct {
	out *indexWriter
	// versions were taken before the files were read, so that a change meanwhile shows next time.
	versions   map[string]uint64
	meter      Meter
	current    entry
	embeddings []similar.Embedding
}

func (p *packer) add(rec *result.Record) {
	if rec.Source != p.current.Path {
		p.flush()
		p.current = entry{Path: rec.Source, Version: p.versions[rec.Source]}
	}
	p.current.Error = cmp.Or(p.current.Error, rec.Error)
	p.embeddings = append(p.embeddings, similar.Embeddings(rec)...)
}

func (p *packer) flush() {
	if p.current.Path != "" {
		p.out.add(p.current, p.embeddings)
		p.meter.Add(1)
	}
	p.embeddings = nil
}

// hasGone returns a function that says whether a file has been deleted. It looks only into the folders
// in which this search found files, as others may be on a drive that is not plugged in.
func (l *library) hasGone() func(path string) bool {
	found := make(map[string]bool, len(l.files))
	for _, f := range l.files {
		found[f.path] = true
	}
	var roots []string
	for _, arg := range l.Inputs {
		if info, err := os.Stat(arg); err != nil || !info.IsDir() {
			continue
		}
		root, err := realpath.Of(arg)
		root += string(os.PathSeparator)
		if err == nil && slices.ContainsFunc(l.files, func(f file) bool { return strings.HasPrefix(f.path, root) }) {
			roots = append(roots, root)
		}
	}
	return func(path string) bool {
		if found[path] || !slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(path, root) }) {
			return false
		}
		_, err := os.Lstat(path)
		return errors.Is(err, fs.ErrNotExist)
	}
}
