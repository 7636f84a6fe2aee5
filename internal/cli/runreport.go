package cli

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/onnx"
	"ortrun/internal/run"
	"ortrun/internal/tensor"
)

// firstValues is how many of an output's values, or a sequence's items, are
// printed without --all.
const firstValues = 8

// The reports of run --json (docs/run.md).
type (
	runReport struct {
		Schema      int              `json:"schema"`
		Inputs      []valueReport    `json:"inputs"`
		Outputs     []valueReport    `json:"outputs"`
		Passed      *bool            `json:"passed,omitempty"`
		Comparisons []run.Comparison `json:"comparisons,omitempty"`
		Against     *run.Divergence  `json:"against,omitempty"`
	}
	valueReport struct {
		Name   string `json:"name,omitempty"`
		Origin string `json:"origin,omitempty"`
		Kind   string `json:"kind"`
		DType  string `json:"dtype,omitempty"`
		Shape  []int  `json:"shape,omitzero"`
		Length *int   `json:"length,omitempty"`
		*arraySummary
		Keys      []any         `json:"keys,omitzero"`
		Values    []any         `json:"values,omitzero"`
		Items     []valueReport `json:"items,omitzero"`
		Truncated bool          `json:"truncated,omitempty"`
	}
	testSetReport struct {
		Path        string           `json:"path"`
		Passed      bool             `json:"passed"`
		Comparisons []run.Comparison `json:"comparisons"`
	}
)

// outline reports a value without its content.
func outline(name string, v *onnx.Value) valueReport {
	switch {
	case v == nil:
		return valueReport{Name: name, Kind: "none"}
	case v.Kind == onnx.KindSequence:
		return valueReport{Name: name, Kind: "sequence", Length: new(len(v.Items))}
	case v.Kind == onnx.KindMap:
		return valueReport{Name: name, Kind: "map", Length: new(v.Items[0].Shape[0])}
	}
	return valueReport{Name: name, Kind: "tensor", DType: v.Elem.String(), Shape: append([]int{}, v.Shape...)}
}

func newValueReport(name string, v *onnx.Value, limit int) valueReport {
	r := outline(name, v)
	switch r.Kind {
	case "sequence":
		r.Items, r.Truncated = []valueReport{}, len(v.Items) > limit
		for _, item := range v.Items[:min(limit, len(v.Items))] {
			r.Items = append(r.Items, newValueReport("", item, limit))
		}
	case "map":
		r.Keys, _ = firstOf(v.Items[0], limit)
		r.Values, r.Truncated = firstOf(v.Items[1], limit)
	case "tensor":
		r.Values, r.Truncated = firstOf(v, limit)
		array, err := v.Array()
		if err == nil && array.Len() > 0 {
			r.arraySummary = summariseArray(array)
		}
	}
	return r
}

// firstOf returns a tensor's first values, and whether there are more. It gives
// nil for the types that ortrun only carries.
func firstOf(v *onnx.Value, limit int) (values []any, truncated bool) {
	array, err := run.ToArray(v)
	if err != nil {
		return nil, false
	}
	values = []any{}
	if array.Tensor == nil {
		for _, s := range v.Strings[:min(limit, len(v.Strings))] {
			values = append(values, s)
		}
		return values, len(v.Strings) > limit
	}
	for _, number := range array.Tensor.Values(limit) {
		values = append(values, arrayValue(number))
	}
	return values, array.Tensor.Len() > limit
}

func (o *runOptions) newRunReport(inputs []run.Input, outputs []run.Output, comparisons []run.Comparison) runReport {
	limit := firstValues
	if o.all {
		limit = math.MaxInt
	}
	report := runReport{Schema: 1, Inputs: []valueReport{}, Comparisons: comparisons}
	for _, input := range inputs {
		r := outline(input.Name, input.Value)
		r.Origin = input.Origin
		report.Inputs = append(report.Inputs, r)
	}
	for _, output := range outputs {
		report.Outputs = append(report.Outputs, newValueReport(output.Name, output.Value, limit))
	}
	if comparisons != nil {
		report.Passed = new(firstMismatch("", comparisons) == nil)
	}
	return report
}

// reportStream is stdout, unless the outputs are written there.
func (o *runOptions) reportStream() io.Writer {
	if o.output == "-" {
		return o.stderr
	}
	return o.stdout
}

func (o *runOptions) printRun(inputs []run.Input, outputs []run.Output, comparisons []run.Comparison) error {
	report := o.newRunReport(inputs, outputs, comparisons)
	if o.json {
		return o.printJSON(report)
	}
	w := bufio.NewWriter(o.reportStream())
	printInputs(w, report)
	for _, r := range report.Outputs {
		r.print(w, "output "+text.Printable(r.Name), "  ")
	}
	if comparisons != nil {
		printComparisons(w, "", comparisons)
		printSkipped(w, outputs, comparisons, "not in the file")
	}
	return w.Flush()
}

func printInputs(w io.Writer, report runReport) {
	for _, r := range report.Inputs {
		fmt.Fprintln(w, text.Printable(fmt.Sprintf("input  %s: %s (%s)", r.Name, r.heading(), r.Origin)))
	}
}

// printSkipped lists the outputs that were compared with nothing.
func printSkipped(w io.Writer, outputs []run.Output, comparisons []run.Comparison, reason string) {
	for _, output := range run.Flatten(outputs) {
		if !slices.ContainsFunc(comparisons, func(c run.Comparison) bool { return c.Name == output.Name }) {
			fmt.Fprintf(w, "skip   %s: %s\n", text.Printable(output.Name), reason)
		}
	}
}

func (r valueReport) heading() string {
	switch {
	case r.Length != nil:
		return fmt.Sprintf("%s of %d", r.Kind, *r.Length)
	case r.Kind == "tensor":
		return r.DType + " " + tensor.FormatShape(r.Shape)
	}
	return r.Kind
}

func (r valueReport) print(w io.Writer, title, indent string) {
	fmt.Fprintf(w, "%s: %s\n", title, r.heading())
	s := r.arraySummary
	if s != nil && (len(r.Values) > 1 || r.Truncated) {
		fmt.Fprintf(w, "%smin %s, max %s, mean %s, %d NaN, %d infinite\n", indent, s.Min, s.Max, s.Mean, s.NaNs, s.Infs)
	}
	for i, item := range r.Items {
		item.print(w, indent+strconv.Itoa(i), indent+"  ")
	}
	var parts []string
	for i, value := range r.Values {
		if r.Keys != nil {
			parts = append(parts, literalOf(r.Keys[i])+": "+literalOf(value))
		} else {
			parts = append(parts, literalOf(value))
		}
	}
	if r.Truncated {
		parts = append(parts, "...")
	}
	if parts != nil {
		fmt.Fprintln(w, indent+strings.Join(parts, ", "))
	}
}

func literalOf(value any) string {
	if s, ok := value.(string); ok {
		return strconv.Quote(s)
	}
	return fmt.Sprint(value)
}

func printComparisons(w io.Writer, prefix string, comparisons []run.Comparison) {
	for _, c := range comparisons {
		verdict := "ok    "
		if !c.Passed {
			verdict = "FAIL  "
		}
		fmt.Fprintln(w, verdict, text.Printable(prefix+c.Name+": "+c.String()))
	}
}

func (o *runOptions) printTestSets(sets []testSetReport, passed bool) error {
	if o.json {
		return o.printJSON(struct {
			Schema int             `json:"schema"`
			Passed bool            `json:"passed"`
			Sets   []testSetReport `json:"sets"`
		}{1, passed, sets})
	}
	w := bufio.NewWriter(o.stdout)
	for _, set := range sets {
		printComparisons(w, set.Path+": ", set.Comparisons)
	}
	return w.Flush()
}
