package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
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

// inspection is the report. Its JSON is a public contract.
type inspection struct {
	File       string            `json:"file"`
	Bytes      int64             `json:"bytes"`
	Producer   string            `json:"producer"`
	IRVersion  int               `json:"ir_version"`
	Opsets     map[string]int    `json:"opsets"`
	Parameters int               `json:"parameters"`
	Inputs     []port            `json:"inputs"`
	Outputs    []port            `json:"outputs"`
	Metadata   map[string]string `json:"metadata"`
	Operators  map[string]int    `json:"operators"`
	Labels     []string          `json:"labels"`
	Infer      reading           `json:"infer"`
}

type port struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	DType string `json:"dtype,omitzero"`
	Shape []any  `json:"shape,omitzero"` // of sizes, names and nulls
}

// reading is how infer would use the model, or why it cannot.
type reading struct {
	Family        string           `json:"family,omitzero"`
	Task          string           `json:"task,omitzero"`
	Evidence      string           `json:"evidence,omitzero"`
	Axes          string           `json:"axes,omitzero"`
	Preprocessing string           `json:"preprocessing,omitzero"`
	Settings      []family.Setting `json:"settings,omitzero"`
	Warnings      []string         `json:"warnings,omitzero"`
	Error         string           `json:"error,omitzero"`
	Hint          string           `json:"hint,omitzero"`
}

func (o *inspectOptions) run(ctx context.Context, a *app, ref string) error {
	m, unknown := a.readModel(ctx, ref, &o.spec)
	if m.file == nil {
		return unknown
	}
	report, err := inspect(m.file)
	if err != nil {
		return err
	}
	if spec := m.spec; unknown != nil {
		report.Infer = reading{Error: unknown.Error(), Hint: hint.Of(unknown)}
	} else {
		report.Labels = append(report.Labels, spec.Labels...)
		report.Infer = reading{
			Family: spec.Family, Task: string(spec.Task), Evidence: spec.Evidence, Axes: spec.Axes(),
			Preprocessing: spec.Preprocessing(), Settings: spec.Settings(), Warnings: slices.Concat(spec.Notes, spec.Cautions()),
		}
	}
	if o.json {
		return a.printJSON(report)
	}
	_, err = a.stdout.Write(report.text(m))
	return err
}

func inspect(m *onnx.Model) (*inspection, error) {
	info, err := os.Stat(m.Path)
	if err != nil {
		return nil, err
	}
	r := &inspection{
		File: m.Path, Bytes: info.Size(), IRVersion: m.IRVersion, Producer: strings.TrimSpace(m.Producer + " " + m.ProducerVersion),
		Inputs: ports(m.Inputs()), Outputs: ports(m.Graph.Outputs), Labels: []string{},
		Opsets: map[string]int{}, Metadata: map[string]string{}, Operators: map[string]int{},
	}
	for _, opset := range m.Opsets {
		r.Opsets[cmp.Or(opset.Domain, "ai.onnx")] = opset.Version
	}
	for _, entry := range m.Metadata {
		r.Metadata[entry.Key] = entry.Value
	}
	for _, t := range m.Graph.Initializers {
		r.Parameters += t.Len()
	}
	for n := range m.Graph.Walk() {
		r.Operators[n.Op]++
		for _, g := range n.Subgraphs() {
			for _, t := range g.Initializers {
				r.Parameters += t.Len()
			}
		}
	}
	return r, nil
}

func ports(infos []*onnx.ValueInfo) []port {
	all := []port{}
	for _, info := range infos {
		p := port{Name: info.Name, Type: info.Type.String()}
		if info.Type.Kind == onnx.KindTensor {
			p.DType = info.Type.Elem.String()
		}
		if info.Type.Shape != nil {
			p.Shape = make([]any, len(info.Type.Shape))
		}
		for axis, dim := range info.Type.Shape {
			if dim.Size >= 0 {
				p.Shape[axis] = dim.Size
			} else if dim.Name != "" {
				p.Shape[axis] = dim.Name
			}
		}
		all = append(all, p)
	}
	return all
}

// text lays the report out for people.
func (r *inspection) text(m model) []byte {
	var page bytes.Buffer
	w := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	section := func(title string) { fmt.Fprintf(w, "\n%s\n", title) }
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = text.Printable(cell)
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}

	fmt.Fprintln(w, text.Printable(r.File))
	row("size", fmt.Sprintf("%.1f MB, %s", float64(r.Bytes)/1e6, text.Count(r.Parameters, "parameter")))
	row("producer", cmp.Or(r.Producer, "unknown"))
	row("format", fmt.Sprintf("IR %d, opsets %s", r.IRVersion, strings.Join(ranked(r.Opsets), ", ")))
	for i, list := range [][]port{r.Inputs, r.Outputs} {
		section([]string{"inputs", "outputs"}[i])
		for _, p := range list {
			row(p.Name, p.Type)
		}
	}

	section("infer")
	if in := r.Infer; in.Error != "" {
		row(in.Error)
		if in.Hint != "" {
			row("hint: " + in.Hint)
		}
	} else {
		row("family", in.Family+" ("+m.spec.Covers()+")")
		row("evidence", in.Evidence)
		row("input", in.Preprocessing)
		row("output", in.Axes)
		for _, warning := range in.Warnings {
			row("warning", warning)
		}
		section("settings, and where each comes from")
		for _, s := range in.Settings {
			value := fmt.Sprint(s.Value)
			if s.Key == "labels" {
				value = fmt.Sprintf("%d: %s", len(r.Labels), clip(strings.Join(r.Labels, ", "), 40))
			}
			row(s.Key, value, s.Origin)
		}
	}

	if len(r.Metadata) > 0 {
		section("metadata")
		for _, entry := range m.file.Metadata {
			row(entry.Key, clip(entry.Value, 90))
		}
	}
	section("operators")
	for line := range slices.Chunk(ranked(r.Operators), 6) {
		row(strings.Join(line, ", "))
	}
	_ = w.Flush() // into memory
	return page.Bytes()
}

// ranked returns "name number" for each entry, the largest number first.
func ranked(numbers map[string]int) []string {
	names := slices.SortedFunc(maps.Keys(numbers), func(a, b string) int { return cmp.Or(numbers[b]-numbers[a], strings.Compare(a, b)) })
	for i, name := range names {
		names[i] = fmt.Sprint(name, " ", numbers[name])
	}
	return names
}

// clip shortens s to n characters.
func clip(s string, n int) string {
	if runes := []rune(s); len(runes) > n {
		return string(runes[:n-1]) + "…"
	}
	return s
}
