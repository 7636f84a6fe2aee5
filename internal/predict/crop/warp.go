package crop

import (
	"image"
	"math"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
)

// Both warps treat coordinates as pixel indexes, as OpenCV's warps do, since the
// models were trained on their output.

// warpBilinear is black outside the photo, as InsightFace's aligned faces are.
func warpBilinear(photo *imageio.Image, toPhoto geom.Affine, size image.Point) *imageio.Image {
	return warp(toPhoto, size, func(at image.Point, fraction geom.Point) (sum [3]float32) {
		across := [2]float32{1 - float32(fraction.X), float32(fraction.X)}
		down := [2]float32{1 - float32(fraction.Y), float32(fraction.Y)}
		for j, rowWeight := range down {
			for i, columnWeight := range across {
				if p := at.Add(image.Pt(i, j)); p.In(photo.Bounds()) {
					accumulate(&sum, photo.Row(p.Y)[3*p.X:], rowWeight*columnWeight)
				}
			}
		}
		return sum
	})
}

// warpBicubic repeats the photo's edge, as PaddleOCR's crops do.
func warpBicubic(photo *imageio.Image, toPhoto geom.Affine, size image.Point) *imageio.Image {
	return warp(toPhoto, size, func(at image.Point, fraction geom.Point) (sum [3]float32) {
		inside := at.X >= 1 && at.X+2 < photo.Width
		if fraction == (geom.Point{}) && at.In(photo.Bounds()) { // as in every pixel of a level box
			accumulate(&sum, photo.Row(at.Y)[3*at.X:], 1)
			return sum
		}
		across := cubicWeights(float32(fraction.X))
		for j, rowWeight := range cubicWeights(float32(fraction.Y)) {
			row := photo.Row(min(max(at.Y+j-1, 0), photo.Height-1))
			var p [12]uint8 // four pixels
			if inside {
				p = [12]uint8(row[3*(at.X-1):])
			} else {
				for i := range across {
					copy(p[3*i:3*i+3], row[3*min(max(at.X+i-1, 0), photo.Width-1):])
				}
			}
			for c := range sum {
				sum[c] += rowWeight * (across[0]*levels[p[c]] + across[1]*levels[p[3+c]] + across[2]*levels[p[6+c]] + across[3]*levels[p[9+c]])
			}
		}
		return sum
	})
}

// levels holds each byte as a float, which is faster to look up than to convert.
var levels = func() (table [256]float32) {
	for i := range table {
		table[i] = float32(i)
	}
	return table
}()

// cubicWeights returns the weights of four pixels for a point that lies t of the
// way from the second to the third.
func cubicWeights(t float32) [4]float32 {
	const a = -0.75 // OpenCV's
	near := func(d float32) float32 { return ((a+2)*d-(a+3))*d*d + 1 }
	far := func(d float32) float32 { return a * (d - 1) * (d - 2) * (d - 2) }
	return [4]float32{far(1 + t), near(t), near(1 - t), far(2 - t)}
}

func accumulate(sum *[3]float32, pixel []uint8, weight float32) {
	sum[2] += weight * float32(pixel[2])
	sum[1] += weight * float32(pixel[1])
	sum[0] += weight * float32(pixel[0])
}

// warp makes a picture in which each pixel is the sample at its place in the photo.
func warp(toPhoto geom.Affine, size image.Point, sample func(at image.Point, fraction geom.Point) [3]float32) *imageio.Image {
	const far = 1 << 30 // outside any photo, and within an int
	out := imageio.New(size.X, size.Y)
	for y := range size.Y {
		row := out.Row(y)
		for x := range size.X {
			p := toPhoto.Apply(geom.Point{X: float64(x), Y: float64(y)})
			floor := geom.Point{X: math.Floor(p.X), Y: math.Floor(p.Y)}
			at := image.Pt(int(min(max(floor.X, -far), far)), int(min(max(floor.Y, -far), far)))
			for c, value := range sample(at, minus(p, floor)) {
				row[3*x+c] = uint8(min(max(value+0.5, 0), 255))
			}
		}
	}
	return out
}
