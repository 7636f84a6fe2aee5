package preprocess

import (
	"image"
	"math"

	"ortrun/internal/result/geom"
)

// maxSide bounds a side that follows from the photo's aspect ratio, in pixels.
const maxSide = 16384

// Plan works out where a photo of the given size will lie in the input. Each
// rounding is that of the Python code that the models were trained with.
func (r *Recipe) Plan(photo image.Point) geom.Transform {
	if r.Resize == Letterbox || r.Resize == TopLeft {
		return r.letterboxed(photo)
	}
	size := r.resizedSize(photo)
	t := geom.Transform{Photo: photo, Input: r.Size, Content: image.Rectangle{Max: size}}
	switch {
	case r.Resize.Crops():
		t.Content = t.Content.Sub(image.Pt(r.cropOffset(size.X-r.Size.X), r.cropOffset(size.Y-r.Size.Y)))
	case r.ResizeTo != image.Point{}:
	case r.Resize == Height && r.Stride > 0:
		t.Input.X = toMultiple(float64(max(size.X, r.Size.X)), r.Stride, math.Ceil)
	case r.Resize.NeedsFreeSize():
		t.Input = r.aligned(float64(size.X), float64(size.Y), math.Ceil)
	}
	c := t.Content
	t.Exact = geom.Box{X1: float64(c.Min.X), Y1: float64(c.Min.Y), X2: float64(c.Max.X), Y2: float64(c.Max.Y)}
	return t
}

// Target returns the size that the resize aims at, before any crop or padding.
func (r *Recipe) Target() image.Point {
	switch {
	case r.ResizeTo != image.Point{}:
		return r.ResizeTo
	case r.Resize.Crops():
		before := func(side int) int { return max(int(float64(side)/r.Keep+1e-6), 1) } // Keep may be a rounded ratio
		return image.Pt(before(r.Size.X), before(r.Size.Y))
	}
	return r.Size
}

func (r *Recipe) letterboxed(photo image.Point) geom.Transform {
	target := r.Target()
	gain := min(float64(target.X)/float64(photo.X), float64(target.Y)/float64(photo.Y))
	w, h := float64(photo.X)*gain, float64(photo.Y)*gain
	round := math.RoundToEven
	if r.Resize == TopLeft {
		round = math.Trunc
	}
	size := image.Pt(toMultiple(w, 1, round), toMultiple(h, 1, round))
	t := geom.Transform{Photo: photo, Input: r.Size, Content: image.Rectangle{Max: size}, Exact: geom.Box{X2: w, Y2: h}}
	if r.Stride > 0 && r.ResizeTo == (image.Point{}) {
		t.Input = size.Add(image.Pt((r.Size.X-size.X)%r.Stride, (r.Size.Y-size.Y)%r.Stride))
	}
	if r.Resize == Letterbox {
		t.Content = t.Content.Add(t.Input.Sub(size).Div(2))
		t.Exact = geom.Centred(float64(t.Input.X)/2, float64(t.Input.Y)/2, w, h)
	}
	return t
}

// resizedSize returns the size that the whole photo is resized to.
func (r *Recipe) resizedSize(photo image.Point) image.Point {
	target := r.Target()
	w, h := float64(photo.X), float64(photo.Y)
	switch r.Resize {
	case Crop:
		return covering(photo, target)
	case Border:
		return shrunk(photo, max(w/float64(target.X), h/float64(target.Y)))
	case Fit, Native:
		size := photo
		if r.Resize == Fit {
			size = fitted(photo, target)
		}
		if r.RoundDown {
			return r.aligned(float64(size.X), float64(size.Y), math.Floor)
		}
		return size
	case ShortSide:
		least, most := sides(target)
		gain := min(max(float64(least)/min(w, h), 1), float64(most)/max(w, h))
		return r.aligned(math.Trunc(w*gain), math.Trunc(h*gain), math.RoundToEven)
	case Closest:
		gain := float64(target.Y) / h
		if byWidth := float64(target.X) / w; math.Abs(1-byWidth) < math.Abs(1-gain) {
			gain = byWidth
		}
		return r.aligned(min(w*gain, maxSide), min(h*gain, maxSide), math.RoundToEven)
	case Height:
		width, room := min(float64(target.Y)*(w/h), maxSide), target.X
		if r.Stride > 0 {
			room = max(room, int(width))
		}
		return image.Pt(min(int(math.Ceil(width)), room), target.Y)
	}
	return target
}

// cropOffset returns where a centre crop starts, along a side that has extra
// pixels too many. It is negative where the side is too short, and is padded.
func (r *Recipe) cropOffset(extra int) int {
	half := float64(extra) / 2
	switch {
	case r.RoundDown:
		return int(math.Floor(half))
	case extra < 0:
		return int(math.Ceil(half))
	}
	return int(math.RoundToEven(half))
}

// covering returns the least size of the photo's aspect ratio that covers target.
// torchvision truncates for a square, and timm rounds for any other shape.
func covering(photo, target image.Point) image.Point {
	switch {
	case target.X != target.Y:
		return shrunk(photo, min(float64(photo.X)/float64(target.X), float64(photo.Y)/float64(target.Y)))
	case photo.X > photo.Y:
		return image.Pt(target.Y*photo.X/photo.Y, target.Y)
	}
	return image.Pt(target.X, target.X*photo.Y/photo.X)
}

func shrunk(photo image.Point, divisor float64) image.Point {
	side := func(n int) int { return toMultiple(float64(n)/divisor, 1, math.RoundToEven) }
	return image.Pt(side(photo.X), side(photo.Y))
}

func fitted(photo, bounds image.Point) image.Point {
	short, long := float64(min(photo.X, photo.Y)), float64(max(photo.X, photo.Y))
	side, limit := float64(min(bounds.X, bounds.Y)), float64(max(bounds.X, bounds.Y))
	if long/short*side > limit {
		side = limit * short / long
	}
	size := image.Pt(int(side*long/short), toMultiple(side, 1, math.RoundToEven))
	switch {
	case math.RoundToEven(side) == short: // transformers then leaves the long side alone too
		return photo
	case photo.X < photo.Y:
		return image.Pt(size.Y, size.X)
	}
	return size
}

// aligned rounds a size to multiples of the stride.
func (r *Recipe) aligned(width, height float64, round func(float64) float64) image.Point {
	stride := max(r.Stride, 1)
	return image.Pt(toMultiple(width, stride, round), toMultiple(height, stride, round))
}

// toMultiple rounds a length to a multiple of step, which is never 0.
func toMultiple(length float64, step int, round func(float64) float64) int {
	return max(int(round(length/float64(step))), 1) * step
}

func sides(size image.Point) (short, long int) { return min(size.X, size.Y), max(size.X, size.Y) }
