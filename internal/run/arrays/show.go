package arrays

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// ShowLimit is how many values of an array are shown by default.
const ShowLimit = 200

// Shown is an array with what it is called.
type Shown struct {
	npy.Array
	Source, Name string
	Title        string // as much of both as tells it from the others
}

// Gather reads all the arrays that refs stand for.
func (r *Reader) Gather(ctx context.Context, refs []string) (shown []Shown, err error) {
	for _, ref := range refs {
		names, arrays, err := r.All(ctx, ref, 0)
		if err != nil {
			return nil, err
		}
		path, _ := Split(ref)
		for i, name := range names {
			title := name
			if len(refs) > 1 {
				title = strings.TrimSuffix(path+":"+name, ":")
			}
			shown = append(shown, Shown{arrays[i], path, name, title})
		}
	}
	return shown, nil
}

// Show prints arrays for people, with up to limit values of each.
func Show(out io.Writer, arrays []Shown, limit int) error {
	w := bufio.NewWriter(out)
	for i, array := range arrays {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if array.Title != "" {
			fmt.Fprintf(w, "%s: ", text.Printable(array.Title))
		}
		if array.Tensor == nil {
			showStrings(w, array.Strings, limit)
		} else {
			showTensor(w, array.Tensor, limit)
		}
	}
	return w.Flush()
}

func showTensor(w io.Writer, t *tensor.Tensor, limit int) {
	layout := "contiguous"
	if !t.IsContiguous() {
		layout = "not contiguous"
	}
	fmt.Fprintf(w, "%s, strides %s, %s\n", t, tensor.FormatShape(t.Strides()), layout)
	if t.Len() > 1 {
		s := Summarise(t)
		fmt.Fprintf(w, "min %s, max %s, mean %s", s.Min, s.Max, s.Mean)
		if t.DType().IsFloat() {
			fmt.Fprintf(w, ", %d NaN, %d infinite", s.NaNs, s.Infs)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w, t.Dump(limit))
}

func showStrings(w io.Writer, s npy.Strings, limit int) {
	fmt.Fprintln(w, "string", tensor.FormatShape(s.Shape))
	for _, value := range s.Values[:min(limit, len(s.Values))] {
		fmt.Fprintln(w, strconv.Quote(value))
	}
	if len(s.Values) > limit {
		fmt.Fprintf(w, "... and %d more\n", len(s.Values)-limit)
	}
}

// Report is what show --json prints (docs/tensors.md).
type Report struct {
	Schema int           `json:"schema"`
	Arrays []arrayReport `json:"arrays"`
}

// NewReport describes arrays, with up to limit values of each.
func NewReport(arrays []Shown, limit int) Report {
	report := Report{Schema: 1, Arrays: []arrayReport{}}
	for _, array := range arrays {
		report.Arrays = append(report.Arrays, newArrayReport(array, limit))
	}
	return report
}

type arrayReport struct {
	Source     string `json:"source"`
	Name       string `json:"name,omitempty"`
	DType      string `json:"dtype"`
	Shape      []int  `json:"shape"`
	Strides    []int  `json:"strides,omitzero"`
	Contiguous *bool  `json:"contiguous,omitempty"`
	*Summary
	Values    any  `json:"values"`
	Truncated bool `json:"truncated"`
}

// Summary is the statistics of an array.
type Summary struct {
	Min  Value `json:"min"`
	Max  Value `json:"max"`
	Mean Value `json:"mean"`
	NaNs int   `json:"nans"`
	Infs int   `json:"infs"`
}

// Value is an element as [tensor.Tensor.Values] writes it.
type Value string

// MarshalJSON quotes nan, inf and -inf, for which JSON has no numbers.
func (v Value) MarshalJSON() ([]byte, error) {
	if !json.Valid([]byte(v)) {
		return json.Marshal(string(v))
	}
	return []byte(v), nil
}

func newArrayReport(array Shown, limit int) arrayReport {
	r, t := arrayReport{Source: array.Source, Name: array.Name}, array.Tensor
	if t == nil {
		values := array.Strings.Values
		r.DType, r.Shape = "string", array.Strings.Shape
		r.Values, r.Truncated = values[:min(limit, len(values))], len(values) > limit
		return r
	}
	values := []Value{}
	for _, value := range t.Values(limit) {
		values = append(values, Value(value))
	}
	r.DType, r.Shape, r.Strides, r.Contiguous = t.DType().String(), t.Shape(), t.Strides(), new(t.IsContiguous())
	r.Summary, r.Values, r.Truncated = Summarise(t), values, t.Len() > limit
	return r
}

// Summarise works out the statistics of t.
func Summarise(t *tensor.Tensor) *Summary {
	s := t.Stats()
	low, high, mean := s.Format()
	return &Summary{Value(low), Value(high), Value(mean), s.NaNs, s.Infs}
}
