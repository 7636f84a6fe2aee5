package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/x448/float16"

	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// These shapes span several tiles and vectors, and end in a part of one.
func TestLargeCopiesInEveryOrder(t *testing.T) {
	reverse := tensor.Slice{Start: tensor.Omitted, Stop: tensor.Omitted, Step: -1}
	for _, shape := range [][]int{{2, 3, 301}, {2, 301, 3}, {3, 3, 3}, {1, 70, 267}, {5, 2, 1031}, {4, 8, 9}} {
		base, _ := counting(shape...)
		for _, dt := range []tensor.DType{tensor.Uint8, tensor.Int16, tensor.Int32, tensor.Int64} {
			for _, x := range []*tensor.Tensor{base.Cast(dt), must(base.Cast(dt).Index(reverse, reverse))} {
				for _, axes := range [][]int{{0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
					v := must(x.Permute(axes...))
					if !slices.Equal(v.Clone().Values(v.Len()), v.Values(v.Len())) {
						t.Errorf("the copy of %v with strides %v differs from it", v, v.Strides())
					}
				}
			}
		}
	}
}

func sameFloat(a, b float32) bool {
	return math.Float32bits(a) == math.Float32bits(b) || math.IsNaN(float64(a)) && math.IsNaN(float64(b))
}

func TestEveryFloat16(t *testing.T) {
	halves := make([]float16.Float16, 1<<16+3)
	for i := range halves {
		halves[i] = float16.Frombits(uint16(i))
	}
	x := must(tensor.From(halves, len(halves)))
	floats := must(tensor.Data[float32](x.Cast(tensor.Float32)))
	reread := must(tensor.Data[float16.Float16](must(tensor.Parse(tensor.Float16, x.Values(x.Len()), x.Len()))))
	var ties []float32
	for i, half := range halves {
		if !sameFloat(floats[i], half.Float32()) || !sameFloat(reread[i].Float32(), half.Float32()) {
			t.Fatalf("%#x widens to %v and reads back as %v, want %v", i, floats[i], reread[i], half)
		}
		tie := (half.Float32() + (half + 1).Float32()) / 2
		ties = append(ties, tie, math.Nextafter32(tie, 0), math.Nextafter32(tie, 2*tie))
	}
	wide := must(tensor.From(ties, len(ties)))
	for _, from := range []*tensor.Tensor{wide, wide.Cast(tensor.Float64)} {
		for i, got := range must(tensor.Data[float16.Float16](from.Cast(tensor.Float16))) {
			if want := float16.Fromfloat32(ties[i]); !sameFloat(got.Float32(), want.Float32()) {
				t.Fatalf("%s %v narrows to %v, want %v", from.DType(), ties[i], got, want)
			}
		}
	}
}

func TestCastsThatNumPyLeavesToTheProcessor(t *testing.T) {
	x := parse("float64 [4] nan inf -inf 1e19")
	for dt, want := range map[tensor.DType]string{
		tensor.Uint8:  "uint8 [4] 0 255 0 0",
		tensor.Uint64: "uint64 [4] 0 18446744073709551615 9223372036854775808 10000000000000000000",
	} {
		if got := spell(x.Cast(dt)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestViewsAndCastsAllocateLittle(t *testing.T) {
	halves, floats := must(tensor.New(tensor.Float16, 4, 84, 100)), must(tensor.New(tensor.Float32, 4, 84, 100))
	for name, f := range map[string]func(){
		"Select":   func() { must(halves.Select(0, 1)) },
		"Narrow":   func() { must(halves.Narrow(1, 4, 80)) },
		"Permute":  func() { must(halves.Permute(0, 2, 1)) },
		"View":     func() { must(halves.View(-1, 100)) },
		"CopyFrom": func() { must(0, floats.CopyFrom(halves)) },
	} {
		if n := testing.AllocsPerRun(10, f); n > 1 {
			t.Errorf("%s allocates %v times", name, n)
		}
	}
}

func TestFromBytesSharesUnlessItMustCopy(t *testing.T) {
	data := must(must(tensor.New(tensor.Int32, 3)).Bytes())
	aligned, askew := must(tensor.FromBytes(tensor.Int32, data[4:], 2)), must(tensor.FromBytes(tensor.Int32, data[1:9], 2))
	data[4] = 7
	if got := spell(aligned) + "; " + spell(askew); got != "int32 [2] 7 0; int32 [2] 0 0" {
		t.Error(got)
	}
	if got := must(must(tensor.FromBytes(tensor.Bool, []byte{0, 255}, 2)).Bytes()); !slices.Equal(got, []byte{0, 1}) {
		t.Errorf("bools are stored as %v", got)
	}
}

func TestRefusals(t *testing.T) {
	fails := func(_ any, err error) error { return err }
	x, _ := counting(2, 3)
	column := must(must(tensor.New(tensor.Uint8)).Broadcast(1<<30, 1))
	for want, err := range map[string]error{
		"larger than the limit":       fails(tensor.New(tensor.Float32, 1<<30, 1<<30, 1<<30)),
		"1073741824] is larger":       fails(tensor.Add.Apply(column, must(column.Transpose(0, 1)))),
		"negative size":               fails(tensor.New(tensor.Float32, -1)),
		"rank 65":                     fails(tensor.New(tensor.Float32, make([]int, 65)...)),
		"unknown dtype(0)":            fails(tensor.New(0)),
		"holds 4 elements, not 3":     fails(tensor.From([]int8{1, 2, 3}, 2, 2)),
		"takes 4 bytes, not 1":        fails(tensor.FromBytes(tensor.Float32, []byte{1})),
		"is int32, not float32":       fails(tensor.Data[float32](x)),
		"not contiguous":              fails(tensor.Data[int32](must(x.Transpose(0, 1)))),
		"out of range for axis 1":     fails(x.Narrow(1, 1, math.MaxInt)),
		"pieces are above the limit":  fails(column.Split(0, 1)),
		"cannot write to a broadcast": column.CopyFrom(column),
		"18446744073709551615 is out": fails(x.Index(parse("uint64 [] 18446744073709551615"))),
		"1.5 does not fit int64":      fails(tensor.Parse(tensor.Int64, []string{"1.5"})),
		"-1 does not fit uint64":      fails(tensor.Parse(tensor.Uint64, []string{"-1"})),
		"2 does not fit bool":         fails(tensor.Parse(tensor.Bool, []string{"2"})),
		"7e4 does not fit float16":    fails(tensor.Parse(tensor.Float16, []string{"7e4"})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestStats(t *testing.T) {
	for array, want := range map[string]string{
		"float32 [4] 0.1 nan -2 5":                      "-2 5 1.0333333 1 0",
		"float16 [2] inf 1":                             "1 inf inf 0 1",
		"float64 [1] nan":                               "nan nan nan 1 0",
		"int8 [0]":                                      "nan nan nan 0 0",
		"bool [4] true false false false":               "0 1 0.25 0 0",
		"int64 [2] -9007199254740993 9007199254740993":  "-9007199254740993 9007199254740993 0 0 0",
		"uint64 [2] 18446744073709551615 1000000000001": "1000000000001 18446744073709551615 9.223372536854776e+18 0 0",
	} {
		s := parse(array).Stats()
		low, high, mean := s.Format()
		if got := fmt.Sprintf("%s %s %s %d %d", low, high, mean, s.NaNs, s.Infs); got != want {
			t.Errorf("%s: got %s, want %s", array, got, want)
		}
	}
}

func TestDump(t *testing.T) {
	x, _ := counting(3, 100)
	want := "[[  0,   1,   2, ...,  97,  98,  99],\n ...,\n [200, 201, 202, ..., 297, 298, 299]]"
	if got := x.Dump(12); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	deep := must(parse("int8 [] 7").Broadcast(slices.Repeat([]int{2}, 30)...))
	if n := strings.Count(deep.Dump(200), "7"); n != 128 {
		t.Errorf("%d values of %v are shown", n, deep)
	}
}

// Whatever parses must pick elements of the tensor, and setting those to
// themselves must change nothing.
func FuzzIndex(f *testing.F) {
	for _, seed := range []string{
		"[0,1:,::-2]", "...,None,-1", "[[0,1],:,[[2],[0]]]", "[[True,False]]", "[0][1]", "1:2:3:4",
		"[::-9223372036854775808,-9223372036854775808]", "[99999999999999999999:]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, index string) {
		terms, err := tensor.ParseIndex(index, func(term string) (*tensor.Tensor, error) {
			array, err := npy.ParseLiteral(term, 0)
			if err != nil {
				return nil, err
			}
			return array.Numbers()
		})
		if err != nil {
			return
		}
		x, m := counting(2, 3, 4)
		if picked, err := x.Index(terms...); err == nil {
			must(0, x.Set(picked, terms...))
			agree(t, index, x, m)
		}
	})
}
