package fuse

import (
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

// A transformer is a random graph of tokens, in the spellings that exporters use for its opset.
type transformer struct {
	*sketch
	opset               int
	tokens, heads, wide int // wide is the channels of one head
}

func (s *transformer) channels() int { return s.heads * s.wide }

func (s *transformer) op(operator, inputs string, attributes ...any) string {
	name := s.fresh()
	s.Node(operator, inputs, name, attributes...)
	return name
}

// with applies a binary operator to a value and a number.
func (s *transformer) with(operator, x string, number float64) string {
	return s.op(operator, x+" "+s.constant(float32(number)))
}

func (s *transformer) ints(values ...int) string {
	wide := make([]int64, len(values))
	for i, v := range values {
		wide[i] = int64(v)
	}
	return " " + s.constant(wide)
}

func (s *transformer) linear(x string, inputs, outputs int) string {
	spread := 1 / math.Sqrt(float64(inputs))
	bias := s.constant(s.normal(0, 0.3, outputs))
	if s.IntN(5) == 0 {
		rows := s.op("Reshape", x+s.ints(-1, inputs))
		y := s.op("Gemm", rows+" "+s.constant(s.normal(0, spread, outputs, inputs))+" "+bias, "transB", 1, "alpha", float32(s.oneOf(1, 1, 2)))
		return s.op("Reshape", y+s.ints(s.batch, -1, outputs))
	}
	y := s.op("MatMul", x+" "+s.constant(s.normal(0, spread, inputs, outputs)))
	return []string{y, s.op("Add", y+" "+bias), s.op("Add", bias+" "+y)}[s.IntN(3)]
}

func (s *transformer) mean(x string) string {
	if s.opset >= 18 {
		return s.op("ReduceMean", x+s.ints(-1))
	}
	axis := s.oneOf(-1, 2, 2, 2, 1)
	if axis == 1 && s.tokens == 1 { // a norm of one value is a step, which magnifies any rounding
		axis = 2
	}
	return s.op("ReduceMean", x, "axes", []int{axis})
}

func (s *transformer) norm(x string) string {
	weight, bias := s.constant(s.normal(1, 0.1, s.channels())), s.constant(s.normal(0, 0.1, s.channels()))
	switch form := s.IntN(4); {
	case form == 0 && s.opset >= 23:
		return s.op("RMSNormalization", x+" "+weight)
	case form <= 1 && s.opset >= 17:
		return s.op("LayerNormalization", x+" "+weight+" "+bias, "epsilon", float32(1e-6))
	case form <= 2:
		x = s.op("Sub", x+" "+s.mean(x))
	}
	root := s.op("Sqrt", s.with("Add", s.mean(s.with("Pow", x, 2)), 1e-2))
	return s.op("Add", s.op("Mul", s.op("Div", x+" "+root)+" "+weight)+" "+bias)
}

func (s *transformer) gelu(x string) string {
	switch form := s.IntN(5); {
	case form == 0 && s.opset >= 20:
		return s.op("Gelu", x, "approximate", []string{"none", "tanh"}[s.IntN(2)])
	case form == 1:
		return s.op("Mul", x+" "+s.op("Sigmoid", s.with("Mul", x, 1.702)))
	case form == 2:
		cubic := s.op("Add", x+" "+s.with("Mul", s.with("Pow", x, 3), 0.044715))
		return s.op("Mul", s.with("Mul", x, 0.5)+" "+s.with("Add", s.op("Tanh", s.with("Mul", cubic, math.Sqrt(2/math.Pi))), 1))
	}
	root := []float64{math.Sqrt2, math.Sqrt2, 1.4}[s.IntN(3)]
	return s.with("Mul", s.op("Mul", x+" "+s.with("Add", s.op("Erf", s.with("Div", x, root)), 1)), 0.5)
}

func (s *transformer) halves(x string, size int) (string, string) {
	half := func(first int) string { return s.op("Slice", x+s.ints(first)+s.ints(first+size)+s.ints(-1)) }
	return half(0), half(size)
}

func (s *transformer) mlp(x string) string {
	hidden := s.oneOf(40, 96)
	if s.IntN(3) > 0 {
		return s.linear(s.gelu(s.linear(x, s.channels(), hidden)), hidden, s.channels())
	}
	gate, value := s.linear(x, s.channels(), hidden), s.linear(x, s.channels(), hidden)
	if s.IntN(2) == 0 {
		gate, value = s.halves(s.linear(x, s.channels(), 2*hidden), hidden)
	}
	return s.linear(s.op("Mul", s.op("Mul", gate+" "+s.op("Sigmoid", gate))+" "+value), hidden, s.channels())
}

// operands returns queries, keys and values as [batch, heads, tokens, columns], and the number of keys.
func (s *transformer) operands(x string) (qkv [3]string, keys int) {
	if s.IntN(3) == 0 {
		joined := s.op("Reshape", s.linear(x, s.channels(), 3*s.channels())+s.ints(0, -1, 3, s.heads, s.wide))
		joined = s.op("Transpose", joined, "perm", []int{2, 0, 3, 1, 4})
		for i := range qkv {
			qkv[i] = s.op("Gather", joined+" "+s.constant(int64(i)))
		}
		return qkv, s.tokens
	}
	keys = max(s.tokens-s.oneOf(0, 0, 3), 1)
	for i := range qkv {
		split := s.op("Reshape", s.linear(x, s.channels(), s.channels())+s.ints(0, -1, s.heads, s.wide))
		qkv[i] = s.op("Transpose", split, "perm", []int{0, 2, 1, 3})
		x = s.op("Slice", x+s.ints(0)+s.ints(keys)+s.ints(1)) // which makes it a cross-attention
	}
	return qkv, keys
}

func (s *transformer) floatMask(keys int) string {
	shapes := [][]int{{s.tokens, keys}, {1, s.heads, s.tokens, keys}, {s.batch, 1, s.tokens, keys}}
	return s.constant(s.normal(0, 2, shapes[s.IntN(len(shapes))]...))
}

// boolMask always lets a query see the first key.
func (s *transformer) boolMask(keys int) string {
	seen := make([]bool, s.tokens*keys)
	for i := range seen {
		seen[i] = i%keys == 0 || s.IntN(3) > 0
	}
	return s.constant(onnxtest.Array(seen, s.tokens, keys))
}

func (s *transformer) spelledAttention(qkv [3]string, keys int) string {
	scale := 1 / math.Sqrt(float64(s.wide))
	queries, turned := qkv[0], s.op("Transpose", qkv[1], "perm", []int{0, 1, 3, 2})
	before := s.IntN(2) == 0
	if before {
		queries, turned = s.with("Mul", queries, math.Sqrt(scale)), s.with("Mul", turned, math.Sqrt(scale))
	}
	scores := s.op("MatMul", queries+" "+turned)
	if !before {
		scores = s.with("Div", scores, 1/scale)
	}
	switch s.IntN(4) {
	case 0:
		scores = s.op("Add", scores+" "+s.floatMask(keys))
	case 1:
		scores = s.op("Where", s.boolMask(keys)+" "+scores+" "+s.constant(float32(math.Inf(-1))))
	}
	weights := s.op("Softmax", scores, "axis", s.oneOf(-1, -1, 3, 3, 2))
	if s.IntN(4) == 0 {
		weights = s.op("Where", s.op("IsNaN", weights)+" "+s.constant(float32(0))+" "+weights)
	}
	return s.op("MatMul", weights+" "+qkv[2])
}

func (s *transformer) attention(x string) string {
	qkv, keys := s.operands(x)
	var y string
	if s.opset >= 23 && s.IntN(3) > 0 {
		mask := []string{"", s.floatMask(keys), s.boolMask(keys)}[s.IntN(3)]
		y = s.op("Attention", strings.Join(qkv[:], " ")+" "+mask, "is_causal", s.oneOf(0, 0, 1))
	} else {
		y = s.spelledAttention(qkv, keys)
	}
	y = s.op("Reshape", s.op("Transpose", y, "perm", []int{0, 2, 1, 3})+s.ints(0, -1, s.channels()))
	return s.linear(y, s.channels(), s.channels())
}

func (s *transformer) block(x string) string {
	for _, branch := range []func(string) string{s.attention, s.mlp} {
		y := branch(s.norm(x))
		if s.IntN(3) == 0 {
			y = s.op("Mul", y+" "+s.constant(s.normal(1, 0.2, s.channels())))
		}
		x = s.op("Add", x+" "+y)
	}
	return x
}

// positions adds to each token a value that depends only on how many there are.
func (s *transformer) positions(x string) string {
	count := s.op("Gather", s.op("Shape", x)+" "+s.constant(int64(1)))
	places := s.op("Range", s.constant(int64(0))+" "+count+" "+s.constant(int64(1)))
	waves := s.op("Sin", s.op("Cast", places, "to", int(onnx.Float32)))
	return s.op("Add", x+" "+s.op("Reshape", waves+s.ints(-1, 1)))
}

func randomTransformer(seed uint64) (*onnx.Model, *tensor.Tensor) {
	s := &transformer{sketch: &sketch{Builder: onnxtest.New(), Rand: rand.New(rand.NewPCG(seed, 1))}}
	s.opset, s.batch = s.oneOf(11, 13, 17, 18, 20, 23, 23), s.oneOf(1, 2)
	s.tokens, s.heads, s.wide = s.oneOf(1, 5, 37, 50), s.oneOf(1, 2, 3), s.oneOf(8, 20, 32)
	s.Model.Opsets[0].Version = s.opset
	s.Input("x", onnx.Float32, []any{"batch", s.batch}[s.IntN(2)], []any{"tokens", s.tokens, s.tokens}[s.IntN(3)], s.channels())
	y := s.norm(s.block(s.block(s.positions("x"))))
	if s.IntN(2) == 0 {
		y = s.op("Slice", y+s.ints(0)+s.ints(1)+s.ints(1)) // the class token
	}
	s.Output(y, onnx.Float32, -1, -1, s.channels())
	return s.Model, s.normal(0, 1, s.batch, s.tokens, s.channels())
}

func TestRandomTransformersGiveTheSameOutputs(t *testing.T) {
	sets := instructionSets(t)
	limits := map[ops.Arithmetic]float64{ops.Float32: 1e-4, ops.Int16: 2e-3, ops.Int8: 0.1}
	used, bySize := map[string]int{}, 0
	for seed := range *graphs {
		m, x := randomTransformer(seed)
		opts := Options{Instructions: sets[int(seed)%len(sets)], Narrowest: ops.Arithmetic(seed / 4 % 3)}
		fused, _ := rewritten(m, opts)
		countOperators(fused.Model, used)
		if fused.BySize != nil {
			bySize++
		}
		want, got := must(runPlain(m, x))[0], runRewritten(t, m, fused, 1+int(seed%3), x)[0]
		if e := relativeError(want, got); e > limits[opts.Narrowest] {
			t.Errorf("seed %d, %+v: the output differs by %.2g of its range", seed, opts, e)
		}
	}
	expectOperators(t, used, "Linear Int16Linear LayerNorm RMSNorm Attention Int16Attention")
	if bySize == 0 {
		t.Error("no graph had a part that is computed once for each size")
	}
}

// Only a near miss, such as a Softmax along another axis, may leave an attention to ONNX Runtime.
func TestEverySpellingOfAttentionIsFused(t *testing.T) {
	for seed := range *graphs {
		m, _ := randomTransformer(seed)
		missed := slices.ContainsFunc(m.Graph.Nodes, func(n *onnx.Node) bool { return n.Op == "Softmax" && n.Int("axis", 0) == 2 })
		fixed := m.Graph.Inputs[0].Type.Shape[0].Size > 0 && m.Graph.Inputs[0].Type.Shape[1].Size > 0
		if _, summary := rewritten(m, Options{}); !missed && fixed && summary.Attention != 2 {
			t.Errorf("seed %d: %d of 2 attention layers were fused", seed, summary.Attention)
		}
	}
}
