package session

import (
	"runtime"

	"golang.org/x/sys/cpu"

	"ortrun/internal/onnx"
)

// BoundedWeightsKey is the metadata by which a model promises that no two
// neighbouring int8 weights sum to more than 128, so that no kernel saturates.
const BoundedWeightsKey = "ortrun_bounded_weights"

// maySaturate says whether this CPU's quick 8-bit kernels could give m wrong
// answers. Without VNNI they add pairs of products in 16 bits. ONNX Runtime has
// exact ones, but once asked for them it uses them on a CPU with VNNI too.
func maySaturate(m *onnx.Model) bool {
	vnni := cpu.X86.HasAVXVNNI
	if cpu.X86.HasAVX512BW {
		vnni = cpu.X86.HasAVX512VNNI
	}
	_, bounded := m.Meta(BoundedWeightsKey)
	return runtime.GOARCH == "amd64" && !vnni && !bounded
}
