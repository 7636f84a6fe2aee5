package predict

import (
	"context"
	"fmt"
	"image"
	"slices"
	"time"

	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/preprocess"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// batch is the memory of one run. It grows to the largest run that it has held,
// and is then reused.
type batch struct {
	p        *Predictor
	capacity int
	size     image.Point // of each input
	slots    []slot

	pixels  []byte
	results [][]byte // by output
}

// slot is one image of a batch: a job's whole picture, or a tile of it.
type slot struct {
	job    *job
	view   int
	origin image.Point
	plan   geom.Transform
}

func (p *Predictor) newBatch() *batch {
	select {
	case b := <-p.warm:
		return b
	default:
		return &batch{p: p, capacity: p.opts.Batch, results: make([][]byte, len(p.outputs))}
	}
}

// warmBatch has the system provide a batch's pages, which the first image would
// otherwise wait for. An error here comes again when the batch is used.
func (p *Predictor) warmBatch() {
	b := p.newBatch()
	b.size = p.Spec.Recipe.Size
	_, _ = b.images(1)
	for i := range p.outputs {
		_, _ = p.outputs[i].allocate(runShape{}, &b.results[i])
	}
	for _, memory := range append(b.results, b.pixels) {
		clear(memory[:min(len(memory), 16<<20)])
	}
	p.warm <- b
}

// maxInput bounds a batch's pixels, in bytes. 256 images of 1280x1280 take 4.7 GiB.
const maxInput = 8 << 30

// images returns the first n images of the batch as the model's input.
func (b *batch) images(n int) (*tensor.Tensor, error) {
	spec := b.p.Spec
	dtype := spec.Inputs[slices.IndexFunc(spec.Inputs, func(in family.Input) bool { return in.Role == family.Pixels })].DType
	each := spec.Recipe.Channels * b.size.X * b.size.Y * dtype.Size()
	if b.capacity > maxInput/each {
		return nil, fmt.Errorf("a batch of %d inputs of %dx%d is over the limit of %d GiB", b.capacity, b.size.X, b.size.Y, maxInput>>30)
	}
	if len(b.pixels) < b.capacity*each {
		b.pixels = make([]byte, b.capacity*each)
	}
	return tensor.FromBytes(dtype, b.pixels[:n*each], append([]int{n}, spec.Recipe.Shape(b.size)...)...)
}

// add preprocesses img straight into the next slot.
func (b *batch) add(filler *preprocess.Filler, img *imageio.Image, s slot) error {
	b.slots = append(b.slots, s)
	images, err := b.images(len(b.slots))
	if err != nil {
		return err
	}
	last, err := images.Select(0, len(b.slots)-1)
	if err != nil {
		return err
	}
	return filler.Fill(last, img, s.plan)
}

// inputs returns what the model is given: a free batch is the images in hand,
// and a fixed one is made up with black.
func (b *batch) inputs() (inputs []*tensor.Tensor, err error) {
	n := max(b.p.Spec.Batch, len(b.slots))
	for _, in := range b.p.Spec.Inputs {
		var t *tensor.Tensor
		switch in.Role {
		case family.Pixels:
			t, err = b.images(n)
			if err == nil {
				each := t.Len() / n * in.DType.Size()
				clear(b.pixels[len(b.slots)*each : n*each])
			}
		case family.ImageSize: // the input's own, so that boxes come in its pixels like any other's
			t, err = repeated(in, []int{n, 2}, int64(b.size.X), int64(b.size.Y))
		case family.PixelMask:
			t, err = repeated(in, []int{n, b.size.Y, b.size.X}, 1)
		}
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, t)
	}
	return inputs, nil
}

// repeated returns an input filled with row. shape gives its free dimensions.
func repeated(in family.Input, shape []int, row ...int64) (*tensor.Tensor, error) {
	for axis, size := range in.Shape {
		if size > 0 {
			shape[axis] = size
		}
	}
	t, err := tensor.New(in.DType, shape...)
	if err != nil {
		return nil, err
	}
	values, err := tensor.From(row, len(row))
	if err != nil {
		return nil, err
	}
	return t, t.CopyFrom(values)
}

// run runs the model. The tensors are valid until the batch is next used.
func (b *batch) run(ctx context.Context) (inputs, outputs []*tensor.Tensor, took time.Duration, err error) {
	inputs, err = b.inputs()
	if err != nil {
		return nil, nil, 0, err
	}
	key := runShape{max(b.p.Spec.Batch, len(b.slots)), b.size}
	outputs = make([]*tensor.Tensor, len(b.p.outputs))
	for i := range outputs {
		outputs[i], err = b.p.outputs[i].allocate(key, &b.results[i])
		if err != nil {
			return nil, nil, 0, err
		}
	}

	b.p.turns <- struct{}{} // the runs ahead end with ctx too
	defer func() { <-b.p.turns }()
	start := time.Now()
	if err := b.p.Session.Run(ctx, inputs, outputs); err != nil {
		return nil, nil, 0, err
	}
	for i, output := range outputs {
		b.p.outputs[i].learn(key, output)
	}
	return inputs, outputs, time.Since(start), nil
}
