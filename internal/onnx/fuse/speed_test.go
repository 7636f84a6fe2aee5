//go:build unix

package fuse

import (
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/session"
	"ortrun/internal/session/kernels"
	"ortrun/internal/tensor"
)

func cpuMilliseconds() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkModels gives the gain of the rewrites, in int16, for each real model. The
// two graphs take turns on one thread, on a photo with no padding and with no sparse head.
func BenchmarkModels(b *testing.B) {
	instructionSets(b)
	set := must(kernels.Choose())
	opts := optionsFor(set)
	opts.Narrowest = ops.Int16
	for _, path := range must(filepath.Glob(testenv.Shared(b, "data", "*", "*.onnx"))) {
		b.Run(filepath.Base(path), func(b *testing.B) {
			m := must(onnx.Load(path))
			fused, _ := rewritten(m, opts)
			fused.Model, _ = UnsignedWeights(fused.Model)
			inputs := inputsFor(b, m, inputForm{480, 640, 1}, 0)
			outputs := make([]*tensor.Tensor, len(m.Graph.Outputs))
			cost := func(s *session.Session) float64 {
				clear(outputs)
				start := cpuMilliseconds()
				if err := s.Run(b.Context(), inputs, outputs); err != nil {
					b.Fatal(err)
				}
				return cpuMilliseconds() - start
			}
			plain, ours := must(session.Open(m, session.Options{Threads: 1})), open(b, m, fused, 1)
			defer plain.Close()
			defer ours.Close()
			cost(plain)
			cost(ours)
			var times, gains []float64
			for b.Loop() {
				before, after := cost(plain), cost(ours)
				times, gains = append(times, after), append(gains, before/after)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(times), "cpu-ms")
			b.ReportMetric(median(gains), "times-as-fast")
		})
	}
}
