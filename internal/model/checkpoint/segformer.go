package checkpoint

import (
	"slices"

	"ortrun/internal/result"
)

var segFormerRenames = []rename{
	{`stages\.(\d+)\.patch_embeddings\.`, "encoder.patch_embeddings.$1."},
	{`stages\.(\d+)\.blocks\.`, "encoder.block.$1."},
	{`stages\.(\d+)\.layer_norm\.`, "encoder.layer_norm.$1."},
	{`attention\.q_proj`, "attention.self.query"},
	{`attention\.k_proj`, "attention.self.key"},
	{`attention\.v_proj`, "attention.self.value"},
	{`attention\.o_proj`, "attention.output.dense"},
	{`sequence_reduction\.sequence_reduction`, "self.sr"},
	{`sequence_reduction\.layer_norm`, "self.layer_norm"},
	{`mlp\.fc`, "mlp.dense"},
	{`layernorm_before`, "layer_norm_1"},
	{`layernorm_after`, "layer_norm_2"},
	{`linear_projections`, "linear_c"},
}

// segFormer defines SegFormer, and its encoder as a classifier.
func segFormer(root module, c *config) {
	// transformers reads none of these. Each of its LayerNorms has PyTorch's usual epsilon.
	c.ignore("layer_norm_eps image_size downsampling_rates")
	c.ignore("reshape_last_stage")
	stages := segFormerStages(root.at("segformer.encoder"), c)
	width := c.count("decoder_hidden_size", 256)
	if root.classifies(c) {
		root.at("classifier").classify(root.flatten(root.meanPool(stages[len(stages)-1])), c.labels())
		return
	}

	m := root.at("decode_head")
	finest := m.gridOf(stages[0])
	var maps []value
	for i, x := range slices.Backward(stages) {
		projection := m.at("linear_c", i, "proj")
		matrix := projection.tensor("weight", width, x.channels())
		x = projection.convolve(x, matrix.as(width, x.channels(), 1, 1), pointwise)
		if i > 0 {
			x = m.resize(x, finest, bilinear)
		}
		maps = append(maps, x)
	}
	x := m.at("linear_fuse").conv(m.concat(1, maps...), conv{outputs: width, kernel: square(1)})
	x = relu(m, m.at("batch_norm").batchNorm(x, torchEpsilon))
	root.answer(result.Semantic, "logits", m.at("classifier").conv(x, pointwise.to(c.labels())))
}

// segFormerStages returns the map after each stage.
func segFormerStages(m module, c *config) (maps []value) {
	c.ignore("mlp_ratios")
	stages := c.count("num_encoder_blocks", 4)
	widths := c.counts("hidden_sizes", stages, 32, 64, 160, 256)
	depths := c.counts("depths", stages, 2, 2, 2, 2)
	heads := c.counts("num_attention_heads", stages, 1, 2, 5, 8)
	reductions := c.counts("sr_ratios", stages, 8, 4, 2, 1)
	patches := c.counts("patch_sizes", stages, 7, 3, 3, 3)
	strides := c.counts("strides", stages, 4, 2, 2, 2)
	act := c.activation("hidden_act", "gelu")

	x := m.pixels(c.count("num_channels", 3))
	for i := range stages {
		e := m.at("patch_embeddings", i)
		x = e.at("proj").conv(x, conv{outputs: widths[i], kernel: square(patches[i]), stride: strides[i], bias: true})
		g := e.gridOf(x)
		b := block{
			attention: reducedAttention(g, heads[i], reductions[i]),
			mlp:       mixingMLP(g, act),
			norms:     [2]string{"layer_norm_1", "layer_norm_2"},
			epsilon:   torchEpsilon,
		}
		x = b.repeat(m.at("block", i), e.at("layer_norm").layerNorm(e.toTokens(x), torchEpsilon), depths[i])
		x = m.toMap(m.at("layer_norm", i).layerNorm(x, torchEpsilon), g)
		maps = append(maps, x)
	}
	return maps
}

// reducedAttention takes its keys and values from a map whose sides are smaller by a factor.
func reducedAttention(g grid, heads, factor int) sublayer {
	p := projections{query: "self.query", key: "self.key", value: "self.value", output: "output.dense"}
	return func(block module, x value) value {
		m, fewer := block.at("attention"), x
		if factor > 1 {
			fewer, _ = m.at("self.sr").patchTokens(m.toMap(x, g), x.width(), square(factor), true)
			fewer = m.at("self.layer_norm").layerNorm(fewer, torchEpsilon)
		}
		return m.multiHead(attention{heads: heads}, p, x, fewer, fewer)
	}
}

// mixingMLP has a depthwise convolution before its activation.
func mixingMLP(g grid, act activation) sublayer {
	return mlp("mlp.dense1", "mlp.dense2", free, func(block module, x value) value {
		depthwise := conv{outputs: x.width(), kernel: square(3), grouped: true, bias: true}
		return act(block, block.toTokens(block.at("mlp.dwconv.dwconv").conv(block.toMap(x, g), depthwise)))
	})
}
