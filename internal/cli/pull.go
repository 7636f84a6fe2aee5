package cli

import (
	"context"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"ortrun/internal/base/text"
	"ortrun/internal/model/hub"
	"ortrun/models"
)

type pullOptions struct{ force, json bool }

func newPull(a *app) *cobra.Command {
	var o pullOptions
	cmd := &cobra.Command{
		Use:   "pull [MODEL...]",
		Short: "List the known models, or download models and print their paths",
		Long: `With no argument, list the models that ortrun knows by name. Otherwise, download
each MODEL into the cache if it is not there yet, and print the path of its file.

MODEL is a name from that list, or a file on Hugging Face, written as
hf:OWNER/REPO[@REVISION]/PATH.onnx. For a private repository, set HF_TOKEN or run
'hf auth login'. HF_ENDPOINT and HF_HUB_OFFLINE work as they do in Python.

Every command downloads its model when it first needs it, so you need pull only
to prepare for working offline.`,
		Example: `  ortrun pull
  ortrun pull yolox_nano
  ortrun pull hf:Xenova/all-MiniLM-L6-v2/onnx/model.onnx
  cp "$(ortrun pull demo)" .`,
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
			for _, entry := range models.Catalogue {
				names = append(names, cobra.CompletionWithDesc(entry.Name, entry.Description))
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, refs []string) error {
			if len(refs) == 0 {
				return o.list(a)
			}
			return o.fetch(cmd.Context(), a, refs)
		},
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "download the model again even if it is in the cache, for example after its branch has changed")
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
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
	fmt.Fprintln(table, "NAME\tLICENCE\tHERE\tFINDS")
	for _, r := range rows {
		here := "no"
		if r.URL == "" {
			here = "built in"
		} else if r.Path != "" {
			here = "yes"
		}
		if r.Default {
			r.Description += " (the default)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.Name, r.Licence, here, r.Description)
	}
	return table.Flush()
}

func (o *pullOptions) fetch(ctx context.Context, a *app, refs []string) error {
	type row struct {
		Name string `json:"name"`
		Path string `json:"path"`
	}
	var rows []row
	for _, ref := range refs {
		model, err := a.fetchModel(ctx, ref, o.force)
		if err == nil {
			_, err = os.Stat(model.Path) // a path passes through unchecked
		}
		if err != nil {
			return err
		}
		rows = append(rows, row{ref, model.Path})
		if !o.json {
			if _, err := fmt.Fprintln(a.stdout, text.Printable(model.Path)); err != nil {
				return err
			}
		}
	}
	if o.json {
		return a.printJSON(rows)
	}
	return nil
}

// resolveModel turns a MODEL of the command line into a file, fetching it if
// need be. "" is the default model.
func (a *app) resolveModel(ctx context.Context, ref string) (hub.Model, error) {
	return a.fetchModel(ctx, ref, false)
}

func (a *app) fetchModel(ctx context.Context, ref string, force bool) (hub.Model, error) {
	client := a.hubClient()
	client.Force = force
	return client.Resolve(ctx, ref)
}

func (a *app) hubClient() *hub.Client {
	return &hub.Client{
		Offline: a.offline,
		Notef:   a.notef,
		Meter:   func(name string, size int64) hub.Meter { return a.progress(name, size, "bytes") },
	}
}
