package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"ortrun/internal/analyze/tracks"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/testenv"
	"ortrun/internal/session/ortlib/ortlibtest"
)

func TestTracks(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	runScripts(t, "tracks", nil)
}

// ortrunCommand prepares the real program, offline and with an empty cache.
func ortrunCommand(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "ortrun", args...)
	cmd.Env = append(os.Environ(), "ORTRUN_ORT_LIB="+ortlibtest.Library(t), "ORTRUN_CACHE="+t.TempDir(), "ORTRUN_OFFLINE=1")
	return cmd
}

// pipeThrough runs the program on stdin, and returns its stdout.
func pipeThrough(t *testing.T, stdin []byte, args ...string) []byte {
	t.Helper()
	cmd := ortrunCommand(t, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestTwoCarsCrossEachWay(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	records := pipeThrough(t, nil, "infer", "--track", "-m", testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx"),
		testenv.Shared(t, "data", "video", "car-detection.mp4"))
	args := []string{"tracks", "-", "--json"}
	for row := 110.0; row <= 280; row += 0.25 {
		args = append(args,
			fmt.Sprintf("--line=level %g=0,%[1]g,768,%[1]g", row),
			fmt.Sprintf("--line=slanted %g=60,%[1]g,560,%g", row, 390-row),
			fmt.Sprintf("--line=beside %g=560,%[1]g,768,%[1]g", row))
	}
	var totals tracks.Totals
	if err := jsonread.Unmarshal(pipeThrough(t, records, args...), &totals); err != nil || len(totals.Lines) != len(args)-3 {
		t.Fatalf("%d lines, %v", len(totals.Lines), err)
	}
	for i, line := range totals.Lines {
		if want := []int{2, 2, 0}[i%3]; line.Forward != want || line.Backward != want {
			t.Errorf("%+v, want %d each way", line.Crossings, want)
		}
	}
}
