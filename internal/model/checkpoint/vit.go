package checkpoint

import "ortrun/internal/result"

var attentionRenames = []rename{
	{`attention\.q_proj`, "attention.attention.query"},
	{`attention\.k_proj`, "attention.attention.key"},
	{`attention\.v_proj`, "attention.attention.value"},
	{`attention\.o_proj`, "attention.output.dense"},
}

var vitRenames = append([]rename{
	{`^(vit\.|deit\.)?layers\.`, "${1}encoder.layer."},
	{`mlp\.fc1`, "intermediate.dense"},
	{`mlp\.fc2`, "output.dense"},
}, attentionRenames...)

// vit defines ViT, and DeiT, which has a second learned token for distillation.
func vit(root module, c *config) {
	c.ignore("encoder_stride") // for masked image modelling
	m := root.base(c.modelType())
	width := c.count("hidden_size", 768)
	pixels := m.pixelsOfSize(c.count("num_channels", 3), c.sides("image_size", square(224)))

	e := m.at("embeddings")
	e.unneeded("mask_token")
	x, _ := e.at("patch_embeddings.projection").patchTokens(pixels, width, c.sides("patch_size", square(16)), true)
	learned := []value{e.weight("cls_token", 1, 1, width)}
	if c.modelType() == "deit" {
		learned = append(learned, e.weight("distillation_token", 1, 1, width))
	}
	x = e.prepend(x, learned...)
	x = e.add(x, e.weight("position_embeddings", 1, x.dims[1], width))

	b := vitBlock(c, width)
	x = b.repeat(m.at("encoder.layer"), x, c.count("num_hidden_layers", 12))
	x = m.at("layernorm").layerNorm(x, b.epsilon)

	features := m.pick(x, 0)
	poolerWidth := c.count("pooler_output_size", width)
	poolerActivation := c.activation("pooler_act", "tanh")
	switch {
	case c.class() == "DeiTForImageClassificationWithTeacher":
		m.unneeded("pooler")
		first := root.at("cls_classifier").linear(features, c.labels())
		second := root.at("distillation_classifier").linear(m.pick(x, 1), first.width())
		root.answer(result.Classify, "logits", root.mul(root.add(first, second), root.scalar(0.5)))
	case root.classifies(c):
		m.unneeded("pooler")
		root.at("classifier").classify(features, c.labels())
	case m.has("pooler"):
		m.embed(poolerActivation(m, m.at("pooler.dense").linear(features, poolerWidth)))
	default:
		m.embed(features)
	}
}

// vitBlock is the block of ViT, DeiT and YOLOS.
func vitBlock(c *config, width int) block {
	inner := c.count("intermediate_size", 3072)
	return block{
		attention: vitAttention(c, width),
		mlp:       mlp("intermediate.dense", "output.dense", inner, c.activation("hidden_act", "gelu")),
		norms:     [2]string{"layernorm_before", "layernorm_after"},
		epsilon:   c.float("layer_norm_eps", 1e-12),
	}
}

func vitAttention(c *config, width int) sublayer {
	a := attention{heads: c.heads("num_attention_heads", 12, width)}
	return selfAttention("attention", a, bertProjections.withBias(c.bool("qkv_bias", true)))
}
