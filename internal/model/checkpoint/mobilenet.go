package checkpoint

// mobileNetV2Strides has the stride of each inverted residual block.
var mobileNetV2Strides = []int{2, 1, 2, 1, 1, 2, 1, 1, 1, 1, 1, 1, 2, 1, 1, 1}

// mobileNetV2 defines the MobileNetV2 of transformers.
func mobileNetV2(root module, c *config) {
	c.ignore("image_size depth_multiplier depth_divisible_by min_depth expand_ratio finegrained_output")
	m := root.base("mobilenet_v2")
	act, epsilon := c.activation("hidden_act", "relu6"), c.float("layer_norm_eps", 0.001)
	pad := padHalf
	if c.bool("tf_padding", true) {
		pad = padSame
	}
	widen := func(m module, x value) value { return act(m, m.convNorm(x, conv{kernel: square(1)}, epsilon)) }
	filterAndNarrow := func(m module, x value, stride, dilation int) value {
		depthwise := conv{kernel: square(3), stride: stride, dilation: dilation, padding: pad, grouped: true}
		x = act(m, m.at("conv_3x3").convNorm(x, depthwise, epsilon))
		return m.at("reduce_1x1").convNorm(x, conv{kernel: square(1)}, epsilon)
	}

	stem := m.at("conv_stem")
	x := m.pixels(c.count("num_channels", 3))
	x = act(stem, stem.at("first_conv").convNorm(x, conv{kernel: square(3), stride: 2, padding: pad}, epsilon))
	if !c.bool("first_layer_is_expansion", true) {
		x = widen(stem.at("expand_1x1"), x)
	}
	x = filterAndNarrow(stem, x, 1, 1)

	shrinking := shrinking{stride: 2, limit: c.count("output_stride", 32), dilation: 1}
	for i, usualStride := range mobileNetV2Strides {
		b := m.at("layer", i)
		stride, dilation := shrinking.next(usualStride)
		y := filterAndNarrow(b, widen(b.at("expand_1x1"), x), stride, dilation)
		x = b.addIfAlike(y, x, stride)
	}
	root.classifyOrEmbed(c, "classifier", m.flatten(m.meanPool(widen(m.at("conv_1x1"), x))))
}

// shrinking follows a network's total stride. Once that is at its limit, layers are dilated and not strided.
type shrinking struct{ stride, limit, dilation int }

// next returns the stride and the dilation of a layer that usually has the given stride.
func (s *shrinking) next(usualStride int) (stride, dilation int) {
	dilation = s.dilation
	if s.stride == s.limit {
		s.dilation *= usualStride
		return 1, dilation
	}
	s.stride *= usualStride
	return usualStride, dilation
}

// addIfAlike adds a block's input to its output, if the block keeps the shape.
func (m module) addIfAlike(output, input value, stride int) value {
	if stride != 1 || output.channels() != input.channels() {
		return output
	}
	return m.add(output, input)
}
