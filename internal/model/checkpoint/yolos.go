package checkpoint

var yolosRenames = append([]rename{
	{`encoder\.interpolation\.mid_position`, "encoder.mid_position"},
}, vitRenames...)

// yolos defines YOLOS: a ViT that takes any size, with a learned token for each box after the patches.
func yolos(root module, c *config) {
	m := root.at("vit")
	m.unneeded("pooler")
	width, depth := c.count("hidden_size", 768), c.count("num_hidden_layers", 12)
	boxes := c.count("num_detection_tokens", 100)
	patch := c.sides("patch_size", square(16))
	learnedOn := c.sides("image_size", sides{512, 864}).over(patch)
	if learnedOn.area() == 0 {
		c.refuse("image_size", "a size of one patch or more")
	}
	places := 1 + learnedOn.area() + boxes

	e := m.at("embeddings")
	x, g := e.at("patch_embeddings.projection").patchTokens(m.pixels(c.count("num_channels", 3)), width, patch, true)
	first, last := e.weight("cls_token", 1, 1, width), e.weight("detection_tokens", 1, boxes, width)
	x = e.concat(1, e.forEach(first, x), x, e.forEach(last, x))
	addPositions := func(x value, positions stored) value {
		return m.add(x, m.resizePositions(m.load(positions.as(1, places, width)), 1, learnedOn, g, bicubic))
	}
	x = addPositions(x, e.tensor("position_embeddings", 1, places, width))

	b := vitBlock(c, width)
	hasMidPositions := c.bool("use_mid_position_embeddings", true)
	var midPositions stored
	if hasMidPositions {
		midPositions = m.tensor("encoder.mid_position_embeddings", depth-1, 1, places, width)
	}
	for i := range depth {
		x = b.run(m.at("encoder.layer", i), x)
		if hasMidPositions && i < depth-1 {
			x = addPositions(x, midPositions.part(i, depth-1))
		}
	}
	x = m.at("layernorm").layerNorm(m.slice(x, 1, -boxes, toEnd), b.epsilon)
	root.output("logits", root.at("class_labels_classifier").threeLayers(x, withBackground(c)))
	root.outputBoxes(x)
}
