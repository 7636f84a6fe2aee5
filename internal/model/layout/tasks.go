package layout

import (
	"errors"
	"fmt"
	"slices"

	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file reads the models that give no boxes. vectors.go and maps.go have the two
// forms that their outputs take.

// Evidence is the tasks that an output may be for.
type Evidence struct {
	Tasks  []result.Task // the likeliest first; none if the output is of no known form
	Why    string
	Output *Output
	// Linear says that the output is one vector, which comes straight from a layer.
	Linear bool
	// Arithmetic says that it is one vector, which the graph computes with more than a layer.
	Arithmetic bool
}

func evidence(why string, tasks ...result.Task) Evidence { return Evidence{Tasks: tasks, Why: why} }

// Tasks returns what the model may be for. Of several outputs the largest map counts,
// unless a name or a softmax marks another.
func (m *Model) Tasks() Evidence {
	mayBeBoxes := func(o *Output) bool { return o.IsNamed("box") || len(o.sides()) == 2 && o.sides()[1] == 4 }
	if m.Has("NonMaxSuppression") || len(m.Outputs) > 1 && slices.ContainsFunc(m.Outputs, mayBeBoxes) {
		return Evidence{}
	}
	var best Evidence
	bestRank := -1
	for _, o := range m.candidates(func(*Output) bool { return true }) {
		var e Evidence
		rank := 0
		if plane, ok := m.asMap(o); ok {
			e = m.mapEvidence(plane)
			rank = 2
		} else if len(o.sides()) <= 1 {
			e = m.vectorEvidence(o)
		} else {
			e = m.sequenceEvidence(o)
		}
		if len(e.Tasks) == 1 && e.Tasks[0] != result.Values {
			rank++
			if o.IsNamed(slices.Concat(preferredNames[e.Tasks[0]], classNames)...) || e.Tasks[0] == result.Classify {
				rank = 4
			}
			if e.Tasks[0] == result.Classify || e.Tasks[0] == result.Semantic && o.IsNamed(classNames...) {
				rank++ // its features may be an output too
			}
		}
		if e.Tasks != nil && rank > bestRank {
			best, bestRank = e, rank
			best.Output = o
		}
	}
	return best
}

// candidates returns the outputs that fit and that the hints allow, the larger maps first.
func (m *Model) candidates(fits func(*Output) bool) []*Output {
	outputs := slices.DeleteFunc(slices.Clone(m.Outputs), func(o *Output) bool {
		return o.Shape == nil || m.Output != "" && o.Name != m.Output || !fits(o)
	})
	height := func(o *Output) int {
		plane, _ := m.asMap(o)
		return plane.height
	}
	slices.SortStableFunc(outputs, func(a, b *Output) int { return height(b) - height(a) })
	return outputs
}

// preferredNames has, in order, the words that mark a task's output among several.
var preferredNames = map[result.Task][]string{
	result.Classify:  classNames,
	result.Depth:     {"depth", "disp"},
	result.Matte:     {"alpha", "matte", "pha"},
	result.Embed:     {"image_embeds", "embed", "pooler_output", "feature", "descriptor", "last_hidden_state"},
	result.Landmarks: {"landmark", "keypoint", "heatmap"},
}

// Reading is how the output of a model with no boxes is read.
type Reading struct {
	post.Head
	Output *Output
	// Activation is what the output needs if it is logits. It is Direct where that has no meaning.
	Activation post.Scoring
}

// reader has what differs by task.
type reader struct {
	expected string // describes an output that fits
	fits     func(*Model, *Output) bool
	read     func(*Model, *Reading) error
}

func mapOf(channels ...int) func(*Model, *Output) bool {
	return func(m *Model, o *Output) bool {
		plane, ok := m.asMap(o)
		return ok && (channels == nil || plane.channels < 0 || slices.Contains(channels, plane.channels))
	}
}

func floatsOf(least, most int) func(*Model, *Output) bool {
	return func(_ *Model, o *Output) bool { return o.Float && len(o.sides()) >= least && len(o.sides()) <= most }
}

// readers has an entry for each task that has no rows of boxes.
var readers = map[result.Task]reader{
	result.Classify:  {"a list of scores for each image", floatsOf(0, 1), (*Model).readClasses},
	result.Values:    {"a list of numbers", floatsOf(0, 2), (*Model).readValues},
	result.Embed:     {"a vector, or a vector for each token or position", floatsOf(1, 3), (*Model).readEmbedding},
	result.Landmarks: {"a list of coordinates, or a heatmap for each landmark", floatsOf(1, 3), (*Model).readLandmarks},
	result.Text:      {"a list of scores for each step along a line", floatsOf(2, 3), (*Model).readSteps},
	result.Semantic:  {"a map of classes", mapOf(), (*Model).readSemantic},
	result.Depth:     {"a map with one channel", mapOf(1), func(*Model, *Reading) error { return nil }},
	result.Matte:     {"a map with one or two channels", mapOf(1, 2), (*Model).readMatte},
	result.Image:     {"a picture of one or three channels", mapOf(1, 3), (*Model).readPicture},
	result.OBB:       {"a map with one channel", mapOf(1), (*Model).readTextMap},
}

// ForTask reads the model for a task. Of the outputs that fit, it takes the one with a
// telling name, or else the one that shows the task, or else the largest map or the first.
func (m *Model) ForTask(task result.Task) (*Reading, error) {
	rule := readers[task]
	outputs := m.candidates(func(o *Output) bool { return rule.fits(m, o) })
	switch {
	case len(outputs) == 0 && m.Output != "":
		return nil, fmt.Errorf("it has no output named %q that is %s", m.Output, rule.expected)
	case len(outputs) == 0:
		return nil, errors.New("none of its outputs is " + rule.expected)
	}
	chosen := outputs[0]
	if shown := m.Tasks(); slices.Contains(shown.Tasks, task) && slices.Contains(outputs, shown.Output) {
		chosen = shown.Output
	}
	for _, word := range slices.Backward(preferredNames[task]) {
		if at := slices.IndexFunc(outputs, func(o *Output) bool { return o.IsNamed(word) }); at >= 0 {
			chosen = outputs[at]
		}
	}

	r := &Reading{Output: chosen}
	r.Task, r.Form = task, post.Vector
	r.Outputs.Main = chosen.Index
	r.Unbatched = !chosen.Batched
	if plane, ok := m.asMap(chosen); ok && task != result.Text && task != result.Values {
		r.Form = post.Planes
		r.ChannelsLast = plane.channelsLast
	}
	if len(m.File.Graph.Outputs) > 1 {
		r.OutputName = chosen.Name
	}
	return r, rule.read(m, r)
}

// activate records what the output needs if it is logits, and whether the graph shows that it is.
func (r *Reading) activate(activation post.Scoring, isLogits bool) {
	r.Activation = activation
	if isLogits {
		r.Scoring = activation
	}
}
