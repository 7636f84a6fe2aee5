package job

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"ortrun/internal/predict"
)

// settings gives all that the records depend on, so that a resumed job can refuse
// a file that was made otherwise. Names and values are a stored format.
func (j *job) settings() (map[string]string, error) {
	settings, err := modelSettings(j.predictor.Model)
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
		second, err := modelSettings(j.predictor.Second.Model)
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

// modelSettings gives the hash of a model's files, and how the model is read.
func modelSettings(m predict.Model) (map[string]string, error) {
	hash := sha256.New()
	for _, path := range m.Files() {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(hash, file)
		err = errors.Join(err, file.Close())
		if err != nil {
			return nil, err
		}
	}
	settings := map[string]string{"model": fmt.Sprintf("sha256:%x", hash.Sum(nil))}
	for _, s := range m.Spec.Settings() {
		settings[s.Key] = fmt.Sprint(s.Value)
		if s.Key == "labels" {
			settings[s.Key] = fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q", s.Value)))
		}
	}
	return settings, nil
}
