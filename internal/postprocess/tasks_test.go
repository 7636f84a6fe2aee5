package postprocess

import (
	"errors"
	"image"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

func TestEveryTaskHasADecoder(t *testing.T) {
	for _, task := range result.Tasks {
		if decoders[task] == nil {
			t.Errorf("%s has no decoder", task)
		}
	}
}

// stretched is the transform of a photo that fills the input.
func stretched(photo, input image.Point) geom.Transform {
	return geom.Transform{Photo: photo, Input: input, Content: image.Rectangle{Max: input}, Exact: geom.Box{X2: float64(input.X), Y2: float64(input.Y)}}
}

// reading is one output, and all that is needed to decode it.
type reading struct {
	head   Head
	labels []string
	shape  []int
	values []float32
	frame  geom.Transform
}

func (r reading) record(t rapid.TB, wantWarnings ...Warning) *result.Record {
	t.Helper()
	var warnings []Warning
	output, err := tensor.From(r.values, r.shape...)
	if err != nil {
		t.Fatal(err)
	}
	rec := &result.Record{}
	decoder := NewDecoder(r.head, r.labels, Defaults(), func(w Warning) { warnings = append(warnings, w) })
	if err := decoder.Decode(rec, []*tensor.Tensor{output}, 0, r.frame); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(warnings, wantWarnings) {
		t.Errorf("the warnings are %q, want %q", warnings, wantWarnings)
	}
	return rec
}

func wantNear(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-5)); diff != "" {
		t.Error(diff)
	}
}

// bilinear is the textbook stretch of a map of cells, at one pixel of a photo.
func bilinear(cell func(x, y int) float32, cells, photo, at image.Point) float64 {
	axis := func(pixel, pixels, n int) (low, high int, share float64) {
		position := min(max((float64(pixel)+0.5)*float64(n)/float64(pixels)-0.5, 0), float64(n-1))
		return int(position), min(int(position)+1, n-1), position - math.Floor(position)
	}
	left, right, across := axis(at.X, photo.X, cells.X)
	top, bottom, down := axis(at.Y, photo.Y, cells.Y)
	row := func(y int) float64 { return float64(cell(left, y))*(1-across) + float64(cell(right, y))*across }
	return row(top)*(1-down) + row(bottom)*down
}

func TestEachPixelGetsTheBestOfItsStretchedScores(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		few, many := rapid.IntRange(2, 5), rapid.IntRange(1, 17)
		classes, cells := few.Draw(t, "classes"), image.Pt(few.Draw(t, "columns"), few.Draw(t, "rows"))
		photo, last := image.Pt(many.Draw(t, "width"), many.Draw(t, "height")), rapid.Bool().Draw(t, "channels last")
		n := classes * cells.X * cells.Y
		r := reading{
			head:   Head{Task: result.Semantic, Form: Planes, TaskHead: TaskHead{ChannelsLast: last}},
			shape:  []int{1, classes, cells.Y, cells.X},
			values: rapid.SliceOfN(rapid.Float32Range(-5, 5), n, n).Draw(t, "scores"),
			frame:  stretched(photo, cells.Mul(4)),
		}
		index := func(class, x, y int) int { return (class*cells.Y+y)*cells.X + x }
		if last {
			r.shape = []int{1, cells.Y, cells.X, classes}
			index = func(class, x, y int) int { return (y*cells.X+x)*classes + class }
		}
		rec := r.record(t)

		counts := map[int]int{}
		for i, got := range rec.ClassMap.Classes {
			scores := make([]float64, classes)
			for class := range scores {
				scores[class] = bilinear(func(x, y int) float32 { return r.values[index(class, x, y)] }, cells, photo, image.Pt(i%photo.X, i/photo.X))
			}
			if scores[got] < slices.Max(scores)-1e-4 {
				t.Fatalf("pixel %d has class %d, and its scores are %v", i, got, scores)
			}
			counts[int(got)]++
		}
		for i, a := range rec.Areas {
			if a.Pixels != counts[a.Class] || len(rec.Areas) != len(counts) || i > 0 && a.Pixels > rec.Areas[i-1].Pixels {
				t.Fatalf("the areas are %v, and the map has %v", rec.Areas, counts)
			}
		}
	})
}

func TestClassIDsAreNotBlendedAndPaddingIsLeftOut(t *testing.T) {
	letterbox := stretched(image.Pt(4, 1), image.Pt(8, 8))
	letterbox.Content = image.Rect(0, 0, 8, 4)
	r := reading{Head{Task: result.Semantic, Form: ClassIDs}, []string{"sky"}, []int{1, 2, 2}, []float32{0, 300, 7, 7}, letterbox}
	rec := r.record(t)
	wantNear(t, rec.ClassMap.Classes, []uint16{0, 0, 300, 300})
	wantNear(t, rec.Areas, []result.Area{{Name: "sky", Pixels: 2, Share: 0.5}, {Name: "300", Class: 300, Pixels: 2, Share: 0.5}})
}

func TestValueMaps(t *testing.T) {
	frame := stretched(image.Pt(4, 1), image.Pt(2, 1))
	depth, matte := Head{Task: result.Depth, Form: Planes}, Head{Task: result.Matte, Form: Planes}
	aligned, logits := depth, matte
	aligned.AlignCorners = true
	logits.Scoring = Sigmoid
	for name, c := range map[string]struct {
		head     Head
		values   []float32
		want     []float32
		warnings []Warning
	}{
		"depth":               {head: depth, values: []float32{2, 14}, want: []float32{2, 5, 11, 14}},
		"aligned corners":     {head: aligned, values: []float32{2, 14}, want: []float32{2, 6, 10, 14}},
		"matte":               {head: matte, values: []float32{-0.1, 1}, want: []float32{0, 0.25, 0.75, 1}},
		"logit":               {head: logits, values: []float32{0, 30}, want: []float32{0.5, 0.625, 0.875, 1}},
		"two logits":          {head: logits, values: []float32{4, 0, 4, 30}, want: []float32{0.5, 0.625, 0.875, 1}},
		"logits as they come": {matte, []float32{-9, 9}, []float32{0, 0.25, 0.75, 1}, []Warning{MatteRange}},
	} {
		t.Run(name, func(t *testing.T) {
			m := reading{c.head, nil, []int{1, len(c.values) / 2, 1, 2}, c.values, frame}.record(t, c.warnings...).Map
			wantNear(t, m, &result.Map{Min: c.want[0], Max: c.want[3], Mean: (c.want[0] + c.want[3]) / 2, Values: c.want, Rect: image.Rect(0, 0, 4, 1)})
		})
	}
}

func TestValuesFarOutsideTheirRangeFailATrial(t *testing.T) {
	frame := stretched(image.Pt(1, 1), image.Pt(1, 1))
	for _, task := range []result.Task{result.Matte, result.Image} {
		head := Head{Task: task, Form: Planes, Trial: new(Trial), TaskHead: TaskHead{Range: [2]float64{0, 1}}}
		var warnings []Warning
		decoder := NewDecoder(head, nil, Defaults(), func(w Warning) { warnings = append(warnings, w) })
		decode := func(value float32) error {
			output, _ := tensor.From([]float32{value}, 1, 1, 1, 1)
			return decoder.Decode(new(result.Record), []*tensor.Tensor{output}, 0, frame)
		}
		if err := decode(200); err == nil {
			t.Errorf("%s: a senseless first answer was accepted", task)
		}
		if err := errors.Join(decode(0.5), decode(200)); err != nil || len(warnings) != 1 {
			t.Errorf("%s: after a sensible answer, got %v and the warnings %q", task, err, warnings)
		}
	}
}

func TestPictureHasItsRangeAndOrderOfColours(t *testing.T) {
	head := Head{Task: result.Image, Form: Planes, TaskHead: TaskHead{Range: [2]float64{-1, 1}, BGR: true}}
	r := reading{head, nil, []int{1, 3, 1, 2}, []float32{-1, -2, 0, 0, 1, 2}, stretched(image.Pt(1, 1), image.Pt(1, 1))}
	wantNear(t, r.record(t).Output, &result.Picture{Width: 2, Height: 1, Pix: []uint8{255, 128, 0, 255, 128, 0}})

	r.values[5] = 200
	r.record(t, PictureRange)
}

func TestEmbeddingsArePooled(t *testing.T) {
	for _, c := range []struct {
		head TaskHead
		want []float32
	}{
		{TaskHead{ChannelsLast: true, Pooling: FirstToken}, []float32{1, 2, 3}},
		{TaskHead{ChannelsLast: true, Pooling: MeanToken}, []float32{2.5, 3.5, 4.5}},
		{TaskHead{Pooling: MeanToken}, []float32{2, 5}},
	} {
		r := reading{Head{Task: result.Embed, Form: Features, TaskHead: c.head}, nil, []int{1, 2, 3}, []float32{1, 2, 3, 4, 5, 6}, same}
		wantNear(t, r.record(t).Embedding, c.want)
	}
}

func TestCTCJoinsRepeatsUnlessABlankPartsThem(t *testing.T) {
	steps := slices.Concat([]float32{0, 0.9, 0.1}, []float32{0, 0.6, 0.4}, []float32{1, 0, 0}, []float32{0.3, 0.7, 0}, []float32{0.1, 0.1, 0.8})
	head := Head{Task: result.Text, Form: Steps, TaskHead: TaskHead{ChannelsLast: true}}
	r := reading{head, []string{"", "a", "猫"}, []int{1, 5, 3}, steps, same}
	want := &result.Reading{Text: "aa猫", Confidence: 0.8}
	wantNear(t, r.record(t).Text, want)

	// The same as logits, with time as the first axis.
	for i, p := range steps {
		steps[i] = float32(math.Log(float64(p)+1e-9)) + 3
	}
	r.head.Scoring = Softmax
	r.head.BatchAxis = 1
	r.shape = []int{5, 1, 3}
	wantNear(t, r.record(t).Text, want)
}

func TestLandmarksLandOnThePhoto(t *testing.T) {
	frame := stretched(image.Pt(200, 400), image.Pt(100, 100))
	head := Head{Task: result.Landmarks, Form: Vector, KeypointSize: 2}
	centred := head
	centred.Range = [2]float64{-1, 1}
	want := []result.Keypoint{{Point: geom.Point{X: 50, Y: 200}, Visible: 1}}
	wantNear(t, reading{head, nil, []int{1, 2}, []float32{0.25, 0.5}, frame}.record(t).Keypoints, want)
	wantNear(t, reading{head, nil, []int{1, 2}, []float32{25, 50}, frame}.record(t).Keypoints, want)
	wantNear(t, reading{centred, nil, []int{1, 2}, []float32{-0.5, 0}, frame}.record(t).Keypoints, want)
	reading{head, nil, []int{1, 2}, []float32{-0.5, 0}, frame}.record(t, LandmarkRange)

	heatmap := make([]float32, 16)
	heatmap[2*4+1], heatmap[2*4+2] = 0.7, 0.1
	got := reading{Head{Task: result.Landmarks, Form: Planes}, nil, []int{1, 1, 4, 4}, heatmap, frame}.record(t).Keypoints
	wantNear(t, got, []result.Keypoint{{Point: geom.Point{X: 62.5, Y: 200}, Visible: 0.7}})
}

func TestNaNIsAnErrorWhereNothingCanBeLeftOut(t *testing.T) {
	for task, form := range map[result.Task]Form{
		result.Semantic: Planes, result.Depth: Planes, result.Matte: Planes, result.Image: Planes,
		result.Embed: Vector, result.Values: Vector, result.Landmarks: Vector, result.Text: Steps, result.OBB: TextMap,
	} {
		output, _ := tensor.From([]float32{0, float32(math.NaN()), 0, 0}, 1, 2, 2)
		head := Head{Task: task, Form: form, KeypointSize: 2, TaskHead: TaskHead{ChannelsLast: true}}
		err := NewDecoder(head, []string{"", "a"}, Defaults(), func(Warning) {}).Decode(&result.Record{}, []*tensor.Tensor{output}, 0, same)
		if !errors.Is(err, ErrNotFinite) {
			t.Errorf("%s: got %v", task, err)
		}
	}
}

func TestTextMapGivesGrownBoxesInReadingOrder(t *testing.T) {
	values := make([]float32, 64*64)
	mark := func(r image.Rectangle, probability float32) {
		for i := range values {
			if image.Pt(i%64, i/64).In(r) {
				values[i] = probability
			}
		}
	}
	mark(image.Rect(40, 10, 56, 14), 1)   // the end of the first line is a little higher
	mark(image.Rect(8, 12, 24, 16), 1)    // than its start
	mark(image.Rect(8, 30, 24, 34), 0.4)  // too faint
	mark(image.Rect(8, 40, 50, 41), 1)    // too thin
	mark(image.Rect(20, 50, 36, 54), 0.9) // the second line
	head := Head{Task: result.OBB, Form: TextMap, TaskHead: TaskHead{DB: DBSettings{Threshold: 0.3, BoxThreshold: 0.5, Unclip: 1.25}}}
	var boxes []geom.Box
	for _, d := range (reading{head, nil, []int{1, 1, 64, 64}, values, same}).record(t).Detections {
		boxes = append(boxes, d.Box)
	}
	// A core of 16 by 4 grows by 1.25 times its area over its perimeter, which is 2.
	wantNear(t, boxes, []geom.Box{{X1: 6, Y1: 10, X2: 26, Y2: 18}, {X1: 38, Y1: 8, X2: 58, Y2: 16}, {X1: 18, Y1: 48, X2: 38, Y2: 56}})
}

func TestPiecesOfALineAreJoinedAndItsNeighbourIsNot(t *testing.T) {
	photo := image.Pt(2000, 2000)
	for _, angle := range []float64{0, 0.2, -0.2} {
		// piece is a stretch of one of several lines, whose boxes overlap by a fifth of their height.
		piece := func(from, to, row float64) result.Detection {
			sin, cos := math.Sincos(angle)
			along, across := (from+to)/2, 24*row
			centre := geom.Point{X: 100 + along*cos - across*sin, Y: 1000 + along*sin + across*cos}
			corners := lineCorners(geom.Rotated{Centre: centre, W: to - from, H: 30, Angle: angle}.Corners(), photo)
			return result.Detection{Box: corners.Hull(), Corners: &corners}
		}
		pieces := []result.Detection{piece(0, 900, 1), piece(0, 400, 0), piece(640, 1000, 0), piece(380, 400, 0), piece(320, 720, 0), piece(1010, 1100, 1)}
		var lengths []float64
		rec := &result.Record{Width: photo.X, Height: photo.Y}
		NewDecoder(Head{}, nil, Defaults(), nil).JoinLines(rec, pieces)
		for _, line := range rec.Detections {
			lengths = append(lengths, line.Corners.Rotated().W)
		}
		slices.Sort(lengths)
		if diff := cmp.Diff([]float64{90, 900, 1000}, lengths, cmpopts.EquateApprox(0, 2)); diff != "" {
			t.Errorf("at the angle %g:\n%s", angle, diff)
		}
	}
}

func TestRegionsAreThoseThatAFloodFillFinds(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		const side = 12
		values := make([]float32, side*side)
		unseen := map[image.Point]bool{}
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(values)-1), 0, 20).Draw(t, "cells") {
			values[i] = 1
			for corner := range 4 { // the dilation
				unseen[image.Pt(min(i%side+corner%2, side-1), min(i/side+corner/2, side-1))] = true
			}
		}
		var flood func(p image.Point, region map[image.Point]bool)
		flood = func(p image.Point, region map[image.Point]bool) {
			if !unseen[p] {
				return
			}
			delete(unseen, p)
			region[p] = true
			for i := range 9 {
				flood(p.Add(image.Pt(i%3-1, i/3-1)), region)
			}
		}
		for _, ends := range new(textFinder).regions(&planes{data: values, channels: 1, size: image.Pt(side, side), xStep: 1, yStep: side}, 0.5) {
			want, got := map[image.Point]bool{}, map[image.Point]bool{}
			flood(ends[0], want)
			for run := range slices.Chunk(ends, 2) {
				for x := run[0].X; x <= run[1].X; x++ {
					got[image.Pt(x, run[0].Y)] = true
				}
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatal(diff)
			}
		}
		if len(unseen) > 0 {
			t.Fatalf("%v are in no region", unseen)
		}
	})
}
