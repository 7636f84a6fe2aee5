package tracks

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// A Job is one pass over some records.
type Job struct {
	Options
	Output   Output
	Pictures Pictures
	Warn     func(string)
	// Failed is called for each error record, which is otherwise passed over.
	Failed func(*result.Record)
}

// run is a Job in progress.
type run struct {
	*Job
	counter *counter
	checker checker
	replay  *replay // nil if no pictures are wanted
	failed  int
}

// Run reads the records to their end and writes the output. Cancelling ctx is
// how a live pipe ends: the counts up to then are written, and the cause is returned.
func (j *Job) Run(ctx context.Context, records iter.Seq2[*result.Record, error]) error {
	r := &run{Job: j, counter: newCounter(j.Options), checker: checker{warn: j.Warn}}
	if j.Pictures.wanted() {
		r.replay = &replay{Pictures: j.Pictures, stems: map[string]bool{}}
		defer r.replay.abort()
	}
	for rec, err := range result.UntilDone(ctx, records) {
		if err == nil {
			err = r.add(ctx, rec)
		}
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		if err := r.checker.finish(r.failed); err != nil {
			return err
		}
	}
	err := r.endVideo()
	if err == nil || ctx.Err() != nil {
		err = j.Output.finish(r.counter.totals)
	}
	return cmp.Or(err, context.Cause(ctx))
}

func (r *run) add(ctx context.Context, rec *result.Record) error {
	switch {
	case rec.Error != "":
		r.failed++
		r.Failed(rec)
		return nil
	case !rec.Frame.InVideo():
		r.checker.stills++
		return nil
	case rec.Detections == nil:
		return fmt.Errorf("%s: the task of the record is %s, and only boxes can be tracked", rec.Name(), rec.Kind())
	}
	if err := rec.Frame.CheckTime(); err != nil {
		return fmt.Errorf("%s: %w", rec.Name(), err)
	}
	if err := r.startVideoAt(ctx, rec); err != nil {
		return err
	}
	if err := r.checker.frame(rec); err != nil {
		return err
	}
	var picture, toCrop *imageio.Image
	if r.replay != nil {
		var err error
		picture, err = r.replay.seek(rec)
		if err != nil {
			return err
		}
	}
	if r.Pictures.Crops != "" {
		toCrop = picture
	}
	r.counter.add(rec, toCrop)
	if len(r.counter.objects) > maxObjects {
		return fmt.Errorf("%s: more than %d tracks are open at once", rec.Name(), maxObjects)
	}
	r.Output.frame(rec, r.counter.zones)
	if err := r.deliver(); err != nil || r.Pictures.Save == "" {
		return err
	}
	r.counter.draw(picture, rec)
	return r.replay.write(ctx, picture, *rec.Frame)
}

// startVideoAt moves on to the next video, if rec is its first frame.
func (r *run) startVideoAt(ctx context.Context, rec *result.Record) error {
	starts, err := r.checker.startsVideo(rec)
	if !starts {
		return err
	}
	if err := r.endVideo(); err != nil {
		return err
	}
	r.checker.ended = recent[int]{} // ids count from 1 again
	if before := r.checker.previous; before == nil || before.Size() != rec.Size() {
		r.checker.shapes(r.Options, rec)
	}
	if r.replay == nil {
		return nil
	}
	return r.replay.open(ctx, rec.Source)
}

func (r *run) endVideo() error {
	r.counter.endVideo()
	if err := r.deliver(); err != nil || r.replay == nil {
		return err
	}
	return r.replay.close()
}

// deliver passes on the events that are waiting.
func (r *run) deliver() error {
	for _, e := range r.counter.takeEvents() {
		r.checker.event(e)
		if e.Kind == End && r.Pictures.Crops != "" {
			if err := r.replay.saveCrop(e.Track); err != nil {
				return err
			}
		}
		r.Output.event(e)
	}
	return r.Output.flush()
}
