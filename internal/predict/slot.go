package predict

import (
	"context"
	"time"

	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// slot is one image's place in a batch, with the buffers for the steps before and
// after the run. It serves one caller at a time.
type slot struct {
	batch   *batch
	index   int
	filler  *preprocess.Filler
	decoder *postprocess.Decoder

	// These belong to the image in hand.
	input        *tensor.Tensor
	transform    geom.Transform
	ctx          context.Context
	stopWatching func() bool
	trace        *trace
	threshold    float64
	ran          bool
	cost         Timing
	since        time.Time // when the step in hand began
}

// run says that the input is filled, waits for the batch's run, and returns its
// outputs, which are valid until leave. The outputs may lack the boxes whose
// scores are below threshold.
func (s *slot) run(threshold float64) ([]*tensor.Tensor, error) {
	b := s.batch
	s.ran = true
	s.threshold = threshold
	s.cost.Preprocess = time.Since(s.since)
	b.filling.Done()
	if s.trace.filled != nil {
		s.trace.filled()
	}
	if s.index == 0 { // the first caller runs the batch for all
		b.p.batcher.dispatch(b)
	}
	<-b.done
	s.since = time.Now()
	if s.ctx.Err() != nil {
		return nil, context.Cause(s.ctx)
	}
	if b.err != nil {
		return nil, b.err
	}
	s.cost.Run = b.took / time.Duration(b.images)
	if s.trace.keepTensors {
		s.trace.inputs = copiesOf(b.inputs, s.index, b.shape().images)
		s.trace.outputs = copiesOf(b.outputs, s.index, b.shape().images)
	}
	return b.outputs, nil
}

// warn passes on a warning about the image in hand.
func (s *slot) warn(warning postprocess.Warning) {
	s.batch.p.warn(warning)
	if warn, ok := s.ctx.Value(warnKey{}).(func(postprocess.Warning)); ok {
		warn(warning)
	}
}

// leave gives the slot back.
func (s *slot) leave() {
	if !s.ran { // the others in the batch still wait for this image
		_, _ = s.run(1)
	}
	s.stopWatching()
	s.cost.Postprocess = time.Since(s.since)
	s.trace.add(s.cost)
	s.ctx, s.trace = nil, nil
	s.batch.p.batcher.release(s.batch)
}
