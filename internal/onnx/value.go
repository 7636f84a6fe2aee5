package onnx

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	"ortrun/internal/tensor"
)

// Value is anything that a model takes or gives: a tensor of any element type,
// a sequence or a map. An optional is its content, or nil if it has none.
type Value struct {
	Kind Kind // KindTensor, KindSequence or KindMap

	Elem    ElemType
	Shape   []int
	Data    []byte   // a tensor's elements, packed and in row-major order
	Strings []string // in place of Data, if Elem is String

	// Items are a sequence's values. A map has two: a tensor of its keys and one
	// of their values.
	Items []*Value
}

// ValueOf returns array as a value, which shares its memory if that is contiguous.
func ValueOf(array *tensor.Tensor) *Value {
	t := NewTensor("", array)
	return &Value{Kind: KindTensor, Elem: t.Elem, Shape: t.Dims, Data: t.raw}
}

// Array returns a view of a tensor of numbers.
func (v *Value) Array() (*tensor.Tensor, error) {
	if v != nil && v.Kind == KindTensor {
		if dtype, ok := v.Elem.DType(); ok {
			return tensor.FromBytes(dtype, v.Data, v.Shape...)
		}
	}
	return nil, fmt.Errorf("an array cannot hold %s", v)
}

// String describes v without its content: "float32[1,3]", say.
func (v *Value) String() string {
	switch {
	case v == nil:
		return "none"
	case v.Kind == KindSequence && len(v.Items) == 0:
		return "an empty sequence"
	case v.Kind == KindSequence:
		return fmt.Sprintf("a sequence of %d, the first %s", len(v.Items), v.Items[0])
	case v.Kind == KindMap:
		return "a map from " + v.Items[0].Elem.String() + " to " + v.Items[1].Elem.String()
	}
	return v.Elem.String() + tensor.FormatShape(v.Shape)
}

// Value returns the tensor's content, whatever its element type.
func (t *Tensor) Value() (*Value, error) {
	v := &Value{Kind: KindTensor, Elem: t.Elem, Shape: t.Dims}
	var err error
	switch {
	case t.Elem == String:
		v.Strings, err = t.strings()
	case t.Elem.Bits() == 0:
		err = fmt.Errorf("its elements are of the unknown %s", t.Elem)
	default:
		v.Data, err = t.bytes()
	}
	if err != nil {
		return nil, t.wrap(err)
	}
	return v, nil
}

func (t *Tensor) strings() ([]string, error) {
	n, err := elements(t.Dims)
	if err == nil && t.unread.end != 0 {
		t, err = t.reread()
	}
	if err != nil {
		return nil, err
	}
	var values []string
	d := newDecoder(t.rest)
	for f := range d.fields(d.whole()) {
		if f.num == stringData {
			values = append(values, string(d.bytes(f)))
		}
	}
	if d.err == nil && len(values) != n {
		return nil, fmt.Errorf("it has %d strings, and the shape %s needs %d", len(values), tensor.FormatShape(t.Dims), n)
	}
	return values, d.err
}

// ParseValue reads a .pb file of ONNX's test data, which does not say what it
// holds: a TensorProto, SequenceProto, MapProto or OptionalProto, as kind says.
func ParseValue(data []byte, kind Kind) (*Value, error) {
	if kind == KindUnknown || kind == KindTensor {
		t, err := ParseTensor(data)
		if err != nil {
			return nil, err
		}
		return t.Value()
	}
	d := newDecoder(data)
	v := d.value(d.whole(), kind)
	if d.err != nil {
		return nil, fmt.Errorf("not a sequence, map or optional of ONNX: %w", d.err)
	}
	return v, nil
}

// itemKinds says what the fields of a SequenceProto or OptionalProto hold.
var itemKinds = [...]Kind{3: KindTensor, 4: KindSparse, 5: KindSequence, 6: KindMap, 7: KindOptional}

func (d *decoder) value(message field, kind Kind) *Value {
	switch kind {
	case KindTensor:
		v, err := d.tensor(message).Value()
		d.fail(err)
		return v
	case KindMap:
		return d.mapValue(message)
	case KindSparse:
		d.fail(errors.New("it holds a sparse tensor"))
	}
	v := &Value{Kind: KindSequence}
	for f := range d.fields(message) {
		if int(f.num) < len(itemKinds) && itemKinds[f.num] != KindUnknown {
			v.Items = append(v.Items, d.value(f, itemKinds[f.num]))
		} else if f.num == 1 && f.typ != protowire.BytesType { // a name here, but a tensor's dimension
			d.fail(errors.New("it looks like a tensor"))
		}
	}
	switch {
	case kind == KindSequence:
		return v
	case len(v.Items) == 0:
		return nil
	}
	return v.Items[0]
}

// mapValue reads a MapProto whose values are single elements, the only sort
// that ONNX Runtime has.
func (d *decoder) mapValue(message field) *Value {
	keys, values := &Value{Kind: KindTensor, Elem: Int64}, &Value{Kind: KindTensor, Elem: Float32}
	nKeys, nValues := 0, 0
	for f := range d.fields(message) {
		switch f.num {
		case 3:
			for key := range d.numbers(f, protowire.VarintType) {
				keys.Data = protowire.AppendFixed64(keys.Data, key)
				nKeys++
			}
		case 4:
			keys.Elem, keys.Strings = String, append(keys.Strings, string(d.bytes(f)))
			nKeys++
		case 5:
			for _, item := range d.value(f, KindSequence).Items {
				if item == nil || item.Kind != KindTensor || !item.single() || nValues > 0 && item.Elem != values.Elem {
					d.fail(errors.New("a map's values must be single elements of one type"))
					return nil
				}
				values.Elem = item.Elem
				values.Data, values.Strings = append(values.Data, item.Data...), append(values.Strings, item.Strings...)
				nValues++
			}
		}
	}
	if nKeys != nValues || keys.Data != nil && keys.Strings != nil {
		d.fail(errors.New("a map's keys do not match its values"))
	}
	keys.Shape, values.Shape = []int{nKeys}, []int{nValues}
	return &Value{Kind: KindMap, Items: []*Value{keys, values}}
}

func (v *Value) single() bool {
	n, _ := elements(v.Shape)
	return n == 1
}
