package fuse

import "testing"

// unshuffle parts the even channels from the odd ones, and joins them again the other way round.
func (s *sketch) unshuffle(v value) value {
	if v.channels%2 != 0 {
		return v
	}
	n, half, height, width := int64(s.batch), int64(v.channels/2), int64(v.height), int64(v.width)
	paired, swapped, parted, evens, odds := s.fresh(), s.fresh(), s.fresh(), s.fresh(), s.fresh()
	s.Node("Reshape", v.name+" "+s.constant([]int64{n * half, 2, height * width}), paired)
	s.Node("Transpose", paired, swapped, "perm", [][]int{{1, 0, 2}, {1, 0, 2}, {1, 0, 2}, {1, 2, 0}}[s.IntN(4)])
	if n == 1 && s.IntN(2) == 0 {
		s.Node("Reshape", swapped+" "+s.constant([]int64{2, half, height, width}), parted)
		s.Node("Split", parted+" "+s.constant([]int64{1, 1}), evens+" "+odds)
	} else {
		s.Node("Reshape", swapped+" "+s.constant([]int64{2, int64(s.oneOf(s.batch, -1)), half, height, width}), parted)
		s.Node("Gather", parted+" "+s.constant(int64(0)), evens)
		s.Node("Gather", parted+" "+s.constant(int64(1)), odds)
	}
	v.name = odds
	return s.apply("Concat", v, evens, "axis", 1)
}

func TestUnshuffledGraphsGiveTheSameOutputs(t *testing.T) {
	sets := instructionSets(t)
	replaced := map[string]int{}
	for seed := range *graphs {
		s := newSketch(seed)
		v := s.conv(s.conv(s.values[0]))
		steps := []func(value) value{s.concat, s.split, s.upsample}
		m, x := s.finish(s.conv(s.unshuffle(steps[s.IntN(len(steps))](v))))
		fused, _, err := Kernels(m, optionsFor(sets[int(seed)%len(sets)]))
		if err != nil {
			continue
		}
		for _, op := range []string{"Gather", "Split"} {
			if countOps(m.Graph, "Transpose") > countOps(fused.Graph, "Transpose") && countOps(m.Graph, op) > 0 {
				replaced[op]++
			}
		}
		if e := relativeError(must(runPlain(m, x))[0], runFused(t, m, fused, 2, x)[0]); e > 1e-4 {
			t.Errorf("seed %d: the output differs by %.2g of its range", seed, e)
		}
	}
	if replaced["Gather"] == 0 || replaced["Split"] == 0 {
		t.Errorf("the forms that were replaced are %v", replaced)
	}
}
