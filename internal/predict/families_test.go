package predict

import (
	"image"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// Every graph here sees one object of class 1, with confidence 0.8, at object in
// a photo of 128x64, through an input of 64x64 that has 84 grid cells.
var (
	object = geom.Box{X1: 20, Y1: 8, X2: 60, Y2: 40}

	centred  = []float32{20, 28, 20, 16}                      // letterboxed
	cornered = []float32{10, 20, 30, 36}                      // letterboxed
	unit     = []float32{40. / 128, 24. / 64, 40. / 128, 0.5} // stretched

	logits  = []float32{-3, ln(4), -3} // of 0.05, 0.8 and 0.05
	certain = float32(20)
)

func ln(v float64) float32 { return float32(math.Log(v)) }

func with(fields []float32, more ...float32) []float32 { return slices.Concat(fields, more) }

func (g *graph) list(name string, elem onnx.ElemType, values ...float32) *graph {
	return g.gives(g.constant(values, 1, len(values)), name, elem, 1, len(values))
}

func yolov8(g *graph, rows int, extra ...string) string {
	return g.join(append([]string{g.row(rows, 9, centred...), g.scores(rows, 9, logits...)}, extra...)...)
}

// Where the graph shows nothing, the family that is named says what the outputs hold.
func TestEveryFamilyFindsTheObject(t *testing.T) {
	for name, c := range map[string]struct {
		family string
		config string
		build  func(*graph) *graph
	}{
		"v8":            {family: "yolov8", build: func(g *graph) *graph { return g.table(g.turned(yolov8(g, 84)), 7, 84) }},
		"v8 transposed": {family: "yolov8", build: func(g *graph) *graph { return g.table(yolov8(g, 84), 84, 7) }},
		"v8 P6":         {family: "yolov8", build: func(g *graph) *graph { return g.table(g.turned(yolov8(g, 85)), 7, 85) }},
		"v8 fp16": {family: "yolov8", build: func(g *graph) *graph {
			return g.gives(g.turned(yolov8(g, 84)), "out", onnx.Float16, 1, 7, 84)
		}},
		"v8 undeclared": {family: "yolov8", build: func(g *graph) *graph {
			return g.gives(g.turned(yolov8(g, 84)), "out", onnx.Float32, "b", "c", "a")
		}},
		"v9 dual": {family: "yolov8", build: func(g *graph) *graph {
			return g.gives(g.constant(make([]float32, 7*84), 1, 7, 84), "aux", onnx.Float32, 1, 7, 84).table(g.turned(yolov8(g, 84)), 7, 84)
		}},
		"v5": {family: "yolov5", build: func(g *graph) *graph {
			return g.table(g.row(252, 9, with(centred, 0.9, 0, 0.8/0.9, 0)...), 252, 8)
		}},
		"v6": {family: "yolov6", build: func(g *graph) *graph {
			return g.table(g.join(g.row(84, 9, centred...), g.constant(slices.Repeat([]float32{1}, 84), 1, 84, 1), g.scores(84, 9, logits...)), 84, 8)
		}},
		"yolox": {family: "yolox", build: func(g *graph) *graph { // cell (1, 0) of stride 16
			return g.table(g.join(g.row(84, 65, 0.25, 0.75, ln(1.25), 0), g.scores(84, 65, certain), g.scores(84, 65, logits...)), 84, 8)
		}},
		"yolox decoded": {family: "yolox-decoded", build: func(g *graph) *graph {
			boxes := g.op("Exp", g.row(84, 9, ln(20), ln(12), ln(20), ln(16)))
			return g.table(g.join(boxes, g.scores(84, 9, certain), g.scores(84, 9, logits...)), 84, 8)
		}},
		"v10": {family: "end2end", build: func(g *graph) *graph { return g.table(g.row(30, 0, with(cornered, 0.8, 1)...), 30, 6) }},
		"v10 transposed": {family: "end2end", build: func(g *graph) *graph {
			return g.table(g.turned(g.row(30, 0, with(cornered, 0.8, 1)...)), 6, 30)
		}},
		"v6 end to end": {family: "yolov6-end2end", build: func(g *graph) *graph {
			g.list("a", onnx.Int32, 1).table(g.layer(3, cornered, nil), 3, 4)
			return g.list("c", onnx.Float32, 0.8, 0.7, 0.6).list("d", onnx.Int32, 1, 2, -1)
		}},
		"v7 end to end": {family: "yolov7-end2end", build: func(g *graph) *graph {
			return g.gives(g.constant([]float32{0, 10, 20, 30, 36, 1, 0.8, 0, 1, 1, 9, 9, 2, 0.1}, 2, 7), "out", onnx.Float32, "n", 7)
		}},
		"RT-DETR": {family: "rtdetr", build: func(g *graph) *graph {
			return g.table(g.join(g.row(30, 4, unit...), g.scores(30, 4, logits...)), 30, 7)
		}},
		"RT-DETR of two classes": {family: "rtdetr", build: func(g *graph) *graph {
			return g.table(g.join(g.row(30, 4, unit...), g.scores(30, 4, logits[:2]...)), 30, 6)
		}},
		"RT-DETR end to end": {family: "rtdetr-end2end", build: func(g *graph) *graph {
			return g.table(g.join(g.row(30, 0, unit...), g.row(30, 0, 0.8), g.row(30, 0, 1)), 30, 6)
		}},
		"D-FINE": {family: "dfine", build: func(g *graph) *graph {
			g.Input("sizes", onnx.Int64, 1, 2)
			size := g.op("Cast", g.op("Concat", "sizes sizes", "axis", 1), "to", int(onnx.Float32))
			boxes := g.op("Mul", g.row(2, 0, 20./128, 8./64, 60./128, 40./64)+" "+size)
			return g.list("a", onnx.Int64, 1, 2).table(boxes, 2, 4).list("c", onnx.Float32, 0.8, 0.1)
		}},
		"RF-DETR": {family: "rfdetr", build: func(g *graph) *graph {
			return g.gives(g.row(5, 2, unit...), "dets", onnx.Float32, 1, 5, 4).
				gives(g.layer(5, []float32{-9, -9, -9}, map[int][]float32{2: logits}), "labels", onnx.Float32, 1, 5, 3)
		}},
		"HF RT-DETR": {family: "detr-sigmoid", config: `{"id2label": {"0": "a", "1": "b", "2": "c"}}`, build: func(g *graph) *graph {
			return g.table(g.layer(5, []float32{-9, -9, -9}, map[int][]float32{2: logits}), 5, 3).gives(g.row(5, 2, unit...), "b", onnx.Float32, 1, 5, 4)
		}},
		"HF DETR": {family: "detr", config: `{"id2label": {"0": "a", "1": "b"}}`, build: func(g *graph) *graph {
			g.Input("mask", onnx.Int64, 1, "h", "w")
			return g.table(g.layer(5, []float32{0, 0, 9}, map[int][]float32{2: {0, ln(8), 0}}), 5, 3).gives(g.row(5, 2, unit...), "b", onnx.Float32, 1, 5, 4)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			path := c.build(newGraph()).Save(t)
			if c.config != "" {
				beside(t, path, "config.json", c.config)
			}
			p, found := detect(t, path, family.Overrides{Family: c.family, AllowUnknown: true})
			if p.Spec.Family != c.family || p.Spec.Task != result.Detect {
				t.Errorf("taken for %s, to %s", p.Spec.Family, p.Spec.Task)
			}
			expect(t, found, result.Detection{Label: result.Label{Class: 1, Confidence: 0.8}, Box: object})
		})
	}
}

func detect(t *testing.T, path string, flags family.Overrides) (*Predictor, []result.Detection) {
	t.Helper()
	p := open(t, path, flags, Options{Workers: 1})
	return p, records(t, p, photo(t, image.Pt(128, 64), 0, 0, 0))[0].Detections
}

func expect(t *testing.T, got []result.Detection, want ...result.Detection) {
	t.Helper()
	ignored := cmp.Options{cmpopts.IgnoreFields(result.Label{}, "Name"), cmpopts.IgnoreFields(result.Mask{}, "Pixels")}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-3), ignored); diff != "" {
		t.Error(diff)
	}
}

func TestALoneClassOfYOLOv7ScoresItsObjectness(t *testing.T) {
	g := newGraph()
	path := g.table(g.row(252, 9, with(centred, 0.8, 0.5)...), 252, 6).Save(t)
	for name, confidence := range map[string]float64{"yolov7": 0.8, "yolov5": 0.4} {
		_, found := detect(t, path, family.Overrides{Family: name})
		expect(t, found, result.Detection{Label: result.Label{Confidence: confidence}, Box: object})
	}
}

func TestTasksOfANamedFamily(t *testing.T) {
	plain := result.Detection{Label: result.Label{Class: 1, Confidence: 0.8}, Box: object}

	t.Run("pose", func(t *testing.T) {
		g, want := newGraph(), plain
		path := g.table(g.turned(yolov8(g, 84, g.row(84, 9, 12, 22, 0.5, -5, 99, 1, 0, 16, 0))), 16, 84).Save(t)
		want.Keypoints = []result.Keypoint{{Point: geom.Point{X: 24, Y: 12}, Visible: 0.5}, {Point: geom.Point{Y: 64}, Visible: 1}, {}}
		_, found := detect(t, path, family.Overrides{Family: "yolov8", Task: result.Pose, Keypoints: [2]int{3, 3}})
		expect(t, found, want)
	})
	t.Run("obb", func(t *testing.T) {
		g, want := newGraph(), plain
		angle := g.row(84, 9, math.Pi/2)
		want.Corners = &geom.Quad{{X: 24, Y: 44}, {X: 56, Y: 44}, {X: 56, Y: 4}, {X: 24, Y: 4}}
		want.Box = want.Corners.Hull()
		_, found := detect(t, g.table(g.turned(yolov8(g, 84, angle)), 8, 84).Save(t), family.Overrides{Family: "yolov8", Task: result.OBB})
		expect(t, found, want)
	})
	t.Run("segment", func(t *testing.T) {
		g, want := newGraph(), plain
		planes := make([]float32, 2*16*16)
		for i := range 16 * 16 {
			planes[i], planes[16*16+i] = 1, float32(i%16) // 4.5 - x is positive left of the photo's x = 40
		}
		g.table(g.turned(yolov8(g, 84, g.row(84, 9, 4.5, -1))), 9, 84).gives(g.constant(planes, 1, 2, 16, 16), "planes", onnx.Float32, 1, 2, 16, 16)
		want.Mask = &result.Mask{Area: 20 * 32, Outline: []geom.Point{{X: 20, Y: 8}, {X: 20, Y: 39}, {X: 39, Y: 39}, {X: 39, Y: 8}}}
		_, found := detect(t, g.Save(t), family.Overrides{Family: "yolov8"})
		expect(t, found, want)
	})
}

// Each classifier here scores a class by the mean of a channel of its input.
func TestInputsAreFedAsTheModelWants(t *testing.T) {
	for name, c := range map[string]struct {
		elem  onnx.ElemType
		dims  []any
		axes  []int
		flags family.Overrides
		want  []float32
	}{
		"NCHW":  {onnx.Float32, []any{1, 3, 8, 12}, []int{2, 3}, family.Overrides{}, []float32{1, 0.2, 0}},
		"NHWC":  {onnx.Float32, []any{"n", 8, 12, 3}, []int{1, 2}, family.Overrides{}, []float32{1, 0.2, 0}},
		"fp16":  {onnx.Float16, []any{1, 3, "h", "w"}, []int{2, 3}, family.Overrides{}, []float32{1, 0.2, 0}},
		"uint8": {onnx.Uint8, []any{1, 8, 8, 3}, []int{1, 2}, family.Overrides{}, []float32{255, 51, 0}},
		"grey":  {onnx.Float32, []any{1, 1, 8, 8}, []int{2, 3}, family.Overrides{Scale: 1}, []float32{106}},
		"flags": {onnx.Float32, []any{1, 3, 8, 8}, []int{2, 3}, family.Overrides{BGR: new(true), Mean: &family.Triple{0, 1, 55}, Std: &family.Triple{1, 2, 4}}, []float32{0, 25, 50}},
	} {
		t.Run(name, func(t *testing.T) {
			b := onnxtest.New().Input("any name", c.elem, c.dims...).Output("y", onnx.Float32, 1, len(c.want))
			b.Node("Cast", "x", "f", "to", int(onnx.Float32)).Node("ReduceMean", "f", "y", "axes", c.axes, "keepdims", 0)
			b.Model.Graph.Nodes[0].Inputs[0] = "any name"
			c.flags.AllowUnknown = true
			var got []float32
			err := open(t, b.Save(t), c.flags, Options{}).StreamTo(t.Context(), items(photo(t, image.Pt(30, 20), 255, 51, 0)), Sink{
				Tensors: true,
				Ready: func(o *Output) (err error) {
					got, err = tensor.Data[float32](o.Outputs[0].Clone())
					return err
				},
				Each: func(*Output) error { return nil },
			})
			if diff := cmp.Diff(c.want, got, cmpopts.EquateApprox(0, 1e-3)); diff != "" || err != nil {
				t.Error(err, diff)
			}
		})
	}
}

func TestSoftmaxIsAppliedOnce(t *testing.T) {
	for _, last := range []string{"Identity", "Softmax", "LogSoftmax"} {
		g := newGraph()
		g.gives(g.op(last, g.op("Flatten", g.row(1, 0, 0, ln(6), ln(3)))), "out", onnx.Float32, 1, 3)
		got := records(t, open(t, g.Save(t), family.Overrides{Task: result.Classify, Pixels: "unit"}, Options{}), photo(t, image.Pt(9, 9), 0, 0, 0))[0].Classes
		want := []result.Label{{Name: "1", Class: 1, Confidence: 0.6}, {Name: "2", Class: 2, Confidence: 0.3}, {Name: "0", Confidence: 0.1}}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Error(last, diff)
		}
	}
}
