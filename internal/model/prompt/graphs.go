package prompt

import (
	"fmt"
	"slices"

	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

// ImageVectors names the output with a picture's embedding, as in the exports of transformers.
const ImageVectors = "image_embeds"

// The names of other values, which are theirs too.
const (
	textVectors   = checkpoint.TextVectors
	tokenIDs      = checkpoint.TokenIDs
	attentionMask = "attention_mask"
	imageLogits   = "logits_per_image"
)

// vectorOutput returns the output of a tower that is in the space which both towers share.
func vectorOutput(m *onnx.Model, c *config, name string) (*onnx.ValueInfo, error) {
	names := []string{name}
	if c.kind.isSigLIP { // CLIP's comes before its projection
		names = append(names, "pooler_output")
	}
	if c.OpenCLIPText != nil && len(m.Graph.Outputs) == 1 {
		names = append(names, m.Graph.Outputs[0].Name)
	}
	for _, name := range names {
		if output := find(m.Graph.Outputs, name); output != nil {
			return output, nil
		}
	}
	return nil, fmt.Errorf("%s has no output %s, so its vectors cannot be compared with the other tower's", m.Path, name)
}

// find returns the value of that name, or nil.
func find(values []*onnx.ValueInfo, name string) *onnx.ValueInfo {
	at := slices.IndexFunc(values, func(v *onnx.ValueInfo) bool { return v.Name == name })
	if at < 0 {
		return nil
	}
	return values[at]
}

func declare(name string, elem onnx.ElemType, sizes ...int) *onnx.ValueInfo {
	return &onnx.ValueInfo{Name: name, Type: onnx.TensorType(elem, sizes...)}
}

// addScores returns an image tower that also gives a logit for each prompt, which is scale times their cosine, plus bias.
func addScores(tower *onnx.Model, c *config, scale, bias float64) (*onnx.Model, error) {
	embedding, err := vectorOutput(tower, c, ImageVectors)
	if err != nil {
		return nil, err
	}
	e := graph.Edit(tower)
	if embedding.Name != ImageVectors {
		e.Node("Identity", embedding.Name).Outputs[0] = ImageVectors
	}
	floats := e.Node("Cast", ImageVectors).SetAttr("to", int(onnx.Float32)).Outputs[0]
	unit := e.Op("LpNormalization", floats)
	product := e.Node("Gemm", unit, textVectors, graph.Constant(e, []float32{float32(bias)}, 1))
	product.SetAttr("transB", 1).SetAttr("alpha", scale).Outputs[0] = imageLogits

	e.Graph.Inputs = append(e.Graph.Inputs, declare(textVectors, onnx.Float32, -1, c.width()))
	e.Graph.Outputs = []*onnx.ValueInfo{
		declare(imageLogits, onnx.Float32, -1, -1), {Name: ImageVectors, Type: embedding.Type},
	}
	return finish(e, tower, c.kind.reading()), nil
}

// finish ends the edit of a graph. It keeps the source's Path, since the config files are found by that.
func finish(e *graph.Editor, source *onnx.Model, reading string) *onnx.Model {
	e.SetMeta(family.MetadataKey, reading)
	m := e.Done()
	m.Path = source.Path
	return m
}

// reading says how the scoring graph is read, as a MODEL.ortrun.json would.
func (k kind) reading() string {
	if k.task == result.Detect {
		return `{"family": "owl"}`
	}
	return fmt.Sprintf(`{"task": "classify", "output": %q, "logits": true, "independent": %t}`, imageLogits, k.isSigLIP)
}

// Describe returns settings with what is needed to read and feed a graph from [Model.Scoring], for prompts
// that have these vectors. With none it takes one of zeros, for runs whose scores are not read.
func (m *Model) Describe(scoring *onnx.Model, vectors [][]float32, settings family.Overrides) (family.Overrides, error) {
	const maxWidth = 1 << 16
	width := find(scoring.Graph.Inputs, textVectors).Type.Shape[1].Size
	if width < 1 || width > maxWidth {
		return settings, fmt.Errorf("config.json gives vectors of %d values, expected 1 to %d", width, maxWidth)
	}
	if len(vectors) == 0 {
		vectors = [][]float32{make([]float32, width)}
	}
	if len(vectors[0]) != width {
		return settings, fmt.Errorf("the text tower gives vectors of %d values, and config.json calls for %d", len(vectors[0]), width)
	}
	count, values := len(vectors), map[string]*tensor.Tensor{}
	values[textVectors], _ = tensor.From(slices.Concat(vectors...), count, width) // the shape fits
	// An export of OWL still reads the ids, but only to count the prompts and to see that each starts with a token.
	if find(scoring.Graph.Inputs, tokenIDs) != nil {
		values[tokenIDs], _ = tensor.From(slices.Repeat([]int64{1}, count), count, 1)
	}
	settings.Prompts = values
	if m.kind.task == result.Detect {
		rows := post.Layout{{{Part: post.PartClasses, Width: count}}, {{Part: post.PartBox, Width: 4}}}
		settings.Head = &family.HeadOverrides{Decoding: post.Decoding{Layout: rows}, Activation: "sigmoid"}
	}
	return settings, nil
}
