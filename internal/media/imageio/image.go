// Package imageio turns image files into upright 8-bit RGB pixels, the same
// ones that OpenCV reads, and writes such pixels back.
//
// A file's format is told by its content. A transparent picture is laid on a
// [Background], 16-bit samples keep their high byte, and a colour profile is carried
// along but not applied. A file that is cut off or damaged in its picture data is an
// error, never a partly grey picture.
//
// A [Decoder] reads one picture of a file. [File.Content] tells whether there are more, which
// are then read as an [Animation] or a [Document].
package imageio

import (
	"image"
	"image/color"
)

// Image is a picture of three bytes a pixel: red, green and blue. Its top-left
// pixel is (0, 0), also where it is a crop of another.
type Image struct {
	Pix           []uint8
	Stride        int // bytes from one row to the next
	Width, Height int
	// PixelAspect is the ratio of a pixel's width to its height in a video's frame,
	// such as 16/15 on a DVD. It is 0 in a picture.
	PixelAspect float64
	// Bands is nil unless [Decoder.Bands] asked for it. It then holds every band of
	// the file, for a model with other channels than red, green and blue, and Pix
	// is only a preview. Each has the picture's size, but its Rect may start anywhere.
	Bands []*image.Gray
	// Alpha is each pixel's opacity, or nil if the file is opaque. Like a band, it has
	// the picture's size, but its Rect may start anywhere.
	Alpha *image.Gray
	// Behind is the colour that shows through Alpha in Pix. If it is nil, Pix holds the
	// picture's own colours, and also those that Alpha hides.
	Behind   *RGB
	Metadata Metadata
	// Warning is what the user should know about the file, or "".
	Warning Warning
}

// New returns a black picture.
func New(width, height int) *Image {
	m := new(Image)
	m.Reset(width, height)
	return m
}

// Reset gives m a new size and undefined pixels. It keeps m's memory where that
// is large enough.
func (m *Image) Reset(width, height int) {
	*m = Image{Pix: sized(m.Pix, 3*width*height), Stride: 3 * width, Width: width, Height: height}
}

// WithBands gives a made-up picture count bands, which repeat its colours, and returns it.
func (m *Image) WithBands(count int) *Image {
	for c := range count {
		band := image.NewGray(m.Bounds())
		for i := range band.Pix {
			band.Pix[i] = m.Row(i / m.Width)[3*(i%m.Width)+c%3]
		}
		m.Bands = append(m.Bands, band)
	}
	return m
}

// Size returns the width and height.
func (m *Image) Size() image.Point { return image.Pt(m.Width, m.Height) }

// Row returns the 3*Width bytes of row y, shared with m.
func (m *Image) Row(y int) []uint8 { return m.Pix[y*m.Stride:][:3*m.Width] }

// Crop returns a view of the part of r that lies in m.
func (m *Image) Crop(r image.Rectangle) *Image {
	r = r.Intersect(m.Bounds())
	if r.Empty() {
		return new(Image)
	}
	crop := &Image{Pix: m.Pix[r.Min.Y*m.Stride+3*r.Min.X:], Stride: m.Stride, Width: r.Dx(), Height: r.Dy()}
	cropBand := func(band *image.Gray) *image.Gray { return band.SubImage(r.Add(band.Rect.Min)).(*image.Gray) }
	for _, band := range m.Bands {
		crop.Bands = append(crop.Bands, cropBand(band))
	}
	if m.Alpha != nil {
		crop.Alpha, crop.Behind = cropBand(m.Alpha), m.Behind
	}
	crop.Metadata = m.Metadata
	return crop
}

// Clone returns a copy with memory of its own.
func (m *Image) Clone() *Image {
	clone := New(m.Width, m.Height)
	for y := range m.Height {
		copy(clone.Row(y), m.Row(y))
	}
	clone.PixelAspect = m.PixelAspect
	clone.Bands = m.Bands // which nothing reuses or changes
	clone.Metadata = m.Metadata
	if m.Alpha != nil {
		clone.Alpha, clone.Behind = cloneGrey(m.Alpha), m.Behind
	}
	return clone
}

// RGBA returns an opaque copy in the layout for which Go's image libraries are fast.
func (m *Image) RGBA() *image.RGBA {
	out := image.NewRGBA(m.Bounds())
	for y := range m.Height {
		src, dst := m.Row(y), out.Pix[y*out.Stride:]
		for x := range m.Width {
			s, d := src[3*x:3*x+3], dst[4*x:4*x+4]
			d[0], d[1], d[2], d[3] = s[0], s[1], s[2], 255
		}
	}
	return out
}

// Bounds implements [image.Image].
func (m *Image) Bounds() image.Rectangle { return image.Rectangle{Max: m.Size()} }

// ColorModel implements [image.Image].
func (m *Image) ColorModel() color.Model { return color.RGBAModel }

// At implements [image.Image].
func (m *Image) At(x, y int) color.Color {
	if !image.Pt(x, y).In(m.Bounds()) {
		return color.RGBA{}
	}
	p := m.Row(y)[3*x:]
	return color.RGBA{p[0], p[1], p[2], 255}
}

// sized returns n bytes of undefined content, in b's memory if they fit.
func sized(b []byte, n int) []byte {
	if cap(b) < n {
		return make([]byte, n)
	}
	return b[:n]
}
