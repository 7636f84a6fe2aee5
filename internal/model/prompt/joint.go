package prompt

import (
	"context"
	"fmt"
	"slices"

	"ortrun/internal/model/hub"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/result"
)

// joint is an export with both towers in one graph. It is cut in two where the text tower gives its vectors.
type joint struct {
	whole  *onnx.Model
	config config
	cut    *onnx.ValueInfo // the text tower's vectors
}

func openJoint(found hub.Model, c config) (towers, error) {
	m, err := onnx.Open(found.Path)
	if err != nil || find(m.Inputs(), tokenIDs) == nil || find(m.Inputs(), "pixel_values") == nil {
		return nil, err
	}
	output := find(m.Graph.Outputs, textVectors)
	if output == nil {
		return nil, fmt.Errorf("%s has both towers, but no output %s to show where the one for text ends", m.Path, textVectors)
	}
	// OWL shares its vectors out among the images, and an export in float16 casts them.
	x := graph.NewIndex(m.Graph)
	cast := x.ProducerOp(output.Name, "Cast")
	name := x.Source(output.Name, graph.Ops("Identity", "Reshape", "Cast"))
	elem := output.Type.Elem
	if cast != nil {
		elem = onnx.Float16
	}
	m, err = onnx.LoadLazily(found.Path)
	return &joint{whole: m, config: c, cut: declare(name, elem, -1, -1)}, err
}

// part starts on a copy of the graph with only these outputs.
func (j *joint) part(names ...string) (*graph.Editor, error) {
	e := graph.Edit(j.whole)
	all := e.Graph.Outputs
	e.Graph.Outputs = nil
	for _, name := range names {
		output := find(all, name)
		if output == nil {
			return nil, fmt.Errorf("%s has both towers, but no output %s", j.whole.Path, name)
		}
		e.Graph.Outputs = append(e.Graph.Outputs, output)
	}
	return e, nil
}

// finishPart ends the edit, without the inputs that nothing reads any more. It checks that the other tower has gone.
func (j *joint) finishPart(e *graph.Editor, reading, othersInput string) (*onnx.Model, error) {
	m := finish(e, j.whole, reading)
	x := graph.NewIndex(m.Graph)
	m.Graph.Inputs = slices.DeleteFunc(m.Graph.Inputs, func(v *onnx.ValueInfo) bool { return x.Consumers(v.Name) == nil })
	if find(m.Graph.Inputs, othersInput) != nil {
		return nil, fmt.Errorf("the two towers in %s cannot be taken apart, as one reads the other's %s", m.Path, othersInput)
	}
	return m, nil
}

func (j *joint) embedding() (*onnx.Model, error) {
	e, err := j.part(ImageVectors)
	if err != nil {
		return nil, err
	}
	return j.finishPart(e, `{"task": "embed"}`, tokenIDs)
}

func (j *joint) scoring() (m *onnx.Model, _ string, err error) {
	outputs, othersInput := []string{imageLogits, ImageVectors}, tokenIDs
	if j.config.kind.task == result.Detect {
		outputs, othersInput = []string{"logits", "pred_boxes"}, attentionMask
	}
	e, err := j.part(outputs...)
	if err != nil {
		return nil, "", err
	}
	producer := e.Graph.Producers()[j.cut.Name]
	if producer == nil {
		return nil, "", fmt.Errorf("%s does not compute its %s", j.whole.Path, textVectors)
	}
	// The input takes the name of the output that it replaces.
	former := e.Fresh(textVectors)
	for _, n := range e.Graph.Nodes {
		n.Inputs, n.Outputs = renamed(n.Inputs, textVectors, former), renamed(n.Outputs, textVectors, former)
	}
	graph.Become(producer, "Cast", textVectors).SetAttr("to", int(j.cut.Type.Elem))
	e.Graph.Inputs = append(e.Graph.Inputs, declare(textVectors, onnx.Float32, -1, j.config.width()))
	if ids := find(e.Graph.Inputs, tokenIDs); ids != nil {
		ids.Type = onnx.TensorType(ids.Type.Elem, -1, 1)
	}
	if pixels := find(e.Graph.Inputs, "pixel_values"); j.config.kind.task == result.Detect && len(pixels.Type.Shape) > 0 {
		pixels.Type.Shape = slices.Concat([]onnx.Dim{{Size: 1}}, pixels.Type.Shape[1:]) // so that it gets all prompts
	}
	e.Graph.ValueInfo = nil
	m, err = j.finishPart(e, j.config.kind.reading(), othersInput)
	return m, "", err
}

// renamed returns a copy of names with one of them replaced.
func renamed(names []string, old, replacement string) []string {
	names = slices.Clone(names)
	for i, name := range names {
		if name == old {
			names[i] = replacement
		}
	}
	return names
}

func (j *joint) textPath(context.Context) (string, error) { return j.whole.Path, nil }

func (j *joint) text(string) (*onnx.Model, error) {
	e := graph.Edit(j.whole)
	e.Graph.Outputs = []*onnx.ValueInfo{j.cut}
	return j.finishPart(e, "{}", "pixel_values")
}
