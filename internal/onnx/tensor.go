package onnx

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"ortrun/internal/tensor"
)

// smallTensor is the most bytes of a tensor's data that [Open] reads.
const smallTensor = 1 << 10

// The fields of a TensorProto that list its values, where it has no raw bytes.
const (
	floatData  = 4
	int32Data  = 5
	stringData = 6
	int64Data  = 7
	doubleData = 10
	uint64Data = 11
)

// Tensor is a TensorProto. To change its data, put a [NewTensor] in its place.
type Tensor struct {
	Name string
	Elem ElemType
	Dims []int

	// The data is in one of these, or listed in rest.
	raw      []byte
	unread   field   // the whole message, if Open stepped over its data
	external []Entry // counts if location is 1
	location int

	path string // of the file that holds the message
	rest rest
}

// NewTensor returns a tensor with the values of array, and shares its memory
// if that is contiguous.
func NewTensor(name string, array *tensor.Tensor) *Tensor {
	raw, _ := array.Contiguous().Bytes() // fails only if not contiguous
	return &Tensor{Name: name, Elem: ElemOf(array.DType()), Dims: slices.Clone(array.Shape()), raw: raw}
}

// NewExternalTensor returns a tensor whose values stay in the file at path, from an offset on.
// All such files of one model must be in one folder, which [Model.ExternalDir] returns.
func NewExternalTensor(name string, elem ElemType, dims []int, path string, offset int) *Tensor {
	t := &Tensor{Name: name, Elem: elem, Dims: slices.Clone(dims), location: 1, path: path}
	t.external = []Entry{
		{Key: "location", Value: filepath.Base(path)},
		{Key: "offset", Value: strconv.Itoa(offset)},
		{Key: "length", Value: strconv.Itoa(t.Size())},
	}
	return t
}

// Size returns the number of bytes that the elements take, wherever they are kept.
func (t *Tensor) Size() int { return (t.Len()*t.Elem.Bits() + 7) / 8 }

// Len returns the number of elements, or 0 if the dimensions are impossible.
func (t *Tensor) Len() int {
	n, _ := elements(t.Dims)
	return n
}

func elements(dims []int) (int, error) {
	const most = math.MaxInt >> 8 // so that a count of bits cannot overflow
	n := 1
	for _, size := range dims {
		if size < 0 || size > 0 && n > most/size {
			return 0, fmt.Errorf("the shape %s is impossible", tensor.FormatShape(dims))
		}
		n *= size
	}
	return n, nil
}

// Array returns the tensor's values, reading them from disk if need be. They may
// share memory with t, so treat them as read-only.
func (t *Tensor) Array() (*tensor.Tensor, error) {
	dtype, ok := t.Elem.DType()
	if !ok {
		return nil, t.wrap(fmt.Errorf("an array cannot hold its elements, which are %s", t.Elem))
	}
	data, err := t.bytes()
	if err != nil {
		return nil, t.wrap(err)
	}
	array, err := tensor.FromBytes(dtype, data, t.Dims...)
	return array, t.wrap(err)
}

func (t *Tensor) wrap(err error) error {
	if err == nil || t.Name == "" {
		return err
	}
	return fmt.Errorf("tensor %q: %w", t.Name, err)
}

// bytes returns the elements, packed and little-endian.
func (t *Tensor) bytes() ([]byte, error) {
	_, err := elements(t.Dims)
	if err != nil {
		return nil, err
	}
	size, data := t.Size(), t.raw
	switch {
	case t.location == 1:
		data, err = t.readExternal(size)
	case t.unread.end != 0:
		t, err = t.reread()
		if err != nil {
			return nil, err
		}
		return t.bytes()
	case data == nil:
		data, err = t.listed()
	}
	if err == nil && len(data) != size {
		err = fmt.Errorf("it has %d bytes of data, and %s%s needs %d", len(data), t.Elem, tensor.FormatShape(t.Dims), size)
	}
	return data, err
}

// listed packs the values of a tensor that lists them.
func (t *Tensor) listed() ([]byte, error) {
	num, typ, width := protowire.Number(int32Data), protowire.VarintType, max(t.Elem.Bits()/8, 1)
	switch t.Elem {
	case Float32, Complex64:
		num, typ, width = floatData, protowire.Fixed32Type, 4
	case Float64, Complex128:
		num, typ, width = doubleData, protowire.Fixed64Type, 8
	case Int64:
		num = int64Data
	case Uint32, Uint64:
		num = uint64Data
	}
	var data []byte
	d := newDecoder(t.rest)
	for f := range d.fields(d.whole()) {
		if f.num == num {
			for value := range d.numbers(f, typ) {
				data = binary.LittleEndian.AppendUint64(data, value)[:len(data)+width]
			}
		}
	}
	return data, d.err
}

// reread returns the tensor with the data that Open stepped over.
func (t *Tensor) reread() (*Tensor, error) {
	data, err := readPart(t.path, t.unread.start, t.unread.end-t.unread.start)
	if err != nil {
		return nil, err
	}
	d := newDecoder(data)
	whole := d.tensor(d.whole())
	return whole, d.err
}

// ExternalFile returns the path of the file that holds the tensor's data, or ""
// if the model's own does.
func (t *Tensor) ExternalFile() (string, error) {
	if t.location != 1 {
		return "", nil
	}
	name, _ := lookup(t.external, "location")
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("its data is said to be in %q, which is not within the model's folder", name)
	}
	return filepath.Join(filepath.Dir(t.path), name), nil
}

func (t *Tensor) readExternal(size int) ([]byte, error) {
	if t.path == "" {
		return nil, errors.New("its data is in another file, and can be read only as part of its model")
	}
	path, err := t.ExternalFile()
	if err != nil {
		return nil, err
	}
	given, _ := lookup(t.external, "offset")
	offset, err := strconv.Atoi(cmp.Or(given, "0"))
	if err != nil || offset < 0 {
		return nil, fmt.Errorf("its data has the offset %q, which is not a count of bytes", given)
	}
	return readPart(path, offset, size)
}

func readPart(path string, offset, size int) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if int64(size) > info.Size()-int64(offset) {
		return nil, fmt.Errorf("%s has %d bytes, too few for %d at offset %d", path, info.Size(), size, offset)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	_, err = file.ReadAt(data, int64(offset))
	return data, errors.Join(err, file.Close())
}

// ParseTensor reads a file that holds one TensorProto, usually named *.pb. The
// tensor keeps data.
func ParseTensor(data []byte) (*Tensor, error) {
	d := newDecoder(data)
	t := d.tensor(d.whole())
	switch {
	case d.err != nil:
		return nil, fmt.Errorf("not a TensorProto, or one that is %w", d.err)
	case t.Elem == 0:
		return nil, errors.New("not a TensorProto: it has no element type")
	}
	return t, nil
}

// Marshal returns the bytes of a file that holds t alone.
func (t *Tensor) Marshal() ([]byte, error) {
	if t.unread.end != 0 {
		return nil, errors.New("a tensor that was opened without its data cannot be written")
	}
	e := &encoder{}
	e.body(t.rest, func() { e.tensor(t) })
	if len(e.out) > maxFileSize {
		return nil, fmt.Errorf("the tensor takes %d MiB, and a TensorProto holds at most 2 GiB", len(e.out)>>20)
	}
	return e.out, nil
}
