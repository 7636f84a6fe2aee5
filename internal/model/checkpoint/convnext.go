package checkpoint

// convNeXtEpsilon is that of every LayerNorm in a ConvNeXt of transformers but the last.
const convNeXtEpsilon = 1e-6

// convNeXt defines the ConvNeXt and ConvNeXt V2 of transformers.
func convNeXt(root module, c *config) {
	c.ignore(backboneKeys + " image_size")
	m := root.base(c.modelType())
	stages := c.count("num_stages", 4)
	widths := c.counts("hidden_sizes", stages, 96, 192, 384, 768)
	depths := c.counts("depths", stages, 3, 3, 9, 3)
	b := convNeXtBlock{
		depthwise: "dwconv", norm: "layernorm", first: "pwconv1", second: "pwconv2",
		epsilon: convNeXtEpsilon, activation: c.activation("hidden_act", "gelu"),
	}
	if c.modelType() == "convnextv2" {
		c.ignore("layer_scale_init_value")
		b.responseNorm = "grn"
	} else if c.float("layer_scale_init_value", 1e-6) > 0 {
		b.scale = "layer_scale_parameter"
	}

	stem := conv{outputs: widths[0], kernel: c.sides("patch_size", square(4)), patches: true, bias: true}
	x := m.at("embeddings.patch_embeddings").conv(m.pixels(c.count("num_channels", 3)), stem)
	x = m.at("embeddings.layernorm").channelNorm(x, b.epsilon)
	for i := range stages {
		stage := m.at("encoder.stages", i)
		if i > 0 {
			x = stage.at("downsampling_layer").halveConvNeXt(x, widths[i], b.epsilon)
		}
		for j := range depths[i] {
			x = b.run(stage.at("layers", j), x)
		}
	}
	features := m.at("layernorm").layerNorm(m.flatten(m.meanPool(x)), c.float("layer_norm_eps", 1e-12))
	root.classifyOrEmbed(c, "classifier", features)
}

// channelNorm is a LayerNorm over the channels of a map.
func (m module) channelNorm(x value, epsilon float64) value {
	return m.transpose(m.layerNorm(m.transpose(x, 0, 2, 3, 1), epsilon), 0, 3, 1, 2)
}

// halveConvNeXt is the step between two stages.
func (m module) halveConvNeXt(x value, width int, epsilon float64) value {
	x = m.at(0).channelNorm(x, epsilon)
	return m.at(1).conv(x, conv{outputs: width, kernel: square(2), patches: true, bias: true})
}

// convNeXtBlock has the names of a block's layers. Only V1 has a scale, and only V2 has a responseNorm.
type convNeXtBlock struct {
	depthwise, norm, first, second string
	scale, responseNorm            string
	epsilon                        float64
	activation                     activation
}

func (b convNeXtBlock) run(m module, input value) value {
	width := input.channels()
	x := m.at(b.depthwise).conv(input, conv{outputs: width, grouped: true, bias: true})
	x = m.at(b.norm).layerNorm(m.transpose(x, 0, 2, 3, 1), b.epsilon)
	x = b.activation(m, m.at(b.first).linearOrPointwise(x, free))
	if b.responseNorm != "" {
		x = m.at(b.responseNorm).responseNorm(x)
	}
	x = m.at(b.second).linearOrPointwise(x, width)
	if b.scale != "" {
		x = m.mul(x, m.weight(b.scale, width))
	}
	return m.add(input, m.transpose(x, 0, 3, 1, 2))
}

// linearOrPointwise is a linear layer whose weights may have been stored as those of a 1x1 convolution.
func (m module) linearOrPointwise(x value, outputs int) value {
	if m.rank("weight") != 4 {
		return m.linear(x, outputs)
	}
	matrix := m.tensor("weight", outputs, x.width(), 1, 1)
	return m.dense(x, denseWeights{matrix.as(matrix.dims[:2]...), new(m.tensor("bias", matrix.dims[0]))})
}

// responseNorm is global response normalisation, on [batch, height, width, channels]. It scales each
// channel by its Euclidean length, relative to the mean length of all channels.
func (m module) responseNorm(x value) value {
	dims := []int{x.width()}
	if m.rank("weight") == 4 {
		dims = []int{1, 1, 1, x.width()}
	}
	lengths := m.reduce("ReduceL2", x, 1, 2)
	relative := m.div(lengths, m.add(m.reduce("ReduceMean", lengths, 3), m.scalar(1e-6)))
	// weight * (x * relative) + bias + x, with only two passes over the map.
	factors := m.add(m.mul(relative, m.weight("weight", dims...)), m.scalar(1))
	return m.add(m.mul(x, factors), m.weight("bias", dims...))
}
