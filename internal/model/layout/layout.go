// Package layout turns the traces of a model's outputs into a head. It knows no maker:
// it says which numbers hold what, or why that cannot be told.
//
// There are three kinds of model. [Model.Decoded] reads a detector whose graph computes
// boxes, however it arranges them. [Model.Undecoded] finds the grid of one whose graph
// ends before that, and [Model.Tasks] and [Model.ForTask] read the models with no boxes.
// [Model.ByName] and [Model.ByShape] are for outputs that cannot be traced.
package layout

import (
	"slices"
	"strings"

	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
)

// Model is a traced model.
type Model struct {
	*Graph
	File    *onnx.Model
	Trace   *trace.Result
	Outputs []*Output // those that are tensors of numbers
	Hints

	tables []*table
}

// Hints are what the user or the metadata has said of the outputs. Zero says nothing.
type Hints struct {
	Labels    int    // how many class names there are
	Keypoints [2]int // how many, and the values of each
	Output    string // the name of the one to read
}

// Output is one of a model's outputs.
type Output struct {
	Index int // among the model's
	Name  string
	// Shape is that of the trace or, if that is lost, the declared one, with -1 where it is free.
	Shape   []int
	Batched bool // the first axis is that of the batch
	Float   bool
	Trace   *trace.Tensor
}

// New joins a model and its trace.
func New(file *onnx.Model, g *Graph, traced *trace.Result) *Model {
	m := &Model{Graph: g, File: file, Trace: traced}
	for i, info := range file.Graph.Outputs {
		if info.Type.Kind != onnx.KindTensor || info.Type.Elem == onnx.String {
			continue
		}
		dtype, _ := info.Type.Elem.DType()
		o := &Output{Index: i, Name: info.Name, Shape: traced.Outputs[i].Shape, Trace: traced.Outputs[i]}
		o.Float = dtype.IsFloat() || info.Type.Elem == onnx.BFloat16
		if o.Trace.Lost() {
			o.Shape, _ = info.Type.Sizes()
		}
		o.Batched = len(o.Shape) > 0 && (o.Shape[0] == traced.Batch || o.Shape[0] < 0)
		m.Outputs = append(m.Outputs, o)
		isBytes := info.Type.Elem.Bits() <= 8 // quantised numbers, whose scale nobody applies
		if t := m.asTable(o); t != nil && !isBytes {
			m.tables = append(m.tables, t)
		}
	}
	return m
}

// OutputAt returns the output with that place among the model's, or nil if it is no tensor of numbers.
func (m *Model) OutputAt(index int) *Output {
	if at := slices.IndexFunc(m.Outputs, func(o *Output) bool { return o.Index == index }); at >= 0 {
		return m.Outputs[at]
	}
	return nil
}

// own returns the shape for one image.
func (o *Output) own() []int {
	if o.Batched {
		return o.Shape[1:]
	}
	return o.Shape
}

// sides returns the shape for one image, without its axes of 1.
func (o *Output) sides() []int {
	return slices.DeleteFunc(slices.Clone(o.own()), func(size int) bool { return size == 1 })
}

// count returns the numbers for one image, or 0 if that is unknown.
func (o *Output) count() int {
	count := 1
	for _, size := range o.own() {
		count = min(count*min(max(size, 0), 1<<30), 1<<30)
	}
	return count
}

// IsNamed says whether the output's name holds any of these lower-case words. A
// name with a slash is the path of a layer, and says nothing of what it means.
func (o *Output) IsNamed(words ...string) bool {
	name := strings.ToLower(o.Name)
	holds := func(word string) bool { return strings.Contains(name, word) }
	return !strings.Contains(name, "/") && slices.ContainsFunc(words, holds)
}

// Boxes is how a detector's outputs are read.
type Boxes struct {
	post.Decoding
	// Logits says that the scores still need an activation. The graph does not show which.
	Logits       bool
	Classes      int // how many class numbers there are, or 0 if that is unknown
	KeypointSize int // 2 or 3, or 0 if that is unknown
	Unbatched    bool
	// Subset is not nil if the scores may be only some of the network's classes.
	Subset *Subset
	Traits
}

// Subset says which of a network's classes have a score in the output.
type Subset struct {
	Of      int
	Numbers []int
}

// Traits are facts about the network behind a head, which no arrangement of its outputs changes.
type Traits struct {
	Style    Style
	BoxLayer *trace.Layer // from which the size of a box comes
	Bins     int          // of a DFL, or 0
	// FromCentre says that distances are in strides, and are measured from the centre of a cell.
	FromCentre bool
	Objectness bool
	Softmax    bool
	Chosen     bool // the graph chooses among the rows
	Suppressed bool // with an NMS
}

// Style is how a network codes the size of a box.
type Style int

// The styles.
const (
	Distances   Style = iota + 1 // from a cell to each side
	Exponential                  // as in SSD and YOLOX
	Squared                      // the square of a sigmoid, as in YOLOv5
	Queries                      // a DETR's, which belong to no cell
)

func (m *Model) newBoxes() *Boxes {
	return &Boxes{Decoding: post.Decoding{Layout: make(post.Layout, len(m.File.Graph.Outputs))}}
}

// Row returns a row in which each part has its usual width.
func Row(parts ...post.Part) post.Row {
	var row post.Row
	for _, p := range parts {
		span := post.Span{Part: p, Width: 1}
		if p == post.PartBox {
			span.Width = 4
		}
		row = append(row, span)
	}
	return row
}
