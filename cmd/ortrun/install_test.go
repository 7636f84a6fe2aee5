package main

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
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

// smallCheckpoints is the folder of the checkpoints with random weights.
var smallCheckpoints = testenv.Root("internal", "model", "checkpoint", "testdata", "small")

func TestCheckpoints(t *testing.T) {
	testenv.Program(t, "sed")
	runScripts(t, "checkpoints", func(env *testscript.Env) error {
		env.Setenv("SMALL", smallCheckpoints)
		return nil
	})
}

func TestDefaultModel(t *testing.T) {
	shared := testenv.Shared(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	runScripts(t, "default-model", func(env *testscript.Env) error {
		env.Setenv("YOLOX", filepath.Join(shared, "data", "models", "yolox_nano.onnx"))
		env.Setenv("ZOO", filepath.Join(shared, "data", "zoo"))
		env.Setenv("TEXT", filepath.Join(shared, "cases", "text", "skew2.png"))
		env.Setenv("SMALL", smallCheckpoints)
		env.Setenv("PROXY", proxy.URL)
		return nil
	})
}
