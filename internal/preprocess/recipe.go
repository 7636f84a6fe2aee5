// Package preprocess turns a photo into a model's input tensor, with the
// arithmetic of OpenCV or Pillow to the bit.
//
// It is one pass: each output row is resized into a small buffer and from there
// scaled, reordered and stored in the caller's tensor.
package preprocess

import (
	"image"
	"math"

	"ortrun/internal/result/geom"
)

// Resize is a way to fit a photo to a model's input.
type Resize string

// The ways to resize.
const (
	Letterbox Resize = "letterbox" // keep the shape, and centre it on grey
	TopLeft   Resize = "top-left"  // keep the shape, and pad right and below with grey
	Stretch   Resize = "stretch"   // fill the input
	Crop      Resize = "crop"      // keep the shape, cover the input, and keep the middle
	Fit       Resize = "fit"       // keep the shape, and make the input that size
)

// Resizes lists every [Resize].
var Resizes = []Resize{Letterbox, TopLeft, Stretch, Crop, Fit}

// Filter is the arithmetic of a resize.
type Filter string

// The filters. Only Pillow's antialias.
const (
	Linear   Filter = "linear"   // OpenCV's INTER_LINEAR
	Bilinear Filter = "bilinear" // Pillow's BILINEAR
	Bicubic  Filter = "bicubic"  // Pillow's BICUBIC
)

// Filters lists every [Filter].
var Filters = []Filter{Linear, Bilinear, Bicubic}

// padding is the grey that every YOLO was trained with.
const padding = 114

// Recipe is how one model wants its pixels.
type Recipe struct {
	Resize Resize
	Filter Filter
	// Size is the input's width and height. For Fit, the photo's short side
	// becomes the smaller of the two, unless its long side would pass the larger.
	Size image.Point
	// Stride, where the model takes any size, shrinks the padding to the least
	// that leaves a multiple of it. It is 0 where the size is fixed.
	Stride int
	// Keep is the share of the short side that Crop keeps, in (0, 1].
	Keep float64

	Channels     int // 1 or 3
	ChannelsLast bool
	BGR          bool
	// A sample v becomes (v/Scale - Mean) / Std, with Mean and Std in the
	// tensor's own channel order.
	Scale     float64
	Mean, Std [3]float64
}

// Shape returns the shape of one image of the given size in the input tensor.
func (r *Recipe) Shape(size image.Point) []int {
	if r.ChannelsLast {
		return []int{size.Y, size.X, r.Channels}
	}
	return []int{r.Channels, size.Y, size.X}
}

// Plan works out where a photo of the given size will lie in the input. Each
// rounding is that of the Python code that the models were trained with.
func (r *Recipe) Plan(photo image.Point) geom.Transform {
	t := geom.Transform{Photo: photo, Input: r.Size}
	switch r.Resize {
	case Letterbox, TopLeft:
		return r.padded(t)
	case Crop:
		t.Content = r.cropped(photo)
	case Fit:
		t.Input = r.fitted(photo)
		fallthrough
	case Stretch:
		t.Content = image.Rectangle{Max: t.Input}
	}
	c := t.Content
	t.Exact = geom.Box{X1: float64(c.Min.X), Y1: float64(c.Min.Y), X2: float64(c.Max.X), Y2: float64(c.Max.Y)}
	return t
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

func (r *Recipe) padded(t geom.Transform) geom.Transform {
	gain := min(float64(r.Size.X)/float64(t.Photo.X), float64(r.Size.Y)/float64(t.Photo.Y))
	w, h := float64(t.Photo.X)*gain, float64(t.Photo.Y)*gain
	whole := math.RoundToEven
	if r.Resize == TopLeft {
		whole = math.Trunc
	}
	size := image.Pt(max(int(whole(w)), 1), max(int(whole(h)), 1))
	if r.Stride > 0 {
		t.Input = size.Add(image.Pt((r.Size.X-size.X)%r.Stride, (r.Size.Y-size.Y)%r.Stride))
	}
	t.Content, t.Exact = image.Rectangle{Max: size}, geom.Box{X2: w, Y2: h}
	if r.Resize == Letterbox {
		t.Content = t.Content.Add(t.Input.Sub(size).Div(2))
		t.Exact = geom.Centred(float64(t.Input.X)/2, float64(t.Input.Y)/2, w, h)
	}
	return t
}

func (r *Recipe) cropped(photo image.Point) image.Rectangle {
	before := func(side int) int { return int(float64(side)/r.Keep + 1e-6) } // Keep may be a rounded ratio
	size := image.Pt(before(r.Size.X), before(r.Size.Y))
	if photo.X*size.Y > photo.Y*size.X {
		size.X = size.Y * photo.X / photo.Y
	} else {
		size.Y = size.X * photo.Y / photo.X
	}
	half := func(n int) int { return int(math.RoundToEven(float64(n) / 2)) }
	return image.Rectangle{Max: size}.Sub(image.Pt(half(size.X-r.Size.X), half(size.Y-r.Size.Y)))
}

func (r *Recipe) fitted(photo image.Point) image.Point {
	short, long := float64(min(photo.X, photo.Y)), float64(max(photo.X, photo.Y))
	side, limit := float64(min(r.Size.X, r.Size.Y)), float64(max(r.Size.X, r.Size.Y))
	if long/short*side > limit {
		side = limit * short / long
	}
	size := image.Pt(int(side*long/short), max(int(math.RoundToEven(side)), 1))
	if photo.X < photo.Y {
		return image.Pt(size.Y, size.X)
	}
	return size
}
