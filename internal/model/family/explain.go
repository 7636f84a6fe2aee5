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
	Basis  Basis  `json:"basis"`
}

// Settings lists the fields that matter to this model, with where each came from.
// Unfinished jobs store the keys, and the values as they print.
func (s *Spec) Settings() []Setting {
	var settings []Setting
	add := func(key string, value any, matters bool) {
		if origin := cmp.Or(s.origins[key], fromFamily); matters {
			settings = append(settings, Setting{key, value, origin.Source, origin.Basis})
		}
	}
	h, r, o := &s.Head, &s.Recipe, s.taskOverrides()
	add("family", s.Family, true)
	add("task", s.Task, true)
	add("labels", s.Labels, len(s.Labels) > 0)
	add("inputs", s.constants(), s.has("inputs"))
	add("head", s.headOverrides(), s.has("head"))
	add("conf", s.Conf, s.Conf > 0)
	add("iou", s.IoU, s.IoU > 0)
	add("kpt_shape", []int{h.Extra / max(h.KeypointSize, 1), h.KeypointSize}, s.Task == result.Pose)

	resizesTo := sizeOf(r.ResizeTo) != Size{}
	values := 1
	if r.Channels == 3 {
		values = 3
	}
	add("imgsz", []int{r.Size.Y, r.Size.X}, true)
	add("stride", r.Stride, r.Stride > 0)
	add("resize", r.Resize, true)
	add("resize_to", []int{r.ResizeTo.Y, r.ResizeTo.X}, resizesTo)
	add("filter", r.Filter, true)
	add("crop", r.Keep, r.Resize.Crops() && !resizesTo)
	add("round_down", true, r.RoundDown)
	add("pad", r.Pad, r.Pad != "")
	add("bgr", r.BGR, r.Channels == 3)
	add("scale", r.Scale, true)
	add("mean", r.Mean[:values], true)
	add("std", r.Std[:values], true)

	add("output", o.Output, o.Output != "")
	add("output_range", o.OutputRange, o.OutputRange != [2]float64{})
	add("logits", h.Scoring != post.Direct, o.Logits != nil)
	add("independent", h.Independent, o.Independent != nil)
	add("pooling", o.Pooling, o.Pooling != "")
	add("blank", s.blank(), h.Form == post.Steps)
	add("db_thresh", h.DB.Threshold, h.Form == post.TextMap)
	add("db_box_thresh", h.DB.BoxThreshold, h.Form == post.TextMap)
	add("db_unclip_ratio", h.DB.Unclip, h.Form == post.TextMap)
	return settings
}

func (s *Spec) has(key string) bool { return s.origins[key] != Origin{} }

// IsKnown says whether the setting with this key is neither unknown nor only assumed.
func (s *Spec) IsKnown(key string) bool {
	return s.origins[key].Basis != Unknown && s.origins[key].Basis != Assumed
}

// ScalesItself says whether the graph shows the range of the pixels that it takes.
func (s *Spec) ScalesItself() bool { return s.origins["scale"] == fromGraph }

// Covers names the models that share the Spec's family.
func (s *Spec) Covers() string { return s.covers }

// Preprocessing says in plain words what infer does to a photo.
func (s *Spec) Preprocessing() string { return s.Recipe.Describe() }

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
	case post.PartCX, post.PartCY, post.PartW, post.PartH, post.PartX1, post.PartY1, post.PartX2, post.PartY2:
		return "a box's " + span.Part.String()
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
		post.Centres: "cx, cy, w, h", post.Corners: "x1, y1, x2, y2", post.CornersYX: "y1, x1, y2, x2", post.CornerAndSize: "x1, y1, w, h",
		post.GridOffsets:   "the offset from its grid cell, and its size",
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

// taskAxes says in plain words what the output of a model with no boxes holds.
func (s *Spec) taskAxes() string {
	h := &s.Head
	values := "probabilities"
	if h.Scoring != post.Direct {
		values = "logits for a " + activationNames[h.Scoring]
	}
	switch {
	case h.Form == post.ClassIDs:
		return "the class of each position"
	case h.Independent:
		return "for each class and position, " + values + "; a class has each pixel at which it is above 0.5"
	case h.Pooling == post.FirstToken:
		return "a vector for each token, of which the first, the class token, is the embedding"
	case h.Pooling == post.MeanToken:
		return "a vector for each token or position, whose mean is the embedding"
	case s.Task == result.Landmarks && h.Form == post.Planes:
		return "a heatmap for each landmark, whose peak is its place"
	case s.Task == result.Landmarks && h.Range == [2]float64{}:
		return fmt.Sprintf("%d numbers for each landmark, in 0..1 of the input, or in its pixels if any is above 4", h.KeypointSize)
	}
	return map[result.Task]string{
		result.Classify:  "for each class, " + values,
		result.Semantic:  "a score for each class and position; each pixel of the photo gets the best class",
		result.Depth:     "a depth for each position, in the model's own unit",
		result.Matte:     "the subject's share of each position, as " + values,
		result.Image:     fmt.Sprintf("a new picture, with black at %g and white at %g", h.Range[0], h.Range[1]),
		result.Embed:     "an embedding, which infer reports as it is",
		result.Values:    "numbers, which infer reports as they are",
		result.Landmarks: fmt.Sprintf("%d numbers for each landmark, in %g..%g across the input", h.KeypointSize, h.Range[0], h.Range[1]),
		result.Text:      fmt.Sprintf("at each step along a line, %s of %d characters and CTC's blank", values, h.Classes-1),
		result.OBB:       "for each position, whether it is text, as " + values + "; each region becomes a rotated box",
	}[s.Task]
}
