package imageio

import (
	"bytes"
	"encoding/hex"
	"errors"
	"image"
	"strings"

	"golang.org/x/image/colornames"
)

// RGB is a colour.
type RGB [3]uint8

// Black and White are the backgrounds that are chosen by default.
var (
	Black = RGB{0, 0, 0}
	White = RGB{255, 255, 255}
)

// A Background is what shows behind the transparent parts of a picture. The zero value
// is white, or black for a picture that would vanish on white. It is a flag's value.
type Background struct {
	name   string // "" for the default, "none", or the colour as #rrggbb
	colour RGB
}

// NoBackground leaves the colours that are stored under the alpha, as OpenCV does.
var NoBackground = Background{name: "none"}

// Plain returns the Background of one colour.
func Plain(colour RGB) Background {
	return Background{name: "#" + hex.EncodeToString(colour[:]), colour: colour}
}

// Colour returns the colour that was asked for, if there is one.
func (b Background) Colour() (_ RGB, ok bool) { return b.colour, strings.HasPrefix(b.name, "#") }

// String returns one spelling for each Background, which is "" for the default.
func (b Background) String() string { return b.name }

// Type names the value in a flag's help.
func (b Background) Type() string { return "colour" }

// Set reads "auto", "none", a colour's name in CSS, or its hex digits.
func (b *Background) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	digits := strings.TrimPrefix(text, "#")
	if len(digits) == 3 {
		digits = string([]byte{digits[0], digits[0], digits[1], digits[1], digits[2], digits[2]})
	}
	levels, err := hex.DecodeString(digits)
	named, isNamed := colornames.Map[text]
	switch {
	case text == "auto":
		*b = Background{}
	case text == "none":
		*b = NoBackground
	case isNamed:
		*b = Plain(RGB{named.R, named.G, named.B})
	case err == nil && len(levels) == 3:
		*b = Plain(RGB(levels))
	default:
		return errors.New("expected a colour such as white or '#00ff00', or none")
	}
	return nil
}

// Apply lays m, which is not on a background yet, on b. It returns the Background that
// was used, so that the frames of a video can share the first one's.
func (b Background) Apply(m *Image) Background {
	if m.Alpha != nil && m.alphaIs(255) {
		m.Alpha = nil
	}
	if m.Alpha == nil || b == NoBackground {
		return b
	}
	used := b
	colour, named := b.Colour()
	if !named {
		colour = contrastingColour(m)
		if !m.alphaIs(0) { // a blank frame says nothing about the next ones
			used = Plain(colour)
		}
	}
	m.layOn(colour)
	return used
}

// AlphaRow returns the opacities of row y, shared with m, which must have an Alpha.
func (m *Image) AlphaRow(y int) []uint8 { return m.Alpha.Pix[y*m.Alpha.Stride:][:m.Width] }

// IsOpaque reports whether nothing in m is transparent.
func (m *Image) IsOpaque() bool { return m.Alpha == nil || m.alphaIs(255) }

// HasVisibleAlpha reports whether m has an Alpha that is not zero everywhere.
func (m *Image) HasVisibleAlpha() bool { return m.Alpha != nil && !m.alphaIs(0) }

func (m *Image) alphaIs(level uint8) bool {
	for y := range m.Height {
		if bytes.Count(m.AlphaRow(y), []byte{level}) != m.Width {
			return false
		}
	}
	return true
}

// contrastingColour looks at the colours along the edges of what is visible, since
// those are what a background can hide. It returns black if they are nearly white.
func contrastingColour(m *Image) RGB {
	const nearlyWhite = 200
	var whiteness, weight int64
	add := func(rgb []uint8, step uint8) {
		whiteness += int64(min(rgb[0], rgb[1], rgb[2])) * int64(step)
		weight += int64(step)
	}
	edge := func(a, b []uint8, alphaA, alphaB uint8) {
		if alphaA > alphaB {
			add(a, alphaA-alphaB)
		} else {
			add(b, alphaB-alphaA)
		}
	}
	for y := range m.Height {
		row, alpha := m.Row(y), m.AlphaRow(y)
		above, alphaAbove := m.Row(max(y-1, 0)), m.AlphaRow(max(y-1, 0))
		for x, level := range alpha {
			if x > 0 && level != alpha[x-1] {
				edge(row[3*x:], row[3*x-3:], level, alpha[x-1])
			}
			if level != alphaAbove[x] {
				edge(row[3*x:], above[3*x:], level, alphaAbove[x])
			}
		}
	}
	if whiteness > nearlyWhite*weight {
		return Black
	}
	return White
}

// eachTransparent calls change for every pixel of m that is not opaque.
func (m *Image) eachTransparent(change func(pixel *RGB, alpha int)) {
	if m.Alpha == nil {
		return
	}
	for y := range m.Height {
		row := m.Row(y)
		for x, alpha := range m.AlphaRow(y) {
			if alpha < 255 {
				change((*RGB)(row[3*x:]), int(alpha))
			}
		}
	}
}

// layOn puts a picture that is on no background on one.
func (m *Image) layOn(colour RGB) {
	m.eachTransparent(func(pixel *RGB, alpha int) {
		for c, level := range pixel {
			pixel[c] = uint8((int(level)*alpha + int(colour[c])*(255-alpha) + 127) / 255)
		}
	})
	m.Behind = &colour
}

// Lift takes m off its background, so that Pix holds the picture's own colours. What is
// wholly transparent becomes black.
func (m *Image) Lift() {
	behind := m.Behind
	m.eachTransparent(func(pixel *RGB, alpha int) {
		if alpha == 0 {
			*pixel = Black
		} else if behind != nil {
			for c, level := range pixel {
				own := (255*int(level) - int(behind[c])*(255-alpha) + alpha/2) / alpha
				pixel[c] = uint8(min(max(own, 0), 255))
			}
		}
	})
	m.Behind = nil
}

// On returns an opaque copy of m as it looks on a colour.
func (m *Image) On(colour RGB) *Image {
	flat := m.Clone()
	flat.Lift()
	flat.layOn(colour)
	flat.Alpha, flat.Behind = nil, nil
	return flat
}

// NRGBA returns a copy with its alpha, and no colour under it.
func (m *Image) NRGBA() *image.NRGBA {
	if m.Alpha != nil {
		m = m.Clone()
		m.Lift()
	}
	out := (*image.NRGBA)(m.RGBA())
	for y := 0; y < m.Height && m.Alpha != nil; y++ {
		for x, alpha := range m.AlphaRow(y) {
			out.Pix[y*out.Stride+4*x+3] = alpha
		}
	}
	return out
}

// SetRGBA makes m a copy of rows of four bytes a pixel, on no background.
func (m *Image) SetRGBA(pix []uint8, size image.Point) {
	src := &image.NRGBA{Pix: pix, Stride: 4 * size.X, Rect: image.Rectangle{Max: size}}
	m.Reset(size.X, size.Y)
	convert := converter(src)
	for y := range m.Height {
		convert(m.Row(y), y)
	}
	m.Alpha = alphaOf(src)
}

func cloneGrey(src *image.Gray) *image.Gray {
	clone := image.NewGray(image.Rectangle{Max: src.Rect.Size()})
	for y := range clone.Rect.Dy() {
		copy(clone.Pix[y*clone.Stride:][:clone.Stride], src.Pix[y*src.Stride:])
	}
	return clone
}
