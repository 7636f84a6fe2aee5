package cli

import (
	"cmp"
	"context"

	"ortrun/internal/job/score"
)

// fitFlags are the flags of 'eval --fit-pixels'.
type fitFlags struct{ on, write bool }

// checkFit refuses the flags that belong to the scoring of one model.
func (o *evalOptions) checkFit(given func(flag string) bool) error {
	if o.fit.write && !o.fit.on {
		return usagef("--write stores what --fit-pixels finds, so give both")
	}
	for _, name := range []string{
		"predictions", "baseline", "pixels", "precision", "at-conf", "report", "markdown", "junit", "per-image", "mistakes",
		"max-drop", "min-map", "min-mask-map", "min-keypoint-map", "min-top1", "min-miou",
	} {
		if o.fit.on && given(name) {
			return usagef("--%s cannot be used with --fit-pixels, which only compares recipes", name)
		}
	}
	return nil
}

func (o *evalOptions) runFit(ctx context.Context, a *app) error {
	if o.fit.write {
		o.Check = checkNoSettings
	}
	fit, err := score.FitPixels(ctx, o.Options)
	if err != nil {
		return err
	}
	for _, warning := range fit.Warnings {
		a.notef("warning: %s", warning)
	}
	for _, f := range fit.Failures {
		a.notef("%s: %s", f.Source, f.Error)
	}
	if o.outputs.json {
		err = a.printJSON(fit)
	} else {
		err = fit.WriteText(a.stdout)
	}
	err = cmp.Or(err, fit.Check())
	if err == nil && o.fit.write {
		best := fit.Recipes[0].Model
		err = writeSettings(a, best.File, best.Spec)
	}
	return outcome(err, len(fit.Failures))
}
