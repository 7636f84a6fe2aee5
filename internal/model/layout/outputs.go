package layout

import (
	"math"
	"slices"
	"strings"

	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file chooses among the outputs of a model that gives no boxes.

// maxCandidates bounds the outputs that are compared with each other.
const maxCandidates = 64

// preferredNames has, in order, the words that mark a task's output among several.
var preferredNames = map[result.Task][]string{
	result.Depth:     {"depth", "disp"},
	result.Matte:     {"alpha", "matte", "pha"},
	result.Embed:     {"image_embeds", "embed", "pooler_output", "feature", "descriptor", "last_hidden_state"},
	result.Landmarks: {"landmark", "keypoint", "heatmap"},
}

// candidate is an output with what shows its task.
type candidate struct {
	*Output
	Evidence
	height int          // of a map, or 0
	last   *onnx.Node   // the layer from which it comes
	layers []*onnx.Node // all that it depends on, if the model has several outputs
}

// candidates returns the outputs that fit and that the hints allow.
func (m *Model) candidates(fits func(*Output) bool) (all []candidate) {
	for _, o := range m.Outputs {
		if o.Shape == nil || m.Output != "" && o.Name != m.Output || !fits(o) || len(all) == maxCandidates {
			continue
		}
		c := candidate{Output: o, last: m.Ending(o.Name).Layer}
		switch plane, isMap := m.asMap(o); {
		case isMap:
			c.Evidence, c.height = m.mapEvidence(plane), max(plane.height, 1)
		case len(o.sides()) <= 1:
			c.Evidence = m.vectorEvidence(o)
		default:
			c.Evidence = m.sequenceEvidence(o)
		}
		if len(m.Outputs) > 1 {
			c.layers = slices.DeleteFunc(m.Ancestors(readsValues, o.Name), func(n *onnx.Node) bool { return !isLayer(n) })
		}
		all = append(all, c)
	}
	return all
}

func (c candidate) isSure() bool { return len(c.Tasks) == 1 }

// isNamedFor says whether the output's name marks it as that of a task.
func (c candidate) isNamedFor(task result.Task) bool {
	return c.IsNamed(preferredNames[task]...) || (task == result.Classify || task == result.Semantic) && c.IsNamed(classNames...)
}

// prefer returns the candidates that pass a test, or all of them if none does.
func prefer(all []candidate, test func(candidate) bool) []candidate {
	if !slices.ContainsFunc(all, test) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return !test(c) })
}

// finished leaves out the features from which other outputs are computed, and all maps but the largest.
func finished(all []candidate) []candidate {
	kept := prefer(all, func(c candidate) bool {
		return !slices.ContainsFunc(all, func(other candidate) bool {
			return len(other.layers) > len(c.layers) && slices.Contains(other.layers, c.last)
		})
	})
	return prefer(kept, func(c candidate) bool {
		return c.height == 0 || !slices.ContainsFunc(kept, func(other candidate) bool { return other.height > c.height })
	})
}

// choose returns a task's output, and the names of any others that would do as well.
func choose(all []candidate, task result.Task) (chosen *Output, rivals []string) {
	for _, word := range preferredNames[task] {
		all = prefer(all, func(c candidate) bool { return c.IsNamed(word) })
	}
	all = prefer(all, func(c candidate) bool { return c.isNamedFor(task) })
	all = prefer(all, func(c candidate) bool { return slices.Contains(c.Tasks, task) })
	if task == result.Embed { // features are what is wanted
		all = prefer(all, candidate.isSure)
	}
	all = prefer(finished(all), candidate.isSure)

	// An auxiliary head, which only helps training, gives the same numbers from fewer layers.
	best := slices.MaxFunc(all, func(a, b candidate) int { return len(a.layers) - len(b.layers) })
	for _, c := range all {
		a, b := c.Trace.At(0).Source(), best.Trace.At(0).Source()
		isSame := c.last == best.last && (a.Layer == nil || b.Layer == nil || a.Channel == b.Channel)
		isAuxiliary := len(c.layers) < len(best.layers) && c.count() == best.count()
		if !isSame && !isAuxiliary {
			rivals = append(rivals, c.Name)
		}
	}
	return best.Output, rivals
}

// sample returns an output's first, middle and last element.
func (o *Output) sample() []trace.Term {
	return []trace.Term{o.Trace.At(0), o.Trace.At(o.count() / 2), o.Trace.At(o.count() - 1)}
}

// span returns the values between which the graph keeps an output, or zero if it shows no limits.
func (m *Model) span(o *Output) [2]float64 {
	low, high := math.Inf(1), math.Inf(-1)
	for _, term := range o.sample() {
		if !term.IsNumber() {
			least, most := term.Bounds()
			low, high = min(low, least), max(high, most)
		}
	}
	if !(high > low) || math.IsInf(high-low, 0) {
		return [2]float64{}
	}
	if last := m.Producer(m.Source(o.Name, onlyMoves)); quantises(last) {
		coding := last.Inputs[len(last.Inputs)-2:]
		scale, zero := m.Trace.Value(coding[0]).Number(0), m.Trace.Value(coding[1]).Number(0)
		if !(scale > 0) || math.IsNaN(zero) {
			return [2]float64{}
		}
		low, high = low/scale+zero, high/scale+zero
	}
	round := func(v float64) float64 { return math.Round(v*1e4)/1e4 + 0 } // adding 0 turns -0 into 0
	return [2]float64{round(low), round(high)}
}

// quantises says whether a node gives integers, whose scale and zero point are its last two inputs.
func quantises(n *onnx.Node) bool {
	return n != nil && len(n.Inputs) >= 3 && (n.Op == "QuantizeLinear" || strings.HasPrefix(n.Op, "QLinear"))
}

// isProbability says whether the graph has already turned an output into probabilities.
func (m *Model) isProbability(o *Output) bool {
	span := m.span(o)
	if span == [2]float64{} {
		return is(m.LastStep(o.Name), "Sigmoid", "Softmax", "HardSigmoid", "Greater", "GreaterOrEqual")
	}
	return span[0] >= 0 && span[1] <= 1.001
}

// mayBeLogits says whether an output is not made from probabilities, unless it is their logarithm.
func (m *Model) mayBeLogits(o *Output) bool {
	return !m.tailHas(o.Name, "Sigmoid", "Softmax") || m.Ending(o.Name).Has("Log")
}

// readScores records whether an output is logits, and the range of scores that have been scaled, as to per cent.
func (m *Model) readScores(r *Reading, activation post.Scoring, mayBeLogits bool) {
	span := m.span(r.Output)
	r.Activation = activation
	switch {
	case m.isProbability(r.Output):
	case span != [2]float64{} && (r.Task == result.Matte || r.Output.Trace.At(0).Find("Tanh") == nil):
		r.Range = span
	case mayBeLogits:
		r.Scoring = activation
	}
}
