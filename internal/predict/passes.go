package predict

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx/fuse"
	onnxgraph "ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/onnx/simplify"
	"ortrun/internal/onnx/sparse"
	"ortrun/internal/tensor"
)

// The names of the rewrites in a plan.
const (
	sparseHead      = "sparse head"
	simplified      = "less work"
	ownKernels      = "own kernels"
	unsignedWeights = "uint8 weights"
	oncePerSize     = "once for each size"
)

const (
	// The sparse head saves about a fifth of a small YOLO's run, while few cells pass the threshold.
	leastSparseScore = 0.1
	// By itself, it repays the rewriting only for more images than this.
	fewImages = 4
)

// passes lists the rewrites in the order in which they are made. The sparse head looks for the nodes as
// their exporter wrote them, so it comes first. noSet says why there are no kernels, if there are none.
func (p *Predictor) passes(set ops.Instructions, noSet error) []pass {
	var off error
	if p.opts.NoKernels {
		off = errors.New("they were turned off")
	}
	asWritten := cmp.Or(off, onnxgraph.CheckRewritable(p.File))
	noKernels := cmp.Or(off, noSet, fuse.Check(p.File))
	return []pass{
		p.sparsePass(noKernels == nil),
		p.simplifyPass(asWritten),
		kernelPass(noKernels, fuse.Options{Instructions: set, Narrowest: p.narrowest()}),
		{name: unsignedWeights, skip: off, quiet: true, apply: makeUnsigned},
		{name: oncePerSize, skip: asWritten, quiet: true, apply: splitBySize},
	}
}

// sparsePass plans the sparse head. With our kernels it is used for any number of images: they
// round a patch otherwise than a whole map, and an image must get the same answer in any job.
func (p *Predictor) sparsePass(withKernels bool) pass {
	head, opts := &p.Spec.Head, &p.opts
	s := pass{name: sparseHead, settings: head.Outputs.Main, apply: func(d *draft) (string, error) {
		rewritten, err := sparse.Boxes(d.model, head.Outputs.Main)
		d.model = cmp.Or(rewritten, d.model)
		return "boxes are computed only for the cells whose score passes the threshold", err
	}}
	switch {
	case opts.WholeGraph:
		s.skip = errors.New("every box was asked for")
	case !head.PlainTable():
		s.skip = errors.New("the model has no head like YOLOv8's")
	case opts.Batch > 1:
		s.skip = errors.New("it is for one image in a run")
	case p.streamThresholds().Lowest() < leastSparseScore:
		s.skip = fmt.Errorf("too many cells pass a threshold below %g", leastSparseScore)
	case !withKernels && opts.Images > 0 && opts.Images <= fewImages:
		s.skip = fmt.Errorf("it does not pay for %d images or fewer", fewImages)
	default:
		s.skip = sparse.Check(p.File, head.Outputs.Main)
	}
	return s
}

func (p *Predictor) simplifyPass(skip error) pass {
	opts := simplify.Options{Inputs: p.promisedShapes(), Unread: p.unreadOutputs()}
	return pass{name: simplified, skip: skip, quiet: true, settings: opts, apply: func(d *draft) (string, error) {
		rewritten, summary, err := simplify.Graph(d.model, opts)
		d.model, d.widened = cmp.Or(rewritten, d.model), summary.Widened
		done := fmt.Sprintf("the graph has %s fewer", text.Count(summary.Removed, "node"))
		if summary.Narrowed > 0 {
			done += fmt.Sprintf(", and %d compute only the tokens that are read", summary.Narrowed)
		}
		return done, err
	}}
}

// promisedShapes returns the shape of each input, with -1 for a size that can differ between runs.
// Those are found by comparing two runs that differ in all that may.
func (p *Predictor) promisedShapes() [][]int {
	recipe := &p.Spec.Recipe
	usual := runShape{images: p.opts.Batch}
	if recipe.HasOneSize() {
		usual.size = recipe.Plan(recipe.Size).Input
	} else {
		usual.size = image.Pt(1, 2) // which takes no memory to speak of
	}
	other := usual
	if p.Spec.Batch == 0 && !p.opts.FixedShape {
		other.images = 1
	}
	if !recipe.HasOneSize() {
		other.size = image.Pt(3, 4)
	}
	shapes, others := p.inputShapes(usual), p.inputShapes(other)
	if len(shapes) != len(others) {
		return nil
	}
	for i, shape := range shapes {
		if p.Spec.Inputs[i].Role == family.Prompts { // so that one cached graph serves any number
			shape[0] = -1
		}
		for axis := range shape {
			if shape[axis] != others[i][axis] {
				shape[axis] = -1
			}
		}
	}
	return shapes
}

// inputShapes returns the shape of each input in such a run. An error here comes again in the first run.
func (p *Predictor) inputShapes(run runShape) (shapes [][]int) {
	pixel, _ := tensor.From([]float32{0})
	pixels, err := pixel.Broadcast(append([]int{run.images}, p.Spec.Recipe.Shape(run.size)...)...)
	if err != nil {
		return nil
	}
	inputs, _ := p.inputsFor(pixels, run)
	for _, input := range inputs {
		shapes = append(shapes, slices.Clone(input.Shape()))
	}
	return shapes
}

// unreadOutputs returns the places of the outputs that postprocessing does not read.
func (p *Predictor) unreadOutputs() (unread []int) {
	if p.Towers != nil { // other prompts may have the other output read
		return nil
	}
	head := &p.Spec.Head
	for i := range p.File.Graph.Outputs {
		holdsRows := i < len(head.Layout) && len(head.Layout[i]) > 0
		isListed := i == head.Outputs.Main || slices.Contains(head.Outputs.Joined, i)
		makesObjects := head.HasRows() && (holdsRows || i == head.Outputs.Prototypes)
		if !isListed && !makesObjects {
			unread = append(unread, i)
		}
	}
	return unread
}

func kernelPass(skip error, opts fuse.Options) pass {
	return pass{name: ownKernels, skip: skip, settings: opts, apply: func(d *draft) (string, error) {
		opts.Widened = d.widened
		rewritten, layers, err := fuse.Kernels(d.model, opts)
		if err == nil {
			d.model, d.Layers = rewritten, layers
		}
		return describeLayers(layers, opts.Instructions), err
	}}
}

func describeLayers(l fuse.Summary, set ops.Instructions) string {
	var kinds []string
	if all := l.Convolutions + l.Left; all > 0 {
		kinds = append(kinds, fmt.Sprintf("%d of %s", l.Convolutions, text.Count(all, "convolution")))
	}
	if l.Linear > 0 {
		kinds = append(kinds, text.Count(l.Linear, "linear layer"))
	}
	if l.Attention > 0 {
		kinds = append(kinds, text.Count(l.Attention, "attention layer"))
	}
	done := fmt.Sprintf("%s run on ortrun's kernels for %s", strings.Join(kinds, ", "), set)
	if count := l.Int8 + l.Bytes; count > 0 {
		done += fmt.Sprintf(", %d of them in int8", count)
	}
	if l.Int16 > 0 {
		done += fmt.Sprintf(", %d of them in int16", l.Int16)
	}
	return done
}

var errNothingToDo = errors.New("the model has nothing of the kind")

func makeUnsigned(d *draft) (string, error) {
	if !fuse.HasSignedWeights(d.model) {
		return "", errNothingToDo
	}
	rewritten, changed := fuse.UnsignedWeights(d.model)
	d.model = rewritten
	return fmt.Sprintf("the int8 weights of %s became uint8, which is faster and gives the same sums", text.Count(changed, "convolution")), nil
}

func splitBySize(d *draft) (string, error) {
	d.model, d.bySize = simplify.SplitBySize(d.model)
	if d.bySize == nil {
		return "", errNothingToDo
	}
	return fmt.Sprintf("%s depend only on the input's size, and their results are kept", text.Count(len(d.bySize.Graph.Nodes), "node")), nil
}
