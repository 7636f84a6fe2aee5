package cli

import (
	"github.com/spf13/pflag"

	"ortrun/internal/predict"
)

// kernelFlags choose the arithmetic of a model's convolutions on the CPU.
type kernelFlags struct{ off, fast bool }

func (f *kernelFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.fast, "fast", false, "run some convolutions in 16-bit integers, which is faster and changes scores by about 0.001")
	flags.BoolVar(&f.off, "no-kernels", false, "run every convolution on ONNX Runtime's kernels, not on ortrun's own")
}

// apply checks the flags, and adds them to the options.
func (f *kernelFlags) apply(opts *predict.Options) error {
	opts.NoKernels, opts.Fast = f.off, f.fast
	if f.fast && f.off {
		return usagef("--fast needs ortrun's own kernels, and --no-kernels turns them off")
	}
	return nil
}
