package predict

import (
	"fmt"

	"ortrun/internal/onnx/ops"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// Precision is a type in which our kernels multiply. The values between layers are always float32.
type Precision string

// The precisions.
const (
	Auto    Precision = "auto"
	Float32 Precision = "float32"
	Int16   Precision = "int16"
	Int8    Precision = "int8"
)

// Precisions lists what a user may ask for.
var Precisions = []Precision{Auto, Float32, Int16, Int8}

// Rounds says whether the precision is one of integers.
func (p Precision) Rounds() bool { return p == Int16 || p == Int8 }

// narrowest returns the narrowest arithmetic that the kernels may use for this model.
func (p *Predictor) narrowest() ops.Arithmetic {
	switch asked := p.opts.Precision; {
	case asked == Int8:
		return ops.Int8
	case asked == Int16 || asked != Float32 && !p.needsFloat32():
		return ops.Int16
	}
	return ops.Float32
}

// needsFloat32 says whether a change of 0.001 in an output can change the answer by much more. It can wherever
// candidates compete, as boxes, characters and a heatmap's peaks do. So only the tasks that are known to be safe are rounded.
func (p *Predictor) needsFloat32() bool {
	switch head := &p.Spec.Head; head.Task {
	case result.Classify, result.Embed, result.Semantic, result.Depth, result.Matte, result.Image:
		return false
	case result.Landmarks:
		return head.Form == postprocess.Planes
	}
	return true
}

// settlePrecision puts into the plan what the layers really use, and warns if the user asked for less.
func (p *Predictor) settlePrecision() {
	plan := &p.plan
	switch {
	case plan.Layers.Int8 > 0:
		plan.Precision = Int8
	case plan.Layers.Int16 > 0:
		plan.Precision = Int16
	default:
		plan.Precision = Float32
	}
	asked := p.opts.Precision
	if !asked.Rounds() || plan.Precision.Rounds() {
		return
	}
	why := "no layer of this model would be faster in integers"
	for _, r := range plan.Rewrites {
		if r.Name == ownKernels && !r.Applied {
			why = "ortrun's own kernels are not in use: " + r.Reason
		}
	}
	p.warn(postprocess.Warning(fmt.Sprintf("--precision %s has no effect, because %s", asked, why)))
}
