package layout

import (
	"fmt"
	"image"
	"math"
	"slices"

	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// This file reads the outputs that have a value for each position.

// plane is an output that is read as a map. A size is -1 if it is unknown.
type plane struct {
	*Output
	channels, height, width int
	channelsLast            bool
}

// asMap reads an output as a map, which has the input's proportions.
func (m *Model) asMap(o *Output) (plane, bool) {
	shape := o.own()
	for len(shape) > 3 && shape[0] == 1 {
		shape = shape[1:]
	}
	var readings []plane
	switch len(shape) {
	case 2:
		readings = []plane{{o, 1, shape[0], shape[1], false}}
	case 3:
		readings = []plane{{o, shape[0], shape[1], shape[2], false}, {o, shape[2], shape[0], shape[1], true}}
		t := m.tableOf(o.Index)
		if t != nil && t.fields == shape[2] && !t.fieldsFirst || t == nil && m.Trace.ChannelsLast {
			slices.Reverse(readings)
		}
	}
	for _, p := range readings {
		if m.hasInputShape(p) && p.isUpright() && !m.losesBorder(p) {
			return p, true
		}
	}
	return plane{}, false
}

func (m *Model) hasInputShape(p plane) bool {
	if min(p.height, p.width) < 0 { // three free axes may as well be a table
		isMap := len(p.own()) == 3 || m.Ending(p.Name).From("Conv") && !m.Ending(p.Name).Has("Concat", "Reshape")
		return max(p.height, p.width) < 0 && isMap
	}
	if layer := p.Trace.At(0).Source().Layer; layer != nil && layer.IsMap && layer.Grid == image.Pt(p.width, p.height) {
		return min(p.height, p.width) >= 4 // some exports resize it to the size that they were made with
	}
	across, down := float64(p.width)/float64(m.Trace.Size.X), float64(p.height)/float64(m.Trace.Size.Y)
	return min(p.height, p.width) >= 4 && across < 1.15*down && down < 1.15*across
}

// losesBorder says whether a map covers only the middle of the input, as that of the first U-Net does.
// Its convolutions have no padding, so its size is no whole multiple or share of the input's.
func (m *Model) losesBorder(p plane) bool {
	if p.width < 0 || m.Has("Pad") {
		return false
	}
	long, short := float64(max(p.width, m.Trace.Size.X)), float64(min(p.width, m.Trace.Size.X))
	ratio := math.Round(long / short)
	shrinks := func(l *trace.Layer) bool {
		isDense := is(l.Node, "Conv") && !slices.ContainsFunc(l.Node.Ints("strides"), func(stride int64) bool { return stride > 1 })
		return isDense && len(l.Input.Shape) == 4 && l.Grid.X < l.Input.Shape[3]
	}
	return math.Abs(long-ratio*short) > max(ratio, long/16) && slices.ContainsFunc(m.Trace.Layers, shrinks)
}

// isUpright says whether nothing shows that the map's rows are the picture's columns, or run backwards.
func (p plane) isUpright() bool {
	end := p.width - 1 // of the first row
	if p.channelsLast {
		end *= p.channels
	}
	left, right := p.Trace.At(0).Source(), p.Trace.At(end).Source()
	if left.Layer == nil || left.Layer != right.Layer || !left.Layer.IsMap || left.Cell == right.Cell {
		return true
	}
	return right.Cell.X > left.Cell.X && right.Cell.Y == left.Cell.Y && 2*left.Cell.Y < left.Layer.Grid.Y
}

// centre returns an element in the middle of the map's first channel.
func (p plane) centre() trace.Term {
	at := p.height/2*p.width + p.width/2
	if p.channelsLast {
		at *= p.channels
	}
	return p.Trace.At(at)
}

// enlargement returns the map's height over the input's, or 0 if that is unknown.
func (m *Model) enlargement(p plane) float64 {
	return max(float64(p.height)/float64(m.Trace.Size.Y), 0)
}

// mapEvidence tells the kinds of map apart by their channels, their names and the
// operators that end the graph.
func (m *Model) mapEvidence(p plane) Evidence {
	ending, last, scale := m.Ending(p.Name), m.LastStep(p.Name), m.enlargement(p)
	isCoarse := scale > 0 && scale < 1.0/8
	switch {
	case isCoarse && p.channels >= narrowestEmbedding && ending.Has(Activations...):
		return evidence("its coarse map may be the features of a backbone, whose mean would be an embedding", result.Embed, result.Values)
	case isCoarse:
		return Evidence{}
	case is(last, "ArgMax"):
		return evidence("its graph chooses the best class of each position", result.Semantic)
	case !p.Float:
		return evidence("its map of whole numbers may be classes, a matte or a picture", result.Semantic, result.Matte, result.Image)
	case p.IsNamed("depth", "disp") && !p.IsNamed("depthwise", "depthtospace", "depth_to_space") && p.channels <= 1:
		return evidence("it gives a map named "+p.Name, result.Depth)
	case (p.IsNamed("alpha", "matte") || p.Name == "pha") && p.channels <= 1:
		return evidence("it gives a map named "+p.Name, result.Matte)
	}
	if sign := m.pictureSign(p, ending); sign != "" {
		return evidence(sign, result.Image)
	}
	if p.channels == 1 {
		return m.loneMapEvidence(p, last)
	}

	isResized := ending.Has("Resize", "Upsample")
	semantic := func(sign string) Evidence {
		return evidence("it gives a score for each class at each position, "+sign, result.Semantic)
	}
	switch {
	case is(last, "Softmax", "LogSoftmax"):
		return semantic("after a softmax")
	case p.IsNamed("heatmap"):
		return evidence("it gives maps named "+p.Name, result.Landmarks)
	case m.Labels > 0 && (m.Labels == p.channels || p.channels < 0 && p.IsNamed("logits")):
		return semantic("with a label for each")
	case is(last, "Concat"): // the fields of a detector's grid
		return Evidence{}
	case p.channels == 3 && !isResized:
		return evidence("its three channels may be colours or classes", result.Image, result.Semantic)
	case isResized && ending.isLinear():
		return semantic("which its graph enlarges")
	case scale > 0.9 && scale < 1.1 && ending.isLinear():
		return semantic("at the input's size")
	case slices.Contains(landmarkCounts, p.channels) && !isResized:
		return evidence("its channels may be a heatmap for each landmark, or the scores of classes", result.Landmarks, result.Semantic)
	}
	return evidence("its channels may be the scores of classes, or a heatmap for each landmark", result.Semantic, result.Landmarks)
}

// pictureSign returns what shows that a map is a new picture, or "".
func (m *Model) pictureSign(p plane, ending Ending) string {
	switch {
	case p.channels > 0 && p.channels != m.Trace.Channels || ending.Has("Softmax", "LogSoftmax"):
		return ""
	case m.enlarges(p):
		return "it gives a larger picture than it takes"
	case p.IsNamed("reconstruction"):
		return "it gives a picture named " + p.Name
	case m.KeepsPixels(p.Output):
		return "its graph adds a learned change to the input's own pixels"
	case p.channels == 3 && ending.Has("Tanh", "Clip", "Min", "Max"):
		return "it gives three channels, which its graph limits to a range of colours"
	case p.channels == 3 && m.TransfersStyle(p.Output):
		return "it ends as the networks for style transfer do"
	}
	return ""
}

// enlarges says whether a map is larger than the input. Where the file hides its size, a pixel shuffle is the sign.
func (m *Model) enlarges(p plane) bool {
	return m.enlargement(p) >= 1.5 || p.height < 0 && m.Has("DepthToSpace")
}

// KeepsPixels says whether the input's pixels reach an output along a path with no layer.
func (m *Model) KeepsPixels(o *Output) bool {
	return slices.ContainsFunc(m.tail(o.Name), func(n *onnx.Node) bool { return slices.Contains(n.Inputs, m.Trace.Name) })
}

// TransfersStyle says whether an output comes straight from a convolution of 9x9 that
// follows an instance normalisation, as in the network of Johnson and others.
func (m *Model) TransfersStyle(o *Output) bool {
	first := o.Trace.At(0).Lone()
	if first == nil || first.Op != trace.Raw || len(first.Layer.Weights.Shape) != 4 {
		return false
	}
	return first.Layer.Weights.Shape[3] == 9 && m.Ending(o.Name).Before().Has("InstanceNormalization")
}

func (m *Model) loneMapEvidence(p plane, last *onnx.Node) Evidence {
	switch {
	case m.hasDBHead(p.Output):
		return evidence("it makes one map of probabilities from joined scales with two transposed convolutions, as a DB text detector does", result.OBB)
	case m.Trace.Channels == 1:
		return evidence("its one channel may be a grey picture, a mask or a depth", result.Image, result.Matte, result.Semantic, result.Depth)
	case is(last, "Sigmoid", "HardSigmoid", "Softmax"):
		return evidence("it gives one value in 0..1 for each position", result.Matte)
	case is(last, "Relu", "Exp", "Softplus", "Reciprocal"):
		return evidence("it gives one value for each position, which cannot be negative and has no upper limit", result.Depth)
	}
	return evidence("its one value for each position may be a mask or a depth", result.Matte, result.Depth, result.Semantic)
}

// hasDBHead says whether a map comes from a sigmoid after two transposed convolutions,
// which follow one convolution of joined scales. In PaddleOCR's server models, that
// sigmoid is averaged with a second one.
func (m *Model) hasDBHead(o *Output) bool {
	return slices.ContainsFunc(m.tail(o.Name), func(n *onnx.Node) bool {
		if !is(n, "Sigmoid") || len(n.Inputs) == 0 {
			return false
		}
		last := m.Ending(n.Inputs[0])
		second := last.Before()
		first := second.Before()
		return last.From("ConvTranspose") && second.From("ConvTranspose") && !second.Has("Concat") && first.From("Conv") && first.Before().Has("Concat")
	})
}

func (m *Model) readSemantic(r *Reading) error {
	p, _ := m.asMap(r.Output)
	last := m.LastStep(p.Name)
	switch {
	case p.channels <= 1 && is(last, "Greater"):
		r.Form, r.Classes, r.Independent = post.ClassIDs, 1, true
	case p.channels <= 1 && (!p.Float && m.span(p.Output) == [2]float64{} || m.Ending(p.Name).Has("ArgMax") && p.centre().IsNumber()):
		r.Form = post.ClassIDs
		scores := m.Ending(p.Name).Layer
		if at := slices.IndexFunc(m.Trace.Layers, func(l *trace.Layer) bool { return l.Node == scores }); at >= 0 && is(last, "ArgMax") {
			r.Classes = m.Trace.Layers[at].Channels
		}
	case p.channels > 1<<16-2:
		return fmt.Errorf("its map has %d channels", p.channels)
	default:
		r.Classes = max(p.channels, 0)
		hasSigmoids := m.span(p.Output) != [2]float64{} && p.centre().Find("Sigmoid") != nil
		r.Independent = p.channels == 1 || hasSigmoids || is(last, "Sigmoid", "HardSigmoid", "Greater")
		m.readScores(r, post.Sigmoid, true)
	}
	return nil
}

func (m *Model) readMatte(r *Reading) error {
	ending := m.Ending(r.Output.Name)
	m.readScores(r, post.Sigmoid, r.Output.Float && ending.Layer != nil && ending.isLinear())
	return nil
}

func (m *Model) readTextMap(r *Reading) error {
	r.Form, r.Classes = post.TextMap, 1
	m.readScores(r, post.Sigmoid, !m.tailHas(r.Output.Name, "Sigmoid"))
	return nil
}

// readPicture leaves the Range zero unless the graph's end shows the values of black and white.
func (m *Model) readPicture(r *Reading) error {
	p, _ := m.asMap(r.Output)
	r.Luma = m.Trace.Channels == 1 && p.channels != 3
	r.Enlarges = m.enlarges(p)
	scalesTo255 := slices.ContainsFunc(p.centre().Parts, func(part trace.Part) bool { return part.Factor > 100 })
	switch span := m.span(p.Output); {
	case !p.Float || scalesTo255 || m.clipsTo255(p.Output) || m.TransfersStyle(p.Output):
		r.Range = [2]float64{0, 255}
	case span[0] < -0.5 && span[1] < 2:
		r.Range = [2]float64{-1, 1}
	case span[1] > 0 && span[1] < 2:
		r.Range = [2]float64{0, 1}
	}
	return nil
}

func (m *Model) clipsTo255(o *Output) bool {
	return slices.ContainsFunc(m.tail(o.Name), func(n *onnx.Node) bool {
		return is(n, "Clip", "Min") && len(n.Inputs) > 1 && m.Trace.Value(n.Inputs[len(n.Inputs)-1]).Number(0) == 255
	})
}
