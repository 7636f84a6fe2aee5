package family

import (
	"fmt"
	"slices"

	"ortrun/internal/onnx"
)

// This file recognises the models that give a value for each position.

// mapOutput is an output that is read as a map.
type mapOutput struct {
	part
	channels     int  // -1 if unknown
	size         Size // -1 where free
	channelsLast bool
	unbatched    bool
}

// asMap reads an output as a map. Its layout is the one in which the map has the
// input's proportions or, where the shapes cannot tell, the one that the input has.
func (r *resolver) asMap(p part) (mapOutput, bool) {
	var layouts []mapOutput
	switch s := p.shape; {
	case len(s) == 4:
		layouts = []mapOutput{
			{part: p, channels: s[1], size: Size{s[2], s[3]}},
			{part: p, channels: s[3], size: Size{s[1], s[2]}, channelsLast: true},
		}
		if r.image.channelsLast || s[1] < 0 && s[3] > 0 {
			slices.Reverse(layouts)
		}
	case len(s) == 3:
		layouts = []mapOutput{
			{part: p, channels: s[2], size: Size{s[0], s[1]}, channelsLast: true, unbatched: true},
			{part: p, channels: s[0], size: Size{s[1], s[2]}, unbatched: true},
		}
		if r.perImage(p) && (s[0] > 0 || s[2] != 3) {
			layouts = []mapOutput{{part: p, channels: 1, size: Size{s[1], s[2]}}}
		}
	case len(s) == 2 && s[0] != 1 && r.Batch == 1:
		layouts = []mapOutput{{part: p, channels: 1, size: Size{s[0], s[1]}, unbatched: true}}
	}
	at := slices.IndexFunc(layouts, func(m mapOutput) bool { return r.hasInputShape(m.size) })
	if at < 0 {
		return mapOutput{}, false
	}
	m := layouts[at]
	if m.channels < 0 && !m.channelsLast {
		m.channels = r.lastWidth(p.name)
	}
	return m, true
}

// hasInputShape says whether a map could have the input's proportions.
func (r *resolver) hasInputShape(size Size) bool {
	in := r.image.size
	switch {
	case min(size[0], size[1]) < 0:
		return max(size[0], size[1]) < 0
	case min(size[0], size[1]) < 4:
		return false
	case min(in[0], in[1]) < 0:
		return true
	}
	across, down := float64(size[1])/float64(in[1]), float64(size[0])/float64(in[0])
	return across < 1.15*down && down < 1.15*across
}

// enlargement returns the map's height over the input's, or 0 if that is unknown.
// Where the sizes are dynamic the strides tell it, but not in a transformer, which
// may also change its resolution by reshaping.
func (r *resolver) enlargement(m mapOutput) float64 {
	if m.size[0] > 0 && r.image.size[0] > 0 {
		return float64(m.size[0]) / float64(r.image.size[0])
	}
	if stride := r.traced.Stride(m.name); stride > 0 && len(m.shape) == 4 && !r.graph.has("MatMul") {
		return 1 / stride
	}
	return 0
}

// lastWidth returns the channels of the convolution that makes a value, or -1.
func (r *resolver) lastWidth(value string) int {
	_, after := r.graph.layerBefore(value)
	if width := r.graph.channels(value); width > 0 && !anyOf(after, "DepthToSpace", "Reshape", "Concat", "Slice", "Gather", "ArgMax") {
		return width
	}
	return -1
}

// mainMap returns the first output if it is a map that no detector would give. Other
// outputs may be side outputs for training, as U2-Net and torchvision's DeepLab have.
func (r *resolver) mainMap() (mapOutput, bool) {
	outputs := r.tensorOutputs()
	if len(outputs) == 0 {
		return mapOutput{}, false
	}
	m, ok := r.asMap(outputs[0])
	scale := r.enlargement(m)
	if !ok || scale > 0 && scale < 1.0/8 { // a detector's single grid is coarser
		return mapOutput{}, false
	}
	for _, other := range outputs[1:] {
		side, isMap := r.asMap(other)
		// A detector's maps for each stride are alike too, but none is as fine as the input.
		fine := scale >= 0.5 || scale == 0 && m.channels == 1 || r.isResized(m)
		if !isMap || side.channels != m.channels || !fine {
			return mapOutput{}, false
		}
	}
	// Three free axes may as well be a detector's table.
	_, after := r.graph.layerBefore(m.name)
	if len(m.shape) < 4 && (scale == 0 || scale < 0.5) && (!anyOf(after, "Squeeze", "ArgMax", "Gather") || anyOf(after, "Concat", "TopK", "GatherElements")) {
		return mapOutput{}, false
	}
	return m, true
}

// isResized says whether a map is stretched after the last learned layer.
func (r *resolver) isResized(m mapOutput) bool {
	_, after := r.graph.layerBefore(m.name)
	return anyOf(after, "Resize", "Upsample")
}

// recogniseMap tells the kinds of map apart by their channels, their names and the
// operators that end the graph.
func (r *resolver) recogniseMap() (verdict, error) {
	if r.givesFeatureMap() {
		return verdict{}, r.ambiguous("its coarse map may be the features of a backbone, whose mean would be an embedding", "--task embed")
	}
	m, ok := r.mainMap()
	if !ok {
		return verdict{}, nil
	}
	_, after := r.graph.layerBefore(m.name)
	last := op(r.graph.lastStep(m.name))
	switch {
	case last == "ArgMax":
		return verdict{"semantic", fromGraph, "its graph chooses the best class of each position"}, nil
	case !m.float:
		return verdict{}, r.ambiguous("its map of whole numbers may be classes, a matte or a picture", "--task semantic, matte or image")
	case m.isNamed("depth", "disp") && !m.isNamed("depthwise", "depthtospace", "depth_to_space") && m.channels <= 1:
		return verdict{"depth", fromShape, "it gives a map named " + m.name}, nil
	case m.isNamed("alpha", "matte") && m.channels <= 1:
		return verdict{"matte", fromShape, "it gives a map named " + m.name}, nil
	}
	if sign := r.pictureSign(m, after); sign != "" {
		return verdict{"image", fromGraph, sign}, nil
	}
	if m.channels == 1 {
		return r.recogniseLoneMap(m, last)
	}
	return r.recogniseScoreMap(m, last)
}

// givesFeatureMap says whether the only output is a coarse map of many channels that
// ends in an activation, as a classifier's is before it is pooled.
func (r *resolver) givesFeatureMap() bool {
	outputs := r.tensorOutputs()
	if len(outputs) != 1 {
		return false
	}
	m, ok := r.asMap(outputs[0])
	scale := r.enlargement(m)
	_, after := r.graph.layerBefore(m.name)
	return ok && m.channels >= narrowestVector && scale > 0 && scale < 1.0/8 && anyOf(after, activations...)
}

// pictureSign returns what shows that a map is a new picture, or "".
func (r *resolver) pictureSign(m mapOutput, after []string) string {
	switch {
	case m.channels > 0 && m.channels != r.image.channels || anyOf(after, "Softmax", "LogSoftmax"):
		return ""
	case r.enlargement(m) >= 1.5, r.enlargement(m) == 0 && anyOf(after, "DepthToSpace"):
		return "it gives a larger picture than it takes"
	case m.isNamed("reconstruction"):
		return "it gives a picture named " + m.name
	case r.reachesOutput(m):
		return "its graph adds a learned change to the input's own pixels"
	case m.channels == 3 && anyOf(after, "Tanh", "Clip", "Min", "Max"):
		return "it gives three channels, which its graph limits to a range of colours"
	case m.channels == 3 && r.transfersStyle(m.name):
		return "it normalises each picture's features, and makes three channels with a wide convolution, as the networks for style transfer do"
	}
	return ""
}

// transfersStyle says whether an output comes straight from a convolution of 9x9 that
// follows an instance normalisation, as in the network of Johnson and others.
func (r *resolver) transfersStyle(output string) bool {
	last := r.graph.maker(output)
	if op(last) != "Conv" || len(last.Inputs) < 2 {
		return false
	}
	_, before := r.graph.layerAbove(last)
	weights := r.graph.constant(last.Inputs[1])
	return anyOf(before, "InstanceNormalization") && weights != nil && len(weights.Dims) == 4 && weights.Dims[3] == 9
}

// reachesOutput says whether the input's pixels reach a map along a path with no learned layer.
func (r *resolver) reachesOutput(m mapOutput) bool {
	return slices.ContainsFunc(r.graph.tail(m.name).steps, func(n *onnx.Node) bool { return slices.Contains(n.Inputs, r.image.name) })
}

func (r *resolver) recogniseLoneMap(m mapOutput, last string) (verdict, error) {
	switch {
	case r.hasDBHead(m):
		return verdict{"db", fromGraph, "its graph joins four scales, and makes one map of probabilities with two transposed convolutions, as a DB text detector does"}, nil
	case r.image.channels == 1:
		return verdict{}, r.ambiguous("its one channel may be a grey picture, a mask or a depth", "--task image, matte, semantic or depth")
	case last == "Sigmoid" || last == "HardSigmoid" || last == "Softmax":
		return verdict{"matte", fromGraph, "it gives one value in 0..1 for each position"}, nil
	case isOneOf(last, "Relu", "Exp", "Softplus", "Reciprocal"):
		return verdict{"depth", fromGraph, "it gives one value for each position, which cannot be negative and has no upper limit"}, nil
	}
	return verdict{}, r.ambiguous("its one value for each position may be a depth or a mask", "--task depth, matte or semantic")
}

func (r *resolver) recogniseScoreMap(m mapOutput, last string) (verdict, error) {
	semantic := func(origin, sign string) (verdict, error) {
		classes := "each class"
		if m.channels > 0 {
			classes = fmt.Sprintf("each of %d classes", m.channels)
		}
		return verdict{"semantic", origin, "it gives a score for " + classes + " at each position, " + sign}, nil
	}
	switch scale := r.enlargement(m); {
	case last == "Softmax" || last == "LogSoftmax":
		return semantic(fromGraph, "after a softmax")
	case r.named() != nil && (len(r.named()) == m.channels || m.channels < 0 && m.isNamed("logits")):
		return semantic(fromShape, "with a label for each")
	case m.isNamed("heatmap"):
		return verdict{"landmarks", fromShape, "it gives maps named " + m.name}, nil
	case last == "Concat": // the fields of a detector's grid
		return verdict{}, nil
	case m.channels == 3 && !r.isResized(m):
		return verdict{}, r.ambiguous("its three channels may be colours or classes", "--task image or semantic")
	case r.isResized(m) && last != "Sigmoid":
		return semantic(fromGraph, "which its graph enlarges")
	case scale > 0.9 && scale < 1.1 && last != "Sigmoid":
		return semantic(fromShape, "at the input's size")
	}
	return verdict{}, r.ambiguous("its channels may be the scores of classes, or a heatmap for each landmark", "--task semantic or landmarks")
}
