package report

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// Remaining gives the inputs that come after the records that are done, less the
// job's own pictures. Call it once, before the first Write, and then [Output.FillGaps].
//
// With Resume it first checks the records in the file against the inputs, and
// passes each one that stays to replay. It then cuts off a torn last line, and the
// last video, which is done again from its first frame so that its tracks and
// annotated copy come out the same. After an error the file is as it was.
func (o *Output) Remaining(ctx context.Context, replay func(*result.Record) error) (iter.Seq[source.Item], error) {
	items := source.Walk(o.opts.Inputs)
	if !o.opts.Resume {
		o.started = true
		return items, nil
	}
	file, err := os.Open(o.opts.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	next, stop := iter.Pull(items) // a list on a pipe can be walked only once
	r := resumer{Output: o, done: file, next: next, replay: replay}
	var again []source.Item
	err = r.scan(ctx)
	if err == nil {
		again, err = r.cutEnd()
	}
	if err != nil {
		stop()
		return nil, err
	}
	o.started = true
	return func(yield func(source.Item) bool) {
		defer stop()
		for _, item := range again {
			if !yield(item) {
				return
			}
		}
		for {
			item, ok := next()
			if !ok || !yield(item) {
				return
			}
		}
	}, nil
}

// RetryIfStopped makes a resumed job try its failed inputs again if they are what
// stopped it, or if there are more than maxErrors, which would stop it at once.
// A maxErrors of -1 is no limit. Call it before [Output.Remaining].
func (o *Output) RetryIfStopped(maxErrors int) error {
	o.opts.RetryFailed = o.opts.RetryFailed || o.stopped
	if !o.opts.Resume || o.opts.RetryFailed || maxErrors < 0 {
		return nil
	}
	file, err := os.Open(o.opts.File)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewReaderSize(file, 64<<10)
	for failed := 0; failed <= maxErrors; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return nil // Remaining reads the same lines, and reports what is wrong
		}
		if !bytes.Contains(line, []byte(`"error"`)) {
			continue
		}
		if rec, err := result.ParseLine(line, 0); err == nil && rec.Error != "" {
			failed++
		}
	}
	o.opts.RetryFailed = true
	return nil
}

// resumer walks the records that are done in step with the inputs.
type resumer struct {
	*Output
	done   *os.File
	next   func() (source.Item, bool)
	replay func(*result.Record) error

	item    source.Item    // the input of the last record
	frame   *result.Record // the last record, while its video may go on
	settled int64          // bytes whose inputs are known to be finished
	// dropped says that error records were dropped since the last record that stays.
	// Any inputs may have taken their place: a folder that could not be listed may
	// be back with its files, and a bad file may have been deleted.
	dropped bool
}

func (r *resumer) scan(ctx context.Context) error {
	lines := bufio.NewReaderSize(r.done, 64<<10)
	var offset int64
	for number := 1; ctx.Err() == nil; number++ {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // line is empty or torn
			return r.checkRedo()
		} else if err != nil {
			return err
		}
		rec, err := result.ParseLine(line, number)
		if err != nil {
			return r.cannotResume("%w", err)
		}
		if err := r.step(rec, number, offset, offset+int64(len(line))); err != nil {
			return err
		}
		offset += int64(len(line))
	}
	return context.Cause(ctx)
}

// step takes the record on a line that lies from start to end.
func (r *resumer) step(rec *result.Record, number int, start, end int64) error {
	retry := r.opts.RetryFailed && rec.Error != ""
	switch {
	case !continuesVideo(r.frame, rec):
		if err := r.settleVideo(start); err != nil {
			return err
		}
		if retry {
			r.drop(end)
			return nil
		}
		if err := r.findItem(rec, number); err != nil {
			return err
		}
	case retry && !r.item.IsStream(): // a stream's frames cannot be had again
		r.frame = nil
		r.drop(end, r.item)
		return nil
	}
	if rec.Frame != nil {
		r.frame = rec
		return nil
	}
	if err := r.settleVideo(start); err != nil { // an error has ended it
		return err
	}
	r.settled = end
	return r.replay(rec)
}

// findItem moves on to the input of rec. The inputs that it passes are still to do.
func (r *resumer) findItem(rec *result.Record, number int) error {
	for {
		item, ok := r.next()
		switch {
		case !ok:
			return r.mismatch(rec, "line %d is the record of %s, and the inputs end before it", number, rec.Source)
		case isOf(rec, item):
			r.item, r.dropped = item, false
			return nil
		case !r.dropped && !item.Later:
			return r.mismatch(rec, "line %d is the record of %s, but the next input is %s", number, rec.Source, item.Name)
		}
		r.extendGap(r.settled, item)
	}
}

func (r *resumer) mismatch(rec *result.Record, format string, args ...any) error {
	err := r.cannotResume(format, args...)
	if rec.Error == "" {
		return err
	}
	return hint.With(err, "that input had failed; if it has since been fixed or removed, add --retry-failed")
}

// drop gives up the records from the last settled one to end.
func (r *resumer) drop(end int64, items ...source.Item) {
	r.extendGap(end, items...)
	r.settled, r.dropped = end, true
}

// extendGap adds the bytes from the last settled record to end, and items, to the
// gap that ends there, or to a new one.
func (r *resumer) extendGap(end int64, items ...source.Item) {
	if r.openGap() == nil {
		r.gaps = append(r.gaps, gap{start: r.settled, end: r.settled})
	}
	g := r.openGap()
	g.end = end
	g.items = append(g.items, items...)
}

// openGap returns the gap that no settled record follows, or nil.
func (r *resumer) openGap() *gap {
	if last := len(r.gaps) - 1; last >= 0 && r.gaps[last].end == r.settled {
		return &r.gaps[last]
	}
	return nil
}

// cutEnd cuts off what follows the last record that stays, and returns the inputs
// that the scan has passed and that are to be done from there.
func (r *resumer) cutEnd() (again []source.Item, err error) {
	end := r.settled
	if g := r.openGap(); g != nil {
		end, again = g.start, g.items
		r.gaps = r.gaps[:len(r.gaps)-1]
	}
	if r.frame != nil {
		again = append(again, r.item)
	}
	return again, r.cut(end)
}

// continuesVideo says whether rec is a later frame, or the error, of the video
// whose frame is last. last may be nil.
func continuesVideo(last, rec *result.Record) bool {
	if last == nil || rec.Source != last.Source {
		return false
	}
	return rec.Frame == nil || rec.Frame.Index > last.Frame.Index
}

// isOf allows for older results, which have a bare U+FFFD for each byte that is not UTF-8.
func isOf(rec *result.Record, item source.Item) bool {
	return rec.Source == item.Name || rec.Source == result.UnescapeSource(string([]rune(item.Name)))
}

// settleVideo replays the video that has turned out to be whole, up to end. Its
// records are read again, as a long video's would not fit in memory.
func (r *resumer) settleVideo(end int64) error {
	if r.frame == nil {
		return nil
	}
	for rec, err := range result.ReadRecords(io.NewSectionReader(r.done, r.settled, end-r.settled)) {
		if err == nil {
			err = r.replay(rec)
		}
		if err != nil {
			return err
		}
	}
	r.frame, r.settled = nil, end
	return nil
}

// checkRedo refuses to cut off records that could not be made again.
func (r *resumer) checkRedo() error {
	if r.frame != nil && (r.item.IsStream() || r.item.Err != nil) {
		return r.cannotResume("it ends in %s, which cannot be read again from its first frame", r.item.Name)
	}
	return nil
}
