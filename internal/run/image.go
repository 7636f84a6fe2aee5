package run

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// imageLayout is how an input holds a picture.
type imageLayout struct {
	dtype        tensor.DType
	batch        int // 0 if the input has no batch axis
	channels     int
	channelsLast bool
	size         image.Point // -1 on a dynamic axis
}

// layoutOf reads a type as a grey or colour picture, or a batch of them.
func layoutOf(t onnx.Type) (imageLayout, bool) {
	shape, _ := t.Sizes()
	dtype, _ := t.Elem.DType()
	l := imageLayout{dtype: dtype}
	if len(shape) == 4 {
		l.batch = max(shape[0], 1)
		shape = shape[1:]
	}
	if t.Kind != onnx.KindTensor || len(shape) != 3 || slices.Contains(shape, 0) || !dtype.IsFloat() && dtype != tensor.Uint8 {
		return l, false
	}
	switch {
	case shape[0] == 1 || shape[0] == 3:
		l.channels, l.size = shape[0], image.Pt(shape[2], shape[1])
	case shape[2] == 1 || shape[2] == 3:
		l.channels, l.size = shape[2], image.Pt(shape[1], shape[0])
		l.channelsLast = true
	case shape[0] < 0 && l.batch > 0: // Hugging Face's exporter makes every axis dynamic
		l.channels, l.size = 3, image.Pt(shape[2], shape[1])
	default:
		return l, false
	}
	return l, true
}

// imageInputs returns the names of the inputs that can hold a picture.
func imageInputs(m *onnx.Model) (names []string) {
	for _, input := range m.Inputs() {
		if _, ok := layoutOf(input.Type); ok {
			names = append(names, input.Name)
		}
	}
	return names
}

// setImage gives an input a photo, as uint8 [height, width, 3].
func (f *Feed) setImage(name string, declared onnx.Type, pixels *tensor.Tensor, origin string) error {
	layout, ok := layoutOf(declared)
	if !ok {
		err := fmt.Errorf("%s is an image, and the input %q is %s, which is not a picture of 1 or 3 channels",
			origin, name, declared)
		return hint.With(err, "'ortrun tensor' reads an image as uint8 [height,width,3], and can turn it into any other array")
	}
	data, err := tensor.Data[uint8](pixels)
	if err != nil {
		return err
	}
	height, width := pixels.Shape()[0], pixels.Shape()[1]
	photo := &imageio.Image{Pix: data, Stride: 3 * width, Width: width, Height: height}
	recipe, err := f.recipeFor(name, layout, photo.Size())
	if err != nil {
		return err
	}
	array, err := preprocessed(photo, recipe, layout)
	if err != nil {
		return fmt.Errorf("cannot fit %s to the input %q: %w", origin, name, err)
	}
	f.HasImage = true
	return f.Set(name, onnx.ValueOf(array), origin+": "+describeRecipe(recipe, layout.batch))
}

// recipeFor returns infer's preprocessing if infer can run the model. For any
// other model it takes the commonest one, and warns about that.
func (f *Feed) recipeFor(name string, layout imageLayout, photo image.Point) (preprocess.Recipe, error) {
	flags := f.Preprocessing
	flags.AllowUnknown = true
	spec, err := family.Resolve(f.model, flags)
	if err == nil {
		at := slices.IndexFunc(spec.Inputs, func(in family.Input) bool { return in.Role == family.Pixels })
		if at >= 0 && f.model.Inputs()[at].Name == name {
			f.Warnings = append(f.Warnings, spec.Notes...)
			return spec.Recipe, nil
		}
		err = errors.New("it feeds its pictures to another input")
	}
	size := image.Pt(cmp.Or(flags.Size[1], photo.X), cmp.Or(flags.Size[0], photo.Y))
	fixed := image.Pt(cmp.Or(max(layout.size.X, 0), size.X), cmp.Or(max(layout.size.Y, 0), size.Y))
	if flags.Family != "" || flags.Task != "" || flags.Size != (family.Size{}) && fixed != size {
		return preprocess.Recipe{}, err // what the user asked for cannot be done
	}
	if flags.Pixels != "" {
		named := family.NamedRecipe(flags.Pixels, result.Values)
		flags.Resize, flags.Filter, flags.Keep = cmp.Or(flags.Resize, named.Resize), named.Filter, named.Keep
		flags.Scale, flags.BGR = cmp.Or(flags.Scale, named.Scale), cmp.Or(flags.BGR, named.BGR)
		flags.Mean, flags.Std = cmp.Or(flags.Mean, named.Mean), cmp.Or(flags.Std, named.Std)
	}
	recipe := preprocess.Recipe{
		Resize: cmp.Or(flags.Resize, preprocess.Stretch), Filter: cmp.Or(flags.Filter, preprocess.Linear), Size: fixed, Keep: cmp.Or(flags.Keep, 1),
		Channels: layout.channels, ChannelsLast: layout.channelsLast, BGR: flags.BGR != nil && *flags.BGR,
		Mean: *cmp.Or(flags.Mean, &family.Triple{}), Std: *cmp.Or(flags.Std, &family.Triple{1, 1, 1}),
		Scale: cmp.Or(float64(flags.Scale), 255),
	}
	// As in infer, a mean above 1 is one of pixels in 0..255.
	if flags.Scale == 0 && (layout.dtype == tensor.Uint8 || slices.Max(recipe.Mean[:]) > 1) {
		recipe.Scale = 1
	}
	if flags.Scale == 0 && flags.Mean == nil && flags.Std == nil {
		f.Warnings = append(f.Warnings, fmt.Sprintf(
			"the preprocessing for %q is a guess, which --resize, --scale, --mean, --std and --bgr can correct; infer's cannot be used: %v", name, err))
	}
	return recipe, nil
}

// preprocessed returns the input tensor. A batch of a fixed size repeats the photo.
func preprocessed(photo *imageio.Image, recipe preprocess.Recipe, layout imageLayout) (*tensor.Tensor, error) {
	plan := recipe.Plan(photo.Size())
	shape := recipe.Shape(plan.Input)
	dtype := tensor.Float32
	if layout.dtype == tensor.Uint8 {
		dtype = tensor.Uint8
	}
	one, err := tensor.New(dtype, shape...)
	if err != nil {
		return nil, err
	}
	if err := preprocess.NewFiller(recipe).Fill(one, photo, plan); err != nil {
		return nil, err
	}
	if layout.batch > 0 {
		shape = slices.Insert(shape, 0, layout.batch)
	}
	all, err := tensor.New(layout.dtype, shape...)
	if err != nil {
		return nil, err
	}
	return all, all.CopyFrom(one)
}

// describeRecipe gives the steps in the words of the flags that change them.
func describeRecipe(r preprocess.Recipe, batch int) string {
	colours := "RGB"
	if r.Channels == 1 {
		colours = "grey"
	} else if r.BGR {
		colours = "BGR"
	}
	steps := []string{string(r.Resize), colours, fmt.Sprintf("scale %g", r.Scale)}
	if r.Mean != [3]float64{} {
		steps = append(steps, fmt.Sprintf("mean %g", r.Mean[:r.Channels]))
	}
	if r.Std != [3]float64{1, 1, 1} {
		steps = append(steps, fmt.Sprintf("std %g", r.Std[:r.Channels]))
	}
	if batch > 1 {
		steps = append(steps, fmt.Sprintf("repeated %d times", batch))
	}
	return strings.Join(steps, ", ")
}
