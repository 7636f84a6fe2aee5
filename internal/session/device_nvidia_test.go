package session

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/base/hint"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

type settings = map[string]string

func TestCUDADefaults(t *testing.T) {
	const search = "cudnn_conv_algo_search"
	if usual, chosen := cudaOptions(nil), cudaOptions(settings{search: "EXHAUSTIVE"}); usual[search] != "HEURISTIC" || chosen[search] != "EXHAUSTIVE" {
		t.Errorf("got %v and %v", usual, chosen)
	}
	own, fallback := splitTensorRT(settings{"device_id": "1", "trt_fp16_enable": "1", search: "EXHAUSTIVE"})
	if !maps.Equal(own, settings{"device_id": "1", "trt_fp16_enable": "1"}) || !maps.Equal(fallback, settings{"device_id": "1", search: "EXHAUSTIVE"}) {
		t.Errorf("TensorRT gets %v, and CUDA %v", own, fallback)
	}
}

func TestCUDAGraphsAreRefused(t *testing.T) {
	for device, key := range (settings{"cuda": "enable_cuda_graph", "tensorrt": "trt_cuda_graph_enable"}) {
		for _, on := range []string{"1", "True"} {
			_, err := ParseDevice(device, settings{key: on})
			wantError(t, err, "the first image's answer")
		}
		must(ParseDevice(device, settings{key: "0"}))
	}
}

func TestACardWithNoKernelsIsExplained(t *testing.T) {
	failure := errors.New("CUDA failure 209: no kernel image is available for execution on the device")
	if got := hint.Of(must(ParseDevice("cuda", nil)).explain(failure)); !strings.Contains(got, "compute capabilities") {
		t.Errorf("the hint is %q", got)
	}
}

func TestAMissingCuDNNIsExplained(t *testing.T) {
	failure := errors.New("cuDNN is unavailable or disabled for CUDA Execution Provider: dlopen failed for libcudnn.so")
	if got := hint.Of(must(ParseDevice("cuda", nil)).explain(failure)); !strings.Contains(got, "install cuDNN 9") {
		t.Errorf("the hint is %q", got)
	}
}

// fakeTensorRT stands in for the provider. The function that it returns opens a
// model, and returns the options of each attempt. The attempts fail with the given
// messages, in turn.
func fakeTensorRT(t *testing.T, card *string) func(*onnx.Model, Options, ...string) []settings {
	start(t)
	all, describe := providers, describeCard
	t.Cleanup(func() { providers, describeCard = all, describe })
	describeCard = func(int) (string, error) { return *card, nil }
	return func(m *onnx.Model, opts Options, failures ...string) (attempts []settings) {
		providers = []provider{{name: "tensorrt", attach: func(_ *ort.SessionOptions, options settings) error {
			attempts = append(attempts, options)
			if len(attempts) <= len(failures) {
				return errors.New(failures[len(attempts)-1])
			}
			return nil
		}}}
		opts.Device = "tensorrt"
		_, err := Open(m, opts)
		wantError(t, err, "it took no part")
		return attempts
	}
}

func dynamicScale(input string, factor float32) *onnxtest.Builder {
	return onnxtest.New().Input(input, onnx.Float32, "n", 3).Output("y", onnx.Float32, "n", 3).Const("k", factor).Node("Mul", input+" k", "y")
}

func TestTensorRTGetsAProfileAndACache(t *testing.T) {
	open := fakeTensorRT(t, new("a card"))
	model := dynamicScale("x", 2).Model
	opts := Options{CacheDir: t.TempDir(), InputShapes: [][]int{{8, 3}}, ProviderOptions: settings{"trt_timing_cache_enable": "0"}}
	got := open(model, opts)[0]
	folder := got["trt_engine_cache_path"]
	want := settings{
		"trt_profile_min_shapes": "x:8x3", "trt_profile_opt_shapes": "x:8x3", "trt_profile_max_shapes": "x:8x3",
		"trt_engine_cache_enable": "1", "trt_engine_cache_path": folder, "trt_timing_cache_enable": "0", "trt_timing_cache_path": folder,
	}
	if diff := cmp.Diff(want, got); diff != "" || filepath.Dir(folder) != filepath.Join(opts.CacheDir, "tensorrt") {
		t.Fatalf("the cache is %q\n%s", folder, diff)
	}

	engine := filepath.Join(folder, "half.engine")
	check(t, os.WriteFile(engine, nil, 0o666))
	attempts := open(model, opts, "TensorRT EP could not deserialize engine from cache", "The following input(s) have no associated shape profiles provided")
	if _, err := os.Stat(engine); err == nil || len(attempts) != 3 || attempts[2]["trt_profile_min_shapes"] != "" {
		t.Errorf("want the engine removed, and a third attempt with no profile; got %v", attempts)
	}

	// The provider cannot read this name in a profile, and --no-cache leaves no folder.
	if got := open(dynamicScale("x:0", 2).Model, Options{InputShapes: opts.InputShapes})[0]; len(got) != 0 {
		t.Errorf("got %v", got)
	}
}

func TestAnEngineIsKeptForOneModelCardAndSetOfOptions(t *testing.T) {
	card := "a card"
	open := fakeTensorRT(t, &card)
	cache := t.TempDir()
	folder := func(factor float32, batch int, options settings) string {
		model := must(onnx.Open(dynamicScale("x", factor).Save(t)))
		return open(model, Options{CacheDir: cache, InputShapes: [][]int{{batch, 3}}, ProviderOptions: options})[0]["trt_engine_cache_path"]
	}
	first := folder(2, 8, nil)
	if again := folder(2, 8, settings{"device_id": "1"}); again != first {
		t.Errorf("a copy of the model on a card of the same kind went to %s, not %s", again, first)
	}
	others := settings{"weights": folder(3, 8, nil), "batch": folder(2, 4, nil), "options": folder(2, 8, settings{"trt_fp16_enable": "1"})}
	card = "another card"
	others["card"] = folder(2, 8, nil)
	for change, other := range others {
		if other == first || other == "" {
			t.Errorf("a change of the %s gave the folder %q", change, other)
		}
	}

	for i := range maxEngines {
		check(t, os.Mkdir(filepath.Join(cache, "tensorrt", fmt.Sprint(i)), 0o777))
	}
	pruneEngines(filepath.Join(cache, "tensorrt"))
	kept := must(filepath.Glob(filepath.Join(cache, "tensorrt", "[^.]*")))
	if len(kept) != maxEngines {
		t.Errorf("%d folders were kept", len(kept))
	}
}
