package dataset

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The parts of a YOLO dataset's folder.
const (
	YOLOConfig = "data.yaml"
	yoloImages = "images"
	yoloLabels = "labels"
)

func splitFolder(validation bool) string {
	if validation {
		return path.Join(yoloImages, "val")
	}
	return path.Join(yoloImages, "train")
}

// YOLOPaths returns where the picture and its label file belong, below the folder
// of a YOLO dataset.
func (p *DraftImage) YOLOPaths() (picture, label string) {
	picture = path.Join(splitFolder(p.Validation), p.File)
	parts := strings.Split(strings.TrimSuffix(picture, path.Ext(picture))+".txt", "/")
	// Readers replace the last folder named images, even if it is one of the user's.
	for i, part := range slices.Backward(parts) {
		if part == yoloImages {
			parts[i] = yoloLabels
			break
		}
	}
	return filepath.FromSlash(picture), filepath.Join(parts...)
}

// WriteDataYAML writes the file that describes the draft to Ultralytics. It has no
// 'path:', so that the dataset's folder can be moved.
func (d *Draft) WriteDataYAML(w io.Writer) error {
	// Both keys must name a folder, so a split that is empty stands for the other.
	hasValidation := slices.ContainsFunc(d.Images, func(p DraftImage) bool { return p.Validation })
	hasTraining := slices.ContainsFunc(d.Images, func(p DraftImage) bool { return !p.Validation })
	config := struct {
		Train     string
		Val       string
		Keypoints []int `yaml:"kpt_shape,flow,omitempty"`
		Mirrored  []int `yaml:"flip_idx,flow,omitempty"`
		Names     map[int]string
	}{Train: splitFolder(!hasTraining), Val: splitFolder(hasValidation), Names: map[int]string{}}

	for class, name := range d.Names {
		config.Names[class] = cmp.Or(name, strconv.Itoa(class))
	}
	if d.Keypoints > 0 {
		config.Keypoints = []int{d.Keypoints, 3}
	}
	if d.hasBodies() {
		otherSide := strings.NewReplacer("left", "right", "right", "left")
		for _, name := range bodyKeypoints {
			config.Mirrored = append(config.Mirrored, slices.Index(bodyKeypoints, otherSide.Replace(name)))
		}
	}
	if _, err := fmt.Fprintf(w, "# Model-labelled by ortrun, for the task %s.\n", d.Task); err != nil {
		return err
	}
	encoder := yaml.NewEncoder(w)
	encoder.SetIndent(2)
	return cmp.Or(encoder.Encode(config), encoder.Close())
}
