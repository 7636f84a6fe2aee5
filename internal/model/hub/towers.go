package hub

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/model/checkpoint"
)

// This file knows where the exports of a model for pictures and text keep its two towers.
// optimum writes vision_model.onnx and text_model.onnx, and perhaps both in model.onnx.
// immich has visual/model.onnx and textual/model.onnx.

// textTowerOf returns the place of the text tower that would go with a file, or "".
func textTowerOf(file string) string {
	dir, name := path.Split(file)
	if variant, ok := strings.CutPrefix(name, "vision_model"); ok && isONNX(name) {
		return dir + "text_model" + variant
	}
	if path.Base(dir) == "visual" && isONNX(name) {
		return strings.TrimSuffix(dir, "visual/") + "textual/" + name
	}
	return ""
}

// textTower returns the reference to the text tower that would go with f, or "".
func (f hubFile) textTower() string {
	if tower := textTowerOf(f.path); tower != "" {
		return f.at(tower).String()
	}
	return ""
}

// withoutSpareTowers leaves one file for each such model. That is the one with both towers if there
// is one, since only it has the numbers that turn a cosine into a score.
func withoutSpareTowers(files []string) []string {
	var spare []string
	for _, file := range files {
		tower := textTowerOf(file)
		if tower == "" {
			continue
		}
		spare = append(spare, tower)
		if both := path.Join(path.Dir(file), "model.onnx"); both != file && slices.Contains(files, both) {
			spare = append(spare, file)
		}
	}
	return slices.DeleteFunc(files, func(file string) bool { return slices.Contains(spare, file) })
}

// towerCompanions lists the further files that such a model needs. Its config.json is in dir already.
func towerCompanions(file, dir string) []string {
	var config struct {
		Type string `json:"model_type"`
	}
	data, _ := text.ReadFile(filepath.Join(dir, "config.json"), maxListing) // a model need not have one
	_ = jsonread.Unmarshal(data, &config)                                   // reading the model reports any error
	switch folder := path.Base(path.Dir(file)); {
	case folder == "visual":
		return []string{"preprocess_cfg.json"}
	case folder == "textual", checkpoint.ReadsText(config.Type) && textTowerOf(file) == "":
		return checkpoint.TokenizerFiles
	}
	return nil
}
