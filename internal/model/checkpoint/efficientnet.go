package checkpoint

import (
	"math"
	"slices"
)

// efficientNet defines the EfficientNet of transformers.
func efficientNet(root module, c *config) {
	c.ignore("image_size width_coefficient depth_divisor out_channels squeeze_expansion_ratio num_hidden_layers")
	m := root.base("efficientnet")
	stages := len(c.counts("in_channels", 1, 32, 16, 24, 40, 80, 112, 192))
	kernels := c.counts("kernel_sizes", stages, 3, 3, 5, 3, 5, 5, 3)
	strides := c.counts("strides", stages, 1, 2, 2, 2, 1, 2, 1)
	repeats := c.counts("num_block_repeats", stages, 1, 2, 2, 3, 3, 4, 1)
	expansions := c.counts("expand_ratios", stages, 1, 6, 6, 6, 6, 6, 6)
	deepening := c.float("depth_coefficient", 3.1)
	evenlyPadded := decode(c, "depthwise_padding", []int{}, "a list of the numbers of blocks")
	act, epsilon := c.activation("hidden_act", "swish"), c.float("batch_norm_eps", 0.001)
	layer := func(m module, x value, convName, normName string, c conv) value {
		return m.at(normName).batchNorm(m.at(convName).conv(x, c), epsilon)
	}

	stem := conv{kernel: square(3), stride: 2, padding: padLessAbove}
	x := act(m, layer(m.at("embeddings"), m.pixels(c.count("num_channels", 3)), "convolution", "batchnorm", stem))
	number := 0
	for stage := range stages {
		for i := range int(math.Ceil(deepening * float64(repeats[stage]))) {
			b, input := m.at("encoder.blocks", number), x
			if expansions[stage] != 1 {
				expansion := conv{outputs: x.channels() * expansions[stage], kernel: square(1)}
				x = act(b, layer(b.at("expansion"), x, "expand_conv", "expand_bn", expansion))
			}
			depthwise := conv{outputs: x.channels(), kernel: square(kernels[stage]), padding: padSame, grouped: true}
			if i == 0 && strides[stage] != 1 {
				depthwise.stride, depthwise.padding = strides[stage], padLessAbove
				if slices.Contains(evenlyPadded, number) {
					depthwise.padding = padHalf
				}
			}
			x = act(b, layer(b.at("depthwise_conv"), x, "depthwise_conv", "depthwise_norm", depthwise))
			x = b.at("squeeze_excite").squeezeExcite(x, "reduce", "expand", act, sigmoid)
			x = layer(b.at("projection"), x, "project_conv", "project_bn", conv{kernel: square(1)})
			if i > 0 {
				x = b.add(x, input)
			}
			number++
		}
	}
	top := conv{outputs: c.count("hidden_dim", 2560), kernel: square(1)}
	x = act(m, layer(m.at("encoder"), x, "top_conv", "top_bn", top))
	pool := m.meanPool
	if c.choice("pooling_type", "mean", "max") == "max" {
		pool = m.maxPool
	}
	root.classifyOrEmbed(c, "classifier", m.flatten(pool(x)))
}
