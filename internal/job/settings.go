package job

import (
	"fmt"
	"maps"
	"slices"
)

// settings gives all that the records depend on, so that a resumed job can refuse
// a file that was made otherwise. Names and values are a stored format.
func (j *job) settings() (map[string]string, error) {
	settings, err := j.predictor.Identity()
	if err != nil {
		return nil, err
	}
	maps.Copy(settings, j.Settings)
	maps.Copy(settings, j.out.Settings())
	settings["--shard"] = j.Inputs.Shard.String()

	running, t := j.predictor.Options(), j.predictor.Thresholds()
	for name, value := range map[string]any{
		"--conf": t.Conf, "--conf by class": t.ClassConf, "--classes": slices.Compact(slices.Sorted(slices.Values(t.Classes))),
		"--iou": t.IoU, "--agnostic-nms": t.Agnostic, "--max-det": t.MaxDet, "--top": t.Top,
		"--tile": running.Tile, "--overlap": running.Overlap, "--track": j.Track, "--device": running.Session.Device,
	} {
		settings[name] = fmt.Sprint(value)
	}
	if running.Tile != 0 && t.MaxMerged != 0 {
		settings["--max-det of all tiles"] = fmt.Sprint(t.MaxMerged)
	}
	if then := running.Then; then.Model != "" {
		second, err := j.predictor.Second.Identity()
		if err != nil {
			return nil, err
		}
		for name, value := range second {
			settings["--then "+name] = value
		}
		settings["--then-classes"] = fmt.Sprint(j.predictor.ThenClasses())
		settings["--then-margin"] = fmt.Sprint(then.Margin)
		settings["--then-no-align"] = fmt.Sprint(then.NoAlign)
		settings["--then-conf"] = fmt.Sprint(j.predictor.Second.Thresholds().Conf)
	}
	return settings, nil
}
