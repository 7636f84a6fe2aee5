package family

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// addLowerSources adds the sources that rank below the files: the graph, the weights and
// the family. It returns what the weights show, unless the scaling is stated.
func (r *resolver) addLowerSources() (weights measurement) {
	for i, s := range slices.Backward(slices.Clone(r.sources)) {
		if s.Pixels != "" {
			r.sources = slices.Insert(r.sources, i+1, source{NamedRecipe(s.Pixels, r.Task), s.origin})
		}
	}
	if r.Task == result.Image && slices.ContainsFunc(r.sources, func(s source) bool { return s.origin.byUser && s.Size != Size{} }) {
		r.sources = append(r.sources, source{Overrides{Resize: preprocess.Stretch}, fromFamily})
	}
	r.sources = append(r.sources, source{r.builtIn(), fromGraph})

	v := r.variant(r.family)
	if r.Head.Strides != nil && r.family.settings.Stride == 0 {
		v.settings.Stride = max(slices.Max(r.Head.Strides), defaults.Stride)
	}
	isStated := slices.ContainsFunc(r.sources, func(s source) bool { return s.Mean != nil || s.Scale != 0 })
	if isStated && r.family.task != "" {
		v.settings.Scale, v.settings.Mean, v.settings.Std = 0, nil, nil
	}
	usual := []source{{v.settings, fromFamily}, {r.family.settings, fromFamily}, {defaults, fromFamily}}
	origin := fromFamily
	if v.various && !r.ultralytics() {
		origin = fromNowhere
	}
	if at := slices.IndexFunc(r.sources, source.givesScaling); at >= 0 && origin == fromNowhere {
		// That the graph scales the pixels says little of the rest, which matters least to a depth.
		hasOneResize := r.family.task != "" && r.Task != result.Classify
		if s := r.sources[at]; s.origin != fromGraph || r.Task == result.Depth || hasOneResize && s.BGR != nil {
			origin = fromHabit
		}
	}
	if !isStated {
		weights = r.measure()
		if origin == fromFamily && !r.origins["family"].byUser && weights.overrules(scalingOf(usual)) {
			origin = fromNowhere
		}
		if best, ok := weights.settles(); ok && origin == fromNowhere {
			r.sources = append(r.sources, source{best, fromWeights})
		}
	}
	if v.signature != nil && origin == fromFamily && inWords(v.signature) != r.Evidence {
		r.Evidence += "; for its pixels, " + inWords(v.signature)
	}
	for _, s := range usual {
		r.sources = append(r.sources, source{s.Overrides, origin})
	}
	return weights
}

// scalingOf returns the scale, the mean and the std that some sources give.
func scalingOf(sources []source) (o Overrides) {
	for _, s := range sources {
		o.Scale, o.Mean, o.Std = cmp.Or(o.Scale, s.Scale), cmp.Or(o.Mean, s.Mean), cmp.Or(o.Std, s.Std)
		o.BGR = cmp.Or(o.BGR, s.BGR)
	}
	return o
}

// chooseRecipe settles the preprocessing, once the family is known.
func (r *resolver) chooseRecipe() error {
	weights := r.addLowerSources()
	r.Stride = choose(r, "stride", func(o *Overrides) int { return o.Stride })
	r.Conf = choose(r, "conf", func(o *Overrides) float64 { return o.Conf })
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
	if r.origins["scale"].Basis != Stated && r.origins["mean"].byUser && slices.Max(r.Recipe.Mean[:]) > 1 {
		r.Recipe.Scale = 1 // such a mean is in pixels of 0..255
	}
	// Who gives a part of the scaling means the rest to be the usual.
	if at := slices.IndexFunc(r.sources, source.givesScaling); at >= 0 {
		for _, key := range []string{"scale", "mean", "std"} {
			if !r.IsKnown(key) {
				r.origins[key] = fromFamily
			}
		}
	}
	uniform := func(v [3]float64) bool { return v[0] == v[1] && v[1] == v[2] }
	if r.Recipe.TakesBands() && (!uniform(r.Recipe.Mean) || !uniform(r.Recipe.Std)) {
		return fmt.Errorf("the mean and std are for three colours, but the model takes %d bands; give one number for each", r.Recipe.Channels)
	}
	if err := r.chooseSize(); err != nil {
		return err
	}
	r.checkPixels(weights)
	return nil
}

// checkSize deals with a dynamic size that nothing states.
func (r *resolver) checkSize() {
	size, basis := r.Recipe.Size, r.origins["imgsz"].Basis
	isCropped := seesMiddle(r.Task) && r.Recipe.Resize == preprocess.Crop // such recipes are for 224
	switch {
	case basis == Stated:
	case r.Recipe.Resize == preprocess.Native, basis == Implied && (r.Task == result.Text || r.Head.Form == postprocess.TextMap):
		r.origins["imgsz"] = fromFamily
	case basis == Unknown && !isCropped:
		r.ask("the size of its input", fmt.Sprintf("add the size that it was trained at, as in --imgsz %d", min(size.X, size.Y)))
	default:
		r.origins["imgsz"] = fromHabit
		r.notef("the model does not say what size its input should be; %d high and %d wide is assumed (--imgsz sets another)", size.Y, size.X)
	}
}

// checkProcessor has the user confirm a recipe that ortrun took from config files that it does not wholly understand.
func (r *resolver) checkProcessor() {
	switch {
	case r.configDoubt == "" || r.origins["resize"].byUser:
	case r.userGivesScaling():
		r.notef("%s, so the model's input may differ from that of transformers; 'ortrun inspect' shows what is done", r.configDoubt)
	default:
		how := fmt.Sprintf("if the steps that 'ortrun inspect' shows are those of the model's own code, confirm them with --resize %s", r.Recipe.Resize)
		r.ask("whether its pixels are prepared as in transformers ("+r.configDoubt+")", how)
	}
}

// checkPixels asks for what is unknown of the recipe, and says what is assumed.
func (r *resolver) checkPixels(weights measurement) {
	recipe := &r.Recipe
	if recipe.Channels != 3 {
		r.origins["bgr"] = fromShape
	}
	if !r.IsKnown("resize") && (r.Task == result.Image || r.Task == result.Text && r.IsKnown("scale")) {
		r.origins["resize"] = fromFamily // their sizes follow from the picture's
	}
	r.checkSize()
	r.checkProcessor()

	var unknown, assumed []string
	for _, s := range []struct{ key, what, value string }{
		{"scale", "scaling", ""},
		{"bgr", "colour order", map[bool]string{false: "RGB", true: "BGR"}[recipe.BGR]},
		{"resize", "resize", "the resize " + string(recipe.Resize)},
	} {
		switch r.origins[s.key].Basis {
		case Unknown:
			unknown = append(unknown, s.what)
		case Assumed:
			assumed = append(assumed, s.value)
		}
	}
	if unknown != nil {
		how := "add the recipe that it was trained with, such as " + oneOrOther(r.likelyRecipes(weights))
		if r.ScalesItself() {
			how = "its graph scales the pixels itself, so add " + oneOrOther(r.likelyResizes())
		}
		if !r.IsKnown("bgr") {
			how += ", with --bgr if OpenCV read its images"
		}
		if r.Task == result.Classify || r.Task == result.Semantic || r.Head.HasRows() {
			how += "; 'ortrun eval --fit-pixels' finds it from labelled photos"
		}
		r.ask("how its pixels are prepared ("+list(unknown)+")", how)
	}
	if assumed != nil {
		r.notef("the model's scaling is known, but not all of its recipe, so ortrun assumes %s (--bgr, --bgr=false and --resize say otherwise, or confirm it)", strings.Join(assumed, " and "))
	}
}

func (r *resolver) chooseSize() error {
	size, recipe := choose(r, "imgsz", func(o *Overrides) Size { return o.Size }), &r.Recipe
	free := r.image.size == Size{-1, -1}
	padded := recipe.Resize == preprocess.Letterbox || recipe.Resize == preprocess.TopLeft
	for axis, fixed := range r.image.size {
		switch {
		case fixed > 0 && fixed != size[axis] && r.origins["imgsz"].byUser:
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
	case !free && r.origins["resize"].byUser:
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
	isDETR := r.Head.Unit == postprocess.Relative && !r.Head.NeedsNMS()
	return !isDETR && r.Task != result.Classify
}

// chooseResizeTo returns the size of the resize, where that is not the input's.
// It belongs with the resize, crop and size beside it, so it lapses if the model
// or a more trusted source changes one of those.
func (r *resolver) chooseResizeTo(input Size) Size {
	for _, l := range r.sources {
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
