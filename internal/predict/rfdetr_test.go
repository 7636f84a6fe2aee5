package predict

import (
	"image"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/result"
)

// rfdetr has three queries. The second finds nothing. last is its third output, of 2x4 planes.
func rfdetr(t *testing.T, last string) string {
	g := newGraph()
	nothing := slices.Repeat([]float32{-1}, 8)
	planes := slices.Concat(nothing, slices.Repeat([]float32{1}, 8), []float32{-3, 1, -1, -1, -3, 1, -1, -1})
	return g.gives(g.layer(3, []float32{0.1, 0.1, 0.1, 0.1}, nil), "dets", onnx.Float32, 1, 3, 4).
		gives(g.layer(3, []float32{-9, -9}, map[int][]float32{0: {1, -9}, 2: {-9, 2}}), "labels", onnx.Float32, 1, 3, 2).
		gives(g.constant(planes, 1, 3, 2, 4), last, onnx.Float32, 1, 3, 2, 4).Save(t)
}

func TestRFDETRsMasks(t *testing.T) {
	p, found := detect(t, rfdetr(t, "masks"), family.Overrides{})
	if p.Spec.Task != result.Segment || len(found) != 2 {
		t.Fatalf("the task is %s, and it found %+v", p.Spec.Task, found)
	}
	// The cells' centres are at x = 16, 48 and 80, so the logit crosses 0 at 40 and at 64.
	// That is outside the box, which does not matter to RF-DETR.
	if got, want := found[0].Mask, image.Rect(40, 0, 64, 64); got.Pixels.Bounds() != want || got.Area != 24*64 {
		t.Errorf("the mask has %d pixels in %v, want all of %v", got.Area, got.Pixels.Bounds(), want)
	}
	if got := found[1].Mask; got == nil || got.Area != 0 {
		t.Errorf("got %+v, want an empty mask", got)
	}
}

func TestRFDETRsKeypointsGetAWarning(t *testing.T) {
	p, found := detect(t, rfdetr(t, "keypoints"), family.Overrides{})
	if notes := strings.Join(p.Spec.Notes, "\n"); p.Spec.Task != result.Detect || len(found) != 2 || !strings.Contains(notes, "keypoints") {
		t.Errorf("the task is %s, with %d detections and the notes %q", p.Spec.Task, len(found), notes)
	}
}
