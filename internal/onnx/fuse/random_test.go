package fuse

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/onnx/ops"
	"ortrun/internal/tensor"
)

var graphs = flag.Uint64("graphs", 150, "how many random graphs are tried")

// A value is a feature map of a random graph.
type value struct {
	name                    string
	channels, height, width int
}

// A sketch is a random graph in the making. Its steps are the patterns that the rewrite
// looks for, and near misses of them. Any value may be read again, or be an output.
type sketch struct {
	*onnxtest.Builder
	*rand.Rand
	values []value
	batch  int
	names  int

	resizeModes int // 2 for nearest alone, or 3 with linear
}

func newSketch(seed uint64) *sketch {
	s := &sketch{Builder: onnxtest.New(), Rand: rand.New(rand.NewPCG(seed, 0)), resizeModes: 3}
	input := value{"x", s.oneOf(1, 3, 3, 10), s.oneOf(1, 7, 24, 40, 67), s.oneOf(1, 9, 24, 40)}
	s.Input(input.name, onnx.Float32, "batch", input.channels, input.height, input.width)
	s.values, s.batch = []value{input}, 1+s.IntN(2)
	return s
}

func (s *sketch) oneOf(values ...int) int { return values[s.IntN(len(values))] }

func (s *sketch) fresh() string {
	s.names++
	return fmt.Sprint("v", s.names)
}

func (s *sketch) constant(values any) string {
	name := s.fresh()
	s.Const(name, values)
	return name
}

func (s *sketch) normal(mean, spread float64, shape ...int) *tensor.Tensor {
	t := must(tensor.New(tensor.Float32, shape...))
	values := must(tensor.Data[float32](t))
	for i := range values {
		values[i] = float32(mean + spread*s.NormFloat64())
	}
	return t
}

// apply adds a node whose first input is v, and whose output has v's shape.
func (s *sketch) apply(op string, v value, others string, attributes ...any) value {
	inputs := v.name + " " + others
	v.name = s.fresh()
	s.Node(op, inputs, v.name, attributes...)
	s.values = append(s.values, v)
	return v
}

// reshaped changes the shape that is noted for the last value.
func (s *sketch) reshaped(channels, height, width int) value {
	last := &s.values[len(s.values)-1]
	last.channels, last.height, last.width = channels, height, width
	return *last
}

// find returns a random value that suits. One always does.
func (s *sketch) find(suits func(value) bool) value {
	found := slices.DeleteFunc(slices.Clone(s.values), func(v value) bool { return !suits(v) })
	return found[s.IntN(len(found))]
}

// window returns the attributes of a random window, and the size of its output.
func (s *sketch) window(v value, kernel int) (attributes []any, height, width int) {
	stride := min(s.oneOf(1, 1, 1, 2), kernel)
	attributes = []any{"kernel_shape", []int{kernel, kernel}, "strides", []int{stride, stride}}
	if s.IntN(4) == 0 {
		attributes = append(attributes, "auto_pad", []string{"SAME_UPPER", "SAME_LOWER"}[s.IntN(2)])
		return attributes, (v.height-1)/stride + 1, (v.width-1)/stride + 1
	}
	pads := slices.Repeat([]int{kernel / 2}, 4)
	if min(v.height, v.width) >= kernel && s.IntN(4) == 0 {
		pads[s.IntN(4)] = 0
	}
	return append(attributes, "pads", pads), (v.height+pads[0]+pads[2]-kernel)/stride + 1, (v.width+pads[1]+pads[3]-kernel)/stride + 1
}

func (s *sketch) conv(v value) value {
	kernel, outputs, groups := s.oneOf(1, 1, 2, 3, 3, 3, 5), s.oneOf(v.channels, v.channels, 5, 8, 16, 20, 64, 128), 1
	switch {
	case s.IntN(5) == 0:
		outputs, groups = v.channels, v.channels
	case s.IntN(5) == 0 && v.channels%2 == 0 && outputs%2 == 0:
		groups = 2
	}
	inputs := v.channels / groups
	constants := s.constant(s.normal(0, 1/math.Sqrt(float64(inputs*kernel*kernel)), outputs, inputs, kernel, kernel))
	if s.IntN(4) > 0 {
		constants += " " + s.constant(s.normal(0, 1, outputs))
	}
	attributes, height, width := s.window(v, kernel)
	s.apply("Conv", v, constants, append(attributes, "group", groups)...)
	return s.reshaped(outputs, height, width)
}

func (s *sketch) affine(v value) value {
	each := func(shape ...int) string { return s.constant(s.normal(1, 0.1, shape...)) }
	op := []string{"Add", "Sub", "Mul", "Div"}[s.IntN(4)]
	switch s.IntN(5) {
	case 0:
		return s.apply("BatchNormalization", v, strings.Join([]string{each(v.channels), each(v.channels), each(v.channels), each(v.channels)}, " "))
	case 1:
		return s.apply(op, v, s.constant(float32(1.5)))
	case 2:
		return s.apply(op, v, each(v.width)) // along the rows, even if there are as many channels
	case 3:
		return s.apply("Sub", value{each(v.channels, 1, 1), v.channels, v.height, v.width}, v.name)
	}
	return s.apply(op, v, each(1, v.channels, 1, 1))
}

func (s *sketch) activation(v value) value {
	number := func(n float32) string { return s.constant(n) }
	switch s.IntN(8) {
	case 0, 1:
		return s.apply("Mul", s.apply("Sigmoid", v, ""), v.name)
	case 2:
		return s.apply("Mul", v, s.apply("HardSigmoid", v, "", "alpha", float32(0.3)).name)
	case 3:
		gate := s.apply("Clip", s.apply("Add", v, number(3)), number(0)+" "+number(float32(s.oneOf(6, 6, 4))))
		return s.apply("Div", s.apply("Mul", v, gate.name), number(float32(s.oneOf(6, 6, 5))))
	case 4:
		return s.apply("Clip", v, "_ "+number(0.5))
	case 5:
		return s.apply("PRelu", v, s.constant(s.normal(0, 1, v.channels, 1, 1)))
	}
	return s.apply([]string{"Relu", "LeakyRelu", "HardSwish", "Elu"}[s.IntN(4)], v, "")
}

// add adds a value of the same shape, or one that is broadcast.
func (s *sketch) add(v value) value {
	fits := func(size, full int) bool { return size == full || size == 1 }
	return s.apply("Add", v, s.find(func(u value) bool {
		return fits(u.channels, v.channels) && fits(u.height, v.height) && fits(u.width, v.width)
	}).name)
}

func (s *sketch) layer(v value) value {
	v = s.conv(v)
	for _, step := range []func(value) value{s.affine, s.add, s.activation, s.activation, s.add} {
		if s.IntN(3) == 0 {
			v = step(v)
		}
	}
	return v
}

func (s *sketch) concat(v value) value {
	u := s.find(func(u value) bool { return u.height == v.height && u.width == v.width })
	if u.channels == v.channels && s.IntN(5) == 0 {
		s.apply("Concat", v, u.name, "axis", 2)
		return s.reshaped(v.channels, 2*v.height, v.width)
	}
	s.apply("Concat", v, u.name, "axis", s.oneOf(1, -3))
	return s.reshaped(v.channels+u.channels, v.height, v.width)
}

func (s *sketch) split(v value) value {
	if v.channels == 1 {
		return v
	}
	cut := 1 + s.IntN(v.channels-1)
	ints := func(values ...int64) string { return s.constant(values) + " " }
	if s.IntN(2) == 0 {
		step := s.oneOf(1, 1, 2)
		s.apply("Slice", v, ints(int64(-cut))+ints(math.MaxInt64)+ints(1)+ints(int64(step)))
		return s.reshaped((cut-1)/step+1, v.height, v.width)
	}
	first, second := value{s.fresh(), cut, v.height, v.width}, value{s.fresh(), v.channels - cut, v.height, v.width}
	s.Node("Split", v.name+" "+ints(int64(cut), int64(second.channels)), first.name+" "+second.name, "axis", 1)
	s.values = append(s.values, first, second)
	return second
}

// chunk takes the first half of the channels, as PyTorch exports it.
func (s *sketch) chunk(v value) value {
	ints := func(values ...int64) string { return " " + s.constant(values) }
	end := s.fresh()
	s.Node("Shape", v.name, end)
	for i, op := range []string{"Gather", "Add", "Div", "Mul"} {
		from := end
		end = s.fresh()
		s.Node(op, from+ints([]int64{1, 1, 2, 1}[i]), end)
	}
	s.apply("Slice", v, ints(0)+" "+end+ints(1))
	return s.reshaped((v.channels+1)/2, v.height, v.width)
}

func (s *sketch) shuffle(v value) value {
	groups := s.oneOf(2, 2, 4)
	if v.channels%groups != 0 {
		return v
	}
	n, height, width := int64(s.batch), int64(v.height), int64(v.width)
	split, swapped := s.fresh(), s.fresh()
	s.Node("Reshape", v.name+" "+s.constant([]int64{n, int64(groups), int64(v.channels / groups), height, width}), split)
	s.Node("Transpose", split, swapped, "perm", []int{0, 2, 1, 3, 4})
	v.name = swapped
	return s.apply("Reshape", v, s.constant([]int64{n, -1, height, width}))
}

func (s *sketch) pool(v value) value {
	if s.IntN(4) == 0 {
		s.apply("GlobalAveragePool", v, "")
		return s.apply("Mul", v, s.apply("Sigmoid", s.reshaped(v.channels, 1, 1), "").name)
	}
	attributes, height, width := s.window(v, s.oneOf(2, 3, 5))
	if s.IntN(2) == 0 {
		s.apply("MaxPool", v, "", attributes...)
	} else {
		s.apply("AveragePool", v, "", append(attributes, "count_include_pad", s.IntN(2))...)
	}
	return s.reshaped(v.channels, height, width)
}

func (s *sketch) upsample(v value) value {
	factor := s.oneOf(2, 2, 3)
	if v.height*v.width > 500 {
		return v
	}
	size := s.constant([]float32{1, 1, float32(factor), float32(factor)})
	if s.IntN(4) == 0 {
		size = "_ " + s.constant([]int64{int64(s.batch), int64(v.channels), int64(v.height * factor), int64(v.width * factor)})
	}
	s.apply("Resize", v, "_ "+size, "mode", []string{"nearest", "nearest", "linear"}[s.IntN(s.resizeModes)],
		"coordinate_transformation_mode", []string{"asymmetric", "half_pixel", "align_corners"}[s.IntN(3)],
		"nearest_mode", []string{"floor", "round_prefer_floor"}[s.IntN(2)])
	return s.reshaped(v.channels, v.height*factor, v.width*factor)
}

func (s *sketch) pad(v value) value {
	s.apply("Pad", v, s.constant([]int64{0, 0, 1, 0, 0, 0, 2, 1})+" "+s.constant(float32(s.oneOf(0, 0, 1))))
	return s.layer(s.reshaped(v.channels, v.height+3, v.width+1))
}

// detour goes through a Transpose to channels last and back, or a Reshape to the value's own Shape.
func (s *sketch) detour(v value) value {
	between := s.fresh()
	if s.IntN(2) == 0 {
		s.Node("Shape", v.name, between)
		return s.apply("Reshape", v, between)
	}
	s.Node("Transpose", v.name, between, "perm", []int{0, 2, 3, 1})
	v.name = between
	return s.apply("Transpose", v, "", "perm", []int{0, 3, 1, 2})
}

// finish makes outputs of these values, and returns the model with a batch of inputs that
// have a band of equal rows.
func (s *sketch) finish(outputs ...value) (*onnx.Model, *tensor.Tensor) {
	for _, v := range slices.Compact(outputs) {
		s.Output(v.name, onnx.Float32, "batch", v.channels, v.height, v.width)
	}
	in := s.values[0]
	x := s.normal(0, 1, s.batch, in.channels, in.height, in.width)
	for plane := range slices.Chunk(must(tensor.Data[float32](x)), in.height*in.width) {
		copy(plane, slices.Repeat([]float32{0.45}, in.height/2*in.width))
	}
	return s.Model, x
}

func randomGraph(seed uint64) (*onnx.Model, *tensor.Tensor) {
	s := newSketch(seed)
	steps := []func(value) value{s.layer, s.layer, s.layer, s.concat, s.concat, s.split, s.chunk, s.shuffle, s.pool, s.upsample, s.pad, s.detour, s.affine, s.add}
	v := s.layer(s.layer(s.values[0]))
	for range 10 {
		v = steps[s.IntN(len(steps))](v)
	}
	return s.finish(s.layer(v), s.values[1+s.IntN(len(s.values)-1)])
}

func TestRandomGraphsGiveTheSameOutputs(t *testing.T) {
	sets := instructionSets(t)
	used := map[string]int{}
	for seed := range *graphs {
		m, x := randomGraph(seed)
		opts, limit := optionsFor(sets[int(seed)%len(sets)]), 1e-4
		if seed%5 == 0 {
			opts.Narrowest, limit = ops.Int16, 2e-3
		}
		fused, _ := rewritten(m, opts)
		countOperators(fused.Model, used)
		want := must(runPlain(m, x))
		for i, got := range runRewritten(t, m, fused, 1+int(seed%3), x) {
			if e := relativeError(want[i], got); e > limit {
				t.Errorf("seed %d, %+v: output %d differs by %.2g of its range", seed, opts, i, e)
			}
		}
	}
	expectOperators(t, used, "Conv PlanarConv Int16Conv WinogradConv DepthwiseConv MaxPool AveragePool Bilinear Copy Shuffle ChannelsFirst ChannelsLast")
}

func countOperators(m *onnx.Model, counts map[string]int) {
	for _, n := range m.Graph.Nodes {
		counts[n.Op]++
	}
}

func expectOperators(t *testing.T, counts map[string]int, names string) {
	t.Helper()
	for name := range strings.FieldsSeq(names) {
		if counts[ops.Domain+"."+name] == 0 {
			t.Errorf("no graph used %s", name)
		}
	}
}

func countOps(g *onnx.Graph, op string) int {
	counts := map[string]int{}
	countOperators(&onnx.Model{Graph: g}, counts)
	return counts[op]
}
