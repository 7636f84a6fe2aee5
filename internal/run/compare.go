package run

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// Tolerance says what counts as equal. A float may be Abs + Rel × |want| away,
// as in numpy.allclose, and NaN equals NaN. An integer may be Abs away.
type Tolerance struct {
	Abs, Rel float64
	SameType bool // or else numbers are compared by value, whatever their dtypes
}

// Comparison is one output compared with what was expected.
type Comparison struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Problem is set where elements cannot be paired, as when shapes differ.
	Problem    string `json:"problem,omitempty"`
	Elements   int    `json:"elements"`
	Mismatches int    `json:"mismatches"`
	Worst      *Worst `json:"worst,omitempty"` // unless all are identical
}

// Worst is the element that lies furthest beyond, or least within, the tolerance.
type Worst struct {
	Index []int  `json:"index"`
	Got   string `json:"got"`
	Want  string `json:"want"`
}

func (c Comparison) String() string {
	switch {
	case c.Problem != "":
		return c.Problem
	case c.Worst == nil:
		return "identical"
	}
	verdict := "within tolerance"
	if !c.Passed {
		verdict = fmt.Sprintf("%d of %d elements differ", c.Mismatches, c.Elements)
	}
	return fmt.Sprintf("%s; the worst, at %s, is %s and should be %s",
		verdict, tensor.FormatShape(c.Worst.Index), c.Worst.Got, c.Worst.Want)
}

// CompareArrays compares outputs with the arrays of a file, by the names of
// [Flatten]. It skips the arrays that ignore accepts.
func (t Tolerance) CompareArrays(outputs []Output, names []string, arrays []npy.Array, ignore func(name string) bool) ([]Comparison, error) {
	flat, values := Flatten(outputs), map[string]*onnx.Value{}
	have := make([]string, len(flat))
	for i, output := range flat {
		have[i], values[output.Name] = output.Name, output.Value
	}
	var comparisons []Comparison
	for i, name := range matchNames(names, have) {
		got := values[name]
		switch {
		case got != nil:
			comparisons = append(comparisons, t.compare(Output{name, got}, FromArray(arrays[i]))...)
		case name == "":
			return nil, fmt.Errorf("it holds one array without a name, and the outputs are %s", npy.List(have))
		case !ignore(name):
			comparisons = append(comparisons, Comparison{Name: name, Problem: "there is no such output, only " + npy.List(have)})
		}
	}
	if comparisons == nil {
		return nil, fmt.Errorf("it holds none of the outputs, which are %s", npy.List(have))
	}
	return comparisons, nil
}

// CompareOutputs compares each of want with the output of its name.
func (t Tolerance) CompareOutputs(outputs, want []Output) []Comparison {
	var comparisons []Comparison
	for _, w := range want {
		got := Output{Name: w.Name}
		i := slices.IndexFunc(outputs, func(o Output) bool { return o.Name == w.Name })
		if i >= 0 {
			got = outputs[i]
		}
		comparisons = append(comparisons, t.compare(got, w.Value)...)
	}
	return comparisons
}

// compare gives one comparison for each tensor within an output.
func (t Tolerance) compare(got Output, want *onnx.Value) []Comparison {
	c, g := Comparison{Name: got.Name}, got.Value
	switch {
	case g == nil && want == nil:
	case g == nil || want == nil || !t.canPair(g, want):
		c.Problem = fmt.Sprintf("it is %s and should be %s", g, want)
	case len(g.Items) > 0:
		if g.Kind == onnx.KindMap {
			got.Value, want = sortedMap(g), sortedMap(want)
		}
		var all []Comparison
		for i, item := range got.items() {
			all = append(all, t.compare(item, want.Items[i])...)
		}
		return all
	case g.Kind == onnx.KindTensor:
		t.compareTensors(&c, g, want)
	}
	c.Passed = c.Problem == "" && c.Mismatches == 0
	return []Comparison{c}
}

func (t Tolerance) canPair(got, want *onnx.Value) bool {
	_, gotNumbers := got.Elem.DType()
	_, wantNumbers := want.Elem.DType()
	return got.Kind == want.Kind && len(got.Items) == len(want.Items) && slices.Equal(got.Shape, want.Shape) &&
		(got.Elem == want.Elem || !t.SameType && gotNumbers && wantNumbers)
}

func (t Tolerance) compareTensors(c *Comparison, got, want *onnx.Value) {
	g, errGot := ToArray(got)
	w, errWant := ToArray(want)
	switch {
	case errGot != nil || errWant != nil:
		if !bytes.Equal(got.Data, want.Data) {
			c.Problem = fmt.Sprintf("its bytes differ, and ortrun has no finer comparison for %s", got.Elem)
		}
	case g.Tensor == nil:
		c.tally(got.Shape, len(got.Strings), func(i int) (float64, bool) { return 1, got.Strings[i] == want.Strings[i] },
			func(i int) (string, string) { return strconv.Quote(got.Strings[i]), strconv.Quote(want.Strings[i]) })
	default:
		c.tally(got.Shape, g.Tensor.Len(), t.judge(g.Tensor, w.Tensor),
			func(i int) (string, string) { return element(g.Tensor, i), element(w.Tensor, i) })
	}
}

// tally counts the elements that lie beyond the tolerance by a positive excess.
func (c *Comparison) tally(shape []int, n int, judge func(i int) (excess float64, identical bool), show func(i int) (got, want string)) {
	c.Elements = n
	worst, most := -1, math.Inf(-1)
	for i := range n {
		excess, identical := judge(i)
		if identical {
			continue
		}
		if excess > 0 {
			c.Mismatches++
		}
		if worst < 0 || excess > most {
			worst, most = i, excess
		}
	}
	if worst < 0 {
		return
	}
	c.Worst = &Worst{Index: make([]int, len(shape))}
	c.Worst.Got, c.Worst.Want = show(worst)
	for axis, size := range slices.Backward(shape) {
		c.Worst.Index[axis], worst = worst%size, worst/size
	}
}

func (t Tolerance) judge(got, want *tensor.Tensor) func(i int) (excess float64, identical bool) {
	// Both are contiguous, and of the right dtype once cast.
	g, _ := tensor.Data[float64](got.Cast(tensor.Float64))
	w, _ := tensor.Data[float64](want.Cast(tensor.Float64))
	integers := !got.DType().IsFloat() && !want.DType().IsFloat()
	return func(i int) (float64, bool) {
		distance := math.Abs(g[i] - w[i])
		switch {
		case integers:
			if math.Abs(w[i]) >= 1<<53 { // beyond what a float64 holds exactly
				distance = exactDistance(element(got, i), element(want, i))
			}
			return distance - t.Abs, distance == 0
		case g[i] == w[i] || math.IsNaN(g[i]) && math.IsNaN(w[i]):
			return 0, true
		case math.IsNaN(distance) || math.IsInf(distance, 0):
			return math.Inf(1), false
		}
		return distance - (t.Abs + t.Rel*math.Abs(w[i])), false
	}
}

func exactDistance(a, b string) float64 {
	var x, y big.Int
	if _, ok := x.SetString(a, 10); !ok { // a bool
		return math.Inf(1)
	}
	y.SetString(b, 10)
	distance, _ := x.Sub(&x, &y).Float64()
	return math.Abs(distance)
}

// element returns the text of element i of a contiguous tensor.
func element(t *tensor.Tensor, i int) string {
	flat, _ := t.View(t.Len())
	one, _ := flat.Select(0, i)
	return one.Values(1)[0]
}

// sortedMap orders a map by its keys, as their order has no meaning.
func sortedMap(m *onnx.Value) *onnx.Value {
	keys := m.Items[0]
	order := make([]int, keys.Shape[0])
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		if keys.Elem == onnx.String {
			return cmp.Compare(keys.Strings[a], keys.Strings[b])
		}
		return cmp.Compare(int64(binary.LittleEndian.Uint64(keys.Data[8*a:])),
			int64(binary.LittleEndian.Uint64(keys.Data[8*b:])))
	})
	sorted := &onnx.Value{Kind: onnx.KindMap}
	for _, item := range m.Items {
		v, size := &onnx.Value{Kind: onnx.KindTensor, Elem: item.Elem, Shape: item.Shape}, item.Elem.Bits()/8
		for _, i := range order {
			v.Data = append(v.Data, item.Data[i*size:][:size]...)
			if item.Elem == onnx.String {
				v.Strings = append(v.Strings, item.Strings[i])
			}
		}
		sorted.Items = append(sorted.Items, v)
	}
	return sorted
}
