package main

import (
	"bytes"
	"image"
	"image/color"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
)

func TestThen(t *testing.T) { runScripts(t, "then", shapesProject) }

// inferOne runs infer on one picture, and returns its record.
func inferOne(t *testing.T, args ...string) *result.Record {
	t.Helper()
	output := pipeThrough(t, nil, append([]string{"infer"}, args...)...)
	for rec, err := range result.ReadRecords(bytes.NewReader(output)) {
		if err != nil {
			t.Fatal(err)
		}
		return rec
	}
	t.Fatal("there is no record")
	return nil
}

// The same detector, run on a crop, finds the same shape in the same place.
func TestASecondModelAnswersInThePhotosPixels(t *testing.T) {
	rec := inferOne(t, "-m", "demo", "--then", "demo", "--then-margin", "0.3", testenv.Root("testdata", "photos", "shapes.jpg"))
	if len(rec.Detections) != 6 {
		t.Fatalf("%d shapes, want 6", len(rec.Detections))
	}
	for _, first := range rec.Detections {
		found := first.Then.Detections
		if len(found) != 1 || found[0].Class != first.Class || found[0].Box.IoU(first.Box) < 0.85 {
			t.Errorf("the crop of the %s at %v gives %+v", first.Name, first.Box, found)
		}
	}
}

var labelLines = []struct {
	text    string
	degrees float64
}{{"Fragile", 0}, {"Batch 20417", 12}, {"Keep dry", -18}, {"Weight 38 kg", 0}}

// drawLabel saves a picture of labelLines.
func drawLabel(path string) error {
	typeface, err := opentype.Parse(goregular.TTF)
	if err != nil {
		return err
	}
	face, err := opentype.NewFace(typeface, &opentype.FaceOptions{Size: 36, DPI: 72})
	if err != nil {
		return err
	}
	page := imaging.New(736, 736, color.White)
	for i, line := range labelLines {
		strip := imaging.New(300, 60, color.White)
		pen := font.Drawer{Dst: strip, Src: image.Black, Face: face, Dot: fixed.P(10, 42)}
		pen.DrawString(line.text)
		page = imaging.Paste(page, imaging.Rotate(strip, line.degrees, color.White), image.Pt(200, 30+170*i))
	}
	return imaging.Save(page, path)
}

func TestPPOCRReadsTiltedLinesWithNoOtherFlag(t *testing.T) {
	zoo := testenv.Shared(t, "data", "zoo")
	page := filepath.Join(t.TempDir(), "label.png")
	if err := drawLabel(page); err != nil {
		t.Fatal(err)
	}
	// The recogniser is unsure of spaces, in Python too.
	var want []string
	for _, line := range labelLines {
		want = append(want, strings.ReplaceAll(line.text, " ", ""))
	}
	slices.Sort(want)
	for _, flags := range [][]string{nil, {"--batch", "4"}} {
		args := append([]string{"-m", filepath.Join(zoo, "ppocrv4_det.onnx"), "--then", filepath.Join(zoo, "ppocrv4_rec.onnx"), page}, flags...)
		var got []string
		for _, d := range inferOne(t, args...).Detections {
			got = append(got, strings.ReplaceAll(d.Then.Text.Text, " ", ""))
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q:\n%s", flags, diff)
		}
	}
}
