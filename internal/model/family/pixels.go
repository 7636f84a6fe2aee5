package family

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// namedRecipe is a whole way to prepare pixels, under the name by which people know it.
type namedRecipe struct {
	name, words string
	settings    Overrides // where they differ from RGB in 0..1, stretched with OpenCV's filter
}

// recipes are the values of --pixels, the commonest first. Their names are a public contract.
var recipes = []namedRecipe{
	{"torchvision", "ImageNet's mean and std, cropped", Overrides{Mean: &imageNetMean, Std: &imageNetStd, Resize: pre.Crop, Keep: 0.875, Filter: pre.Bilinear}},
	{"imagenet", "ImageNet's mean and std", imageNetPixels},
	{"unit", "0..1", Overrides{}},
	{"keras", "-1..1", signedPixels},
	{"opencv", "BGR in 0..255", Overrides{Scale: 1, BGR: bgr}},
	{"bytes", "0..255", Overrides{Scale: 1}},
	{"caffe", "BGR less its mean", Overrides{Scale: 1, Mean: &Triple{103.939, 116.779, 123.68}, BGR: bgr}},
	{"timm", "ImageNet's mean and std, cropped", Overrides{Mean: &imageNetMean, Std: &imageNetStd, Resize: pre.Crop, Keep: 0.875, Filter: pre.Bicubic}},
	{"clip", "CLIP's mean and std, cropped", Overrides{
		Mean: &Triple{0.48145466, 0.4578275, 0.40821073}, Std: &Triple{0.26862954, 0.26130258, 0.27577711}, Resize: pre.Crop, Filter: pre.Bicubic,
	}},
	{"insightface", "(v - 127.5) / 128", Overrides{Mean: &half, Std: &over128}},
	{"yolo", "0..1, letterboxed", Overrides{Resize: pre.Letterbox}},
}

// RecipeNames lists the values of --pixels.
func RecipeNames() (names []string) {
	for _, recipe := range recipes {
		names = append(names, recipe.name)
	}
	return names
}

// NamedRecipe returns all the settings that a value of --pixels gives a model of that
// task. A model that answers for the whole picture is not cropped.
func NamedRecipe(name string, task result.Task) Overrides {
	o := recipes[slices.Index(RecipeNames(), name)].settings
	o.Pixels = name
	if o.Resize == pre.Crop && !seesMiddle(task) {
		o.Resize, o.Keep = "", 0
	}
	if name == "imagenet" && seesMiddle(task) { // such models are trained with torchvision's Resize
		o.Filter = pre.Bilinear
	}
	o.Filter, o.Keep, o.BGR = cmp.Or(o.Filter, defaults.Filter), cmp.Or(o.Keep, defaults.Keep), cmp.Or(o.BGR, defaults.BGR)
	o.Scale, o.Mean, o.Std = cmp.Or(o.Scale, defaults.Scale), cmp.Or(o.Mean, defaults.Mean), cmp.Or(o.Std, defaults.Std)
	if task != result.Image && task != result.Text { // their sizes follow from the picture's
		o.Resize = cmp.Or(o.Resize, pre.Stretch)
	}
	return o
}

func seesMiddle(task result.Task) bool {
	return task == result.Classify || task == result.Embed || task == result.Values
}

// likelyRecipes returns the flags for the recipes that the weights allow, the likeliest first.
func (r *resolver) likelyRecipes(weights measurement) (choices []string) {
	var likely []namedRecipe
	for _, recipe := range recipes[:7] {
		if recipe.settings.Resize != pre.Crop || seesMiddle(r.Task) {
			likely = append(likely, recipe)
		}
	}
	cost := func(recipe namedRecipe) float64 {
		o := NamedRecipe(recipe.name, r.Task)
		habit := 1.0
		if r.image.channelsLast == (recipe.name == "keras") {
			habit = 0.99
		}
		return habit * weights.cost(o)
	}
	slices.SortStableFunc(likely, func(a, b namedRecipe) int { return cmp.Compare(cost(a), cost(b)) })
	for _, recipe := range likely[:4] {
		if len(choices) > 0 && weights.overrules(NamedRecipe(recipe.name, r.Task)) {
			break
		}
		flags := "--pixels " + recipe.name
		if resize := r.Recipe.Resize; resize == pre.Letterbox || resize == pre.TopLeft {
			flags += " --resize " + string(resize)
		}
		choices = append(choices, fmt.Sprintf("%s (%s)", flags, recipe.words))
	}
	return choices
}

// likelyResizes returns the flags for the usual recipes of a model whose graph scales the pixels.
func (r *resolver) likelyResizes() []string {
	flags := "--pixels unit"
	if r.Recipe.Scale == 1 {
		flags = "--pixels bytes"
	}
	if r.Recipe.BGR && r.IsKnown("bgr") {
		flags += " --bgr"
	}
	other := pre.Letterbox
	if seesMiddle(r.Task) {
		other = pre.Crop
	}
	return []string{flags + " --resize stretch", flags + " --resize " + string(other)}
}

// Flags returns the flags that give the resize, the scaling and the colour order, where those are set.
func (o Overrides) Flags() string {
	var flags []string
	add := func(name string, value any, isSet bool) {
		if isSet {
			flags = append(flags, fmt.Sprintf("--%s %v", name, value))
		}
	}
	add("pixels", o.Pixels, o.Pixels != "")
	add("resize", o.Resize, o.Resize != "")
	add("scale", o.Scale, o.Scale != 0)
	add("mean", o.Mean, o.Mean != nil)
	add("std", o.Std, o.Std != nil)
	if o.BGR != nil {
		flags = append(flags, strings.TrimSuffix(fmt.Sprint("--bgr=", *o.BGR), "=true"))
	}
	return strings.Join(flags, " ")
}

// String gives the values as a flag takes them.
func (t *Triple) String() string {
	if t[0] == t[1] && t[1] == t[2] {
		return fmt.Sprintf("%.8g", t[0])
	}
	return fmt.Sprintf("%.8g,%.8g,%.8g", t[0], t[1], t[2])
}
