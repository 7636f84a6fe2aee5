package predict

import (
	"context"
	"fmt"
	"slices"

	"ortrun/internal/media/imageio"
	"ortrun/internal/predict/crop"
	"ortrun/internal/result"
)

// Then is a second model that runs on the crop of each detection. It runs with
// the thresholds of its own [Options.Decode], except that a classifier reports as
// many classes as the caller asks for. It is closed with the first model.
type Then struct {
	Predictor *Predictor
	Classes   []int   // if not empty, it runs only on detections of these classes
	Margin    float64 // is added on each side of a box, as a share of its width and height
	NoAlign   bool    // crop a face by its box, also where it could be aligned
}

// run sets the Then of each detection in rec that it applies to.
func (t *Then) run(ctx context.Context, photo *imageio.Image, rec *result.Record, top int, first *trace) error {
	second := t.Predictor
	thresholds := second.opts.Decode
	thresholds.Top = top
	return second.forEach(ctx, len(rec.Detections), func(ctx context.Context, i int) error {
		d := &rec.Detections[i]
		if len(t.Classes) > 0 && !slices.Contains(t.Classes, d.Class) {
			return nil
		}
		steps := &trace{joined: second.batcher.announce()}
		defer steps.joined()
		part := t.crop(photo, d)
		answer, err := second.predict(ctx, part.Image, thresholds, steps)
		if err != nil {
			return fmt.Errorf("the second model: %w", err)
		}
		part.Restore(answer)
		d.Then = answer
		first.add(steps.timing)
		return nil
	})
}

// crop cuts a detection out in the way that the second model was trained on.
func (t *Then) crop(photo *imageio.Image, d *result.Detection) crop.Crop {
	spec := t.Predictor.Spec
	// Face embedders are square, or a little taller. Those of people are twice as tall.
	size := spec.Recipe.Size
	if spec.Task == result.Embed && !t.NoAlign && size.X <= size.Y && 4*size.X > 3*size.Y {
		if face, ok := crop.Face(photo, d.Keypoints, size, t.Margin); ok {
			return face
		}
	}
	switch {
	case d.Corners == nil:
		return crop.Box(photo, d.Box, t.Margin)
	case spec.Task == result.Text:
		return crop.TextLine(photo, *d.Corners, t.Margin)
	}
	return crop.Rotated(photo, *d.Corners, t.Margin)
}
