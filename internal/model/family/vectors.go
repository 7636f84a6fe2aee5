package family

import (
	"cmp"
	"fmt"
	"slices"

	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
)

// This file tells classifiers, embedders and landmark models apart. All three give
// one list of numbers for each image.

// plainVector is the evidence for a classifier that shows no sign of being one.
const plainVector = "it gives one list of scores for each image"

// narrowestVector is the fewest numbers that are taken for anything but classes,
// unless a name says so.
const narrowestVector = 32

var (
	// imageNetWidths are ImageNet-1k's classes, with and without a background, and ImageNet-21k's.
	imageNetWidths = []int{1000, 1001, 11221, 21841, 21843}
	// landmarkCounts are the points of the usual schemes for hands, bodies and faces.
	landmarkCounts = []int{17, 21, 29, 33, 68, 98, 106, 468, 478}

	// embeddingNames are in order of preference: transformers gives several of them at once.
	embeddingNames = []string{"image_embeds", "embed", "pooler_output", "feature", "descriptor", "last_hidden_state"}
	landmarkNames  = []string{"landmark", "keypoint"}

	activations = []string{"Relu", "PRelu", "LeakyRelu", "Clip", "HardSwish", "Tanh", "Gelu"}
	pools       = []string{"GlobalAveragePool", "GlobalMaxPool", "AveragePool", "ReduceMean"}
)

// isVector says whether an output is [batch, n], perhaps with trailing axes of 1.
func (p part) isVector() bool {
	return len(p.shape) == 2 || len(p.shape) == 4 && p.shape[2] == 1 && p.shape[3] == 1
}

// isRound says whether a width is one that a network's designer would choose. The
// number of classes in a dataset seldom is.
func isRound(width int) bool { return width >= narrowestVector && width%16 == 0 }

// recogniseVector is for a model whose only output is one vector for each image.
// Evidence for a classifier comes first, since that is the commonest by far.
func (r *resolver) recogniseVector() verdict {
	v, ok := r.onlyVector()
	if !ok || v.shape[0] > 0 && !r.perImage(v) {
		return verdict{}
	}
	width := v.shape[1]
	classifier := func(sign string) verdict { return verdict{"classifier", fromShape, plainVector + ", " + sign} }
	lastOp := op(r.graph.maker(v.name))
	mayBePoints := width%2 == 0 && slices.Contains(landmarkCounts, width/2) // a sigmoid also keeps coordinates in 0..1
	switch {
	case isOneOf(lastOp, "Softmax", "LogSoftmax"), lastOp == "Sigmoid" && !mayBePoints && !v.isNamed(landmarkNames...):
		return classifier("and its graph turns them into probabilities")
	case width > 0 && len(r.named()) == width:
		return classifier("with a label for each")
	case v.isNamed("logit", "prob", "class", "score"):
		return classifier("and its output is named " + v.name)
	case v.isNamed(embeddingNames...) && width != 1000:
		return verdict{"embedder", fromShape, "its output is named " + v.name}
	case v.isNamed(landmarkNames...):
		return verdict{"landmarks", fromShape, "its output is named " + v.name}
	case slices.Contains(imageNetWidths, width):
		return classifier("as many as ImageNet has classes")
	}
	if sign := r.embeddingSign(v); sign != "" && !r.stated("labels") {
		return verdict{"embedder", fromGraph, sign}
	}
	last, _ := r.graph.layerBefore(v.name)
	_, before := r.graph.layerAbove(last)
	if mayBePoints && width >= 2*68 && anyOf(before, "Concat") && r.takesFace() && r.named() == nil {
		return verdict{"landmarks", fromGraph, fmt.Sprintf("it takes a face crop, and gives two numbers for each of %d points from features of several scales, as PFLD does", width/2)}
	}
	return verdict{"classifier", fromShape, plainVector}
}

// embeddingSign returns what in the graph's end shows that a vector is not logits,
// or "". Logits come straight from a linear layer, or from pooling one.
func (r *resolver) embeddingSign(v part) string {
	last, after := r.graph.layerBefore(v.name)
	_, before := r.graph.layerAbove(last)
	tail := r.graph.tail(v.name)
	width := v.shape[1]
	switch {
	case last == nil || width >= 0 && width < narrowestVector:
		return ""
	case anyOf(after, "LpNormalization") || isOneOf(op(r.graph.maker(v.name)), "Div", "Mul") && tail.uses("ReduceL2") != nil:
		return "its graph ends by scaling the vector to length 1"
	case width >= 0 && !isRound(width):
		return ""
	case anyOf(after, "BatchNormalization", "LayerNormalization", "InstanceNormalization"), anyOf(after, "Div", "Mul") && tail.uses("Sqrt") != nil:
		return "its graph ends in a normalisation, which logits never pass"
	case endsAsSqueezeNet(last, before, after):
		return ""
	case anyOf(after, activations...), anyOf(after, "Mul") && slices.ContainsFunc(tail.steps, isGate):
		return "its graph ends in an activation such as a ReLU, with no linear layer after it to make logits"
	case r.takesFace() && width > 0 && !anyOf(slices.Concat(before, after), pools...) && r.hasLinearNeck(last):
		return "it takes a face crop, and ends in a linear layer with no pooling or activation before it, as ArcFace and MobileFaceNet do"
	}
	return ""
}

// isGate says whether a node is the half of a SiLU, hard swish or GELU by which its
// input is multiplied.
func isGate(n *onnx.Node) bool { return isOneOf(op(n), "Sigmoid", "HardSigmoid", "Erf") }

// endsAsSqueezeNet says whether a convolution reads joined branches, and only a ReLU
// and pooling follow it. SqueezeNet is the one common classifier whose logits pass a
// ReLU. ShuffleNet's features end alike, but their branches are shuffled first.
func endsAsSqueezeNet(last *onnx.Node, before, after []string) bool {
	return op(last) == "Conv" && anyOf(before, "Concat") && !anyOf(before, "Transpose", "Add") &&
		anyOf(after, "Relu") && anyOf(after, pools...) && !anyOf(after, "Concat", "Add")
}

// hasLinearNeck says whether a layer reads the one before it with no activation
// between them. In a classifier, one would make the other redundant.
func (r *resolver) hasLinearNeck(layer *onnx.Node) bool {
	above, between := r.graph.layerAbove(layer)
	return above != nil && !anyOf(between, activations...) && !anyOf(between, "Sigmoid", "HardSigmoid", "Erf", "MaxPool")
}

// takesFace says whether the input has the size of ArcFace's or SphereFace's aligned faces.
func (r *resolver) takesFace() bool {
	return r.image.size == Size{112, 112} || r.image.size == Size{112, 96}
}

// recogniseFeatures is for a model that gives a vector for each token, or several
// outputs of which one is an embedding, as the exports of transformers do.
func (r *resolver) recogniseFeatures() verdict {
	outputs := r.tensorOutputs()
	if len(outputs) == 0 || slices.ContainsFunc(outputs, func(p part) bool { return p.isNamed("logit", "box", "score") }) {
		return verdict{}
	}
	for _, p := range slices.Backward(outputs) { // the pooled vector comes after the tokens
		exact := slices.Contains([]string{"image_embeds", "pooler_output", "last_hidden_state"}, p.name)
		if p.float && (exact || p.isVector() && p.isNamed("embed")) {
			return verdict{"embedder", fromShape, "it has an output named " + p.name}
		}
	}
	if p := outputs[0]; len(outputs) == 1 && len(p.shape) == 3 && op(r.graph.maker(p.name)) == "LayerNormalization" {
		return verdict{"embedder", fromGraph, "it gives a normalised vector for each token, as a vision transformer's backbone does"}
	}
	return verdict{}
}

func (r *resolver) layOutEmbedding() error {
	p, err := r.chooseOutput("a vector, or a vector for each token or position", func(p part) bool {
		return p.float && len(p.shape) >= 1 && len(p.shape) <= 4
	}, embeddingNames...)
	if err != nil {
		return err
	}
	h := &r.Head
	h.Unbatched = len(p.shape) == 1
	if p.isVector() || h.Unbatched {
		if r.graph.isProbability(p.name) {
			r.notef("the model's output is probabilities, which make a poor embedding; export the layer before its classifier")
		}
		return nil
	}
	h.Form = post.Features
	h.ChannelsLast = len(p.shape) == 3 || r.image.channelsLast || op(r.graph.maker(p.name)) == "LayerNormalization" && !r.graph.tail(p.name).endsIn("Transpose")
	seen := post.MeanToken
	if len(p.shape) == 3 && r.hasClassToken() {
		seen = post.FirstToken
	}
	r.origins["pooling"] = fromGraph
	h.Pooling = cmp.Or(choose(r, "pooling", func(o *Overrides) post.Pooling { return o.Pooling }), seen)
	return nil
}

// hasClassToken says whether the graph puts a stored token in front of the patches'.
func (r *resolver) hasClassToken() bool {
	return slices.ContainsFunc(r.graph.Nodes, func(n *onnx.Node) bool {
		joined := pieces(n)
		return len(joined) > 1 && !r.graph.isLearned(joined[0]) && r.graph.isLearned(joined[len(joined)-1])
	})
}

// embedderPixels gives a face model the scaling that InsightFace's models have.
func (r *resolver) embedderPixels() Overrides {
	if r.scalingIsTold() || !r.takesFace() {
		return Overrides{}
	}
	return Overrides{Mean: &half, Std: &half}
}

func (s *Spec) embeddingAxes() string {
	switch {
	case s.Head.Form == post.Vector:
		return "[image, value]: the embedding, which infer reports as it is"
	case s.Head.Pooling == post.FirstToken:
		return "[image, token, value]: infer reports the first token, the class token, as the embedding"
	}
	return "a vector for each token or position; infer reports their mean as the embedding"
}

func (r *resolver) layOutLandmarks() error {
	p, err := r.chooseOutput("a list of coordinates, or a heatmap for each landmark", func(p part) bool {
		return p.float && len(p.shape) >= 2 && len(p.shape) <= 4
	}, landmarkNames...)
	if err != nil {
		return err
	}
	h := &r.Head
	if m, ok := r.asMap(p); ok && len(p.shape) == 4 {
		h.Form, h.ChannelsLast = post.Planes, m.channelsLast
		return nil
	}
	values := 1
	for _, side := range p.shape[1:] {
		values *= max(side, 0)
	}
	h.Range = choose(r, "output_range", func(o *Overrides) [2]float64 { return o.OutputRange })
	h.Extra = values
	shape := choose(r, "kpt_shape", func(o *Overrides) [2]int { return o.Keypoints })
	switch {
	case shape[0] > 0 && values > 0 && values != shape[0]*shape[1]:
		return r.mismatch("it gives %d numbers, and kpt_shape %v needs %d", values, shape, shape[0]*shape[1])
	case shape[0] > 0:
		h.KeypointSize = shape[1]
	case len(p.shape) > 2 && p.shape[len(p.shape)-1] == 3, values%3 == 0 && (values%2 != 0 || slices.Contains(landmarkCounts, values/3)):
		h.KeypointSize = 3
	case values%2 == 0:
		h.KeypointSize = 2
	default:
		return r.mismatch("its %d numbers are not two or three for each landmark", values)
	}
	return nil
}

// landmarkPixels follows MMPose and HRNet for a model that gives heatmaps.
func (r *resolver) landmarkPixels() Overrides {
	if r.Head.Form != post.Planes {
		return Overrides{}
	}
	return r.pyTorchPixels()
}

func (s *Spec) landmarkAxes() string {
	h := &s.Head
	if h.Form == post.Planes {
		return s.mapAxes("landmark") + ": a heatmap for each landmark, whose peak is its place"
	}
	unit := "in 0..1 of the input, or in its pixels if any is above 4"
	if h.Range != [2]float64{} {
		unit = fmt.Sprintf("in %g..%g across the input", h.Range[0], h.Range[1])
	}
	fields := map[int]string{2: "x and y", 3: "x, y and a third value that is not reported"}[h.KeypointSize]
	return fmt.Sprintf("[image, value]: %s for each of %d landmarks, %s", fields, h.Extra/h.KeypointSize, unit)
}

func (r *resolver) layOutValues() error {
	_, err := r.chooseOutput("a list of numbers", func(p part) bool { return len(p.shape) >= 2 })
	return err
}
