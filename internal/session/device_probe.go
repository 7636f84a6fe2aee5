package session

import (
	"context"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/session/ortlib"
	"ortrun/internal/tensor"
)

// Probe says whether a device works with the library that was started. It runs a
// convolution there and checks the result, because CUDA's provider loads cuDNN
// only when one runs. On a GPU it can take seconds.
func Probe(device string) error {
	const channels, side, taps = 4, 8, 3 * 3
	ones := func(shape ...int) *tensor.Tensor {
		t, _ := tensor.From(slices.Repeat([]float32{1}, shape[0]*shape[1]*shape[2]*shape[3]), shape...) // the length fits the shape
		return t
	}
	model := oneNode(&onnx.Node{Op: "Conv", Inputs: []string{"x", "w"}, Outputs: []string{"y"}},
		[]*onnx.ValueInfo{{Name: "x", Type: onnx.TensorType(onnx.Float32, 1, channels, side, side)}})
	model.Graph.Initializers = []*onnx.Tensor{onnx.NewTensor("w", ones(channels, channels, 3, 3))}
	s, err := Open(model, Options{Device: device, Threads: 1})
	if err != nil {
		return err
	}
	defer s.Close()
	outputs := make([]*tensor.Tensor, 1)
	if err := s.Run(context.Background(), []*tensor.Tensor{ones(1, channels, side, side)}, outputs); err != nil {
		return err
	}
	sums, err := tensor.Data[float32](outputs[0])
	if err != nil {
		return err
	}
	wrong := func(sum float32) bool { return !(math.Abs(float64(sum)-channels*taps) < 0.1) }
	if len(sums) == 0 || slices.ContainsFunc(sums, wrong) {
		return fmt.Errorf("a convolution on %s gave a wrong result", device)
	}
	return nil
}

// Cards is [ortlib.Cards], which here leaves the signal handlers as they were.
func Cards() ([]ortlib.Card, error) {
	defer keepSignals()()
	return ortlib.Cards()
}
