package tensor_test

import (
	"fmt"
	"testing"

	"ortrun/internal/tensor"
)

// BenchmarkLayout is the Go half of bench/tensors.py, which pairs cases by name.
func BenchmarkLayout(b *testing.B) {
	run := func(name string, shape []int, dt tensor.DType, prepare func(x *tensor.Tensor) func()) {
		b.Run(fmt.Sprintf("%s:%s%s", name, dt, tensor.FormatShape(shape)), func(b *testing.B) {
			x := must(tensor.New(dt, shape...))
			must(0, x.CopyFrom(parse("int8 [] 1"))) // so that its pages exist
			pass := prepare(x)
			for b.Loop() {
				pass()
			}
		})
	}
	copyOf := func(axes ...int) func(*tensor.Tensor) func() {
		return func(x *tensor.Tensor) func() { return func() { must(x.Permute(axes...)).Clone() } }
	}
	for _, s := range [][]int{{1, 3, 640, 640}, {256, 3, 224, 224}} {
		run("copy", s, tensor.Float32, copyOf(0, 1, 2, 3))
		run("to-nhwc", s, tensor.Float32, copyOf(0, 2, 3, 1))
		run("to-nchw", []int{s[0], s[2], s[3], s[1]}, tensor.Float32, copyOf(0, 3, 1, 2))
	}
	run("to-nchw", []int{1, 640, 640, 3}, tensor.Uint8, copyOf(0, 3, 1, 2))
	run("transpose", []int{84, 8400}, tensor.Float32, copyOf(1, 0))
	run("transpose", []int{4096, 4096}, tensor.Float32, copyOf(1, 0))
	for _, step := range []int{1, 2, 16} {
		// Each pass reads the same number of elements, ever further apart.
		run(fmt.Sprint("step-", step), []int{step << 22}, tensor.Float32, func(x *tensor.Tensor) func() {
			return func() { must(x.Index(tensor.Slice{Stop: tensor.Omitted, Step: step})).Clone() }
		})
	}
	run("to-float32", []int{1, 25200, 85}, tensor.Float16, func(x *tensor.Tensor) func() {
		return func() { x.Cast(tensor.Float32) }
	})
}
