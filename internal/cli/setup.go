package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"ortrun/internal/base/text"
	"ortrun/internal/session/ortlib"
)

type setupOptions struct {
	device string
	json   bool
}

func newSetup(a *app) *cobra.Command {
	var o setupOptions
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Install ONNX Runtime, and print the path of its library",
		Long: `Install ONNX Runtime if it is not installed yet, and print the path of its library.

The first command that needs the library installs it too, so you need setup only
to do that in advance, for example in a container image or on a cluster's login
node. It downloads Microsoft's build ` + ortlib.Pinned + ` with pip or npm, and checks its
SHA-256. No code from the package runs during the installation. Installing the
GPU build does not need a card or a driver.`,
		Example: `  ortrun setup
  ortrun setup --device cuda
  ORTRUN_CACHE=/opt/ortrun ortrun setup --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	cmd.Flags().StringVar(&o.device, "device", "cpu", "install the build for this `device`: cpu, cuda or tensorrt")
	cmd.Flags().BoolVar(&o.json, "json", false, "print the library's path, version and origin as JSON")
	return cmd
}

func (o *setupOptions) run(ctx context.Context, a *app) error {
	if o.device != "cpu" && !needsGPUBuild(o.device) {
		return usagef("--device is %q, expected cpu, cuda or tensorrt; for another device, name a build that has it with --ort-lib", o.device)
	}
	search := a.libraryOptions(o.device)
	search.ForLater = true
	lib, err := ortlib.Find(ctx, search)
	if err != nil {
		return err
	}
	if needsGPUBuild(o.device) && !ortlib.HasCUDA(lib.Path) {
		return fmt.Errorf("%s has no CUDA provider beside it, expected a GPU build", lib.Path)
	}
	if o.json {
		return a.printJSON(lib)
	}
	_, err = fmt.Fprintln(a.stdout, text.Printable(lib.Path))
	return err
}
