package predict

import (
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"sync"
	"time"

	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// maxInput bounds a batch's pixels, in bytes. 256 images of 1280x1280 take 4.7 GiB.
const maxInput = 8 << 30

// batch is the memory of one run. It grows to the largest run that it has held,
// and is then reused.
type batch struct {
	p       *Predictor
	slots   []*slot
	pixels  []byte
	results [][]byte // by output
	*round
}

// round is one use of a batch.
type round struct {
	size image.Point    // of each input
	all  *tensor.Tensor // the batch's pixels at its full size

	// These count images, and the batcher's mutex guards them.
	images, abandoned, left int

	filling    sync.WaitGroup
	full, done chan struct{}
	ctx        context.Context
	cancel     context.CancelFunc

	// These are set before done is closed.
	inputs, outputs []*tensor.Tensor
	took            time.Duration
	err             error
}

func newBatch(p *Predictor) *batch {
	return &batch{p: p, results: make([][]byte, len(p.outputs))}
}

// reset empties the batch, and readies it for inputs of this size.
func (b *batch) reset(size image.Point) error {
	spec, capacity := b.p.Spec, b.p.opts.Batch
	at := slices.IndexFunc(spec.Inputs, func(in family.Input) bool { return in.Role == family.Pixels })
	dtype := spec.Inputs[at].DType
	each := spec.Recipe.Channels * size.X * size.Y * dtype.Size()
	if each <= 0 || capacity > maxInput/each {
		return fmt.Errorf("a batch of %d inputs of %dx%d is over the limit of %d GiB", capacity, size.X, size.Y, maxInput>>30)
	}
	if len(b.pixels) < capacity*each {
		b.pixels = make([]byte, capacity*each)
	}
	shape := append([]int{capacity}, spec.Recipe.Shape(size)...)
	all, err := tensor.FromBytes(dtype, b.pixels[:capacity*each], shape...)
	if err != nil {
		return err
	}
	b.round = &round{size: size, all: all, full: make(chan struct{}), done: make(chan struct{})}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return nil
}

// touch writes to the memory that the first image will need, so that the image
// does not wait for its pages. An error here comes again when the batch is used.
func (b *batch) touch() {
	const most = 16 << 20
	if b.reset(b.p.Spec.Recipe.Size) != nil {
		return
	}
	b.cancel()
	for i := range b.p.outputs {
		_, _ = b.p.outputs[i].allocate(runShape{}, &b.results[i])
	}
	for _, memory := range append([][]byte{b.pixels}, b.results...) {
		clear(memory[:min(len(memory), most)])
	}
}

// add returns the next slot. The batcher's mutex must be held.
func (b *batch) add(ctx context.Context, transform geom.Transform, trace *trace) *slot {
	p, index, round := b.p, b.images, b.round
	if index == len(b.slots) {
		s := &slot{batch: b, index: index, filler: preprocess.NewFiller(p.Spec.Recipe)}
		s.decoder = postprocess.NewDecoder(p.Spec.Head, p.Spec.Labels, p.thresholds, s.warn)
		b.slots = append(b.slots, s)
	}
	b.images++
	b.filling.Add(1)

	s := b.slots[index]
	s.input, _ = b.all.Select(0, index) // the batcher closes a batch that is full
	s.ctx, s.trace = ctx, trace
	s.transform = transform
	s.stopWatching = context.AfterFunc(ctx, func() { p.batcher.abandon(b, round) })
	s.ran = false
	s.cost = Timing{}
	s.since = time.Now()
	return s
}

// shape returns the shape of the run: the images in hand, or the full batch where
// the model or the device wants that.
func (b *batch) shape() runShape {
	if b.p.Spec.Batch > 0 || b.p.opts.FixedShape {
		return runShape{images: b.p.opts.Batch, size: b.size}
	}
	return runShape{images: b.images, size: b.size}
}

// run runs the model, and sets inputs, outputs and took.
func (b *batch) run() (err error) {
	shape := b.shape()
	pixels, err := b.all.Narrow(0, 0, shape.images)
	if err != nil {
		return err
	}
	each := b.all.Len() / b.p.opts.Batch * b.all.DType().Size()
	clear(b.pixels[b.images*each : shape.images*each])
	b.inputs, err = b.p.inputsFor(pixels, shape)
	if err != nil {
		return err
	}
	for _, s := range b.slots[:b.images] {
		if err := b.p.maskPadding(b.inputs, s.index, s.transform); err != nil {
			return err
		}
	}
	inputs := slices.Concat(b.inputs, b.p.AddedInputs(b.slots[0].threshold)) // a sparse head takes one image at a time

	start := time.Now()
	b.outputs, err = b.p.runInto(b.ctx, inputs, shape, b.results)
	b.took = time.Since(start)
	return err
}

// inputsFor returns all of the model's inputs, in order, given the one that holds
// the pixels.
func (p *Predictor) inputsFor(pixels *tensor.Tensor, shape runShape) ([]*tensor.Tensor, error) {
	inputs := make([]*tensor.Tensor, len(p.Spec.Inputs))
	for i, in := range p.Spec.Inputs {
		var err error
		switch {
		case in.Role != family.Pixels:
			inputs[i], err = in.Tensor(shape.images, shape.size)
		case len(in.Shape) == 3: // torchvision's detectors take one image, with no batch axis
			inputs[i], err = pixels.Select(0, 0)
		default:
			inputs[i] = pixels
		}
		if err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// maskPadding marks one image's padding in the model's pixel mask, if it takes one.
func (p *Predictor) maskPadding(inputs []*tensor.Tensor, index int, transform geom.Transform) error {
	at := slices.IndexFunc(p.Spec.Inputs, func(in family.Input) bool { return in.Role == family.PixelMask })
	if at < 0 || p.Spec.Recipe.Padding() != preprocess.PadZero {
		return nil
	}
	mask, err := inputs[at].Select(0, index)
	if err != nil {
		return err
	}
	return p.Spec.Recipe.FillMask(mask, transform)
}

// fixedInputShapes returns the shape that each input has in every run, or nil if
// the shapes may change. An error here comes again in the first run.
func (p *Predictor) fixedInputShapes() (shapes [][]int) {
	b := newBatch(p)
	if !p.opts.FixedShape || p.opts.Prompts.Later || !p.Spec.Recipe.HasOneSize() || b.reset(p.Spec.Recipe.Size) != nil {
		return nil
	}
	defer b.cancel()
	inputs, _ := p.inputsFor(b.all, b.shape())
	for _, input := range inputs {
		shapes = append(shapes, input.Shape())
	}
	return shapes
}

// Inputs returns new tensors that hold exactly what the model's own graph is given
// in a run on img alone.
func (p *Predictor) Inputs(img *imageio.Image) ([]*tensor.Tensor, error) {
	transform := p.Spec.Recipe.Plan(img.Size())
	b := newBatch(p)
	if err := b.reset(transform.Input); err != nil {
		return nil, err
	}
	defer b.cancel()
	b.images = 1
	first, err := b.all.Select(0, 0)
	if err != nil {
		return nil, err
	}
	pixels, err := b.all.Narrow(0, 0, b.shape().images)
	err = errors.Join(err, preprocess.NewFiller(p.Spec.Recipe).Fill(first, img, transform))
	if err != nil {
		return nil, err
	}
	inputs, err := p.inputsFor(pixels, b.shape())
	if err != nil {
		return nil, err
	}
	return inputs, p.maskPadding(inputs, 0, transform)
}
