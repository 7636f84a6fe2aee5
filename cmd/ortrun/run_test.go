package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/testenv"
	"ortrun/internal/cli"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

func TestRun(t *testing.T) {
	runScripts(t, "run", func(env *testscript.Env) error {
		var errs []error
		for name, b := range runModels() {
			errs = append(errs, b.WriteFile(filepath.Join(env.WorkDir, name+".onnx")))
		}
		weights, _ := onnxtest.Array([]float32{10}).Bytes()
		errs = append(errs, atomicfile.WriteBytes(filepath.Join(env.WorkDir, "deep", "weights.bin"), weights))

		// What numpy.savez writes for arrays without names.
		file, err := os.Create(filepath.Join(env.WorkDir, "numbered.npz"))
		if err != nil {
			return err
		}
		arrays := []*tensor.Tensor{onnxtest.Array([]float32{1, 2}, 1, 2), onnxtest.Array([]float32{3, 4}, 1, 2)}
		return errors.Join(append(errs, npy.WriteArchive(file, []string{"arr_0", "arr_1"}, arrays), file.Close())...)
	})
}

// The manual's recipe must give a BERT what its tokenizer would: a mask of ones,
// and token types of zero.
func TestBERTRecipe(t *testing.T) {
	page, err := os.ReadFile(testenv.Root("docs", "run.md"))
	if err != nil {
		t.Fatal(err)
	}
	recipe := regexp.MustCompile(`-i 'input_ids=.*--fill \d`).Find(page)
	bert := onnxtest.New().Node("Concat", "attention_mask token_type_ids", "fed", "axis", 1).Output("fed", onnx.Int64, "batch", -1)
	for _, name := range []string{"input_ids", "attention_mask", "token_type_ids"} {
		bert.Input(name, onnx.Int64, "batch", "sequence")
	}
	args := []string{"run", bert.Save(t), "--no-cache", "--ort-lib", ortlibtest.Library(t), "--compare", "[[1,1,1,0,0,0]]"}
	args = append(args, strings.Fields(strings.ReplaceAll(string(recipe), "'", ""))...)
	var output bytes.Buffer
	if code := cli.Main(t.Context(), args, nil, &output, &output); code != 0 {
		t.Errorf("the recipe %q gives exit code %d:\n%s", recipe, code, &output)
	}
}

func runModels() map[string]*onnxtest.Builder {
	const f32 = onnx.Float32
	zipMap := onnxtest.New().Input("scores", f32, "n", 2).Input("word", onnx.String).
		Node("ZipMap", "scores", "classes", "classlabels_strings", []string{"cat", "dog"}).
		Node("Identity", "word", "echo").Output("echo", onnx.String)
	zipMap.Model.Graph.Outputs = append(zipMap.Model.Graph.Outputs, &onnx.ValueInfo{Name: "classes"})

	containers := onnxtest.New().Output("row", f32, 1, 2).Output("joined", f32, -1).
		Node("DictVectorizer", "features", "row", "string_vocabulary", []string{"a", "b"}).
		Node("ConcatFromSequence", "parts", "joined", "axis", 0)
	containers.Model.Graph.Inputs = []*onnx.ValueInfo{
		{Name: "features", Type: onnx.Type{Kind: onnx.KindMap, Elem: onnx.String, Inner: new(onnx.TensorType(f32))}},
		{Name: "parts", Type: onnx.Type{Kind: onnx.KindSequence, Inner: new(onnx.TensorType(f32, -1))}},
	}
	for _, b := range []*onnxtest.Builder{zipMap, containers} {
		b.Model.Graph.Nodes[0].Domain = "ai.onnx.ml"
		b.Model.Opsets = append(b.Model.Opsets, onnx.Opset{Domain: "ai.onnx.ml", Version: 1})
	}
	future := onnxtest.New().Input("x", f32).Node("Neg", "x", "y").Output("y", f32)
	future.Model.Opsets[0].Version = 99

	return map[string]*onnxtest.Builder{
		"add": onnxtest.New().Input("a", f32, "batch", 2).Input("b", f32, "batch", 2).
			Node("Add", "a b", "sum").Node("Neg", "sum", "/inner/neg").Node("ReduceMin", "/inner/neg", "least", "keepdims", 0).
			Node("Cast", "least", "half", "to", int(onnx.Float16)).Output("sum", f32, "batch", 2).Output("half", onnx.Float16),
		"image": onnxtest.New().Input("pixels", onnx.Uint8, "batch", 3, "height", "width").Input("ids", onnx.Int64, -1).
			Node("Shape", "pixels", "shape").Output("shape", onnx.Int64, 4).Output("ids", onnx.Int64, -1),
		"fails": onnxtest.New().Input("x", f32, "n").Const("to", []int64{7}).
			Node("Neg", "x", "before").Node("Reshape", "before to", "y").Output("y", f32, 7),
		"cube": onnxtest.New().Input("x", f32, "n").Node("Shape", "x", "side").Node("Concat", "side side side", "cube", "axis", 0).
			Node("Expand", "x cube", "big").Node("ReduceSum", "big", "y", "keepdims", 0).Output("y", f32),
		"deep/outside": onnxtest.New().Input("x", f32).Const("w", float32(0)).External("w", "weights.bin").
			Node("Mul", "x w", "product").Node("Neg", "product", "y").Output("y", f32),
		"zipmap": zipMap, "containers": containers, "future": future, "endless": onnxtest.Endless(),
	}
}
