package postprocess

import "ortrun/internal/tensor"

// table is a strided float32 view with a row per anchor, query or detection.
type table struct {
	data               []float32
	rows, fields       int
	rowStep, fieldStep int
}

func (t table) at(row, field int) float32 { return t.data[row*t.rowStep+field*t.fieldStep] }

// columns returns the view of some adjacent fields.
func (t table) columns(first, count int) table {
	t.fields = count
	if t.rows > 0 {
		t.data = t.data[first*t.fieldStep:]
	}
	return t
}

// every returns the view of count rows, which start at first and lie step apart.
func (t table) every(first, step, count int) table {
	t.data = t.data[first*t.rowStep:]
	t.rows = count
	t.rowStep *= step
	return t
}

// batch is a run's outputs, seen from one of its images.
type batch struct {
	decoder *Decoder
	outputs []*tensor.Tensor
	slot    int
}

// image returns this image's part of an output, as contiguous float32. That is a
// view of a float32 output, and a reused copy of any other.
func (b batch) image(output int) (*tensor.Tensor, error) {
	t := b.outputs[output]
	if !b.decoder.head.Unbatched {
		var err error
		t, err = t.Select(0, b.slot)
		if err != nil {
			return nil, misread("output %d has shape %s, with no place for image %d of the batch",
				output, tensor.FormatShape(b.outputs[output].Shape()), b.slot)
		}
	}
	if t.DType() == tensor.Float32 {
		return t.Contiguous(), nil
	}
	floats := b.decoder.floats
	floats[output] = resized(floats[output], t.Len())
	converted, err := tensor.From(floats[output], t.Shape()...)
	if err != nil {
		return nil, err
	}
	return converted, converted.CopyFrom(t)
}

// list returns this image's part of an output as flat numbers.
func (b batch) list(output int) ([]float32, error) {
	t, err := b.image(output)
	if err != nil {
		return nil, err
	}
	return tensor.Data[float32](t)
}

// table returns this image's part of an output as rows of the given length. The
// fields are on its last axis or on its first, and its other axes number the rows.
func (b batch) table(output, fields int) (table, error) {
	t, err := b.image(output)
	if err != nil {
		return table{}, err
	}
	data, err := tensor.Data[float32](t)
	if err != nil || len(data) == 0 {
		return table{fields: fields}, err
	}
	shape, rows := t.Shape(), len(data)/fields
	last := fields == 1 || len(shape) > 0 && shape[len(shape)-1] == fields
	first := startsWith(shape, fields)
	switch {
	case first && (!last || b.decoder.head.FieldsFirst):
		return table{data, rows, fields, 1, rows}, nil
	case last:
		return table{data, rows, fields, fields, 1}, nil
	}
	return table{}, misread("output %d has shape %s, expected rows of %d values", output, tensor.FormatShape(b.outputs[output].Shape()), fields)
}

// startsWith says whether the first axes of a shape hold so many values. They
// may be two, for the anchors and the fields of each.
func startsWith(shape []int, fields int) bool {
	product := 1
	for _, size := range shape {
		product *= size
		if product >= fields {
			break
		}
	}
	return product == fields
}
