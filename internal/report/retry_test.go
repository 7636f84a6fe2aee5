package report

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

var errInterrupted = errors.New("interrupted")

// attempt runs a job in which the inputs in failing fail, a video after its first
// frame, and which is interrupted after so many records.
func attempt(t *testing.T, opts Options, failing map[string]bool, records int) error {
	out, err := Open(opts)
	must(t, err)
	write := func(items iter.Seq[source.Item]) error {
		for item := range items {
			all := answers(item)
			if failing[item.Name] {
				all = append(all[:len(all)/2], &result.Record{Source: item.Name, Error: "the mount has gone"})
			}
			for _, rec := range all {
				if records == 0 {
					return errInterrupted
				}
				records--
				must(t, out.Write(rec))
			}
		}
		return nil
	}
	remaining, err := out.Remaining(t.Context(), func(*result.Record) error { return nil })
	if err == nil {
		err = out.FillGaps(write)
	}
	if err == nil {
		err = write(remaining)
	}
	return errors.Join(err, out.Close(err == nil))
}

func TestRetriesEndInTheBytesOfAnUnbrokenRun(outer *testing.T) {
	const all = -1
	outer.Chdir(outer.TempDir())
	testenv.Check(outer, func(t *rapid.T) {
		var names []string
		for i, ext := range rapid.SliceOfN(rapid.SampledFrom([]string{".jpg", ".mp4"}), 1, 8).Draw(t, "inputs") {
			names = append(names, fmt.Sprint(i, ext))
			write(outer, names[i], "")
		}
		opts := jobOptions(names...)
		must(outer, attempt(outer, opts, nil, all))
		want := read(outer, opts.File)
		must(outer, os.Remove(opts.File))

		for range rapid.IntRange(1, 4).Draw(t, "attempts") {
			opts.RetryFailed = rapid.Bool().Draw(t, "retry")
			failing := rapid.MapOf(rapid.SampledFrom(names), rapid.Just(true)).Draw(t, "failing")
			if err := attempt(outer, opts, failing, rapid.IntRange(all, 12).Draw(t, "records")); err != nil && !errors.Is(err, errInterrupted) {
				t.Fatal(err)
			}
		}
		opts.RetryFailed = true
		err := attempt(outer, opts, nil, all)
		got := read(outer, opts.File)
		must(outer, os.Remove(opts.File))
		if err != nil || got != want {
			t.Fatalf("%v: the file is\n%s\nwant\n%s", err, got, want)
		}
	})
}

// The first release passed over JPEG 2000 files, and spelt every byte that is not UTF-8 alike.
func TestAnOlderJobResumes(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"in/a.jpg", "in/b.jp2", "in/c.jpg"} {
		write(t, name, "")
	}
	opts := jobOptions("in", "x\xe8.jpg", "x\xe9.jpg")
	line := func(source string) string { return `{"schema":1,"source":"` + source + `","error":"old"}` + "\n" }
	if runtime.GOOS == "windows" {
		testenv.NotApplicable(t, "names are bytes only on Unix")
	}
	write(t, opts.File, line("in/a.jpg")+line("in/c.jpg")+line(`x\ufffd.jpg`))
	write(t, opts.File+".resume", `{"schema":1,"settings":{"conf":"0.25","--shard":"0/1"}}`)
	must(t, attempt(t, opts, nil, -1))
	var sources []string
	for rec, err := range result.ReadRecords(strings.NewReader(read(t, opts.File))) {
		must(t, err)
		sources = append(sources, rec.Source)
	}
	if want := []string{"in/a.jpg", "in/b.jp2", "in/c.jpg", "x\ufffd.jpg", "x\xe9.jpg"}; !slices.Equal(sources, want) {
		t.Errorf("the sources are %q, want %q", sources, want)
	}
}
