package main

import (
	"bytes"
	"fmt"
	"image"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/session/ortlib/ortlibtest"
)

func TestVideo(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	camera := httptest.NewServer(http.FileServer(http.Dir(testenv.Root("testdata", "photos"))))
	t.Cleanup(camera.Close)
	runScripts(t, "video", func(env *testscript.Env) error {
		env.Setenv("SNAPSHOT", camera.URL+"/shapes.jpg")
		return nil
	})
}

// yoloxRecords runs the fastest real detector.
func yoloxRecords(t *testing.T, args ...string) (records []result.Record) {
	model := testenv.Shared(t, "data", "models", "yolox_nano.onnx")
	cmd := exec.CommandContext(t.Context(), "ortrun", append([]string{"infer", "-m", model}, args...)...)
	cmd.Env = append(os.Environ(), "ORTRUN_ORT_LIB="+ortlibtest.Library(t), "ORTRUN_CACHE="+t.TempDir(), "ORTRUN_OFFLINE=1")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		var rec result.Record
		if err := rec.UnmarshalJSON([]byte(line)); err != nil {
			t.Fatal(err)
		}
		records = append(records, rec)
	}
	return records
}

// Seen from above, the cars are taken for all sorts of things, so each is known
// by when and where it drives.
func TestEachCarKeepsItsID(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	records := yoloxRecords(t, "--track", testenv.Shared(t, "data", "video", "car-detection.mp4"))
	if len(records) != 377 {
		t.Fatalf("%d records, want 377", len(records))
	}
	for i, rec := range records {
		if rec.Frame.Index != i || math.Abs(rec.Frame.Time-float64(i)/12.5) > 1e-3 {
			t.Fatalf("record %d is frame %v", i, *rec.Frame)
		}
	}
	var ids []int
	for _, car := range []struct {
		first, last int     // frames
		left, right float64 // its lane
	}{{55, 106, 270, 490}, {182, 229, 60, 270}, {188, 238, 300, 505}, {315, 348, 110, 330}} {
		sightings := map[int]int{}
		for _, rec := range records[car.first : car.last+1] {
			for _, d := range rec.Detections {
				if x := d.Box.Centre().X; d.TrackID != 0 && x > car.left && x < car.right {
					sightings[d.TrackID]++
				}
			}
		}
		for id, n := range sightings {
			ids = append(ids, id)
			if len(sightings) > 1 || 3*n < 2*(car.last-car.first) {
				t.Errorf("the car of frames %d to %d has ids and sightings %v", car.first, car.last, sightings)
			}
		}
	}
	slices.Sort(ids)
	if len(slices.Compact(ids)) != 4 {
		t.Errorf("the four cars have the ids %v", ids)
	}
}

// A photo is stored in each of EXIF's eight ways, and so compressed anew.
func TestOrientationsGiveTheSameDetections(t *testing.T) {
	photo, err := imaging.Open(testenv.Root("testdata", "photos", "chelsea.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for i, store := range []func(image.Image) *image.NRGBA{
		imaging.Clone, imaging.FlipH, imaging.Rotate180, imaging.FlipV, imaging.Transpose, imaging.Rotate90, imaging.Transverse, imaging.Rotate270,
	} {
		var file bytes.Buffer
		if err := imaging.Encode(&file, store(photo), imaging.JPEG); err != nil {
			t.Fatal(err)
		}
		exif := fmt.Appendf(nil, "\xff\xe1\x00\x1eExif\x00\x00II*\x00\x08\x00\x00\x00\x01\x00\x12\x01\x03\x00\x01\x00\x00\x00%c\x00\x00\x00", i+1)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i+1, ".jpg")), slices.Insert(file.Bytes(), 2, exif...), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	records := yoloxRecords(t, dir)
	if len(records) != 8 || len(records[0].Detections) == 0 || records[0].Detections[0].Confidence < 0.5 {
		t.Fatalf("records %v", records)
	}
	const threshold, drift = 0.25, 0.05 // what drifts below the threshold may go
	lacks := func(from, in result.Record) bool {
		return slices.ContainsFunc(from.Detections, func(a result.Detection) bool {
			return a.Confidence > threshold+drift && !slices.ContainsFunc(in.Detections, func(b result.Detection) bool {
				return a.Class == b.Class && a.Box.IoU(b.Box) > 0.95 && math.Abs(a.Confidence-b.Confidence) < drift
			})
		})
	}
	for _, rec := range records {
		if rec.Size() != photo.Bounds().Size() || lacks(rec, records[0]) || lacks(records[0], rec) {
			t.Errorf("%s of %v has %v, want %v", rec.Source, rec.Size(), rec.Detections, records[0].Detections)
		}
	}
}
