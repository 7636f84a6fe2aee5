package family

import (
	"cmp"
	"fmt"
	"image"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/preprocess"
	"ortrun/internal/tensor"
)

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
	for _, info := range r.model.Inputs() {
		shape, _ := info.Type.Sizes()
		dtype, numeric := info.Type.Elem.DType()
		input := Input{DType: dtype, Shape: shape}
		in, isImage := asImage(info)
		lone, isLoneImage := asLoneImage(info)
		isPair := numeric && len(shape) == 2 && shape[1] == 2
		switch {
		case isImage && shape[0] > maxBatch:
			return fmt.Errorf("the model's batch is fixed at %d images, and the limit is %d", shape[0], maxBatch)
		case isImage && r.image.name == "":
			r.image = in
			r.Batch = max(shape[0], 0)
		case isLoneImage && r.image.name == "" && info.Name != "pixel_mask":
			r.image = lone
			r.Batch = 1
		case isPair && info.Name == "im_shape":
			input.Role = ImageShape
		case isPair && dtype == tensor.Float32 && (info.Name == "scale_factor" || r.graph.divides(info.Name)):
			input.Role = ScaleFactor
		case isPair && (dtype == tensor.Int64 || dtype == tensor.Int32 || info.Name == "orig_target_sizes"):
			input.Role = ImageSize
		case numeric && len(shape) == 3 && (dtype == tensor.Int64 || dtype == tensor.Bool || info.Name == "pixel_mask"):
			input.Role = PixelMask
		default:
			return r.unknown("its input %s %s is not an image in float32, float16 or uint8", info.Name, info.Type)
		}
		r.Inputs = append(r.Inputs, input)
	}
	if r.image.name == "" {
		return r.unknown("none of its inputs is an image")
	}
	return nil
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
	if spec, err := Resolve(m, Overrides{}); err == nil && ok {
		recipe.Size = spec.Recipe.Plan(image.Pt(1, 1)).Input
	} else if ok && !recipe.TakesBands() && (shape[1] > 0 || shape[3] > 0) { // with no axis fixed, it need not be an image
		r := &resolver{Spec: &Spec{origins: map[string]string{}}, model: m}
		r.addMetadata()
		size := cmp.Or(r.layers[0].Size, defaults.Size)
		recipe.Size = image.Pt(cmp.Or(max(in.size[1], 0), size[1]), cmp.Or(max(in.size[0], 0), size[0]))
	} else {
		return nil, false
	}
	return append([]int{max(shape[0], 1)}, recipe.Shape(recipe.Size)...), true
}
