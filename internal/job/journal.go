package job

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"ortrun/internal/base/replace"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// Results says where the records go.
type Results struct {
	File   string // "" for Stdout
	Stdout io.Writer
	Matrix bool // File is a .npy file, which is made of JSON Lines records at the end

	Resume      bool // do only the inputs that File has no current records of
	RetryFailed bool // with Resume, also do those that have an error record
	Prune       bool // with Resume, drop the records of what is no longer an input
	MaxErrors   int  // the job stops once more inputs than this have failed; -1 never stops
}

// longJob is the number of records after which a job that was not started with
// Resume writes its side files all the same, in case it does not finish.
const longJob = 100

// A journal writes the records of a job, and keeps what it takes to resume it.
//
// Records are only ever appended, and an input's line in the versions file follows its
// last record. So a kill at any moment costs only the inputs that were in hand. At the
// end, the file is written anew if it is not in the order of the inputs.
type journal struct {
	Results
	report   report.Options
	settings func() (map[string]string, error) // all that the records depend on
	note     func(message string)
	replay   func(*result.Record) error // gets each earlier record that still holds, in its turn
	endless  bool                       // inputs keep coming, and one may come again

	path     string // of the records
	results  *resultsFile
	ledger   *replace.Guard // if not nil, the file is entered in its ledger at the end
	encoder  report.Encoder
	side     *sideFiles // nil unless the records go to a regular file
	versions *os.File   // nil until the side files have been written
	pending  []byte     // lines for versions
	buffer   bytes.Buffer

	answered bool // an input has been read, in this run or an earlier one, and is still there
	written  int  // records of this run
	stopped  bool // too many failed inputs stopped this run, or the last
	current  span // of the input in hand, if last is not nil
	last     *result.Record

	earlier *os.File     // the results, for reading; nil unless they are resumed
	lines   bufio.Reader // of earlier
	undated *period      // when the earlier job ran, if it left no versions file

	mu     sync.Mutex // the inputs are walked ahead of the writer
	index  index
	visits []visit         // inputs that have been walked, and that the writer has not reached
	order  []uint64        // those that it has, if the job is resumed
	redone map[uint64]bool // inputs whose spans in the index are outdated, if the job is endless
}

// open prepares the results. It changes no earlier ones yet.
func (j *journal) open(ctx context.Context, guard *replace.Guard) error {
	j.encoder = report.NewEncoder(j.report)
	j.results = &resultsFile{to: j.Stdout}
	j.redone = map[uint64]bool{}
	if j.File == "" {
		return nil
	}
	j.path = j.File
	if j.Matrix {
		j.path = report.RecordsOfMatrix(j.File)
		if err := j.checkMatrix(guard); err != nil {
			return err
		}
	}
	kind := report.IsResults
	if j.report.Format == report.Text { // plain text does not show who wrote it
		kind, j.ledger = nil, guard
	}
	if err := guard.Check(j.path, kind); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(j.path), 0o777); err != nil {
		return err
	}
	results, err := openResults(j.path)
	if err != nil {
		return err
	}
	j.results = results
	switch {
	case !results.regular && j.Resume:
		return fmt.Errorf("cannot resume %s: it is not a regular file", j.path)
	case !results.regular:
		return nil
	}
	side := sideFilesOf(j.path)
	if err := cmp.Or(guard.Check(side.settings, isSettings), guard.Check(side.versions, isVersions)); err != nil {
		return err
	}
	if err := side.acquire(j.path, j.Resume); err != nil {
		return err
	}
	j.side = &side
	if j.Resume && results.size > 0 {
		return j.readEarlier(ctx)
	}
	return nil
}

var (
	isSettings = replace.StartingWith(`\s*\{\s*("schema"|\z)`)
	isVersions = replace.StartingWith(`[0-9a-f]{16} |[0-9a-f]*\z|\x00`)
)

func (j *journal) checkMatrix(guard *replace.Guard) error {
	if err := cmp.Or(guard.Check(j.File, report.IsMatrix), guard.Check(report.SourcesOfMatrix(j.File), report.IsSources)); err != nil {
		return err
	}
	if j.Resume && exists(j.File) && !exists(j.path) { // starting again would replace it
		return cannotResume(j.File, errors.New("its job has finished, and was started without --resume"))
	}
	return nil
}

// start begins to write. Earlier results stay as they are until an input has been read.
func (j *journal) start() error {
	if j.side != nil {
		if err := j.startFile(); err != nil {
			return err
		}
	}
	return j.results.put([]byte(j.encoder.Head))
}

func (j *journal) startFile() error {
	keep, precious := int64(0), j.results.size > 0
	if j.earlier != nil {
		answered, _ := j.index.tally()
		keep, precious = j.keptSize(), answered > 0 && !j.endless // whoever follows the file wants each error at once
	}
	if precious {
		return j.results.hold(keep)
	}
	if err := j.results.cut(keep); err != nil {
		return err
	}
	return j.startSideFiles()
}

func (j *journal) startSideFiles() error {
	if j.Resume {
		return j.writeSideFiles()
	}
	return j.side.forget()
}

// markAnswered notes that an input has been read, so that earlier results give way.
func (j *journal) markAnswered() error {
	j.answered = true
	return j.commit()
}

func (j *journal) commit() error {
	if j.results.held == nil {
		return nil
	}
	if err := j.startSideFiles(); err != nil {
		return err
	}
	return j.results.commit()
}

// resumable says whether this run's records are, or can be, described by side files.
func (j *journal) resumable() bool {
	return j.side != nil && j.report.Format == report.JSONL && j.results.held == nil
}

// write adds a record. Those of one input must come together, in the order of [journal.todo].
func (j *journal) write(ctx context.Context, rec *result.Record) error {
	if !rec.Continues(j.last) {
		if err := j.beginInput(ctx, rec.Source); err != nil {
			return err
		}
	}
	if rec.Error == "" {
		if err := j.markAnswered(); err != nil {
			return err
		}
	}
	j.buffer.Reset()
	if err := j.encoder.Record(&j.buffer, rec); err != nil {
		return fmt.Errorf("cannot write the record of %s: %w", rec.Source, err)
	}
	if err := j.results.put(j.buffer.Bytes()); err != nil {
		return err
	}
	j.current.add(rec, j.results.size)
	j.last = rec
	j.written++
	if !rec.IsPart() {
		if err := j.endInput(); err != nil {
			return err
		}
	}
	if j.written%longJob == 0 && j.versions == nil && j.resumable() {
		_ = j.writeSideFiles() // a favour: the job itself does not need them
	}
	return nil
}

func (j *journal) beginInput(ctx context.Context, name string) error {
	if err := j.endInput(); err != nil {
		return err
	}
	input := inputKey(name)
	version, err := j.replayUntil(ctx, &input)
	j.current = span{input: input, version: version, start: j.results.size}
	return err
}

// endInput notes that the input in hand, if there is one, has all its records.
func (j *journal) endInput() error {
	if j.last == nil {
		return nil
	}
	j.last = nil
	if j.side == nil || j.report.Format != report.JSONL {
		return nil
	}
	if j.Resume {
		j.mu.Lock()
		j.index.add(j.current)
		j.mu.Unlock()
	}
	if j.versions != nil {
		_, err := j.versions.Write(j.current.line())
		return err
	}
	if !j.Resume {
		j.pending = append(j.pending, j.current.line()...)
	}
	return nil
}

// stopForErrors notes that failed inputs are stopping the job, so that resuming it tries
// them again. It says whether the job can be resumed, as it can even without Resume.
func (j *journal) stopForErrors() (bool, error) {
	j.stopped = true
	if !j.resumable() {
		return j.Resume, nil
	}
	if j.versions == nil {
		return true, j.writeSideFiles()
	}
	return true, j.writeSettings()
}

// finish ends a job in which every input has had its turn.
func (j *journal) finish(ctx context.Context) error {
	if err := j.endInput(); err != nil {
		return err
	}
	if _, err := j.replayUntil(ctx, nil); err != nil {
		return err
	}
	if j.written == 0 && !j.Resume { // there were no inputs, which is an answer too
		return j.markAnswered()
	}
	return nil
}

// close leaves what was written whole, however the job ended. finished says that
// [journal.finish] has succeeded.
func (j *journal) close(finished bool) error {
	defer j.release()
	if j.results.held != nil {
		if finished || j.written > 0 {
			j.warn("no input could be read, so %s is left as it was", j.File)
		}
		return nil
	}
	err := errors.Join(j.results.put([]byte(j.encoder.Tail())), j.results.close())
	if j.side == nil {
		return err
	}
	if err == nil && j.ledger != nil {
		err = j.ledger.Adopt(j.path)
	}
	if err == nil && j.Resume {
		err = j.tidy(finished)
	}
	if err == nil && finished {
		err = j.conclude()
	}
	// The records of a matrix stay only for as long as they may be resumed.
	if j.Matrix && !exists(j.side.settings) {
		err = errors.Join(err, os.Remove(j.path))
	}
	return err
}

// conclude writes what only a finished job has, and removes what only an unfinished one needs.
func (j *journal) conclude() error {
	switch {
	case j.Matrix && !j.answered && exists(j.File):
		j.warn("no input could be read, so %s is left as it was", j.File)
	case j.Matrix:
		if err := report.WriteMatrix(j.File, j.path); err != nil {
			return err
		}
	}
	if !j.Resume {
		j.closeFiles()
		return j.side.forget()
	}
	if j.stopped {
		j.stopped = false
		return j.writeSettings()
	}
	return nil
}

// closeFiles lets Windows replace or remove them. Nothing is buffered, so errors do not matter.
func (j *journal) closeFiles() {
	j.versions.Close()
	j.earlier.Close()
}

// release may be called at any time.
func (j *journal) release() {
	if j.results != nil {
		_ = j.results.close()
	}
	j.closeFiles()
	if j.side != nil {
		j.side.release()
	}
}

func (j *journal) warn(format string, args ...any) { j.report.Warn(fmt.Sprintf(format, args...)) }
