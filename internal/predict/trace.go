package predict

import (
	"sync"
	"time"

	"ortrun/internal/tensor"
)

// Timing is what one image cost. A batch's run is shared out evenly.
type Timing struct{ Decode, Preprocess, Run, Postprocess time.Duration }

// trace lets a stream follow one image through the steps. The zero value only
// collects the times.
type trace struct {
	joined      func() // if set, is called when the image has a place in a batch
	filled      func() // if set, is called when the image's pixels are no longer needed
	keepTensors bool

	inputs, outputs []*tensor.Tensor // copies of the image's part of its run, if kept

	mu     sync.Mutex // tiles and crops run side by side
	timing Timing
}

func (t *trace) add(cost Timing) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timing.Preprocess += cost.Preprocess
	t.timing.Run += cost.Run
	t.timing.Postprocess += cost.Postprocess
}

// copiesOf returns copies of one image's part of a run's tensors. A tensor whose
// first axis is not the batch of n images is copied whole.
func copiesOf(tensors []*tensor.Tensor, index, n int) []*tensor.Tensor {
	copies := make([]*tensor.Tensor, len(tensors))
	for i, t := range tensors {
		if view, err := t.Narrow(0, index, 1); err == nil && t.Shape()[0] == n {
			t = view
		}
		copies[i] = t.Clone()
	}
	return copies
}
