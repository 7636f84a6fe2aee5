package postprocess

import "ortrun/internal/tensor"

// table is a strided float32 view with a row per anchor, query or detection.
type table struct {
	data               []float32
	rows, fields       int
	rowStep, fieldStep int
}

func (t table) at(row, field int) float32 { return t.data[row*t.rowStep+field*t.fieldStep] }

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
	if b.decoder.head.Form != BatchRows {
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

// table returns this image's part of an output as rows of the given length,
// whichever way round the model wrote them.
func (b batch) table(output, fields int) (table, error) {
	t, err := b.image(output)
	if err != nil {
		return table{}, err
	}
	shape := t.Shape()
	if len(shape) != 2 || shape[0] != fields && shape[1] != fields {
		return table{}, misread("output %d has shape %s, expected rows of %d values",
			output, tensor.FormatShape(b.outputs[output].Shape()), fields)
	}
	if shape[0] == fields && (shape[1] != fields || b.decoder.head.FieldsFirst) {
		t, err = t.Permute(1, 0)
		if err != nil {
			return table{}, err
		}
	}
	data, offset, err := tensor.Storage[float32](t)
	if err != nil || t.Len() == 0 {
		return table{fields: fields}, err
	}
	return table{data[offset:], t.Shape()[0], fields, t.Strides()[0], t.Strides()[1]}, nil
}
