package onnx

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
)

// This file names what people give in place of an ONNX model. It only words a refusal.

// foreign is another kind of file, and what to do about it.
type foreign struct{ what, advice string }

const (
	exportOriginal = "export the model that it was made from to ONNX"
	tf2onnx        = "convert it with the Python package tf2onnx: 'python -m tf2onnx.convert "
)

var (
	pyTorch = foreign{"a PyTorch file",
		"export it to ONNX first: a YOLO with 'yolo export model=MODEL.pt format=onnx', and any other with torch.onnx.export"}
	tfLite = foreign{"a TensorFlow Lite model", tf2onnx + "--tflite MODEL.tflite --output model.onnx'"}
	keras  = foreign{"a Keras model", `load it in Keras 3, and call model.export("model.onnx", format="onnx")`}
	coreML = foreign{"a Core ML model", exportOriginal}
	paddle = foreign{"a PaddlePaddle model", "convert it with the Python package paddle2onnx"}
)

// byExtension has the formats of other frameworks.
var byExtension = map[string]foreign{
	".pt": pyTorch, ".pth": pyTorch, ".torchscript": pyTorch,
	".tflite": tfLite, ".h5": keras, ".hdf5": keras, ".keras": keras,
	".mlmodel": coreML, ".mlpackage": coreML, ".pdmodel": paddle, ".pdiparams": paddle,
	".pb":      {"a TensorFlow model", tf2onnx + "--saved-model FOLDER --output model.onnx', or with --graphdef"},
	".engine":  {"a TensorRT engine", "give the .onnx file that it was built from, with --device tensorrt"},
	".xml":     {"an OpenVINO model", exportOriginal},
	".weights": {"a Darknet model", "convert it to ONNX first"},
	".gguf":    {"a GGUF file", exportOriginal},
}

// Advice says how to get an ONNX model from a file that is named like another framework's.
// It is "" for any other name.
func Advice(path string) string { return byExtension[strings.ToLower(filepath.Ext(path))].advice }

// recognise names a file that is no ONNX model, by its first bytes or else by its name.
func recognise(head []byte, path string) foreign {
	at := func(offset int, magic string) bool {
		return bytes.HasPrefix(head[min(offset, len(head)):], []byte(magic))
	}
	mime := http.DetectContentType(head)
	named, isNamed := byExtension[strings.ToLower(filepath.Ext(path))]
	switch {
	case at(0, "version https://git-lfs"):
		return foreign{"a Git LFS pointer", "fetch the real file with 'git lfs pull'"}
	case mime == "application/zip" && bytes.Contains(head, []byte("data.pkl")), at(0, "\x80\x02\x8a\x0a"):
		return pyTorch
	case at(4, "TFL3"):
		return tfLite
	case at(4, "ORTM"):
		return foreign{"in ONNX Runtime's own .ort format", "give the .onnx file that it was made from"}
	case strings.HasPrefix(mime, "image/"):
		return foreign{"an image", "check the order of the arguments"}
	case strings.HasPrefix(mime, "text/html"):
		return foreign{"an HTML page", "download the raw file, not the page that shows it"}
	case isNamed:
		return named
	case at(0, "GGUF"), at(0, "\x89HDF"), at(5, "\x00\x00\x00{\""):
		return foreign{"a file of weights (GGUF, HDF5 or safetensors)", "export it to ONNX first"}
	case mime == "application/zip", mime == "application/x-gzip":
		return foreign{"an archive", "unpack it first"}
	case strings.HasPrefix(mime, "text/"):
		return foreign{"text", "give the model's .onnx file"}
	}
	return foreign{}
}
