package report

import (
	"bufio"
	"context"
	"errors"
	"io"
	"iter"
	"os"

	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// Remaining gives the inputs that are still to do, less the job's own pictures.
// Call it once, before the first Write.
//
// With Resume it first checks the records in the file against the inputs, and
// passes each to replay. It then cuts off a torn last line, and the last video,
// which is done again from its first frame so that its tracks and annotated
// copy come out the same. After an error the file is as it was.
func (o *Output) Remaining(ctx context.Context, replay func(*result.Record) error) (iter.Seq[source.Item], error) {
	items := source.Walk(o.opts.Inputs)
	if !o.opts.Resume {
		return items, nil
	}
	file, err := os.Open(o.opts.File)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	next, stop := iter.Pull(items) // a list on a pipe can be walked only once
	r := resumer{Output: o, done: file, next: next, replay: replay}
	err = r.scan(ctx)
	if err == nil {
		err = o.cut(r.settled)
	}
	if err != nil {
		stop()
		return nil, err
	}
	return func(yield func(source.Item) bool) {
		defer stop()
		item, ok := r.item, r.frame != nil
		if !ok {
			item, ok = next()
		}
		for ok && yield(item) {
			item, ok = next()
		}
	}, nil
}

// resumer walks the records that are done in step with the inputs.
type resumer struct {
	*Output
	done   *os.File
	next   func() (source.Item, bool)
	replay func(*result.Record) error

	item    source.Item   // the input of the last record
	frame   *result.Frame // of the last record, while its video may go on
	settled int64         // bytes whose inputs are known to be finished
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
	if !r.continuesVideo(rec) {
		if err := r.settleVideo(start); err != nil {
			return err
		}
		var ok bool
		r.item, ok = r.next()
		if !ok {
			return r.cannotResume("line %d is of %s, and the inputs end before it", number, rec.Source)
		}
		if !r.isOfItem(rec) {
			return r.cannotResume("line %d is of %s, where the inputs have %s", number, rec.Source, r.item.Name)
		}
	}
	if rec.Frame != nil {
		r.frame = rec.Frame
		return nil
	}
	if err := r.settleVideo(start); err != nil { // an error has ended it
		return err
	}
	r.settled = end
	return r.replay(rec)
}

func (r *resumer) continuesVideo(rec *result.Record) bool {
	return r.frame != nil && r.isOfItem(rec) && (rec.Frame == nil || rec.Frame.Index > r.frame.Index)
}

// isOfItem allows for older results, which have a bare U+FFFD for each byte that is not UTF-8.
func (r *resumer) isOfItem(rec *result.Record) bool {
	return rec.Source == r.item.Name || rec.Source == result.UnescapeSource(string([]rune(r.item.Name)))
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
