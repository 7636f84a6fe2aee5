package report

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

func jobOptions(args ...string) Options {
	settings := func() (map[string]string, error) { return map[string]string{"conf": "0.25"}, nil }
	return Options{Format: JSONL, File: "out.jsonl", Resume: true, Inputs: source.Options{Args: args}, Model: Model{Settings: settings}}
}

// answers stands in for the model: a video has three frames, and bad.mp4 then fails.
func answers(item source.Item) (records []*result.Record) {
	if item.Err != nil {
		return []*result.Record{{Source: item.Name, Error: item.Err.Error()}}
	}
	if !item.Video {
		return []*result.Record{record(item.Name)}
	}
	for i := range 3 {
		records = append(records, record(item.Name))
		records[i].Frame = &result.Frame{Index: 2 * i}
	}
	if item.Name == "bad.mp4" {
		records = append(records, &result.Record{Source: item.Name, Error: "cut off"})
	}
	return records
}

// runJob returns a line for each record that was replayed or written.
func runJob(t *testing.T, opts Options) (seen []string, written int, err error) {
	out, err := Open(opts)
	if err != nil {
		return nil, 0, err
	}
	see := func(rec *result.Record) { seen = append(seen, fmt.Sprint([]rune(rec.Source), rec.Frame, rec.Error)) }
	items, err := out.Remaining(t.Context(), func(rec *result.Record) error { see(rec); return nil })
	if err != nil {
		return nil, 0, errors.Join(err, out.Close(false))
	}
	for item := range items {
		for _, rec := range answers(item) {
			see(rec)
			must(t, out.Write(rec))
			written++
		}
	}
	return seen, written, out.Close(true)
}

func TestResumeFromEveryLine(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a.jpg", "v.mp4", "bad.mp4"} {
		write(t, name, "")
	}
	opts := jobOptions("a.jpg", "a.jpg", "v.mp4", "v.mp4", "gone.mp4", "bad.mp4", "bad.mp4", "caf\xe9\xe9.jpg", "v.mp4", "a.jpg")
	wantSeen, _, err := runJob(t, opts)
	must(t, err)
	want := read(t, "out.jsonl")
	for size := range len(want) + 1 {
		if size > 0 && !strings.Contains(want[max(size-2, 0):min(size+1, len(want))], "\n") {
			continue // the middle of a line is like its second byte
		}
		write(t, "out.jsonl", want[:size])
		seen, written, err := runJob(t, opts)
		must(t, err)
		if got := read(t, "out.jsonl"); got != want || !slices.Equal(seen, wantSeen) {
			t.Fatalf("from byte %d the file is\n%s\nand the job saw %q", size, got, seen)
		}
		if left := strings.Count(want[size:], "\n"); written > left+3 {
			t.Fatalf("from byte %d it wrote %d records, with %d left: more than a video's were done again", size, written, left)
		}
	}
	if got := list(t, "."); got != "a.jpg bad.mp4 out.jsonl out.jsonl.resume v.mp4" {
		t.Errorf("the folder holds %s", got)
	}
}

func TestResumeRefuses(t *testing.T) {
	for want, change := range map[string]func(*Options){
		`made with conf "0.25", and this run has ""`: func(o *Options) {
			o.Model.Settings = func() (map[string]string, error) { return nil, nil }
		},
		`shard "0/1", and this run has "1/2"`:                  func(o *Options) { o.Inputs.Shard = source.Shard{Index: 1, Count: 2} },
		`save-txt "", and this run has "labels"`:               func(o *Options) { o.Labels = "./labels/" },
		"line 2 is the record of b, but the next input is new": func(o *Options) { o.Inputs.Args = []string{"a", "new", "b"} },
		"line 2 is the record of b, and the inputs end":        func(o *Options) { o.Inputs.Args = []string{"a"} },
		"there is no out.jsonl.resume":                         func(*Options) { must(t, os.Remove("out.jsonl.resume")) },
		"is damaged":                                           func(*Options) { write(t, "out.jsonl.resume", "{") },
		"have schema 2":                                        func(*Options) { write(t, "out.jsonl.resume", `{"schema":2}`) },
		`line 1: found "hello\n"`:                              func(*Options) { write(t, "out.jsonl", "hello\n") },
		"cannot be read again":                                 func(*Options) {},
	} {
		t.Chdir(t.TempDir())
		opts := jobOptions("a", "b", "rtsp://camera")
		_, _, err := runJob(t, opts)
		must(t, err)
		change(&opts)
		before := read(t, "out.jsonl")
		_, _, err = runJob(t, opts)
		wantError(t, err, want)
		if read(t, "out.jsonl") != before {
			t.Errorf("%s: the file was changed", want)
		}
	}
}

// This is what the first release stores.
func TestSettingsOfSchema1(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "out.jsonl", `{"schema":1,"source":"a","error":"x"}`+"\n")
	write(t, "out.jsonl.resume", `{"schema":1,"settings":{"conf":"0.25","--shard":"0/1"}}`)
	if _, written, err := runJob(t, jobOptions("a", "b")); err != nil || written != 1 {
		t.Errorf("wrote %d records, %v", written, err)
	}
}

func TestOneWriter(t *testing.T) {
	t.Chdir(t.TempDir())
	opts := jobOptions("a")
	first, err := Open(opts)
	must(t, err)
	must(t, first.Write(record("a")))
	for _, opts.Resume = range []bool{false, true} {
		_, err = Open(opts)
		wantError(t, err, "another ortrun is writing out.jsonl")
	}
	must(t, first.Close(false))
	if _, written, err := runJob(t, opts); err != nil || written != 0 {
		t.Errorf("after the first writer: wrote %d records, %v", written, err)
	}
}

func TestLongJobCanBeResumedUnasked(t *testing.T) {
	t.Chdir(t.TempDir())
	opts := jobOptions(slices.Repeat([]string{"a"}, longJob+1)...)
	plain := opts
	plain.Resume = false
	out, err := Open(plain)
	must(t, err)
	for range longJob {
		must(t, out.Write(record("a")))
	}
	must(t, out.Close(false))
	if _, written, err := runJob(t, opts); err != nil || written != 1 {
		t.Errorf("wrote %d records, %v", written, err)
	}
	if _, _, err := runJob(t, plain); err != nil || list(t, ".") != "out.jsonl" {
		t.Errorf("a finished job leaves %s, %v", list(t, "."), err)
	}
}
