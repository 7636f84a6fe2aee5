package video

import (
	"errors"
	"image"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
)

// inTurn gives each request to the next handler, and those after the last get status 503.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var requests atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if n := int(requests.Add(1)); n <= len(handlers) {
			handlers[n-1](w, r)
			return
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

func openCamera(t *testing.T, c *Camera, address string, stride int) Frames {
	t.Helper()
	testenv.Program(t, "ffmpeg")
	c.Note = func(message string) { t.Log(message) }
	frames, err := c.Open(t.Context(), address, Options{Stride: stride})
	check(t, err)
	t.Cleanup(frames.Close)
	return frames
}

func TestConnectionsAreJoinedIntoOneVideo(t *testing.T) {
	large, small := content(t, clip+"-frames:v 6", "a.mjpeg"), content(t, clip+"-frames:v 6 -s 48x32", "a.mjpeg")
	busy := inTurn()
	// A refused request is made twice, the second time by ffmpeg.
	address := serve(t, inTurn(busy, busy, chunked(large, true), chunked(small, false), busy, busy, chunked(large, true)))
	frames := openCamera(t, &Camera{Reconnect: true}, address, 2)
	var img imageio.Image
	last := -1.0
	for i := range 9 {
		frame, err := frames.Next(&img)
		check(t, err)
		if frame.Index != 2*i || frames.Connection() != i/3 || img.Size() != image.Pt(96, 64) {
			t.Errorf("frame %d is %v, of %v and connection %d", i, frame, img.Size(), frames.Connection())
		}
		afterOutage := i > 0 && i%3 == 0
		if frame.Time <= last || afterOutage && frame.Time < last+firstBackOff.Seconds() {
			t.Errorf("frame %d is at %g s, after one at %g s", i, frame.Time, last)
		}
		last = frame.Time
	}
}

func TestReconnectingGivesUpAfterItsTimeout(t *testing.T) {
	frames := openCamera(t, &Camera{Reconnect: true, Timeout: time.Second}, serve(t, inTurn()), 1)
	if _, err := frames.Next(new(imageio.Image)); err == nil || !strings.Contains(err.Error(), "gave up after 1s") {
		t.Error(err)
	}
}

func TestAFileOnAServerIsNotPlayedForEver(t *testing.T) {
	path := generate(t, clip, "a.mp4")
	address := serve(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) })
	frames := openCamera(t, &Camera{Reconnect: true}, address, 1)
	for range 30 {
		_, err := frames.Next(new(imageio.Image))
		check(t, err)
	}
	if _, err := frames.Next(new(imageio.Image)); !errors.Is(err, io.EOF) {
		t.Errorf("after the last frame: %v", err)
	}
}

func TestASlowReaderGetsTheNewestFrame(t *testing.T) {
	address := serve(t, chunked(content(t, clip, "a.mjpeg"), false))
	all := readAll(openStream(t.Context(), address, 1))
	all.want(t, 30)

	camera := &Camera{DropFrames: true}
	frames := openCamera(t, camera, address, 1)
	for _, dropped := camera.Counts(); dropped < 29; _, dropped = camera.Counts() {
		time.Sleep(time.Millisecond)
	}
	var img imageio.Image
	frame, err := frames.Next(&img)
	check(t, err)
	if frame != all.frames[29] || string(img.Pix) != string(all.pictures[29].Pix) {
		t.Errorf("got frame %v, or the pixels of another, want %v", frame, all.frames[29])
	}
	_, err = frames.Next(&img)
	if received, dropped := camera.Counts(); !errors.Is(err, io.EOF) || received != 30 || dropped != 29 {
		t.Errorf("%d of %d were dropped, and then came %v", dropped, received, err)
	}
}
