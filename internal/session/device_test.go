package session

import (
	"maps"
	"slices"
	"testing"

	ort "github.com/yalue/onnxruntime_go"
)

func TestParseDevice(t *testing.T) {
	d := must(ParseDevice("CUDA:1", map[string]string{"gpu_mem_limit": "9"}))
	if want := map[string]string{"gpu_mem_limit": "9", "device_id": "1"}; d.IsCPU() || !maps.Equal(d.options, want) {
		t.Errorf("got %+v", d)
	}
	for name, want := range map[string]string{
		"gpu":      "expected one of cpu, cuda,",
		"cpu":      "takes no provider options",
		"cuda:":    "no card's number",
		"cuda:-1":  "no card's number",
		"coreml:0": "takes no number",
		"cuda:1":   "contradicts",
	} {
		_, err := ParseDevice(name, map[string]string{"device_id": "0"})
		wantError(t, err, want)
	}
}

func TestAbsentDeviceIsAnError(t *testing.T) {
	start(t)
	usable := Devices()
	if usable[0] != "cpu" || len(usable) == len(DeviceNames()) {
		t.Fatalf("the usable devices are %v", usable)
	}
	for _, name := range DeviceNames() {
		if !slices.Contains(usable, name) {
			_, err := Open(scale(2).Model, Options{Device: name})
			wantError(t, err, name)
		}
	}
}

func TestQuietFallbackIsRefused(t *testing.T) {
	start(t)
	defer func(all []provider) { providers = all }(providers)
	providers = []provider{{name: "idle", attach: func(*ort.SessionOptions, map[string]string) error { return nil }}}
	_, err := Open(scale(2).Model, Options{Device: "idle"})
	wantError(t, err, "cannot use the device idle: it took no part of the model")
}
