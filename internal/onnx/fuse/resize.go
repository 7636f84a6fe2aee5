package fuse

import (
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
	"ortrun/internal/onnx/ops"
)

var coordinateModes = map[string]ops.Coordinates{
	"half_pixel": ops.HalfPixel, "pytorch_half_pixel": ops.PyTorchHalfPixel,
	"align_corners": ops.AlignCorners, "asymmetric": ops.Asymmetric,
}

// isOldResize says whether n is an Upsample, or a Resize from before opset 11.
func isOldResize(n *onnx.Node) bool { return len(n.Inputs) <= 2 }

func coordinatesOf(n *onnx.Node) string {
	if isOldResize(n) {
		return "asymmetric"
	}
	return graph.Text(n, "coordinate_transformation_mode", "half_pixel")
}

func isPlainResize(n *onnx.Node) bool {
	return n.Int("antialias", 0) == 0 && graph.Text(n, "keep_aspect_ratio_policy", "stretch") == "stretch"
}

// interpolate replaces a bilinear Resize or Upsample, by constant scales or to any size.
func (f *fuser) interpolate(n *onnx.Node) bool {
	v, held := f.view(n.Inputs[0])
	coordinates, known := coordinateModes[coordinatesOf(n)]
	if !held || v.elem != onnx.Float32 || graph.Text(n, "mode", "") != "linear" || !known || !isPlainResize(n) {
		return false
	}
	l := newLayer(ops.Bilinear, v.channels())
	l.Coordinates = coordinates
	inputs := f.single(v).read(l)
	from, to := f.Index.Shape(n.Inputs[0]), f.Index.Shape(n.Outputs[0])
	scales, sizes := f.Index.Scales(n), graph.Input(n, 3)
	switch {
	case to.Count().Is(0) || graph.Differ(from[0], to[0]) || graph.Differ(from[1], to[1]):
		return false
	case sizes != "" && (graph.Input(n, 2) == "" || f.Index.Shape(n.Inputs[2]).Equal(graph.FixedShape(0))):
		inputs = append(inputs, sizes)
	case len(scales) == 4 && scales[0] == 1 && scales[1] == 1 && (n.Op == "Resize" || min(scales[2], scales[3]) >= 1):
		l.Alpha, l.Beta = float64(scales[2]), float64(scales[3])
	default:
		return false
	}
	f.define(n.Outputs[0], whole(f.emit(l, inputs...), v.channels(), v.elem))
	return true
}
