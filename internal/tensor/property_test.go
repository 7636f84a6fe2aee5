package tensor_test

import (
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/tensor"
)

func TestMain(m *testing.M) {
	// The command line may still override these.
	must(0, flag.Set("rapid.checks", "1500"))
	os.Exit(m.Run())
}

func TestChainsOfViewsAndTheirCopies(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		base, m := drawBase(t)
		x, m := drawViews(t, base, m, append([]view{stretched}, writableViews...)...)

		inOrder := true
		for i, cell := range m.cells {
			inOrder = inOrder && cell == m.cells[0]+i
		}
		if _, err := x.Bytes(); x.IsContiguous() != inOrder || (err == nil) != inOrder || (x.Contiguous() == x) != inOrder {
			t.Fatalf("%v with strides %v: IsContiguous is %v, and Bytes says %v", x, x.Strides(), x.IsContiguous(), err)
		}
		if s := x.Stats(); len(m.cells) > 0 && (s.Min != float64(slices.Min(m.cells)) || s.Max != float64(slices.Max(m.cells))) {
			t.Fatalf("statistics %v of %v", s, m.cells)
		}
		agree(t, "Cast", x.Cast(tensor.Float64).Cast(tensor.Int32), m)
		agree(t, "2x-x", must(tensor.Sub.Apply(must(tensor.Add.Apply(x, x.Clone())), x)), m)
		agree(t, "Stack", must(must(tensor.Stack(-1, x.Clone(), x)).Select(-1, 1)), m)

		clone := x.Clone()
		clear(must(base.Bytes()))
		agree(t, "Clone", clone, m)
	})
}

// Source and destination are views of one base, so they often overlap.
func TestWritesShowInTheBase(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		base, whole := drawBase(t)
		dst, to := drawViews(t, base, whole, writableViews...)
		start := between(t, 0, base.Len()-dst.Len(), "start")
		src := must(must(must(base.View(base.Len())).Narrow(0, start, dst.Len())).View(dst.Shape()...))
		want := slices.Clone(whole.cells)
		for i, cell := range to.cells {
			want[cell] = start + i
		}
		must(0, dst.CopyFrom(src))
		agree(t, "base", base, model{whole.shape, want})
	})
}

func TestPickingByListAndByMask(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		base, whole := counting(rapid.SliceOfN(rapid.IntRange(1, 5), 1, 4).Draw(t, "shape")...)
		x, m := drawViews(t, base, whole, sliced, permuted, reshaped)
		axis := between(t, 0, x.Rank()-1, "axis")
		n := m.shape[axis]

		var indices []int
		var term *tensor.Tensor
		if rapid.Bool().Draw(t, "mask") {
			mask := rapid.SliceOfN(rapid.Bool(), n, n).Draw(t, "chosen")
			indices = slices.DeleteFunc(upTo(n), func(i int) bool { return !mask[i] })
			term = must(tensor.From(mask, n))
		} else {
			list := rapid.SliceOfN(rapid.Int16Range(int16(-n), int16(n-1)), 0, 6).Draw(t, "list")
			for _, i := range list {
				indices = append(indices, (int(i)+n)%n)
			}
			term = must(tensor.From(list, len(list)))
		}
		picked := m.take(axis, indices)
		agree(t, "Index", must(x.Index(along(axis, term)...)), picked)

		values, _ := counting(picked.shape...)
		want := slices.Clone(whole.cells)
		for i, cell := range picked.cells {
			want[cell] = i
		}
		must(0, x.Set(values, along(axis, term)...))
		agree(t, "Set", base, model{whole.shape, want})
	})
}
