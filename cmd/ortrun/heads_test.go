package main

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestZoo(t *testing.T) {
	data := testenv.Shared(t, "data")
	runScripts(t, "zoo", func(env *testscript.Env) error {
		env.Setenv("DATA", data)
		// The graph of this export has an NMS for one image, as that of dynamic=True has.
		traced, err := onnx.Load(filepath.Join(data, "models", "yolov8n_nms_320.onnx"))
		if err != nil {
			return err
		}
		traced.Graph.Inputs[0].Type.Shape[0] = onnx.Dim{Size: -1, Name: "batch"}
		return (&onnxtest.Builder{Model: traced}).WriteFile(filepath.Join(env.WorkDir, "traced.onnx"))
	})
}

func TestHeads(t *testing.T) { runScripts(t, "heads", withHeads) }

// withHeads writes models with the shape of a YOLOv8 that has one class and 1,344 cells.
func withHeads(env *testscript.Env) error {
	const cells = 1344
	yolo := func(batch int, row ...float32) *onnxtest.Builder {
		var columns []float32
		for _, field := range row {
			columns = append(columns, slices.Repeat([]float32{field}, cells)...)
		}
		return onnxtest.New().Input("x", onnx.Float32, batch, 3, 256, 256).Const("table", columns, 1, len(row), cells)
	}
	plain := func(b *onnxtest.Builder) *onnxtest.Builder {
		return b.Node("Identity", "table", "y").Output("y", onnx.Float32, 1, 5, cells)
	}
	// yolox gives the same offsets, size in strides and score in each of 32x32 cells.
	yolox := func(offset, size, logit float32) *onnxtest.Builder {
		b := onnxtest.New().Input("x", onnx.Float32, 1, 3, 256, 256).Const("shape", []int64{1, 6, -1})
		logSize := float32(math.Log(float64(size)))
		for name, bias := range map[string][]float32{"box": {offset, offset, logSize, logSize}, "object": {20}, "class": {logit}} {
			b.Const(name+"_w", make([]float32, 3*len(bias)), len(bias), 3, 1, 1).Const(name+"_b", bias).
				Node("Conv", "x "+name+"_w "+name+"_b", name, "strides", []int{8, 8})
		}
		return b.Node("Sigmoid", "object", "p").Node("Sigmoid", "class", "q").Node("Concat", "box p q", "map", "axis", 1).
			Node("Reshape", "map shape", "fields").Node("Transpose", "fields", "y", "perm", []int{0, 2, 1}).Output("y", onnx.Float32, 1, 1024, 6)
	}
	quantised := yolo(1, 90, 90, 40, 40, 1.4).Const("scale", float32(2.5)).
		Node("QuantizeLinear", "table scale", "bytes").Node("DequantizeLinear", "bytes scale", "y").Output("y", onnx.Float32, 1, 5, cells)
	weights := onnx.NewTensor("", onnxtest.Array(make([]float32, 6), 2, 3, 1, 1))
	inConstants := onnxtest.New().Input("x", onnx.Float32, 1, 3, 1, 1).Node("Constant", "", "w", "value", weights).
		Node("Constant", "", "shape", "value", onnx.NewTensor("", onnxtest.Array([]int64{1, 2}))).
		Node("Conv", "x w", "map").Node("Reshape", "map shape", "y").Output("y", onnx.Float32, 1, 2)
	cube := onnxtest.New().Input("x", onnx.Float32, "n").Node("Shape", "x", "side").Node("Concat", "side side side", "cube", "axis", 0).
		Node("Expand", "x cube", "big").Node("ReduceSum", "big", "y", "keepdims", 0).Output("y", onnx.Float32)

	var errs []error
	for name, model := range map[string]*onnxtest.Builder{
		"thin":      yolox(0, 0.125, 0),
		"outside":   yolox(100, 5, 0),
		"corner":    plain(yolo(1, 0.5, 0.5, 0.2, 0.2, 0.5)),
		"piled":     yolox(0, 1000, 5),
		"extra":     yolox(0, 5, 0).Node("ReduceMax", "x", "brightest", "keepdims", 0).Output("brightest", onnx.Float32),
		"huge":      plain(yolo(1<<40, 90, 90, 40, 40, 0.5)),
		"quantised": quantised, "constants": inConstants, "cube": cube,
	} {
		errs = append(errs, model.WriteFile(filepath.Join(env.WorkDir, name+".onnx")))
	}
	return errors.Join(errs...)
}
