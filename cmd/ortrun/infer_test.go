package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestInfer(t *testing.T)   { runScripts(t, "infer", withModels) }
func TestInspect(t *testing.T) { runScripts(t, "inspect", withModels) }

func TestRealModels(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	data := testenv.Shared(t, "data")
	runScripts(t, "real", func(env *testscript.Env) error {
		env.Setenv("DATA", data)
		return nil
	})
}

// withModels writes the small and the broken models that the scripts name.
func withModels(env *testscript.Env) error {
	giving := func(values []float32, shape ...int) *onnxtest.Builder {
		b := onnxtest.New().Input("images", onnx.Float32, "batch", 3, 64, 64).Const("c", values, shape...).Node("Identity", "c", "out")
		b.Model.Graph.Outputs = []*onnx.ValueInfo{{Name: "out", Type: onnx.TensorType(onnx.Float32, shape...)}}
		return b
	}
	rows := []float32{1, 2, 30, 40, 0.9, 0, 5, 6, 50, 60, 0.5, 1, 7, 8, 20, 20, 0.3, 1}
	future := giving(rows, 1, 18)
	future.Model.Opsets[0].Version = 99
	demo, err := os.ReadFile(testenv.Root("models", "demo", "demo.onnx"))

	at := func(name string) string { return filepath.Join(env.WorkDir, name) }
	return errors.Join(err,
		giving(rows, 1, 3, 6).WriteFile(at("ambiguous.onnx")),
		giving(rows, 1, 3, 6).Meta("end2end", "True").Meta("names", `{0: 'tench, Tinca', 1: 'a\x1b[2J猫'}`).WriteFile(at("named.onnx")),
		giving([]float32{0, 3, 1}, 1, 3).WriteFile(at("classifier.onnx")),
		future.WriteFile(at("future.onnx")),
		os.WriteFile(at("empty.onnx"), nil, 0o666),
		os.WriteFile(at("cut.onnx"), demo[:len(demo)/2], 0o666),
	)
}
