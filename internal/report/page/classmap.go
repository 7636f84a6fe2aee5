package page

import (
	"bytes"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"maps"
	"math"
	"slices"
)

// ClassMap is the class of each pixel of a small copy of a picture.
type ClassMap struct {
	Width, Height int
	Classes       []int // row after row; negative for no class
	Names         map[int]string
}

// Overlay is a class map as it is shown.
type Overlay struct {
	URL    template.URL
	Legend []Swatch
}

// Swatch is a class with its colour.
type Swatch struct{ Name, Colour string }

// Overlay draws one side's class map, or returns nil if it has none.
func (p Picture) Overlay(side int) (*Overlay, error) {
	if p.Maps[side] == nil {
		return nil, nil
	}
	m := p.Maps[side]()
	overlay := &Overlay{}
	colours := map[int]color.NRGBA{}
	for _, class := range slices.Sorted(maps.Keys(m.Names)) {
		c := classColour(class)
		colours[class] = c
		overlay.Legend = append(overlay.Legend, Swatch{m.Names[class], fmt.Sprintf("#%02x%02x%02x", c.R, c.G, c.B)})
	}
	img := image.NewNRGBA(image.Rect(0, 0, m.Width, m.Height))
	for i, class := range m.Classes {
		img.SetNRGBA(i%m.Width, i/m.Width, colours[class])
	}
	var encoded bytes.Buffer
	err := png.Encode(&encoded, img)
	overlay.URL = dataURL("image/png", encoded.Bytes())
	return overlay, err
}

// classColour turns the hue by the golden angle for each class, so that neighbours differ.
func classColour(class int) color.NRGBA {
	const goldenAngle, saturation = 2.39996, 90
	sin, cos := math.Sincos(goldenAngle * float64(class))
	r, g, b := color.YCbCrToRGB(uint8(110+35*(class%3)), uint8(128+saturation*cos), uint8(128+saturation*sin))
	return color.NRGBA{r, g, b, 255}
}
