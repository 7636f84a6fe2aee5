package session

import (
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/base/hint"
	"ortrun/internal/onnx"
)

// provider is one of ONNX Runtime's execution providers.
type provider struct {
	name    string
	indexed bool   // it takes the number of a card, as its option device_id
	hint    string // how to get it
	attach  func(*ort.SessionOptions, map[string]string) error
}

const cudaHint = "it needs NVIDIA's driver, CUDA 13, cuDNN 9 and the build that 'ortrun setup --device cuda' installs"

var providers = []provider{
	{"cuda", true, cudaHint, attachCUDA},
	{"tensorrt", true, cudaHint + ", and also TensorRT 10; on arm64 that build has no TensorRT, so use --device cuda or name another with --ort-lib", attachTensorRT},
	{"coreml", false, "it needs macOS", (*ort.SessionOptions).AppendExecutionProviderCoreMLV2},
	{"directml", true, "it needs Windows, and the library of onnxruntime-directml given with --ort-lib", attachDirectML},
	{"openvino", false, "it needs the library of onnxruntime-openvino given with --ort-lib", (*ort.SessionOptions).AppendExecutionProviderOpenVINO},
	{"webgpu", false, "it needs a library built with WebGPU, given with --ort-lib", attachWebGPU},
}

// Device is where a model runs. The zero value is the CPU.
type Device struct {
	name     string // as the user would write it
	provider *provider
	options  map[string]string
}

// DeviceNames lists the kinds of device, whether or not this machine has them.
func DeviceNames() []string {
	names := []string{"cpu"}
	for _, p := range providers {
		names = append(names, p.name)
	}
	return names
}

// ParseDevice reads a name such as "cpu", "cuda" or "cuda:1", which options go
// with. It needs no library, and does not say whether the device is there.
func ParseDevice(name string, options map[string]string) (Device, error) {
	name = strings.ToLower(name)
	if name == "" || name == "cpu" {
		if len(options) > 0 {
			return Device{}, errors.New("the CPU takes no provider options")
		}
		return Device{}, nil
	}
	kind, index, indexed := strings.Cut(name, ":")
	i := slices.IndexFunc(providers, func(p provider) bool { return p.name == kind })
	if i < 0 {
		return Device{}, fmt.Errorf("there is no device %q; expected one of %s", name, strings.Join(DeviceNames(), ", "))
	}
	if err := refuseCUDAGraphs(options); err != nil {
		return Device{}, err
	}
	d := Device{name: name, provider: &providers[i], options: map[string]string{}}
	maps.Copy(d.options, options)
	if !indexed {
		return d, nil
	}
	n, err := strconv.ParseUint(index, 10, 16)
	given, ok := options["device_id"]
	switch {
	case !d.provider.indexed:
		return Device{}, fmt.Errorf("the device %s takes no number, as in %q", kind, name)
	case err != nil:
		return Device{}, fmt.Errorf("%q has no card's number after its colon; expected a name such as %s:0", name, kind)
	case ok && given != index:
		return Device{}, fmt.Errorf("the device %s contradicts the option device_id=%s", name, given)
	}
	d.options["device_id"] = strconv.FormatUint(n, 10)
	return d, nil
}

// IsCPU says whether d is the CPU.
func (d Device) IsCPU() bool { return d.provider == nil }

// suffix names any device but the CPU, for a message.
func (d Device) suffix() string {
	if d.IsCPU() {
		return ""
	}
	return " on " + d.name
}

func (d Device) attach(options *ort.SessionOptions) error {
	if d.IsCPU() {
		return nil
	}
	err := errors.Join(
		options.AddSessionConfigEntry("session.record_ep_graph_assignment_info", "1"), // for checkPlacement
		d.provider.attach(options, d.options))
	if err == nil {
		return nil
	}
	reason := plain(err)
	// It says just this whether the provider is absent, lacks a library or refuses to start.
	if strings.HasSuffix(reason, "Failed to load shared library") {
		reason = "ONNX Runtime's provider for it is absent or does not start"
		plugin := filepath.Join(filepath.Dir(library.path), "libonnxruntime_providers_"+d.provider.name+".so")
		if missing := missingLibraries(plugin); missing != nil {
			reason = "the system's loader cannot find " + strings.Join(missing, ", ")
		}
	}
	return hint.With(fmt.Errorf("cannot use the device %s: %s", d.name, reason), "%s; --ort-log shows more", d.provider.hint)
}

// missingLibraries lists what an ELF library needs that is neither beside it nor
// on the loader's path.
func missingLibraries(path string) (missing []string) {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	needed, _ := file.ImportedLibraries() // this only adds to another error
	for _, name := range needed {
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), name)); err != nil && !canLoad(name) {
			missing = append(missing, name)
		}
	}
	return missing
}

// checkPlacement refuses a session in which ONNX Runtime has quietly left all
// the work to the CPU. That some nodes stay there is normal.
func (d Device) checkPlacement(s *Session) error {
	if d.IsCPU() {
		return nil
	}
	leaves, err := leavesCPU(s.binding)
	if err != nil {
		return fmt.Errorf("cannot tell whether %s would run on %s: %s", s.model, d.name, plain(err))
	}
	if !leaves {
		err := fmt.Errorf("cannot use the device %s: it took no part of %s, which would run on the CPU", d.name, s.model)
		return hint.With(err, "--ort-log shows ONNX Runtime's reasons")
	}
	return nil
}

func attachDirectML(session *ort.SessionOptions, options map[string]string) error {
	index := 0
	for key, value := range options {
		var err error
		index, err = strconv.Atoi(value)
		if key != "device_id" || err != nil {
			return fmt.Errorf("its only option is a number for device_id, not %s=%s", key, value)
		}
	}
	// DirectML cannot work with planned memory.
	return errors.Join(session.SetMemPattern(false), session.AppendExecutionProviderDirectML(index))
}

func attachWebGPU(session *ort.SessionOptions, options map[string]string) error {
	return session.AppendExecutionProvider("WebGPU", options)
}

// oneNode returns the model of a single node.
func oneNode(n *onnx.Node, inputs []*onnx.ValueInfo) *onnx.Model {
	graph := &onnx.Graph{Name: n.Op, Nodes: []*onnx.Node{n}, Inputs: inputs, Outputs: []*onnx.ValueInfo{{Name: n.Outputs[0]}}}
	return &onnx.Model{IRVersion: 8, Opsets: []onnx.Opset{{Version: 17}}, Graph: graph}
}
