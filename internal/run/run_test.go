package run

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

func literal(t *testing.T, text string) *onnx.Value {
	t.Helper()
	array, err := npy.ParseLiteral(text, 0)
	if err != nil {
		t.Fatal(err)
	}
	return FromArray(array)
}

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		got, want string
		passes    bool
		says      string
	}{
		{"[nan,inf,0.0]", "[nan,inf,-0.0]", true, "identical"},
		{"[1000.5,1.0]", "[1000.0,1.0]", true, "within tolerance; the worst, at [0]"},
		{"[[1000.9],[1.1]]", "[[1000.0],[1.0]]", false, "1 of 2 elements differ; the worst, at [1,0], is 1.1 and should be 1"},
		{"[9.0,nan]", "[1.0,1.0]", false, "2 of 2 elements differ; the worst, at [1]"},
		{"1.0", "inf", false, "should be inf"},
		{"-inf", "inf", false, "should be inf"},
		{"100001", "100000", false, "is 100001"},
		{"9007199254740993", "9007199254740992", false, "is 9007199254740993"},
		{"[1,0]", "[true,false]", true, "identical"},
		{`["a","b"]`, `["a","c"]`, false, `is "b" and should be "c"`},
		{`["1"]`, "[1]", false, "it is string[1] and should be int64[1]"},
		{"[1]", "1", false, "it is int64[1] and should be int64[]"},
		{"[]", "[]", true, "identical"},
	} {
		got := Tolerance{Abs: 1e-5, Rel: 1e-3}.compare(Output{"y", literal(t, c.got)}, literal(t, c.want))[0]
		if got.Passed != c.passes || !strings.Contains(got.String(), c.says) {
			t.Errorf("%s against %s: passed is %v, with %q", c.got, c.want, got.Passed, got)
		}
	}
}

func TestCompareMapsInAnyOrder(t *testing.T) {
	of := func(keys, values string) *onnx.Value {
		return &onnx.Value{Kind: onnx.KindMap, Items: []*onnx.Value{literal(t, keys), literal(t, values)}}
	}
	for _, keys := range [][2]string{{`["a","b"]`, `["b","a"]`}, {"[-1,5]", "[5,-1]"}} {
		for values, passes := range map[string]bool{"[2.5,1.5]": true, "[1.5,2.5]": false} {
			got := Tolerance{}.compare(Output{"m", of(keys[0], "[1.5,2.5]")}, of(keys[1], values))
			if !got[0].Passed || got[1].Passed != passes || got[1].Name != "m/values" {
				t.Errorf("%s with %s: %v", keys[1], values, got)
			}
		}
	}
}

func TestMismatchesAreThoseOfAllclose(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		n, number := rapid.IntRange(1, 9).Draw(t, "n"), rapid.Float64Range(-2, 2)
		got, want := rapid.SliceOfN(number, n, n).Draw(t, "got"), rapid.SliceOfN(number, n, n).Draw(t, "want")
		tolerance := Tolerance{Abs: rapid.Float64Range(0, 1).Draw(t, "atol"), Rel: rapid.Float64Range(0, 1).Draw(t, "rtol")}
		var far []int
		for i := range got {
			if math.Abs(got[i]-want[i]) > tolerance.Abs+tolerance.Rel*math.Abs(want[i]) {
				far = append(far, i)
			}
		}
		c := tolerance.compare(Output{"y", onnx.ValueOf(onnxtest.Array(got))}, onnx.ValueOf(onnxtest.Array(want)))[0]
		if c.Mismatches != len(far) || c.Passed != (far == nil) || far != nil && !slices.Contains(far, c.Worst.Index[0]) {
			t.Fatalf("got %+v, and the elements %v are too far", c, far)
		}
	})
}

func TestFillSuitsEveryDType(t *testing.T) {
	for dtype := tensor.Float32; dtype <= tensor.Bool; dtype++ {
		stats := func(fill Fill) tensor.Stats {
			v, err := fill.value(onnxtest.Info("x", onnx.ElemOf(dtype), 100), nil)
			if err != nil {
				t.Fatalf("%s: %v", dtype, err)
			}
			array, _ := v.Array()
			return array.Stats()
		}
		want, most := 0.0, 1.0
		switch {
		case dtype.IsFloat():
			want = -0.5
		case dtype == tensor.Bool:
			want = 1
		case dtype == tensor.Uint8:
			most = 255
		}
		if s := stats(Fill{Value: -0.5}); s.Min != want || s.Max != want {
			t.Errorf("-0.5 as %s gave %+v", dtype, s)
		}
		if s := stats(Fill{Random: true}); s.Min < 0 || s.Max > most || s.Max-s.Min < most/2 {
			t.Errorf("random %s gave %+v", dtype, s)
		}
	}
}

func TestCutKeepsWhatSubgraphsRead(t *testing.T) {
	branch := func(op string) *onnx.Graph {
		return onnxtest.New().Node(op, "captured", op).Output(op, onnx.Float32).Model.Graph
	}
	m := onnxtest.New().Input("x", onnx.Float32).Input("c", onnx.Bool).
		Node("Sin", "x", "captured").Node("Cos", "x", "unused").
		Node("If", "c", "chosen", "then_branch", branch("Neg"), "else_branch", branch("Abs")).
		Node("Add", "chosen unused", "y").Output("y", onnx.Float32).Model
	g := cutAt(m, []string{"chosen"}).Graph
	if len(g.Nodes) != 2 || g.Nodes[0].Op != "Sin" || g.Nodes[1].Op != "If" || !slices.Equal(namesOf(g.Outputs), []string{"chosen"}) {
		t.Errorf("got the nodes %v and the outputs %v", g.Nodes, namesOf(g.Outputs))
	}
}
