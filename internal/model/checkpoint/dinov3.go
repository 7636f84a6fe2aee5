package checkpoint

import "math"

var dinov3Renames = []rename{{`^model\.layer\.`, "layer."}}

// dinov3 defines DINOv3's ViT. It has no position embeddings: it rotates the queries and keys instead.
func dinov3(m module, c *config) {
	c.ignore(backboneKeys + " image_size layerscale_value")
	c.ignore("pos_embed_shift pos_embed_jitter pos_embed_rescale") // for training
	width := c.count("hidden_size", 384)
	heads := c.heads("num_attention_heads", 6, width)
	if width/heads%4 != 0 {
		c.refuse("num_attention_heads", "a number that gives each head a width that 4 divides")
	}

	e := m.at("embeddings")
	e.unneeded("mask_token")
	pixels := m.pixels(c.count("num_channels", 3))
	x, g := e.at("patch_embeddings").patchTokens(pixels, width, c.sides("patch_size", square(16)), true)
	learned := []value{e.weight("cls_token", 1, 1, width)}
	registers := e.tensor("register_tokens", 1, c.int("num_register_tokens", 0, 0), width)
	if registers.size > 0 {
		learned = append(learned, e.load(registers))
	}
	x = e.prepend(x, learned...)

	p := projections{query: "q_proj", key: "k_proj", value: "v_proj", output: "o_proj", noBias: [4]bool{
		!c.bool("query_bias", true), !c.bool("key_bias", false), !c.bool("value_bias", true), !c.bool("proj_bias", true),
	}}
	angles := m.at("rope").rotaryAngles(g, 1+registers.dims[1], width/heads, c.float("rope_theta", 100))
	b := block{
		attention: selfAttention("attention", attention{heads: heads, rotate: m.at("rope").rotation(angles)}, p),
		mlp:       dinov3MLP(c, width),
		norms:     [2]string{"norm1", "norm2"},
		epsilon:   c.float("layer_norm_eps", 1e-5),
		scales:    [2]string{"layer_scale1.lambda1", "layer_scale2.lambda1"},
	}
	x = b.repeat(m.at("layer"), x, c.count("num_hidden_layers", 12))
	m.embed(m.pick(m.at("norm").layerNorm(x, b.epsilon), 0))
}

func dinov3MLP(c *config, width int) sublayer {
	inner, hasBias := c.count("intermediate_size", 1536), c.bool("mlp_bias", true)
	act, gated := c.activation("hidden_act", "gelu"), c.bool("use_gated_mlp", false)
	return func(block module, x value) value {
		m := block.at("mlp")
		up := m.at("up_proj").denseWeights(hasBias, inner, width)
		down := m.at("down_proj").denseWeights(hasBias, width, inner)
		if gated {
			return m.gatedMLP(x, m.at("gate_proj").denseWeights(hasBias, inner, width), up, down, act)
		}
		return m.dense(act(m, m.dense(x, up)), down)
	}
}

// rotaryAngles returns [1, tokens, headWidth/2]. The first half of a patch's angles grow with its row, and
// the second with its column, each counted from -1 to 1. The other tokens come first, and do not turn.
func (m module) rotaryAngles(g grid, otherTokens, headWidth int, base float64) value {
	frequencies := make([]float32, headWidth/4)
	for i := range frequencies {
		frequencies[i] = float32(2 * math.Pi / math.Pow(base, float64(i)/float64(len(frequencies))))
	}
	var halves []value
	for _, axis := range []int{2, 3} {
		count := m.apply("CumSum", m.ones(g), m.index(axis))
		centre := m.div(m.sub(count, m.scalar(0.5)), m.reduce("ReduceMax", count, axis))
		place := m.sub(m.mul(centre, m.scalar(2)), m.scalar(1))
		halves = append(halves, m.mul(m.toTokens(place), m.floats(frequencies)))
	}
	patches := m.concat(2, halves...)
	return m.node("Pad", patches.with(1, free), nil, patches, m.ints(0, otherTokens, 0, 0, 0, 0))
}

// rotation turns each pair of channels, of which one is in each half of a head, by its angle.
func (m module) rotation(angles value) func(module, value) value {
	angles = m.concat(2, angles, angles)
	cos, sin := m.apply("Cos", angles), m.apply("Sin", angles)
	return func(m module, x value) value {
		half := x.width() / 2
		turned := m.concat(3, m.apply("Neg", m.slice(x, 3, half, toEnd)), m.slice(x, 3, 0, half))
		return m.add(m.mul(x, cos), m.mul(turned, sin))
	}
}
