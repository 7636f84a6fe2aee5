package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"ortrun/internal/predict"
)

// kernelFlags choose the arithmetic of a model's layers on the CPU.
type kernelFlags struct {
	precision string
	off, fast bool
}

func (f *kernelFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.precision, "precision", string(predict.Auto),
		"multiply in this `type` on the CPU: auto, float32, int16 or int8; auto is int16, but float32 for detectors, heatmaps, text and values")
	flags.BoolVar(&f.fast, "fast", false, "the same as --precision int16")
	flags.BoolVar(&f.off, "no-kernels", false, "run every node on ONNX Runtime's kernels, not on ortrun's own")
}

// apply checks the flags, and adds them to the options.
func (f *kernelFlags) apply(opts *predict.Options) error {
	precision := predict.Precision(f.precision)
	if !slices.Contains(predict.Precisions, precision) {
		return usagef("--precision is %q; expected auto, float32, int16 or int8", f.precision)
	}
	if f.fast && precision != predict.Auto && precision != predict.Int16 {
		return usagef("--fast means --precision int16, and cannot be used with --precision %s", precision)
	}
	if f.fast {
		precision = predict.Int16
	}
	if f.off && precision.Rounds() {
		return usagef("--precision %s needs ortrun's own kernels, and --no-kernels turns them off", precision)
	}
	opts.NoKernels, opts.Precision = f.off, precision
	return nil
}
