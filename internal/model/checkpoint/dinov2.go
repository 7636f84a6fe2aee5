package checkpoint

var dinov2Renames = append([]rename{{`mlp\.down_proj`, "mlp.weights_out"}}, attentionRenames...)

// dinov2 defines DINOv2, with or without registers.
func dinov2(root module, c *config) {
	c.ignore(backboneKeys)
	m := root.base(c.modelType())
	d := newDINOv2(m, c)
	x := d.norm(d.layers[len(d.layers)-1])
	features := m.pick(x, 0)
	if root.classifies(c) {
		features = m.concat(1, features, m.meanToken(x, 1+d.registers))
	}
	root.classifyOrEmbed(c, "classifier", features)
}

// dinov2Layers are the tokens of a DINOv2 at each depth: the class token, any registers, and the patches.
type dinov2Layers struct {
	layers    []value // the embeddings, and then the output of each block
	grid      grid
	registers int
	norm      func(value) value // the last LayerNorm
}

func newDINOv2(m module, c *config) (d dinov2Layers) {
	c.ignore("layerscale_value use_mask_token")
	width := c.count("hidden_size", 768)
	patch, resizing := square(14), bicubic
	if c.modelType() == "dinov2_with_registers" {
		c.ignore("interpolate_antialias interpolate_offset") // its makers' files have these, and transformers reads neither
		patch, resizing = square(16), bicubicSmooth
		d.registers = c.int("num_register_tokens", 4, 0)
	}
	patch = c.sides("patch_size", patch)
	learnedOn := c.sides("image_size", square(224)).over(patch)
	if learnedOn[0] != learnedOn[1] || learnedOn[0] == 0 {
		c.refuse("image_size", "a square of one patch or more")
	}

	e := m.at("embeddings")
	e.unneeded("mask_token")
	x, g := e.at("patch_embeddings.projection").patchTokens(m.pixels(c.count("num_channels", 3)), width, patch, true)
	positions := e.weight("position_embeddings", 1, 1+learnedOn.area(), width)
	x = e.prepend(x, e.weight("cls_token", 1, 1, width))
	x = e.add(x, e.resizePositions(positions, 1, learnedOn, g, resizing))
	if d.registers > 0 {
		registers := e.forEach(e.weight("register_tokens", 1, d.registers, width), x)
		x = e.concat(1, e.slice(x, 1, 0, 1), registers, e.slice(x, 1, 1, toEnd))
	} else if e.has("register_tokens") {
		e.tensor("register_tokens", 1, 0, width)
	}

	b := block{
		attention: vitAttention(c, width),
		mlp:       dinov2MLP(c, width),
		norms:     [2]string{"norm1", "norm2"},
		epsilon:   c.float("layer_norm_eps", 1e-6),
		scales:    [2]string{"layer_scale1.lambda1", "layer_scale2.lambda1"},
	}
	d.layers, d.grid = []value{x}, g
	for i := range c.count("num_hidden_layers", 12) {
		d.layers = append(d.layers, b.run(m.at("encoder.layer", i), d.layers[i]))
	}
	d.norm = func(x value) value { return m.at("layernorm").layerNorm(x, b.epsilon) }
	return d
}

func dinov2MLP(c *config, width int) sublayer {
	inner := int(float64(width) * c.float("mlp_ratio", 4))
	act := c.activation("hidden_act", "gelu")
	if !c.bool("use_swiglu_ffn", false) {
		return mlp("mlp.fc1", "mlp.fc2", inner, act)
	}
	return func(block module, x value) value {
		if block.has("mlp.weights_in") {
			return packedSwiGLU("mlp.weights_in", "mlp.weights_out")(block, x)
		}
		gate := block.at("mlp.gate_proj").denseWeights(true, free, width)
		up := block.at("mlp.up_proj").denseWeights(true, gate.matrix.dims[0], width)
		down := block.at("mlp.weights_out").denseWeights(true, width, gate.matrix.dims[0])
		return block.gatedMLP(x, gate, up, down, silu)
	}
}
