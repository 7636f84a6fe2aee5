// Package preprocess turns a photo into a model's input tensor, with the
// arithmetic of OpenCV or Pillow to the bit.
//
// A [Recipe] says what a model wants, [Recipe.Plan] works out where one photo
// will lie in the input, and a [Filler] writes the tensor. That is one pass: each
// output row is resized into a small buffer and from there scaled, reordered and
// stored in the caller's tensor.
package preprocess

import (
	"fmt"
	"image"
	"strings"
)

// Resize is a way to fit a photo to a model's input.
type Resize string

// These resizes give an input of the recipe's size. The first two give a smaller
// one if the recipe has a stride.
const (
	Letterbox Resize = "letterbox" // keep the aspect ratio, and centre the photo on padding
	TopLeft   Resize = "top-left"  // keep the aspect ratio, and pad right and below
	Stretch   Resize = "stretch"   // fill the input
	Crop      Resize = "crop"      // keep the aspect ratio, cover the input, and keep the middle
	Squash    Resize = "squash"    // stretch, and keep the middle
	Border    Resize = "border"    // keep the aspect ratio, fit the long side, and keep or pad the middle
)

// With these resizes, the input's size follows from the photo's.
const (
	// Fit scales the short side to the smaller side of the recipe's size, unless
	// the long side would then pass the larger one. DETR does this.
	Fit Resize = "fit"
	// ShortSide is like Fit, but it shrinks a photo only where its long side is
	// over the limit. PaddleOCR's text detector does this.
	ShortSide Resize = "short-side"
	// Closest scales the photo to the recipe's width or to its height, whichever
	// changes it less. DPT does this.
	Closest Resize = "closest"
	// Height scales the photo to the recipe's height, and pads it on the right to
	// the recipe's width. A longer line of text makes the input wider if the recipe
	// has a stride, and is squeezed if it has none.
	Height Resize = "height"
	// Native does not scale the photo.
	Native Resize = "native"
)

// Resizes lists every [Resize].
var Resizes = []Resize{Letterbox, TopLeft, Stretch, Crop, Fit, Squash, Border, ShortSide, Closest, Height, Native}

// NeedsFreeSize says whether only a model with a dynamic height and width can take the result.
func (r Resize) NeedsFreeSize() bool {
	return r == Fit || r == ShortSide || r == Closest || r == Native
}

// Crops says whether the resize keeps the middle of the photo, by the share [Recipe.Keep].
func (r Resize) Crops() bool { return r == Crop || r == Squash || r == Border }

// Filter is the arithmetic of a resize.
type Filter string

// The filters. All but Linear and Nearest antialias.
const (
	Linear   Filter = "linear"   // OpenCV's INTER_LINEAR
	Bilinear Filter = "bilinear" // Pillow's BILINEAR
	Bicubic  Filter = "bicubic"  // Pillow's BICUBIC
	Nearest  Filter = "nearest"  // Pillow's NEAREST
	Lanczos  Filter = "lanczos"  // Pillow's LANCZOS
	Gaussian Filter = "gaussian" // scikit-image's resize, for models that take colour
)

// Filters lists every [Filter].
var Filters = []Filter{Linear, Bilinear, Bicubic, Nearest, Lanczos, Gaussian}

// Recipe is how one model wants its pixels.
type Recipe struct {
	Resize Resize
	Filter Filter
	// Size is the input's width and height, or the bounds from which the resize
	// works them out.
	Size image.Point
	// Stride, where the model takes any size, is what each side of the input must
	// be a multiple of. It is 0 where the size is fixed, or any size will do.
	Stride int
	// Keep is the share of the resized photo that a crop keeps. Above 1, the photo
	// ends up smaller than the input.
	Keep float64
	// ResizeTo, if it is set, takes the place of Size and Keep in the resize. The
	// result is then cropped or padded to Size.
	ResizeTo image.Point
	// RoundDown is for the processors of transformers. They round a crop's offset
	// down, where torchvision rounds half to even. They also shrink a side to a
	// multiple of Stride, where Fit and Native would pad it.
	RoundDown bool
	// Pad fills the part of the input that the photo does not cover. If it is
	// empty, [Recipe.Padding] gives what is usual for the resize.
	Pad Padding

	// Channels is 1 for grey and 3 for colour. Any other count is of the photo's
	// bands, which all take the first Mean and Std.
	Channels     int
	ChannelsLast bool
	BGR          bool
	// GreyFromFile has a one-channel model take its grey from the file's decoder, as
	// Ultralytics does. Otherwise grey is worked out from the decoded colours.
	GreyFromFile bool
	// A sample v becomes (v/Scale - Mean) / Std, with Mean and Std in the
	// tensor's own channel order.
	Scale     float64
	Mean, Std [3]float64
}

// TakesBands says whether the model takes the bands of a multispectral picture.
func (r *Recipe) TakesBands() bool { return r.Channels != 1 && r.Channels != 3 }

// Bands returns the value for [imageio.Decoder.Bands].
func (r *Recipe) Bands() int {
	if r.TakesBands() || r.GreyFromFile {
		return r.Channels
	}
	return 0
}

// HasOneSize says whether every photo gives an input of the recipe's size.
func (r *Recipe) HasOneSize() bool {
	return r.ResizeTo != image.Point{} || r.Stride == 0 && !r.Resize.NeedsFreeSize()
}

// Shape returns the shape of one image of the given size in the input tensor.
func (r *Recipe) Shape(size image.Point) []int {
	if r.ChannelsLast {
		return []int{size.Y, size.X, r.Channels}
	}
	return []int{r.Channels, size.Y, size.X}
}

// Rows says which rows of a photo of the given size are read, or nil if all may be.
func (r *Recipe) Rows(photo image.Point) []bool {
	height := r.Plan(photo).Content.Dy()
	if r.Filter != Linear || 2*height >= photo.Y {
		return nil
	}
	read := make([]bool, photo.Y)
	for y := range height {
		t := tapAt(y, height, photo.Y, false)
		read[t.at[0]], read[t.at[1]] = true, true
	}
	return read
}

// Describe says in plain words what is done to a photo.
func (r *Recipe) Describe() string {
	channels := "RGB"
	switch {
	case r.TakesBands():
		channels = fmt.Sprintf("%d bands", r.Channels)
	case r.Channels == 1:
		channels = "grey"
	case r.BGR:
		channels = "BGR"
	}
	steps := []string{r.describeResize(), fmt.Sprintf("%s in 0..%g", channels, 255/r.Scale)}
	if r.Mean != [3]float64{} || r.Std != [3]float64{1, 1, 1} {
		steps = append(steps, "subtract the mean and divide by the std")
	}
	if r.ChannelsLast {
		return strings.Join(append(steps, "NHWC"), "; ")
	}
	return strings.Join(append(steps, "NCHW"), "; ")
}

func (r *Recipe) describeResize() string {
	words := func(size image.Point) string { return fmt.Sprintf("%d wide and %d high", size.X, size.Y) }
	target, pad := r.Target(), r.Padding().describe()
	short, long := sides(target)
	text := map[Resize]string{
		Letterbox: "scale to fit " + words(target) + " and centre on " + pad,
		TopLeft:   "scale to fit " + words(target) + " and pad right and below with " + pad,
		Stretch:   "stretch to " + words(target),
		Crop:      "scale and crop the middle to " + words(r.Size),
		Squash:    "stretch to " + words(target) + " and crop the middle to " + words(r.Size),
		Border:    "scale to fit " + words(target) + " and crop the middle, or pad with " + pad + ", to " + words(r.Size),
		Fit:       fmt.Sprintf("scale the short side to %d, or the long side to %d", short, long),
		ShortSide: fmt.Sprintf("scale the short side to at least %d, and the long side to at most %d", short, long),
		Closest:   fmt.Sprintf("scale to %d wide or to %d high, whichever changes the size less", target.X, target.Y),
		Height:    fmt.Sprintf("scale to %d high and pad the right with %s to %d wide", target.Y, pad, target.X),
		Native:    "keep the size",
	}[r.Resize]
	switch {
	case r.ResizeTo != image.Point{} && !r.Resize.Crops():
		return text + ", in an input " + words(r.Size)
	case r.Stride > 1 && r.Resize.NeedsFreeSize():
		return text + fmt.Sprintf(", with each side a multiple of %d", r.Stride)
	case r.Stride > 1:
		return text + fmt.Sprintf(", only up to a multiple of %d", r.Stride)
	}
	return text
}
