package optimize

import (
	"fmt"
	"io"
	"text/tabwriter"

	"ortrun/internal/base/text"
	"ortrun/internal/bench"
)

// leastGain is the speed below which a result counts as no faster: a smaller
// gain is within the noise of so short a timing.
const leastGain = 1.05

// Report says what was done and what was measured. Its JSON form is a public contract
// (docs/optimize.md).
type Report struct {
	Widened      bool    `json:"widened"`
	DynamicBatch bool    `json:"freed_batch"`
	DynamicSize  bool    `json:"freed_size"`
	Stride       int     `json:"stride,omitzero"`
	Softmaxes    int     `json:"softmaxes"`
	Difference   float64 `json:"difference"` // of the float model's outputs from the original's
	Int8         *Int8   `json:"int8,omitzero"`

	Threads    int       `json:"threads"`          // of each timed run
	Images     int       `json:"images"`           // that were checked
	Detections int       `json:"detections"`       // how many of Unit the original gives for those
	Unit       string    `json:"unit,omitzero"`    // what the agreement counts, such as "detection" or "pixel"
	Measure    string    `json:"measure,omitzero"` // what Accuracy is
	Results    []*Result `json:"results"`          // the original first, and what is written last

	Faster  bool     `json:"faster"`
	Notes   []string `json:"notes"`
	Refusal string   `json:"refusal,omitzero"`
}

// Int8 describes a quantisation.
type Int8 struct {
	Convolutions int  `json:"convolutions"`
	Linear       int  `json:"linear"`
	Cautious     bool `json:"cautious"`
	Images       int  `json:"images"`
}

// Result is the figures of one model. Those that were not measured are nil.
type Result struct {
	Name      string             `json:"name"`
	Time      bench.Milliseconds `json:"run_ms"`
	Speed     float64            `json:"speed"` // as a multiple of the original's
	Agreement *float64           `json:"agreement,omitzero"`
	Accuracy  *float64           `json:"accuracy,omitzero"`
}

func (r *Report) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Report) describe(x *exact) {
	r.Widened = x.widened
	r.DynamicBatch, r.DynamicSize = x.batch, x.size
	r.Softmaxes = x.softmaxes
	r.Difference = x.difference
	if x.size {
		r.Stride = x.stride
	}
	r.Notes = append(r.Notes, x.skipped...)
}

func (r *Report) conclude(best *Result, refusal string) {
	const fewImages = 8
	r.Faster, r.Refusal = best.Speed >= leastGain, refusal
	if r.Int8 != nil && r.Int8.Convolutions > 0 && r.Int8.Images < fewImages {
		r.Notes = append(r.Notes, fmt.Sprintf("the model was calibrated on only %s, so other images may give values outside the calibrated ranges", text.Count(r.Int8.Images, "image")))
	}
	float := r.Results[1]
	switch {
	case !r.Faster:
		r.Notes = append(r.Notes, "the result is no faster than the original on this processor, with ONNX Runtime's kernels")
	case best != float && best.Speed < leastGain*float.Speed:
		r.Notes = append(r.Notes, "with ONNX Runtime's kernels, int8 is no faster than float on this processor; infer has its own int8 kernels, so compare the two files with 'ortrun bench'")
	}
}

// changes says in sentences what was done and checked.
func (r *Report) changes() (lines []string) {
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if r.Widened {
		add("Converted float16 to float32.")
	}
	switch {
	case r.DynamicBatch && r.DynamicSize:
		add("Made the batch, height and width dynamic. Each side must be a multiple of %d.", r.Stride)
	case r.DynamicSize:
		add("Made the height and width dynamic. Each side must be a multiple of %d.", r.Stride)
	case r.DynamicBatch:
		add("Made the batch dynamic.")
	}
	if r.Softmaxes > 0 {
		add("Replaced %d Softmax with a faster equivalent.", r.Softmaxes)
	}
	if r.Difference == 0 {
		add("At the original input size, the float outputs equal the original's.")
	} else {
		add("At the original input size, the float outputs are within %.1g of the original's.", r.Difference)
	}
	q := r.Int8
	if q != nil && q.Linear > 0 {
		add("Quantised %s to int8 dynamically: each token gets its scale during the run.", text.Count(q.Linear, "linear layer"))
	}
	if q != nil && q.Convolutions > 0 {
		add("Quantised %s to int8, calibrated on %s.", text.Count(q.Convolutions, "convolution"), text.Count(q.Images, "image"))
	}
	if r.Images > 0 {
		add("Checked on %s, by comparing %s.", text.Count(r.Images, "image"), text.Count(r.Detections, r.Unit))
	}
	return lines
}

// WriteText writes the changes and the figures for people, but not the notes.
func (r *Report) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, line := range r.changes() {
		fmt.Fprintln(out, line)
	}
	fmt.Fprintf(out, "\nmodel\t%8s%8s", "run ms", "speed")
	if r.Images > 0 {
		fmt.Fprintf(out, "%11s", "agreement")
	}
	if r.Measure != "" {
		fmt.Fprintf(out, "%10s", r.Measure)
	}
	for _, result := range r.Results {
		fmt.Fprintf(out, "\n%s\t%8.1f%7.2fx", result.Name, result.Time, result.Speed)
		if result.Agreement != nil {
			fmt.Fprintf(out, "%11.3f", *result.Agreement)
		}
		if result.Accuracy != nil {
			fmt.Fprintf(out, "%10.3f", *result.Accuracy)
		}
	}
	fmt.Fprintln(out)
	return out.Flush()
}
