package checkpoint

// resnet defines the ResNet of transformers.
func resnet(root module, c *config) {
	c.ignore(backboneKeys)
	m := root.base("resnet")
	stages := resnetStages(m, c, m.pixels(c.count("num_channels", 3)))
	root.classifyOrEmbed(c, "classifier.1", m.flatten(m.meanPool(stages[len(stages)-1])))
}

// resnetStages returns the map after the stem, and the one after each stage.
func resnetStages(m module, c *config, pixels value) []value {
	widths := c.counts("hidden_sizes", 1, 256, 512, 1024, 2048)
	depths := c.counts("depths", len(widths), 3, 4, 6, 3)
	bottleneck := c.choice("layer_type", "bottleneck", "basic") == "bottleneck"
	shrinksFirstStage := c.bool("downsample_in_first_stage", false)
	shrinksEarly := c.bool("downsample_in_bottleneck", false)
	act := c.activation("hidden_act", "relu")

	stem := conv{outputs: c.count("embedding_size", 64), kernel: square(7), stride: 2}
	x := m.halveByMax(act(m, m.at("embedder.embedder").convNorm(pixels, stem, torchEpsilon)))
	stages := []value{x}
	for stage, width := range widths {
		for i := range depths[stage] {
			stride := 1
			if i == 0 && (stage > 0 || shrinksFirstStage) {
				stride = 2
			}
			layers := []conv{{outputs: width, kernel: square(3), stride: stride}, {outputs: width, kernel: square(3)}}
			if bottleneck {
				layers = []conv{{kernel: square(1)}, {kernel: square(3), stride: stride}, {outputs: width, kernel: square(1)}}
			}
			if bottleneck && shrinksEarly {
				layers[0].stride, layers[1].stride = stride, 1
			}
			b := m.at("encoder.stages", stage, "layers", i)
			x = act(b, resnetBlock(b, x, layers, stride))
		}
		stages = append(stages, x)
	}
	return stages
}

// resnetBlock returns the sum of a block's layers and its shortcut.
func resnetBlock(m module, x value, layers []conv, stride int) value {
	width, shortcut := layers[len(layers)-1].outputs, x
	if stride != 1 || x.channels() != width {
		shortcut = m.at("shortcut").convNorm(x, conv{outputs: width, kernel: square(1), stride: stride}, torchEpsilon)
	}
	for i, layer := range layers {
		if i > 0 {
			x = relu(m, x) // whatever hidden_act says
		}
		x = m.at("layer", i).convNorm(x, layer, torchEpsilon)
	}
	return m.add(x, shortcut)
}

// convNorm is a convolution and its BatchNorm, as transformers names them.
func (m module) convNorm(x value, c conv, epsilon float64) value {
	return m.at("normalization").batchNorm(m.at("convolution").conv(x, c), epsilon)
}
