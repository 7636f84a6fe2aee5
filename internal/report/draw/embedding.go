package draw

import (
	"image"
	"math"

	"ortrun/internal/result"
)

func (c canvas) embedding(rec *result.Record) { c.stripes(rec.Embedding, c.Bounds()) }

// stripes shows an embedding as a band along the lower edge of a box: orange for a
// positive value, and blue for a negative one. Similar pictures get similar bands.
func (c canvas) stripes(embedding []float32, box image.Rectangle) {
	squares := 0.0
	for _, v := range embedding {
		squares += float64(v) * float64(v)
	}
	full := 2 * math.Sqrt(squares/float64(len(embedding))) // the value that gets the full colour
	if !(full > 0) {
		return
	}
	band := box
	band.Min.Y = box.Max.Y - min(int(2.7*c.letters), box.Dy()/8)
	c.plate(band, 0, black, 1)
	for x := range band.Dx() {
		v := float64(embedding[x*len(embedding)/band.Dx()])
		ink := palette[1]
		if v < 0 {
			ink = palette[0]
		}
		stripe := image.Rect(0, 0, 1, band.Dy()).Add(band.Min).Add(image.Pt(x, 0))
		c.plate(stripe, 0, ink, min(math.Abs(v)/full, 1))
	}
}
