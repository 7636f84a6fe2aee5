package checkpoint

import (
	"math"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// The names of a text tower's input and output, as in the exports of transformers.
const (
	TokenIDs    = "input_ids"   // int64 [texts, tokens]
	TextVectors = "text_embeds" // [texts, width]; also the input of a detector that takes prompts
)

// textTowers has the definition for each model_type that reads text too.
var textTowers = map[string]func(module, *config){
	"clip":   clipText,
	"siglip": siglipText,
	"owlvit": owlText,
	"owlv2":  owlText,
}

// ReadsText says whether models of that model_type have a text tower.
func ReadsText(modelType string) bool { return textTowers[modelType] != nil }

// HasTextTower says whether the checkpoint has the weights of one. Fine-tuning for fixed classes drops them.
func (ck *Checkpoint) HasTextTower() bool {
	return slices.ContainsFunc(ck.tensors, func(t stored) bool { return strings.Contains(t.name, "text_model.") })
}

// TextGraph builds the text tower. It is meant for few runs, so its nodes read each weight as it lies in the file.
func (ck *Checkpoint) TextGraph() (*onnx.Model, error) {
	return ck.build(Options{}, func(root module, c *config) {
		root.readsInPlace = true
		textTowers[c.modelType()](root, c)
	})
}

// Logits returns the two numbers with which CLIP or SigLIP turns a cosine into a logit.
func (ck *Checkpoint) Logits() (scale, bias float64, err error) {
	err = withConfig(ck.config, ck.Name, func(c *config) {
		root := module{builder: newBuilder(newWeights(ck.tensors, nil), Options{})}
		if c.modelType() == "siglip" {
			scale, bias = root.tensor("logit_scale", 1).number(), root.tensor("logit_bias", 1).number()
		} else {
			scale = root.tensor("logit_scale").number()
		}
	})
	return math.Exp(scale), bias, err
}

// number reads a tensor that has one value.
func (t stored) number() float64 {
	array, err := onnx.NewExternalTensor(t.name, floatTypes[t.dtype], []int{1}, t.path, t.offset).Array()
	if err != nil {
		refuse("%v", err)
	}
	values, _ := tensor.Data[float64](array.Cast(tensor.Float64)) // it is of that type
	return values[0]
}

// textTower returns the config of a model's text tower, and sets aside all that is for pictures.
func textTower(root module, c *config) *config {
	root.unneeded("vision_model visual_projection logit_scale logit_bias")
	c.ignore("vision_config vision_config_dict logit_scale_init_value")
	return towerConfig(c, "text_config")
}

// clipText defines the text tower of CLIP.
func clipText(root module, c *config) {
	text := textTower(root, c)
	text.ignore("projection_dim")
	const endsAtHighestID = 2 // the eos_token_id of older files, which is not the tokenizer's
	end := text.int("eos_token_id", 49407, 0)
	x, ids := causalTokens(root.at("text_model"), text, 77)
	if end != endsAtHighestID {
		ids = root.node("Cast", ids.dims, attrs{"to", int(onnx.Int32)}, root.apply("Equal", ids, root.index(end)))
	}
	root.projectText(c, root.tokenAtHighest(x, ids))
}

func (m module) projectText(c *config, features value) {
	m.output(TextVectors, m.at("text_projection").linearIf(false, features, c.count("projection_dim", 512)))
}

// causalTokens runs a tower in which each token sees only those before it. Padding at
// the end then changes nothing, so it needs no attention mask.
func causalTokens(m module, c *config, usualLength int) (x, ids value) {
	t := readTower(c, tower{width: 512, inner: 2048, depth: 12, heads: 8, epsilon: 1e-5}, "quick_gelu")
	x, ids = m.at("embeddings").wordTokens(c, t.width, 49408, usualLength)
	length := m.sizes(ids, 1, 2)
	allHidden := m.node("Expand", []int{free, free}, nil, m.scalar(hidden), m.concat(0, length, length))
	future := m.apply("Trilu", allHidden, m.index(1))
	return m.at("final_layer_norm").layerNorm(t.encode(m, x, future), t.epsilon), ids
}

// tokenAtHighest returns the token of each text at the first place where marks is highest.
func (m module) tokenAtHighest(x, marks value) value {
	place := m.node("ArgMax", []int{free, 1}, attrs{"axis", 1}, marks)
	return m.node("GatherND", []int{free, x.width()}, attrs{"batch_dims", 1}, x, place)
}

// siglipText defines the text tower of SigLIP and SigLIP 2. It was trained to see its padding, and is read at the end of that.
func siglipText(root module, c *config) {
	text := textTower(root, c)
	m := root.at("text_model")
	t := readTower(text, tower{width: 768, inner: 3072, depth: 12, heads: 12, epsilon: 1e-6}, "gelu_pytorch_tanh")
	x, _ := m.at("embeddings").wordTokens(text, t.width, 32000, 64)
	last := m.at("final_layer_norm").layerNorm(m.pick(t.encode(m, x, value{}), -1), t.epsilon)
	root.output(TextVectors, m.at("head").linear(last, text.count("projection_size", t.width)))
}

// wordTokens declares the input of a text tower, and returns its tokens with their positions added.
func (m module) wordTokens(c *config, width, usualVocabulary, usualLength int) (x, ids value) {
	m.unneeded("position_ids") // they count from 0
	ids = m.input(TokenIDs, onnx.Int64, free, free)
	words := m.tensor("token_embedding.weight", c.count("vocab_size", usualVocabulary), width)
	x = m.toFloat(m.node("Gather", []int{free, free, width}, nil, m.loadAsStored(words), ids))
	positions := m.weight("position_embedding.weight", c.count("max_position_embeddings", usualLength), width)
	positions = m.node("Slice", []int{free, width}, nil, positions, m.ints(0), m.sizes(ids, 1, 2))
	return m.add(x, positions), ids
}
