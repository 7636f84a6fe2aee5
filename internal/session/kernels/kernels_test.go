package kernels_test

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/session/kernels"
	kt "ortrun/internal/session/kernels/kernelstest"
)

var examples = flag.Uint64("examples", 100, "how many random layers of each kind are tried")

// eachSet runs a test for each instruction set that this processor has.
func eachSet(t *testing.T, test func(*testing.T, ops.Instructions)) {
	t.Helper()
	for _, set := range []ops.Instructions{ops.AVX2, ops.AVX2VNNI, ops.AVX512, ops.AVX512VNNI} {
		t.Run(set.String(), func(t *testing.T) {
			if !slices.Contains(kernels.Supported(), set) {
				testenv.NotApplicable(t, "this processor cannot run these kernels")
			}
			test(t, set)
		})
	}
}

func eachKind(t *testing.T, test func(*testing.T, kind, ops.Instructions)) {
	t.Helper()
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for _, k := range kinds {
			t.Run(k.String(), func(t *testing.T) { test(t, k, set) })
		}
	})
}

func (e example) run(t *testing.T, set ops.Instructions, threads int) kt.Tensor {
	t.Helper()
	out, err := e.Run(set, threads, e.inputs)
	if err != nil {
		t.Fatalf("%v: %v", e, err)
	}
	return out
}

// check holds a kernel against the plain loop.
func (e example) check(t *testing.T, set ops.Instructions, tolerance float64) {
	t.Helper()
	got := e.run(t, set, 1)
	shape, want := plain(e.Layer, e.inputs)
	if got.Shape != shape {
		t.Fatalf("%v: the shape is %v, want %v", e, got.Shape, shape)
	}
	least := 0.0
	inBands := e.Y.Kernel*e.X.Kernel > 1 && (e.Arithmetic == ops.Int16 || e.Arithmetic == ops.Int8)
	if e.Method == ops.WinogradConv || inBands { // an output's error comes from its whole tile or band
		for _, w := range want {
			least = max(least, w.size)
		}
	}
	for i, w := range want {
		if !(math.Abs(float64(got.Values[i])-w.value) <= tolerance*max(w.size, least)) {
			t.Fatalf("%v: output %d of %v is %v, want %v", e, i, shape, got.Values[i], w.value)
		}
	}
}

func TestKernelsEqualPlainLoops(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind, set ops.Instructions) {
		for seed := range *examples {
			newExample(k, set, seed).check(t, set, k.tolerance)
		}
	})
}

// The random layers are too small for the blocks that large filters get.
func TestLargeFilters(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind, set ops.Instructions) {
		if k.mixesChannels() && k.method != ops.PlanarConv {
			largeExample(k, set).check(t, set, k.tolerance)
		}
	})
}

func TestAnImageGetsTheSameBitsInAnyBatchOnAnyThreads(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind, set ops.Instructions) {
		for seed := range *examples / 2 {
			e := newExample(k, set, seed)
			if seed == 0 && k.mixesChannels() && k.method != ops.PlanarConv {
				e = largeExample(k, set)
			}
			together := e.run(t, set, 3+int(seed%2)*5)
			var alone []float32
			for n := range together.Shape[0] {
				one := example{e.Layer, slices.Clone(e.inputs), seed}
				for i, input := range e.inputs {
					size := len(input.Values) / input.Shape[0]
					one.inputs[i].Shape[0] = 1
					one.inputs[i].Values = input.Values[n*size:][:size]
				}
				alone = append(alone, one.run(t, set, 1).Values...)
			}
			if !slices.Equal(together.Values, alone) {
				t.Fatalf("%v: the outputs differ", e)
			}
		}
	})
}

// Winograd rounds each row of a tile in its own way, so its rows can only be equal if they were copied.
func TestRowsOfPaddingAreNotComputed(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		g := generator{rand.New(rand.NewPCG(1, 1)), kind{method: ops.WinogradConv}, set}
		axis := kt.Axis{Kernel: 3, Stride: 1, Dilation: 1, Before: 1, After: 1}
		l := &kt.Layer{Method: ops.WinogradConv, Sources: []kt.Source{{Count: 8, Upsample: 1}}, Outputs: 8, Y: axis, X: axis}
		l.Weights, l.Bias, l.Scales = fill(8*8*9, g.normal(1)), fill(8, g.normal(1)), ones(8)
		const row, band = 10 * 8, 12
		padding := slices.Repeat(fill(row, g.normal(1)), band)
		photo := kt.Tensor{Shape: [4]int{1, 2*band + 20, 10, 8}, Values: slices.Concat(padding, fill(20*row, g.normal(1)), padding)}
		e := example{Layer: l, inputs: []kt.Tensor{photo}}
		e.check(t, set, 1e-5)
		out := e.run(t, set, 2).Values
		for _, inner := range [][]float32{out[row : (band-1)*row], out[len(out)-(band-1)*row : len(out)-row]} {
			if !slices.Equal(inner, slices.Repeat(inner[:row], band-2)) {
				t.Error("the rows of a band differ")
			}
		}
	})
}

func isFinite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

// A kernel may spread a NaN further than the plain loop does, as Winograd does over a
// tile. It must never give a finite value other than the right one.
func TestNaNAndInfinityNeverBecomePlausible(t *testing.T) {
	eachKind(t, func(t *testing.T, k kind, set ops.Instructions) {
		for seed := uint64(0); seed < *examples/2 && !k.quantised(); seed++ {
			e := newExample(k, set, seed)
			_, clean := plain(e.Layer, e.inputs)
			size := slices.MaxFunc(clean, func(a, b answer) int { return cmp.Compare(a.size, b.size) }).size
			values := e.inputs[int(seed)%len(e.inputs)].Values
			if seed%5 == 0 && k.convolves() {
				values = e.Bias
			}
			values[int(seed*7919)%len(values)] = float32([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[seed%3])
			got := e.run(t, set, 1)
			_, want := plain(e.Layer, e.inputs)
			for i, w := range want {
				if v := float64(got.Values[i]); isFinite(v) && !(math.Abs(v-w.value) <= k.tolerance*max(size, math.Abs(w.value))) {
					t.Fatalf("%v: output %d is %v, want %v", e, i, v, w.value)
				}
			}
		}
	})
}

// pointwise is a layer on a row of pixels, with one filter for each of its weights' rows.
func pointwise(arithmetic ops.Arithmetic, channels int, pixels, weights []float32) example {
	point := kt.Axis{Kernel: 1, Stride: 1, Dilation: 1}
	outputs := len(weights) / channels
	l := &kt.Layer{Arithmetic: arithmetic, Sources: []kt.Source{{Count: channels, Upsample: 1}}, Outputs: outputs, Y: point, X: point}
	l.Weights, l.Bias, l.Scales = weights, make([]float32, outputs), ones(outputs)
	return example{Layer: l, inputs: []kt.Tensor{{Shape: [4]int{1, 1, len(pixels) / channels, channels}, Values: pixels}}}
}

func ones(count int) []float32 { return slices.Repeat([]float32{1}, count) }

func TestActivationsOverTheirWholeRange(t *testing.T) {
	var values []float32
	for v := float32(1e-6); v < 1e38; v *= 1.01 {
		values = append(values, v, -v)
	}
	e := pointwise(ops.Float32, 1, values, []float32{1})
	e.Alpha = 1
	for activation, tolerance := range map[ops.Activation]float64{ops.SiLU: 3e-7, ops.GELU: 5e-7, ops.TanhGELU: 3e-7} {
		e.Activation = activation
		eachSet(t, func(t *testing.T, set ops.Instructions) { e.check(t, set, tolerance) })
	}
}

// A model may have a channel whose values are huge, and whose weights are tiny to match.
func TestALargeChannelWithSmallWeightsCostsNoPrecision(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		const channels = 128
		g := generator{Rand: rand.New(rand.NewPCG(1, 1))}
		pixels, weights := fill(20*channels, g.normal(1)), fill(32*channels, g.normal(1))
		_, want := plain(pointwise(ops.Float32, channels, pixels, weights).Layer, pointwise(ops.Float32, channels, pixels, weights).inputs)
		for i := 0; i < len(weights); i += channels {
			weights[i] /= 1 << 16
		}
		for i := 0; i < len(pixels); i += channels {
			pixels[i] *= 1 << 16
		}
		for i, got := range pointwise(ops.Int16, channels, pixels, weights).run(t, set, 1).Values {
			if math.Abs(float64(got)-want[i].value) > 1e-4*want[i].size {
				t.Fatalf("output %d is %v, want %v", i, got, want[i].value)
			}
		}
	})
}

func TestDenormalsCountAsZeroOnlyInsideAKernel(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	tiny := []float32{1e-40, 1e-30, 1}
	for _, set := range kernels.Supported() {
		got := pointwise(ops.Float32, 1, tiny, []float32{1e-10}).run(t, set, 1).Values
		if !slices.Equal(got, []float32{0, 0, 1e-10}) {
			t.Errorf("%s: got %v", set, got)
		}
		if math.Float32bits(tiny[0]*2) == 0 {
			t.Errorf("%s: the thread was left flushing denormals", set)
		}
	}
}

// A sum is largest where a patch points the same way as a filter.
func TestInt16SumsCannotOverflow(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for _, channels := range []int{1, 2, 3, 4, 5, 16, 64, 577, 4608, 20000} {
			for _, size := range []float32{1e-12, 0.7, 1, 1e12} {
				patches := slices.Concat(slices.Repeat([]float32{size}, channels), slices.Repeat([]float32{-size}, channels), make([]float32, channels))
				filters := slices.Concat(slices.Repeat([]float32{3}, channels), make([]float32, channels))
				// Here every rounding errs the same way, by up to half a step in each value.
				e := pointwise(ops.Int16, channels, patches, filters)
				for _, e.Method = range []ops.Method{ops.Conv, ops.Linear} {
					e.check(t, set, 1e-4+math.Sqrt(float64(channels))/32767)
				}
			}
		}
	})
}

// The same holds for int8, in which a processor without VNNI keeps sums of 16 bits.
func TestInt8SumsCannotOverflow(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		g := generator{Rand: rand.New(rand.NewPCG(1, 1))}
		for _, channels := range []int{32, 64, 96, 256} {
			for range 50 {
				filter := fill(channels, func() float32 { return float32(g.oneOf(-1, 1)) }) // which gets equal gains
				patches := slices.Clone(filter)
				for _, weight := range filter {
					patches = append(patches, -weight)
				}
				pointwise(ops.Int8, channels, patches, filter).check(t, set, 2e-2)
			}
		}
	})
}

// The first filter has the largest sum that the rewrite allows, and the second the smallest.
// The others, and the stripes of the map, take the transforms to their own limits.
func TestQuantisedWinogradIsExactAtItsLimits(t *testing.T) {
	const channels, side = 114, 8
	filters := [][]float32{slices.Repeat([]float32{127}, 9), slices.Repeat([]float32{-128}, 9), {-128, 127, -128, 127, -128, 127, -128, 127, -128}}
	axis := kt.Axis{Kernel: 3, Stride: 1, Dilation: 1}
	l := &kt.Layer{Method: ops.WinogradConv, Arithmetic: ops.Bytes, Sources: []kt.Source{{Count: channels, Upsample: 1}}, Outputs: len(filters), Y: axis, X: axis}
	for _, filter := range filters {
		l.Weights = append(l.Weights, slices.Repeat(filter, channels)...)
	}
	l.Bias = make([]float32, l.Outputs)
	l.Scales = slices.Repeat([]float32{1.0 / (1 << 18)}, l.Outputs)
	l.OutputZero = 128
	for i := range 256 {
		l.Table = append(l.Table, float32(i))
	}
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for stripes := range 1 << 6 {
			in := kt.Tensor{Shape: [4]int{1, side, side, channels}}
			for pixel := range side * side {
				dark := (stripes>>(pixel/side) ^ stripes>>(pixel%side)) & 1
				in.Values = append(in.Values, slices.Repeat([]float32{float32(255 - 255*dark)}, channels)...)
			}
			example{Layer: l, inputs: []kt.Tensor{in}}.check(t, set, 0)
		}
	})
}

func TestInputsThatDoNotFitAreRefused(t *testing.T) {
	tensor := func(shape ...int) kt.Tensor {
		return kt.Tensor{Shape: [4]int(shape), Values: make([]float32, shape[0]*shape[1]*shape[2]*shape[3])}
	}
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		for want, change := range map[string]func(*example){
			"fewer channels":          func(e *example) { e.inputs[0] = tensor(1, 2, 2, 3) },
			"smaller than the kernel": func(e *example) { e.inputs[0] = tensor(1, 0, 2, 4) },
			"no kernel":               func(e *example) { e.Method = ops.WinogradConv },
			"not a range":             func(e *example) { e.Sources[0].First = -1 },
			"concatenates differ": func(e *example) {
				e.Sources, e.Weights = append(e.Sources, e.Sources[0]), make([]float32, 8)
				e.inputs = append(e.inputs, tensor(1, 2, 2, 4))
			},
			"adds differ": func(e *example) {
				e.Residual = ops.AddAfter
				e.inputs = append(e.inputs, tensor(1, 1, 1, 1))
			},
		} {
			e := pointwise(ops.Float32, 4, make([]float32, 8), make([]float32, 4))
			change(&e)
			if _, err := e.Run(set, 1, e.inputs); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}

func TestWithoutMemoryARunFailsOrIsWhole(t *testing.T) {
	defer kt.FailAfter(-1)
	eachKind(t, func(t *testing.T, k kind, set ops.Instructions) {
		for seed := range uint64(5) {
			kt.FailAfter(-1)
			e := newExample(k, set, seed)
			want := e.run(t, set, 1)
			for allocations := range 7 {
				kt.FailAfter(allocations)
				got, err := e.Run(set, 2, e.inputs)
				if err == nil && !slices.Equal(got.Values, want.Values) || err == nil && allocations == 0 && k.convolves() ||
					err != nil && !strings.Contains(err.Error(), "allocate") {
					t.Fatalf("%v: with %d allocations, got the error %v", e, allocations, err)
				}
			}
		}
	})
}

func TestTheVariableChoosesASet(t *testing.T) {
	eachSet(t, func(t *testing.T, set ops.Instructions) {
		t.Setenv(kernels.Variable, " "+strings.ToUpper(set.String()))
		if got, err := kernels.Choose(); got != set || err != nil {
			t.Errorf("got %q and %v", got, err)
		}
	})
	t.Setenv(kernels.Variable, "neon")
	if _, err := kernels.Choose(); err == nil {
		t.Error("an unknown set was accepted")
	}
}
