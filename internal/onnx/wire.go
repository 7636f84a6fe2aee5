package onnx

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	maxFileSize = math.MaxInt32 // protobuf's own limit
	maxDepth    = 100           // messages within messages, as in protobuf's C++ parser
	maxMessages = 1 << 24       // nodes, attributes, dimensions and so on, in all
	windowSize  = 8 << 10       // bytes read at a time when stepping over weights
	headerSize  = 20            // the most that a tag and a varint take
)

var errCutShort = errors.New("cut short")

// rest holds, in wire format, the fields of a message that its struct lacks.
// It also holds those that were written out with their default value, which a
// struct cannot tell from absence. So an unedited file keeps its very bytes.
type rest []byte

// field locates one field of a message in the file.
type field struct {
	num             protowire.Number
	typ             protowire.Type
	value           uint64 // unless it is length-delimited
	tag, start, end int    // offsets of the tag, the content and the next field
}

// decoder walks protobuf messages. After its first error it yields nothing more.
type decoder struct {
	file     io.ReaderAt // nil if window holds all of the file
	lazily   bool        // with a file: the model is whole, though its weights are stepped over
	size     int
	window   []byte
	offset   int    // of window in the file
	path     string // for tensors to find their data by
	depth    int
	messages int
	err      error
}

func newDecoder(data []byte) *decoder { return &decoder{size: len(data), window: data} }

// whole is the outermost message.
func (d *decoder) whole() field { return field{typ: protowire.BytesType, end: d.size} }

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) damaged(at int) { d.fail(fmt.Errorf("damaged at byte %d", at)) }

// read returns a part of the file. Where d has a file, it lasts until the next call.
func (d *decoder) read(start, end int) []byte {
	if d.err != nil {
		return nil
	}
	if start < d.offset || end > d.offset+len(d.window) {
		n := min(max(end-start, windowSize), d.size-start)
		d.window, d.offset = slices.Grow(d.window[:0], n)[:n], start
		if got, err := d.file.ReadAt(d.window, int64(start)); got < n {
			d.fail(err)
			return nil
		}
	}
	return d.window[start-d.offset : end-d.offset : end-d.offset]
}

// fields yields the fields of a message without reading their content.
func (d *decoder) fields(message field) iter.Seq[field] {
	return func(yield func(field) bool) {
		d.enter(message)
		for at := message.start; at < message.end && d.err == nil; {
			f := d.next(at, message.end)
			if d.err != nil || !yield(f) {
				break
			}
			at = f.end
		}
		d.depth--
	}
}

func (d *decoder) enter(message field) {
	d.depth++
	d.messages++
	switch {
	case message.typ != protowire.BytesType:
		d.damaged(message.tag)
	case d.depth > maxDepth:
		d.fail(fmt.Errorf("nested deeper than the limit of %d levels", maxDepth))
	case d.messages > maxMessages:
		d.fail(fmt.Errorf("made of more parts than the limit of %d", maxMessages))
	}
}

// next reads the header of the field at an offset in a message that ends at end.
func (d *decoder) next(at, end int) field {
	header := d.read(at, min(at+headerSize, end))
	num, typ, tagSize := protowire.ConsumeTag(header)
	f := field{num: num, typ: typ, tag: at, start: at + tagSize}
	n := tagSize
	if n >= 0 {
		f.value, n = consumeNumber(typ, header[tagSize:])
	}
	f.end = f.start + n
	overruns := n < 0 && errors.Is(protowire.ParseError(n), io.ErrUnexpectedEOF)
	if n >= 0 && typ == protowire.BytesType {
		overruns = f.value > uint64(end-f.end)
		f.start, f.end = f.end, f.end+int(f.value)
	}
	if overruns && d.depth == 1 {
		d.fail(errCutShort)
	} else if overruns || n < 0 {
		d.damaged(at)
	}
	return f
}

// consumeNumber reads a field's value, or its length. ONNX has no groups, so
// they count as damage.
func consumeNumber(typ protowire.Type, b []byte) (value uint64, n int) {
	switch typ {
	case protowire.VarintType, protowire.BytesType:
		return protowire.ConsumeVarint(b)
	case protowire.Fixed64Type:
		return protowire.ConsumeFixed64(b)
	case protowire.Fixed32Type:
		v, n := protowire.ConsumeFixed32(b)
		return uint64(v), n
	}
	return 0, math.MinInt32
}

// keep adds a field to r, unless the file is being read only for a look.
func (d *decoder) keep(f field, r *rest) {
	if d.file == nil || d.lazily {
		*r = append(*r, d.read(f.tag, f.end)...)
	}
}

func (d *decoder) bytes(f field) []byte {
	if f.typ != protowire.BytesType {
		d.damaged(f.tag)
	}
	return d.read(f.start, f.end)
}

// string reads a field that is not repeated, of a message whose rest is r.
func (d *decoder) string(f field, r *rest) string {
	if f.start == f.end {
		d.keep(f, r)
	}
	return string(d.bytes(f))
}

// number is [decoder.string] for a number of the wire type typ.
func (d *decoder) number(f field, typ protowire.Type, r *rest) uint64 {
	if f.typ != typ {
		d.damaged(f.tag)
	} else if f.value == 0 {
		d.keep(f, r)
	}
	return f.value
}

func (d *decoder) int(f field, r *rest) int { return int(d.number(f, protowire.VarintType, r)) }

// numbers yields the values in one occurrence of a repeated field, packed or not.
func (d *decoder) numbers(f field, typ protowire.Type) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		if f.typ == typ {
			yield(f.value)
			return
		}
		for packed := d.bytes(f); len(packed) > 0; {
			value, n := consumeNumber(typ, packed)
			if n < 0 {
				d.damaged(f.tag)
			}
			if n < 0 || !yield(value) {
				return
			}
			packed = packed[n:]
		}
	}
}

// encoder writes messages. Each must give its fields in the order of their
// numbers, and the encoder weaves the message's rest in between.
type encoder struct {
	out  []byte
	rest rest  // what is left of it, for the message being written
	err  error // of reading a weight that was stepped over

	outline bool // see [Model.Outline]
}

// before writes the part of the rest that precedes field num, and drops the
// part that num replaces.
func (e *encoder) before(num protowire.Number) {
	for len(e.rest) > 0 {
		next, _, n := protowire.ConsumeField(e.rest)
		if next > num {
			return
		}
		if next < num {
			e.out = append(e.out, e.rest[:n]...)
		}
		e.rest = e.rest[n:]
	}
}

func (e *encoder) tag(num protowire.Number, typ protowire.Type) {
	e.before(num)
	e.out = protowire.AppendTag(e.out, num, typ)
}

// body writes the fields of a message whose rest is r.
func (e *encoder) body(r rest, fields func()) {
	outer := e.rest
	e.rest = r
	fields()
	e.out, e.rest = append(e.out, e.rest...), outer
}

// message writes a nested message. Its length is known only afterwards, and
// moving it up to make room is quicker than working that out in advance.
func (e *encoder) message(num protowire.Number, r rest, fields func()) {
	e.tag(num, protowire.BytesType)
	start := len(e.out)
	e.body(r, fields)
	e.out = slices.Insert(e.out, start, protowire.AppendVarint(nil, uint64(len(e.out)-start))...)
}

func (e *encoder) varint(num protowire.Number, v int64) {
	e.tag(num, protowire.VarintType)
	e.out = protowire.AppendVarint(e.out, uint64(v))
}

func (e *encoder) float(num protowire.Number, v float32) {
	e.tag(num, protowire.Fixed32Type)
	e.out = protowire.AppendFixed32(e.out, math.Float32bits(v))
}

func (e *encoder) strings(num protowire.Number, values ...string) {
	for _, v := range values {
		e.tag(num, protowire.BytesType)
		e.out = protowire.AppendString(e.out, v)
	}
}

// string writes a field unless it has its default value.
func (e *encoder) string(num protowire.Number, v string) {
	if v != "" {
		e.strings(num, v)
	}
}

// int writes a field unless it has its default value.
func (e *encoder) int(num protowire.Number, v int) {
	if v != 0 {
		e.varint(num, int64(v))
	}
}
