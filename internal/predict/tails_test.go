package predict

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

// People change the end of a detector's graph to suit the program that reads it. The tests
// here put such tails on real detectors. Each must give the original's detections, or be refused.

var (
	tailCount = flag.Int("tails", 60, "how many random tails TestRandomTails builds on each detector")
	tailSeed  = flag.Uint64("tails.seed", 1, "the seed of those tails")
)

// tail builds on a detector's table. Each value is [1, fields, rows].
type tail struct {
	*graph
	cx, cy, w, h, scores string
	classes              int
	width, height        float32
}

// detector is a real model whose output is a box and a score for each class.
type detector struct {
	path, photo            string
	classes, height, width int
}

func demoDetector() detector {
	return detector{testenv.Root("models", "demo", "demo.onnx"), testenv.Root("testdata", "photos", "shapes.jpg"), 3, 256, 256}
}

// cocoDetector gets an input that is not square, so that a width cannot pass for a height.
func cocoDetector(t *testing.T) detector {
	return detector{testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx"), testenv.Root("testdata", "photos", "coffee.jpg"), 80, 160, 224}
}

func (d detector) tail(t *testing.T) *tail {
	m, err := onnx.Load(d.path)
	if err != nil {
		t.Fatal(err)
	}
	table := m.Graph.Outputs[0].Name
	m.Graph.Inputs[0].Type = onnx.TensorType(onnx.Float32, 1, 3, d.height, d.width)
	m.Graph.Outputs, m.Graph.ValueInfo = nil, nil
	e := &tail{graph: &graph{Builder: &onnxtest.Builder{Model: m}}, classes: d.classes, width: float32(d.width), height: float32(d.height)}
	e.cx, e.cy, e.w, e.h = e.fields(table, 0, 1), e.fields(table, 1, 2), e.fields(table, 2, 3), e.fields(table, 3, 4)
	e.scores = e.fields(table, 4, 4+d.classes)
	return e
}

func (e *tail) ints(values ...int64) string { return e.constant(values) }

func (e *tail) fields(table string, start, end int) string {
	return e.op("Slice", table+" "+e.ints(int64(start))+" "+e.ints(int64(end))+" "+e.ints(1))
}

func (e *tail) by(operator, value string, number float32) string {
	return e.op(operator, value+" "+e.constant(number))
}

// moved returns a centre plus a share of a size.
func (e *tail) moved(centre, size string, share float32) string {
	return e.op("Add", centre+" "+e.by("Mul", size, share))
}

func (e *tail) corners() []string {
	return []string{e.moved(e.cx, e.w, -0.5), e.moved(e.cy, e.h, -0.5), e.moved(e.cx, e.w, 0.5), e.moved(e.cy, e.h, 0.5)}
}

func (e *tail) best(scores string) (score, class string) {
	score = e.op("TopK", scores+" "+e.ints(1), "axis", 1)
	top := e.Model.Graph.Nodes[len(e.Model.Graph.Nodes)-1]
	top.Outputs = append(top.Outputs, score+"_class")
	return score, e.op("Cast", score+"_class", "to", int(onnx.Float32))
}

func (e *tail) stack(values ...string) string {
	return e.op("Concat", strings.Join(values, " "), "axis", 1)
}

// give adds an output of which only the type is declared.
func (e *tail) give(value string) {
	e.Model.Graph.Outputs = append(e.Model.Graph.Outputs, &onnx.ValueInfo{Name: value, Type: onnx.Type{Kind: onnx.KindTensor, Elem: onnx.Float32}})
}

func (e *tail) giveRows(values ...string) { e.give(e.turned(e.stack(values...))) }

// random builds a tail, and returns it in words.
func (e *tail) random(r *rand.Rand) string {
	var words []string
	pick := func(choices ...string) string {
		words = append(words, choices[r.IntN(len(choices))])
		return words[len(words)-1]
	}
	box := e.corners()
	switch pick("corners", "centres", "top left and size", "size from corners") {
	case "centres":
		box = []string{e.cx, e.cy, e.w, e.h}
	case "top left and size":
		box[2], box[3] = e.w, e.h
	case "size from corners":
		box[2], box[3] = e.op("Sub", box[2]+" "+box[0]), e.op("Sub", box[3]+" "+box[1])
	}
	if pick("in pixels", "in 0..1") == "in 0..1" {
		for i := range box {
			box[i] = e.by("Div", box[i], []float32{e.width, e.height}[i%2])
		}
	}
	switch pick("x first", "y first", "in any order") {
	case "y first":
		box = []string{box[1], box[0], box[3], box[2]}
	case "in any order":
		r.Shuffle(4, func(i, j int) { box[i], box[j] = box[j], box[i] })
	}
	groups := box
	if pick("together", "together", "apart") == "together" {
		groups = []string{e.stack(box...)}
	}

	score, class := e.best(e.scores)
	switch pick("all scores", "all scores and the best", "a score and a class", "all scores, the best and its class", "scores and ones", "scores rejoined") {
	case "all scores":
		groups = append(groups, e.scores)
	case "all scores and the best":
		groups = append(groups, e.scores, score)
	case "a score and a class":
		groups = append(groups, score, class)
	case "all scores, the best and its class":
		groups = append(groups, e.scores, score, class)
	case "scores and ones":
		groups = append(groups, e.scores, e.by("Add", e.by("Mul", score, 0), 1))
	case "scores rejoined":
		cut := 1 + r.IntN(e.classes-1)
		groups = append(groups, e.stack(e.fields(e.scores, 0, cut), e.fields(e.scores, cut, e.classes)))
	}
	r.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })

	for len(groups) > 0 {
		count := len(groups)
		if r.IntN(2) == 0 {
			count = 1 + r.IntN(count)
		}
		table := e.stack(groups[:count]...)
		groups = groups[count:]
		switch pick("fields first", "rows first", "rows first", "rows first with no batch") {
		case "rows first":
			table = e.turned(table)
		case "rows first with no batch":
			table = e.op("Gather", e.turned(table)+" "+e.constant(int64(0)))
		}
		e.give(table)
	}
	if pick("with metadata", "without metadata") == "without metadata" {
		e.Model.Metadata = nil
	}
	return strings.Join(words, "; ")
}

// original returns what the detector finds with a tail that changes nothing.
func (d detector) original(t *testing.T) []result.Detection {
	e := d.tail(t)
	e.give(e.stack(e.cx, e.cy, e.w, e.h, e.scores))
	_, want, err := tryModel(t, e.Save(t), d.photo)
	if err != nil || len(want) < 2 {
		t.Fatalf("the original finds %v: %v", want, err)
	}
	return want
}

// check fails the test if the tail gives other detections, and returns its refusal.
func (e *tail) check(t *testing.T, name string, d detector, want []result.Detection) error {
	spec, got, err := tryModel(t, e.Save(t), d.photo)
	if err == nil && !slices.EqualFunc(want, got, exact.agree) {
		t.Errorf("%s: read as %s, it finds\n%.300s, want\n%.300s", name, spec.Axes(), fmt.Sprint(got), fmt.Sprint(want))
	}
	return err
}

func TestRandomTails(t *testing.T) {
	for name, find := range map[string]func(*testing.T) detector{"demo": func(*testing.T) detector { return demoDetector() }, "YOLO11n": cocoDetector} {
		t.Run(name, func(t *testing.T) {
			d := find(t)
			want, read := d.original(t), 0
			for i := range *tailCount {
				e := d.tail(t)
				words := e.random(rand.New(rand.NewPCG(*tailSeed, uint64(i+1000*d.classes))))
				if err := e.check(t, words, d, want); err != nil {
					t.Logf("%s: %v", words, err)
				} else {
					read++
				}
			}
			t.Logf("%d of %d tails are read", read, *tailCount)
			if 10*read < 9**tailCount {
				t.Error("that is fewer than nine in ten")
			}
		})
	}
}

// Each of these tails has the shape of a usual one, and another meaning.
func TestMisleadingTails(t *testing.T) {
	centres := func(e *tail) string { return e.stack(e.cx, e.cy, e.w, e.h) }
	scored := func(change func(*tail) string) func(*tail) {
		return func(e *tail) { e.giveRows(centres(e), change(e)) }
	}
	boxed := func(change func(*tail) []string) func(*tail) {
		return func(e *tail) { e.giveRows(append(change(e), e.scores)...) }
	}
	classed := func(change func(e *tail, class string) string) func(*tail) {
		return func(e *tail) {
			score, class := e.best(e.scores)
			e.giveRows(centres(e), score, change(e, class))
		}
	}
	reversed := func(e *tail, value string, axis int64) string {
		return e.op("Slice", value+" "+e.ints(-1)+" "+e.ints(-1<<30)+" "+e.ints(axis)+" "+e.ints(-1))
	}
	d := cocoDetector(t)
	want := d.original(t)
	for name, build := range map[string]func(*tail){
		"half sizes":        boxed(func(e *tail) []string { return []string{e.cx, e.cy, e.by("Div", e.w, 2), e.by("Div", e.h, 2)} }),
		"grown boxes":       boxed(func(e *tail) []string { return []string{e.cx, e.cy, e.by("Mul", e.w, 1.1), e.by("Mul", e.h, 1.1)} }),
		"the bottom right":  boxed(func(e *tail) []string { return append(e.corners()[2:], e.w, e.h) }),
		"the foot":          boxed(func(e *tail) []string { return []string{e.cx, e.corners()[3], e.w, e.h} }),
		"an aspect ratio":   boxed(func(e *tail) []string { return []string{e.cx, e.cy, e.op("Div", e.w+" "+e.h), e.h} }),
		"roots of sizes":    boxed(func(e *tail) []string { return []string{e.cx, e.cy, e.op("Sqrt", e.w), e.op("Sqrt", e.h)} }),
		"shifted":           boxed(func(e *tail) []string { return []string{e.by("Add", e.cx, 4), e.cy, e.w, e.h} }),
		"from the far edge": boxed(func(e *tail) []string { return []string{e.cx, e.by("Add", e.op("Neg", e.cy), e.height), e.w, e.h} }),
		"sizes in 0..1": boxed(func(e *tail) []string {
			return []string{e.cx, e.cy, e.by("Div", e.w, e.width), e.by("Div", e.h, e.height)}
		}),
		"all by the width": func(e *tail) { e.giveRows(e.by("Div", centres(e), e.width), e.scores) },
		"slightly scaled":  func(e *tail) { e.giveRows(e.by("Mul", centres(e), 1.02), e.scores) },
		"in thousandths":   func(e *tail) { e.giveRows(e.by("Mul", centres(e), 1000/e.width), e.scores) },

		"per cent":          scored(func(e *tail) string { return e.by("Mul", e.scores, 100) }),
		"logarithms":        scored(func(e *tail) string { return e.op("Log", e.scores) }),
		"a second sigmoid":  scored(func(e *tail) string { return e.op("Sigmoid", e.scores) }),
		"a softmax on top":  scored(func(e *tail) string { return e.op("Softmax", e.scores, "axis", 1) }),
		"one less":          scored(func(e *tail) string { return e.by("Add", e.op("Neg", e.scores), 1) }),
		"classes reversed":  scored(func(e *tail) string { return reversed(e, e.scores, 1) }),
		"rows reversed":     scored(func(e *tail) string { return reversed(e, e.scores, 2) }),
		"without class 0":   scored(func(e *tail) string { return e.fields(e.scores, 1, e.classes) }),
		"the best alone":    scored(func(e *tail) string { score, _ := e.best(e.scores); return score }),
		"a sum":             scored(func(e *tail) string { return e.stack(e.op("ReduceSum", e.scores+" "+e.ints(1)), e.scores) }),
		"a zero background": scored(func(e *tail) string { return e.stack(e.by("Mul", e.cx, 0), e.scores) }),

		"classes from 1":   classed(func(e *tail, class string) string { return e.by("Add", class, 1) }),
		"classes from 5":   classed(func(e *tail, class string) string { return e.by("Add", class, 5) }),
		"a constant class": classed(func(e *tail, class string) string { return e.by("Mul", class, 0) }),
		"the worst class":  classed(func(e *tail, _ string) string { _, class := e.best(e.op("Neg", e.scores)); return class }),
	} {
		e := d.tail(t)
		build(e)
		_ = e.check(t, name, d, want) // a refusal will do
	}
}
