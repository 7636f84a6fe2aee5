package optimize

import (
	"context"
	"errors"
	"fmt"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// exact is a model that gives the original's answers, and how it was made.
type exact struct {
	model       *onnx.Model
	widened     bool    // from float16
	softmaxes   int     // that were replaced
	batch, size bool    // which were made dynamic
	stride      int     // if size
	difference  float64 // the largest from the original
	skipped     []string
}

// dynamicAxes says what should become dynamic.
type dynamicAxes struct {
	batch bool
	size  []int // the axes of the input's height and width, or nil
}

// rewriteExactly makes every change that leaves the answers as they are, and
// proves each by running it. inputs are two images at the exported size.
func rewriteExactly(ctx context.Context, original *onnx.Model, inputs [2]feed, w dynamicAxes, threads int) (*exact, error) {
	m, widened, err := load(original.Path)
	if err != nil {
		return nil, err
	}
	x := &exact{model: graph.Edit(m).Done(), widened: widened}
	if widened {
		x.difference, err = proveWidening(ctx, original.Path, x.model, inputs, threads)
		if err != nil {
			return nil, fmt.Errorf("the model cannot be converted to float32: %w", err)
		}
		original = x.model // from here on, it is the one to equal
	}
	p, err := newProver(ctx, original, inputs, tolerance, threads)
	if err != nil {
		return nil, err
	}
	err = x.rewrite(ctx, p, w)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		x.skipped = append(x.skipped, fmt.Sprintf("the graph cannot be rewritten: %v", err))
	}
	return x, nil
}

func (x *exact) rewrite(ctx context.Context, p *prover, w dynamicAxes) error {
	shapes, err := probeShapes(ctx, x.model, p.inputs[0], p.threads)
	if err != nil {
		return err
	}
	from := x.model.Opset()
	if from < leastOpset {
		raised, err := raiseOpset(x.model, shapes)
		if err == nil {
			err = x.adopt(ctx, p, raised)
		}
		if err == nil {
			shapes, err = probeShapes(ctx, raised, p.inputs[0], p.threads)
		}
		if err != nil {
			return fmt.Errorf("raising opset %d to %d: %w", from, leastOpset, err)
		}
	}
	x.makeMostDynamic(ctx, p, shapes, w)
	// In a quantised graph the last bit of a sum can tip a rounding.
	replaced, count := replaceSoftmax(x.model, shapes)
	if count > 0 && !alreadyQuantised(replaced) && x.adopt(ctx, p, replaced) == nil {
		x.softmaxes = count
	}
	return nil
}

// adopt takes m as the model if it gives the same outputs, and passes any
// further checks.
func (x *exact) adopt(ctx context.Context, p *prover, m *onnx.Model, checks ...func(*runner) error) error {
	r, err := newRunner(m, p.threads)
	if err != nil {
		return err
	}
	defer r.Close()
	difference, err := p.same(ctx, r)
	for _, check := range checks {
		if err == nil {
			err = check(r)
		}
	}
	if err == nil {
		x.model, x.difference = m, max(x.difference, difference)
	}
	return err
}

// makeMostDynamic makes all the wanted axes dynamic, or else the size alone, or else
// the batch alone, and notes why the others stay fixed.
func (x *exact) makeMostDynamic(ctx context.Context, p *prover, shapes shapes, w dynamicAxes) {
	var both error
	if w.batch && w.size != nil {
		both = x.makeDynamic(ctx, p, shapes, w)
		if both == nil {
			return
		}
	}
	if w.size != nil {
		if err := x.makeDynamic(ctx, p, shapes, dynamicAxes{size: w.size}); err != nil {
			x.skipped = append(x.skipped, fmt.Sprintf("the height and width cannot be made dynamic: %v", err))
		}
	}
	if w.batch && !x.size {
		both = x.makeDynamic(ctx, p, shapes, dynamicAxes{batch: true})
	}
	if both != nil {
		x.skipped = append(x.skipped, fmt.Sprintf("the batch cannot be made dynamic: %v", both))
	}
}

func (x *exact) makeDynamic(ctx context.Context, p *prover, shapes shapes, w dynamicAxes) error {
	inputs := x.model.Inputs()
	if len(inputs) != 1 {
		return errors.New("the model has other inputs besides the image")
	}
	// A batch that was dynamic already must be followed too, or a Reshape would fix it.
	w.batch = w.batch || inputs[0].Type.Shape[0].Size < 0
	kinds := make([]kind, len(inputs[0].Type.Shape))
	if w.batch {
		kinds[0] = batch
	}
	if w.size != nil {
		kinds[w.size[0]], kinds[w.size[1]] = rows, columns
	}
	dynamic, stride, err := withDynamicAxes(x.model, shapes, kinds)
	if err != nil {
		return err
	}
	err = x.adopt(ctx, p, dynamic, func(r *runner) (err error) {
		stride, err = p.leastStride(ctx, r, w.size, stride)
		if err == nil && w.batch {
			err = p.batches(ctx, r)
		}
		return err
	})
	if err == nil {
		x.batch, x.size, x.stride = w.batch && inputs[0].Type.Shape[0].Size > 0, w.size != nil, stride
	}
	return err
}
