package trace

import (
	"fmt"
	"image"
	"strings"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/onnxtest"
)

// head has a layer of 6 channels on a grid of 3 by 2, as "map", and flattened to [1, 6, 6] as "table".
func head() *onnxtest.Builder {
	b := onnxtest.New().Input("x", onnx.Float32, 1, 3, 16, 24).Output("y", onnx.Float32).Const("w", make([]float32, 18), 6, 3, 1, 1)
	for i := range 7 {
		b.Const(fmt.Sprint("i", i), []int64{int64(i)})
	}
	return b.Const("half", float32(0.5)).Const("flat", []int64{1, 6, -1}).
		Node("Conv", "x w", "map", "strides", []int{8, 8}).Node("Reshape", "map flat", "table")
}

func traced(b *onnxtest.Builder) *Result {
	return Model(b.Model, graph.NewIndex(b.Model.Graph), Input{Name: "x", Batch: 1, Size: image.Pt(24, 16), Channels: 3})
}

// formula writes a layer's channel as c2(1,0), with its cell.
func formula(t Term) string {
	var words []string
	if t.Offset != 0 || t.IsNumber() {
		words = append(words, fmt.Sprint(t.Offset))
	}
	for _, p := range t.Parts {
		word := fmt.Sprintf("c%d%v", p.Channel, p.Cell)
		if p.Op != Raw {
			var args []string
			for _, arg := range p.Args {
				args = append(args, formula(arg))
			}
			word = p.Op + "[" + strings.Join(args, ", ") + "]"
		}
		if p.Factor != 1 {
			word = fmt.Sprint(p.Factor, " ", word)
		}
		words = append(words, word)
	}
	return strings.Join(words, " + ")
}

func TestElementsHaveTheirFormulas(t *testing.T) {
	rows := func() *onnxtest.Builder {
		return head().Node("Slice", "table i0 i1 i1", "a").Node("Slice", "table i2 i3 i1", "b")
	}
	for name, c := range map[string]struct {
		model   *onnxtest.Builder
		element int
		want    string
	}{
		"a reshape":   {head().Node("Identity", "table", "y"), 2*6 + 4, "[1 6 6] c2(1,1)"},
		"a transpose": {head().Node("Transpose", "table", "y", "perm", []int{0, 2, 1}), 2*6 + 4, "[1 6 6] c4(2,0)"},
		"a join":      {rows().Node("Concat", "b a", "y", "axis", 1), 6 + 5, "[1 2 6] c0(2,1)"},
		"a gather":    {head().Node("Gather", "table i5", "y", "axis", -2), 3, "[1 1 6] c5(0,1)"},
		"a corner":    {rows().Node("Mul", "b half", "h").Node("Sub", "a h", "y"), 1, "[1 1 6] c0(1,0) + -0.5 c2(1,0)"},
		"a grid":      {rows().Const("grid", []float32{4, 12, 20, 4, 12, 20}).Node("Add", "a grid", "y"), 4, "[1 1 6] 12 + c0(1,1)"},
		"cancelling":  {rows().Node("Add", "a b", "s").Node("Sub", "s a", "y"), 0, "[1 1 6] c2(0,0)"},
		"a product":   {rows().Node("Sigmoid", "a", "s").Node("Mul", "s b", "y"), 0, "[1 1 6] Mul[Sigmoid[c0(0,0)], c2(0,0)]"},
		"a shape":     {head().Node("Shape", "map", "y"), 3, "[4] 3"},
		"a loop":      {head().Node("Loop", "i1 _ table", "l").Node("Neg", "l", "y"), 0, "[] unknown[]"},
	} {
		c.model.Model.Graph.Outputs[0].Type.Shape = nil
		y := traced(c.model).Outputs[0]
		if got := fmt.Sprint(y.Shape, " ", formula(y.At(c.element))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheBestScoreIsThatOfTheBestClass(t *testing.T) {
	r := traced(head().Node("Sigmoid", "table", "s").Node("ReduceMax", "s", "y", "axes", []int{1}).Node("ArgMax", "table", "class", "axis", 1))
	for row := range 6 {
		score, class := r.Outputs[0].At(row), r.Value("class").Number(row)
		if !score.IsScore() || float64(score.Source().Channel) != class {
			t.Errorf("row %d has %s, and the class %g", row, formula(score), class)
		}
	}
}

func TestAStoredShapeShowsTheSizeThatFits(t *testing.T) {
	r := traced(head().Const("grid", make([]float32, 24), 4, 6).Node("Add", "map grid", "y"))
	if r.Misfit != [2]float64{2, 2} {
		t.Errorf("the misfit is %v", r.Misfit)
	}
}

// Each node doubles the paths to the layer, so following them all would never end.
func TestWorkIsBounded(t *testing.T) {
	b, last := head(), "table"
	for i := range 200 {
		next := fmt.Sprint("v", i)
		b.Node("Transpose", last, next+"t", "perm", []int{0, 2, 1}).Node("Mul", last+" "+next+"t", next)
		last = next
	}
	if y := traced(b.Node("Identity", last, "y")).Outputs[0]; y.At(1).IsNumber() {
		t.Errorf("got %v", y.At(1).Offset)
	}
}
