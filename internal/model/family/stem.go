package family

import (
	"math"
	"slices"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	pre "ortrun/internal/preprocess"
)

// This file reads the graph's first nodes, which may prepare the pixels themselves.

// preparation returns the nodes between the image and the first learned layers.
func (g *graph) preparation(input string) []*onnx.Node {
	return g.Descendants(func(n *onnx.Node) bool {
		return !isLayer(n) && readsValues(n) && !slices.ContainsFunc(n.Inputs, g.isLearned)
	}, input)
}

// builtIn returns the settings that leave to the graph what it does for itself:
// dividing by 255, subtracting a mean, and turning BGR to RGB.
func (g *graph) builtIn(input string) (o Overrides) {
	for _, n := range g.preparation(input) {
		if g.reversesChannels(n) {
			o.BGR = new(true)
		}
		operator := op(n)
		if !isOneOf(operator, "Add", "Sub", "Mul", "Div") || len(trace.Operands(n)) < 2 {
			continue
		}
		v := g.operandNumbers(n, 1)
		if v == nil {
			v = g.operandNumbers(n, 0)
		}
		if len(v) == 0 || len(v) > 3 {
			continue
		}
		mean := 0.0
		switch operator {
		case "Sub":
			mean = v[0]
		case "Add":
			mean = -v[0]
		}
		switch {
		case operator == "Div" && v[0] > 50, operator == "Mul" && v[0] > 0 && v[0] < 1.0/50, mean > 50 && o.Scale == 0:
			o.Scale = 1
		case operator == "Mul" && math.Abs(v[0]-255) < 0.01 && o.Scale == 0, mean > 0.2 && mean < 0.8 && len(v) == 3 && o.Scale == 0:
			o.Scale = 255
		}
	}
	if o.Scale != 0 {
		o.Mean = defaults.Mean
		o.Std = defaults.Std
	}
	return o
}

// reversesChannels says whether a node puts three channels in the opposite order.
func (g *graph) reversesChannels(n *onnx.Node) bool {
	switch {
	case n.Op == "Gather" && len(n.Inputs) == 2:
		return slices.Equal(g.numbers(n.Inputs[1]), []float64{2, 1, 0})
	case n.Op == "Slice" && len(n.Inputs) == 5:
		axes := g.numbers(n.Inputs[3])
		return slices.Equal(g.numbers(n.Inputs[4]), []float64{-1}) && len(axes) == 1 && slices.Contains([]float64{1, 3, -1, -3}, axes[0])
	case len(pieces(n)) == 3:
		joined := pieces(n)
		return g.channelOf(joined[0]) == 2 && g.channelOf(joined[1]) == 1 && g.channelOf(joined[2]) == 0
	}
	return false
}

// channelOf returns the channel that was cut out of an image to give a value, or -1.
func (g *graph) channelOf(value string) int {
	value = g.Source(value, keepsValues)
	n := g.Producer(value)
	switch {
	case op(n) == "Split":
		return slices.Index(n.Outputs, value)
	case op(n) == "Slice" && len(n.Ints("starts")) > 0:
		return int(slices.Max(n.Ints("starts")))
	case (op(n) == "Slice" || op(n) == "Gather") && len(n.Inputs) > 1 && len(g.numbers(n.Inputs[1])) > 0:
		return int(slices.Max(g.numbers(n.Inputs[1])))
	}
	return -1
}

// divides says whether the graph divides by an input's values.
func (g *graph) divides(input string) bool {
	moves := func(n *onnx.Node) bool {
		return keepsValues(n) || slices.Contains([]string{"Split", "Slice", "Gather", "Concat", "Tile"}, n.Op)
	}
	values := []string{input}
	for _, n := range g.Descendants(moves, input) {
		values = append(values, n.Outputs...)
	}
	return slices.ContainsFunc(g.Nodes, func(n *onnx.Node) bool {
		return n.Op == "Div" && len(n.Inputs) == 2 && g.isLearned(n.Inputs[0]) && slices.Contains(values, n.Inputs[1])
	})
}

// innerSize returns the fixed size to which the graph resizes its input, or zero.
func (r *resolver) innerSize() Size {
	for _, n := range r.graph.preparation(r.image.name) {
		if n.Op != "Resize" || len(n.Inputs) != 4 {
			continue
		}
		shape := r.graph.numbers(n.Inputs[3])
		if len(shape) != 4 || slices.Min(shape) < 1 || slices.Max(shape) > maxSide {
			continue
		}
		if shape[3] == float64(r.image.channels) {
			return Size{int(shape[1]), int(shape[2])}
		}
		return Size{int(shape[2]), int(shape[3])}
	}
	return Size{}
}

// stemWeights returns the shape of the first convolution's weights, or nil.
func (r *resolver) stemWeights() []int {
	at := slices.IndexFunc(r.graph.Nodes, func(n *onnx.Node) bool { return op(n) == "Conv" })
	if at < 0 {
		return nil
	}
	for _, input := range r.graph.Nodes[at].Inputs {
		if weights := r.graph.constant(input); weights != nil && len(weights.Dims) == 4 {
			return weights.Dims
		}
	}
	return nil
}

// stemWidth returns the channels of the first convolution, or 0.
func (r *resolver) stemWidth() int {
	if weights := r.stemWeights(); weights != nil {
		return weights[0]
	}
	return 0
}

// hasFocusStem says whether the first convolution takes each 2x2 block of pixels as channels, as YOLOX's does.
func (r *resolver) hasFocusStem() bool {
	weights := r.stemWeights()
	return weights != nil && weights[1] == 4*r.image.channels
}

// addDetectorDefaults adds the layers of settings that rank below the graph's own
// preprocessing, and above the family's row.
func (r *resolver) addDetectorDefaults() {
	builtIn := &r.layers[len(r.layers)-1].Overrides
	if wanted := r.family.pixels.BGR; builtIn.BGR != nil && wanted != nil && *wanted {
		builtIn.BGR = new(false) // the graph turns RGB into the BGR that its network wants
	}
	if size := r.innerSize(); size != (Size{}) && r.image.size == (Size{-1, -1}) {
		builtIn.Size = size
		builtIn.Resize = pre.Stretch
	}
	variant, _ := r.variantPixels()
	if strides := r.Head.Strides; len(strides) > 0 && r.family.pixels.Stride == 0 {
		variant.Stride = max(slices.Max(strides), defaults.Stride)
	}
	r.layers = append(r.layers, layer{Overrides: variant, origin: fromFamily})
}

// finishDetector says once what had to be assumed, and what is not read.
func (r *resolver) finishDetector() {
	if _, known := r.variantPixels(); !known && !r.scalingIsTold() {
		r.noteAssumedScaling("%s assumed (--mean, --std, --scale and --bgr set others)", r.assumedScaling())
	}
	r.noteAssumedSize()
	if r.headOverrides().AnchorsAssumed {
		r.notef(`%s marks the anchors as assumed; give the model's own in MODEL.ortrun.json, without the key "anchors_assumed"`, r.origins["head"])
	} else if r.defaultAnchors {
		r.notef(`the model's anchors are not in its file, so its makers' defaults are assumed; if it was trained with others, give them in MODEL.ortrun.json as {"head": {"anchors": [[w, h, ...], ...]}}`)
	}
	if r.origins["head"] != "" {
		return
	}
	var ignored []string
	for index, row := range r.Head.Layout {
		if len(row) == 0 {
			ignored = append(ignored, r.model.Graph.Outputs[index].Name)
		}
	}
	if len(ignored) > 0 {
		r.notef("the family %s does not read these outputs of the model: %s", r.Family, list(ignored))
	}
}
