package checkpoint

import (
	"regexp"
	"strings"
)

var (
	timmEfficientNetName = regexp.MustCompile(`^(mobilenetv2_\d+d?|tinynet_[a-e]|` +
		`(tf_)?efficientnet(_b\d|_l2|_lite\d|v2_(b\d|s|m|l|xl|rw_[tsm])))$`)
	timmMobileNetV3Name = regexp.MustCompile(`^(tf_)?mobilenetv3_(small|large)(_minimal)?_\d+d?$`)
)

// mobileNetwork is the body that timm's MobileNets and EfficientNets share.
type mobileNetwork struct {
	strides    []int // of the first block of each stage
	activation activation
	reluStages int // the first stages have ReLU, whatever the activation
	// plainShortcuts says that even a block of one plain convolution adds its input.
	plainShortcuts bool

	squeezeActivation, gate activation // of squeeze-and-excitation
	epsilon                 float64
	padding                 padding
}

func newMobileNetwork(t timmModel, usualActivation string) mobileNetwork {
	t.arguments.ignore("channel_multiplier depth_multiplier")
	n := mobileNetwork{strides: []int{1, 2, 2, 2, 1, 2, 1}, gate: sigmoid, epsilon: torchEpsilon}
	n.activation = t.arguments.activation("act_layer", usualActivation)
	n.squeezeActivation = n.activation
	if strings.HasPrefix(t.name, "tf_") { // its weights came from TensorFlow
		n.epsilon, n.padding = 1e-3, padSame
	}
	n.epsilon = t.arguments.float("bn_eps", n.epsilon)
	return n
}

// timmEfficientNet defines timm's EfficientNet, which also serves for MobileNetV2.
func timmEfficientNet(m module, t timmModel) {
	usualActivation := "silu"
	if strings.Contains(t.name, "mobilenetv2") || strings.Contains(t.name, "lite") {
		usualActivation = "relu6"
	}
	n := newMobileNetwork(t, usualActivation)
	n.plainShortcuts = true
	x := n.body(m, m.pixels(t.channels))
	x = n.activation(m, m.timmConvNorm(x, "conv_head", "bn2", conv{kernel: square(1)}, n.epsilon))
	t.finish(m.at("classifier"), m.flatten(t.poolMap(m, x)))
}

// timmMobileNetV3 defines MobileNetV3, whose last convolution comes after the pool.
func timmMobileNetV3(m module, t timmModel) {
	usualActivation, reluStages := "hard_swish", 3
	if strings.Contains(t.name, "minimal") {
		usualActivation, reluStages = "relu", 0
	}
	n := newMobileNetwork(t, usualActivation)
	n.reluStages, n.squeezeActivation, n.gate = reluStages, relu, hardSigmoid
	if strings.Contains(t.name, "small") {
		n.strides, n.reluStages = []int{2, 2, 2, 1, 2, 1}, min(reluStages, 2)
	}
	x := t.poolMap(m, n.body(m, m.pixels(t.channels)))
	x = n.activation(m, m.at("conv_head").conv(x, pointwise))
	t.finish(m.at("classifier"), m.flatten(x))
}

func (n mobileNetwork) body(m module, x value) value {
	stem := conv{kernel: square(3), stride: 2, padding: n.padding}
	x = n.activation(m, m.timmConvNorm(x, "conv_stem", "bn1", stem, n.epsilon))
	for i, stride := range n.strides {
		if i == len(n.strides)-1 && !m.has("blocks", i) {
			break // the smaller models of EfficientNetV2 have one stage less
		}
		act := n.activation
		if i < n.reluStages {
			act = relu
		}
		for _, block := range m.at("blocks", i).children() {
			y := n.block(block, x, stride, act)
			if n.plainShortcuts || !block.has("conv") {
				y = block.addIfAlike(y, x, stride)
			}
			x = y
			stride = 1
		}
	}
	return x
}

// block runs one of four kinds of block, which the names of its layers tell apart.
func (n mobileNetwork) block(m module, x value, stride int, act activation) value {
	layer := func(x value, convName, normName string, c conv) value {
		return m.timmConvNorm(x, convName, normName, c, n.epsilon)
	}
	squeeze := func(x value) value {
		if !m.has("se") {
			return x
		}
		return m.at("se").squeezeExcite(x, "conv_reduce", "conv_expand", n.squeezeActivation, n.gate)
	}
	mixing := conv{kernel: square(1)}
	strided := conv{stride: stride, padding: n.padding, grouped: true}
	switch {
	case m.has("conv"): // a plain convolution
		return act(m, layer(x, "conv", "bn1", strided))
	case m.has("conv_exp"): // a fused inverted residual
		return layer(squeeze(act(m, layer(x, "conv_exp", "bn1", strided))), "conv_pwl", "bn2", mixing)
	case m.has("conv_pwl"): // an inverted residual
		x = act(m, layer(x, "conv_pw", "bn1", mixing))
		return layer(squeeze(act(m, layer(x, "conv_dw", "bn2", strided))), "conv_pwl", "bn3", mixing)
	}
	return layer(squeeze(act(m, layer(x, "conv_dw", "bn1", strided))), "conv_pw", "bn2", mixing)
}
