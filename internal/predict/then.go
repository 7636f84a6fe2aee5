package predict

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/model/labels"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict/crop"
	"ortrun/internal/result"
)

// Then names a second model, which runs on the crop of each detection. It shares the
// first model's device and arithmetic, and a classifier reports as many classes as the
// caller asks of the first.
type Then struct {
	Model      string // "" for none
	Overrides  family.Overrides
	Prompts    Prompts
	Thresholds Thresholds

	Classes []string // if not empty, it runs only on detections of these classes
	Margin  float64  // is added on each side of a box, as a share of its width and height
	NoAlign bool     // crop a face by its box, also where it could be aligned
}

// checkThen checks that the first model can feed a second, and looks up the classes.
func (p *Predictor) checkThen() error {
	if p.opts.Then.Model == "" {
		return nil
	}
	if task := p.Spec.Task; !task.HasBoxes() {
		return OptionError{fmt.Errorf("--then runs a second model on each box, and the first model's task, %s, gives no boxes", task)}
	}
	classes, err := labels.FindAll(p.names, p.opts.Then.Classes)
	if err != nil {
		return OptionError{fmt.Errorf("--then-classes: %w", err)}
	}
	slices.Sort(classes)
	p.thenClasses = slices.Compact(classes)
	return nil
}

// ThenClasses returns the ids of [Then.Classes], in order.
func (p *Predictor) ThenClasses() []int { return p.thenClasses }

// Second returns the options of the model that [Options.Then] names.
func (o Options) Second() Options {
	opts, then := o, o.Then
	opts.Model, opts.Overrides, opts.Thresholds = then.Model, then.Overrides, then.Thresholds
	opts.Prompts, opts.Examples.first = then.Prompts, &o
	opts.Then, opts.Tracked, opts.Tile, opts.Images = Then{}, false, 0, 0
	return opts
}

// loadSecond loads the model of [Options.Then], if there is one.
func (p *Predictor) loadSecond(ctx context.Context) error {
	if p.opts.Then.Model == "" {
		return nil
	}
	opts := p.opts.Second()
	opts.Warn = func(warning postprocess.Warning) {
		p.warn("--then: " + postprocess.Warning(aboutSecondModel(string(warning))))
	}
	second := newPredictor(opts)
	if err := second.read(ctx); err != nil {
		return secondModelError(err)
	}
	// A batch size is meant for whichever model leaves it open.
	switch {
	case second.Spec.Batch > 0:
		second.opts.Batch = 0
	case p.Spec.Batch > 0:
		p.opts.Batch = 0
	}
	if err := second.open(); err != nil {
		return secondModelError(err)
	}
	p.Second = second
	return nil
}

// secondError is an error of the second model, in words that name its own flags.
type secondError struct{ error }

func (e secondError) Unwrap() error { return e.error }

func (e secondError) Error() string { return "--then: " + withThenFlags(e.error.Error()) }

func secondModelError(err error) error {
	if advice := hint.Of(err); advice != "" {
		return hint.With(secondError{err}, "%s", aboutSecondModel(advice))
	}
	return secondError{err}
}

func withThenFlags(message string) string {
	return strings.NewReplacer("--labels", "--then-labels", "--prompt ", "--then-prompt ").Replace(message)
}

// aboutSecondModel corrects advice that names a flag, as the flags that describe a
// model are for the first one.
func aboutSecondModel(advice string) string {
	advice = withThenFlags(advice)
	if strings.Count(advice, "--") == strings.Count(advice, "--then-") {
		return advice
	}
	return advice + "; the second model takes such settings from its MODEL.ortrun.json, not from flags"
}

// runSecond sets the Then of each detection in rec that the second model applies to.
func (p *Predictor) runSecond(ctx context.Context, photo *imageio.Image, rec *result.Record, caller postprocess.Options, first *trace) error {
	if p.readsLines() {
		return p.readPage(ctx, photo, rec, first)
	}
	second := p.Second
	thresholds, err := Thresholds{Top: caller.Top, Thorough: caller.Thorough}.Over(second.thresholds, nil)
	if err != nil {
		return err
	}
	return second.forEach(ctx, len(rec.Detections), func(ctx context.Context, i int) error {
		d := &rec.Detections[i]
		if len(p.thenClasses) > 0 && !slices.Contains(p.thenClasses, d.Class) {
			return nil
		}
		steps := &trace{joined: second.batcher.announce()}
		defer steps.joined()
		part := p.opts.Then.crop(&second.Model, photo, d)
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
func (t *Then) crop(second *Model, photo *imageio.Image, d *result.Detection) crop.Crop {
	// Face embedders are square, or a little taller. Those of people are twice as tall.
	size := second.Spec.Recipe.Size
	if second.embeds() && !t.NoAlign && size.X <= size.Y && 4*size.X > 3*size.Y {
		if face, ok := crop.Face(photo, d.Keypoints, size, t.Margin); ok {
			return face
		}
	}
	if d.Corners == nil {
		return crop.Box(photo, d.Box, t.Margin)
	}
	return crop.Rotated(photo, *d.Corners, t.Margin)
}
