package predict

import (
	"context"
	"image"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// A tiler runs a picture in parts, and joins their answers.
type tiler func(*Predictor, context.Context, *imageio.Image, postprocess.Options, *trace) (*result.Record, error)

// tilers has an entry for every task. It is nil where the answers for parts of a
// picture cannot be joined: each tile's depths, for one, have a scale of their own.
var tilers = map[result.Task]tiler{
	result.Detect:    (*Predictor).mergeBoxes,
	result.Segment:   (*Predictor).mergeBoxes,
	result.Pose:      (*Predictor).mergeBoxes,
	result.OBB:       (*Predictor).mergeBoxes,
	result.Semantic:  (*Predictor).joinClassMaps,
	result.Image:     (*Predictor).predictPicture,
	result.Classify:  nil,
	result.Depth:     nil,
	result.Matte:     nil,
	result.Embed:     nil,
	result.Text:      nil,
	result.Landmarks: nil,
	result.Values:    nil,
}

// CanTile says whether [Options.Tile] has an effect on a model with this task.
func CanTile(task result.Task) bool { return tilers[task] != nil }

// mayTile says whether any picture could take the way through predictTiles.
func (p *Predictor) mayTile() bool {
	return p.opts.Tile > 0 && CanTile(p.Spec.Task) || p.Spec.Task == result.Image || p.Spec.Head.Form == postprocess.TextMap
}

// isTiled says whether img needs more than a single run and its decoding.
func (p *Predictor) isTiled(img *imageio.Image) bool {
	if p.Spec.Task == result.Image {
		return !p.isPlainPicture(img)
	}
	side, _ := p.tileSide(img.Size())
	return side > 0 && CanTile(p.Spec.Task) && max(img.Width, img.Height) > side
}

// tileSide returns the side of the tiles for a picture of this size, or 0, and their overlap.
func (p *Predictor) tileSide(size image.Point) (side int, overlap float64) {
	if p.opts.Tile > 0 {
		return p.opts.Tile, p.opts.Overlap
	}
	return p.longPageTile(size), usualOverlap
}

func (p *Predictor) predictTiles(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	return tilers[p.Spec.Task](p, ctx, img, thresholds, trace)
}

// MinTile keeps the count of tiles, which grows with the inverse square, within reason.
const MinTile = 32

// mergeBoxes runs each tile and the whole picture, and merges what they found.
func (p *Predictor) mergeBoxes(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	side, overlap := p.tileSide(img.Size())
	views := tileViews(img.Size(), side, overlap)
	isText := p.Spec.Head.Form == postprocess.TextMap
	if !isText { // shrunk as a whole, a page's lines run together
		views = append(views, view{area: img.Bounds()})
	}
	rec, found, err := p.runViews(ctx, img, views, thresholds, trace)
	if err != nil {
		return nil, err
	}
	if !isText {
		p.newMerger(thresholds).Merge(rec, found)
		return rec, nil
	}
	var pieces []result.Detection
	for _, view := range found {
		pieces = append(pieces, view.Found...)
	}
	p.newMerger(thresholds).JoinLines(rec, pieces)
	return rec, nil
}

func tileViews(size image.Point, side int, overlap float64) (views []view) {
	for _, tile := range postprocess.Tiles(size, side, overlap) {
		views = append(views, view{area: tile})
	}
	return views
}

// runViews returns what a detector finds in each view, and the picture's record without detections.
func (p *Predictor) runViews(ctx context.Context, img *imageio.Image, views []view, thresholds postprocess.Options, trace *trace) (*result.Record, []postprocess.View, error) {
	found := make([]postprocess.View, len(views))
	var truncated atomic.Bool
	err := p.forEach(ctx, len(views), func(ctx context.Context, i int) error {
		area := views[i].area
		transform := p.Spec.Recipe.Plan(area.Size())
		if views[i].distant {
			transform = fromAfar(transform)
		}
		part, err := p.runOnce(ctx, img.Crop(area), transform, thresholds, trace)
		if err != nil {
			return err
		}
		if views[i].distant { // what lies in the padding has been clipped to nothing
			part.Detections = slices.DeleteFunc(part.Detections, func(d result.Detection) bool { return d.Box.Area() == 0 })
		}
		postprocess.Shift(part.Detections, area.Min)
		found[i] = postprocess.View{Area: area, Found: part.Detections}
		truncated.CompareAndSwap(false, part.Truncated)
		return nil
	})
	rec := &result.Record{Width: img.Width, Height: img.Height, Task: p.Spec.Task, Truncated: truncated.Load()}
	return rec, found, err
}

func (p *Predictor) newMerger(thresholds postprocess.Options) *postprocess.Decoder {
	return postprocess.NewDecoder(p.Spec.Head, p.Spec.Labels, thresholds, p.warn)
}

// joinClassMaps gives each pixel its class in the tile in which it lies furthest
// from an edge, where the model has seen the most around it.
func (p *Predictor) joinClassMaps(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	columns, rows := cutAxis(img.Width, p.opts.Tile, p.opts.Overlap), cutAxis(img.Height, p.opts.Tile, p.opts.Overlap)
	classes := make([]uint16, img.Width*img.Height)
	err := p.forEach(ctx, len(columns)*len(rows), func(ctx context.Context, i int) error {
		column, row := columns[i%len(columns)], rows[i/len(columns)]
		view := image.Rect(column.from, row.from, column.to, row.to)
		tile, err := p.predictWhole(ctx, img.Crop(view), thresholds, trace)
		if err != nil {
			return err
		}
		for y := row.ownFrom; y < row.ownTo; y++ {
			line := tile.ClassMap.Classes[(y-row.from)*view.Dx():]
			copy(classes[y*img.Width+column.ownFrom:], line[column.ownFrom-column.from:column.ownTo-column.from])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	rec := &result.Record{Width: img.Width, Height: img.Height, Task: result.Semantic}
	rec.ClassMap = &result.ClassMap{Classes: classes, Rect: img.Bounds()}
	rec.Areas = p.newMerger(thresholds).Areas(classes)
	return rec, nil
}

// cut is the extent of a row or column of tiles along one axis, in the photo's pixels.
type cut struct {
	from, to       int
	shared         int // the pixels at its start that the one before it covers too
	ownFrom, ownTo int // from the middle of one overlap to the middle of the next
}

func cutAxis(length, side int, overlap float64) []cut {
	var cuts []cut
	for i, tile := range postprocess.Tiles(image.Pt(length, 1), side, overlap) {
		c := cut{from: tile.Min.X, to: tile.Max.X, ownTo: length}
		if i > 0 {
			c.shared = cuts[i-1].to - c.from
			c.ownFrom = c.from + c.shared/2
			cuts[i-1].ownTo = c.ownFrom
		}
		cuts = append(cuts, c)
	}
	return cuts
}

// forEach calls do for 0 to n-1, on enough goroutines to fill the batches. The
// first error ends it.
func (p *Predictor) forEach(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(p.Concurrency())
	for i := range n {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return do(ctx, i)
		})
	}
	return group.Wait()
}
