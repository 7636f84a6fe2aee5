package predict

import (
	"cmp"
	"context"
	"errors"
	"image"
	"math"

	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A detector finds objects only within a range of sizes. A thorough search therefore shows
// it a picture at several scales: from afar for a close-up, as it is, and in ever smaller
// tiles, down to tiles that are not shrunk at all.
const (
	// scaleStep is the most by which the tiles of one scale are smaller than those of the
	// last. An object that is too large for the overlap of one scale's tiles then has a
	// fifteenth of a tile's side, or more, at the next larger one.
	scaleStep = 3
	// leastShrink is the factor by which a picture must be shrunk for tiles to show more.
	leastShrink = 1.25
	// searchOverlap is used where [Options.Overlap] is not set.
	searchOverlap = 0.2
)

// ErrTooMany is the error for a picture in which a thorough search cannot list all objects.
var ErrTooMany = errors.New("the picture has too many objects to list them all; raise --conf")

// A view is a part of a picture that the model is shown.
type view struct {
	area    image.Rectangle
	distant bool // it fills only half of the input's width and height
}

// search runs a picture at several scales, and merges what they found.
func (p *Predictor) search(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	views := []view{{area: img.Bounds()}, {area: img.Bounds(), distant: true}}
	smallest := cmp.Or(p.opts.Tile, p.unshrunkSide())
	for _, side := range tileSides(max(img.Width, img.Height), smallest) {
		views = append(views, tileViews(img.Size(), side, cmp.Or(p.opts.Overlap, searchOverlap))...)
	}
	rec, found, err := p.runViews(ctx, img, views, thresholds, trace)
	if err != nil {
		return nil, err
	}
	if rec.Truncated {
		return nil, ErrTooMany
	}
	p.newMerger(thresholds).Merge(rec, found)
	return rec, nil
}

// unshrunkSide returns the side of the largest square that the model sees at full resolution.
func (p *Predictor) unshrunkSide() int {
	const huge = 1 << 15
	size := p.Spec.Recipe.Plan(image.Pt(huge, huge)).Content.Size()
	return max(min(size.X, size.Y), MinTile)
}

// tileSides returns evenly spaced scales below a picture's longer side, the smallest last.
func tileSides(longer, smallest int) (sides []int) {
	shrink := float64(longer) / float64(smallest)
	if shrink < leastShrink {
		return nil
	}
	steps := math.Ceil(math.Log(shrink) / math.Log(scaleStep))
	for step := steps - 1; step >= 0; step-- {
		sides = append(sides, int(float64(smallest)*math.Pow(shrink, step/steps)))
	}
	return sides
}

// fromAfar halves the picture in a transform, and leaves it in the middle of the input.
func fromAfar(t geom.Transform) geom.Transform {
	size := image.Pt(max(t.Content.Dx()/2, 1), max(t.Content.Dy()/2, 1))
	t.Content = image.Rectangle{Max: size}.Add(t.Input.Sub(size).Div(2))
	t.Exact = geom.BoxOf(t.Content)
	return t
}
