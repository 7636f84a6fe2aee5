package layout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file reads the outputs that are one vector for each image, or a sequence of vectors.

// narrowestEmbedding is the fewest numbers that are taken for an embedding, unless a name says so.
const narrowestEmbedding = 32

var (
	classNames = []string{"logit", "prob", "class", "score", "label"}
	// imageNetWidths are ImageNet-1k's classes, with and without a background, and ImageNet-21k's.
	imageNetWidths = []int{1000, 1001, 11221, 21841, 21843}
	// landmarkCounts are the points of the usual schemes for hands, bodies and faces.
	landmarkCounts = []int{17, 21, 29, 33, 68, 98, 106, 468, 478}
)

// pointSize returns 2 or 3 if so many numbers are those of a usual scheme of landmarks, and otherwise 0.
func pointSize(values int) int {
	for _, size := range []int{3, 2} {
		if values%size == 0 && slices.Contains(landmarkCounts, values/size) {
			return size
		}
	}
	return 0
}

func (m *Model) vectorEvidence(o *Output) Evidence {
	width, last := o.count(), m.LastStep(o.Name)
	ending, span := m.Ending(o.Name), m.span(o)
	isLimited := span != [2]float64{}
	isLarge := func(other *Output) bool { return other.count() >= narrowestEmbedding || len(other.sides()) > 1 }
	softmaxes := len(slices.DeleteFunc(o.sample(), func(t trace.Term) bool { return t.Find("Softmax") == nil }))
	isScores := !isLimited && m.mayBeLogits(o) || m.isProbability(o) // and so a name may be believed
	switch {
	case m.choosesClasses(o):
		return evidence(choosesClasses)
	case width == 1 && slices.ContainsFunc(m.Outputs, isLarge): // such as the confidence that a face is there
		return Evidence{}
	case softmaxes > 0 && softmaxes < len(o.sample()):
		return evidence("its graph joins a softmax with other numbers", result.Values)
	case isLimited && softmaxes > 0 && (span[0] == 0 || !o.Float), o.Float && is(last, "Softmax", "LogSoftmax"):
		return evidence("its graph ends in a softmax", result.Classify)
	case !o.Float:
		return Evidence{}
	case o.IsNamed(preferredNames[result.Landmarks]...):
		return evidence("its output is named "+o.Name, result.Landmarks)
	case width > 0 && m.Labels == width:
		return evidence("it gives one number for each label", result.Classify)
	case isScores && o.IsNamed(classNames...) && (width != 1 || isLimited || o.IsNamed("logit")):
		return evidence("its output is named "+o.Name, result.Classify)
	case isScores && slices.Contains(imageNetWidths, width) && !m.hasUnitLength(o):
		return evidence("it gives as many numbers as ImageNet has classes", result.Classify)
	case o.IsNamed(preferredNames[result.Embed]...):
		return evidence("its output is named "+o.Name, result.Embed)
	}
	if sign := m.embeddingSign(o, ending); sign != "" && m.Labels == 0 {
		return evidence(sign, result.Embed)
	}

	e := evidence(fmt.Sprintf("nothing shows what its %d numbers are", width), result.Classify)
	e.Linear = ending.isLinear() || m.isProbability(o) || endsAsSqueezeNet(ending)
	switch {
	case pointSize(width) > 0:
		e.Tasks = []result.Task{result.Landmarks, result.Classify}
	case !e.Linear && width < narrowestEmbedding:
		return Evidence{Tasks: []result.Task{result.Values}, Why: "its graph computes its numbers with more than a layer", Arithmetic: true}
	}
	if width >= narrowestEmbedding && width%16 == 0 {
		e.Tasks = append(e.Tasks, result.Embed)
	}
	e.Tasks = append(e.Tasks, result.Values)
	return e
}

const choosesClasses = "its graph chooses the best classes itself, and so leaves out the scores of the others"

// choosesClasses says whether a vector holds the best few scores or their classes, in place of a score for each class.
func (m *Model) choosesClasses(o *Output) bool {
	ending, layer := m.Ending(o.Name), o.Trace.At(0).Source().Layer
	isBest := o.count() == 1 && is(m.LastStep(o.Name), "ReduceMax") && layer != nil && layer.Channels > 1
	return isBest || ending.Has("ArgMax", "ArgMin", "TopK") && !ending.Pools()
}

func (m *Model) hasUnitLength(o *Output) bool {
	ending := m.Ending(o.Name)
	return ending.Has("LpNormalization") || ending.Has("Div", "Mul") && m.tailHas(o.Name, "ReduceL2")
}

// embeddingSign returns what in the graph's end shows that a vector is not logits,
// or "". Logits come straight from a linear layer, or from pooling one.
func (m *Model) embeddingSign(o *Output, ending Ending) string {
	width := o.count()
	scales := ending.Has("Div", "Mul")
	switch {
	case ending.Layer == nil || width > 0 && width < narrowestEmbedding:
		return ""
	case m.hasUnitLength(o):
		return "its graph ends by scaling the vector to length 1"
	case width%16 != 0: // a designer chooses a round width, and a dataset seldom has so many classes
		return ""
	case ending.Has("BatchNormalization", "LayerNormalization", "InstanceNormalization"), scales && m.tailHas(o.Name, "Sqrt"):
		return "its graph ends in a normalisation, which logits never pass"
	case endsAsSqueezeNet(ending):
		return ""
	case ending.Has(Activations...), ending.Has("Mul") && m.tailHas(o.Name, "Sigmoid", "HardSigmoid", "Erf"):
		return "its graph ends in an activation such as a ReLU, with no linear layer after it to make logits"
	}
	return ""
}

// endsAsSqueezeNet says whether a convolution reads joined branches, and only a ReLU
// and pooling follow it. SqueezeNet is the one common classifier whose logits pass a
// ReLU. ShuffleNet's features end alike, but their branches are shuffled first.
func endsAsSqueezeNet(e Ending) bool {
	readsBranches := e.From("Conv") && e.Before().Has("Concat") && !e.Before().Has("Transpose", "Add")
	return readsBranches && e.Has("Relu") && e.Pools() && !e.Has("Concat", "Add")
}

// AlphabetKey is the entry of the metadata in which RapidOCR's files list their characters, one on each line.
const AlphabetKey = "character"

func (m *Model) sequenceEvidence(o *Output) Evidence {
	sides, size, ending := o.sides(), m.Trace.Size, m.Ending(o.Name)
	_, hasAlphabet := m.File.Meta(AlphabetKey)
	isScores := ending.Layer != nil && !ending.Has("Concat", "Sigmoid", "TopK", "LayerNormalization")
	switch {
	case !o.Float || len(sides) > 2 && o.count() > 0:
		return Evidence{}
	case o.Name == "last_hidden_state" || is(m.LastStep(o.Name), "LayerNormalization"):
		return evidence("it gives a normalised vector for each token, as a transformer's backbone does", result.Embed)
	case hasAlphabet:
		return evidence("its metadata has an alphabet", result.Text)
	case isScores && m.Labels >= 10 && sides[1] >= m.Labels && sides[1] <= m.Labels+2 && len(m.Outputs) == 1:
		return evidence("it gives a score for each character and a blank", result.Text)
	case isScores && m.Has("LSTM", "GRU"):
		return evidence("it has a recurrent layer, and gives scores at each step along a line", result.Text)
	case isScores && size.Y <= 64 && size.X >= 2*size.Y:
		return evidence("it takes a low, wide picture, and gives scores at each step along it", result.Text)
	case isScores && ending.Has("Softmax") && ending.From("MatMul") && len(m.Outputs) == 1:
		return evidence("it gives a softmax at each step", result.Text, result.Values)
	case sides[1] == 2 || sides[1] == 3:
		return evidence(fmt.Sprintf("it gives %d rows of %d numbers", sides[0], sides[1]), result.Landmarks, result.Values)
	}
	return Evidence{}
}

func (m *Model) readClasses(r *Reading) error {
	if m.choosesClasses(r.Output) {
		return errors.New(choosesClasses)
	}
	r.Form, r.Classes = post.Classes, r.Output.count()
	activation := post.Softmax
	if r.Classes == 1 { // a softmax of one logit is always 1
		activation = post.Sigmoid
	}
	m.readScores(r, activation, m.mayBeLogits(r.Output))
	return nil
}

// readValues joins the outputs, as a regressor may have one for each of its numbers.
func (m *Model) readValues(r *Reading) error {
	outputs := finished(m.candidates(func(o *Output) bool { return isList(m, o) && o.Batched == r.Output.Batched }))
	if len(outputs) > 1 {
		r.OutputName, r.Rivals = "", nil
		for _, o := range outputs {
			r.Outputs.Joined = append(r.Outputs.Joined, o.Index)
		}
	}
	return nil
}

func (m *Model) readEmbedding(r *Reading) error {
	o := r.Output
	if len(o.sides()) == 1 {
		return nil
	}
	isTokens := len(o.own()) == 2
	t := m.tableOf(o.Index)
	switch {
	case t != nil:
		r.ChannelsLast = !t.fieldsFirst
	case r.Form != post.Planes:
		r.ChannelsLast = isTokens || m.Trace.ChannelsLast
	}
	r.Form, r.Pooling = post.Features, post.MeanToken
	if isTokens && slices.ContainsFunc(m.Nodes, m.addsClassToken) {
		r.Pooling = post.FirstToken
	}
	return nil
}

// addsClassToken says whether a node puts a stored token in front of the patches'.
func (m *Model) addsClassToken(n *onnx.Node) bool {
	return n.Op == "Concat" && len(n.Inputs) > 1 && !m.IsLearned(n.Inputs[0]) && m.IsLearned(n.Inputs[len(n.Inputs)-1])
}

func (m *Model) readLandmarks(r *Reading) error {
	sides, values := r.Output.sides(), r.Output.count()
	if r.Form == post.Planes && len(r.Output.own()) == 3 {
		return nil
	}
	r.Form, r.Extra = post.Vector, values
	shape := m.Keypoints
	switch {
	case shape[0] > 0 && values > 0 && values != shape[0]*shape[1]:
		return fmt.Errorf("it gives %d numbers, and kpt_shape %v needs %d", values, shape, shape[0]*shape[1])
	case len(sides) > 1 && sides[len(sides)-1] > 3:
		return fmt.Errorf("its rows of %d numbers are not one for each landmark", sides[len(sides)-1])
	case shape[0] > 0:
		r.KeypointSize = shape[1]
	case len(sides) > 1 && sides[len(sides)-1] > 0:
		r.KeypointSize = sides[len(sides)-1]
	case pointSize(values) > 0 || values%2 == 0:
		r.KeypointSize = cmp.Or(pointSize(values), 2)
	case values%3 == 0:
		r.KeypointSize = 3
	default:
		return fmt.Errorf("its %d numbers are not two or three for each landmark", values)
	}
	return nil
}

// readSteps finds the axes of the batch and of the classes. Classes is 0 if the file does not say how many there are.
func (m *Model) readSteps(r *Reading) error {
	o, batch := r.Output, m.Trace.Batch
	r.Form = post.Steps
	shape := o.own()
	if len(o.Shape) == 3 && (o.Shape[1] == batch && o.Shape[0] != batch || m.timeComesFirst(o)) {
		r.BatchAxis, r.Unbatched = 1, false
		shape = []int{o.Shape[0], o.Shape[2]}
	}
	first, last := shape[0], shape[len(shape)-1]
	fits := func(classes int) bool { return classes >= m.Labels && classes <= m.Labels+2 }
	r.ChannelsLast = fits(last) || !fits(first)
	if source := o.Trace.At(0).Source(); source.Layer != nil && first != last {
		r.ChannelsLast = source.Layer.Channels != first
	}
	r.Classes = max(first, 0)
	if r.ChannelsLast {
		r.Classes = max(last, 0)
	}
	m.readScores(r, post.Softmax, m.mayBeLogits(r.Output))
	return nil
}

// timeComesFirst says whether an output's second axis has the name of the input's batch axis.
func (m *Model) timeComesFirst(o *Output) bool {
	input, axes := m.File.Inputs()[0].Type.Shape, m.File.Graph.Outputs[o.Index].Type.Shape
	if len(input) == 0 || len(axes) != 3 || input[0].Name == "" {
		return false
	}
	return axes[1].Name == input[0].Name && axes[0].Name != input[0].Name
}
