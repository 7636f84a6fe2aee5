package draw

import "ortrun/internal/result"

// colour is 0xRRGGBB.
type colour uint32

const (
	white colour = 0xffffff
	black colour = 0x14161a
)

// Neighbours differ in hue, since a custom model uses only the first few. The
// count is prime, so that classes a round number apart do not share a colour.
var palette = [...]colour{
	0x2f6bff, 0xff7a1a, 0x19c37d, 0xe8344e, 0x9b51e0, 0xffcc1f, 0x14c4e0, 0xf25cb4, 0x9bd62c, 0x5546d8,
	0xff9d7a, 0x0c8f8a, 0xc92ac9, 0x7db8ff, 0xc4661c, 0x6fe8c0, 0xb81e5b, 0xc7a2ff, 0x2c8f3a,
}

func classColour(class int) colour { return palette[uint(class)%uint(len(palette))] }

// objectColours gives each object its class's colour. But each mask gets a colour of
// its own, so that neighbours of one class can be told apart. A tracked mask keeps
// its colour from frame to frame. Otherwise the first mask of a class has the class's
// colour, and the others take those after it.
func objectColours(found []result.Detection) []colour {
	colours := make([]colour, len(found))
	seen := map[int]int{}
	for i, d := range found {
		switch {
		case d.Mask == nil:
			colours[i] = classColour(d.Class)
		case d.TrackID != 0:
			colours[i] = classColour(d.TrackID - 1)
		default:
			colours[i] = classColour(d.Class + seen[d.Class])
			seen[d.Class]++
		}
	}
	return colours
}

func (c colour) rgb() (r, g, b uint32) {
	return uint32(c >> 16), uint32(c >> 8 & 0xff), uint32(c & 0xff)
}

// lettering returns the colour that reads best on c.
func (c colour) lettering() colour {
	if r, g, b := c.rgb(); 0.2126*float64(r*r)+0.7152*float64(g*g)+0.0722*float64(b*b) > 0.28*255*255 {
		return black
	}
	return white
}

// over lays c on the first pixel of row. alpha runs from 0 to 255.
func (c colour) over(row []uint8, alpha uint8) {
	p, a := row[:3], uint32(alpha)
	r, g, b := c.rgb()
	p[0] = uint8((uint32(p[0])*(255-a) + r*a + 127) / 255)
	p[1] = uint8((uint32(p[1])*(255-a) + g*a + 127) / 255)
	p[2] = uint8((uint32(p[2])*(255-a) + b*a + 127) / 255)
}
