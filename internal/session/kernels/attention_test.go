package kernels_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/onnx/ops"
	kt "ortrun/internal/session/kernels/kernelstest"
)

type layout = ops.AttentionLayout[int64]

// place lays out an operand with its batch axes and its rows in a random order, and returns how many floats
// that takes. An input may have gaps, and may be the same for each place along a batch axis.
func (g generator) place(a *layout, rows, columns int64, isInput bool) (o ops.Operand[int64], floats int64) {
	sizes, strides := append(a.Batch[:], rows), []*int64{&o.Batch[0], &o.Batch[1], &o.Batch[2], &o.Row}
	gap := func() int64 { return int64(g.oneOf(0, 0, g.IntN(9))) * map[bool]int64{true: 1}[isInput] }
	step := columns
	o.First = gap()
	floats = o.First + columns
	for _, axis := range g.Perm(len(sizes)) {
		if !isInput || g.IntN(6) > 0 {
			*strides[axis] = step + gap()
			floats += *strides[axis] * (sizes[axis] - 1)
			step = *strides[axis] * sizes[axis]
		}
	}
	return o, floats
}

func newAttention(arithmetic ops.Arithmetic, seed uint64) (example, *layout) {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	size := func(usual ...int) int64 { return int64(g.oneOf(append(usual, 1, 1+g.IntN(20), 1+g.IntN(90))...)) }
	a := &layout{Queries: size(49), Keys: size(49, 197), Depth: size(32, 64), ValueDepth: size(32, 64, 80)}
	a.Batch = [3]int64{int64(g.oneOf(1, 1, 2)), int64(g.oneOf(1, 1, 2)), int64(g.oneOf(1, 3))}
	a.Output, _ = g.place(a, a.Queries, a.ValueDepth, false)
	point := kt.Axis{Kernel: 1, Stride: 1, Dilation: 1}
	e := example{seed: seed, Layer: &kt.Layer{Method: ops.Attention, Arithmetic: arithmetic, Outputs: 1, Y: point, X: point}}
	e.Alpha = oneOf[float32](g, 1, 3) / float32(math.Sqrt(float64(a.Depth)))
	e.Causal, e.EmptyRows = g.IntN(4) == 0, g.IntN(2) == 0
	matrices := [][2]int64{{a.Queries, a.Depth}, {a.Keys, a.Depth}, {a.Keys, a.ValueDepth}, {a.Queries, a.Keys}, {a.Queries, a.Keys}}
	for i, matrix := range matrices[:3+g.IntN(3)] {
		var floats int64
		a.Inputs[i], floats = g.place(a, matrix[0], matrix[1], true)
		value := g.normal(1)
		if i >= 3 {
			value = oneOf(g, value, g.normal(0), func() float32 { return oneOf(g, 0, 0, float32(math.Inf(-1))) })
		}
		e.Sources = append(e.Sources, kt.Source{Count: 1, Upsample: 1})
		e.inputs = append(e.inputs, kt.Tensor{Shape: [4]int{1, 1, 1, int(floats)}, Values: fill(int(floats), value)})
	}
	e.Numbers = a.List()
	return e, a
}

// plainAttention computes each output by itself, in float64.
func plainAttention(e example, a *layout) []float64 {
	output := make([]float64, a.Batch[0]*a.Batch[1]*a.Batch[2]*a.Queries*a.ValueDepth)
	each([4]int{int(a.Batch[0]), int(a.Batch[1]), int(a.Batch[2]), int(a.Queries)}, func(i, j, k, query int) {
		start := func(o ops.Operand[int64], row int) int64 {
			return o.First + int64(i)*o.Batch[0] + int64(j)*o.Batch[1] + int64(k)*o.Batch[2] + int64(row)*o.Row
		}
		row := func(input, number int) []float32 { return e.inputs[input].Values[start(a.Inputs[input], number):] }
		scores := make([]float64, a.Keys)
		for key := range scores {
			for c, v := range row(0, query)[:a.Depth] {
				scores[key] += float64(v) * float64(row(1, key)[c]) * float64(e.Alpha)
			}
			for mask := 3; mask < len(e.inputs); mask++ {
				scores[key] += float64(row(mask, query)[key])
			}
			if e.Causal && key > query {
				scores[key] = math.Inf(-1)
			}
		}
		largest, total := slices.Max(scores), 0.0
		for _, score := range scores {
			total += math.Exp(score - largest)
		}
		for key, score := range scores {
			weight := math.Exp(score-largest) / total
			if e.EmptyRows && math.IsNaN(weight) {
				weight = 0
			}
			for c, v := range row(2, key)[:a.ValueDepth] {
				output[start(a.Output, query)+int64(c)] += weight * float64(v)
			}
		}
	})
	return output
}

func TestAttentionEqualsAPlainLoopOnAnyThreads(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for arithmetic, tolerance := range map[ops.Arithmetic]float64{ops.Float32: 1e-5, ops.Int16: 2e-3} {
			for seed := range *examples / 2 {
				e, a := newAttention(arithmetic, seed)
				got, shared := e.run(t, set, 1).Values, e.run(t, set, 5).Values
				for i, want := range plainAttention(e, a) {
					v := float64(got[i])
					if math.IsNaN(v) != math.IsNaN(want) || math.Abs(v-want) > tolerance {
						t.Fatalf("%v: output %d is %v, want %v", e, i, v, want)
					}
					if math.Float32bits(got[i]) != math.Float32bits(shared[i]) {
						t.Fatalf("%v: output %d differs on several threads", e, i)
					}
				}
			}
		}
	})
}

func TestAttentionNeverMakesNaNPlausible(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for seed := range *examples / 4 {
			e, a := newAttention([]ops.Arithmetic{ops.Float32, ops.Int16}[seed%2], seed)
			e.EmptyRows = false
			e.inputs[seed%3].Values[a.Inputs[seed%3].First] = float32(math.NaN())
			got := e.run(t, set, 1).Values
			for i, want := range plainAttention(e, a) {
				if math.IsNaN(want) && isFinite(float64(got[i])) {
					t.Fatalf("%v: output %d is %v, want NaN", e, i, got[i])
				}
			}
		}
	})
}

func TestAttentionStaysWithinItsTensors(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for seed := range uint64(10) {
			e, a := newAttention(ops.Float32, seed)
			a.Inputs[int(seed)%len(e.inputs)].First++ // each operand ends where its tensor does
			e.Numbers = a.List()
			if _, err := e.Run(set, 1, e.inputs); err == nil || !strings.Contains(err.Error(), "do not fit") {
				t.Errorf("%v: got %v", e, err)
			}
		}
	})
}
