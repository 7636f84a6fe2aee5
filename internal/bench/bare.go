package bench

import (
	"context"
	"image"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/predict"
	"ortrun/internal/tensor"
)

// Bare is a model's run with nothing around it: its inputs are ready, its
// outputs have their memory, and nobody reads them.
type Bare struct {
	p       *predict.Predictor
	inputs  []*tensor.Tensor
	outputs []*tensor.Tensor
}

// NewBare readies a full batch of the input that a photo of this size gets, and
// runs it once.
func NewBare(ctx context.Context, p *predict.Predictor, photo image.Point) (*Bare, error) {
	// Our kernels skip rows of padding, so the picture must get as many as the photo.
	plan := p.Spec.Recipe.Plan(photo)
	size := plan.Content.Size()
	if size.X < 1 || size.Y < 1 || p.Spec.Recipe.Plan(size).Input != plan.Input {
		size = plan.Input
	}
	inputs, err := p.Inputs(Picture(size, 0))
	if err != nil {
		return nil, err
	}
	for i, input := range inputs {
		shape := slices.Clone(input.Shape())
		shape[0] = p.Options().Batch
		input, err = input.Broadcast(shape...)
		if err != nil {
			return nil, err
		}
		inputs[i] = input.Contiguous()
	}
	inputs = append(inputs, p.AddedInputs(p.Thresholds().Lowest())...)
	b := &Bare{p, inputs, make([]*tensor.Tensor, len(p.File.Graph.Outputs))}
	return b, p.Session.Run(ctx, b.inputs, b.outputs)
}

// Time runs it, and returns the time for each image of the batch.
func (b *Bare) Time(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	err := b.p.Session.Run(ctx, b.inputs, b.outputs)
	if err != nil { // ONNX Runtime refuses our memory for an output whose declared shape is wrong
		clear(b.outputs)
		err = b.p.Session.Run(ctx, b.inputs, b.outputs)
	}
	return time.Since(start) / time.Duration(b.p.Options().Batch), err
}

// ceiling times bare runs, as many at once as the pipeline has workers.
type ceiling struct {
	p *predict.Predictor
	// A Bare for each worker, which share their inputs.
	ready map[workload][]*Bare
}

// A workload stands for the photos whose runs take about the same time.
type workload struct {
	input image.Point
	bands int // of 64 rows, that the photo covers
}

// time returns how long the model alone takes over photos of these sizes.
func (c *ceiling) time(ctx context.Context, photos []image.Point) (time.Duration, error) {
	o := c.p.Options()
	runs, waiting := make(chan []*Bare, len(photos)), map[image.Point]int{}
	for _, photo := range photos {
		plan := c.p.Spec.Recipe.Plan(photo)
		size := plan.Input
		work := workload{size, min(plan.Content.Dy(), size.Y) / 64}
		if err := c.prepare(ctx, photo, work); err != nil {
			return 0, err
		}
		if waiting[size]%o.Batch == 0 {
			runs <- c.ready[work]
		}
		waiting[size]++
	}
	close(runs)
	images, start := len(runs)*o.Batch, time.Now()
	var workers errgroup.Group
	for worker := range o.Workers {
		workers.Go(func() error {
			for run := range runs {
				if _, err := run[worker].Time(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := workers.Wait()
	return time.Since(start) / time.Duration(images) * time.Duration(len(photos)), err // every batch was full
}

func (c *ceiling) prepare(ctx context.Context, photo image.Point, work workload) error {
	if c.ready[work] != nil {
		return nil
	}
	first, err := NewBare(ctx, c.p, photo)
	if err != nil {
		return err
	}
	for range c.p.Options().Workers {
		own := &Bare{c.p, first.inputs, nil}
		for _, output := range first.outputs {
			own.outputs = append(own.outputs, output.Clone())
		}
		c.ready[work] = append(c.ready[work], own)
	}
	return nil
}
