package hub

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ortrun/internal/base/atomicfile"
)

func writeFiles(t *testing.T, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		if err := atomicfile.WriteBytes(filepath.Join(dir, name), nil); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWhichModelAFolderStandsFor(t *testing.T) {
	for _, c := range []struct{ files, want, failure string }{
		{"config.json model.safetensors pytorch_model.bin", "model.safetensors", ""},
		{"model.safetensors open_clip_model.safetensors checkpoint-9/model.safetensors", "model.safetensors", ""},
		{"model.safetensors.index.json model-00001-of-00002.safetensors model-00002-of-00002.safetensors", "model.safetensors.index.json", ""},
		{"model.fp16.safetensors ._model.safetensors", "model.fp16.safetensors", ""},
		{"model.safetensors best.ONNX", "best.ONNX", ""},
		{"model.safetensors onnx/model.onnx onnx/model_fp16.onnx onnx/model_q4f16.onnx onnx/model_O2.onnx", "onnx/model.onnx", ""},
		{"onnx/model_quantized.onnx", "onnx/model_quantized.onnx", ""},
		{"onnx/model.onnx onnx/text_model.onnx onnx/vision_model.onnx onnx/vision_model_int8.onnx", "onnx/model.onnx", ""},
		{"onnx/text_model.onnx onnx/vision_model.onnx onnx/vision_model_int8.onnx", "onnx/vision_model.onnx", ""},
		{"textual/model.onnx visual/model.onnx", "visual/model.onnx", ""},
		{"model.safetensors old/model.onnx", "model.safetensors", ""},
		{"args.yaml weights/best.onnx weights/best.pt", "weights/best.onnx", ""},
		{"model.onnx model_seg.onnx model.safetensors", "", "has 3 models"},
		{"a_int8.onnx a_fp16.onnx", "", "a_fp16.onnx, "},
		{"checkpoint-1/model.safetensors checkpoint-2/model.safetensors", "", "checkpoint-2"},
		{"config.json pytorch_model.bin", "", "optimum-cli export onnx --model"},
		{"photo.jpg", "", "has no model"},
	} {
		dir := t.TempDir()
		writeFiles(t, dir, strings.Fields(c.files)...)
		model, err := new(Client).Resolve(t.Context(), dir)
		if c.failure != "" {
			wantError(t, err, c.failure)
		} else if err != nil || model.Path != filepath.Join(dir, c.want) {
			t.Errorf("%s: got %s, %v; want %s", c.files, model.Path, err, c.want)
		}
	}
}

func TestAnOldExportDoesNotHideANewCheckpoint(t *testing.T) {
	dir := t.TempDir()
	writeFiles(t, dir, "model.onnx", "model.safetensors")
	if err := os.Chtimes(filepath.Join(dir, "model.onnx"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	_, err := new(Client).Resolve(t.Context(), dir)
	wantError(t, err, "a newer checkpoint", "model.safetensors", "model.onnx")
}

func TestAFolderIsNotMistakenForTheCatalogue(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, "resnet50", "config.json", "model.safetensors")
	_, err := (&Client{Offline: true}).Resolve(t.Context(), "resnet50")
	wantError(t, err, "./resnet50")
}

func TestReferences(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "http://mirror.example:8080")
	for ref, want := range map[string]string{
		"hf:a/b":                               "hf:a/b",
		"hf:a/b/":                              "hf:a/b",
		"hf://a/b@v1/onnx":                     "hf:a/b@v1/onnx",
		"https://huggingface.co/a/b.c?x=1#y":   "hf:a/b.c",
		"huggingface.co/a/b/tree/main":         "hf:a/b",
		"https://hf.co/a/b/tree/refs%2Fpr%2F1": "hf:a/b@refs%2Fpr%2F1",
		"http://mirror.example:8080/a/b/":      "hf:a/b",
		"https://huggingface.co/a/b/resolve/main/onnx/c%20d.onnx?download=true": "hf:a/b/onnx/c d.onnx",
	} {
		if file, err := parseReference(ref); err != nil || file.String() != want {
			t.Errorf("%s: got %s, %v; want %s", ref, file, err, want)
		}
	}
	for ref, want := range map[string]string{
		"google/vit-base-patch16-224":   "write hf:google/vit-base-patch16-224",
		"hf-hub:timm/resnet18.a1_in1k":  "write hf:timm/resnet18.a1_in1k",
		"https://example.com/best.onnx": "download it first",
	} {
		_, err := new(Client).Resolve(t.Context(), ref)
		wantError(t, err, want)
	}
}
