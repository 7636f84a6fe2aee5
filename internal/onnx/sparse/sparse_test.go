package sparse

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

const channels, bins, classes = 8, 4, 2

// design is the ways in which a head may differ.
type design struct {
	kernels   []int // the sides of the box branch's hidden layers
	joined    bool  // boxes and classes are joined and split again
	binsFirst bool  // the distributions are [bins, 4], not [4, bins]
	quantised bool
	change    string // one that must stop the rewriting
}

type builder struct {
	*onnxtest.Builder
	design
	random *rand.Rand
	serial int
}

func (b *builder) name() string {
	b.serial++
	return fmt.Sprint("v", b.serial)
}

func (b *builder) op(op, inputs string, attributes ...any) string {
	out := b.name()
	b.Node(op, inputs, out, attributes...)
	return out
}

func (b *builder) constant(values any, shape ...int) string {
	name := b.name()
	b.Const(name, values, shape...)
	return name
}

func noise(random *rand.Rand, n int, spread float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64() * spread)
	}
	return values
}

func (b *builder) conv(x string, out, side int, attributes ...any) string {
	weights := b.constant(noise(b.random, out*channels*side*side, 0.5/float64(side)), out, channels, side, side)
	pads := slices.Repeat([]int{side / 2}, 4)
	return b.op("Conv", x+" "+weights+" "+b.constant(noise(b.random, out, 0.5)), append([]any{"pads", pads}, attributes...)...)
}

func (b *builder) round(x string) string {
	if !b.quantised {
		return x
	}
	coding := " " + b.constant(float32(0.05)) + " " + b.constant(must(tensor.From([]uint8{100})))
	return b.op("DequantizeLinear", b.op("QuantizeLinear", x+coding)+coding)
}

func (b *builder) silu(x string) string {
	x = b.round(x)
	return b.round(b.op("Mul", x+" "+b.round(b.op("Sigmoid", x))))
}

func (b *builder) flat(x string) string {
	return b.op("Reshape", x+" "+b.constant([]int64{0, 0, -1}))
}

// build makes a head of two levels, for an input of any size.
func build(d design) *onnx.Model {
	b := &builder{Builder: onnxtest.New(), design: d, random: rand.New(rand.NewPCG(1, 2))}
	b.Input("x", onnx.Float32, 1, channels, "h", "w").Output("y", onnx.Float32, 1, 4+classes, "cells")
	var sides, logits, both []string
	for _, features := range []string{b.round("x"), b.silu(b.conv("x", channels, 3, "strides", []int{2, 2}))} {
		x := features
		for _, side := range d.kernels {
			x = b.silu(b.conv(x, channels, side))
		}
		switch d.change {
		case "pooled":
			x = b.op("Mul", x+" "+b.op("Sigmoid", b.op("GlobalAveragePool", x)))
		case "dilated":
			x = b.conv(x, channels, 3, "dilations", []int{2, 2})
		}
		box, class := b.conv(x, 4*bins, 1), b.conv(b.silu(b.conv(features, channels, 3)), classes, 1)
		sides, logits = append(sides, b.flat(box)), append(logits, b.flat(class))
		both = append(both, b.flat(b.op("Concat", box+" "+class, "axis", 1)))
	}
	join := func(levels []string) string { return b.op("Concat", strings.Join(levels, " "), "axis", 2) }
	boxes, scores := join(sides), join(logits)
	if d.joined {
		boxes, scores = b.name(), b.name()
		b.Node("Split", join(both)+" "+b.constant([]int64{4 * bins, classes}), boxes+" "+scores, "axis", 1)
	}
	x := b.op("Reshape", boxes+" "+b.constant([]int64{1, 4, bins, -1}))
	if !d.binsFirst {
		x = b.op("Transpose", x, "perm", []int{0, 2, 1, 3})
	}
	x = b.op("Conv", b.op("Softmax", x, "axis", 1)+" "+b.constant([]float32{0, 1, 2, 3}, 1, bins, 1, 1))
	x = b.op("Mul", b.op("Reshape", x+" "+b.constant([]int64{1, 4, -1}))+" "+b.constant(float32(8)))
	scores = b.op("Sigmoid", scores)
	switch d.change {
	case "rescored":
		scores = b.op("Sqrt", scores)
	case "exposed":
		b.Node("Identity", boxes, "raw").Output("raw", onnx.Float32, 1, 4*bins, "cells")
	}
	return b.Node("Concat", x+" "+scores, "y", "axis", 1).Model
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func run(t *testing.T, m *onnx.Model, inputs ...*tensor.Tensor) []float32 {
	if err := session.Start(ortlibtest.Library(t), false); err != nil {
		t.Fatal(err)
	}
	s, outputs := must(session.Open(m, session.Options{Threads: 1})), make([]*tensor.Tensor, len(m.Graph.Outputs))
	defer s.Close()
	if err := s.Run(t.Context(), inputs, outputs); err != nil {
		t.Fatal(err)
	}
	return must(tensor.Data[float32](outputs[0]))
}

func TestPassingCellsKeepTheirValues(outer *testing.T) {
	passed, skipped := 0, 0
	testenv.Check(outer, func(t *rapid.T) {
		whole := build(design{
			kernels: rapid.SliceOfN(rapid.SampledFrom([]int{1, 3, 5}), 0, 3).Draw(t, "kernels"),
			joined:  rapid.Bool().Draw(t, "joined"), binsFirst: rapid.Bool().Draw(t, "bins first"), quantised: rapid.Bool().Draw(t, "quantised"),
		})
		lighter, err := Boxes(whole, 0)
		if err != nil {
			t.Fatal(err)
		}
		conf := rapid.SampledFrom([]float32{0, 0.3, 0.6, 0.7, 0.8, 1}).Draw(t, "conf")
		h, w := rapid.IntRange(1, 12).Draw(t, "h"), rapid.IntRange(1, 12).Draw(t, "w")
		input := must(tensor.From(noise(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), channels*h*w, 1), 1, channels, h, w))
		want, got := run(outer, whole, input), run(outer, lighter, input, Threshold(float64(conf)))
		cells := len(want) / (4 + classes)
		if len(got) != len(want) || !slices.Equal(got[4*cells:], want[4*cells:]) {
			t.Fatal("the scores differ")
		}
		for i := range 4 * cells {
			switch cell := i % cells; {
			case max(want[4*cells+cell], want[5*cells+cell]) > conf:
				passed++
				if math.Abs(float64(got[i]-want[i])) > 1e-4 {
					t.Fatalf("side %d of cell %d is %v, want %v", i/cells, cell, got[i], want[i])
				}
			case got[i] == 0:
				skipped++
			}
		}
	})
	if passed < 1000 || skipped < 1000 {
		outer.Errorf("%d values were compared and %d left out, which shows too little", passed, skipped)
	}
}

func TestAChangedHeadIsLeftAlone(t *testing.T) {
	for _, change := range []string{"pooled", "dilated", "rescored", "exposed"} {
		if _, err := Boxes(build(design{kernels: []int{3}, change: change}), 0); err == nil {
			t.Errorf("the %s head was rewritten", change)
		}
	}
}

// The tests of predict hold the answers.
func TestRealHeadsAreFoundAndLoad(t *testing.T) {
	for name, want := range map[string]bool{
		"yolov8n": true, "yolo11n_dynamic": true, "yolov8n-seg_480x640": true, "yolo11n-pose": true,
		"yolo11n-face_int8": false, "yolo26n_int8": false, "yolov5n_fp16": false, "yolox_nano": false,
	} {
		lighter, _ := Boxes(must(onnx.Load(testenv.Shared(t, "data", "models", name+".onnx"))), 0)
		if (lighter != nil) != want {
			t.Errorf("%s: rewritten is %v", name, !want)
		} else if want {
			if err := session.Start(ortlibtest.Library(t), false); err != nil {
				t.Fatal(err)
			}
			must(session.Open(lighter, session.Options{})).Close()
		}
	}
}

func FuzzBoxes(f *testing.F) {
	f.Add(must(build(design{kernels: []int{3}}).Marshal()))
	f.Add(must(build(design{kernels: []int{3}, joined: true, quantised: true}).Marshal()))
	path := filepath.Join(f.TempDir(), "m.onnx")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		if m, err := onnx.Open(path); err == nil && len(m.Graph.Outputs) > 0 {
			if lighter, err := Boxes(m, 0); err == nil && len(lighter.Graph.Outputs) != len(m.Graph.Outputs) {
				t.Error("the outputs changed")
			}
		}
	})
}
