package predict

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
)

func (p *Predictor) isTiled(img *imageio.Image) bool {
	return p.opts.Tile > 0 && max(img.Width, img.Height) > p.opts.Tile
}

// predictTiles runs each tile and then the whole picture, and merges what they found.
func (p *Predictor) predictTiles(ctx context.Context, img *imageio.Image, thresholds postprocess.Options, trace *trace) (*result.Record, error) {
	views := append(postprocess.Tiles(img.Size(), p.opts.Tile, p.opts.Overlap), img.Bounds())
	records := make([]*result.Record, len(views))
	found := make([][]result.Detection, len(views))
	err := p.forEach(ctx, len(views), func(ctx context.Context, i int) (err error) {
		records[i], err = p.predictWhole(ctx, img.Crop(views[i]), thresholds, trace)
		if err == nil {
			found[i] = records[i].Detections
			postprocess.Shift(found[i], views[i].Min)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	whole := records[len(records)-1]
	merger := postprocess.NewDecoder(p.Spec.Head, p.Spec.Labels, thresholds, p.warn)
	whole.Detections = merger.Merge(slices.Concat(found...))
	return whole, nil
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
