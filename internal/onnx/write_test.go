package onnx_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestOneFileTakesInEveryExternalTensor(t *testing.T) {
	dir := t.TempDir()
	weights := filepath.Join(dir, "weights")
	if err := os.WriteFile(weights, []byte("-abcdefgh"), 0o666); err != nil {
		t.Fatal(err)
	}
	external := func(name string, offset int) *onnx.Tensor {
		return onnx.NewExternalTensor(name, onnx.Uint8, []int{4}, weights, offset)
	}
	b := onnxtest.New().Const("own", []float32{1}).Node("Constant", "", "y", "value", external("inner", 5)).Meta("key", "value")
	b.Model.Graph.Initializers = append(b.Model.Graph.Initializers, external("outer", 1))
	if err := b.WriteFile(filepath.Join(dir, "model.onnx")); err != nil {
		t.Fatal(err)
	}
	opened, err := onnx.Open(filepath.Join(dir, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"own": "\x00\x00\x80\x3f", "outer": "abcd", "inner": "efgh"}
	for _, m := range []*onnx.Model{b.Model, opened} {
		path := filepath.Join(t.TempDir(), "one.onnx")
		if err := atomicfile.Write(path, m.WriteOneFile); err != nil {
			t.Fatal(err)
		}
		written, err := onnx.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		tensors := slices.Collect(written.Tensors())
		if meta, _ := written.Meta("key"); meta != "value" || len(tensors) != len(want) {
			t.Fatalf("it has the metadata %q and %d tensors", meta, len(tensors))
		}
		for _, tensor := range tensors {
			if value, err := tensor.Value(); err != nil || !bytes.Equal(value.Data, []byte(want[tensor.Name])) {
				t.Errorf("%s is %+v, %v; want %q", tensor.Name, value, err, want[tensor.Name])
			}
		}
		if files, _ := m.ExternalFiles(); len(files) != 1 {
			t.Errorf("the source now has the external files %q", files)
		}
	}
}

func TestOneFileHoldsAtMost2GiB(t *testing.T) {
	m := onnxtest.New().Model
	m.Graph.Initializers = []*onnx.Tensor{onnx.NewExternalTensor("w", onnx.Float32, []int{1 << 29}, "never read", 0)}
	if err := m.WriteOneFile(io.Discard); err == nil || !strings.Contains(err.Error(), "at most 2 GiB") {
		t.Errorf("got %v", err)
	}
}
