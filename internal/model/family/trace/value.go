package trace

import (
	"math"
	"slices"
)

// Kind is how a field was last computed.
type Kind uint8

// The kinds.
const (
	Unknown  Kind = iota
	Raw           // a layer's channel, at most scaled and shifted
	Sigmoid       // or a product or maximum of such
	Softmax       // or a product or maximum of such
	Computed      // by other arithmetic
	Constant      // the same for every picture
	Image         // a place in the batch, from suppression
	Class         // a class number, from suppression or an ArgMax
	Index         // any other whole number that selects something

	mask     // the result of a comparison
	weighted // a bin's probability times its number, on the way to a DFL distance
)

// IsScore says whether the kind is a confidence in 0..1.
func (k Kind) IsScore() bool { return k == Sigmoid || k == Softmax }

// IsIndex says whether the kind is a whole number that selects something.
func (k Kind) IsIndex() bool { return k == Image || k == Class || k == Index }

// Field describes one of the numbers in each row.
type Field struct {
	Kind Kind
	// Layer is the same for the channels of one layer, and 0 for a mixture.
	Layer int
	// Channel is the lowest of the layer's channels from which the field is computed.
	// A box's x comes from a lower one than its y.
	Channel int
	// Reach is what a grid or the priors add to the field in the last row. It is 0
	// if they add nothing, and NaN if they add an unknown amount.
	Reach float64
}

// OnGrid says whether the field is a decoded position.
func (f Field) OnGrid() bool { return f.Reach != 0 }

// computed returns the result of arithmetic on the field.
func (f Field) computed(reach float64) Field {
	return Field{Kind: Computed, Channel: f.Channel, Reach: reach}
}

// Level is the rows that come from one feature map.
type Level struct {
	Stride  int // 0 if it is unknown
	Anchors int // the rows for each cell
}

// Value describes a tensor.
type Value struct {
	Shape  []int   // for one image; -1 where a size is unknown, and nil if the rank is
	Fields []Field // nil if the trace was lost, or the tensor is a constant
	Levels []Level // in the order of the rows; nil once rows have been selected
	// ByAnchor says that all cells with one anchor come before those with the next.
	ByAnchor bool
	// Selected says that the graph has chosen the rows by their scores.
	Selected bool

	// back is the fields' axis, counted from the end, where 1 is the last. The
	// value's rank may be unknown, and broadcasting aligns axes from the end.
	// A value with one field has no such axis.
	back int
	// flattened has the fields of a table that was flattened only to be padded.
	flattened []Field
	// known is set for a value that does not depend on the picture.
	known *known
}

// FieldsFirst says whether the fields lie on an axis before the last.
func (v *Value) FieldsFirst() bool { return len(v.Fields) > 1 && v.back > 1 }

// FieldAxis returns the axis of the fields in a tensor of that rank. It is negative if there is no such axis.
func (v *Value) FieldAxis(rank int) int { return rank - max(v.back, 1) }

func rankOf(v *Value) int {
	if v.Shape == nil {
		return -1
	}
	return len(v.Shape)
}

// clone returns a copy whose shape may be changed. Fields and Levels are shared, and never changed in place.
func (v *Value) clone() *Value {
	c := *v
	c.Shape = slices.Clone(v.Shape)
	c.flattened = nil
	return &c
}

// backOf counts an axis from the end. It returns 0 if that cannot be done.
func (v *Value) backOf(axis int) int {
	switch {
	case axis < 0 && (v.Shape == nil && axis >= -maxRank || axis >= -len(v.Shape)):
		return -axis
	case axis >= 0 && axis < len(v.Shape):
		return len(v.Shape) - axis
	}
	return 0
}

// size returns the size of an axis that is counted from the end, or -1.
func (v *Value) size(back int) int {
	if back < 1 || back > len(v.Shape) {
		return -1
	}
	return v.Shape[len(v.Shape)-back]
}

// resize sets the size of an axis that is counted from the end.
func (v *Value) resize(back, size int) {
	if back >= 1 && back <= len(v.Shape) {
		v.Shape[len(v.Shape)-back] = size
	}
}

// fieldsOn says whether the fields lie along an axis that is counted from the end.
func (v *Value) fieldsOn(back int) bool { return len(v.Fields) > 1 && v.back == back }

// lost returns a value of which only the shape is known.
func (v *Value) lost() *Value { return &Value{Shape: v.Shape, Selected: v.Selected} }

// merge describes a field that holds either of two. The second has the later rows.
func merge(a, b Field) Field {
	if a.Kind != b.Kind {
		b.Kind = Unknown
	}
	if a.OnGrid() != b.OnGrid() {
		b.Reach = math.NaN()
	}
	if a.Layer != b.Layer {
		b.Layer = 0
	}
	b.Channel = min(a.Channel, b.Channel)
	return b
}

// folded returns width fields, each of which merges those that lie width apart.
func folded(fields []Field, width int) []Field {
	if len(fields) <= width {
		return fields
	}
	out := slices.Clone(fields[:width])
	for i, f := range fields[width:] {
		out[i%width] = merge(out[i%width], f)
	}
	return out
}

func ints(values []int64) []int {
	var out []int
	for _, v := range values {
		out = append(out, int(v))
	}
	return out
}
