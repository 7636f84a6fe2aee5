package family

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"math"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/layout"
	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	"ortrun/internal/preprocess"
	"ortrun/internal/tensor"
)

// Role is what one of a model's inputs is for.
type Role int

// The roles.
const (
	Pixels      Role = iota
	ImageSize        // [batch, 2]: the width and height to which boxes are scaled
	PixelMask        // [batch, height, width]: ones where the input is not padding
	ImageShape       // [batch, 2]: the input's height and width
	ScaleFactor      // [batch, 2]: what boxes are divided by, which is 1 to leave them in the input's pixels
	Fixed            // the same tensor in every run
	Prompts          // as Fixed, but it stands for the prompts, and has a row for each
)

// Input is one of a model's inputs.
type Input struct {
	Name  string
	Role  Role
	DType tensor.DType
	Shape []int          // -1 where free
	Value *tensor.Tensor // of a Fixed one, or of Prompts; read-only
}

// Tensor returns the content of an input that is not the pixels, in a run of so many
// images of one size. The sizes are the input's own, so that boxes come in its pixels.
func (in Input) Tensor(images int, size image.Point) (*tensor.Tensor, error) {
	shape, row := []int{images, 2}, []int64{1}
	switch in.Role {
	case Fixed, Prompts:
		return in.Value, nil
	case ImageShape:
		row = []int64{int64(size.Y), int64(size.X)}
	case ImageSize:
		row = []int64{int64(size.X), int64(size.Y)}
	case PixelMask:
		shape = []int{images, size.Y, size.X}
	}
	for axis, fixed := range in.Shape {
		if fixed > 0 {
			shape[axis] = fixed
		}
	}
	values, _ := tensor.From(row, len(row)) // the shape fits
	return spread(values, in.DType, shape)
}

// spread returns a new tensor that repeats some values.
func spread(values *tensor.Tensor, dtype tensor.DType, shape []int) (*tensor.Tensor, error) {
	const most = 1 << 30
	if size, err := tensor.ByteSize(dtype, shape...); err != nil || size > most {
		return nil, fmt.Errorf("an input of shape %s is over the limit of 1 GiB", tensor.FormatShape(shape))
	}
	t, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	return t, t.CopyFrom(values)
}

// isBands says whether an axis of an input can hold the bands of a multispectral
// picture, given the two axes that would be its height and width.
func isBands(bands, height, width int) bool {
	const most = 256 // hyperspectral cameras have about 200
	larger := func(side int) bool { return side < 0 || side > bands }
	return bands > 1 && bands <= most && larger(height) && larger(width)
}

// imageInput is the input that takes the pixels.
type imageInput struct {
	name         string
	dtype        tensor.DType
	size         Size // -1 where free
	channels     int
	channelsLast bool
}

// asImage reads an input as a batch of grey or colour images.
func asImage(info *onnx.ValueInfo) (in imageInput, ok bool) {
	shape, _ := info.Type.Sizes()
	in.name = info.Name
	in.dtype, ok = info.Type.Elem.DType()
	if !ok || len(shape) != 4 || !slices.Contains([]tensor.DType{tensor.Float32, tensor.Float16, tensor.Uint8}, in.dtype) {
		return in, false
	}
	few := func(n int) bool { return n == 1 || n == 3 }
	switch {
	case few(shape[1]):
		in.channels, in.size = shape[1], Size{shape[2], shape[3]}
	case few(shape[3]):
		in.channels, in.size, in.channelsLast = shape[3], Size{shape[1], shape[2]}, true
	case shape[1] < 0: // transformers frees every axis
		in.channels, in.size = 3, Size{shape[2], shape[3]}
	case isBands(shape[1], shape[2], shape[3]):
		in.channels, in.size = shape[1], Size{shape[2], shape[3]}
	case isBands(shape[3], shape[1], shape[2]):
		in.channels, in.size, in.channelsLast = shape[3], Size{shape[1], shape[2]}, true
	default:
		return in, false
	}
	return in, !slices.Contains(in.size[:], 0) && slices.Max(in.size[:]) <= maxSide
}

// asLoneImage reads an input as one colour image with no axis for the batch, as torchvision's detectors take it.
func asLoneImage(info *onnx.ValueInfo) (imageInput, bool) {
	batched := *info
	batched.Type.Shape = append([]onnx.Dim{{Size: 1}}, info.Type.Shape...)
	in, ok := asImage(&batched)
	return in, ok && in.channels == 3 && slices.ContainsFunc(info.Type.Shape, func(d onnx.Dim) bool { return d.Size == 3 })
}

// maxBatch bounds a fixed batch. Models for MNIST have been exported with 10,000.
const maxBatch = 1 << 16

// findInputs gives each input its role.
func (r *resolver) findInputs() error {
	constants := map[string]Constant{}
	for _, s := range slices.Backward(r.sources) {
		if s.Inputs != nil {
			maps.Copy(constants, s.Inputs)
			r.origins["inputs"] = s.origin
		}
	}
	var unknown []string
	for _, info := range r.file.Inputs() {
		shape, _ := info.Type.Sizes()
		dtype, numeric := info.Type.Elem.DType()
		input := Input{Name: info.Name, DType: dtype, Shape: shape}
		in, isImage := asImage(info)
		lone, isLoneImage := asLoneImage(info)
		isPair := numeric && len(shape) == 2 && shape[1] == 2
		switch constant, isGiven := constants[info.Name]; {
		case r.sources[0].Prompts[info.Name] != nil:
			input.Role, input.Value = Prompts, r.sources[0].Prompts[info.Name].Cast(dtype)
		case isGiven:
			if err := r.fix(&input, info, constant); err != nil {
				return err
			}
			delete(constants, info.Name)
		case isImage && shape[0] > maxBatch:
			return fmt.Errorf("the model's batch is fixed at %d images, and the limit is %d", shape[0], maxBatch)
		case isImage && r.image.name == "":
			r.image, r.Batch = in, max(shape[0], 0)
		case isLoneImage && r.image.name == "" && info.Name != "pixel_mask":
			r.image, r.Batch = lone, 1
		case isPair && info.Name == "im_shape":
			input.Role = ImageShape
		case isPair && dtype == tensor.Float32 && (info.Name == "scale_factor" || r.dividesBy(info.Name)):
			input.Role = ScaleFactor
		case isPair && (dtype == tensor.Int64 || dtype == tensor.Int32 || info.Name == "orig_target_sizes"):
			input.Role = ImageSize
		case numeric && len(shape) == 3 && (dtype == tensor.Int64 || dtype == tensor.Bool || info.Name == "pixel_mask"):
			input.Role = PixelMask
		default:
			unknown = append(unknown, fmt.Sprintf("%q: 0", info.Name))
		}
		r.Inputs = append(r.Inputs, input)
	}
	switch {
	case len(constants) > 0:
		return fmt.Errorf("%s gives a value for %q, and the model has no such input", r.origins["inputs"].Source, slices.Min(slices.Collect(maps.Keys(constants))))
	case r.image.name == "":
		return r.cannotRun("none of its inputs is an image in float32, float16 or uint8")
	case unknown != nil:
		return hint.With(r.cannotRead("it has inputs that are not the picture, and their values are unknown"),
			`give each a number or a list in %s, as in {"inputs": {%s}}`, r.sidecarName(), list(unknown))
	}
	return nil
}

// dividesBy says whether the graph divides what it has computed by an input's values.
func (r *resolver) dividesBy(input string) bool {
	moves := []string{"Cast", "Reshape", "Squeeze", "Unsqueeze", "Split", "Slice", "Gather", "Concat", "Tile"}
	values := []string{input}
	for _, n := range r.graph.Descendants(func(n *onnx.Node) bool { return slices.Contains(moves, n.Op) }, input) {
		values = append(values, n.Outputs...)
	}
	return slices.ContainsFunc(r.graph.Nodes, func(n *onnx.Node) bool {
		return n.Op == "Div" && len(n.Inputs) == 2 && r.graph.IsLearned(n.Inputs[0]) && slices.Contains(values, n.Inputs[1])
	})
}

// traceOutputs traces the model at its own size or, where that is free, at one that is
// not square, so that a width cannot pass for a height.
func (r *resolver) traceOutputs() error {
	size := Size{384, 640}
	for axis, fixed := range r.image.size {
		size[axis] = cmp.Or(max(fixed, 0), size[axis])
	}
	traced := r.traceAt(size)
	isFree := r.image.size == Size{-1, -1}
	switch fitting := r.traceToFit(traced); {
	case isFree && traced.InnerSize != image.Point{}:
		traced = r.traceAt(sizeOf(traced.InnerSize))
	case isFree && fitting != nil: // an export may declare any size, and yet work with only one
		traced, r.image.size = fitting, sizeOf(fitting.Size)
	case fitting != nil && slices.Min(r.image.size[:]) > 0:
		return hint.With(fmt.Errorf("the model declares an input of %v, but its graph works only with %v", r.image.size, sizeOf(fitting.Size)),
			"export it again: a graph cannot be given another input size by editing its input")
	case isFree && slices.ContainsFunc(traced.Outputs, (*trace.Tensor).Lost):
		traced = r.traceAt(cmp.Or(choose(r, "imgsz", func(o *Overrides) Size { return o.Size }), defaults.Size))
	}
	r.model = layout.New(r.file, r.graph, traced)
	r.model.Labels = len(r.named())
	r.model.Keypoints = choose(r, "kpt_shape", func(o *Overrides) [2]int { return o.Keypoints })
	r.model.Output = choose(r, "output", func(o *Overrides) string { return o.Output })
	return nil
}

// traceToFit returns a trace at the size that the graph's stored shapes fit, if they do not fit this one's.
func (r *resolver) traceToFit(traced *trace.Result) *trace.Result {
	for _, step := range []float64{32, 16, 14} {
		side := func(have int, times float64) int {
			return int(math.Round(min(float64(have)*times, maxSide)/step) * step)
		}
		size := Size{side(traced.Size.Y, traced.Misfit[1]), side(traced.Size.X, traced.Misfit[0])}
		if size[0] < 1 || size[1] < 1 {
			return nil
		}
		if again := r.traceAt(size); again.Misfit == [2]float64{} && !slices.ContainsFunc(again.Outputs, (*trace.Tensor).Lost) {
			return again
		}
	}
	return nil
}

func (r *resolver) traceAt(size Size) *trace.Result {
	input := trace.Input{
		Name: r.image.name, Batch: max(r.Batch, 1), Size: size.point(), Channels: r.image.channels, ChannelsLast: r.image.channelsLast,
		Others: map[string]*tensor.Tensor{},
	}
	for _, in := range r.Inputs {
		if in.Role != Pixels {
			input.Others[in.Name], _ = in.Tensor(input.Batch, input.Size) // without it the trace is lost, and a run says why
		}
	}
	return trace.Model(r.file, r.graph.Index, input)
}

func (r *resolver) takes(role Role) bool {
	return slices.ContainsFunc(r.Inputs, func(in Input) bool { return in.Role == role })
}

// FreeImageShape returns the shape that infer would give an input for a batch of
// one square photo, if that input is an image.
func FreeImageShape(m *onnx.Model, input *onnx.ValueInfo) ([]int, bool) {
	in, ok := asImage(input)
	shape, _ := input.Type.Sizes()
	recipe := preprocess.Recipe{Channels: in.channels, ChannelsLast: in.channelsLast}
	if spec, err := Resolve(m, Overrides{AllowUnknown: true}); err == nil && ok {
		recipe.Size = spec.Recipe.Plan(image.Pt(1, 1)).Input
	} else if ok && !recipe.TakesBands() && (shape[1] > 0 || shape[3] > 0) { // with no axis fixed, it need not be an image
		r := newResolver(m)
		r.addMetadata()
		size := cmp.Or(r.sources[0].Size, defaults.Size)
		recipe.Size = image.Pt(cmp.Or(max(in.size[1], 0), size[1]), cmp.Or(max(in.size[0], 0), size[0]))
	} else {
		return nil, false
	}
	return append([]int{max(shape[0], 1)}, recipe.Shape(recipe.Size)...), true
}
