package checkpoint

import (
	"strings"

	"ortrun/internal/result"
)

// linear is torch.nn.Linear. Its number of outputs may be [free], which leaves it to the weights.
func (m module) linear(x value, outputs int) value { return m.linearIf(true, x, outputs) }

// linearIf is [module.linear] for a layer that has a bias only if hasBias is true.
func (m module) linearIf(hasBias bool, x value, outputs int) value {
	return m.dense(x, m.denseWeights(hasBias, outputs, x.width()))
}

// denseWeights are those of a linear layer.
type denseWeights struct {
	matrix stored  // [outputs, inputs]
	bias   *stored // nil if there is none
}

func (m module) denseWeights(hasBias bool, outputs, inputs int) denseWeights {
	w := denseWeights{matrix: m.tensor("weight", outputs, inputs)}
	if hasBias {
		w.bias = new(m.tensor("bias", w.matrix.dims[0]))
	}
	return w
}

// part returns one of several layers that are stored as one, as queries, keys and values often are.
func (w denseWeights) part(index, parts int) denseWeights {
	w.matrix = w.matrix.part(index, parts)
	if w.bias != nil {
		w.bias = new(w.bias.part(index, parts))
	}
	return w
}

func (m module) dense(x value, w denseWeights) value {
	dims := x.with(-1, w.matrix.dims[0])
	if len(dims) == 2 && w.bias != nil {
		return m.node("Gemm", dims, attrs{"transB", 1}, x, m.load(w.matrix), m.load(*w.bias))
	}
	if m.readsInPlace && w.bias != nil {
		rows := m.node("Flatten", []int{free, x.width()}, attrs{"axis", -1}, x)
		shape := m.concat(0, m.sizes(x, 0, len(dims)-1), m.ints(w.matrix.dims[0]))
		return m.node("Reshape", dims, nil, m.dense(rows, w), shape)
	}
	x = m.node("MatMul", dims, nil, x, m.transpose(m.load(w.matrix), 1, 0))
	if w.bias == nil {
		return x
	}
	return m.add(x, m.load(*w.bias))
}

// torchEpsilon is the default of PyTorch's normalisations.
const torchEpsilon = 1e-5

// layerNorm normalises along the last axis.
func (m module) layerNorm(x value, epsilon float64) value {
	scale, bias := m.weight("weight", x.width()), m.weight("bias", x.width())
	return m.node("LayerNormalization", x.dims, attrs{"axis", -1, "epsilon", epsilon}, x, scale, bias)
}

// batchNorm normalises a map by the statistics of its training.
func (m module) batchNorm(x value, epsilon float64) value {
	m.unneeded("num_batches_tracked")
	inputs := []value{x}
	for _, name := range []string{"weight", "bias", "running_mean", "running_var"} {
		inputs = append(inputs, m.weight(name, x.channels()))
	}
	return m.node("BatchNormalization", x.dims, attrs{"epsilon", epsilon}, inputs...)
}

// An activation adds the nodes of one function.
type activation func(m module, x value) value

// activations has the names that transformers and timm use.
var activations = map[string]activation{
	"gelu": gelu, "gelu_python": gelu,
	"gelu_tanh": geluTanh, "gelu_pytorch_tanh": geluTanh, "gelu_new": geluTanh, "gelu_fast": geluTanh,
	"quick_gelu": quickGELU,
	"relu":       relu,
	"relu6":      relu6,
	"silu":       silu, "swish": silu,
	"hardswish": hardSwish, "hard_swish": hardSwish,
	"tanh":   func(m module, x value) value { return m.apply("Tanh", x) },
	"linear": identity,
}

func identity(_ module, x value) value  { return x }
func relu(m module, x value) value      { return m.apply("Relu", x) }
func relu6(m module, x value) value     { return m.apply("Clip", x, m.scalar(0), m.scalar(6)) }
func sigmoid(m module, x value) value   { return m.apply("Sigmoid", x) }
func silu(m module, x value) value      { return m.mul(x, sigmoid(m, x)) }
func hardSwish(m module, x value) value { return m.apply("HardSwish", x) }
func gelu(m module, x value) value      { return m.apply("Gelu", x) }

func geluTanh(m module, x value) value {
	return m.node("Gelu", x.dims, attrs{"approximate", "tanh"}, x)
}

func quickGELU(m module, x value) value { return m.mul(x, sigmoid(m, m.mul(x, m.scalar(1.702)))) }

func hardSigmoid(m module, x value) value {
	return m.node("HardSigmoid", x.dims, attrs{"alpha", 1.0 / 6, "beta", 0.5}, x)
}

// classifies says whether a model of transformers has a head for classes.
func (m module) classifies(c *config) bool {
	if c.class() == "" {
		return m.has("classifier")
	}
	return strings.Contains(c.class(), "ForImageClassification")
}

// classify ends the graph with m as the linear layer that gives the logits.
func (m module) classify(features value, classes int) {
	m.answer(result.Classify, "logits", m.linear(features, classes))
}

// embed ends the graph with an embedding.
func (m module) embed(features value) { m.answer(result.Embed, "pooler_output", features) }

// classifyOrEmbed ends a model of transformers whose classifier, if it has one, reads its embedding.
func (m module) classifyOrEmbed(c *config, classifier string, features value) {
	if m.classifies(c) {
		m.at(classifier).classify(features, c.labels())
	} else {
		m.embed(features)
	}
}
