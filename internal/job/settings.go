package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"ortrun/internal/predict"
	"ortrun/internal/report"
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
	maps.Copy(settings, precisionSettings(j.predictor))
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

// precisionSettings gives the precision of a job. One in float32 has no such setting.
func precisionSettings(p *predict.Predictor) map[string]string {
	asked := cmp.Or(p.Options().Precision, predict.Auto)
	rounds := p.Plan().Precision.Rounds() || p.Second != nil && p.Second.Plan().Precision.Rounds()
	switch {
	case asked == predict.Int16:
		return map[string]string{"--fast": "true"}
	case asked == predict.Int8 || rounds:
		return map[string]string{"--precision": string(asked)}
	}
	return nil
}

// Precision returns the precision with which to load the model, given the one that the user asked for.
// If that is [predict.Auto], a job that was begun in float32 resumes in float32.
func (r Results) Precision(asked predict.Precision) predict.Precision {
	if !r.Resume || asked != predict.Auto {
		return asked
	}
	records := r.File
	if r.Matrix {
		records = report.RecordsOfMatrix(r.File)
	}
	stored, err := sideFilesOf(records).readSettings()
	if err != nil || !exists(records) || stored.Settings["--fast"] != "" || stored.Settings["--precision"] != "" {
		return asked // the job reports any error itself
	}
	return predict.Float32
}
