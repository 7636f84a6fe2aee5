package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"ortrun/internal/media/imageio"
	"ortrun/internal/session/ortlib"
)

// releaseVersion is set by the linker in a release.
var releaseVersion string

// buildReport is what can be told from the executable alone.
type buildReport struct {
	Version     string `json:"version"`
	Go          string `json:"go"`
	Platform    string `json:"platform"`
	JPEGDecoder string `json:"jpeg_decoder"`
	Installs    string `json:"pinned_onnxruntime"`
}

func thisBuild() buildReport {
	version := releaseVersion
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	return buildReport{version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, imageio.JPEGDecoder(), ortlib.Pinned}
}

func (b buildReport) String() string {
	return fmt.Sprintf("%s (%s, %s)", b.Version, b.Go, b.Platform)
}

func newVersion(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print ortrun's version, and how it was built",
		Long: `Print ortrun's version, its JPEG decoder, and the version of ONNX Runtime that it
installs. This command does not load ONNX Runtime. To see the library that is in
use, run 'ortrun doctor'.`,
		Example: `  ortrun version
  ortrun version --json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return a.printJSON(thisBuild())
			}
			return printVersion(a)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printVersion(a *app) error {
	build := thisBuild()
	_, err := fmt.Fprintf(a.stdout, "ortrun %s\nJPEG decoder: %s\ninstalls ONNX Runtime %s\n", build, build.JPEGDecoder, build.Installs)
	return err
}
