package draw

import (
	"strings"
	"sync"

	"ortrun/internal/result"
)

// This file paints the answers that have a value for each pixel. A record that was
// read back has no such pixels, and gets only its caption.

func isBackground(a result.Area) bool {
	return strings.EqualFold(strings.Trim(a.Name, "_"), "background")
}

// classMap tints each class that the record lists, except the background, and
// outlines it along the inside of its border.
func (c canvas) classMap(rec *result.Record) {
	const opacity = 128
	m := rec.ClassMap
	if m == nil {
		return
	}
	var shown []bool // by class
	for _, a := range rec.Areas {
		shown = append(shown, make([]bool, max(a.Class+1-len(shown), 0))...)
		shown[a.Class] = !isBackground(a)
	}
	width, visible := m.Rect.Dx(), m.Rect.Intersect(c.Bounds())
	line := (c.line + 1) / 2
	classes := func(y int) []uint16 { return m.Classes[min(max(y-m.Rect.Min.Y, 0), m.Rect.Dy()-1)*width:][:width] }
	for y := visible.Min.Y; y < visible.Max.Y; y++ {
		row, here, above, below := c.Row(y), classes(y), classes(y-line), classes(y+line)
		for x := visible.Min.X; x < visible.Max.X; x++ {
			i := x - m.Rect.Min.X
			class := here[i]
			if int(class) >= len(shown) || !shown[class] {
				continue
			}
			alpha := uint8(opacity)
			if class != above[i] || class != below[i] || class != here[max(i-line, 0)] || class != here[min(i+line, width-1)] {
				alpha = 255
			}
			classColour(int(class)).over(row[3*x:], alpha)
		}
	}
}

// heat has 256 colours that grow steadily lighter, from near black through purple
// and orange to pale yellow, so that their order shows in grey and to any eye.
var heat = sync.OnceValue(func() []colour {
	stops := []colour{0x05041a, 0x35106b, 0x86206e, 0xd2424a, 0xf8901e, 0xfcf6b0}
	colours := make([]colour, 256)
	for i := range colours {
		position := i * (len(stops) - 1) // in 255ths of the way between two stops
		stop := min(position/255, len(stops)-2)
		pixel := make([]uint8, 3)
		stops[stop].over(pixel, 255)
		stops[stop+1].over(pixel, uint8(position-255*stop))
		colours[i] = colour(pixel[0])<<16 | colour(pixel[1])<<8 | colour(pixel[2])
	}
	return colours
})

// eachValue calls mark for each pixel that a map has a value for.
func (c canvas) eachValue(m *result.Map, mark func(pixel []uint8, x, y int, value float32)) {
	if m.Values == nil {
		return
	}
	visible := m.Rect.Intersect(c.Bounds())
	for y := visible.Min.Y; y < visible.Max.Y; y++ {
		row, values := c.Row(y), m.Values[(y-m.Rect.Min.Y)*m.Rect.Dx():]
		for x := visible.Min.X; x < visible.Max.X; x++ {
			mark(row[3*x:], x, y, values[x-m.Rect.Min.X])
		}
	}
}

// depthMap replaces the photo with the map in false colour: the greater, the lighter.
func (c canvas) depthMap(rec *result.Record) {
	m, colours := rec.Map, heat()
	gain := 255 / max(float64(m.Max)-float64(m.Min), 1e-30)
	c.eachValue(m, func(pixel []uint8, _, _ int, value float32) {
		colours[uint8((float64(value)-float64(m.Min))*gain+0.5)].over(pixel, 255)
	})
}

// matte leaves the subject as it is, on the chequerboard that stands for transparency.
func (c canvas) matte(rec *result.Record) {
	squares := [2]colour{0xf4f4f4, 0xcfd2d6}
	side := 8 * c.line
	c.eachValue(rec.Map, func(pixel []uint8, x, y int, value float32) {
		squares[(x/side+y/side)%2].over(pixel, uint8((1-value)*255+0.5))
	})
}
