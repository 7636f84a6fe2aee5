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
	Tasks []result.Task // the likeliest first; none if the output is of no known form
	Why   string
	// Mixed says that the tasks are those of several outputs.
	Mixed bool
	// Linear says that the output is one vector, which comes straight from a layer.
	Linear bool
	// Arithmetic says that it is one vector, which the graph computes with more than a layer.
	Arithmetic bool
}

func evidence(why string, tasks ...result.Task) Evidence { return Evidence{Tasks: tasks, Why: why} }

// Tasks returns what the model may be for.
func (m *Model) Tasks() Evidence {
	mayBeBoxes := func(o *Output) bool { return o.IsNamed("box") || len(o.sides()) == 2 && o.sides()[1] == 4 }
	if m.Has("NonMaxSuppression") || len(m.Outputs) > 1 && slices.ContainsFunc(m.Outputs, mayBeBoxes) {
		return Evidence{}
	}
	all := m.candidates(func(*Output) bool { return true })
	all = prefer(all, func(c candidate) bool { return c.Why != "" })
	all = prefer(all, func(c candidate) bool { return c.Tasks != nil })
	// Features keep their name beside the answer that is made from them.
	all = prefer(all, func(c candidate) bool { return c.isSure() && c.Tasks[0] != result.Embed && c.isNamedFor(c.Tasks[0]) })
	all = prefer(finished(all), func(c candidate) bool { return c.isSure() && c.isNamedFor(c.Tasks[0]) })
	if len(all) == 0 {
		return Evidence{}
	}

	// An output speaks for the model if every other may be for its task too, and is no vector of another length.
	mixed := Evidence{Why: "its outputs are of several kinds", Mixed: true}
	for _, c := range prefer(all, candidate.isSure) {
		differs := func(other candidate) bool {
			return !slices.Contains(other.Tasks, c.Tasks[0]) || other.height == 0 && !other.isSure() && other.count() != c.count()
		}
		if c.Tasks == nil || !slices.ContainsFunc(all, differs) {
			return c.Evidence
		}
	}
	for _, c := range slices.Concat(prefer(all, candidate.isSure), all) {
		for _, task := range c.Tasks {
			if !slices.Contains(mixed.Tasks, task) {
				mixed.Tasks = append(mixed.Tasks, task)
			}
		}
	}
	return mixed
}

// Reading is how the output of a model with no boxes is read.
type Reading struct {
	post.Head
	Output *Output
	Rivals []string // the names of other outputs that would do as well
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

func isList(_ *Model, o *Output) bool { return len(o.sides()) <= 2 }

func isScores(m *Model, o *Output) bool {
	return len(o.sides()) <= 1 && (o.Float || m.span(o) != [2]float64{})
}

// readers has an entry for each task that has no rows of boxes.
var readers = map[result.Task]reader{
	result.Classify:  {"a list of scores for each image", isScores, (*Model).readClasses},
	result.Values:    {"a list of numbers", isList, (*Model).readValues},
	result.Embed:     {"a vector, or a vector for each token or position", floatsOf(1, 3), (*Model).readEmbedding},
	result.Landmarks: {"a list of coordinates, or a heatmap for each landmark", floatsOf(1, 3), (*Model).readLandmarks},
	result.Text:      {"a list of scores for each step along a line", floatsOf(2, 3), (*Model).readSteps},
	result.Semantic:  {"a map of classes", mapOf(), (*Model).readSemantic},
	result.Depth:     {"a map with one channel", mapOf(1), func(*Model, *Reading) error { return nil }},
	result.Matte:     {"a map with one or two channels", mapOf(1, 2), (*Model).readMatte},
	result.Image:     {"a picture of one or three channels", mapOf(1, 3), (*Model).readPicture},
	result.OBB:       {"a map with one channel", mapOf(1), (*Model).readTextMap},
}

// ForTask reads the model for a task.
func (m *Model) ForTask(task result.Task) (*Reading, error) {
	rule := readers[task]
	outputs := m.candidates(func(o *Output) bool { return rule.fits(m, o) })
	switch {
	case len(outputs) == 0 && m.Output != "":
		return nil, fmt.Errorf("it has no output named %q that is %s", m.Output, rule.expected)
	case len(outputs) == 0:
		return nil, errors.New("none of its outputs is " + rule.expected)
	}
	chosen, rivals := choose(outputs, task)
	r := &Reading{Output: chosen, Rivals: rivals}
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
