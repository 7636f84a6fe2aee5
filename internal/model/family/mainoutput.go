package family

import (
	"cmp"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
)

// This file asks questions about the one output that a family with no boxes reads.

// tensorOutputs returns the outputs that are tensors of numbers with a known rank.
func (r *resolver) tensorOutputs() (outputs []part) {
	floats := []onnx.ElemType{onnx.Float32, onnx.Float16, onnx.Float64, onnx.BFloat16}
	for i, info := range r.model.Graph.Outputs {
		shape, _ := info.Type.Sizes()
		if info.Type.Kind == onnx.KindTensor && info.Type.Elem != onnx.String && shape != nil {
			outputs = append(outputs, part{index: i, name: info.Name, shape: shape, float: slices.Contains(floats, info.Type.Elem)})
		}
	}
	return outputs
}

// chooseOutput settles which output is read: the one that the key "output" names,
// or else the one that fits and has the earliest of the preferred names, or else
// the first that fits. expected describes an output that fits, for the error.
func (r *resolver) chooseOutput(expected string, fits func(part) bool, preferred ...string) (part, error) {
	name := choose(r, "output", func(o *Overrides) string { return o.Output })
	outputs := slices.DeleteFunc(r.tensorOutputs(), func(p part) bool { return !fits(p) || name != "" && p.name != name })
	switch {
	case len(outputs) == 0 && name != "":
		return part{}, r.mismatch("it has no output named %q that is %s", name, expected)
	case len(outputs) == 0:
		return part{}, r.mismatch("none of its outputs is %s", expected)
	}
	chosen := outputs[0]
	for _, word := range slices.Backward(preferred) {
		if at := slices.IndexFunc(outputs, func(p part) bool { return p.isNamed(word) }); at >= 0 {
			chosen = outputs[at]
		}
	}
	r.Head.Outputs.Main = chosen.index
	if len(r.model.Graph.Outputs) > 1 {
		r.Head.OutputName = chosen.name
		r.origins["output"] = cmp.Or(r.origins["output"], fromShape)
	}
	return chosen, nil
}

// isNamed says whether the output's name holds any of these lower-case words. A
// name with a slash is the path of a layer, and says nothing of what it means.
func (p part) isNamed(words ...string) bool {
	name := strings.ToLower(p.name)
	return !strings.Contains(name, "/") && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// lastStep returns the node that last changed a value, looking through those that
// only move, pick or resize it.
func (g *graph) lastStep(value string) *onnx.Node {
	return g.Producer(g.Source(value, func(n *onnx.Node) bool {
		return keepsValues(n) || len(n.Inputs) > 0 && slices.Contains([]string{"Resize", "Upsample", "Slice", "Gather"}, op(n))
	}))
}

// layerBefore returns the nearest learned layer from which a value comes, and the
// operators between the two, last first. At a fork it follows the first learned input.
func (g *graph) layerBefore(value string) (layer *onnx.Node, between []string) {
	for n := g.Producer(value); n != nil; {
		if isLayer(n) && op(n) != "DynamicQuantizeLinear" {
			return n, between
		}
		between = append(between, op(n))
		next := slices.IndexFunc(n.Inputs, g.isLearned)
		if next < 0 {
			break
		}
		n = g.Producer(n.Inputs[next])
	}
	return nil, between
}

// layerAbove is layerBefore for a layer's own input. layer may be nil.
func (g *graph) layerAbove(layer *onnx.Node) (above *onnx.Node, between []string) {
	if layer == nil || len(layer.Inputs) == 0 {
		return nil, nil
	}
	return g.layerBefore(layer.Inputs[0])
}

// isProbability says whether the graph has already turned an output into probabilities.
func (g *graph) isProbability(value string) bool {
	return isOneOf(op(g.lastStep(value)), "Sigmoid", "Softmax", "HardSigmoid")
}

func isOneOf(operator string, operators ...string) bool { return slices.Contains(operators, operator) }

func anyOf(found []string, operators ...string) bool {
	return slices.ContainsFunc(found, func(operator string) bool { return isOneOf(operator, operators...) })
}

// chooseScoring settles whether the output is logits, which need the activation.
// seen is what the graph shows, and the key "logits" overrules it.
func (r *resolver) chooseScoring(seen bool, activation post.Scoring) {
	r.origins["logits"] = fromGraph
	r.Head.Scoring = post.Direct
	if *cmp.Or(choose(r, "logits", func(o *Overrides) *bool { return o.Logits }), &seen) {
		r.Head.Scoring = activation
	}
}

// byPaddle says whether Paddle2ONNX wrote the file. Its versions sign in different places.
func (r *resolver) byPaddle() bool {
	return strings.Contains(strings.ToLower(r.model.Producer+r.model.Graph.Name), "paddle")
}
