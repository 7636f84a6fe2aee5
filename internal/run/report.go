package run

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
	"ortrun/internal/run/arrays"
	"ortrun/internal/tensor"
)

// firstValues is how many of an output's values, or a sequence's items, are
// printed without --all.
const firstValues = 8

// The parts of a report (docs/run.md).
type (
	valueReport struct {
		Name   string `json:"name,omitempty"`
		Origin string `json:"origin,omitempty"`
		Kind   string `json:"kind"`
		DType  string `json:"dtype,omitempty"`
		Shape  []int  `json:"shape,omitzero"`
		Length *int   `json:"length,omitempty"`
		*arrays.Summary
		Keys      []any         `json:"keys,omitzero"`
		Values    []any         `json:"values,omitzero"`
		Items     []valueReport `json:"items,omitzero"`
		Truncated bool          `json:"truncated,omitempty"`
	}
	testSetReport struct {
		Path        string       `json:"path"`
		Passed      bool         `json:"passed"`
		Comparisons []Comparison `json:"comparisons"`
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
			r.Summary = arrays.Summarise(array)
		}
	}
	return r
}

// firstOf returns a tensor's first values, and whether there are more. It gives
// nil for the types that ortrun only carries.
func firstOf(v *onnx.Value, limit int) (values []any, truncated bool) {
	array, err := ToArray(v)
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
		values = append(values, arrays.Value(number))
	}
	return values, array.Tensor.Len() > limit
}

// A Report is the outcome of a [Job]. Its JSON form is a public contract (docs/run.md).
type Report struct {
	Schema      int             `json:"schema"`
	Inputs      []valueReport   `json:"inputs,omitzero"`
	Outputs     []valueReport   `json:"outputs,omitzero"`
	Passed      *bool           `json:"passed,omitempty"`
	Comparisons []Comparison    `json:"comparisons,omitempty"`
	Against     *Divergence     `json:"against,omitempty"`
	Sets        []testSetReport `json:"sets,omitzero"`

	// Mismatch describes the first check that failed, or is "".
	Mismatch string `json:"-"`

	outputs []Output
	all     bool
}

func (j *Job) newReport(inputs []Input, outputs []Output, comparisons []Comparison) *Report {
	limit := firstValues
	if j.All {
		limit = math.MaxInt
	}
	report := &Report{
		Schema: 1, Inputs: []valueReport{}, Outputs: []valueReport{}, Comparisons: comparisons,
		Mismatch: firstMismatch("", comparisons), outputs: outputs, all: j.All,
	}
	for _, input := range inputs {
		r := outline(input.Name, input.Value)
		r.Origin = input.Origin
		report.Inputs = append(report.Inputs, r)
	}
	for _, output := range outputs {
		report.Outputs = append(report.Outputs, newValueReport(output.Name, output.Value, limit))
	}
	if comparisons != nil {
		report.Passed = new(report.Mismatch == "")
	}
	return report
}

func firstMismatch(prefix string, comparisons []Comparison) string {
	for _, c := range comparisons {
		if !c.Passed {
			return prefix + c.Name + ": " + c.String()
		}
	}
	return ""
}

// WriteText writes the report for people.
func (r *Report) WriteText(out io.Writer) error {
	w := bufio.NewWriter(out)
	for _, set := range r.Sets {
		printComparisons(w, set.Path+": ", set.Comparisons)
	}
	for _, input := range r.Inputs {
		fmt.Fprintln(w, text.Printable(fmt.Sprintf("input  %s: %s (%s)", input.Name, input.heading(), input.Origin)))
	}
	if r.Against != nil {
		r.Against.print(w, r.all)
		return w.Flush()
	}
	for _, output := range r.Outputs {
		output.print(w, "output "+text.Printable(output.Name), "  ")
	}
	if r.Comparisons != nil {
		printComparisons(w, "", r.Comparisons)
		printSkipped(w, r.outputs, r.Comparisons, "not in the file")
	}
	return w.Flush()
}

// printSkipped lists the outputs that were compared with nothing.
func printSkipped(w io.Writer, outputs []Output, comparisons []Comparison, reason string) {
	for _, output := range Flatten(outputs) {
		if !slices.ContainsFunc(comparisons, func(c Comparison) bool { return c.Name == output.Name }) {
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
	s := r.Summary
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

func printComparisons(w io.Writer, prefix string, comparisons []Comparison) {
	for _, c := range comparisons {
		verdict := "ok    "
		if !c.Passed {
			verdict = "FAIL  "
		}
		fmt.Fprintln(w, verdict, text.Printable(prefix+c.Name+": "+c.String()))
	}
}
