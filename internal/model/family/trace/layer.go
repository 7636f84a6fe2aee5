package trace

import (
	"image"
	"math"
	"slices"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// weights returns the stored weights of a convolution or a matrix product, or nil.
func (t *tracer) weights(n *onnx.Node) *onnx.Tensor {
	operands := Operands(n)
	if len(operands) < 2 {
		return nil
	}
	return t.index.Constant(t.index.Source(operands[1], graph.Ops("Identity", "Cast", "QuantizeLinear", "DequantizeLinear")))
}

// isLayer says whether a node is a learned layer, before which the trace does not look.
func (t *tracer) isLayer(n *onnx.Node) bool {
	switch Op(n) {
	case "Conv", "MatMul":
		return !t.isFixedLayer(n)
	case "ConvTranspose", "Gemm", "QGemm", "Einsum":
		return true
	}
	return false
}

// isFixedLayer says whether a node is one of the two layers that a head has for
// arithmetic: the mean of a DFL's bins, or a 4x4 matrix that recodes a box.
func (t *tracer) isFixedLayer(n *onnx.Node) bool {
	w := t.weights(n)
	switch {
	case w == nil:
		return false
	case Op(n) == "MatMul" && slices.Equal(w.Dims, []int{4, 4}):
		return true
	case len(w.Dims) == 0 || w.Len() != slices.Max(w.Dims):
		return false
	}
	return t.followsSoftmax(n)
}

// isInTail says whether the trace looks at what comes before a node. The scale
// of a dynamically quantised layer depends on the whole network, and tells nothing.
func (t *tracer) isInTail(n *onnx.Node) bool {
	if graph.Is(n, "DynamicQuantizeLinear") {
		return t.followsSoftmax(n)
	}
	return !t.isLayer(n)
}

func (t *tracer) followsSoftmax(n *onnx.Node) bool {
	moves := graph.Ops("Transpose", "Reshape", "Cast", "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear")
	return Op(t.index.Producer(t.index.Source(n.Inputs[0], moves))) == "Softmax"
}

// layer returns a learned layer's channels.
func (t *tracer) layer(n *onnx.Node) *Value {
	w := t.weights(n)
	v := &Value{}
	width := 0
	switch op := Op(n); {
	case w == nil:
	case op == "Conv" && len(w.Dims) == 4:
		width = w.Dims[0]
		stride := t.strides[n.Outputs[0]]
		level := Level{Anchors: 1}
		v.Shape = []int{1, width, -1, -1}
		if stride >= 1 && stride <= 1<<12 && stride == math.Trunc(stride) {
			level.Stride = int(stride)
			v.Shape[2] = (t.input.Size.Y + level.Stride - 1) / level.Stride
			v.Shape[3] = (t.input.Size.X + level.Stride - 1) / level.Stride
		}
		v.Levels = []Level{level}
		v.back = 3
	case op == "MatMul" && len(w.Dims) == 2:
		width = w.Dims[1]
		v.back = 1
	case op == "Gemm" && len(w.Dims) == 2:
		width = w.Dims[1]
		if n.Int("transB", 0) != 0 {
			width = w.Dims[0]
		}
		v.Shape = []int{-1, width}
		v.back = 1
	}
	if width < 1 || width > maxFields {
		return &Value{}
	}
	t.layers++
	v.Fields = make([]Field, width)
	for channel := range v.Fields {
		v.Fields[channel] = Field{Kind: Raw, Layer: t.layers, Channel: channel}
	}
	if fused := n.Attr("activation"); fused != nil {
		return activate(fused.String, v)
	}
	return v
}

// fixedLayer traces a node that passes isFixedLayer.
func (t *tracer) fixedLayer(n *onnx.Node) *Value {
	x, w := t.in(n, 0).clone(), t.weights(n)
	switch {
	case Op(n) == "Conv":
		x.resize(3, 1)
	case len(w.Dims) == 1 && len(x.Shape) > 0:
		x.Shape = x.Shape[:len(x.Shape)-1]
	case w.Len() != slices.Max(w.Dims):
		return recode(x, storedValue(w).known)
	default:
		x.resize(1, 1)
	}
	return t.distances(x)
}

// recode multiplies a box's four fields by a matrix.
func recode(x *Value, matrix *known) *Value {
	if len(x.Fields) != 4 || matrix.stored == nil {
		return x.lost()
	}
	fields := make([]Field, 4)
	for to := range fields {
		fields[to].Kind = Computed
		for from, f := range x.Fields {
			fields[to].Reach += f.Reach * matrix.element(4*from+to)
		}
	}
	x.Fields = fields
	return x
}

// distances returns the result of a DFL. x has the bins as its fields, and the result's shape.
func (t *tracer) distances(x *Value) *Value {
	if x.Fields == nil {
		return x
	}
	t.Bins = len(x.Fields)
	if t.Classes == t.Bins { // that softmax was not over classes
		t.Classes = 0
	}
	x.Fields = []Field{{Kind: Computed}}
	for back := 1; back < len(x.Shape); back++ {
		if x.size(back) == 4 && x.refold(4) { // the four sides were counted as anchors
			x.back = back
			x.ByAnchor = false
			for side := range x.Fields {
				x.Fields[side].Channel = side
			}
			break
		}
	}
	return x
}

// findStrides works out how many input pixels a cell of each feature map covers.
// A value whose stride cannot be told is left out.
func (t *tracer) findStrides() {
	t.strides = map[string]float64{}
	pixels := map[string]bool{t.input.Name: true} // the values before the first convolution
	for _, n := range t.index.Nodes {
		if len(n.Inputs) == 0 || n.Op == "Shape" {
			continue
		}
		// Where maps are added or joined they have one stride, unless one was pooled to a point.
		stride := 0.0
		for _, name := range n.Inputs {
			if s := t.strides[name]; s > 0 && (stride == 0 || s < stride) {
				stride = s
			}
		}
		first := stride == 0 && slices.ContainsFunc(n.Inputs, func(name string) bool { return pixels[name] })
		if first && Op(n) == "Conv" {
			first = false
			stride = t.stemStride(n)
		}
		stride *= t.strideFactor(n, stride)
		for i, name := range n.Outputs {
			if n.Op == "DynamicQuantizeLinear" && i > 0 {
				break // the scale and the zero point are no maps
			}
			pixels[name] = first
			t.strides[name] = stride
		}
	}
}

// stemStride returns the stride of the first convolution's input. A Focus stem
// has moved each 2x2 block of pixels into the channels, in one of many ways.
func (t *tracer) stemStride(conv *onnx.Node) float64 {
	if w := t.weights(conv); w != nil && len(w.Dims) == 4 && w.Dims[1] == 4*t.input.Channels {
		return 2
	}
	return 1
}

// strideFactor returns by how much a node multiplies the stride, or 0 if that is unknown.
func (t *tracer) strideFactor(n *onnx.Node, stride float64) float64 {
	step := 1.0
	if steps := n.Ints("strides"); len(steps) > 0 && steps[0] > 0 {
		step = float64(steps[0])
	}
	switch Op(n) {
	case "Conv", "MaxPool", "AveragePool":
		return step
	case "ConvTranspose":
		return 1 / step
	case "SpaceToDepth":
		return float64(n.Int("blocksize", 0))
	case "Slice":
		if len(n.Inputs) == 5 && t.in(n, 4).lastElement() != 1 {
			return 0
		}
	case "DepthToSpace":
		return 1 / float64(max(n.Int("blocksize", 1), 1))
	case "GlobalAveragePool", "GlobalMaxPool":
		return 0
	case "Resize", "Upsample":
		return t.resizeFactor(n, stride)
	}
	return 1
}

func (t *tracer) resizeFactor(n *onnx.Node, stride float64) float64 {
	if scales := n.Attr("scales"); scales != nil && len(scales.Floats) == 4 && scales.Floats[2] > 0 {
		return 1 / float64(scales.Floats[2])
	}
	last := t.in(n, len(n.Inputs)-1)
	if stride == 0 || last.known == nil || last.known.stored == nil || last.known.stored.Len() != 4 {
		return 0
	}
	// The third axis is a side of the map, whether its channels come first or last.
	side := last.known.element(2)
	if side <= 0 {
		return 0
	}
	if len(n.Inputs) < 4 {
		return 1 / side
	}
	// A size may have been rounded up, so the nearest power of two is taken.
	return math.Exp2(math.Round(math.Log2(float64(t.input.Size.Y) / side / stride)))
}

// noteGrid records the input size that a stored grid fits, when it is added to v.
func (t *tracer) noteGrid(grid, v *Value) {
	if v.Levels != nil {
		t.Levels = v.Levels
	}
	if grid.known.stored == nil || product(grid.Shape) != grid.known.stored.Len() || len(v.Levels) == 0 {
		return
	}
	if stride := v.Levels[0].Stride; len(v.Levels) == 1 && len(grid.Shape) >= 4 {
		back := 1
		if !v.FieldsFirst() {
			back = 2
		}
		if columns, rows := grid.size(back), grid.size(back+1); min(columns, rows) > 1 {
			t.GridSize = image.Pt(columns, rows).Mul(stride)
		}
		return
	}
	// A flat list of cells tells only their number, so a square is looked for.
	for side := 32; side <= 4096 && len(v.Levels) > 1; side += 32 {
		rows := 0
		for _, level := range v.Levels {
			cells := (side + level.Stride - 1) / max(level.Stride, 1)
			rows += cells * cells * level.Anchors
		}
		if slices.Contains(grid.Shape, rows) {
			t.GridSize = image.Pt(side, side)
		}
	}
}
