//go:build linux

package fuse

import (
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session"
	"ortrun/internal/tensor"
)

var (
	oddGraphs = flag.Uint64("odd-graphs", 500, "how many graphs with odd or invalid attributes are tried")
	firstOdd  = flag.Int64("first-odd", -1, "in the child process that tries them, the first seed")
)

// oddAttributes lists, for each operator, attributes that it has or might be taken to have.
var oddAttributes = map[string]string{
	"Conv": "strides pads dilations kernel_shape group auto_pad", "Gemm": "transA transB alpha beta",
	"MaxPool":     "strides pads dilations kernel_shape auto_pad ceil_mode storage_order",
	"AveragePool": "strides pads dilations kernel_shape auto_pad ceil_mode count_include_pad",
	"Resize":      "mode coordinate_transformation_mode nearest_mode exclude_outside antialias axes",
	"Concat":      "axis", "Split": "axis", "Gather": "axis", "Softmax": "axis", "Transpose": "perm", "Reshape": "allowzero",
	"Slice": "", "Pad": "mode", "Clip": "", "LeakyRelu": "alpha", "HardSigmoid": "alpha beta", "Relu": "alpha", "Gelu": "approximate",
	"BatchNormalization": "epsilon training_mode", "LayerNormalization": "axis epsilon stash_type", "RMSNormalization": "axis epsilon",
	"ReduceMean": "axes keepdims", "Attention": "is_causal scale softcap q_num_heads kv_num_heads qk_matmul_output_mode",
}

var oddTexts = map[string]string{
	"auto_pad": "VALID SAME_UPPER SAME_LOWER NOTSET same", "mode": "nearest linear cubic constant reflect edge other",
	"nearest_mode": "floor ceil round_prefer_floor round_prefer_ceil other", "approximate": "none tanh other",
	"coordinate_transformation_mode": "half_pixel pytorch_half_pixel align_corners asymmetric tf_half_pixel_for_nn half_pixel_symmetric other",
}

// A spoiler makes one node of a valid graph odd, or invalid.
type spoiler struct{ *sketch }

func (s spoiler) integer() int { return s.oneOf(0, 0, 1, 1, 1, 2, 2, 3, 5, -1, -2, 70, 1<<31, -1<<40) }

func (s spoiler) float() float32 { return []float32{0, -1, 0.5, 1, 1.01, 1.5, 2, 7}[s.IntN(8)] }

func (s spoiler) attribute(n *onnx.Node, name string) any {
	switch name {
	case "strides", "dilations", "kernel_shape", "pads", "axes", "perm":
		list := slices.Clone(n.Ints(name))
		if list == nil || s.IntN(8) == 0 {
			list = slices.Repeat([]int64{1}, map[bool]int{true: 4, false: 2}[name == "pads"]+s.oneOf(0, 0, 0, 1, -1))
		}
		list[s.IntN(len(list))] = int64(s.integer())
		return list
	case "alpha", "beta", "epsilon", "scale", "softcap":
		return s.float()
	}
	if texts := strings.Fields(oddTexts[name]); len(texts) > 0 {
		return texts[s.IntN(len(texts))]
	}
	return s.integer()
}

// changeConstant changes one value of a short list, such as a shape or scales, or else drops a tensor's last slice.
func (s spoiler) changeConstant(t *onnx.Tensor) {
	array := must(t.Array()).Clone()
	switch {
	case array.DType() == tensor.Int64:
		must(tensor.Data[int64](array))[s.IntN(array.Len())] = int64(s.integer())
	case array.DType() == tensor.Float32 && array.Len() <= 4:
		must(tensor.Data[float32](array))[s.IntN(array.Len())] = s.float()
	case array.DType() == tensor.Float32:
		shape := slices.Clone(array.Shape())
		shape[s.IntN(len(shape))]--
		array = s.normal(1, 0.1, shape...)
	}
	*t = *onnx.NewTensor(t.Name, array)
}

func (s spoiler) spoil(m *onnx.Model) {
	nodes := slices.DeleteFunc(slices.Clone(m.Graph.Nodes), func(n *onnx.Node) bool {
		_, listed := oddAttributes[n.Op]
		return !listed
	})
	n := nodes[s.IntN(len(nodes))]
	names := strings.Fields(oddAttributes[n.Op])
	constant := m.Graph.Constants()[n.Inputs[s.IntN(len(n.Inputs))]]
	if constant != nil && constant.Len() > 0 && (len(names) == 0 || s.IntN(2) == 0) {
		s.changeConstant(constant)
	} else if len(names) > 0 {
		name := names[s.IntN(len(names))]
		n.SetAttr(name, s.attribute(n, name))
	}
}

func oddGraph(seed uint64) (*onnx.Model, *tensor.Tensor) {
	m, x := []func(uint64) (*onnx.Model, *tensor.Tensor){randomGraph, randomGraph, randomTransformer}[seed%3](seed)
	graph.Prune(m.Graph) // since a rewrite drops a node that nothing needs, even an invalid one
	s := spoiler{&sketch{Builder: onnxtest.New(), Rand: rand.New(rand.NewPCG(seed, 2))}}
	for range s.oneOf(1, 1, 2) {
		s.spoil(m)
	}
	for _, output := range m.Graph.Outputs {
		output.Type.Shape = nil
	}
	return m, x
}

// tryOddGraphs prints a line before each of the two runs of a graph, so that its parent can tell which one crashed.
func tryOddGraphs(t *testing.T) {
	sets := instructionSets(t)
	for seed := uint64(*firstOdd); seed < *oddGraphs; seed++ {
		m, x := oddGraph(seed)
		os.Stdout.WriteString("\nplain " + strconv.FormatUint(seed, 10) + "\n")
		want, refusal := runPlain(m, x)
		os.Stdout.WriteString("\nrewritten\n")
		rewrite := &session.Rewrite{Apply: func(m *onnx.Model) (session.Rewritten, error) {
			r, _ := rewritten(m, optionsFor(sets[int(seed)%len(sets)]))
			return r, nil
		}}
		got, err := runWith(m, session.Options{Threads: 1, Rewrite: rewrite}, x)
		if got == nil { // it did not load, so ortrun takes the model as it is written
			got, err = want, refusal
		}
		switch {
		case refusal != nil && err == nil:
			t.Errorf("seed %d: it runs, but ONNX Runtime refuses it: %v", seed, refusal)
		case refusal == nil && err != nil:
			t.Errorf("seed %d: it runs only on ONNX Runtime: %v", seed, err)
		case refusal == nil:
			os.Stdout.WriteString("\nanswered\n")
			for i := range want {
				if e := relativeError(want[i], got[i]); e > 1e-4 {
					t.Errorf("seed %d: output %d differs by %.2g of its range", seed, i, e)
				}
			}
		}
	}
}

// The graphs run in a child with a cap on its memory. Where ONNX Runtime by itself crashes, a new child goes on.
func TestOddGraphsGiveTheSameOutputsOrAreRefused(t *testing.T) {
	if *firstOdd >= 0 {
		tryOddGraphs(t)
		return
	}
	instructionSets(t)
	answered := 0
	for first := uint64(0); first < *oddGraphs; first++ {
		child := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -v 4000000 && exec "$@"`, "sh", must(os.Executable()),
			"-test.v", "-test.run", t.Name(), "-first-odd", strconv.FormatUint(first, 10), "-odd-graphs", strconv.FormatUint(*oddGraphs, 10))
		output, _ := child.CombinedOutput() // which says how it ended
		stage := ""
		for line := range strings.Lines(string(output)) {
			switch word, seed, _ := strings.Cut(strings.TrimSpace(line), " "); {
			case word == "plain":
				stage, first = word, must(strconv.ParseUint(seed, 10, 64))
			case word == "rewritten" || word == "---":
				stage = word
			case word == "answered":
				answered++
			case strings.HasPrefix(word, "odd_test.go:"):
				t.Error(line)
			}
		}
		if stage != "plain" && stage != "---" {
			t.Errorf("seed %d: the rewritten graph crashed: %.1500s", first, output[strings.LastIndex(string(output), "\nrewritten\n")+1:])
		}
	}
	t.Logf("%d of %d graphs have an answer", answered, *oddGraphs)
	if share := float64(answered) / float64(*oddGraphs); share < 0.2 || share > 0.8 {
		t.Error("too few graphs are valid, or too few are invalid")
	}
}
