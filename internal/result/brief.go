package result

import (
	"fmt"
	"strings"
)

// briefs has the function that puts each task's answer in a few words.
var briefs = map[Task]func(*Record) string{
	Detect:    briefDetections,
	Segment:   briefDetections,
	Pose:      briefDetections,
	OBB:       briefDetections,
	Classify:  briefClasses,
	Semantic:  briefAreas,
	Depth:     func(r *Record) string { return fmt.Sprintf("depth %.3g", r.Map.Mean) },
	Matte:     func(r *Record) string { return fmt.Sprintf("subject %.0f%%", 100*r.Map.Mean) },
	Image:     func(r *Record) string { return fmt.Sprintf("%dx%d", r.Output.Width, r.Output.Height) },
	Embed:     func(r *Record) string { return fmt.Sprintf("%d values", len(r.Embedding)) },
	Text:      func(r *Record) string { return r.Text.Text },
	Landmarks: func(r *Record) string { return fmt.Sprintf("%d landmarks", len(r.Keypoints)) },
	Values:    briefValues,
}

// Brief puts the record's answer in a few words, for a place with no room for all
// of it. It may hold any character that a label or a text does.
func (r *Record) Brief() string {
	if brief := briefs[r.Kind()]; brief != nil && r.Error == "" {
		return brief(r)
	}
	return "error: " + r.Error
}

const nothing = "nothing found"

func briefDetections(r *Record) string {
	if len(r.Detections) == 0 {
		return nothing
	}
	best := r.Detections[0].brief()
	if others := len(r.Detections) - 1; others > 0 {
		return fmt.Sprintf("%s and %d more", best, others)
	}
	return best
}

func briefClasses(r *Record) string {
	if len(r.Classes) == 0 {
		return nothing
	}
	return r.Classes[0].brief()
}

func briefAreas(r *Record) string {
	if len(r.Areas) == 0 {
		return nothing
	}
	return fmt.Sprintf("%s %.0f%%", r.Areas[0].Name, 100*r.Areas[0].Share)
}

func briefValues(r *Record) string {
	const shown = 6
	var words []string
	for _, v := range r.Values[:min(len(r.Values), shown)] {
		words = append(words, fmt.Sprintf("%.4g", v))
	}
	if len(r.Values) > shown {
		words = append(words, "...")
	}
	return strings.Join(words, " ")
}

func (l Label) brief() string { return fmt.Sprintf("%s %.2f", l.Name, l.Confidence) }
