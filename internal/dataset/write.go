package dataset

import (
	"encoding/json"
	"io"
	"strconv"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// Draft is a dataset that a model has labelled, ready to be written in the format
// of a labelling tool.
type Draft struct {
	Task      result.Task // Detect, Segment, Pose or OBB
	Names     []string    // by class; "" for a class whose name is not known
	Keypoints int         // how many each object has
	Images    []DraftImage
}

// DraftImage is a picture with its objects. Its detections follow the conventions
// of annotations, which differ from those of records in two ways: a mask's outline
// runs around the outside of its pixels, and a keypoint is either Labelled or all zeros.
type DraftImage struct {
	*result.Record
	File       string // its path below the folder of the images, with forward slashes; valid UTF-8 for COCO
	Validation bool   // whether it is in the validation split
}

// Labelled is the visibility that COCO and YOLO give to a keypoint that can be seen.
const Labelled = 2

// bodyKeypoints are COCO's. A model with as many keypoints is taken to find these.
var bodyKeypoints = []string{
	"nose", "left_eye", "right_eye", "left_ear", "right_ear", "left_shoulder", "right_shoulder", "left_elbow", "right_elbow",
	"left_wrist", "right_wrist", "left_hip", "right_hip", "left_knee", "right_knee", "left_ankle", "right_ankle",
}

// bodySkeleton joins bodyKeypoints, which it counts from 1, as COCO's files do.
var bodySkeleton = [][2]int{
	{16, 14}, {14, 12}, {17, 15}, {15, 13}, {12, 13}, {6, 12}, {7, 13}, {6, 7}, {6, 8}, {7, 9},
	{8, 10}, {9, 11}, {2, 3}, {1, 2}, {1, 3}, {2, 4}, {3, 5}, {4, 6}, {5, 7},
}

func (d *Draft) hasBodies() bool { return d.Keypoints == len(bodyKeypoints) }

func (d *Draft) keypointNames() (names []string) {
	if d.hasBodies() {
		return bodyKeypoints
	}
	for i := range d.Keypoints {
		names = append(names, "point_"+strconv.Itoa(i))
	}
	return names
}

// polygonOf returns the corners of a rotated box or the outline of a mask, and
// nil for a plain box.
func polygonOf(d *result.Detection) []geom.Point {
	switch {
	case d.Corners != nil:
		return d.Corners[:]
	case d.Mask != nil:
		return d.Mask.Outline
	}
	return nil
}

// jsonLines writes JSON whose lists have an element on each line, so that a large
// file is streamed and can be searched with grep. It keeps the first error.
type jsonLines struct {
	w         io.Writer
	separator string
	err       error
}

// open writes text that ends inside a new list.
func (j *jsonLines) open(text string) {
	j.write(text)
	j.separator = "\n"
}

func (j *jsonLines) add(element any) {
	line, err := json.Marshal(element)
	if j.err == nil {
		j.err = err
	}
	j.write(j.separator + string(line))
	j.separator = ",\n"
}

func (j *jsonLines) write(text string) {
	if j.err == nil {
		_, j.err = io.WriteString(j.w, text)
	}
}
