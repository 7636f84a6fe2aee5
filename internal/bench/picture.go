package bench

import (
	"image"
	"math/rand/v2"

	"ortrun/internal/media/imageio"
)

// PhotoSize is that of the picture which stands in where no photos are given.
var PhotoSize = image.Pt(640, 480)

// Picture returns overlapping patches of grainy colour, the same for the same
// size and seed. The grain makes it as costly to decode as a photo.
func Picture(size image.Point, seed uint64) *imageio.Image {
	const patches, grain = 24, 24
	random, img := rand.New(rand.NewPCG(seed, 0)), imageio.New(size.X, size.Y)
	for i := range patches {
		area := img.Bounds()
		if i > 0 {
			area = image.Rect(random.IntN(size.X), random.IntN(size.Y), random.IntN(size.X), random.IntN(size.Y))
		}
		colour := [3]int{random.IntN(256 - grain), random.IntN(256 - grain), random.IntN(256 - grain)}
		for y := area.Min.Y; y < area.Max.Y; y++ {
			for at := 3 * area.Min.X; at < 3*area.Max.X; at++ {
				img.Row(y)[at] = uint8(colour[at%3] + random.IntN(grain))
			}
		}
	}
	return img
}
