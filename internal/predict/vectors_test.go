package predict

import (
	"math"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

// The tests here change the ends of models that give no boxes. Their layers have no weights, so each gives its bias.

func (g *graph) conv(input string, channels int, bias ...float32) string {
	return g.op("Conv", input+" "+g.constant(make([]float32, channels*len(bias)), len(bias), channels, 1, 1)+" "+g.constant(bias))
}

// vector gives these numbers from a layer on the input's mean.
func (g *graph) vector(input string, channels int, bias ...float32) string {
	return g.op("Flatten", g.conv(g.op("GlobalAveragePool", input), channels, bias...))
}

// summary returns the best class with its confidence, the largest area's class, a map's mean, or the numbers.
func summary(r *result.Record) []float64 {
	switch {
	case r.Classes != nil:
		return bestClass(r)
	case r.Areas != nil:
		return []float64{float64(r.Areas[0].Class)}
	case r.Map != nil:
		return []float64{float64(r.Map.Mean)}
	}
	return firstNumbers(r)
}

func TestChangedEndsAreRightOrAsk(t *testing.T) {
	logits := func(e *tail) string { return e.vector(e.image(), 3, ln(0.1), ln(0.7), ln(0.2)) }
	softmax := func(e *tail) string { return e.op("Softmax", logits(e)) }
	hidden := func(e *tail) string { return e.op("Relu", e.conv(e.image(), 3, make([]float32, 32)...)) }
	matte := func(e *tail) string { return e.op("Sigmoid", e.conv(e.image(), 3, ln(3))) }
	one := func(build func(*tail) string) func(*tail) []string {
		return func(e *tail) []string { return []string{build(e)} }
	}
	second := []float64{1, 0.7}
	for name, c := range map[string]struct {
		outputs  func(*tail) []string
		asks     string // in the refusal, if only the pixels are given
		settings string
		want     []float64
	}{
		"per cent":     {outputs: one(func(e *tail) string { return e.by("Mul", softmax(e), 100) }), want: second},
		"clipped":      {outputs: one(func(e *tail) string { return e.by("Max", softmax(e), 1e-7) }), want: second},
		"an ensemble":  {outputs: one(func(e *tail) string { return e.by("Div", e.op("Add", softmax(e)+" "+softmax(e)), 2) }), want: second},
		"from its log": {outputs: one(func(e *tail) string { return e.op("Exp", e.op("LogSoftmax", logits(e))) }), want: second},
		"spelled out": {outputs: one(func(e *tail) string {
			powers := e.op("Exp", logits(e))
			return e.op("Div", powers+" "+e.op("ReduceSum", powers+" "+e.ints(1)))
		}), want: second},
		"shares of sigmoids": {outputs: one(func(e *tail) string {
			scores := e.op("Sigmoid", e.vector(e.image(), 3, 0, ln(3)))
			return e.op("Div", scores+" "+e.op("ReduceSum", scores+" "+e.ints(1)))
		}), asks: "--task classify", settings: `"task": "classify"`, want: []float64{1, 0.6}},
		"bytes": {outputs: one(func(e *tail) string {
			return e.op("QuantizeLinear", softmax(e)+" "+e.constant(float32(0.01))+" "+e.constant(onnxtest.Array([]uint8{5}, 1)))
		}), want: second},
		"joined with a size": {
			outputs: one(func(e *tail) string { return e.stack(softmax(e), e.op("Sigmoid", e.vector(e.image(), 3, 0))) }),
			want:    []float64{0.1, 0.7, 0.2, 0.5},
		},
		"the best score": {
			outputs: one(func(e *tail) string { score, _ := e.best(softmax(e)); return score }),
			asks:    "chooses the best classes itself", settings: `"task": "values"`, want: []float64{0.7},
		},
		"features and logits": {
			outputs: func(e *tail) []string {
				features := hidden(e)
				return []string{e.op("Flatten", e.op("GlobalAveragePool", features)), e.vector(features, 32, ln(0.3), ln(0.7))}
			},
			asks: "--task classify", settings: `"task": "classify"`, want: second,
		},
		"two heads": {
			outputs: func(e *tail) []string { return []string{e.op("Softmax", e.vector(e.image(), 3, 9, 0)), softmax(e)} },
			asks:    `{"output": "a"} in model.ortrun.json, or b`, settings: `"output": "b"`, want: second,
		},
		"an age and classes": {
			outputs: func(e *tail) []string { return []string{e.vector(e.image(), 3, 31), softmax(e)} },
			asks:    "--task classify or --task values", settings: `"task": "values"`, want: []float64{31, 0.1, 0.7, 0.2},
		},
		"an auxiliary map first": {
			outputs: func(e *tail) []string {
				return []string{e.conv(e.image(), 3, 1, 0, 0, 0), e.conv(hidden(e), 32, 0, 0, 1, 0)}
			},
			want: []float64{2},
		},
		"edges and classes": {
			outputs: func(e *tail) []string { return []string{matte(e), e.conv(e.image(), 3, 0, 0, 1, 0)} },
			asks:    "--task matte or --task semantic", settings: `"task": "semantic"`, want: []float64{2},
		},
		"a matte in 0..255": {
			outputs: one(func(e *tail) string { return e.by("Mul", matte(e), 255) }),
			asks:    "--task matte", settings: `"task": "matte"`, want: []float64{0.75},
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := &tail{graph: newGraph()}
			for i, value := range c.outputs(e) {
				name := string(rune('a' + i))
				e.Node("Identity", value, name)
				e.give(name)
			}
			if name == "bytes" {
				e.Model.Graph.Outputs[0].Type.Elem = onnx.Uint8
			}
			path, flags := e.Save(t), family.Overrides{Pixels: "unit"}
			_, err := Options{Model: path, Overrides: flags}.ReadModel(t.Context())
			if (err != nil) != (c.asks != "") || err != nil && !strings.Contains(err.Error()+hint.Of(err), c.asks) {
				t.Errorf("got %v and the hint %q, want %q", err, hint.Of(err), c.asks)
			}
			beside(t, path, "model.ortrun.json", "{"+c.settings+"}")
			got := summary(predictOne(t, open(t, path, flags, Options{Workers: 1}), noise(9, 9)))
			if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-3 }) {
				t.Errorf("got %v, want %v", got, c.want)
			}
		})
	}
}

func (e *tail) image() string { return e.Model.Graph.Inputs[0].Name }

func TestAGraphThatScalesItsPixelsIsAskedTheRest(t *testing.T) {
	e := &tail{graph: newGraph()}
	features := e.conv(e.by("Div", e.image(), 255), 3, 0, 0)
	path := e.gives(e.op("Softmax", e.vector(features, 2, 0, 1)), "y", onnx.Float32, 1, 2).Save(t)
	_, err := Options{Model: path}.ReadModel(t.Context())
	for _, want := range []string{"add --pixels bytes --resize stretch or", "with --bgr if", "guessed --scale 1"} {
		if !strings.Contains(hint.Of(err), want) {
			t.Errorf("got %v and the hint %q, want %q", err, hint.Of(err), want)
		}
	}
}

func TestAMapOfTheMiddleIsNotStretchedOverThePhoto(t *testing.T) {
	g := newGraph()
	g.Model.Graph.Inputs[0].Type = onnx.TensorType(onnx.Float32, 1, 3, 32, 32)
	unpadded := g.op("Conv", g.Model.Graph.Inputs[0].Name+" "+g.constant(make([]float32, 2*3*9*9), 2, 3, 9, 9))
	path := g.gives(g.op("Softmax", unpadded, "axis", 1), "y", onnx.Float32, 1, 2, 24, 24).Save(t)
	if m, err := (Options{Model: path, Overrides: family.Overrides{Pixels: "unit"}}).ReadModel(t.Context()); err == nil {
		t.Errorf("it is read as %s", m.Spec.Axes())
	}
}

func TestBoxesCountFromThePictureAndNotFromItsPadding(t *testing.T) {
	for _, isCorrected := range []bool{false, true} {
		e := demoDetector().tail(t)
		g := e.Model.Graph
		e.Node("Pad", "short "+e.ints(0, 0, 16, 0, 0, 0, 16, 0), e.image())
		g.Nodes = slices.Insert(g.Nodes[:len(g.Nodes)-1], 0, g.Nodes[len(g.Nodes)-1])
		g.Inputs[0] = &onnx.ValueInfo{Name: "short", Type: onnx.TensorType(onnx.Float32, 1, 3, 224, 256)}
		if isCorrected {
			e.cy = e.by("Sub", e.cy, 16)
		}
		e.giveRows(e.cx, e.cy, e.w, e.h, e.scores)
		if _, err := (Options{Model: e.Save(t)}).ReadModel(t.Context()); (err == nil) != isCorrected {
			t.Errorf("with the padding taken off %t, got %v", isCorrected, err)
		}
	}
}
