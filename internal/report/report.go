// Package report writes results in the forms that people and their tools read
// (docs/output.md), reads them back, and continues a job that was stopped.
//
// An [Output] has two sides. Workers call [Output.Files] in any order; one
// writer then calls [Output.Write] in input order. A record on disk therefore
// means that its files are there too, which is all that resuming relies on.
package report

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// Options says what to write, and where.
type Options struct {
	Format Format
	File   string // for the records; "" for Stdout
	Stdout io.Writer
	Colour bool // for a table on Stdout
	Resume bool // continue File, which is JSON Lines
	// RetryFailed makes Resume try the inputs with an error record again.
	RetryFailed bool
	// Matrix says that File is a .npy file, for the embeddings. Format is then JSONL.
	Matrix bool
	// COCOIDs, if not nil, gives the COCO format the ids of an annotation file.
	COCOIDs *AnnotatedIDs

	Pictures, Labels, Crops, Maps, Cutouts, Tensors string // folders; "" for none

	Blur      bool // Pictures hide the detections, and do not mark them
	SkipEmpty bool // an image in which nothing was found gets no files

	Warn func(message string) // may be nil; workers may call it at once

	Inputs source.Options
	Model  Model
}

// Model is what the outputs need to know of the model.
type Model struct {
	Task         result.Task
	ThenTask     result.Task // the second model's, or ""
	Names        []string
	KeypointDims int      // 2 where keypoints have no visibility
	Files        []string // the model, its labels and the like, never to be overwritten

	// Settings gives, by name, all that the records depend on, the model's hash
	// included. A name that is absent counts as "", so a new setting keeps old
	// jobs resumable by being "" at its default. Only a job that may be resumed
	// calls it.
	Settings func() (map[string]string, error)
}

// Output is the open outputs of one job.
type Output struct {
	opts    Options
	guard   *source.Guard
	encoder encoder

	to      io.Writer
	file    *os.File // nil for Stdout
	job     *job     // nil unless file is a regular file
	matrix  string   // the .npy file that is made of file at the end, or ""
	whole   int64    // bytes of file that hold whole records
	records int      // written by this run
	buffer  bytes.Buffer

	started bool    // Remaining has accepted the file
	stopped bool    // too many failed inputs stopped this run, or the last
	gaps    []gap   // found by Remaining
	merger  *merger // takes the records while the gaps are being filled

	pictures, labels, crops, maps, cutouts, tensors *saveFolder // nil where not asked for

	folders  []*saveFolder // those that are not nil
	renaming sync.Mutex
	kept     int // files of the user's that were renamed; renaming guards it
}

// Open creates the outputs. Without Resume it empties an existing File.
func Open(opts Options) (*Output, error) {
	for _, dir := range []string{opts.Pictures, opts.Crops, opts.Maps, opts.Cutouts} {
		if dir != "" {
			opts.Inputs.Skip = append(opts.Inputs.Skip, dir)
		}
	}
	opts.Inputs.Ignored = new(source.Ignored)
	o := &Output{opts: opts, guard: source.NewGuard(opts.Inputs, opts.Model.Files), to: opts.Stdout}
	if err := o.openFolders(); err != nil {
		return nil, err
	}
	if opts.Matrix {
		if err := cmp.Or(o.guard.Check(opts.File), o.guard.Check(SourcesOfMatrix(opts.File))); err != nil {
			return nil, err
		}
		o.matrix = opts.File
		o.opts.File = recordsOfMatrix(opts.File)
		if opts.Resume && exists(o.matrix) && !exists(o.opts.File) { // starting again would replace it
			return nil, hint.With(fmt.Errorf("cannot resume %s: its job has finished, and was started without --resume", o.matrix),
				"leave out --resume to start again")
		}
	}
	if opts.File != "" {
		if err := o.openFile(); err != nil {
			return nil, errors.Join(err, o.release())
		}
		o.opts.Colour = false
	}
	o.encoder = newEncoder(o.opts)
	if err := o.put([]byte(o.encoder.head)); err != nil {
		return nil, errors.Join(err, o.release())
	}
	return o, nil
}

func (o Options) warn(format string, args ...any) {
	if o.Warn != nil {
		o.Warn(fmt.Sprintf(format, args...))
	}
}

func (o *Output) openFile() (err error) {
	path := o.opts.File
	if err := o.guard.Check(path); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	o.file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	o.to = o.file
	info, err := o.file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() && o.opts.Resume:
		return fmt.Errorf("cannot resume %s: it is not a regular file", path)
	case !info.Mode().IsRegular():
		return nil
	}
	o.job, err = lockJob(path, o.opts.Resume)
	if err != nil {
		return err
	}
	if o.opts.Resume {
		return o.checkSettings()
	}
	if err := o.job.forget(); err != nil {
		return err
	}
	return o.cut(0)
}

// Write adds a record, in one system call, so that a reader at the other end
// of a pipe has it at once.
func (o *Output) Write(rec *result.Record) error {
	o.buffer.Reset()
	if err := o.encoder.record(&o.buffer, rec); err != nil {
		return fmt.Errorf("cannot write the record of %s: %w", rec.Source, err)
	}
	if o.merger != nil {
		return o.merger.write(rec, o.buffer.Bytes())
	}
	if err := o.put(o.buffer.Bytes()); err != nil {
		return err
	}
	o.records++
	if o.records == longJob && o.job != nil && o.opts.Format == JSONL && !o.opts.Resume {
		_ = o.saveSettings() // a favour: the job itself does not need it
	}
	return nil
}

// put writes data whole or, to a regular file, not at all.
func (o *Output) put(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if _, err := o.to.Write(data); err != nil {
		if o.job != nil {
			_ = o.cut(o.whole) // the write's error says more
		}
		return fmt.Errorf("cannot write the results: %w", err)
	}
	o.whole += int64(len(data))
	return nil
}

// cut ends the file at size, and writes on from there.
func (o *Output) cut(size int64) error {
	o.whole = size
	if err := o.file.Truncate(size); err != nil {
		return err
	}
	_, err := o.file.Seek(size, io.SeekStart)
	return err
}

// StopForErrors notes that failed inputs are stopping the job, so that resuming it
// tries them again. Such a job can be resumed even if it was not started with Resume.
func (o *Output) StopForErrors() error {
	o.stopped = true
	if o.job == nil || o.opts.Format != JSONL {
		return nil
	}
	return o.saveSettings()
}

// Close leaves what was written whole, however the job ended. finished says that
// every input has its record, so that there is nothing to resume.
func (o *Output) Close(finished bool) error {
	err := o.put([]byte(o.encoder.tail))
	if o.matrix != "" && o.started && (finished || o.whole > 0) {
		err = errors.Join(err, writeMatrix(o.matrix, o.opts.File))
	}
	done := finished && err == nil && o.job != nil
	switch {
	case done && !o.opts.Resume:
		err = o.job.forget()
	case done && o.stopped:
		o.stopped = false
		err = o.saveSettings()
	}
	err = errors.Join(err, o.release())
	// The records of a matrix stay only for as long as they may be resumed.
	if o.matrix != "" && o.job != nil && !exists(o.job.settings) {
		err = errors.Join(err, os.Remove(o.opts.File))
	}
	o.summarise(finished)
	return err
}

// summarise gives the warnings that wait for the end of a job.
func (o *Output) summarise(finished bool) {
	if o.kept > keptWarnings {
		o.opts.warn("%d existing files in all were renamed to end in .orig, to make room for outputs", o.kept)
	}
	if ignored := o.opts.Inputs.Ignored.Warning(); ignored != "" && finished {
		o.opts.warn("%s", ignored)
	}
}

func (o *Output) release() (err error) {
	if o.file != nil {
		err = o.file.Close()
	}
	if o.job != nil {
		o.job.unlock()
	}
	return err
}
