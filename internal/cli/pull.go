package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"ortrun/internal/base/text"
	"ortrun/internal/model/hub"
	"ortrun/internal/model/prompt"
	"ortrun/models"
)

type pullOptions struct {
	force, json bool
	output      string
	spec        specFlags // only its prompts and examples are declared
	then        thenFlags
}

func newPull(a *app) *cobra.Command {
	var o pullOptions
	cmd := &cobra.Command{
		Use:   "pull [MODEL...]",
		Short: "List or download models, or write one as an ONNX file",
		Long: `With no argument, list the models that ortrun knows by name. Otherwise, download
each MODEL into the cache if it is not there yet, and print the path of its file.

MODEL is a name from that list, or a model on Hugging Face, written as
hf:OWNER/REPO[@REVISION][/PATH]. For a private repository, set HF_TOKEN or run
'hf auth login'. HF_ENDPOINT and HF_HUB_OFFLINE work as they do in Python.

Every command downloads its model when it first needs it, so you need pull only
to prepare for working offline, or for -o.

With -o, write MODEL as one standard ONNX file that holds its labels and its
preprocessing, and any prompts. MODEL may then also be a folder that save_pretrained wrote.`,
		Example: `  ortrun pull
  ortrun pull yolox_nano
  ortrun pull hf:google/vit-base-patch16-224
  ortrun pull my-finetuned-vit/ -o model.onnx`,
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			for _, entry := range models.Catalogue {
				names = append(names, cobra.CompletionWithDesc(entry.Name, entry.Description))
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, refs []string) error {
			exports := cmd.Flags().Changed("output")
			switch {
			case exports && (len(refs) != 1 || o.output == "" || o.output == "-"):
				return usagef("-o needs one MODEL, and the name of a file")
			case cmd.Flags().Changed("then") && o.spec.examples.dir == "":
				return usagef("--then names the model that learns from examples, so it needs --examples")
			case exports:
				return o.export(cmd.Context(), a, refs[0])
			case slices.ContainsFunc(slices.Concat(promptGroup.flags, exampleGroup.flags, thenGroup.flags), cmd.Flags().Changed):
				return usagef("prompts and examples go into the file that -o writes, and there is no -o")
			case len(refs) == 0:
				return o.list(a)
			}
			return o.fetch(cmd.Context(), a, refs)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write the model to this ONNX `file`")
	flags.BoolVar(&o.force, "force", false, "download the model again, for example after its branch has changed")
	flags.BoolVar(&o.json, "json", false, "print JSON")
	o.spec.prompts.add(flags)
	o.spec.examples.add(flags)
	o.then.add(flags)
	flags.Lookup("then").Usage = "with --examples, write this embedding `model`, and let MODEL find the object in each example"
	groupFlags(cmd, everyday("output", "force", "json", "prompt", "examples"), promptGroup, exampleGroup, thenGroup)
	return cmd
}

func (o *pullOptions) list(a *app) error {
	type row struct {
		models.Entry
		Default bool   `json:"default"`
		Path    string `json:"path,omitempty"`
	}
	var rows []row
	for _, entry := range models.Catalogue {
		rows = append(rows, row{entry, entry.Name == models.Default, hub.Cached(entry)})
	}
	if o.json {
		return a.printJSON(rows)
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tTASK\tSIZE\tLICENCE\tHERE\tWHAT IT GIVES")
	for _, r := range rows {
		here := "no"
		if r.BuiltIn() {
			here = "built in"
		} else if r.Path != "" {
			here = "yes"
		}
		if r.Default {
			r.Description += " (the default)"
		}
		fmt.Fprintf(table, "%s\t%s\t%7s\t%s\t%s\t%s\n", r.Name, r.Task, hub.Megabytes(r.Size), r.Licence, here, r.Description)
	}
	return table.Flush()
}

// pulled is a model's name and its file.
type pulled struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

func (o *pullOptions) fetch(ctx context.Context, a *app, refs []string) error {
	var rows []pulled
	for _, ref := range refs {
		for more := true; more; { // a pair has a second model
			model, err := o.client(a).Resolve(ctx, ref)
			if err == nil {
				_, err = os.Stat(model.Path) // a path passes through unchecked
			}
			if err == nil && !o.json {
				_, err = fmt.Fprintln(a.stdout, text.Printable(model.Path))
			}
			if err != nil {
				return err
			}
			if err := prompt.Fetch(ctx, model, o.client(a)); err != nil {
				a.notef("warning: %s cannot take prompts: %v", ref, err)
			}
			rows = append(rows, pulled{ref, model.Path})
			ref, more = model.Then, model.Then != ""
		}
	}
	if o.json {
		return a.printJSON(rows)
	}
	return nil
}

func (o *pullOptions) export(ctx context.Context, a *app, ref string) error {
	opts, err := o.spec.options(a, ref)
	if err := cmp.Or(err, o.then.check(ref)); err != nil {
		return err
	}
	opts.Then, err = o.then.options(a)
	if err != nil {
		return err
	}
	opts.Hub.Force = o.force
	m, err := opts.ReadForExport(ctx)
	if err != nil {
		return err
	}
	a.protectModel(m)
	a.guard.Protect(ref)
	a.showExamples(m)
	if err := a.guard.Write(o.output, m.WriteONNX); err != nil {
		return err
	}
	if o.json {
		return a.printJSON([]pulled{{ref, o.output}})
	}
	_, err = fmt.Fprintln(a.stdout, text.Printable(o.output))
	return err
}

func (o *pullOptions) client(a *app) *hub.Client {
	client := a.hubClient()
	client.Force = o.force
	return client
}

func (a *app) hubClient() *hub.Client {
	return &hub.Client{
		Offline: a.offline,
		Notef:   a.notef,
		Meter:   func(name string, size int64) hub.Meter { return a.progress(name, size, "bytes") },
	}
}
