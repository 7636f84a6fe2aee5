package checkpoint

import "ortrun/internal/result"

// siglip defines the image tower of SigLIP, and of SigLIP 2 at a fixed size.
func siglip(root module, c *config) {
	vision := imageTower(root, c)
	m := root.base("vision_model")
	t := readTower(vision, tower{width: 768, inner: 3072, depth: 12, heads: 12, epsilon: 1e-6}, "gelu_pytorch_tanh")
	e := m.at("embeddings")
	x := e.addPositions(e.towerPatches(vision, t.width, square(224), 16, true))
	x = m.at("post_layernorm").layerNorm(t.encode(m, x, value{}), t.epsilon)

	hasHead := vision.bool("vision_use_head", true)
	switch {
	case root.classifies(c):
		m.unneeded("head")
		root.at("classifier").classify(m.meanToken(x, 0), c.labels())
	case hasHead:
		root.answer(result.Embed, "image_embeds", siglipHead(m.at("head"), x, t))
	default:
		root.embed(m.meanToken(x, 0))
	}
}

func siglipHead(m module, x value, t tower) value {
	packed := denseWeights{
		matrix: m.tensor("attention.in_proj_weight", 3*t.width, t.width),
		bias:   new(m.tensor("attention.in_proj_bias", 3*t.width)),
	}
	return attentionPool{
		probe: m.weight("probe", 1, 1, t.width),
		query: packed.part(0, 3), key: packed.part(1, 3), value: packed.part(2, 3),
		output: m.at("attention.out_proj").denseWeights(true, t.width, t.width),
		heads:  t.heads, norm: "layernorm", epsilon: t.epsilon, mlp: t.mlp(),
	}.run(m, x)
}
