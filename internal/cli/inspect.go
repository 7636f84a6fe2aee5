package cli

import (
	"context"

	"github.com/spf13/cobra"

	"ortrun/internal/model/inspect"
)

type inspectOptions struct {
	spec specFlags
	json bool
}

func newInspect(a *app) *cobra.Command {
	var o inspectOptions
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show what a model takes and gives, and how infer will use it",
		Long: `Describe a model without running it or reading its weights.

Besides inputs, outputs, metadata and operators, it says which family the model is
and on what evidence, and where each of infer's settings comes from. It takes the
flags that change those settings, to show their effect.`,
		Example: `  ortrun inspect yolo11n.onnx
  ortrun inspect yolo11n.onnx --json | jq .inputs`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0]) },
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print the report as JSON")
	o.spec.add(cmd.Flags())
	return cmd
}

func (o *inspectOptions) run(ctx context.Context, a *app, ref string) error {
	m, unusable := a.readModel(ctx, ref, &o.spec)
	if m.file == nil {
		return unusable
	}
	report, err := inspect.Describe(m.file, m.spec, unusable)
	if err != nil {
		return err
	}
	if o.json {
		return a.printJSON(report)
	}
	_, err = a.stdout.Write(report.Text())
	return err
}
