package family

import (
	"cmp"
	"slices"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/onnx"
	"ortrun/internal/postprocess"
)

// part is one of a model's outputs.
type part struct {
	index int
	name  string
	shape []int // -1 where free
	float bool
	trace *trace.Value // what its fields hold; it has none where that is unknown
}

// parts sorts a model's outputs by what their shapes could hold.
type parts struct {
	all     []part
	vectors []part // [batch, n], also with trailing axes of 1
	tables  []part // [batch, n, m]
	planes  []part // [batch, c, h, w]
}

// findParts traces the outputs, and sorts them.
func (r *resolver) findParts() error {
	r.traceOutputs()
	p := &r.parts
	for i, info := range r.model.Graph.Outputs {
		if info.Type.Kind != onnx.KindTensor || info.Type.Elem == onnx.String {
			continue
		}
		output := newPart(i, info, r.traced.Outputs[i])
		p.all = append(p.all, output)
		switch shape := output.shape; {
		case len(shape) == 1, len(shape) == 2, len(shape) == 4 && shape[2] == 1 && shape[3] == 1:
			p.vectors = append(p.vectors, output)
		case len(shape) == 3 && output.float:
			p.tables = append(p.tables, output)
		case len(shape) == 4 && output.float:
			p.planes = append(p.planes, output)
		}
	}
	if len(p.tables) > 0 {
		r.tail = r.graph.tail(p.table().name)
	}
	return nil
}

// traceOutputs sets r.traced, at the input's size or a usual one.
func (r *resolver) traceOutputs() {
	size := cmp.Or(r.innerSize(), defaults.Size)
	for axis, fixed := range r.image.size {
		if fixed > 0 {
			size[axis] = fixed
		}
	}
	input := trace.Input{Name: r.image.name, Size: size.point(), Channels: r.image.channels, ChannelsLast: r.image.channelsLast, Others: map[string]float64{}}
	for i, info := range r.model.Inputs() {
		switch r.Inputs[i].Role {
		case ImageSize, ImageShape:
			input.Others[info.Name] = float64(size[0])
		case ScaleFactor:
			input.Others[info.Name] = 1
		}
	}
	r.traced = trace.Outputs(r.model.Graph, r.graph.Index, input)

	// An export may declare any size, and yet store the grid of the size that it was traced with.
	if grid := r.traced.GridSize; r.image.size == (Size{-1, -1}) && r.innerSize() == (Size{}) && min(grid.X, grid.Y) > 0 && max(grid.X, grid.Y) <= maxSide {
		r.image.size = sizeOf(grid)
		size = r.image.size
	}
	r.tracedSize = size
}

// newPart joins an output's declared shape and its trace. A trace that the shape contradicts is dropped.
func newPart(index int, info *onnx.ValueInfo, traced *trace.Value) part {
	shape, _ := info.Type.Sizes()
	if shape == nil { // some tools declare no rank
		shape = slices.Repeat([]int{-1}, cmp.Or(len(traced.Shape), 3))
	}
	width, axis := len(traced.Fields), traced.FieldAxis(len(shape))
	switch {
	case width < 2:
	case axis < 0, shape[axis] >= 0 && shape[axis] != width:
		traced = &trace.Value{Selected: traced.Selected}
	default:
		shape[axis] = width
	}
	elem := info.Type.Elem
	float := elem == onnx.Float32 || elem == onnx.Float16 || elem == onnx.Float64 || elem == onnx.BFloat16
	return part{index, info.Name, shape, float, traced}
}

// byIndex returns the output with that place among the model's. One that is no tensor has no shape.
func (p *parts) byIndex(index int) part {
	for _, output := range p.all {
		if output.index == index {
			return output
		}
	}
	return part{index: index, trace: &trace.Value{}}
}

// haveLevels says whether the rows of the tables are the cells of several feature maps, as no DETR's are.
func (p *parts) haveLevels() bool {
	return slices.ContainsFunc(p.tables, func(t part) bool { return len(t.trace.Levels) > 1 })
}

// table returns the main table. Of the two that YOLOv9's dual head has, its
// makers use the second.
func (p *parts) table() part {
	if len(p.tables) == 2 && slices.Equal(p.tables[0].shape, p.tables[1].shape) {
		return p.tables[1]
	}
	return p.tables[0]
}

// tableForEachLevel returns the tables, finest first, of a graph that was cut off
// just before it joined them. It returns nil for any other.
func (p *parts) tableForEachLevel() []part {
	isOther := func(t part) bool {
		return len(t.trace.Levels) != 1 || t.trace.Levels[0].Stride == 0 || len(t.trace.Fields) != len(p.tables[0].trace.Fields)
	}
	if len(p.tables) < 2 || slices.ContainsFunc(p.tables, isOther) {
		return nil
	}
	byStride := func(a, b part) int { return a.trace.Levels[0].Stride - b.trace.Levels[0].Stride }
	tables := slices.SortedFunc(slices.Values(p.tables), byStride)
	if len(slices.CompactFunc(slices.Clone(tables), func(a, b part) bool { return byStride(a, b) == 0 })) < len(tables) {
		return nil
	}
	return tables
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

// strideSets are the levels of the usual head, and of P6, P2 and tiny ones.
var strideSets = [][]int{{8, 16, 32}, {8, 16, 32, 64}, {4, 8, 16, 32}, {16, 32}}

// anchorsPerCell returns 1 or 3 if n is so many times the grid cells of the
// model's input, and otherwise 0.
func (r *resolver) anchorsPerCell(n int) int {
	for _, strides := range strideSets {
		if cells := r.cells(strides); cells > 0 && (n == cells || n == 3*cells) {
			return n / cells
		}
	}
	return 0
}

// cells returns the number of grid cells at some strides, or 0 if the input's size is dynamic.
func (r *resolver) cells(strides []int) int {
	if slices.Min(r.image.size[:]) < 0 {
		return 0
	}
	cells := 0
	for _, stride := range strides {
		grid := postprocess.Grid(r.image.size.point(), stride)
		cells += grid.X * grid.Y
	}
	return cells
}

// axes returns the rows and fields of the main table, each -1 if it is free, and
// whether the fields come first. dense says that it has a row for each anchor.
func (r *resolver) axes(dense bool) (rows, fields int, fieldsFirst bool) {
	shape := r.parts.table().shape
	a, b := shape[1], shape[2]
	switch {
	case len(r.parts.table().trace.Fields) > 1:
		fieldsFirst = r.parts.table().trace.FieldsFirst()
	case !dense:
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
