//go:build unix

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
)

// startCamera serves MJPEG of one photo. Each connection gets so many frames, and
// is then cut, or with cut false ended in good order.
func startCamera(t *testing.T, frames int, cut bool) (address string) {
	testenv.Program(t, "ffmpeg")
	photo, err := os.ReadFile(testenv.Root("testdata", "photos", "shapes.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "multipart/x-mixed-replace; boundary=frame")
		for range frames {
			fmt.Fprintf(w, "--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n", len(photo), photo)
		}
		w.(http.Flusher).Flush()
		if cut {
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("no_proxy", "*")
	return server.URL
}

func TestAStreamThatIsCutThreeTimesGivesUnbrokenRecords(t *testing.T) {
	const perConnection = 5
	address := startCamera(t, perConnection, true)
	saved := t.TempDir()
	cmd := ortrunCommand(t, "infer", "-m", "demo", address, "--track", "--reconnect", "--save", saved)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var records []*result.Record
	for rec, err := range result.ReadRecords(stdout) {
		if err != nil || rec.Error != "" {
			t.Fatal(rec, err)
		}
		records = append(records, rec)
		if len(records) == 4*perConnection {
			_ = cmd.Process.Signal(syscall.SIGTERM) // the exit code shows that it arrived
		}
	}
	_ = cmd.Wait() // likewise
	if cmd.ProcessState.ExitCode() != 143 || len(records) < 4*perConnection || strings.Count(stderr.String(), "the stream goes on") < 3 {
		t.Fatalf("%v after %d records:\n%s", cmd.ProcessState, len(records), &stderr)
	}

	connectionOf := map[int]int{} // by track id
	for i, rec := range records {
		if rec.Frame.Index != i || i > 0 && rec.Frame.Time <= records[i-1].Frame.Time || len(rec.Detections) == 0 {
			t.Fatalf("record %d is frame %v, with %d detections", i, *rec.Frame, len(rec.Detections))
		}
		for _, d := range rec.Detections {
			if first, known := connectionOf[d.TrackID]; d.TrackID == 0 || known && first != i/perConnection {
				t.Fatalf("frame %d has the id %d", i, d.TrackID)
			}
			connectionOf[d.TrackID] = i / perConnection
		}
	}
	if videos, _ := filepath.Glob(filepath.Join(saved, "*.mp4")); len(videos) != 1 {
		t.Errorf("the saved videos are %v", videos)
	}
}

func TestEveryFrameIsAnsweredOrCountedAsDropped(t *testing.T) {
	const frames = 60
	address := startCamera(t, frames, false)
	cmd := ortrunCommand(t, "infer", "-m", "demo", address, "--drop-frames")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	want := fmt.Sprintf("dropped %d of %d frames", frames-bytes.Count(out, []byte("\n")), frames)
	if err != nil || !strings.Contains(stderr.String(), want) || !bytes.Contains(out, fmt.Appendf(nil, `"frame":%d,`, frames-1)) {
		t.Errorf("got %v and %q, want %q and the last frame's record", err, &stderr, want)
	}
}
