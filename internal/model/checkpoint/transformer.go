package checkpoint

import (
	"math"
)

// This file has the blocks that all transformers share. They work on tokens, which are [batch, tokens, width].

// attention is multi-head attention, after the layers that give its queries, keys and values.
type attention struct {
	heads int
	// mask, if it has a name, is added to the scores, which are [batch, heads, queries, keys].
	// It is 0 where a query may see a key, and [hidden] elsewhere.
	mask value
	// rotate, if set, changes the queries and the keys, which are [batch, heads, tokens, width of a head].
	rotate func(m module, x value) value
}

// hidden is the score of a key that a query may not see.
const hidden = -math.MaxFloat32

// paddingMask turns [batch, keys], which is 1 for a real token and 0 for padding, into an attention's mask.
func (m module) paddingMask(isReal value) value {
	mask := m.mul(m.sub(m.scalar(1), isReal), m.scalar(hidden))
	return m.reshape(mask, 1, 1, isReal.width())
}

func (m module) attend(a attention, queries, keys, values value) value {
	width := queries.width()
	if width%a.heads != 0 {
		refuse("the width of %q is %d, which cannot be shared among %d heads", m.path, width, a.heads)
	}
	headWidth := width / a.heads
	split := func(x value, order ...int) value {
		return m.transpose(m.reshape(x, x.dims[1], a.heads, headWidth), order...)
	}
	q := split(queries, 0, 2, 1, 3)
	k := split(keys, 0, 2, 3, 1)
	if a.rotate != nil {
		q = a.rotate(m, q)
		k = m.transpose(a.rotate(m, split(keys, 0, 2, 1, 3)), 0, 1, 3, 2)
	}
	scores := m.node("MatMul", q.with(-1, k.width()), nil, q, k)
	scores = m.mul(scores, m.scalar(1/math.Sqrt(float64(headWidth))))
	if a.mask.name != "" {
		scores = m.add(scores, a.mask)
	}
	shares := m.node("Softmax", scores.dims, attrs{"axis", -1}, scores)
	mixed := m.node("MatMul", q.dims, nil, shares, split(values, 0, 2, 1, 3))
	return m.reshape(m.transpose(mixed, 0, 2, 1, 3), queries.dims[1], width)
}

// projections names the four linear layers of an attention.
type projections struct {
	query, key, value, output string
	// noBias says which of them lack a bias, in the same order.
	noBias [4]bool
}

// The names that transformers gives to those layers.
var (
	bertProjections = projections{
		query: "attention.query", key: "attention.key", value: "attention.value", output: "output.dense",
	}
	bartProjections = projections{query: "q_proj", key: "k_proj", value: "v_proj", output: "out_proj"}
)

// withBias returns p for a config's qkv_bias.
func (p projections) withBias(qkv bool) projections {
	p.noBias = [4]bool{!qkv, !qkv, !qkv, false}
	return p
}

// multiHead is a whole attention layer. Self-attention passes the same tokens three times.
func (m module) multiHead(a attention, p projections, queries, keys, values value) value {
	width := queries.width()
	queries = m.at(p.query).linearIf(!p.noBias[0], queries, width)
	keys = m.at(p.key).linearIf(!p.noBias[1], keys, width)
	values = m.at(p.value).linearIf(!p.noBias[2], values, width)
	return m.at(p.output).linearIf(!p.noBias[3], m.attend(a, queries, keys, values), width)
}

// A sublayer is the attention or the MLP of a block. It gets the block's own module.
type sublayer func(block module, x value) value

// selfAttention is the sublayer whose linear layers are in the module of that name.
func selfAttention(name string, a attention, p projections) sublayer {
	return func(block module, x value) value { return block.at(name).multiHead(a, p, x, x, x) }
}

// mlp is the sublayer with two linear layers, and an activation between them. inner may be [free].
func mlp(first, second string, inner int, act activation) sublayer {
	return func(block module, x value) value {
		return block.at(second).linear(act(block, block.at(first).linear(x, inner)), x.width())
	}
}

// gatedMLP is an MLP whose activation multiplies a second layer's output, as in SwiGLU.
func (m module) gatedMLP(x value, gate, up, down denseWeights, act activation) value {
	return m.dense(m.mul(act(m, m.dense(x, gate)), m.dense(x, up)), down)
}

// packedSwiGLU is the sublayer whose first linear layer holds the gate and then the other half.
func packedSwiGLU(first, second string) sublayer {
	return func(block module, x value) value {
		both := block.at(first).denseWeights(true, free, x.width())
		gate, up := both.part(0, 2), both.part(1, 2)
		down := block.at(second).denseWeights(true, x.width(), up.matrix.dims[0])
		return block.gatedMLP(x, gate, up, down, silu)
	}
}

// block is a transformer's block that normalises before each sublayer, as ViT's does.
type block struct {
	attention, mlp sublayer
	norms          [2]string
	epsilon        float64
	scales         [2]string // the tensors of LayerScale, or "" if there are none
}

func (b block) run(m module, x value) value {
	for i, layer := range []sublayer{b.attention, b.mlp} {
		change := layer(m, m.at(b.norms[i]).layerNorm(x, b.epsilon))
		if b.scales[i] != "" {
			change = m.mul(change, m.weight(b.scales[i], x.width()))
		}
		x = m.add(change, x)
	}
	return x
}

// repeat runs the blocks 0 to depth-1 of a list.
func (b block) repeat(list module, x value, depth int) value {
	for i := range depth {
		x = b.run(list.at(i), x)
	}
	return x
}

// patchTokens cuts pictures into patches, and makes a token of each. The zero patch is the weights' own.
func (m module) patchTokens(pixels value, width int, patch sides, hasBias bool) (value, grid) {
	x := m.conv(pixels, conv{outputs: width, kernel: patch, patches: true, bias: hasBias})
	return m.toTokens(x), m.gridOf(x)
}

// prepend puts learned tokens, such as the class token, before those of each image.
func (m module) prepend(x value, learned ...value) value {
	var parts []value
	for _, tokens := range learned {
		parts = append(parts, m.forEach(tokens, x))
	}
	return m.concat(1, append(parts, x)...)
}

// resizePositions fits position embeddings to another grid. They were learned for the patches of the
// grid from, with some other tokens before those, and perhaps some after.
func (m module) resizePositions(positions value, before int, from sides, to grid, mode attrs) value {
	if to.sides == from {
		return positions
	}
	end := before + from.area()
	patches := m.toMap(m.slice(positions, 1, before, end), m.fixedGrid(from))
	var parts []value
	if before > 0 {
		parts = append(parts, m.slice(positions, 1, 0, before))
	}
	parts = append(parts, m.toTokens(m.resize(patches, to, mode)))
	if end < positions.dims[1] {
		parts = append(parts, m.slice(positions, 1, end, toEnd))
	}
	return m.concat(1, parts...)
}

// meanToken returns the mean of each image's tokens, from the first one given.
func (m module) meanToken(x value, first int) value {
	if first > 0 {
		x = m.slice(x, 1, first, toEnd)
	}
	return m.node("ReduceMean", []int{x.dims[0], x.width()}, attrs{"keepdims", 0}, x, m.ints(1))
}

// attentionPool sums up tokens in one vector. A learned query attends to them, and an MLP follows.
type attentionPool struct {
	probe                     value // [1, 1, width]
	query, key, value, output denseWeights
	heads                     int
	norm                      string
	epsilon                   float64
	mlp                       sublayer
}

func (p attentionPool) run(m module, x value) value {
	query := m.dense(m.forEach(p.probe, x), p.query)
	x = m.dense(m.attend(attention{heads: p.heads}, query, m.dense(x, p.key), m.dense(x, p.value)), p.output)
	x = m.add(x, p.mlp(m, m.at(p.norm).layerNorm(x, p.epsilon)))
	return m.pick(x, 0)
}
