package session

import (
	"fmt"
	"maps"
	"strings"

	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/base/hint"
)

// This file follows the source of ONNX Runtime's CUDA and TensorRT providers. Its
// tests stand in for those providers: it has not been run on a card.

// isOn reads a provider's boolean option.
func isOn(value string) bool { return value == "1" || strings.EqualFold(value, "true") }

// refuseCUDAGraphs refuses the options that record a run and replay it. A replay
// reads and writes the card's buffers of the first run, and we bind none, so every
// image would get the first one's answer.
func refuseCUDAGraphs(options map[string]string) error {
	for _, key := range []string{"enable_cuda_graph", "trt_cuda_graph_enable"} {
		if isOn(options[key]) {
			return fmt.Errorf("the provider option %s is not supported, because every image would get the first image's answer", key)
		}
	}
	return nil
}

// cudaOptions adds our defaults to the user's options. Left alone, the provider
// times every algorithm for every convolution, each time that it meets a new shape.
func cudaOptions(given map[string]string) map[string]string {
	options := map[string]string{"cudnn_conv_algo_search": "HEURISTIC"}
	maps.Copy(options, given)
	return options
}

// splitTensorRT divides the options between TensorRT and CUDA, which takes the
// nodes that TensorRT lacks.
func splitTensorRT(given map[string]string) (tensorRT, cuda map[string]string) {
	tensorRT, cuda = map[string]string{}, map[string]string{}
	for key, value := range given {
		ownedByTensorRT := strings.HasPrefix(key, "trt_")
		if ownedByTensorRT || key == "device_id" {
			tensorRT[key] = value
		}
		if !ownedByTensorRT {
			cuda[key] = value
		}
	}
	return tensorRT, cuda
}

func attachCUDA(session *ort.SessionOptions, options map[string]string) error {
	cuda, err := ort.NewCUDAProviderOptions()
	if err != nil {
		return err
	}
	defer free(cuda)
	if err := cuda.Update(cudaOptions(options)); err != nil {
		return err
	}
	return session.AppendExecutionProviderCUDA(cuda)
}

func attachTensorRT(session *ort.SessionOptions, options map[string]string) error {
	own, fallback := splitTensorRT(options)
	tensorRT, err := ort.NewTensorRTProviderOptions()
	if err != nil {
		return err
	}
	defer free(tensorRT)
	if err := tensorRT.Update(own); err != nil {
		return err
	}
	if err := session.AppendExecutionProviderTensorRT(tensorRT); err != nil {
		return err
	}
	return attachCUDA(session, fallback)
}

// explain adds a hint to the failures of a GPU whose messages do not say what to do.
func (d Device) explain(err error) error {
	if err == nil || d.IsCPU() {
		return err
	}
	for _, known := range [][2]string{
		{"no kernel image", "this build of ONNX Runtime has no code for your card. The one that ortrun installs on x86-64 Linux is for compute " +
			"capabilities 7.5, 8.0 to 8.9, 9.0 and 12.x, and 'ortrun doctor' shows yours. Name a build for your card with --ort-lib"},
		{"cuDNN is unavailable", "install cuDNN 9 for CUDA 13, and put its folder on LD_LIBRARY_PATH (on Windows, on PATH)"},
		{"driver version is insufficient", "update NVIDIA's driver to one for CUDA 13, or name a build for your CUDA with --ort-lib"},
		{"out of memory", "the card's memory is full; try a smaller --batch"},
		{"Failed to allocate memory", "the card's memory is full; try a smaller --batch"},
	} {
		if strings.Contains(err.Error(), known[0]) {
			return hint.With(err, "%s", known[1])
		}
	}
	return err
}
