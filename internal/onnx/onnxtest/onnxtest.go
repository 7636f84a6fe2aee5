// Package onnxtest builds tiny models for tests. It panics on misuse.
//
//	b := onnxtest.New().Input("x", onnx.Float32, "batch", 3).Output("y", onnx.Float32, "batch", 3)
//	b.Const("two", []float32{2}).Node("Mul", "x two", "y")
//	path := b.Save(t)
package onnxtest

import (
	"math"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// Builder adds to a model. Its methods return it, so that calls can be chained.
type Builder struct{ Model *onnx.Model }

// New starts a model of opset 17.
func New() *Builder {
	return &Builder{&onnx.Model{
		IRVersion: 8,
		Producer:  "onnxtest",
		Opsets:    []onnx.Opset{{Version: 17}},
		Graph:     &onnx.Graph{Name: "test"},
	}}
}

// Info describes a tensor. Each dimension is an int (-1 is free) or a name.
func Info(name string, elem onnx.ElemType, dims ...any) *onnx.ValueInfo {
	shape := make([]onnx.Dim, len(dims))
	for i, dim := range dims {
		if name, ok := dim.(string); ok {
			shape[i] = onnx.Dim{Size: -1, Name: name}
		} else {
			shape[i].Size = dim.(int)
		}
	}
	return &onnx.ValueInfo{Name: name, Type: onnx.Type{Kind: onnx.KindTensor, Elem: elem, Shape: shape}}
}

// Input adds an input, described as for [Info].
func (b *Builder) Input(name string, elem onnx.ElemType, dims ...any) *Builder {
	b.Model.Graph.Inputs = append(b.Model.Graph.Inputs, Info(name, elem, dims...))
	return b
}

// Output adds an output, described as for [Info].
func (b *Builder) Output(name string, elem onnx.ElemType, dims ...any) *Builder {
	b.Model.Graph.Outputs = append(b.Model.Graph.Outputs, Info(name, elem, dims...))
	return b
}

// Const adds an initializer: a *tensor.Tensor, a float32 or int64 scalar, or a
// slice of either, which has one dimension unless a shape is given.
func (b *Builder) Const(name string, values any, shape ...int) *Builder {
	var array *tensor.Tensor
	switch v := values.(type) {
	case float32:
		array = must(tensor.From([]float32{v}))
	case int64:
		array = must(tensor.From([]int64{v}))
	case []float32:
		array = Array(v, shape...)
	case []int64:
		array = Array(v, shape...)
	default:
		array = v.(*tensor.Tensor)
	}
	b.Model.Graph.Initializers = append(b.Model.Graph.Initializers, onnx.NewTensor(name, array))
	return b
}

// Array wraps values, in one dimension unless a shape is given.
func Array[T tensor.Element](values []T, shape ...int) *tensor.Tensor {
	if shape == nil {
		shape = []int{len(values)}
	}
	return must(tensor.From(values, shape...))
}

// Node adds a node. Spaces part the names of its inputs and outputs, and "_"
// leaves one out. attributes alternate names and values for [onnx.NewAttribute].
func (b *Builder) Node(op, inputs, outputs string, attributes ...any) *Builder {
	n := &onnx.Node{Op: op, Inputs: names(inputs), Outputs: names(outputs)}
	for i := 0; i < len(attributes); i += 2 {
		n.SetAttr(attributes[i].(string), attributes[i+1])
	}
	b.Model.Graph.Nodes = append(b.Model.Graph.Nodes, n)
	return b
}

func names(list string) []string {
	names := strings.Fields(list)
	for i, name := range names {
		if name == "_" {
			names[i] = ""
		}
	}
	return names
}

// External makes an initializer refer to the start of a file beside the model,
// which it leaves to the caller to write.
func (b *Builder) External(name, file string) *Builder {
	t := b.Model.Graph.Constants()[name]
	// A TensorProto's external_data holds {key: "location", value: file}, and its
	// data_location is 1.
	entry := protowire.AppendString([]byte("\x0a\x08location\x12"), file)
	data := must((&onnx.Tensor{Name: name, Elem: t.Elem, Dims: t.Dims}).Marshal())
	data = append(protowire.AppendBytes(append(data, 13<<3|2), entry), 14<<3, 1)
	*t = *must(onnx.ParseTensor(data))
	return b
}

// Endless returns a model without inputs whose run never ends.
func Endless() *Builder {
	body := New().Input("i", onnx.Int64).Input("go", onnx.Bool).Input("v", onnx.Float32).
		Node("Identity", "go", "again").Node("Neg", "v", "w").Output("again", onnx.Bool).Output("w", onnx.Float32)
	return New().Const("n", int64(math.MaxInt64)).Const("x", float32(1)).
		Node("Loop", "n _ x", "y", "body", body.Model.Graph).Output("y", onnx.Float32)
}

// Meta sets one entry of the metadata.
func (b *Builder) Meta(key, value string) *Builder {
	b.Model.SetMeta(key, value)
	return b
}

// WriteFile writes the model to path.
func (b *Builder) WriteFile(path string) error {
	data, err := b.Model.Marshal()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, data)
}

// Save writes the model into a temporary folder, and returns the file's path.
func (b *Builder) Save(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.onnx")
	if err := b.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Open saves the model and reads it back with [onnx.Open].
func (b *Builder) Open(t testing.TB) *onnx.Model {
	t.Helper()
	m, err := onnx.Open(b.Save(t))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
