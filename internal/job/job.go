// Package job is the work of 'ortrun infer' after its flags have been read.
// It finds the inputs that are still to do, streams them through a predictor, tracks
// objects in videos, and writes each record and its files.
//
// Workers write an input's files in any order, and one writer then adds its record. A
// record on disk therefore means that its files are there too, which resuming relies on.
package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/report/blur"
	"ortrun/internal/result"
	"ortrun/internal/tensor/npy"
)

// Options describes a job. The callbacks are required.
type Options struct {
	Inputs  source.Options // they must skip the picture folders of Output
	Results Results
	Output  report.Options // Run fills in its Model
	Guard   *replace.Guard // it must know the inputs

	Watch bool // go on with the files that arrive, until the context ends
	Track bool // the user asked for tracks, which blurring uses in any case

	// Settings holds, by flag, whatever else the records depend on. The names and
	// values are stored in the .resume file. An absent one counts as "".
	Settings map[string]string

	Note, Warn  func(message string)
	BeforeWrite func(*result.Record)  // is called before a record is written, and with nil before the end
	Written     func(*predict.Output) // is called after a record is written
	Counted     func(*result.Record)  // is called for every record, those from before a resume too
}

// job is one run of infer.
type job struct {
	Options
	predictor *predict.Predictor
	out       *report.Output
	journal   *journal
	watcher   *watcher // nil without Watch
	failed    int
	video     currentVideo
	hidden    blur.Tally

	warnOfStillImages, warnOfLimit sync.Once
}

// Run does a job, and returns how many of its inputs failed.
func Run(ctx context.Context, p *predict.Predictor, opts Options) (failed int, err error) {
	j := &job{Options: opts, predictor: p}
	j.Output.Model = report.Model{Task: p.Spec.Task, Names: p.Spec.Names(), KeypointDims: p.Spec.Head.KeypointSize}
	if p.Second != nil {
		j.Output.Model.ThenTask = p.Second.Spec.Task
	}
	j.Output.Warn = j.Warn
	j.Output.Results = j.Results.File
	j.Inputs.Ignored = new(source.Ignored)
	if j.Watch {
		j.watcher = newWatcher(j.Inputs, usualPace, j.Warn)
		j.watcher.output = j.Output
	}
	j.journal = &journal{
		Results: j.Results, report: j.Output, settings: sync.OnceValues(j.settings), replay: j.replay, note: j.Note,
		endless: j.Watch,
	}
	if err := j.open(ctx); err != nil {
		j.journal.release()
		return 0, err
	}
	err = j.run(ctx)
	j.BeforeWrite(nil)
	err = cmp.Or(err, j.journal.close(err == nil))
	if err == nil || ctx.Err() != nil && j.Output.Blur { // a signal is how a watch or a live stream ends
		j.summarise()
	}
	return j.failed, err
}

// summarise gives the notes that wait for the end of a job.
func (j *job) summarise() {
	if ignored := j.Inputs.Ignored.Warning(); ignored != "" {
		j.Warn(ignored)
	}
	if !j.Output.Blur {
		return
	}
	if j.predictor.Second != nil {
		j.Note(j.whatIsHidden())
	}
	for _, line := range j.hidden.Summary() {
		j.Note(line)
	}
}

// whatIsHidden says which of two models decides what is blurred.
func (j *job) whatIsHidden() string {
	first, second := cmp.Or(j.predictor.Options().Model, "the default model"), j.predictor.Options().Then.Model
	if !j.predictor.Second.Spec.Task.HasBoxes() {
		return fmt.Sprintf("--blur hides the boxes of %s, as %s gives none", first, second)
	}
	what := fmt.Sprintf("--blur hides the boxes of the second model, %s, and not those of %s around them", second, first)
	if len(j.predictor.ThenClasses()) > 0 {
		what += "; boxes of classes outside --then-classes are hidden whole"
	}
	return what
}

// open makes the outputs, and refuses those that would replace a file that must be kept.
func (j *job) open(ctx context.Context) (err error) {
	j.out, err = report.OpenFolders(j.Output, j.Guard)
	if err != nil {
		return err
	}
	if err := j.Inputs.CheckSkip(); err != nil {
		return err
	}
	if err := j.journal.open(ctx, j.Guard); err != nil {
		return err
	}
	if err := j.checkFiles(ctx); err != nil {
		return err
	}
	return j.journal.start()
}

// checkFiles looks at the places of the files of all inputs that are still to do.
func (j *job) checkFiles(ctx context.Context) error {
	if !j.out.Occupied() {
		return nil
	}
	// A job that kept no versions file may have kept no ledger either, and a kill may have
	// left the files of inputs that have no record yet.
	var isOwn func(path string) bool
	if j.journal.undated != nil {
		isOwn = j.journal.undated.includes
	}
	for item := range source.Walk(j.Inputs.Repeatable()) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !j.journal.look(item).toDo() {
			continue
		}
		if err := j.out.Check(item, isOwn); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) run(ctx context.Context) error {
	items := source.Walk(j.Inputs)
	if j.Watch {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		items = j.watcher.items(watching)
	}
	err := j.predictor.StreamTo(ctx, j.journal.todo(items), predict.Sink{
		Ready: j.writeFiles, Pixels: j.out.NeedsPixels(), Tensors: j.Output.Tensors != "",
		Each:     func(o *predict.Output) error { return j.writeRecord(ctx, o) },
		VideoEnd: j.endVideo, PartsEnd: j.journal.endInput,
	})
	if err := cmp.Or(err, j.stopVideo()); err != nil {
		return err
	}
	return j.journal.finish(ctx)
}

// writeFiles writes the files that need no order. It runs on a worker.
func (j *job) writeFiles(o *predict.Output) error {
	if j.Output.Tensors != "" {
		if err := j.saveTensors(o); err != nil {
			return err
		}
	}
	if o.Record.Frame != nil {
		return nil // a frame's files wait for its tracks, and a page's for those of the page before
	}
	return j.still(o)
}

// still writes the files of a picture or a page.
func (j *job) still(o *predict.Output) error {
	if j.predictor.Options().Tracked {
		if j.Track {
			j.warnOfStillImages.Do(func() { j.Warn("--track follows objects within a video, and still images get no track_id") })
		}
		weak := func(d result.Detection) bool { return !j.predictor.Thresholds().Confident(d.Label) }
		o.Record.Detections = slices.DeleteFunc(o.Record.Detections, weak)
	}
	defer o.Record.DropPixels()
	return j.out.Files(o.Item, o.Record, o.Image)
}

// writeRecord writes one record, in input order.
func (j *job) writeRecord(ctx context.Context, o *predict.Output) error {
	if j.Watch && o.Record.Error != "" && !o.Record.Continues(j.journal.last) && j.watcher.takeBack(o.Item) {
		return j.journal.beginInput(ctx, o.Item.Name) // which ends its turn
	}
	start := time.Now()
	if err := j.writeOrderedFiles(ctx, o); err != nil {
		return err
	}
	o.Saving += time.Since(start)
	j.hidden.Add(o.Record)
	limit := j.predictor.Thresholds().MaxMerged
	if limit > 0 && len(o.Record.Detections) > limit { // a thorough search leaves that until all are hidden
		o.Record.Detections, o.Record.Truncated = o.Record.Detections[:limit], true
	}
	if o.Record.Truncated {
		j.warnOfLimit.Do(func() {
			j.Warn(o.Record.Name() + ` has more objects than --max-det allows; the record of each such picture says "truncated"`)
		})
	}
	j.BeforeWrite(o.Record)
	if err := j.journal.write(ctx, o.Record); err != nil {
		return err
	}
	j.Written(o)
	return j.count(o.Record)
}

// writeOrderedFiles writes the files of a frame or a page, and clears the place of a failed input.
func (j *job) writeOrderedFiles(ctx context.Context, o *predict.Output) error {
	rec := o.Record
	if rec.Error != "" && !rec.Continues(j.journal.last) {
		if err := j.out.RemoveUnblurred(o.Item); err != nil {
			return err
		}
	}
	switch {
	case rec.Frame.InVideo():
		return j.frame(ctx, o)
	case rec.Frame.IsPage():
		return j.still(o)
	}
	return nil
}

// replay counts a record of an earlier run.
func (j *job) replay(rec *result.Record) error {
	j.hidden.Add(rec)
	return j.count(rec)
}

// count holds a record, new or from before a resume, against MaxErrors.
func (j *job) count(rec *result.Record) error {
	j.Counted(rec)
	if rec.Error == "" {
		return nil
	}
	j.failed++
	if j.Results.MaxErrors < 0 || j.failed <= j.Results.MaxErrors {
		return nil
	}
	err := fmt.Errorf("stopped because %s failed and --max-errors is %d", text.Count(j.failed, "input"), j.Results.MaxErrors)
	resumable, failure := j.journal.stopForErrors()
	if resumable {
		err = hint.With(err, "fix the cause and repeat the command with --resume, which tries the failed inputs again and continues")
	}
	return cmp.Or(failure, err)
}

func (j *job) saveTensors(o *predict.Output) error {
	file := j.predictor.File
	var names []string
	for _, info := range slices.Concat(file.Inputs(), file.Graph.Outputs) {
		names = append(names, info.Name)
	}
	return j.out.WriteTensors(o.Item, o.Record.Frame, func(w io.Writer) error {
		return npy.WriteArchive(w, names, slices.Concat(o.Inputs, o.Outputs))
	})
}
