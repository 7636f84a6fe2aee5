package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"ortrun/internal/base/text"
	"ortrun/internal/onnx"
	"ortrun/internal/run"
)

// runAgainst compares the model with that of --against.
func (o *runOptions) runAgainst(ctx context.Context, model *onnx.Model) error {
	file, err := o.resolveModel(ctx, o.against)
	if err != nil {
		return err
	}
	reference, err := onnx.Open(file.Path)
	if err != nil {
		return err
	}
	if err := run.CheckOutputs(reference, o.outputs); err != nil {
		return usagef("%s: %w", o.against, err)
	}
	inputs, err := o.gatherInputs(model)
	if err != nil {
		return err
	}
	pair := &run.Pair{Model: model, Reference: reference, Tolerance: o.tolerance, Run: o.runWithTimeout}
	if _, err := pair.ReferenceInputs(inputs); err != nil {
		return usageError{err}
	}
	if err := o.protectModels(model, reference); err != nil {
		return err
	}
	pair.Session, err = o.sessionOptions(ctx)
	if err != nil {
		return err
	}
	divergence, err := pair.Compare(ctx, inputs)
	if err != nil {
		return err
	}
	for _, warning := range divergence.Warnings {
		o.notef("warning: %s", warning)
	}
	if err := o.save(divergence.Outputs); err != nil {
		return err
	}
	if err := o.printDivergence(inputs, divergence); err != nil {
		return err
	}
	return firstMismatch("", divergence.Comparisons)
}

func (o *runOptions) printDivergence(inputs []run.Input, d *run.Divergence) error {
	if o.json {
		report := o.newRunReport(inputs, d.Outputs, d.Comparisons)
		report.Against = d
		return o.printJSON(report)
	}
	w := bufio.NewWriter(o.reportStream())
	printInputs(w, o.newRunReport(inputs, nil, nil))
	if o.all {
		printTensorTable(w, d.Tensors)
	}
	differing := slices.DeleteFunc(slices.Clone(d.Tensors), func(t run.TensorDifference) bool { return t.Passed })
	fmt.Fprintf(w, "\nThe models have %s in common, with %d beyond the tolerance.\n", text.Count(len(d.Tensors), "tensor"), len(differing))
	if len(d.Tensors) <= len(d.Outputs) {
		fmt.Fprintln(w, "No intermediate tensor has the same name in both, so only the outputs were compared.")
	}
	if d.First != nil {
		printDifference(w, "The first that differs is", d.First)
	}
	if d.Jump != nil {
		printDifference(w, "The relative error jumps most at", d.Jump)
	}
	fmt.Fprintln(w)
	printComparisons(w, "", d.Comparisons)
	printSkipped(w, d.Outputs, d.Comparisons, "the reference has no such output")
	return w.Flush()
}

func printDifference(w io.Writer, title string, t *run.TensorDifference) {
	line := func(label, value string) { fmt.Fprintf(w, "  %-15s %s\n", label, text.Printable(value)) }
	fmt.Fprintf(w, "\n%s %s\n", title, text.Printable(t.Name))
	line("node", describeNode(t.Node))
	node := describeNode(t.ReferenceNode)
	if node != describeNode(t.Node) {
		line("reference node", node)
	}
	line("relative error", formatError(t.RelativeError))
	line("added here", formatError(t.AddedError))
	line("values", t.String())
}

func formatError(relative *float64) string {
	if relative == nil {
		return "-"
	}
	return fmt.Sprintf("%.2g", *relative)
}

func describeNode(n *run.NodeName) string {
	if n == nil {
		return "none"
	}
	description := strings.TrimSpace(n.Op + " " + n.Name)
	if n.Then != nil {
		description += ", then " + strings.Join(n.Then, " and ")
	}
	return description
}

func printTensorTable(w io.Writer, tensors []run.TensorDifference) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nerror\tadded\telements differing\toperator\ttensor")
	for _, t := range tensors {
		differing, op := "another shape or type", "-"
		if t.Problem == "" {
			differing = fmt.Sprintf("%d of %d", t.Mismatches, t.Elements)
		}
		if t.Node != nil {
			op = t.Node.Op
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", formatError(t.RelativeError), formatError(t.AddedError), differing, text.Printable(op), text.Printable(t.Name))
	}
	_ = table.Flush() // w is buffered, and keeps the error
}
