package family

import (
	"fmt"

	"ortrun/internal/base/text"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// Setting is one field of a Spec, under its key in MODEL.ortrun.json.
type Setting struct {
	Key    string `json:"key"`
	Value  any    `json:"value"`
	Origin string `json:"origin"`
}

// Settings lists the fields that matter to this model, with where each came from.
func (s *Spec) Settings() []Setting {
	var settings []Setting
	add := func(key string, value any, matters bool) {
		if matters {
			settings = append(settings, Setting{key, value, s.origins[key]})
		}
	}
	h := &s.Head
	add("family", s.Family, true)
	add("task", s.Task, true)
	add("labels", s.Labels, len(s.Labels) > 0)
	add("kpt_shape", []int{h.Extra / max(h.KeypointSize, 1), h.KeypointSize}, s.Task == result.Pose)
	settings = append(settings, s.pixelSettings()...)
	return append(settings, s.taskSettings()...)
}

// IsDefault says whether nothing but its family gave the setting with this key.
func (s *Spec) IsDefault(key string) bool { return s.origins[key] == fromFamily }

// Covers names the models that share the Spec's family.
func (s *Spec) Covers() string { return find(s.Family).covers }

// Cautions lists what in the graph may surprise. Unlike Notes, infer speaks of
// these only when they bite.
func (s *Spec) Cautions() (cautions []string) {
	if s.Floor > 0 {
		cautions = append(cautions, fmt.Sprintf("the graph drops what scores below %.3g, whatever --conf says", s.Floor))
	}
	if s.quantisedTail {
		cautions = append(cautions, "quantisation covers the output, where boxes and scores share one scale, so every score may be zero")
	}
	return cautions
}

// Axes says in plain words what the outputs' axes mean.
func (s *Spec) Axes() string {
	h := &s.Head
	if !h.HasRows() {
		return s.taskAxes()
	}
	box := map[post.Coding]string{
		post.Centres:     "a box (cx, cy, w, h in input pixels)",
		post.Corners:     "a box (x1, y1, x2, y2 in input pixels)",
		post.UnitCentres: "a box (cx, cy, w, h in 0..1)",
		post.GridOffsets: "a box (offset from its grid cell, and log of its size)",
	}[h.Coding]
	switch h.Form {
	case post.BatchRows:
		return "[detection, field], whose fields are the image's place in the batch, " + box + ", class and score"
	case post.Lists:
		return "[image, detection] in each output: " + box + ", its score and its class"
	case post.Logits:
		return "[image, query, field] in two outputs: " + box + ", and " + text.Count(h.Classes, "class logit") +
			map[post.Scoring]string{post.Sigmoid: " for a sigmoid", post.Softmax: " and the background's for a softmax"}[h.Scoring]
	}

	row, fields := "detection", []string{box, "score", "class"}
	if h.Form != post.Rows {
		row, fields = map[post.Form]string{post.Dense: "anchor", post.Queries: "query"}[h.Form], fields[:1]
		if h.ScoresAt() == 5 {
			fields = append(fields, "objectness")
		}
		fields = append(fields, text.Count(h.Classes, "class score"))
	}
	switch {
	case h.Task == result.OBB:
		fields = append(fields, "an angle in radians")
	case h.KeypointSize > 0:
		fields = append(fields, text.Count(h.Extra/h.KeypointSize, "keypoint")+" ("+list([]string{"x", "y", "visibility"}[:h.KeypointSize])+")")
	case h.Extra > 0:
		fields = append(fields, text.Count(h.Extra, "weight")+" of the mask prototypes in the other output")
	}
	axes := "[image, " + row + ", field]"
	if h.FieldsFirst {
		axes = "[image, field, " + row + "]"
	}
	return fmt.Sprintf("%s, whose %d fields are %s", axes, h.Fields(), list(fields))
}
