package result

import (
	"image"
	"math"
)

// Map is a value for each pixel of the photo: a depth, or how much of the pixel
// belongs to the subject, in 0..1.
type Map struct {
	Min, Max, Mean float32
	// Values holds, row after row, the pixels in Rect, which is the whole photo
	// or, in a detection's Then, the crop. JSON carries neither.
	Values []float32
	Rect   image.Rectangle
}

// ClassMap is the best class of each pixel of the photo.
type ClassMap struct {
	Classes []uint16        // row after row of the pixels in Rect
	Rect    image.Rectangle // the whole photo or, in a detection's Then, the crop
}

// Picture is the new picture that a model made of the photo.
type Picture struct {
	Width, Height int
	// Pix has red, green and blue for each pixel, row after row with no gaps. JSON
	// does not carry it.
	Pix []uint8
}

// MapImage returns the record's map as a grey picture of the photo's size, or nil
// if the record holds no map's pixels.
//
//   - Semantic gives class ids in 8 bits, or in 16 bits if an id is above 255.
//   - Matte gives 0..1 as 0..255.
//   - Depth gives 16 bits, where 0 is the map's Min and 65535 its Max.
func (r *Record) MapImage() image.Image {
	switch {
	case r.ClassMap != nil:
		return r.ClassMap.image()
	case r.Map == nil || r.Map.Values == nil:
		return nil
	case r.Task == Matte:
		alpha := r.Map.Alpha()
		return &image.Gray{Pix: alpha.Pix, Stride: alpha.Stride, Rect: alpha.Rect}
	}
	return r.Map.spread()
}

// Alpha returns a matte's values as opacities.
func (m *Map) Alpha() *image.Alpha {
	alpha := image.NewAlpha(m.Rect)
	for i, v := range m.Values {
		alpha.Pix[i] = uint8(min(max(v, 0), 1)*255 + 0.5)
	}
	return alpha
}

func (m *Map) spread() *image.Gray16 {
	grey := image.NewGray16(m.Rect)
	if m.Max <= m.Min {
		return grey
	}
	gain := math.MaxUint16 / (float64(m.Max) - float64(m.Min))
	for i, v := range m.Values {
		level := uint16((float64(v)-float64(m.Min))*gain + 0.5)
		grey.Pix[2*i], grey.Pix[2*i+1] = uint8(level>>8), uint8(level)
	}
	return grey
}

func (m *ClassMap) image() image.Image {
	narrow := image.NewGray(m.Rect)
	for i, class := range m.Classes {
		if class > math.MaxUint8 {
			return m.wideImage()
		}
		narrow.Pix[i] = uint8(class)
	}
	return narrow
}

func (m *ClassMap) wideImage() *image.Gray16 {
	wide := image.NewGray16(m.Rect)
	for i, class := range m.Classes {
		wide.Pix[2*i], wide.Pix[2*i+1] = uint8(class>>8), uint8(class)
	}
	return wide
}

// DropPixels frees the maps and pictures that JSON does not carry, so that a
// record that waits to be written is small. It leaves the detections' masks.
func (r *Record) DropPixels() {
	r.ClassMap = nil
	if r.Map != nil {
		r.Map.Values = nil
	}
	if r.Output != nil {
		r.Output.Pix = nil
	}
	for i := range r.Detections {
		if then := r.Detections[i].Then; then != nil {
			then.DropPixels()
		}
	}
}
