package fuse

import "ortrun/internal/onnx"

// coordinateModes maps ONNX's coordinate_transformation_mode to our attribute.
var coordinateModes = map[string]string{
	"half_pixel": "", "pytorch_half_pixel": "pytorch_half_pixel", "align_corners": "align_corners", "asymmetric": "asymmetric",
}

// interpolate replaces a bilinear Resize or Upsample, by constant scales or to any size.
func (f *fuser) interpolate(n *onnx.Node) bool {
	v, held := f.views[n.Inputs[0]]
	mode, scales, sizes := "asymmetric", f.floats(inputAt(n, 1)), ""
	if a := n.Attr("scales"); a != nil {
		scales = a.Floats
	}
	if n.Op == "Resize" && f.Opset() >= 11 {
		mode, scales, sizes = text(n, "coordinate_transformation_mode", "half_pixel"), f.floats(inputAt(n, 2)), inputAt(n, 3)
	}
	coordinates, known := coordinateModes[mode]
	plain := n.Attr("axes") == nil && n.Int("antialias", 0) == 0 && text(n, "keep_aspect_ratio_policy", "stretch") == "stretch"
	byScales := len(scales) == 4 && scales[0] == 1 && scales[1] == 1 && scales[2] > 0 && scales[3] > 0
	bySizes := scales == nil && sizes != ""
	if !held || v.elem == onnx.Uint8 || text(n, "mode", "") != "linear" || !known || !plain || !byScales && !bySizes {
		return false
	}
	resize := f.operator("Bilinear", f.single(v), v.channels()).SetAttr("coordinates", coordinates)
	if byScales {
		resize.SetAttr("alpha", scales[2]).SetAttr("beta", scales[3])
	} else {
		resize.Inputs = append(resize.Inputs, sizes)
	}
	f.define(n.Outputs[0], whole(resize.Outputs[0], v.channels(), f.newGrid(), v.elem))
	return true
}
