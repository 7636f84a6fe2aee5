package checkpoint

import "regexp"

var timmResNetName = regexp.MustCompile(`^(wide_resnet\d+_2|(se)?resnet\d+[cdst]?|(se)?resnext\d+[dt]?_\d+x\d+d)$`)

// timmResNet defines timm's ResNet and ResNeXt, also with a deep stem or with squeeze-and-excitation.
func timmResNet(m module, t timmModel) {
	t.arguments.ignore("layers channels cardinality base_width stem_width zero_init_last")
	act := t.arguments.activation("act_layer", "relu")
	stages := timmResNetStages(m, m.pixels(t.channels), act, t.arguments.count("output_stride", 32))
	t.finish(m.at("fc"), m.flatten(t.poolMap(m, stages[len(stages)-1])))
}

// timmResNetStages returns the map of the stem, and the one after each of the four stages.
func timmResNetStages(m module, x value, act activation, outputStride int) []value {
	if m.has("conv1.0") { // three small convolutions in place of a large one
		x = act(m, m.timmConvNorm(x, "conv1.0", "conv1.1", conv{kernel: square(3), stride: 2}, torchEpsilon))
		x = act(m, m.timmConvNorm(x, "conv1.3", "conv1.4", conv{kernel: square(3)}, torchEpsilon))
		x = act(m, m.timmConvNorm(x, "conv1.6", "bn1", conv{kernel: square(3)}, torchEpsilon))
	} else {
		x = act(m, m.timmConvNorm(x, "conv1", "bn1", conv{kernel: square(7), stride: 2}, torchEpsilon))
	}
	stages := []value{x}
	x = m.halveByMax(x)

	first := m.at("layer1.0")
	b := timmResNetBlock{bottleneck: first.has("conv3"), squeezes: first.has("se"), activation: act}
	shrinking := shrinking{stride: 4, limit: outputStride, dilation: 1}
	for stage, name := range []string{"layer1", "layer2", "layer3", "layer4"} {
		for i, block := range m.at(name).children() {
			usualStride := 1
			if i == 0 && stage > 0 {
				usualStride = 2
			}
			b.stride, b.firstDilation = shrinking.next(usualStride)
			b.dilation = shrinking.dilation
			x = b.run(block, x)
		}
		stages = append(stages, x)
	}
	return stages
}

type timmResNetBlock struct {
	bottleneck, squeezes bool
	activation           activation
	stride               int
	// A block that is dilated in place of a stride starts with the dilation of the block before it.
	firstDilation, dilation int
}

func (b timmResNetBlock) run(m module, input value) value {
	layer := func(x value, number string, c conv) value {
		return m.timmConvNorm(x, "conv"+number, "bn"+number, c, torchEpsilon)
	}
	strided := conv{kernel: square(3), stride: b.stride, dilation: b.firstDilation, grouped: b.bottleneck}
	var x value
	if b.bottleneck {
		x = b.activation(m, layer(input, "1", conv{kernel: square(1)}))
		x = b.activation(m, layer(x, "2", strided))
		x = layer(x, "3", conv{kernel: square(1)})
	} else {
		x = b.activation(m, layer(input, "1", strided))
		x = layer(x, "2", conv{kernel: square(3), dilation: b.dilation})
	}
	if b.squeezes {
		x = m.at("se").squeezeExcite(x, "fc1", "fc2", relu, sigmoid)
	}
	if b.stride != 1 || x.channels() != input.channels() {
		input = b.shortcut(m.at("downsample"), input, x.channels())
	}
	return b.activation(m, m.add(x, input))
}

func (b timmResNetBlock) shortcut(m module, x value, width int) value {
	if !m.has(2) {
		return m.timmConvNorm(x, "0", "1", conv{outputs: width, kernel: square(1), stride: b.stride}, torchEpsilon)
	}
	if b.dilation > 1 {
		refuse("the shortcut %q averages its input, and ortrun cannot do that with an output_stride below 32", m.path)
	}
	if b.stride > 1 {
		x = m.halveByMean(x)
	}
	return m.timmConvNorm(x, "1", "2", conv{outputs: width, kernel: square(1)}, torchEpsilon)
}

// timmConvNorm is a convolution and its BatchNorm, which timm keeps side by side.
func (m module) timmConvNorm(x value, convName, normName string, c conv, epsilon float64) value {
	return m.at(normName).batchNorm(m.at(convName).conv(x, c), epsilon)
}
