package family

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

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
	add("head", s.headOverrides(), s.origins["head"] != "")
	add("iou", s.IoU, s.IoU > 0)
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
	if s.Head.Quantised {
		cautions = append(cautions, "quantisation covers the output, where boxes and scores share one scale, so every score may be zero")
	}
	return cautions
}

// Axes says in plain words what the outputs hold.
func (s *Spec) Axes() string {
	h := &s.Head
	if !h.HasRows() {
		return s.taskAxes()
	}
	var outputs []string
	for _, row := range h.Layout {
		if words := s.describeRow(row); words != "" && !slices.Contains(outputs, words) {
			outputs = append(outputs, words)
		}
	}
	rows := "a row for each anchor"
	switch {
	case h.Layout.Width(post.PartScore) > 0:
		rows = "a row for each detection"
	case !h.NeedsNMS():
		rows = "a row for each query"
	case len(h.Strides) > 0:
		rows += fmt.Sprintf(" at the strides %v", h.Strides)
	}
	return rows + ", with " + strings.Join(outputs, "; in another output, ")
}

// describeRow words what a row holds for one anchor.
func (s *Spec) describeRow(row post.Row) string {
	var words []string
	for _, span := range row {
		if word := s.describeSpan(span); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return list(words)
}

func (s *Spec) describeSpan(span post.Span) string {
	h := &s.Head
	switch span.Part {
	case post.PartBox:
		return "a box (" + s.describeBox() + ")"
	case post.PartClasses:
		if h.Scoring == post.Direct {
			return text.Count(span.Width, "class score")
		}
		return text.Count(span.Width, "class logit") + " for a " + activationNames[h.Scoring]
	case post.PartKeypoints:
		return text.Count(span.Width/h.KeypointSize, "keypoint") + " (" + list([]string{"x", "y", "visibility"}[:h.KeypointSize]) + ")"
	case post.PartMask:
		return text.Count(span.Width, "weight") + " of the mask prototypes"
	}
	return map[post.Part]string{
		post.PartObjectness: "an objectness", post.PartBackground: "the background's score", post.PartScore: "a score", post.PartClass: "a class",
		post.PartImage: "the image's place in the batch", post.PartAngle: "an angle in radians",
		post.PartCount: "the number of detections", post.PartPrototypes: "the mask prototypes", post.PartPlanes: "a mask for each row",
	}[span.Part]
}

func (s *Spec) describeBox() string {
	h := &s.Head
	coding := map[post.Coding]string{
		post.Centres: "cx, cy, w, h", post.Corners: "x1, y1, x2, y2", post.CornersYX: "y1, x1, y2, x2",
		post.GridOffsets:   "the offset from its grid cell, and the log of its size",
		post.AnchorOffsets: "the offset from its grid cell, and its size against its anchor",
		post.PriorOffsets:  "the offset from its prior, and the log of its size against that",
		post.Distances:     "the distances from its grid cell to its sides",
		post.DFL:           fmt.Sprintf("%d bins for the distance to each side", h.Layout.Width(post.PartBox)/4),
	}[cmp.Or(h.Coding, post.Centres)]
	if h.Coding.NeedsGrid() {
		return coding
	}
	return coding + map[post.Unit]string{post.InPixels: " in input pixels", post.Relative: " in 0..1", post.InStrides: " in strides"}[cmp.Or(h.Unit, post.InPixels)]
}
