package job

// This file has the one rule for which inputs are still to do: those whose path, size
// and time are not what they were when their records were made.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"strings"
	"time"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/result"
)

// ErrCannotResume is in the chain of the error for earlier results that do not suit a job.
var ErrCannotResume = errors.New("cannot resume")

func cannotResume(path string, err error) error {
	return hint.With(fmt.Errorf("%w %s: %w", ErrCannotResume, path, err), "repeat the command that made it, or leave out --resume to start again")
}

// readEarlier finds out what the results hold, and refuses them if they were made in another way.
func (j *journal) readEarlier(ctx context.Context) (err error) {
	j.earlier, err = os.Open(j.path)
	if err != nil {
		return err
	}
	versions, err := os.Open(j.side.versions)
	if errors.Is(err, fs.ErrNotExist) {
		j.undated = periodOf(j.side.settings, j.path)
	} else if err != nil {
		return err
	}
	defer versions.Close()
	if err := j.checkSettings(); err != nil {
		return cannotResume(j.path, err)
	}

	last, err := j.index.scan(ctx, j.earlier, func(s *span, rec *result.Record) {
		if j.undated != nil && j.undated.endedAfter(rec.Source) {
			s.version = versionOf(rec.Source)
		}
	})
	if err == nil && j.undated == nil {
		err = j.index.readVersions(versions)
	}
	if err == nil && last != nil {
		err = j.dropUnfinished(last)
	}
	if err != nil {
		return cannotResume(j.path, err)
	}
	_, failures := j.index.tally()
	wouldStopAtOnce := j.MaxErrors >= 0 && failures > j.MaxErrors
	j.RetryFailed = j.RetryFailed || j.stopped || wouldStopAtOnce
	return nil
}

func (j *journal) checkSettings() error {
	stored, err := j.side.readSettings()
	if err != nil {
		return err
	}
	j.stopped = stored.Stopped
	now, err := j.settings()
	if err != nil {
		return err
	}
	if j.undated != nil { // such a job lists only some of the things that say how its model is read
		now = maps.Clone(now)
		maps.DeleteFunc(now, func(name, _ string) bool {
			_, listed := stored.Settings[name]
			isFlag := strings.HasPrefix(strings.TrimPrefix(name, "--then "), "--")
			return !listed && !isFlag && name != "--then model"
		})
	}
	return compareSettings(stored.Settings, now)
}

// dropUnfinished forgets the records at the end of the file if they are only the first
// of their input's. A video is done again from its start, so that its tracks and its
// annotated copy come out the same.
func (j *journal) dropUnfinished(last *result.Record) error {
	if !last.IsPart() {
		return nil
	}
	if video.IsStream(last.Source) {
		return fmt.Errorf("it ends in %s, which cannot be read again from its first frame", last.Source)
	}
	if j.index.last().version == 0 {
		j.index.spans = j.index.spans[:len(j.index.spans)-1]
		j.index.sort()
	}
	return nil
}

// keptSize is the length of the results without their unfinished end.
func (j *journal) keptSize() int64 {
	if len(j.index.spans) == 0 {
		return 0
	}
	return j.index.last().end
}

// A period is the time in which a job wrote its files. Where the job left no versions
// file, that is all there is to go by.
type period struct{ from, to time.Time }

func periodOf(first, last string) *period {
	const slack = 2 * time.Second // the coarsest clock of a file system
	return &period{modified(first).Add(-slack), modified(last).Add(slack)}
}

// modified returns the zero time for a file that is missing.
func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (p *period) endedAfter(path string) bool { return !modified(path).After(p.to) }

func (p *period) includes(path string) bool {
	return p.endedAfter(path) && modified(path).After(p.from)
}

// writeSideFiles starts both anew. The settings come last, as they make a job resumable.
func (j *journal) writeSideFiles() error {
	if err := j.writeVersions(); err != nil {
		return err
	}
	return j.writeSettings()
}

func (j *journal) writeVersions() (err error) {
	j.versions.Close()
	err = atomicfile.Write(j.side.versions, func(w io.Writer) error {
		_, err := w.Write(j.pending)
		return errors.Join(err, j.index.writeVersions(w))
	})
	if err != nil {
		return err
	}
	j.pending = nil
	j.versions, err = os.OpenFile(j.side.versions, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

func (j *journal) writeSettings() error {
	settings, err := j.settings()
	if err != nil {
		return err
	}
	return j.side.writeSettings(settings, j.stopped)
}

// A visit is an input that the walk has come to.
type visit struct {
	input, version uint64
	kept           int32 // the place of the span that still holds for it, or noSpan
	gone           bool  // it is named, but only its earlier records are left of it
}

func (v visit) toDo() bool { return v.kept == noSpan && !v.gone }

// look decides what becomes of an input.
func (j *journal) look(item source.Item) visit {
	v := visit{input: inputKey(item.Name), kept: noSpan}
	if j.side == nil {
		return v
	}
	v.version = versionFor(item, j.report) // before the input is read, so that a change meanwhile shows next time

	j.mu.Lock()
	defer j.mu.Unlock()
	place := j.index.newest(v.input)
	if place == noSpan || j.redone[v.input] {
		return v
	}
	s := j.index.spans[place]
	unchanged := s.version == v.version && v.version != changing
	irreplaceable := v.version == remote && s.answered()
	retry := j.RetryFailed && s.failures > 0
	switch {
	case v.version == absent && s.answered():
		v.gone = true
	case irreplaceable, unchanged && !retry:
		v.kept = place
	}
	return v
}

// todo returns those of the items that have no current records.
func (j *journal) todo(items iter.Seq[source.Item]) iter.Seq[source.Item] {
	return func(yield func(source.Item) bool) {
		for item := range items {
			v := j.look(item)
			if v.gone {
				continue
			}
			j.mu.Lock()
			j.visits = append(j.visits, v)
			if j.endless && v.toDo() && j.index.newest(v.input) != noSpan {
				j.redone[v.input] = true
			}
			j.mu.Unlock()
			if v.toDo() && !yield(item) {
				return
			}
		}
	}
}

// replayUntil replays the records that are kept of the inputs before one that is to do,
// and returns that one's version. With a nil input it replays all.
func (j *journal) replayUntil(ctx context.Context, input *uint64) (version uint64, err error) {
	for {
		v, ok := j.nextVisit()
		switch {
		case ctx.Err() != nil:
			return changing, context.Cause(ctx)
		case !ok:
			return changing, nil
		case v.kept != noSpan:
			if err := j.replaySpan(j.index.spans[v.kept]); err != nil {
				return changing, err
			}
		case input != nil && v.input == *input:
			return v.version, nil
		}
	}
}

func (j *journal) nextVisit() (visit, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.visits) == 0 {
		return visit{}, false
	}
	v := j.visits[0]
	j.visits = j.visits[1:]
	if j.Resume {
		j.order = append(j.order, v.input)
	}
	return v, true
}

// replaySpan reads the records again, as they would not all fit in memory.
func (j *journal) replaySpan(s span) error {
	if s.answered() {
		if err := j.markAnswered(); err != nil {
			return err
		}
	}
	j.lines.Reset(io.NewSectionReader(j.earlier, s.start, s.end-s.start))
	for range s.records {
		line, err := j.lines.ReadBytes('\n')
		if err != nil {
			return err
		}
		rec, err := result.ParseLine(line, 0)
		if err != nil {
			return err
		}
		if err := j.replay(rec); err != nil {
			return err
		}
	}
	return nil
}
