package job

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ortrun/internal/base/replace"
	"ortrun/internal/base/testenv"
	"ortrun/internal/media/source"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

const resultsName = "out.jsonl"

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t fataler, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

func read(t fataler, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func listing(t *testing.T) string {
	names, err := filepath.Glob("*")
	must(t, err)
	return strings.Join(names, " ")
}

// A trial is one run of a journal, with a stand-in for the model.
type trial struct {
	Results
	inputs   []string
	settings map[string]string
	failing  map[string]bool // these fail, a video after its first frame
	stop     int             // if not 0, it is interrupted before this record, counted from 1
	kill     bool            // it then closes nothing

	seen    []string // each record that was replayed or written
	written int
	notes   []string
}

func newTrial(inputs ...string) *trial {
	return &trial{
		Results: Results{File: resultsName, Resume: true, MaxErrors: -1},
		inputs:  inputs, settings: map[string]string{"--conf": "0.25"},
	}
}

// answers reads a file's content as its text. A video has three frames, and bad.mp4 then fails.
func (tr *trial) answers(item source.Item) (records []*result.Record) {
	content, _ := os.ReadFile(item.Path)
	answer := result.Record{Source: item.Name, Task: result.Text, Text: &result.Reading{Text: string(content)}}
	switch {
	case item.Err != nil:
		return []*result.Record{{Source: item.Name, Error: item.Err.Error()}}
	case item.Video:
		for i := range 3 {
			answer.Frame = &result.Frame{Index: 2 * i}
			records = append(records, new(answer))
		}
	default:
		records = append(records, &answer)
	}
	if tr.failing[item.Name] || item.Name == "bad.mp4" {
		records = append(records[:len(records)/2], &result.Record{Source: item.Name, Error: "cut off"})
	}
	return records
}

var errInterrupted = errors.New("interrupted")

func (tr *trial) journal() *journal {
	note := func(message string) { tr.notes = append(tr.notes, message) }
	return &journal{
		Results: tr.Results, report: report.Options{Format: report.JSONL, Warn: note}, note: note, replay: tr.see,
		settings: func() (map[string]string, error) { return tr.settings, nil },
	}
}

func (tr *trial) see(rec *result.Record) error {
	tr.seen = append(tr.seen, fmt.Sprint([]rune(rec.Source), rec.Frame, rec.Error))
	return nil
}

func (tr *trial) run(t *testing.T) error {
	tr.seen, tr.written, tr.notes = nil, 0, nil
	j := tr.journal()
	defer j.release()
	if err := j.open(t.Context(), new(replace.Guard)); err != nil {
		return err
	}
	must(t, j.start())
	for item := range j.todo(source.Walk(source.Options{Args: tr.inputs})) {
		for _, rec := range tr.answers(item) {
			if tr.written+1 == tr.stop {
				if !tr.kill {
					must(t, j.close(false))
				}
				return errInterrupted
			}
			must(t, j.write(t.Context(), rec))
			must(t, tr.see(rec))
			tr.written++
		}
	}
	return cmp.Or(j.finish(t.Context()), j.close(true))
}

func TestResumeFromEveryLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.jpg", "b.jpg", "v.mp4", "w.mp4", "bad.mp4"} {
		write(t, name, "")
	}
	tr := newTrial("a.jpg", "a.jpg", "v.mp4", "v.mp4", "gone.mp4", "bad.mp4", "caf\xe9\xe9.jpg", "b.jpg", "w.mp4")
	must(t, tr.run(t))
	want, wantSeen := read(t, resultsName), tr.seen
	for size := range len(want) + 1 {
		if size > 0 && !strings.Contains(want[max(size-2, 0):min(size+1, len(want))], "\n") {
			continue // the middle of a line is like its second byte
		}
		write(t, resultsName, want[:size])
		must(t, tr.run(t))
		if got := read(t, resultsName); got != want || !slices.Equal(tr.seen, wantSeen) {
			t.Fatalf("from byte %d the file is\n%s\nand the job saw %q", size, got, tr.seen)
		}
		const redone = 5 // the frames before the last of a video that is named twice
		if left := strings.Count(want[size:], "\n"); tr.written > left+redone || left == 0 && tr.written > 0 {
			t.Fatalf("from byte %d it wrote %d records, with %d left", size, tr.written, left)
		}
	}
}

func TestResumeRefuses(t *testing.T) {
	for want, change := range map[string]func(*trial){
		`made with --conf "0.25", and this run has ""`: func(tr *trial) { tr.settings = nil },
		`made with head "", and this run has "x"`:      func(tr *trial) { tr.settings["head"] = "x" },
		"there is no out.jsonl.resume":                 func(*trial) { must(t, os.Remove("out.jsonl.resume")) },
		"is damaged":                                   func(*trial) { write(t, "out.jsonl.resume", "{") },
		"have schema 2":                                func(*trial) { write(t, "out.jsonl.resume", `{"schema":2}`) },
		"ortrun did not write":                         func(*trial) { write(t, resultsName, "hello\n") },
		`line 6: found "hello\n"`:                      func(*trial) { write(t, resultsName, read(t, resultsName)+"hello\n") },
		"cannot be read again":                         func(*trial) {},
	} {
		t.Chdir(t.TempDir())
		tr := newTrial("a", "b", "rtsp://camera")
		must(t, tr.run(t))
		change(tr)
		before := read(t, resultsName)
		if err := tr.run(t); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
		if read(t, resultsName) != before {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

// Without a versions file, an input counts as changed if it is newer than the results.
func TestAJobWithNoVersionsResumes(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"in/a.jpg", "in/b.jp2", "in/c.jpg", "in/d.jpg"} {
		write(t, name, "new")
	}
	line := func(source, text string) string {
		return `{"schema":1,"source":"` + filepath.ToSlash(source) + `","task":"text","text":"` + text + `","confidence":0}` + "\n"
	}
	write(t, resultsName, line("in/a.jpg", "old")+line("in/c.jpg", "old")+line("in/d.jpg", "old"))
	write(t, resultsName+".resume", `{"schema":1,"settings":{"--conf":"0.25"}}`)
	must(t, os.Chtimes("in/c.jpg", time.Time{}, time.Now().Add(time.Minute)))
	tr := newTrial("in")
	tr.settings["logits"] = "true"
	must(t, tr.run(t))
	want := line("in/a.jpg", "old") + line("in/b.jp2", "new") + line("in/c.jpg", "new") + line("in/d.jpg", "old")
	if got := strings.ReplaceAll(read(t, resultsName), `\\`, "/"); got != want {
		t.Errorf("the results are\n%s", got)
	}
}

func TestOneWriter(t *testing.T) {
	t.Chdir(t.TempDir())
	tr := newTrial("a")
	first := tr.journal()
	must(t, first.open(t.Context(), new(replace.Guard)))
	for _, tr.Resume = range []bool{false, true} {
		if err := tr.run(t); err == nil || !strings.Contains(err.Error(), "another ortrun is writing out.jsonl") {
			t.Errorf("the second writer: %v", err)
		}
	}
	first.release()
	must(t, tr.run(t))
}

func TestLongJobCanBeResumedUnasked(t *testing.T) {
	t.Chdir(t.TempDir())
	for i := range longJob + 5 {
		write(t, fmt.Sprintf("in/%03d.jpg", i), "")
	}
	plain := newTrial("in")
	plain.Resume, plain.stop, plain.kill = false, longJob+3, true
	if err := plain.run(t); !errors.Is(err, errInterrupted) {
		t.Fatal(err)
	}
	resumed := newTrial("in")
	if err := resumed.run(t); err != nil || resumed.written != 3 {
		t.Errorf("wrote %d records, %v", resumed.written, err)
	}
	plain.stop = 0
	if err := plain.run(t); err != nil || listing(t) != "in out.jsonl" {
		t.Errorf("a finished job leaves %s, %v", listing(t), err)
	}
}

func TestARunThatReadsNothingChangesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "in/a.jpg", "")
	tr := newTrial("in")
	must(t, tr.run(t))
	want, files := read(t, resultsName), listing(t)
	must(t, os.Remove("in/a.jpg"))
	tr.Prune = true
	for _, tr.Resume = range []bool{true, false} {
		must(t, tr.run(t))
		if read(t, resultsName) != want || listing(t) != files || !strings.Contains(fmt.Sprint(tr.notes), "left as it was") {
			t.Errorf("the results are %s, the folder holds %s, and the notes are %q", read(t, resultsName), listing(t), tr.notes)
		}
	}
}

// A library is a folder whose files are added, changed, removed and renamed.
type library struct {
	t       *rapid.T
	changes int
}

var libraryName = rapid.SampledFrom([]string{"in/a.jpg", "in/b.mp4", "in/c.jpg", "in/d/a.jpg", "in/d/e.mp4", "in/f.jpg", "in/g.mp4"})

// put gives every content a time of its own, which may be in the past, and only some a new size.
func (l *library) put(name string) {
	l.changes++
	write(l.t, name, fmt.Sprint(l.changes))
	days := rapid.IntRange(-9, 9).Draw(l.t, "age")
	must(l.t, os.Chtimes(name, time.Time{}, time.Unix(int64(1.7e9+days*86400+l.changes), 0)))
}

func (l *library) change() {
	name := libraryName.Draw(l.t, "name")
	switch rapid.IntRange(0, 3).Draw(l.t, "change") {
	case 0:
		_ = os.Remove(name) // it may not exist
	case 1:
		_ = os.Rename(name, libraryName.Draw(l.t, "new name"))
	default:
		l.put(name)
	}
}

func TestResumeFollowsAFolderThatChanges(outer *testing.T) {
	testenv.Check(outer, func(t *rapid.T) {
		outer.Chdir(outer.TempDir())
		l := &library{t: t}
		l.put("in/d/stays.jpg")
		tr := newTrial("in")
		for range rapid.IntRange(1, 6).Draw(t, "runs") {
			for range rapid.IntRange(0, 5).Draw(t, "changes") {
				l.change()
			}
			tr.failing = rapid.MapOf(libraryName, rapid.Just(true)).Draw(t, "failing")
			tr.RetryFailed, tr.Prune = rapid.Bool().Draw(t, "retry"), rapid.Bool().Draw(t, "prune")
			tr.stop, tr.kill = rapid.IntRange(0, 8).Draw(t, "stop"), rapid.Bool().Draw(t, "kill")
			if err := tr.run(outer); !errors.Is(err, errInterrupted) {
				must(t, err)
			}
		}
		fresh := newTrial("in")
		fresh.File, fresh.Resume = "fresh.jsonl", false
		must(t, fresh.run(outer))
		want := read(t, fresh.File)

		last := newTrial("in")
		last.RetryFailed = true
		must(t, last.run(outer))
		rest, isPrefix := strings.CutPrefix(read(t, resultsName), want)
		if !isPrefix || !slices.Equal(last.seen, fresh.seen) || (rest != "") != (last.notes != nil) {
			t.Fatalf("with the notes %q, the results are\n%s\nwant\n%s", last.notes, read(t, resultsName), want)
		}
		for rec, err := range result.ReadRecords(strings.NewReader(rest)) {
			if err != nil || exists(rec.Source) {
				t.Fatalf("after the records of a fresh run comes %v, %v", rec, err)
			}
		}

		last.Prune = true
		must(t, last.run(outer))
		if got := read(t, resultsName); got != want || last.written != 0 {
			t.Fatalf("with Prune it wrote %d records, and the results are\n%s", last.written, got)
		}
	})
}
