package predict

import (
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// The heads here are built as their makers build them, on a network that finds the
// white square of spotPhoto. That is cell (3, 2) at stride 16, whose corner is at
// (48, 32) and whose centre is at (56, 40). Each expected box is worked out from
// the makers' formula.

const spotSide = 128

func spotPhoto(t *testing.T) string {
	img := imageio.New(spotSide, spotSide)
	for y := 32; y < 48; y++ {
		copy(img.Pix[3*(y*spotSide+48):], slices.Repeat([]uint8{255}, 3*16))
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "spot.png"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := imageio.Encode(file, img, ".png"); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

// pyramid is a graph with a map for each stride, which is 1 in its brightest cell.
type pyramid struct {
	*graph
	maps map[int]string
}

// newPyramid halves its maps with pool, and applies activation to the first.
func newPyramid(pool, activation string) pyramid {
	g := &graph{Builder: onnxtest.New().Input("x", onnx.Float32, 1, 3, spotSide, spotSide)}
	p := pyramid{g, map[int]string{}}
	level := g.op(activation, g.op("Conv", "x "+g.constant([]float32{1, 1, 1}, 1, 3, 1, 1)))
	for stride := 2; stride <= 64; stride *= 2 {
		level = g.op(pool, level, "kernel_shape", []int{2, 2}, "strides", []int{2, 2})
		p.maps[stride] = g.op("Cast", g.op("Equal", level+" "+g.op("ReduceMax", level)), "to", int(onnx.Float32))
	}
	return p
}

// conv is a last layer. Each anchor gives blank, except that the last anchor of the square's cell gives found.
func (p pyramid) conv(stride, anchors int, blank, found []float32) string {
	bias := slices.Repeat(blank, anchors)
	weights := make([]float32, len(bias))
	for i := range found {
		if stride == 16 {
			weights[len(bias)-len(found)+i] = found[i] - blank[i]
		}
	}
	return p.op("Conv", p.maps[stride]+" "+p.constant(weights, len(bias), 1, 1, 1)+" "+p.constant(bias))
}

func (p pyramid) values(stride, anchors int, found ...float32) string {
	return p.conv(stride, anchors, make([]float32, len(found)), found)
}

func (p pyramid) logits(stride, anchors int, found ...float32) string {
	return p.conv(stride, anchors, slices.Repeat([]float32{-20}, len(found)), found)
}

// rows turns a map into a row for each anchor of each cell.
func (p pyramid) rows(value string, fields int) string {
	return p.op("Reshape", p.op("Transpose", value, "perm", []int{0, 2, 3, 1})+" "+p.constant([]int64{1, -1, int64(fields)}))
}

// joined returns the rows of all levels. anchors has their number at the strides 8, 16 and so on.
func (p pyramid) joined(anchors []int, fields int, layer func(stride, anchors int) string) string {
	var levels []string
	for at, count := range anchors {
		levels = append(levels, p.rows(layer(8<<at, count), fields))
	}
	return p.op("Concat", strings.Join(levels, " "), "axis", 1)
}

func (p pyramid) output(value string, dims ...any) pyramid {
	p.Output(value, onnx.Float32, dims...)
	return p
}

func (p pyramid) mapOutput(value string, stride, channels int) {
	p.output(value, 1, channels, spotSide/stride, spotSide/stride)
}

// bins returns DFL logits for whole distances.
func bins(count int, distances ...int) []float32 {
	logits := make([]float32, count*len(distances))
	for side, distance := range distances {
		logits[side*count+distance] = 30
	}
	return logits
}

// anchorHead is a YOLOv5 or YOLOv7 with no decoding. Its box is the third anchor, on the cell's centre.
func anchorHead(pool, activation string, strides ...int) pyramid {
	p := newPyramid(pool, activation)
	for _, stride := range strides {
		p.mapOutput(p.conv(stride, 3, with(make([]float32, 4), -20, -20, -20, -20), with(make([]float32, 4), with([]float32{certain}, logits...)...)), stride, 24)
	}
	return p
}

func picoDet(logits ...float32) pyramid {
	p := newPyramid("AveragePool", "Identity")
	for stride := 8; stride <= 64; stride *= 2 {
		p.output(p.rows(p.op("Sigmoid", p.logits(stride, 1, logits...)), 3), 1, -1, 3)
		p.output(p.rows(p.values(stride, 1, bins(8, 1, 1, 2, 3)...), 32), 1, -1, 32)
	}
	return p
}

// priorHead has the priors of UltraFace. The box lies a tenth of the 48-pixel prior right of the cell's centre.
func priorHead() (p pyramid, anchors []int, scores string) {
	p, anchors = newPyramid("AveragePool", "Identity"), []int{3, 2, 2, 3}
	faces := func(stride, anchors int) string {
		return p.conv(stride, anchors, []float32{20, 0}, []float32{0, ln(4)})
	}
	return p, anchors, p.op("Softmax", p.joined(anchors, 2, faces))
}

func TestUndecodedHeads(t *testing.T) {
	around := func(x, y, width, height float64) geom.Box {
		return geom.Centred(x, y, width, height).Clip(image.Pt(spotSide, spotSide))
	}
	points := slices.Repeat([]float32{-1, 2}, 5)
	for _, c := range []struct {
		family string
		class  int
		box    geom.Box
		point  geom.Point // the first keypoint
		build  func() pyramid
	}{
		{"yolov5-raw", 1, around(56, 40, 59, 119), geom.Point{}, func() pyramid { return anchorHead("AveragePool", "Identity", 8, 16, 32) }},
		{"yolov5-raw", 1, around(56, 40, 59, 119), geom.Point{}, func() pyramid { return anchorHead("AveragePool", "Identity", 32, 8, 16) }},
		{"yolov5-raw", 1, around(56, 40, 180, 137), geom.Point{}, func() pyramid { return anchorHead("AveragePool", "Identity", 8, 16, 32, 64) }},
		{"yolov7-raw", 1, around(56, 40, 72, 146), geom.Point{}, func() pyramid { return anchorHead("MaxPool", "Identity", 8, 16, 32) }},
		{"yolov7-tiny-raw", 1, around(56, 40, 59, 119), geom.Point{}, func() pyramid { return anchorHead("MaxPool", "LeakyRelu", 8, 16, 32) }},
		{"nanodet-plus", 1, geom.Box{X1: 32, Y1: 16, X2: 80, Y2: 80}, geom.Point{}, func() pyramid {
			p := newPyramid("AveragePool", "Identity")
			return p.output(p.joined([]int{1, 1, 1, 1}, 35, func(stride, _ int) string {
				layer := p.conv(stride, 1, slices.Repeat([]float32{-20}, 35), with(logits, bins(8, 1, 1, 2, 3)...))
				p.Node("Split", layer+" "+p.constant([]int64{3, 32}), layer+"scores "+layer+"box", "axis", 1)
				return p.op("Concat", p.op("Sigmoid", layer+"scores")+" "+layer+"box", "axis", 1)
			}), 1, 340, 35)
		}},
		{"picodet", 1, geom.Box{X1: 40, Y1: 24, X2: 88, Y2: 88}, geom.Point{}, func() pyramid { return picoDet(logits...) }},
		{"yolov6-raw", 1, geom.Box{X1: 40, Y1: 24, X2: 88, Y2: 88}, geom.Point{}, func() pyramid { // as Rockchip exports it
			p := newPyramid("AveragePool", "Identity")
			for stride := 8; stride <= 32; stride *= 2 {
				scores := p.op("Sigmoid", p.logits(stride, 1, logits...))
				p.mapOutput(p.values(stride, 1, 1, 1, 2, 3), stride, 4)
				p.mapOutput(scores, stride, 3)
				p.mapOutput(p.op("ReduceSum", scores+" "+p.constant([]int64{1})), stride, 1)
			}
			return p
		}},
		{"yunet-2021", 0, around(60.8, 40, 48*math.Exp(0.2), 48*math.Exp(0.2)), geom.Point{X: 51.2, Y: 49.6}, func() pyramid {
			p, anchors, scores := priorHead()
			p.output(p.joined(anchors, 14, func(s, a int) string { return p.values(s, a, with([]float32{1, 0, 1, 1}, points...)...) }), 1, -1, 14)
			return p.output(scores, 1, -1, 2).output(p.joined(anchors, 1, func(s, a int) string { return p.values(s, a, 0.8) }), 1, -1, 1)
		}},
		{"retinaface-slim", 0, around(60.8, 40, 48*math.Exp(0.2), 48*math.Exp(0.2)), geom.Point{X: 51.2, Y: 49.6}, func() pyramid {
			p, anchors, scores := priorHead()
			p.output(p.joined(anchors, 4, func(s, a int) string { return p.values(s, a, 1, 0, 1, 1) }), 1, -1, 4)
			return p.output(scores, 1, -1, 2).output(p.joined(anchors, 10, func(s, a int) string { return p.values(s, a, points...) }), 1, -1, 10)
		}},
		{"scrfd", 0, geom.Box{X1: 32, Y1: 16, X2: 80, Y2: 80}, geom.Point{}, func() pyramid { // without keypoints
			p := newPyramid("AveragePool", "Identity")
			for stride := 8; stride <= 32; stride *= 2 {
				p.output(p.op("Sigmoid", p.rows(p.logits(stride, 2, ln(4)), 1)), 1, -1, 1)
				p.output(p.rows(p.values(stride, 2, 1, 1, 2, 3), 4), 1, -1, 4)
			}
			return p
		}},
	} {
		t.Run(c.family, func(t *testing.T) {
			spec, found, err := tryMock(t, c.build().Save(t), spotPhoto(t))
			if err != nil || spec.Family != c.family {
				t.Fatalf("got %+v, %v", spec, err)
			}
			want := result.Detection{Label: result.Label{Class: c.class, Confidence: 0.8}, Box: c.box}
			if c.point != (geom.Point{}) {
				want.Keypoints = slices.Repeat([]result.Keypoint{{Point: c.point, Visible: 1}}, 5)
			}
			expect(t, found, want)
		})
	}
}

// PaddleDetection's NMS looks at each class alone.
func TestPicoDetGivesABoxForEachClass(t *testing.T) {
	_, found, err := tryModel(t, picoDet(0, ln(4), -3).Save(t), spotPhoto(t))
	if err != nil {
		t.Fatal(err)
	}
	box := geom.Box{X1: 40, Y1: 24, X2: 88, Y2: 88}
	expect(t, found, result.Detection{Label: result.Label{Class: 1, Confidence: 0.8}, Box: box}, result.Detection{Label: result.Label{Confidence: 0.5}, Box: box})
}

func TestWritingOutDefaultAnchorsDoesNotConfirmThem(t *testing.T) {
	path := anchorHead("AveragePool", "Identity", 8, 16, 32).Save(t)
	if _, _, err := tryModel(t, path, spotPhoto(t)); !strings.Contains(fmt.Sprint(err), "does not say its anchors") {
		t.Errorf("with classes of its own, got %v", err)
	}
	spec, _, err := tryWith(t, path, spotPhoto(t), family.Overrides{Family: "yolov5-raw"})
	if err != nil {
		t.Fatal(err)
	}
	draft, err := family.Draft(nil, spec)
	if err != nil {
		t.Fatal(err)
	}
	warns := func(settings family.Overrides) bool {
		data, err := settings.JSON()
		if err != nil {
			t.Fatal(err)
		}
		beside(t, path, filepath.Base(path)+".ortrun.json", string(data))
		spec, _, err := tryModel(t, path, spotPhoto(t))
		if err != nil {
			t.Fatal(err)
		}
		return strings.Contains(fmt.Sprint(spec.Notes), "anchors")
	}
	if !warns(draft) || !warns(spec.Overrides()) {
		t.Error("the settings that inspect or optimize writes silence the warning")
	}
	draft.Head.AnchorsAssumed = false
	if warns(draft) {
		t.Error("there is a warning of anchors that the user has confirmed")
	}
}

func TestHeadsThatShareAShapeWithAKnownOneAreRefused(t *testing.T) {
	fourAndClasses := newPyramid("AveragePool", "Identity") // FCOS, YOLOv6 and YOLO26 all end so
	for stride := 8; stride <= 32; stride *= 2 {
		fourAndClasses.mapOutput(fourAndClasses.values(stride, 1, 1, 1, 2, 3), stride, 4)
		fourAndClasses.mapOutput(fourAndClasses.logits(stride, 1, logits...), stride, 3)
	}
	for name, p := range map[string]pyramid{
		"YOLOv3":     anchorHead("MaxPool", "LeakyRelu", 32, 16, 8),
		"YOLOv4":     anchorHead("AveragePool", "Softplus", 8, 16, 32), // with Mish
		"two levels": anchorHead("AveragePool", "Identity", 16, 32),    // there are no default anchors for two levels
		"FCOS":       fourAndClasses,
	} {
		if _, _, err := tryModel(t, p.Save(t), spotPhoto(t)); !strings.Contains(fmt.Sprint(err), "ends before the boxes are decoded") {
			t.Errorf("%s: got %v, want a refusal", name, err)
		}
	}
}

// decoded returns corners of [1, rows, 4] in units of so many pixels, and scores of [1, rows, 3].
func (p pyramid) decoded(unit float32) (boxes, scores string) {
	var grid []float32
	for stride := 8; stride <= 32; stride *= 2 {
		for cell := range spotSide * spotSide / stride / stride {
			x, y := float32(cell%(spotSide/stride)*stride), float32(cell/(spotSide/stride)*stride)
			grid = append(grid, x, y, x, y)
		}
	}
	anchors := []int{1, 1, 1}
	offsets := p.joined(anchors, 4, func(s, a int) string { return p.values(s, a, -16, -16, 32, 48) })
	boxes = p.op("Div", p.op("Add", offsets+" "+p.constant(grid, 1, len(grid)/4, 4))+" "+p.constant(unit))
	return boxes, p.op("Sigmoid", p.joined(anchors, 3, func(s, a int) string { return p.logits(s, a, logits...) }))
}

// suppressed returns the columns of the rows that an NMS chooses, as floats.
func (p pyramid) suppressed(unit float32) (place, box, score, class string) {
	boxes, scores := p.decoded(unit)
	scores = p.turned(scores)
	limits := p.constant([]int64{10}) + " " + p.constant([]float32{0.5}) + " " + p.constant([]float32{0.2})
	chosen := p.op("NonMaxSuppression", boxes+" "+scores+" "+limits)
	columns := func(at ...int64) string { return p.op("Gather", chosen+" "+p.constant(at), "axis", 1) }
	float := func(value string) string { return p.op("Cast", value, "to", int(onnx.Float32)) }
	score = p.op("Unsqueeze", p.op("GatherND", scores+" "+chosen)+" "+p.constant([]int64{1}))
	return float(columns(0)), p.op("GatherND", boxes+" "+columns(0, 2)), score, float(columns(1))
}

// No output here has a telling name, but for TensorFlow's.
func TestHeadsThatDecodeTheirBoxes(t *testing.T) {
	table := func(p pyramid, columns ...string) string {
		return p.op("Concat", strings.Join(columns, " "), "axis", 1)
	}
	list := func(p pyramid, column string) string { return p.op("Squeeze", column+" "+p.constant([]int64{1})) }
	batch := func(p pyramid, value string) string { return p.op("Unsqueeze", value+" "+p.constant([]int64{0})) }
	count := func(p pyramid, score string) string { return p.op("Shape", list(p, score)) }
	for name, c := range map[string]struct {
		family string
		build  func(pyramid)
	}{
		"YOLOv7's table": {"yolov7-end2end", func(p pyramid) {
			place, box, score, class := p.suppressed(1)
			p.output(table(p, place, box, class, score), "n", 7)
		}},
		"YOLO-NAS's table": {"detections", func(p pyramid) {
			place, box, score, class := p.suppressed(1)
			p.output(table(p, place, box, score, class), "n", 7)
		}},
		"PINTO's table": {"pinto", func(p pyramid) {
			place, box, score, class := p.suppressed(1)
			p.output(table(p, place, class, score, box), "n", 7)
		}},
		"a count and lists": {"yolov6-end2end", func(p pyramid) {
			_, box, score, class := p.suppressed(1)
			p.gives(batch(p, count(p, score)), "a", onnx.Int64, 1, 1).gives(batch(p, box), "b", onnx.Float32, 1, "n", 4).
				gives(batch(p, list(p, score)), "c", onnx.Float32, 1, "n").gives(batch(p, list(p, class)), "d", onnx.Int64, 1, "n")
		}},
		"mmdeploy's": {"mmdeploy", func(p pyramid) {
			_, box, score, class := p.suppressed(1)
			p.output(batch(p, table(p, box, score)), 1, "n", 5).gives(batch(p, list(p, class)), "b", onnx.Int64, 1, "n")
		}},
		"lists in 0..1, with classes as floats": {"detections", func(p pyramid) {
			_, box, score, class := p.suppressed(spotSide)
			p.output(list(p, class), "n").output(list(p, score), "n").output(box, "n", 4)
		}},
		"TensorFlow's": {"tensorflow", func(p pyramid) {
			_, box, score, class := p.suppressed(spotSide)
			yFirst := p.op("Gather", box+" "+p.constant([]int64{1, 0, 3, 2}), "axis", 1)
			p.gives(batch(p, yFirst), "detection_boxes", onnx.Float32, 1, "n", 4).gives(batch(p, list(p, class)), "detection_classes", onnx.Float32, 1, "n").
				gives(batch(p, list(p, score)), "detection_scores", onnx.Float32, 1, "n").gives(count(p, score), "num_detections", onnx.Float32, 1)
		}},
		"Paddle's": {"paddle", func(p pyramid) {
			p.Input("scale_factor", onnx.Float32, 1, 2)
			_, box, score, class := p.suppressed(1)
			box = p.op("Div", box+" "+p.op("Concat", "scale_factor scale_factor", "axis", 1))
			p.output(table(p, class, score, box), "n", 6).gives(count(p, score), "b", onnx.Int32, 1)
		}},
		"boxes and scores with no NMS": {"detections", func(p pyramid) {
			boxes, scores := p.decoded(1)
			p.output(boxes, 1, 336, 4).output(scores, 1, 336, 3)
		}},
		"the same in 0..1": {"detections", func(p pyramid) {
			boxes, scores := p.decoded(spotSide)
			p.output(scores, 1, 336, 3).output(boxes, 1, 336, 4)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPyramid("AveragePool", "Identity")
			c.build(p)
			spec, found, err := tryMock(t, p.Save(t), spotPhoto(t))
			if err != nil || spec.Family != c.family {
				t.Fatalf("got %+v, %v", spec, err)
			}
			expect(t, found, result.Detection{Label: result.Label{Class: 1, Confidence: 0.8}, Box: geom.Box{X1: 32, Y1: 16, X2: 80, Y2: 80}})
		})
	}
}
