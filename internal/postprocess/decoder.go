package postprocess

import (
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// Warning is a sign, in a model's outputs, that its answers cannot be trusted.
// Its value is the message for the user.
type Warning string

// ZeroScores warns of a model that can find nothing.
const ZeroScores Warning = "every score is exactly zero: the usual cause is quantisation of the model's tail, where boxes and scores then share one scale; quantise the float model with 'ortrun optimize --int8'"

// ErrNotFinite is the error for a picture whose answer would hold NaN or infinity.
var ErrNotFinite = hint.With(errors.New("the model's outputs hold NaN or infinity"),
	"check --scale, --mean and --std, or export the model in float32")

// A Decoder reads the outputs of one model. It reuses its buffers, so each
// goroutine needs its own.
type Decoder struct {
	head   Head
	opts   Options
	labels []string
	warn   func(Warning)

	loose      Coding            // of a box whose four numbers are parts of their own
	floats     map[int][]float32 // by output, for those that are not float32
	input      image.Point       // the size of the image's input
	notFinite  bool              // a value that the answer needs is NaN or infinite
	blocks     []block
	rows       []bool    // of a block: which may hold a candidate
	scores     []float32 // of a row
	candidates []candidate
	masks      maskMaker
	taskBuffers
}

// candidate is a possible detection, in the input's pixels.
type candidate struct {
	box   geom.Box
	score float32
	class int
	row   int // in its block
	block *block
	place int // among the candidates, before they are sorted
}

// NewDecoder returns a Decoder. labels may be short or have gaps: such a class
// is named by its number. warn is called on each image that shows a warning.
func NewDecoder(head Head, labels []string, opts Options, warn func(Warning)) *Decoder {
	return &Decoder{head: head, opts: opts, labels: labels, warn: warn, floats: map[int][]float32{}, loose: head.Layout.looseCoding()}
}

// SetOptions changes the thresholds for the calls that follow.
func (d *Decoder) SetOptions(opts Options) { d.opts = opts }

// Decode sets rec's Detections or Classes from image slot of a batch's outputs.
// Nothing in rec refers to the outputs afterwards.
func (d *Decoder) Decode(rec *result.Record, outputs []*tensor.Tensor, slot int, t geom.Transform) error {
	rec.Task = d.head.Task
	d.notFinite = false
	err := decoders[d.head.Task](d, rec, batch{d, outputs, slot}, t)
	if d.notFinite {
		return ErrNotFinite
	}
	return err
}

// passes says whether the user wants a class with this score. Python compares
// in float32, where a score of exactly 0.3 does not exceed 0.3.
func (d *Decoder) passes(class int, score float32) bool {
	if !finite(score) {
		d.notFinite = true
		return false
	}
	return score > float32(d.opts.Threshold(class)) && d.wants(class)
}

func (d *Decoder) wants(class int) bool {
	return len(d.opts.Classes) == 0 || slices.Contains(d.opts.Classes, class)
}

func (d *Decoder) label(class int, score float32) result.Label {
	label := result.Label{Class: class, Confidence: float64(score)}
	if class < len(d.labels) {
		label.Name = d.labels[class]
	}
	if label.Name == "" {
		label.Name = strconv.Itoa(class)
	}
	return label
}

func finite(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }

// misread reports outputs that contradict the head.
func misread(format string, args ...any) error {
	return fmt.Errorf("the model's output does not fit its family: "+format, args...)
}

// resized returns a slice of length n with any content, in s's memory if it fits.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
