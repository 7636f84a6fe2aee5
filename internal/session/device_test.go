package session

import (
	"maps"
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
	check(t, Probe("cpu"))
	absent := 0
	for _, name := range DeviceNames() {
		if Probe(name) != nil {
			absent++
			_, err := Open(scale(2).Model, Options{Device: name})
			wantError(t, err, name)
		}
	}
	if absent == 0 {
		t.Error("every device passed the probe, which no machine can")
	}
}

func TestQuietFallbackIsRefused(t *testing.T) {
	start(t)
	defer func(all []provider) { providers = all }(providers)
	providers = []provider{{name: "idle", attach: func(*ort.SessionOptions, map[string]string) error { return nil }}}
	_, err := Open(scale(2).Model, Options{Device: "idle"})
	wantError(t, err, "cannot use the device idle: it took no part of the model")
}
