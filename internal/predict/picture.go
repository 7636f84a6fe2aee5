package predict

import (
	"context"
	"fmt"
	"image"
	"math"

	"github.com/disintegration/imaging"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// This file runs the models that make a new picture. That picture always has the
// photo's size, times the factor by which the model enlarges.

const (
	// A model that takes any size needs about a kilobyte for each pixel, so a photo
	// with more than wholePixels is cut into tiles of largeTile pixels a side.
	wholePixels = 4 << 20
	wholeSide   = 8192 // a thin photo is padded, and so has more pixels than it seems
	largeTile   = 1024
	// usualOverlap is for the tiles that the user did not ask for.
	usualOverlap = 0.2
)

// pictureTile returns the size of the parts in which img is run. A model with a
// fixed input gets parts of that size, so that it sees them at their own scale.
func (p *Predictor) pictureTile(img *imageio.Image) image.Point {
	recipe := &p.Spec.Recipe
	free := recipe.Resize == preprocess.Native
	isLarge := img.Width*img.Height > wholePixels || max(img.Width, img.Height) > wholeSide
	switch {
	case !free && (p.opts.Tile > 0 || p.Spec.Head.Enlarges || p.shrinks(img.Size())):
		return recipe.Size
	case p.opts.Tile > 0:
		return image.Pt(min(p.opts.Tile, img.Width), min(p.opts.Tile, img.Height))
	case free && isLarge:
		return image.Pt(min(largeTile, img.Width), min(largeTile, img.Height))
	}
	return img.Size()
}

// isPlainPicture says whether one run gives img's new picture, with nothing to add.
func (p *Predictor) isPlainPicture(img *imageio.Image) bool {
	return p.pictureTile(img) == img.Size() && !p.Spec.Head.Luma
}

// shrinks says whether a photo of this size would lose detail on its way into the input.
func (p *Predictor) shrinks(size image.Point) bool {
	content := p.Spec.Recipe.Plan(size).Content
	return content.Dx() < size.X || content.Dy() < size.Y
}

// predictPicture runs one row of tiles at a time, and fades each tile into its
// neighbours, so that no seam shows.
func (p *Predictor) predictPicture(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	size, overlap := p.pictureTile(img), p.opts.Overlap
	if p.opts.Tile == 0 {
		overlap = usualOverlap
	}
	columns := cutAxis(img.Width, size.X, overlap)
	tiles := make([]*imageio.Image, len(columns))
	var picture *imageio.Image
	var strip imageio.Image
	for _, row := range cutAxis(img.Height, size.Y, overlap) {
		err := p.forEach(ctx, len(columns), func(ctx context.Context, i int) (err error) {
			view := img.Crop(image.Rect(columns[i].from, row.from, columns[i].to, row.to))
			tiles[i], err = p.pictureOf(ctx, view, size, thresholds, trace)
			return err
		})
		if err != nil {
			return nil, err
		}
		factor := image.Pt(tiles[0].Width/columns[0].to, tiles[0].Height/(row.to-row.from))
		if picture == nil {
			whole := image.Pt(img.Width*factor.X, img.Height*factor.Y)
			if err := imageio.CheckSize(whole, math.MaxInt32); err != nil {
				return nil, hint.With(fmt.Errorf("the result would be too large: %w", err), "cut the picture into parts first")
			}
			picture = imageio.New(whole.X, whole.Y)
		}
		strip.Reset(picture.Width, tiles[0].Height)
		for i, column := range columns {
			fadeFromLeft(&strip, tiles[i], column.from*factor.X, column.shared*factor.X)
		}
		fadeFromTop(picture, &strip, row.from*factor.Y, row.shared*factor.Y)
	}
	output := &result.Picture{Width: picture.Width, Height: picture.Height, Pix: picture.Pix}
	return &result.Record{Width: img.Width, Height: img.Height, Task: result.Image, Output: output}, nil
}

// pictureOf returns the new picture of one tile, which is padded to size for the run.
func (p *Predictor) pictureOf(ctx context.Context, tile *imageio.Image, size image.Point, thresholds postprocess.Options, trace *trace) (*imageio.Image, error) {
	rec, err := p.predictWhole(ctx, extended(tile, size), thresholds, trace)
	if err != nil {
		return nil, err
	}
	out := rec.Output
	picture := &imageio.Image{Pix: out.Pix, Stride: 3 * out.Width, Width: out.Width, Height: out.Height}
	picture = picture.Crop(image.Rect(0, 0, tile.Width*(out.Width/size.X), tile.Height*(out.Height/size.Y)))
	if tile.Size() != size { // a row of tiles must not hold on to all of their padding
		picture = picture.Clone()
	}
	if p.Spec.Head.Luma {
		addColour(picture, tile)
	}
	return picture, nil
}

// extended returns img, or a copy in which its last column and row repeat up to size.
func extended(img *imageio.Image, size image.Point) *imageio.Image {
	if img.Size() == size {
		return img
	}
	larger := imageio.New(size.X, size.Y)
	for y := range size.Y {
		row := larger.Row(y)
		for x := copy(row, img.Row(min(y, img.Height-1))); x < len(row); x++ {
			row[x] = row[x-3]
		}
	}
	return larger
}

// addColour gives a grey picture the photo's colours, enlarged bicubically. To change
// the Y of YCbCr and keep Cb and Cr is to add the same amount to red, green and blue.
func addColour(grey, photo *imageio.Image) {
	colours := imaging.Resize(photo.RGBA(), grey.Width, grey.Height, imaging.CatmullRom)
	for y := range grey.Height {
		row, from := grey.Row(y), colours.Pix[y*colours.Stride:]
		for x := range grey.Width {
			rgb := from[4*x : 4*x+3]
			luma := (299*int(rgb[0]) + 587*int(rgb[1]) + 114*int(rgb[2]) + 500) / 1000
			change := int(row[3*x]) - luma
			for i, level := range rgb {
				row[3*x+i] = uint8(min(max(int(level)+change, 0), 255))
			}
		}
	}
}

// fade returns a tile's weight, out of 256, at a distance from its edge, where it
// shares some pixels with its neighbour. The quarter of them that is nearest to a
// tile's edge is left to the other tile, because a model is least right there.
func fade(distance, shared int) int {
	margin := shared / 4
	return min(max((2*(distance-margin)+1)*128/max(shared-2*margin, 1), 0), 256)
}

func blendLevel(under, over uint8, weight int) uint8 {
	return uint8((int(under)*(256-weight) + int(over)*weight + 128) >> 8)
}

// fadeFromLeft lays tile on strip at column x. Its first shared columns fade in.
func fadeFromLeft(strip, tile *imageio.Image, x, shared int) {
	for y := range tile.Height {
		under, over := strip.Row(y)[3*x:], tile.Row(y)
		for i := range 3 * shared {
			under[i] = blendLevel(under[i], over[i], fade(i/3, shared))
		}
		copy(under[3*shared:], over[3*shared:])
	}
}

// fadeFromTop lays strip on picture at row y. Its first shared rows fade in.
func fadeFromTop(picture, strip *imageio.Image, y, shared int) {
	for i := range strip.Height {
		under, over := picture.Row(y+i), strip.Row(i)
		if i >= shared {
			copy(under, over)
			continue
		}
		weight := fade(i, shared)
		for x := range over {
			under[x] = blendLevel(under[x], over[x], weight)
		}
	}
}
