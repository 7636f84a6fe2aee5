package postprocess

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"slices"
	"strconv"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/tensor"
)

// Warning is a sign, in a model's outputs, that its answers cannot be trusted.
// Its value is the message for the user.
type Warning string

// The warnings.
const (
	ZeroScores Warning = "every score is exactly zero: the usual cause is quantisation of the model's tail, where boxes and scores then share one scale; quantise the float model with 'ortrun optimize --int8'"
	NaNs       Warning = "the model's outputs hold NaN or infinity, and those results are left out: check --scale, --mean and --std, or export the model in float32"
	UnitBoxes  Warning = "every box is under 2 pixels from the corner: this model seems to give coordinates in 0..1 where its family gives pixels"
)

// A Decoder reads the outputs of one model. It reuses its buffers, so each
// goroutine needs its own.
type Decoder struct {
	head   Head
	opts   Options
	labels []string
	warn   func(Warning)

	floats     map[int][]float32 // by output, for those that are not float32
	rows       []bool            // of a dense table: which may hold a candidate
	candidates []candidate
	masks      maskMaker
	taskBuffers
}

// candidate is a possible detection, in the input's pixels.
type candidate struct {
	box   geom.Box
	score float32
	class int
	row   int // in the main table
}

// NewDecoder returns a Decoder. labels may be short or have gaps: such a class
// is named by its number. warn is called on each image that shows a warning.
func NewDecoder(head Head, labels []string, opts Options, warn func(Warning)) *Decoder {
	return &Decoder{head: head, opts: opts, labels: labels, warn: warn, floats: map[int][]float32{}}
}

// SetOptions changes the thresholds for the calls that follow.
func (d *Decoder) SetOptions(opts Options) { d.opts = opts }

// Decode sets rec's Detections or Classes from image slot of a batch's outputs.
// Nothing in rec refers to the outputs afterwards.
func (d *Decoder) Decode(rec *result.Record, outputs []*tensor.Tensor, slot int, t geom.Transform) error {
	rec.Task = d.head.Task
	return decoders[d.head.Task](d, rec, batch{d, outputs, slot}, t)
}

// detect reads a head whose outputs are rows of boxes.
func (d *Decoder) detect(rec *result.Record, in batch, t geom.Transform) error {
	main, err := in.table(d.head.Outputs.Main, d.head.Fields())
	if err != nil {
		return err
	}
	d.candidates = d.candidates[:0]
	switch d.head.Form {
	case Dense, Queries:
		err = d.readDense(main, t.Input)
	case Rows:
		err = d.readRows(main, t.Input)
	case BatchRows:
		err = d.readBatchRows(main, in.slot, t.Input)
	case Lists:
		err = d.readLists(main, in, t.Input)
	default:
		err = d.readLogits(main, in, t.Input)
	}
	if err != nil {
		return err
	}
	kept := d.choose(main)
	if len(kept) > 0 && !slices.ContainsFunc(kept, func(c candidate) bool { return max(c.box.X2, c.box.Y2) > 2 }) {
		d.warn(UnitBoxes)
	}
	rec.Detections, err = d.finish(kept, main, in, t)
	return err
}

// passes says whether the user wants a class with this score. Python compares
// in float32, where a score of exactly 0.3 does not exceed 0.3.
func (d *Decoder) passes(class int, score float32) bool {
	if !finite(score) {
		d.warn(NaNs)
		return false
	}
	return score > float32(d.opts.Threshold(class)) && d.wants(class)
}

func (d *Decoder) wants(class int) bool {
	return len(d.opts.Classes) == 0 || slices.Contains(d.opts.Classes, class)
}

// add makes a candidate of a row, unless it holds something that JSON cannot.
func (d *Decoder) add(main table, c candidate) {
	sum := c.box.X1 + c.box.Y1 + c.box.X2 + c.box.Y2
	for i := range d.head.Extra {
		sum += d.extra(main, c.row, i)
	}
	if finite(float32(sum)) {
		d.candidates = append(d.candidates, c)
	} else {
		d.warn(NaNs)
	}
}

// extra returns the i-th of a row's fields after its scores.
func (d *Decoder) extra(main table, row, i int) float64 {
	return float64(main.at(row, main.fields-d.head.Extra+i))
}

// box reads the box that starts at a field of a row, in any coding but GridOffsets.
func (d *Decoder) box(main table, row, field int, input image.Point) geom.Box {
	at := func(i int) float64 { return float64(main.at(row, field+i)) }
	switch d.head.Coding {
	case Corners:
		return geom.Box{X1: at(0), Y1: at(1), X2: at(2), Y2: at(3)}
	case UnitCentres:
		w, h := float64(input.X), float64(input.Y)
		return geom.Centred(at(0)*w, at(1)*h, at(2)*w, at(3)*h)
	default:
		return geom.Centred(at(0), at(1), at(2), at(3))
	}
}

// choose returns the candidates to report, best first.
func (d *Decoder) choose(main table) []candidate {
	slices.SortFunc(d.candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), a.row-b.row, a.class-b.class)
	})
	switch {
	case d.head.Form != Dense:
		return d.candidates[:min(len(d.candidates), d.opts.MaxDet)]
	case d.head.Task == result.OBB:
		return suppressRotated(d.candidates, &d.opts, func(c candidate) geom.Rotated { return d.rotated(main, c) })
	default:
		return suppress(d.candidates, &d.opts)
	}
}

func (d *Decoder) rotated(main table, c candidate) geom.Rotated {
	return geom.Rotated{Centre: c.box.Centre(), W: c.box.Width(), H: c.box.Height(), Angle: d.extra(main, c.row, 0)}
}

// finish maps candidates to the photo, and adds what their task has besides a box.
func (d *Decoder) finish(kept []candidate, main table, in batch, t geom.Transform) ([]result.Detection, error) {
	if d.head.Task == result.Segment && len(kept) > 0 {
		if err := d.masks.start(in, t); err != nil {
			return nil, err
		}
	}
	found := make([]result.Detection, 0, len(kept))
	for _, c := range kept {
		det := result.Detection{Label: d.label(c.class, c.score), Box: t.Box(c.box)}
		extra := func(i int) float64 { return d.extra(main, c.row, i) }
		switch d.head.Task {
		case result.OBB:
			det.Corners = new(d.rotated(main, c).Corners())
			for i, corner := range det.Corners {
				det.Corners[i] = t.Point(corner)
			}
			det.Box = det.Corners.Hull()
		case result.Pose:
			det.Keypoints = d.keypoints(extra, t)
		case result.Segment:
			det.Mask = d.masks.make(extra, det.Box)
			if det.Mask == nil {
				continue // Ultralytics drops a detection whose mask is empty
			}
		}
		found = append(found, det)
	}
	return found, nil
}

func (d *Decoder) keypoints(extra func(int) float64, t geom.Transform) []result.Keypoint {
	size := d.head.KeypointSize
	points := make([]result.Keypoint, d.head.Extra/size)
	for k := range points {
		points[k] = result.Keypoint{Point: t.Point(geom.Point{X: extra(k * size), Y: extra(k*size + 1)}).Clip(t.Photo), Visible: 1}
		if size == 3 {
			points[k].Visible = extra(k*size + 2)
		}
	}
	return points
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
