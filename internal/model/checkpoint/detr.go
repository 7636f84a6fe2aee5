package checkpoint

import (
	"math"
	"slices"

	"ortrun/internal/onnx"
)

var detrRenames = []rename{
	{`^model\.backbone\.model\.`, "model.backbone.conv_encoder.model."},
	{`^model\.backbone\.position_embedding\.`, "model.position_embedding."},
	{`\.o_proj\.`, ".out_proj."},
	{`(layers\.\d+)\.mlp\.`, "$1."},
}

// detr defines DETR: a ResNet, an encoder over its last map, and a decoder with a query for each box.
func detr(root module, c *config) {
	// Early files have these keys, which were copied from a model for text and never did anything.
	c.ignore("max_position_embeddings scale_embedding num_hidden_layers")
	m := root.at("model")
	width := c.count("d_model", 256)
	pixels := m.pixels(c.count("num_channels", 3))
	x := m.at("input_projection").conv(detrBackbone(m.at("backbone.conv_encoder.model"), c, pixels), pointwise.to(width))

	g := m.gridOf(x)
	isPicture, mask := m.ones(g), value{}
	if m.opts.Padded {
		given := m.input("pixel_mask", onnx.Int64, free, pixels.dims[2], pixels.dims[3])
		isPicture = m.resize(m.unsqueeze(m.toFloat(given), 1), g, nearest)
		mask = m.paddingMask(m.reshape(isPicture, g.area()))
	}
	positions := detrPositions(m.at("position_embedding"), c, isPicture, width)

	// Each sublayer is added to its input, and the sum is normalised.
	finish := func(norm module, x, change value) value { return norm.layerNorm(norm.add(x, change), torchEpsilon) }
	act := c.activation("activation_function", "relu")

	memory := m.toTokens(x)
	a := attention{heads: c.heads("encoder_attention_heads", 8, width), mask: mask}
	feedForward := mlp("fc1", "fc2", c.count("encoder_ffn_dim", 2048), act)
	for i := range c.count("encoder_layers", 6) {
		b := m.at("encoder.layers", i)
		placed := b.add(memory, positions)
		attended := b.at("self_attn").multiHead(a, bartProjections, placed, placed, memory)
		memory = finish(b.at("self_attn_layer_norm"), memory, attended)
		memory = finish(b.at("final_layer_norm"), memory, feedForward(b, memory))
	}

	queries := m.tensor("query_position_embeddings.weight", c.count("num_queries", 100), width)
	learned := m.load(queries.as(1, queries.dims[0], width))
	x = m.forEach(m.mul(learned, m.scalar(0)), memory)
	keys := m.add(memory, positions)
	a.heads = c.heads("decoder_attention_heads", 8, width)
	feedForward = mlp("fc1", "fc2", c.count("decoder_ffn_dim", 2048), act)
	for i := range c.count("decoder_layers", 6) {
		b := m.at("decoder.layers", i)
		placed := b.add(x, learned)
		attended := b.at("self_attn").multiHead(attention{heads: a.heads}, bartProjections, placed, placed, x)
		x = finish(b.at("self_attn_layer_norm"), x, attended)
		attended = b.at("encoder_attn").multiHead(a, bartProjections, b.add(x, learned), keys, memory)
		x = finish(b.at("encoder_attn_layer_norm"), x, attended)
		x = finish(b.at("final_layer_norm"), x, feedForward(b, x))
	}
	x = m.at("decoder.layernorm").layerNorm(x, torchEpsilon)
	root.output("logits", root.at("class_labels_classifier").linear(x, withBackground(c)))
	root.outputBoxes(x)
}

// withBackground returns the number of a detector's logits, or [free]. The last stands for no object.
func withBackground(c *config) int {
	if c.labels() == free {
		return free
	}
	return c.labels() + 1
}

// outputBoxes ends a DETR's graph. A box is a centre and a size, in 0..1.
func (m module) outputBoxes(x value) {
	m.output("pred_boxes", sigmoid(m, m.at("bbox_predictor").threeLayers(x, 4)))
	m.state("family", "detr")
}

// threeLayers is the MLP of a detector's head.
func (m module) threeLayers(x value, outputs int) value {
	for i := range 2 {
		x = relu(m, m.at("layers", i).linear(x, x.width()))
	}
	return m.at("layers", 2).linear(x, outputs)
}

// detrBackbone returns the last map of a ResNet from timm or from transformers.
func detrBackbone(m module, c *config, pixels value) value {
	c.ignore("use_timm_backbone use_pretrained_backbone backbone dilation")
	if !c.has("backbone_config") {
		arguments := c.object("backbone_kwargs")
		arguments.ignore("in_chans num_channels")
		outputStride := 32
		if c.bool("dilation", false) {
			outputStride = 16
		}
		return timmBackbone(m, c, arguments, pixels, outputStride)
	}
	c.ignore("backbone_kwargs")
	backbone := c.object("backbone_config")
	backbone.ignore("num_channels")
	if backbone.choice("model_type", "resnet", "timm_backbone") == "timm_backbone" {
		backbone.ignore("features_only freeze_batch_norm_2d use_pretrained_backbone use_timm_backbone")
		return timmBackbone(m, backbone, backbone, pixels, 32)
	}
	stages := resnetStages(m, backbone, pixels)
	return stages[slices.Max(chosenStages(backbone, len(stages)))]
}

// timmBackbone runs the ResNet that the key "backbone" of c names, with the arguments for timm.
func timmBackbone(m module, c, arguments *config, pixels value, outputStride int) value {
	name := untagged(c.string("backbone", "resnet50"))
	if !timmResNetName.MatchString(name) {
		c.refuse("backbone", "a ResNet or a ResNeXt")
	}
	arguments.ignore("out_features") // timm has other names for its stages
	stages := timmResNetStages(m, pixels, relu, arguments.count("output_stride", outputStride))
	return stages[slices.Max(chosenIndices(arguments, len(stages)))]
}

// detrPositions returns an embedding of each cell's place, as tokens. isPicture is a map of one channel,
// which is 1 in the picture and 0 in its padding.
func detrPositions(m module, c *config, isPicture value, width int) value {
	if width%4 != 0 {
		c.refuse("d_model", "a multiple of 4")
	}
	if c.choice("position_embedding_type", "sine", "learned") == "learned" {
		g := m.gridOf(isPicture)
		lookUp := func(name string, axis int) value {
			count := m.reshape(m.apply("CumSum", m.ones(g), m.index(axis)), g.area())
			places := m.node("Cast", count.dims, attrs{"to", int(onnx.Int64)}, m.sub(count, m.scalar(1)))
			return m.node("Gather", []int{1, g.area(), width / 2}, nil, m.weight(name, free, width/2), places)
		}
		return m.concat(2, lookUp("column_embeddings.weight", 3), lookUp("row_embeddings.weight", 2))
	}
	// A place runs from 0 to 2 pi. Its sine and its cosine take turns, at ever longer wavelengths.
	frequencies, phases := make([]float32, width/2), make([]float32, width/2)
	for i := range frequencies {
		frequencies[i] = float32(2 * math.Pi / math.Pow(10000, float64(i-i%2)/float64(len(frequencies))))
		phases[i] = float32(i%2) * math.Pi / 2
	}
	var halves []value
	for _, axis := range []int{2, 3} {
		count := m.apply("CumSum", isPicture, m.index(axis))
		place := m.toTokens(m.div(count, m.add(m.reduce("ReduceMax", count, axis), m.scalar(1e-6))))
		halves = append(halves, m.apply("Sin", m.add(m.mul(place, m.floats(frequencies)), m.floats(phases))))
	}
	return m.concat(2, halves...)
}
