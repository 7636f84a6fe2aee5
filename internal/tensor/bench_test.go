//go:build linux || darwin

package tensor_test

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"ortrun/internal/tensor"
)

// BenchmarkLayout is the Go half of bench/tensors.py, which pairs cases by name.
// Each copies a view to a new tensor, and then to one that is reused.
func BenchmarkLayout(b *testing.B) {
	run := func(name string, from, to tensor.DType, shape []int, view func(*tensor.Tensor) (*tensor.Tensor, error)) {
		b.Run(fmt.Sprintf("%s:%s%s", name, from, tensor.FormatShape(shape)), func(b *testing.B) {
			x := must(view(must(parse("int8 [] 1").Cast(from).Broadcast(shape...)).Clone()))
			fresh := x.Clone
			if to != from {
				fresh = func() *tensor.Tensor { return x.Cast(to) }
			}
			dst := fresh()
			b.ReportMetric(median(b.N, func() { fresh() }), "ns/op")
			b.ReportMetric(median(b.N, func() { must(0, dst.CopyFrom(x)) }), "reused-ns/op")
		})
	}
	permute := func(name string, dt tensor.DType, shape []int, axes ...int) {
		run(name, dt, dt, shape, func(x *tensor.Tensor) (*tensor.Tensor, error) { return x.Permute(axes...) })
	}
	for _, s := range [][]int{{1, 3, 640, 640}, {256, 3, 224, 224}} {
		permute("copy", tensor.Float32, s, 0, 1, 2, 3)
		permute("to-nhwc", tensor.Float32, s, 0, 2, 3, 1)
		permute("to-nchw", tensor.Float32, []int{s[0], s[2], s[3], s[1]}, 0, 3, 1, 2)
	}
	permute("to-nchw", tensor.Uint8, []int{1, 640, 640, 3}, 0, 3, 1, 2)
	permute("transpose", tensor.Float32, []int{84, 8400}, 1, 0)
	permute("transpose", tensor.Float32, []int{2048, 2048}, 1, 0)
	for _, step := range []int{1, 2, 16} {
		// Each pass reads the same number of elements, ever further apart.
		run(fmt.Sprint("step-", step), tensor.Float32, tensor.Float32, []int{step << 22}, func(x *tensor.Tensor) (*tensor.Tensor, error) {
			return x.Index(tensor.Slice{Stop: tensor.Omitted, Step: step})
		})
	}
	run("to-float32", tensor.Float16, tensor.Float32, []int{1, 25200, 85}, func(x *tensor.Tensor) (*tensor.Tensor, error) { return x, nil })
}

// median returns the nanoseconds of processor time, garbage collection included,
// of the middle one of n calls.
func median(n int, call func()) float64 {
	now := func() int64 {
		var t unix.Timespec
		must(0, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t))
		return t.Nano()
	}
	times := make([]int64, n)
	for i := range times {
		start := now()
		call()
		times[i] = now() - start
	}
	slices.Sort(times)
	return float64(times[n/2])
}
