package family

import (
	"fmt"
	"image"
	"slices"

	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

const (
	maxKeep  = 1.5 // the largest crop_pct among timm's models is 1.15
	maxBands = 256 // hyperspectral cameras have about 200
)

// PixelOverrides are the rarer keys of MODEL.ortrun.json for the preprocessing.
// [preprocess.Recipe] explains them.
type PixelOverrides struct {
	Pad       preprocess.Padding `json:"pad,omitzero"`
	ResizeTo  Size               `json:"resize_to,omitzero"`
	RoundDown *bool              `json:"round_down,omitzero"`
}

func (s Size) point() image.Point { return image.Pt(s[1], s[0]) }

func sizeOf(p image.Point) Size { return Size{p.Y, p.X} }

// isBands says whether an axis of an input can hold the bands of a multispectral
// picture, given the two axes that would be its height and width.
func isBands(bands, height, width int) bool {
	larger := func(side int) bool { return side < 0 || side > bands }
	return bands > 1 && bands <= maxBands && larger(height) && larger(width)
}

// chooseRecipe settles the preprocessing, once the family is known.
func (r *resolver) chooseRecipe() error {
	if r.image.dtype == tensor.Uint8 {
		r.layers = append(r.layers, layer{Overrides: Overrides{Scale: 1, Mean: defaults.Mean, Std: defaults.Std}, origin: fromShape})
	}
	r.layers = append(r.layers, layer{Overrides: r.graph.builtIn(r.image.name), origin: fromGraph})
	if r.Head.HasRows() {
		r.addDetectorDefaults()
	} else {
		r.addTaskDefaults()
	}
	r.layers = append(r.layers, layer{Overrides: r.family.pixels, origin: fromFamily}, layer{Overrides: defaults, origin: fromFamily})

	r.Stride = choose(r, "stride", func(o *Overrides) int { return o.Stride })
	r.IoU = choose(r, "iou", func(o *Overrides) float64 { return o.IoU })
	r.Recipe = preprocess.Recipe{
		Channels:     r.image.channels,
		ChannelsLast: r.image.channelsLast,
		GreyFromFile: r.image.channels == 1 && r.ultralytics(),
		Resize:       choose(r, "resize", func(o *Overrides) preprocess.Resize { return o.Resize }),
		Filter:       choose(r, "filter", func(o *Overrides) preprocess.Filter { return o.Filter }),
		Keep:         choose(r, "crop", func(o *Overrides) float64 { return o.Keep }),
		Scale:        float64(choose(r, "scale", func(o *Overrides) Scale { return o.Scale })),
		Mean:         *choose(r, "mean", func(o *Overrides) *Triple { return o.Mean }),
		Std:          *choose(r, "std", func(o *Overrides) *Triple { return o.Std }),
		BGR:          *choose(r, "bgr", func(o *Overrides) *bool { return o.BGR }),
		Pad:          choose(r, "pad", func(o *Overrides) preprocess.Padding { return o.Pad }),
	}
	if down := choose(r, "round_down", func(o *Overrides) *bool { return o.RoundDown }); down != nil {
		r.Recipe.RoundDown = *down
	}
	if r.origins["scale"] == fromFamily && r.stated("mean") && slices.Max(r.Recipe.Mean[:]) > 1 {
		r.Recipe.Scale, r.origins["scale"] = 1, r.origins["mean"] // such a mean is in pixels of 0..255
	}
	uniform := func(v [3]float64) bool { return v[0] == v[1] && v[1] == v[2] }
	if r.Recipe.TakesBands() && (!uniform(r.Recipe.Mean) || !uniform(r.Recipe.Std)) {
		return fmt.Errorf("the mean and std are for three colours, but the model takes %d bands; give one number for each", r.Recipe.Channels)
	}
	return r.chooseSize()
}

func (r *resolver) chooseSize() error {
	size, recipe := choose(r, "imgsz", func(o *Overrides) Size { return o.Size }), &r.Recipe
	free := r.image.size == Size{-1, -1}
	padded := recipe.Resize == preprocess.Letterbox || recipe.Resize == preprocess.TopLeft
	for axis, fixed := range r.image.size {
		switch {
		case fixed > 0 && fixed != size[axis] && r.stated("imgsz"):
			return r.fixedSize(size)
		case fixed > 0:
			size[axis] = fixed
		case padded || r.Head.NeedsNMS():
			size[axis] = (size[axis] + r.Stride - 1) / r.Stride * r.Stride
		}
	}
	if min(r.image.size[0], r.image.size[1]) > 0 {
		r.origins["imgsz"] = fromShape
	}
	recipe.Size = size.point()
	recipe.ResizeTo = r.chooseResizeTo(size).point()
	switch {
	case recipe.ResizeTo != image.Point{}: // the input has one size, whatever the photo's
	case free && padded && !r.family.fullInput, recipe.Resize == preprocess.Height && r.image.size[1] < 0:
		recipe.Stride = r.Stride
	case !recipe.Resize.NeedsFreeSize():
	case !free && r.stated("resize"):
		return fmt.Errorf("resize is %q, which needs a model with a dynamic height and width", recipe.Resize)
	case !free:
		recipe.Resize = preprocess.Stretch
		r.origins["resize"] = fromShape
	case recipe.Resize != preprocess.Fit || recipe.RoundDown || r.joinsLevels():
		recipe.Stride = r.Stride
	}
	return nil
}

// joinsLevels says whether the model may join feature maps of different strides,
// which line up only if the input's sides are multiples of the coarsest. DETRs
// and classifiers take any size.
func (r *resolver) joinsLevels() bool {
	return r.family.finder != inLogits && r.Task != result.Classify
}

// chooseResizeTo returns the size of the resize, where that is not the input's.
// It belongs with the resize, crop and size beside it, so it lapses if the model
// or a more trusted layer changes one of those.
func (r *resolver) chooseResizeTo(input Size) Size {
	for _, l := range r.layers {
		switch {
		case l.Resize != "" && l.Resize != r.Recipe.Resize, l.Size != Size{} && l.Size != input:
			return Size{}
		case l.ResizeTo != Size{}:
			r.origins["resize_to"] = l.origin
			return l.ResizeTo
		case l.Keep != 0:
			return Size{}
		}
	}
	return Size{}
}

// Preprocessing says in plain words what infer does to a photo.
func (s *Spec) Preprocessing() string { return s.Recipe.Describe() }

// pixelSettings lists the settings of the preprocessing that matter to this model.
func (s *Spec) pixelSettings() []Setting {
	var settings []Setting
	add := func(key string, value any, matters bool) {
		if matters {
			settings = append(settings, Setting{key, value, s.origins[key]})
		}
	}
	r := &s.Recipe
	resizesTo := r.ResizeTo != image.Point{}
	values := 1
	if r.Channels == 3 {
		values = 3
	}
	add("imgsz", []int{r.Size.Y, r.Size.X}, true)
	add("stride", r.Stride, r.Stride > 0)
	add("resize", r.Resize, true)
	add("resize_to", []int{r.ResizeTo.Y, r.ResizeTo.X}, resizesTo)
	add("filter", r.Filter, true)
	add("crop", r.Keep, r.Resize.Crops() && !resizesTo)
	add("round_down", true, r.RoundDown)
	add("pad", r.Pad, r.Pad != "")
	add("bgr", r.BGR, r.Channels == 3)
	add("scale", r.Scale, true)
	add("mean", r.Mean[:values], true)
	add("std", r.Std[:values], true)
	return settings
}

func (s *Spec) pixelOverrides() PixelOverrides {
	o := PixelOverrides{Pad: s.Recipe.Pad, ResizeTo: sizeOf(s.Recipe.ResizeTo)}
	if s.Recipe.RoundDown {
		o.RoundDown = new(true)
	}
	return o
}
