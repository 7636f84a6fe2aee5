package main

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/models"
)

// TestInstall's scripts have a Hugging Face on loopback, with one repository.
func TestInstall(t *testing.T) {
	// The parts of a protobuf merge, so this adds an initializer, "w", to the
	// graph: one float32, in the file w.data.
	const external = "\x3a\x1d\x2a\x1b\x10\x01\x42\x01w\x6a\x12\x0a\x08location\x12\x06w.data\x70\x01"
	hub := httptest.NewServer(http.StripPrefix("/me/shapes/resolve/main", http.FileServerFS(fstest.MapFS{
		"onnx/model.onnx": {Data: append([]byte(string(models.Demo)), external...)},
		"onnx/w.data":     {Data: []byte("1234")},
		"config.json":     {Data: []byte("{}")},
		"page.onnx":       {Data: []byte("<!DOCTYPE html><title>Sign in</title>")},
	})))
	t.Cleanup(hub.Close)
	runScripts(t, "install", func(env *testscript.Env) error {
		env.Setenv("HF_ENDPOINT", hub.URL)
		return nil
	})
}

func TestAGPUWithNoDriver(t *testing.T) {
	if _, err := exec.LookPath("nvidia-smi"); err == nil {
		testenv.NotApplicable(t, "this machine has NVIDIA's driver")
	}
	hub := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	t.Cleanup(hub.Close)
	runScripts(t, "no-driver", func(env *testscript.Env) error {
		env.Setenv("HF_ENDPOINT", hub.URL)
		return nil
	})
}

func TestDefaultModel(t *testing.T) {
	yolox := testenv.Shared(t, "data", "models", "yolox_nano.onnx")
	runScripts(t, "default-model", func(env *testscript.Env) error {
		env.Setenv("YOLOX", yolox)
		return nil
	})
}
