package tensor_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/tensor"
)

func TestArgMaxOfAnyView(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		base, m := drawBase(t)
		x, m := drawViews(t, base, m, append([]view{stretched}, writableViews...)...)
		axis := between(t, 0, max(x.Rank()-1, 0), "axis")
		got, err := x.ArgMax(axis)
		if x.Rank() == 0 || m.shape[axis] == 0 {
			if err == nil {
				t.Fatalf("%v has no largest value along axis %d, and gave %v", x, axis, got)
			}
			return
		}
		last := append(slices.Delete(upTo(x.Rank()), axis, axis+1), axis)
		want := model{shape: slices.Delete(slices.Clone(m.shape), axis, axis+1)}
		for row := range slices.Chunk(m.permute(last).cells, m.shape[axis]) {
			want.cells = append(want.cells, slices.Index(row, slices.Max(row)))
		}
		agree(t, "ArgMax", must(got, err).Cast(tensor.Int32), want)
	})
}

func TestArgMaxAsNumPy(t *testing.T) {
	for _, c := range []struct {
		dtype        tensor.DType
		values, want string
	}{
		{tensor.Float32, "1 inf nan nan", "2"},
		{tensor.Float16, "-inf -inf", "0"},
		{tensor.Int64, "9007199254740992 9007199254740993", "1"},
		{tensor.Uint64, "1 18446744073709551615", "1"},
		{tensor.Bool, "false true true", "1"},
		{tensor.Int8, strings.Repeat("-2 ", 1000) + "-1 -1", "1000"},
	} {
		values := strings.Fields(c.values)
		x := must(tensor.Parse(c.dtype, values, len(values)))
		if got := must(x.ArgMax(-1)).Values(1)[0]; got != c.want {
			t.Errorf("%s %.40s: got %s, want %s", c.dtype, c.values, got, c.want)
		}
	}
}
