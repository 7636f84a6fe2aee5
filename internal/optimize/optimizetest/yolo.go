// Package optimizetest builds tiny YOLOs whose input size is baked into the graph
// in the ways that real exporters bake it.
package optimizetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

// Head is the style of a model's decoding.
type Head int

// The heads.
const (
	V8       Head = iota // distributions, one grid for all levels; [1, 4+2, anchors]
	V5                   // a grid and anchor sizes for each level; [1, anchors, 5+2]
	EndToEnd             // V8, then the best four boxes, gathered as YOLO26 does; [1, 4, 4]
)

// Stride is that of the coarser of a model's two levels.
const Stride = 8

const (
	channels = 8
	bins     = 4
	classes  = 2
)

type builder struct {
	*onnxtest.Builder
	random *rand.Rand
	serial int
}

// level is a feature map.
type level struct {
	name         string
	stride, h, w int
}

// YOLO returns a static export for the given size. Its weights are the same at
// every size, so two exports are one model.
func YOLO(head Head, height, width int) *onnxtest.Builder {
	b := &builder{Builder: onnxtest.New(), random: rand.New(rand.NewPCG(1, 2))}
	b.Input("images", onnx.Float32, 1, 3, height, width).Meta("names", "{0: 'cat', 1: 'dog'}").Meta("stride", strconv.Itoa(Stride))
	fine := level{b.silu(b.silu("images", 3, 2), channels, 2), 4, height / 4, width / 4}
	coarse := level{b.silu(fine.name, channels, 2), 8, height / 8, width / 8}
	coarse.name = b.attend(coarse)
	up := b.op("Resize", coarse.name+" _ _ "+b.ints(1, channels, fine.h, fine.w))
	fine.name = b.silu(b.op("Concat", up+" "+fine.name, "axis", 1), 2*channels, 1)

	cells := fine.h*fine.w + coarse.h*coarse.w
	switch head {
	case V8:
		boxes, scores := b.v8(cells, fine, coarse)
		b.Node("Concat", boxes+" "+scores, "output0", "axis", 1).Output("output0", onnx.Float32, 1, 4+classes, cells)
	case V5:
		b.Node("Concat", b.v5(fine)+" "+b.v5(coarse), "output0", "axis", 1).Output("output0", onnx.Float32, 1, 3*cells, 5+classes)
	case EndToEnd:
		b.best(b.v8(cells, fine, coarse))
	}
	return b.Builder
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

func (b *builder) floats(values []float32, shape ...int) string {
	name := b.name()
	b.Const(name, values, shape...)
	return name
}

func (b *builder) ints(values ...int) string {
	name, wide := b.name(), []int64{}
	for _, v := range values {
		wide = append(wide, int64(v))
	}
	b.Const(name, wide)
	return name
}

func (b *builder) reshape(x string, shape ...int) string {
	return b.op("Reshape", x+" "+b.ints(shape...))
}

func (b *builder) noise(spread float64, shape ...int) string {
	n := 1
	for _, size := range shape {
		n *= size
	}
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(b.random.NormFloat64() * spread)
	}
	return b.floats(values, shape...)
}

func (b *builder) conv(x string, in, out, side, stride int) string {
	weights := b.noise(1.5/math.Sqrt(float64(in*side*side)), out, in, side, side)
	pad := side / 2
	return b.op("Conv", x+" "+weights+" "+b.noise(0.1, out), "strides", []int{stride, stride}, "pads", []int{pad, pad, pad, pad})
}

func (b *builder) silu(x string, in, stride int) string {
	x = b.conv(x, in, channels, 3, stride)
	return b.op("Mul", x+" "+b.op("Sigmoid", x))
}

func (b *builder) attend(l level) string {
	x := b.reshape(l.name, 1, 2, channels/2, l.h*l.w)
	weights := b.op("Softmax", b.op("MatMul", b.op("Transpose", x, "perm", []int{0, 1, 3, 2})+" "+x), "axis", 3)
	return b.op("Add", l.name+" "+b.reshape(b.op("MatMul", x+" "+weights), 1, channels, l.h, l.w))
}

func (b *builder) v8(cells int, levels ...level) (boxes, scores string) {
	var sides, logits []string
	var xs, ys, strides []float32
	for _, l := range levels {
		sides = append(sides, b.reshape(b.conv(l.name, channels, 4*bins, 1, 1), 1, 4*bins, -1))
		logits = append(logits, b.reshape(b.conv(l.name, channels, classes, 1, 1), 1, classes, -1))
		for cell := range l.h * l.w {
			xs, ys, strides = append(xs, float32(cell%l.w)+0.5), append(ys, float32(cell/l.w)+0.5), append(strides, float32(l.stride))
		}
	}
	x := b.reshape(b.op("Concat", strings.Join(sides, " "), "axis", -1), 1, 4, bins, cells)
	x = b.op("Softmax", b.op("Transpose", x, "perm", []int{0, 2, 1, 3}), "axis", 1)
	x = b.reshape(b.op("Conv", x+" "+b.floats([]float32{0, 1, 2, 3}, 1, bins, 1, 1)), 1, 4, cells)
	before, after, grid := b.name(), b.name(), b.floats(append(xs, ys...), 1, 2, cells)
	b.Node("Split", x, before+" "+after, "axis", 1)
	centres := b.op("Add", grid+" "+b.op("Sub", after+" "+before))
	x = b.op("Concat", centres+" "+b.op("Add", before+" "+after), "axis", 1)
	return b.op("Mul", x+" "+b.floats(strides, 1, cells)), b.op("Sigmoid", b.op("Concat", strings.Join(logits, " "), "axis", -1))
}

func (b *builder) v5(l level) string {
	const fields = 5 + classes
	var grid, anchors []float32
	for anchor := range 3 {
		for cell := range l.h * l.w {
			grid = append(grid, float32(cell%l.w)-0.5, float32(cell/l.w)-0.5)
			anchors = append(anchors, float32(l.stride*(anchor+1)), float32(l.stride*(4-anchor)))
		}
	}
	x := b.reshape(b.conv(l.name, channels, 3*fields, 1, 1), 1, 3, fields, l.h, l.w)
	x = b.op("Sigmoid", b.op("Transpose", x, "perm", []int{0, 1, 3, 4, 2}))
	xy, wh, rest := b.name(), b.name(), b.name()
	b.Node("Split", x+" "+b.ints(2, 2, fields-4), xy+" "+wh+" "+rest, "axis", 4)
	xy = b.op("Mul", b.op("Add", xy+" "+b.floats(grid, 1, 3, l.h, l.w, 2))+" "+b.floats([]float32{float32(l.stride)}))
	wh = b.op("Mul", wh+" "+b.floats(anchors, 1, 3, l.h, l.w, 2))
	return b.reshape(b.op("Concat", xy+" "+wh+" "+rest, "axis", 4), 1, 3*l.h*l.w, fields)
}

func (b *builder) best(boxes, scores string) {
	const k = 4
	top, cells, order := b.name(), b.name(), b.name()
	b.Node("TopK", b.op("ReduceMax", scores, "axes", []int{1}, "keepdims", 0)+" "+b.ints(k), top+" "+cells)
	b.Node("TopK", top+" "+b.ints(k), b.name()+" "+order, "largest", 0)
	rows := b.op("Flatten", b.op("Unsqueeze", cells+" "+b.ints(-1)), "axis", 2)
	chosen := b.op("Tile", b.op("Gather", rows+" "+order)+" "+b.ints(1, 1, 4))
	b.Node("GatherElements", b.op("Transpose", boxes, "perm", []int{0, 2, 1})+" "+chosen, "output0", "axis", 1)
	b.Output("output0", onnx.Float32, 1, k, 4)
}
