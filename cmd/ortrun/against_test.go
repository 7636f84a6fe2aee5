package main

import (
	"bytes"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/cli"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/internal/tensor"
)

func TestRunAgainst(t *testing.T) {
	runScripts(t, "against", func(env *testscript.Env) error {
		var errs []error
		for name, b := range againstModels() {
			errs = append(errs, b.WriteFile(filepath.Join(env.WorkDir, name+".onnx")))
		}
		return errors.Join(errs...)
	})
}

// againstModels are versions of y = exp(40 * (x * gain + bias)) - 1, in which the
// Exp magnifies any earlier error.
func againstModels() map[string]*onnxtest.Builder {
	const f32 = onnx.Float32
	finish := func(b *onnxtest.Builder, bias float32, output string) *onnxtest.Builder {
		b.Const("bias", bias).Const("forty", float32(40)).Const("one", float32(1)).
			Node("Add", "scaled bias", "shifted").Node("Mul", "shifted forty", "steep").Node("Exp", "steep", "power").
			Node("Sub", "power one", output).Output(output, f32, "n")
		for _, n := range b.Model.Graph.Nodes {
			n.Name = "to_" + n.Outputs[0]
		}
		return b
	}
	start := func(gain float32) *onnxtest.Builder {
		return onnxtest.New().Input("x", f32, "n").Const("gain", gain).Node("Mul", "x gain", "scaled")
	}
	half := onnxtest.New().Input("x16", onnx.Float16, "n").Const("gain", float32(0.5)).
		Node("Cast", "x16", "wide", "to", int(f32)).Node("Mul", "wide gain", "scaled")
	// As ONNX Runtime's quantiser writes the QOperator format, with far too coarse a scale.
	zero, _ := tensor.New(tensor.Uint8)
	bytes := onnxtest.New().Input("x", f32, "n").Const("gain", float32(0.5)).Const("bias", float32(0.1)).
		Const("scaled_scale", float32(10)).Const("scaled_zero_point", zero).
		Node("Mul", "x gain", "product").Node("QuantizeLinear", "product scaled_scale scaled_zero_point", "scaled_quantized").
		Node("DequantizeLinear", "scaled_quantized scaled_scale scaled_zero_point", "restored").
		Node("Add", "restored bias", "shifted").Output("shifted", f32, "n")
	return map[string]*onnxtest.Builder{
		"good":   finish(start(0.5), 0.1, "y"),
		"broken": finish(start(0.502), 0.2, "y"),
		"half":   finish(half, 0.1, "result"),
		"extra":  finish(start(0.5), 0.1, "y").Output("steep", f32, "n"),
		"bytes":  bytes,
		"other":  onnxtest.New().Input("x", f32, 2).Node("Neg", "x", "y").Output("y", f32, 2),
	}
}

// The file's boxes and scores share one scale, which rounds every score to zero.
func TestAgainstNamesABrokenTail(t *testing.T) {
	models := testenv.Shared(t, "data", "models")
	var stdout, stderr bytes.Buffer
	code := cli.Main(t.Context(), []string{
		"run", filepath.Join(models, "broken", "yolov8n_qdq_zero_scores.onnx"), "--against", filepath.Join(models, "yolov8n.onnx"),
		"-i", testenv.Root("testdata", "photos", "astronaut.jpg"), "--no-cache", "--ort-lib", ortlibtest.Library(t),
	}, nil, &stdout, &stderr)
	const want = "jumps most at output0\n  node            Concat /model.22/Concat_3, then QuantizeLinear and DequantizeLinear\n"
	if code != 1 || !strings.Contains(stdout.String(), want) {
		t.Errorf("exit code %d:\n%s%s", code, &stdout, &stderr)
	}
}
