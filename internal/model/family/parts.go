package family

import (
	"image"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
)

// part is one of a model's outputs.
type part struct {
	index int
	name  string
	shape []int // -1 where free
	float bool
}

// parts sorts a model's outputs by what their shapes could hold.
type parts struct {
	vectors []part // [batch, n], also with trailing axes of 1
	tables  []part // [batch, n, m]
	planes  []part // [batch, c, h, w]
	anchors []part // [batch, anchor, h, w, fields]
}

func (r *resolver) findParts() error {
	p := &r.parts
	for i, info := range r.model.Graph.Outputs {
		if info.Type.Kind != onnx.KindTensor || info.Type.Elem == onnx.String {
			continue
		}
		shape, _ := info.Type.Sizes()
		if shape == nil { // some tools declare no rank
			shape = []int{-1, -1, -1}
		}
		elem := info.Type.Elem
		output := part{i, info.Name, shape, elem == onnx.Float32 || elem == onnx.Float16 || elem == onnx.Float64 || elem == onnx.BFloat16}
		switch {
		case len(shape) == 1, len(shape) == 2, len(shape) == 4 && shape[2] == 1 && shape[3] == 1:
			p.vectors = append(p.vectors, output)
		case len(shape) == 3 && output.float:
			p.tables = append(p.tables, output)
		case len(shape) == 4 && output.float:
			p.planes = append(p.planes, output)
		case len(shape) == 5:
			p.anchors = append(p.anchors, output)
		}
	}
	if len(p.tables) > 0 {
		r.tail = r.graph.tail(p.table().name)
	}
	return nil
}

// table returns the main table. Of the two that YOLOv9's dual head has, its
// makers use the second.
func (p *parts) table() part {
	if len(p.tables) == 2 && slices.Equal(p.tables[0].shape, p.tables[1].shape) {
		return p.tables[1]
	}
	return p.tables[0]
}

// prototypes returns the planes from which a segmenter mixes its masks.
func (p *parts) prototypes() (part, bool) {
	if len(p.planes) != 1 {
		return part{}, false
	}
	return p.planes[0], true
}

// logits returns the two outputs of a DETR.
func (p *parts) logits() (boxes, logits part, ok bool) {
	tables := slices.DeleteFunc(slices.Clone(p.tables), func(t part) bool {
		return len(p.tables) > 2 && t.name != "pred_boxes" && t.name != "logits" // hidden states may come too
	})
	if len(tables) != 2 {
		return part{}, part{}, false
	}
	boxes, logits = tables[0], tables[1]
	// With three or four classes both end in 4, and only the names tell.
	if logits.shape[2] == 4 && (boxes.shape[2] != 4 || boxes.name == "logits" || boxes.name == "labels") {
		boxes, logits = logits, boxes
	}
	return boxes, logits, boxes.shape[2] == 4
}

// lists returns the places of separate boxes, scores, classes and perhaps a count.
func (p *parts) lists() (o postprocess.Outputs, ok bool) {
	if len(p.tables) != 1 || len(p.vectors) != 2 && len(p.vectors) != 3 {
		return o, false
	}
	o = postprocess.Outputs{Main: p.tables[0].index, Scores: -1, Classes: -1, Count: -1}
	for _, v := range p.vectors {
		switch single := len(v.shape) == 1 || v.shape[1] == 1; {
		case v.float && o.Scores < 0 && v.name != "labels":
			o.Scores = v.index
		case len(p.vectors) == 3 && o.Count < 0 && (single || v.name == "num_dets"):
			o.Count = v.index
		default:
			o.Classes = v.index
		}
	}
	return o, o.Scores >= 0 && o.Classes >= 0 && (o.Count >= 0) == (len(p.vectors) == 3)
}

// strideSets are the levels of the usual head, and of P6, P2 and tiny ones.
var strideSets = [][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}

// anchorsPerCell returns 1 or 3 if n is so many times the grid cells of the
// model's input, and otherwise 0.
func (r *resolver) anchorsPerCell(n int) int {
	size := r.image.size
	if min(size[0], size[1]) < 0 {
		return 0
	}
	for _, strides := range strideSets {
		cells := 0
		for _, stride := range strides {
			grid := postprocess.Grid(image.Pt(size[1], size[0]), stride)
			cells += grid.X * grid.Y
		}
		if n == cells || n == 3*cells {
			return n / cells
		}
	}
	return 0
}

// axes returns the rows and fields of the main table, each -1 if it is free, and
// whether the fields come first.
func (r *resolver) axes(form postprocess.Form) (rows, fields int, fieldsFirst bool) {
	shape := r.parts.table().shape
	a, b := shape[1], shape[2]
	switch {
	case form != postprocess.Dense:
		fieldsFirst = a != b && (r.tail.endsIn("Transpose") && b != 6 || a == 6)
	case a == b:
		fieldsFirst = r.tail.boxesThenScores() != nil && !r.tail.endsIn("Transpose") || r.tail.steps == nil && r.ultralytics()
	case a < 0 || b < 0:
		fieldsFirst = a > 0 && r.anchorsPerCell(a) == 0 || r.anchorsPerCell(b) > 0
	case (r.anchorsPerCell(a) > 0) != (r.anchorsPerCell(b) > 0):
		fieldsFirst = r.anchorsPerCell(b) > 0
	default:
		fieldsFirst = a < b
	}
	if fieldsFirst {
		return b, a, true
	}
	return a, b, false
}
