package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"ortrun/internal/base/text"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

const defaultShowLimit = 200

type tensorShowOptions struct {
	tensorOptions
	json, all bool
}

func newTensorShow(a *app) *cobra.Command {
	o := &tensorShowOptions{tensorOptions: tensorOptions{app: a}}
	cmd := &cobra.Command{
		Use:   "show ARRAY...",
		Short: "Print an array's dtype, shape, layout, statistics and values",
		Long: `Print an array's dtype, shape, layout, statistics and values.

A .npz without a name stands for all its arrays. Strides count elements, not
bytes. The minimum, maximum and mean ignore NaNs.`,
		Example: `  ortrun tensor show out.npz
  ortrun tensor sub got.npy want.npy | ortrun tensor show - --json`,
	}
	o.cmd = cmd
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	cmd.Flags().BoolVar(&o.all, "all", false, fmt.Sprintf("print every value, also of an array with more than %d", defaultShowLimit))
	a.runWithNumbers(cmd, 1, 0, o.run)
	return cmd
}

func (o *tensorShowOptions) run(refs []string) error {
	limit := defaultShowLimit
	if o.all {
		limit = math.MaxInt
	}
	var (
		titles  []string
		arrays  []npy.Array
		reports = []arrayReport{}
	)
	for _, ref := range refs {
		if err := o.checkOutput(ref); err != nil {
			return err
		}
		names, found, err := o.readArrays(ref)
		if err != nil {
			return err
		}
		path, _ := arrayFile(ref)
		for i, array := range found {
			if o.json {
				reports = append(reports, newArrayReport(path, names[i], array, limit))
			}
			title := names[i]
			if len(refs) > 1 {
				title = strings.TrimSuffix(path+":"+title, ":")
			}
			titles, arrays = append(titles, title), append(arrays, array)
		}
	}
	if o.json {
		return o.printJSON(struct {
			Schema int           `json:"schema"`
			Arrays []arrayReport `json:"arrays"`
		}{1, reports})
	}
	return showArrays(o.stdout, titles, arrays, limit)
}

func showArrays(out io.Writer, titles []string, arrays []npy.Array, limit int) error {
	w := bufio.NewWriter(out)
	for i, array := range arrays {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if titles[i] != "" {
			fmt.Fprintf(w, "%s: ", text.Printable(titles[i]))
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
		s := summariseArray(t)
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

// arrayReport is an entry of show --json (docs/tensors.md).
type arrayReport struct {
	Source     string `json:"source"`
	Name       string `json:"name,omitempty"`
	DType      string `json:"dtype"`
	Shape      []int  `json:"shape"`
	Strides    []int  `json:"strides,omitzero"`
	Contiguous *bool  `json:"contiguous,omitempty"`
	*arraySummary
	Values    any  `json:"values"`
	Truncated bool `json:"truncated"`
}

type arraySummary struct {
	Min  arrayValue `json:"min"`
	Max  arrayValue `json:"max"`
	Mean arrayValue `json:"mean"`
	NaNs int        `json:"nans"`
	Infs int        `json:"infs"`
}

// arrayValue is an element as [tensor.Tensor.Values] writes it.
type arrayValue string

// MarshalJSON quotes nan, inf and -inf, for which JSON has no numbers.
func (v arrayValue) MarshalJSON() ([]byte, error) {
	if !json.Valid([]byte(v)) {
		return json.Marshal(string(v))
	}
	return []byte(v), nil
}

func newArrayReport(source, name string, array npy.Array, limit int) arrayReport {
	r, t := arrayReport{Source: source, Name: name}, array.Tensor
	if t == nil {
		values := array.Strings.Values
		r.DType, r.Shape = "string", array.Strings.Shape
		r.Values, r.Truncated = values[:min(limit, len(values))], len(values) > limit
		return r
	}
	values := []arrayValue{}
	for _, value := range t.Values(limit) {
		values = append(values, arrayValue(value))
	}
	r.DType, r.Shape, r.Strides, r.Contiguous = t.DType().String(), t.Shape(), t.Strides(), new(t.IsContiguous())
	r.arraySummary, r.Values, r.Truncated = summariseArray(t), values, t.Len() > limit
	return r
}

func summariseArray(t *tensor.Tensor) *arraySummary {
	s := t.Stats()
	low, high, mean := s.Format()
	return &arraySummary{arrayValue(low), arrayValue(high), arrayValue(mean), s.NaNs, s.Infs}
}
