package checkpoint

import (
	"regexp"
	"strings"
)

var timmConvNeXtName = regexp.MustCompile(
	`^convnext(v2)?_(atto|femto|pico|nano|tiny|small|base|large|xlarge|xxlarge|huge)(_ols|_hnf|_mlp)?$`)

// timmConvNeXt defines timm's ConvNeXt and ConvNeXt V2.
func timmConvNeXt(m module, t timmModel) {
	t.arguments.ignore("depths dims kernel_sizes ls_init_value head_init_scale head_hidden_size conv_mlp")
	b := convNeXtBlock{
		depthwise: "conv_dw", norm: "norm", first: "mlp.fc1", second: "mlp.fc2",
		epsilon: convNeXtEpsilon, activation: t.arguments.activation("act_layer", "gelu"),
	}
	if t.name == "convnext_xxlarge" {
		b.epsilon = 1e-5
	}
	b.epsilon = t.arguments.float("norm_eps", b.epsilon)
	if strings.HasPrefix(t.name, "convnextv2") {
		b.responseNorm = "mlp.grn"
	}
	if m.has("stages.0.blocks.0.gamma") {
		b.scale = "gamma"
	}

	x := m.pixels(t.channels)
	if strings.HasSuffix(t.name, "_ols") { // its stem has overlapping patches
		halving := conv{kernel: square(3), stride: 2, bias: true}
		x = m.at("stem.2").channelNorm(m.at("stem.1").conv(m.at("stem.0").conv(x, halving), halving), b.epsilon)
	} else {
		x = m.at("stem.1").channelNorm(m.at("stem.0").conv(x, conv{patches: true, bias: true}), b.epsilon)
	}
	for i := range 4 {
		stage := m.at("stages", i)
		if i > 0 {
			x = stage.at("downsample").halveConvNeXt(x, free, b.epsilon)
		}
		for _, block := range stage.at("blocks").children() {
			x = b.run(block, x)
		}
	}

	if strings.HasSuffix(t.name, "_hnf") { // it normalises before it pools
		x = m.flatten(t.poolMap(m, m.at("norm_pre").channelNorm(x, b.epsilon)))
	} else {
		x = m.at("head.norm").layerNorm(m.flatten(t.poolMap(m, x)), b.epsilon)
	}
	if m.has("head.pre_logits") {
		x = gelu(m, m.at("head.pre_logits.fc").linear(x, free))
	}
	t.finish(m.at("head.fc"), x)
}
