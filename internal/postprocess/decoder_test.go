package postprocess

import (
	"image"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// same is the transform of a photo that is already the input.
var same = geom.Transform{Photo: image.Pt(64, 64), Input: image.Pt(64, 64), Content: image.Rect(0, 0, 64, 64), Exact: geom.Box{X2: 64, Y2: 64}}

func tableOf(rows [][]float32, fieldsFirst bool) *tensor.Tensor {
	t, _ := tensor.From(slices.Concat(rows...), 1, len(rows), len(rows[0]))
	if fieldsFirst {
		t, _ = t.Permute(0, 2, 1)
	}
	return t.Contiguous()
}

// headOf returns a detector's head whose outputs hold these rows.
func headOf(t rapid.TB, decoding Decoding, rows ...string) Head {
	decoding.Layout = make(Layout, len(rows))
	for i, row := range rows {
		if err := decoding.Layout[i].UnmarshalText([]byte(row)); err != nil {
			t.Fatal(err)
		}
	}
	if err := decoding.Check(); err != nil {
		t.Fatal(err)
	}
	head := Head{Task: result.Detect, Decoding: decoding, Extra: decoding.Layout.Extra().Width}
	head.Outputs.Prototypes = decoding.Layout.Holder(PartPrototypes)
	return head
}

func decode(head Head, opts Options, outputs ...*tensor.Tensor) (found []result.Detection, warnings []Warning, err error) {
	var rec result.Record
	err = NewDecoder(head, nil, opts, func(t Warning) { warnings = append(warnings, t) }).Decode(&rec, outputs, 0, same)
	return rec.Detections, slices.Compact(warnings), err
}

// plainDense is the textbook decoding: threshold everything, then take the best
// box and strike out its overlaps until none is left.
func plainDense(rows [][]float32, head Head, o Options) []result.Detection {
	var left []result.Detection
	for _, row := range rows {
		scores := slices.Clone(row[len(row)-head.Layout.Width(PartClasses):])
		for class := range scores {
			if head.Layout.Width(PartObjectness) > 0 {
				scores[class] *= row[4]
			}
		}
		for class, score := range scores {
			if (o.MultiLabel || class == slices.Index(scores, slices.Max(scores))) && score > float32(o.Threshold(class)) &&
				(o.Classes == nil || slices.Contains(o.Classes, class)) {
				box := geom.Centred(float64(row[0]), float64(row[1]), float64(row[2]), float64(row[3]))
				left = append(left, result.Detection{Label: result.Label{Name: string(rune('0' + class)), Class: class, Confidence: float64(score)}, Box: box})
			}
		}
	}
	kept := []result.Detection{}
	for len(left) > 0 && len(kept) < o.MaxDet {
		at := 0
		for i, d := range left {
			if d.Confidence > left[at].Confidence {
				at = i
			}
		}
		best := left[at]
		left = slices.DeleteFunc(slices.Delete(left, at, at+1), func(d result.Detection) bool {
			return (o.Agnostic || d.Class == best.Class) && d.Box.IoU(best.Box) > o.IoU
		})
		best.Box = best.Box.Clip(same.Photo)
		kept = append(kept, best)
	}
	return kept
}

func TestDenseEqualsThePlainDecoding(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		row := rapid.StringMatching(`box (objectness )?classes:[1-9]`).Draw(t, "row")
		head := headOf(t, Decoding{FieldsFirst: rapid.Bool().Draw(t, "first")}, row)
		tenths := rapid.Map(rapid.IntRange(0, 10), func(n int) float64 { return float64(n) / 10 }) // so that ties are common
		opts := Options{
			Conf: tenths.Draw(t, "conf"), ClassConf: map[int]float64{1: tenths.Draw(t, "conf1")}, IoU: tenths.Draw(t, "iou"),
			Agnostic: rapid.Bool().Draw(t, "agnostic"), MultiLabel: rapid.Bool().Draw(t, "multi"), MaxDet: rapid.IntRange(1, 40).Draw(t, "max"),
			Classes: rapid.SampledFrom([][]int{nil, {0, 2}}).Draw(t, "only"),
		}
		rows := make([][]float32, rapid.IntRange(1, 90).Draw(t, "rows"))
		for i := range rows {
			for range 4 {
				rows[i] = append(rows[i], float32(rapid.IntRange(4, 60).Draw(t, "box")))
			}
			for range head.Layout[0].Width() - 4 {
				rows[i] = append(rows[i], float32(tenths.Draw(t, "score")))
			}
		}
		got, _, err := decode(head, opts, tableOf(rows, head.FieldsFirst))
		if diff := cmp.Diff(plainDense(rows, head, opts), got); diff != "" || err != nil {
			t.Fatal(err, diff)
		}
	})
}

func TestWarningsAndMisreadings(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	dense := headOf(t, Decoding{}, "box classes:2")
	rows := headOf(t, Decoding{Coding: Corners, Selection: EachRow}, "box score class")
	suppressed := rows
	suppressed.Suppressed = true
	good := []float32{9, 9, 20, 20, 0.9, 0}
	for name, c := range map[string]struct {
		head     Head
		rows     [][]float32
		found    int
		warnings []Warning
		err      string
	}{
		"zero scores":            {dense, [][]float32{{9, 9, 4, 4, 0, 0}}, 0, []Warning{ZeroScores}, ""},
		"zero scores end to end": {rows, [][]float32{{9, 9, 4, 4, 0, 0}}, 0, []Warning{ZeroScores}, ""},
		"padding after NMS":      {suppressed, [][]float32{{0, 0, 0, 0, 0, 0}}, 0, nil, ""},
		"nothing there":          {dense, [][]float32{{9, 9, 4, 4, 1e-9, 0}}, 0, nil, ""},
		"NaN score":              {dense, [][]float32{{9, 9, 4, 4, 0.1, nan}, good}, 1, nil, "NaN or infinity"},
		"NaN box":                {dense, [][]float32{{nan, 9, 4, 4, 0.8, 0}, good}, 1, nil, "NaN or infinity"},
		"infinite score":         {rows, [][]float32{{1, 1, 4, 4, inf, 0}, good}, 1, nil, "NaN or infinity"},
		"boxes in 0..1":          {dense, [][]float32{{0.5, 0.5, 0.2, 0.2, 0.9, 0}}, 1, []Warning{UnitBoxes}, ""},
		"logits":                 {dense, [][]float32{{9, 9, 4, 4, 7, -3}}, 0, nil, "found 7 where a confidence"},
		"class before score":     {rows, [][]float32{{1, 1, 9, 9, 1, 0.9}}, 0, nil, "found 0.9 where a class number"},
		"other width":            {dense, [][]float32{{1, 1, 9, 9, 1}}, 0, nil, "expected rows of 6 values"},
	} {
		for _, fieldsFirst := range []bool{false, true} {
			found, warnings, err := decode(c.head, Defaults(), tableOf(c.rows, fieldsFirst))
			if len(found) != c.found || !slices.Equal(warnings, c.warnings) || (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
				t.Errorf("%s: %d found, warnings %q, error %v", name, len(found), warnings, err)
			}
		}
	}
}

func TestRotatedBoxFallsToOneThatFell(t *testing.T) {
	rows := [][]float32{{20, 20, 20, 8, 0.9, 0}, {23, 20, 20, 8, 0.8, 0}, {26, 20, 20, 8, 0.7, 0}, {20, 20, 20, 8, 0.6, math.Pi / 2}}
	head := headOf(t, Decoding{}, "box classes:1 angle")
	head.Task = result.OBB
	found, _, err := decode(head, Defaults(), tableOf(rows, true))
	if err != nil || len(found) != 2 || float32(found[1].Confidence) != 0.6 {
		t.Fatalf("found %+v, %v; want the best and the one across it", found, err)
	}
}

func TestAMaskStaysInPlaceUnderACrop(t *testing.T) {
	plane := slices.Repeat([]float32{-1}, 16*16)
	for cell := range plane {
		if cell%16 < 4 {
			plane[cell] = 1
		}
	}
	prototypes, _ := tensor.From(plane, 1, 1, 16, 16)
	outputs := []*tensor.Tensor{tableOf([][]float32{{32, 32, 64, 64, 0.9, 1}}, false), prototypes}
	head := headOf(t, Decoding{}, "box classes:1 mask:1", "prototypes")
	head.Task = result.Segment
	middle := geom.Transform{Photo: image.Pt(192, 64), Input: image.Pt(64, 64), Content: image.Rect(-64, 0, 128, 64), Exact: geom.Box{X1: -64, X2: 128, Y2: 64}}

	var rec result.Record
	err := NewDecoder(head, nil, Defaults(), nil).Decode(&rec, outputs, 0, middle)
	if err != nil || len(rec.Detections) != 1 || rec.Detections[0].Mask.Area != 16*64 || rec.Detections[0].Mask.Pixels.Alpha().AlphaAt(79, 9).A == 0 {
		t.Fatalf("found %+v, %v; want the left quarter of the middle", rec.Detections, err)
	}
}

func TestFirstAbove(t *testing.T) {
	available := vector
	defer func() { vector = available }()
	testenv.Check(t, func(t *rapid.T) {
		vector = available && rapid.Bool().Draw(t, "vector")
		values := make([]float32, rapid.IntRange(0, 200).Draw(t, "n"))
		for i := range values {
			values[i] = 0.5
		}
		want := rapid.IntRange(0, len(values)).Draw(t, "at")
		for i := want; i < len(values); i += 7 {
			values[i] = rapid.SampledFrom([]float32{0.50001, float32(math.NaN())}).Draw(t, "value")
		}
		if got := firstAbove(values, 0.5); got != want {
			t.Fatalf("got %d", got)
		}
	})
}

func BenchmarkDense(b *testing.B) {
	scores := make([]float32, 84*8400)
	for i := range scores {
		scores[i] = 0.001
		if i < 4*8400 {
			scores[i] = float32(i % 61)
		} else if i%9973 == 0 {
			scores[i] = 0.5
		}
	}
	output, _ := tensor.From(scores, 1, 84, 8400)
	d := NewDecoder(headOf(b, Decoding{}, "box classes:80"), nil, Defaults(), func(Warning) {})
	b.ReportAllocs()
	for b.Loop() {
		if err := d.Decode(&result.Record{}, []*tensor.Tensor{output}, 0, same); err != nil {
			b.Fatal(err)
		}
	}
}

func TestAllFiniteFindsAValueAtAnyPlace(t *testing.T) {
	values := slices.Repeat([]float32{0, -1, math.MaxFloat32, 1e-45}, 10)
	if !allFinite(values) {
		t.Error("finite values were refused")
	}
	for place := range values {
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			spoilt := slices.Clone(values)
			spoilt[place] = float32(bad)
			if allFinite(spoilt) {
				t.Errorf("%g at %d passed for finite", bad, place)
			}
		}
	}
}
