package checkpoint

import (
	"strings"

	"ortrun/internal/result"
)

// clip defines the image tower of CLIP.
func clip(root module, c *config) {
	vision := imageTower(root, c)
	m := root.base("vision_model")
	x, t := clipTokens(m, vision, square(224), 32, "pre_layrnorm") // the name is misspelt in every file
	features := m.at("post_layernorm").layerNorm(m.pick(x, 0), t.epsilon)

	vision.ignore("projection_dim")
	embeddingWidth := c.count("projection_dim", 512)
	switch {
	case root.classifies(c):
		root.unneeded("visual_projection")
		root.at("classifier").classify(m.meanToken(x, 1), c.labels())
	case c.class() == "CLIPVisionModel", c.class() == "" && !root.has("visual_projection"):
		root.embed(features)
	default:
		root.answer(result.Embed, "image_embeds", root.at("visual_projection").linearIf(false, features, embeddingWidth))
	}
}

// imageTower returns the config of a model's image tower, and sets aside any text tower.
func imageTower(root module, c *config) *config {
	if strings.HasSuffix(c.modelType(), "_vision_model") {
		return c
	}
	root.unneeded("text_model text_projection logit_scale logit_bias")
	c.ignore("text_config text_config_dict logit_scale_init_value")
	return towerConfig(c, "vision_config")
}

// towerConfig returns the object under a key, or the one that replaces it in older files.
func towerConfig(c *config, key string) *config {
	if c.has(key + "_dict") {
		c.ignore(key)
		return c.object(key + "_dict")
	}
	return c.object(key)
}

// clipTokens returns the class token and the patches after the last block.
func clipTokens(m module, c *config, usualSize sides, usualPatch int, firstNorm string) (value, tower) {
	t := readTower(c, tower{width: 768, inner: 3072, depth: 12, heads: 12, epsilon: 1e-5}, "quick_gelu")
	e := m.at("embeddings")
	x := e.towerPatches(c, t.width, usualSize, usualPatch, false)
	x = e.prepend(x, e.load(e.tensor("class_embedding", t.width).as(1, 1, t.width)))
	x = m.at(firstNorm).layerNorm(e.addPositions(x), t.epsilon)
	return t.encode(m, x, value{}), t
}

// tower is the encoder that CLIP and its relatives have, both for pictures and for text.
type tower struct {
	width, inner, depth, heads int
	epsilon                    float64
	activation                 activation
}

func readTower(c *config, usual tower, activation string) tower {
	width := c.count("hidden_size", usual.width)
	return tower{
		width:      width,
		inner:      c.count("intermediate_size", usual.inner),
		depth:      c.count("num_hidden_layers", usual.depth),
		heads:      c.heads("num_attention_heads", usual.heads, width),
		epsilon:    c.float("layer_norm_eps", usual.epsilon),
		activation: c.activation("hidden_act", activation),
	}
}

// encode runs the tower's blocks. The mask is an [attention]'s, or the zero value.
func (t tower) encode(m module, x, mask value) value {
	b := block{
		attention: selfAttention("self_attn", attention{heads: t.heads, mask: mask}, bartProjections),
		mlp:       t.mlp(),
		norms:     [2]string{"layer_norm1", "layer_norm2"},
		epsilon:   t.epsilon,
	}
	return b.repeat(m.at("encoder.layers"), x, t.depth)
}

func (t tower) mlp() sublayer { return mlp("mlp.fc1", "mlp.fc2", t.inner, t.activation) }

// towerPatches declares the input of an image tower, and returns the tokens of its patches.
func (m module) towerPatches(c *config, width int, usualSize sides, usualPatch int, hasBias bool) value {
	pixels := m.pixelsOfSize(c.count("num_channels", 3), c.sides("image_size", usualSize))
	x, _ := m.at("patch_embedding").patchTokens(pixels, width, c.sides("patch_size", square(usualPatch)), hasBias)
	return x
}

// addPositions adds a tower's position embeddings, of which there must be one for each token.
func (m module) addPositions(x value) value {
	m.unneeded("position_ids") // they count from 0
	return m.add(x, m.weight("position_embedding.weight", x.dims[1], x.width()))
}
