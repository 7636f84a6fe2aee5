package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/model/family"
	"ortrun/internal/model/inspect"
	"ortrun/internal/onnx"
)

type inspectOptions struct {
	spec  specFlags
	json  bool
	write bool
}

func newInspect(a *app) *cobra.Command {
	var o inspectOptions
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show what a model takes and gives, and how infer will use it",
		Long: `Describe a model without running it.

The report lists the model's inputs, outputs, metadata and operators. It also says
which family the model belongs to, what the evidence for that is, and where each
of infer's settings comes from. Flags that change those settings work here too,
so that you can see their effect.

With --write, the settings go into a MODEL.ortrun.json beside the model, which you
can then edit. For a detector that ortrun does not know, that file is a start from
which you can describe its head.`,
		Example: `  ortrun inspect best.onnx
  ortrun inspect best.onnx --json | jq .inputs
  ortrun inspect unknown.onnx --write`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0]) },
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print the report as JSON")
	cmd.Flags().BoolVar(&o.write, "write", false, "also write the settings to a new MODEL.ortrun.json beside the model")
	o.spec.add(cmd.Flags())
	o.spec.prompts.add(cmd.Flags())
	groupFlags(cmd, everyday("json", "write", "task", "labels", "imgsz"), promptGroup, readingGroup)
	return cmd
}

func (o *inspectOptions) run(ctx context.Context, a *app, ref string) error {
	m, unusable := a.readModel(ctx, ref, &o.spec)
	if m.File == nil {
		return unusable
	}
	if o.write {
		if err := writeSettings(a, m.File, m.Spec); err != nil {
			return err
		}
	}
	report, err := inspect.Describe(m.File, m.Spec, unusable)
	if err != nil {
		return err
	}
	if o.json {
		return a.printJSON(report)
	}
	_, err = a.stdout.Write(report.Text())
	return err
}

// writeSettings writes a MODEL.ortrun.json. spec is nil if the model is not understood.
func writeSettings(a *app, file *onnx.Model, spec *family.Spec) error {
	if err := checkNoSettings(file); err != nil {
		return err
	}
	draft, err := family.Draft(file, spec)
	if err != nil {
		return err
	}
	data, err := draft.IndentedJSON()
	if err != nil {
		return err
	}
	path := family.SidecarFor(file.Path)
	if err := atomicfile.WriteBytes(path, data); err != nil {
		return err
	}
	if spec == nil {
		a.notef(`wrote %s; replace each "?", and each "skip" that holds a part of the answer`, path)
	} else {
		a.notef("wrote %s", path)
	}
	return nil
}

func checkNoSettings(file *onnx.Model) error {
	if existing := family.Sidecar(file.Path); existing != "" {
		return hint.With(fmt.Errorf("%s exists already", existing), "edit that file, or remove it to start again")
	}
	return nil
}
