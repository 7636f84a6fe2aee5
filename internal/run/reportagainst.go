package run

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"ortrun/internal/base/text"
)

// print says where two models differ. With all, it lists every tensor that was compared.
func (d *Divergence) print(w io.Writer, all bool) {
	if all {
		printTensorTable(w, d.Tensors)
	}
	differing := slices.DeleteFunc(slices.Clone(d.Tensors), func(t TensorDifference) bool { return t.Passed })
	fmt.Fprintf(w, "\nThe models have %s in common, with %d beyond the tolerance.\n",
		text.Count(len(d.Tensors), "tensor"), len(differing))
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
}

func printDifference(w io.Writer, title string, t *TensorDifference) {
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

func describeNode(n *NodeName) string {
	if n == nil {
		return "none"
	}
	description := strings.TrimSpace(n.Op + " " + n.Name)
	if n.Then != nil {
		description += ", then " + strings.Join(n.Then, " and ")
	}
	return description
}

func printTensorTable(w io.Writer, tensors []TensorDifference) {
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
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", formatError(t.RelativeError), formatError(t.AddedError), differing,
			text.Printable(op), text.Printable(t.Name))
	}
	_ = table.Flush() // w is buffered, and keeps the error
}
