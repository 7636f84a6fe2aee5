package report

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"iter"
	"os"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// A gap is a place in the middle of the results where inputs are still to do: they
// failed and are to be tried again, or an older version passed over them.
type gap struct {
	start, end int64 // the bytes of the records that the new ones replace
	items      []source.Item
}

// FillGaps calls run with the inputs that belong between the records that are done,
// if there are any, and puts the records that run writes in their places. Call it
// after [Output.Remaining], and before writing the records of the remaining inputs.
//
// The results are written anew and renamed, so a kill leaves them as they were. After
// any other stop they hold the new records that were finished.
func (o *Output) FillGaps(run func(iter.Seq[source.Item]) error) error {
	gaps := o.gaps
	if len(gaps) == 0 {
		return nil
	}
	items := func(yield func(source.Item) bool) {
		for _, g := range gaps {
			for _, item := range g.items {
				if !yield(item) {
					return
				}
			}
		}
	}
	if err := o.file.Close(); err != nil { // Windows cannot replace a file that is open
		return err
	}
	var stopped error
	err := atomicfile.Make(o.opts.File, func(temp string) error {
		old, err := os.Open(o.opts.File)
		if err != nil {
			return err
		}
		defer old.Close()
		merged, err := os.Create(temp)
		if err != nil {
			return err
		}
		o.merger = &merger{old: old, merged: merged, gaps: gaps}
		stopped = run(items)
		return errors.Join(o.merger.finish(stopped == nil), merged.Close())
	})
	o.merger = nil
	return cmp.Or(errors.Join(err, o.reopen()), stopped)
}

func (o *Output) reopen() (err error) {
	o.file, err = os.OpenFile(o.opts.File, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	o.to = o.file
	o.whole, err = o.file.Seek(0, io.SeekEnd)
	return err
}

// merger copies the old results, with new records in the gaps.
type merger struct {
	old, merged *os.File
	copied      int64 // bytes of old that have been copied or replaced
	gaps        []gap // those that are not yet filled
	done        int   // the finished inputs of the first of them

	// Of a video that may go on:
	last  *result.Record
	start int64 // where its records begin in merged
}

// write takes the next record, and its line.
func (m *merger) write(rec *result.Record, line []byte) error {
	if m.last != nil && !continuesVideo(m.last, rec) {
		m.endInput()
	}
	if m.last == nil {
		if err := m.beginInput(); err != nil {
			return err
		}
	}
	m.last = rec
	if _, err := m.merged.Write(line); err != nil {
		return err
	}
	if rec.Frame == nil {
		m.endInput()
	}
	return nil
}

func (m *merger) beginInput() (err error) {
	for m.done == len(m.gaps[0].items) {
		if err := m.skipGap(); err != nil {
			return err
		}
		m.gaps, m.done = m.gaps[1:], 0
	}
	if err := m.skipGap(); err != nil {
		return err
	}
	m.start, err = m.merged.Seek(0, io.SeekCurrent)
	return err
}

func (m *merger) endInput() {
	m.last = nil
	m.done++
}

// skipGap copies the old records up to the first gap, and passes over those in it.
func (m *merger) skipGap() error {
	g := m.gaps[0]
	_, err := io.Copy(m.merged, io.NewSectionReader(m.old, m.copied, max(g.start-m.copied, 0)))
	m.copied = g.end
	return err
}

// finish copies the rest. complete says that every input has all its records.
func (m *merger) finish(complete bool) error {
	if !complete {
		return m.finishEarly()
	}
	for ; len(m.gaps) > 0; m.gaps = m.gaps[1:] {
		if err := m.skipGap(); err != nil {
			return err
		}
	}
	return m.copyRest()
}

// finishEarly drops an unfinished video. The gap in hand has lost its old records,
// so its other inputs get an error record, which lets the next run try them.
func (m *merger) finishEarly() error {
	if m.last != nil {
		_, err := m.merged.Seek(m.start, io.SeekStart)
		if err := cmp.Or(err, m.merged.Truncate(m.start)); err != nil {
			return err
		}
	}
	if m.last != nil || m.done > 0 {
		var line bytes.Buffer
		for _, item := range m.gaps[0].items[m.done:] {
			line.Reset()
			err := writeJSONLine(&line, &result.Record{Source: item.Name, Error: "the job stopped before it tried this input again"})
			if err == nil {
				_, err = line.WriteTo(m.merged)
			}
			if err != nil {
				return err
			}
		}
	}
	return m.copyRest()
}

func (m *merger) copyRest() error {
	if _, err := m.old.Seek(m.copied, io.SeekStart); err != nil {
		return err
	}
	_, err := io.Copy(m.merged, m.old)
	return err
}
