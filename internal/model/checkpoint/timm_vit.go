package checkpoint

import (
	"math"
	"regexp"
	"strings"

	"ortrun/internal/result"
)

// timmViTName matches the plain ViTs. Its groups are the family, the size, and the words that end the name.
var timmViTName = regexp.MustCompile(`^(vit|deit3?)_` +
	`(tiny|xsmall|wee|little|small|medium|mediumd|betwixt|base|large|huge|giant|giantopt|gigantic|so150m2?|so400m)` +
	`((?:_distilled)?_patch\d+(?:_plus|_reg[14]|_clip|_quickgelu|_siglip|_gap|_dinov2|_miil|_\d+)+)$`)

// timmViTHeads has the number of attention heads for each size.
var timmViTHeads = map[string]int{
	"tiny": 3, "xsmall": 4, "wee": 4, "little": 5, "small": 6, "medium": 8, "mediumd": 8, "betwixt": 10, "base": 12,
	"large": 16, "huge": 16, "giant": 16, "giantopt": 16, "gigantic": 16, "so150m": 14, "so150m2": 13, "so400m": 16,
}

// timmViTStyle is what the tensors of a ViT do not show.
type timmViTStyle struct {
	heads      int
	epsilon    float64
	activation string
	pooling    string
	swiGLU     bool
}

func styleOfViT(name string) timmViTStyle {
	parts := timmViTName.FindStringSubmatch(name)
	size := parts[2]
	says := func(word string) bool { return strings.Contains(parts[3]+"_", "_"+word+"_") }
	s := timmViTStyle{heads: timmViTHeads[size], epsilon: 1e-6, activation: "gelu", pooling: "token"}
	switch {
	case says("plus"):
		s.heads = 14
	case name == "vit_base_patch16_gap_224":
		s.heads = 16
	case size == "giant" && says("dinov2"):
		s.heads, s.swiGLU = 24, true
	}
	if says("clip") {
		s.epsilon = 1e-5
	}
	// timm has the tanh form only in the sizes that came with SigLIP 2.
	newSize := says("patch32") || size == "giantopt" || size == "so400m" && says("patch16") || size == "large" && says("512")
	switch {
	case says("quickgelu"):
		s.activation = "quick_gelu"
	case says("siglip") && newSize:
		s.activation = "gelu_tanh"
	}
	switch {
	case says("gap"):
		s.pooling = "avg"
	case says("siglip"):
		s.pooling = "map"
	}
	return s
}

// timmViT defines timm's VisionTransformer, and the DeiT that has a second token for distillation.
func timmViT(m module, t timmModel) {
	t.arguments.ignore("patch_size embed_dim depth mlp_ratio qkv_bias init_values class_token reg_tokens")
	t.arguments.ignore("no_embed_class pre_norm fc_norm dynamic_img_size")
	s := styleOfViT(t.name)
	act := t.arguments.activation("act_layer", s.activation)

	// The patches have a bias unless a LayerNorm follows them.
	x, g := m.at("patch_embed.proj").patchTokens(m.pixels(t.channels), free, sides{}, !m.has("norm_pre"))
	width := x.width()
	heads := t.arguments.heads("num_heads", s.heads, width)
	if strings.Contains(t.name, "_reg") && !t.arguments.has("reg_tokens") {
		m.tensor("reg_token", 1, free, width) // it must be there
	}
	x, learned := timmViTPositions(m, t, x, g)
	if m.has("norm_pre") {
		x = m.at("norm_pre").layerNorm(x, s.epsilon)
	}

	hasBias := m.has("blocks.0.attn.qkv.bias")
	b := block{norms: [2]string{"norm1", "norm2"}, epsilon: s.epsilon, mlp: mlp("mlp.fc1", "mlp.fc2", free, act)}
	b.attention = func(block module, x value) value {
		m := block.at("attn")
		packed := m.at("qkv").denseWeights(hasBias, 3*width, width)
		project := func(i int) value { return m.at("qkv").dense(x, packed.part(i, 3)) }
		return m.at("proj").linear(m.attend(attention{heads: heads}, project(0), project(1), project(2)), width)
	}
	if s.swiGLU {
		b.mlp = packedSwiGLU("mlp.fc1", "mlp.fc2")
	}
	if m.has("blocks.0.ls1") {
		b.scales = [2]string{"ls1.gamma", "ls2.gamma"}
	}
	x = b.repeat(m.at("blocks"), x, len(m.at("blocks").children()))

	normAfterPool := m.has("fc_norm")
	if !normAfterPool {
		x = m.at("norm").layerNorm(x, s.epsilon)
	}
	var features value
	switch t.pooling(s.pooling, "token", "avg", "map") {
	case "token":
		m.tensor("cls_token", 1, 1, width) // it must be there
		features = m.pick(x, 0)
	case "avg":
		features = m.meanToken(x, learned)
	case "map":
		features = timmAttentionPool(m.at("attn_pool"), m.slice(x, 1, learned, toEnd), heads, s.epsilon, act)
	}
	if normAfterPool {
		features = m.at("fc_norm").layerNorm(features, s.epsilon)
	}
	if !m.has("dist_token") {
		t.finish(m.at("head"), features)
		return
	}
	mean := func(a, b value) value { return m.mul(m.add(a, b), m.scalar(0.5)) }
	if t.classes == 0 {
		m.embed(mean(features, m.pick(x, 1)))
		return
	}
	logits := mean(m.at("head").linear(features, t.classes), m.at("head_dist").linear(m.pick(x, 1), t.classes))
	m.answer(result.Classify, "logits", logits)
}

// timmViTPositions puts the learned tokens before the patches, adds the position embeddings, and says
// how many learned tokens there are.
func timmViTPositions(m module, t timmModel, x value, g grid) (_ value, count int) {
	var learned []value
	for _, name := range []string{"cls_token", "dist_token", "reg_token"} {
		if m.has(name) {
			learned = append(learned, m.weight(name, 1, free, x.width()))
			count += learned[len(learned)-1].dims[1]
		}
	}
	positions := m.weight("pos_embed", 1, free, x.width())
	places := positions.dims[1]
	patch := m.tensor("patch_embed.proj.weight", free, free, free, free).dims[2:]
	// Some models have embeddings for the learned tokens too. They were learned on the grid of the config's
	// size or, if that was changed afterwards, on a square one.
	squareOf := func(cells int) sides { return square(int(math.Sqrt(float64(max(cells, 0))))) }
	for _, from := range []sides{t.size.over(sides(patch)), squareOf(places), squareOf(places - count)} {
		switch {
		case from.area() == 0:
		case from.area() == places:
			x = m.add(x, m.resizePositions(positions, 0, from, g, bicubicSmooth))
			return m.prepend(x, learned...), count
		case from.area()+count == places:
			return m.add(m.prepend(x, learned...), m.resizePositions(positions, count, from, g, bicubicSmooth)), count
		}
	}
	refuse("the tensor \"pos_embed\" has %d places, which fit neither the input_size nor a square", places)
	return value{}, 0
}

func timmAttentionPool(m module, x value, heads int, epsilon float64, act activation) value {
	width := x.width()
	packed := m.at("kv").denseWeights(true, 2*width, width)
	return attentionPool{
		probe: m.weight("latent", 1, 1, width),
		query: m.at("q").denseWeights(true, width, width), key: packed.part(0, 2), value: packed.part(1, 2),
		output: m.at("proj").denseWeights(true, width, width),
		heads:  heads, norm: "norm", epsilon: epsilon, mlp: mlp("mlp.fc1", "mlp.fc2", free, act),
	}.run(m, x)
}
