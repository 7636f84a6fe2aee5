// Package inspect describes a model file, and how infer will use it, as JSON or as text.
package inspect

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
)

// Report describes a model. Its JSON is a public contract.
type Report struct {
	File       string            `json:"file"`
	Bytes      int64             `json:"bytes"`
	Producer   string            `json:"producer"`
	IRVersion  int               `json:"ir_version"`
	Opsets     map[string]int    `json:"opsets"`
	Parameters int               `json:"parameters"`
	Inputs     []Port            `json:"inputs"`
	Outputs    []Port            `json:"outputs"`
	Metadata   map[string]string `json:"metadata"`
	Operators  map[string]int    `json:"operators"`
	Labels     []string          `json:"labels"`
	Infer      Reading           `json:"infer"`

	entries []onnx.Entry // the metadata in the file's order
}

// Port is an input or an output.
type Port struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	DType string `json:"dtype,omitzero"`
	Shape []any  `json:"shape,omitzero"` // of sizes, names and nulls
}

// Reading is how infer would use the model, or why it cannot.
type Reading struct {
	Family        string           `json:"family,omitzero"`
	Task          string           `json:"task,omitzero"`
	Evidence      string           `json:"evidence,omitzero"`
	Axes          string           `json:"axes,omitzero"`
	Preprocessing string           `json:"preprocessing,omitzero"`
	Settings      []family.Setting `json:"settings,omitzero"`
	Warnings      []string         `json:"warnings,omitzero"`
	Error         string           `json:"error,omitzero"`
	Hint          string           `json:"hint,omitzero"`

	covers string
	hints  []string
}

// Describe reports on a model. unusable says why infer cannot use it, and spec is then nil
// unless only some settings are unknown.
func Describe(file *onnx.Model, spec *family.Spec, unusable error) (*Report, error) {
	report, err := describeFile(file)
	if err != nil {
		return nil, err
	}
	if spec != nil {
		report.Labels = append(report.Labels, spec.Labels...)
		report.Infer = readingOf(spec)
	}
	if unusable != nil {
		report.Infer.Error, report.Infer.Hint = unusable.Error(), hint.Of(unusable)
		report.Infer.hints = hint.LinesOf(unusable)
	}
	return report, nil
}

func readingOf(spec *family.Spec) Reading {
	return Reading{
		Family: spec.Family, Task: string(spec.Task), Evidence: spec.Evidence, Axes: spec.Axes(),
		Preprocessing: spec.Preprocessing(), Settings: spec.Settings(), Warnings: slices.Concat(spec.Notes, spec.Cautions()),
		covers: spec.Covers(),
	}
}

func describeFile(m *onnx.Model) (*Report, error) {
	info, err := os.Stat(m.Path)
	if err != nil {
		return nil, err
	}
	r := &Report{
		File: m.Path, Bytes: info.Size(), IRVersion: m.IRVersion, Producer: strings.TrimSpace(m.Producer + " " + m.ProducerVersion),
		Inputs: ports(m.Inputs()), Outputs: ports(m.Graph.Outputs), Labels: []string{}, entries: m.Metadata,
		Opsets: map[string]int{}, Metadata: map[string]string{}, Operators: map[string]int{},
	}
	for _, opset := range m.Opsets {
		r.Opsets[cmp.Or(opset.Domain, "ai.onnx")] = opset.Version
	}
	for _, entry := range m.Metadata {
		r.Metadata[entry.Key] = entry.Value
	}
	for _, t := range m.Graph.Initializers {
		r.Parameters += t.Len()
	}
	for n := range m.Graph.Walk() {
		r.Operators[n.Op]++
		r.Parameters += weightsIn(n)
		for _, g := range n.Subgraphs() {
			for _, t := range g.Initializers {
				r.Parameters += t.Len()
			}
		}
	}
	return r, nil
}

// weightsIn counts the values of a Constant node, where PaddlePaddle's exporter keeps
// all weights. Shapes, indices and scalars are not weights.
func weightsIn(n *onnx.Node) int {
	value := n.Attr("value")
	if n.Op != "Constant" || value == nil || value.Tensor == nil || value.Tensor.Elem == onnx.Int64 || value.Tensor.Len() < 2 {
		return 0
	}
	return value.Tensor.Len()
}

func ports(infos []*onnx.ValueInfo) []Port {
	all := []Port{}
	for _, info := range infos {
		p := Port{Name: info.Name, Type: info.Type.String()}
		if info.Type.Kind == onnx.KindTensor {
			p.DType = info.Type.Elem.String()
		}
		if info.Type.Shape != nil {
			p.Shape = make([]any, len(info.Type.Shape))
		}
		for axis, dim := range info.Type.Shape {
			if dim.Size >= 0 {
				p.Shape[axis] = dim.Size
			} else if dim.Name != "" {
				p.Shape[axis] = dim.Name
			}
		}
		all = append(all, p)
	}
	return all
}
