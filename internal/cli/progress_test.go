package cli

import (
	"strings"
	"testing"
	"time"
)

func TestProgressLine(t *testing.T) {
	for want, bar := range map[string]*progressBar{
		"m.onnx  █████░░░░░░░░░░░░░░░  3.0/12.0 MB  1.5/s  6s left":   {label: "m.onnx", unit: "bytes", done: 3e6, total: 12e6},
		"長い名前の  █████░░░░░░░░░░░░░░░  30/120 frames  15.0/s  6s left": {label: "長い名前の動画.mp4", unit: "frames", done: 30, total: 120},
		"7 images  3.5/s": {unit: "images", done: 7},
		"9 images  4.5/s": {unit: "images", done: 9, total: 8},
		"0 images  0.0/s": {unit: "images", total: 8},
	} {
		bar.columns = 66
		if got := bar.line(2 * time.Second); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestProgressDrawsOnlyWhenDue(t *testing.T) {
	var screen strings.Builder
	piped := (&app{stderr: &screen}).progress("", 2, "images")
	piped.Add(1)
	piped.Clear()
	bar := &progressBar{terminal: &screen, columns: 9, unit: "images", next: time.Now().Add(time.Hour)}
	bar.Add(1)
	bar.Clear()
	if screen.Len() != 0 {
		t.Fatalf("a pipe, or quick work, got %q", screen.String())
	}
	bar.next = time.Time{}
	bar.Add(1)
	bar.Clear()
	if want := "\r2 images\x1b[K\r\x1b[K"; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}
