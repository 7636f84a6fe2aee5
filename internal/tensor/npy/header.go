package npy

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/pyliteral"
	"ortrun/internal/tensor"
)

const (
	magic     = "\x93NUMPY"
	maxHeader = 64 << 10 // NumPy itself reads up to 10,000 bytes
	alignment = 64       // of the data after a header
)

// codes are NumPy's type codes. It has no bfloat16: "<V2" is what it writes for
// the one that the package ml_dtypes adds.
var codes = [...]string{
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8", tensor.BFloat16: "V2",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Bool: "b1",
}

type header struct {
	dtype     tensor.DType // of an element or, in text, of a character
	chars     int          // the width of text; 0 for numbers
	shape     []int
	fortran   bool
	bigEndian bool
}

// encode returns everything that comes before the data, in format 1.0.
func (h header) encode() []byte {
	descr := "<" + codes[h.dtype]
	if h.chars > 0 {
		descr = "<U" + strconv.Itoa(h.chars)
	} else if h.dtype.Size() == 1 {
		descr = "|" + codes[h.dtype]
	}
	shape := strings.ReplaceAll(strings.Trim(tensor.FormatShape(h.shape), "[]"), ",", ", ")
	if len(h.shape) == 1 {
		shape += ","
	}
	dict := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }", descr, shape)
	const preamble = len(magic) + 4
	dict += strings.Repeat(" ", alignment-1-(preamble+len(dict))%alignment) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(magic+"\x01\x00"), uint16(len(dict))), dict...)
}

var errShortHeader = errors.New("the file is cut short inside its header")

func decodeHeader(data []byte) (h header, body []byte, err error) {
	switch {
	case len(data) == 0:
		return h, nil, errors.New("not a .npy file: it is empty")
	case !IsArray(data):
		return h, nil, fmt.Errorf("not a .npy file: it starts with %q, not %q", data[:min(len(data), len(magic))], magic)
	case len(data) < len(magic)+6:
		return h, nil, errShortHeader
	}
	var length uint32
	major, minor, rest := data[6], data[7], data[8:]
	switch {
	case major == 1 && minor == 0:
		length, body = uint32(binary.LittleEndian.Uint16(rest)), rest[2:]
	case (major == 2 || major == 3) && minor == 0:
		length, body = binary.LittleEndian.Uint32(rest), rest[4:]
	default:
		return h, nil, fmt.Errorf("the file has .npy format %d.%d: expected 1.0, 2.0 or 3.0", major, minor)
	}
	if length > maxHeader {
		return h, nil, fmt.Errorf("the header has %d bytes, above the limit of %d", length, maxHeader)
	}
	if int(length) > len(body) {
		return h, nil, errShortHeader
	}
	err = h.parse(string(body[:length]))
	return h, body[length:], err
}

// parse reads a Python dictionary such as
//
//	{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
func (h *header) parse(text string) error {
	value, _ := pyliteral.Parse(text) // text that is no literal has none of the keys
	dict, _ := value.(map[string]any)
	if _, structured := dict["descr"].([]any); structured {
		return errors.New("the array has a structured dtype: expected plain numbers or text")
	}
	descr, hasDescr := dict["descr"].(string)
	fortran, hasOrder := dict["fortran_order"].(bool)
	shape, hasShape := integers(dict["shape"])
	if !hasDescr || !hasOrder || !hasShape || len(dict) != 3 {
		return fmt.Errorf("the header %.80q is not a dictionary of descr, fortran_order and shape", strings.TrimSpace(text))
	}
	h.fortran = fortran
	h.shape = shape
	return h.parseDescr(descr)
}

// integers reads a parsed tuple of integers.
func integers(value any) ([]int, bool) {
	tuple, ok := value.([]any)
	sizes := make([]int, len(tuple))
	for i, item := range tuple {
		size, isInteger := item.(int64)
		if !isInteger {
			return nil, false
		}
		sizes[i] = int(size)
	}
	return sizes, ok
}

func (h *header) parseDescr(descr string) error {
	code := strings.TrimLeft(descr, "<>|=")
	h.bigEndian = strings.HasPrefix(descr, ">")
	for dt := tensor.Float32; dt <= tensor.Bool; dt++ {
		if code == codes[dt] && descr != "|V2" { // which is any two bytes
			h.dtype = dt
			return nil
		}
	}
	if strings.HasPrefix(code, "O") {
		return hint.With(errors.New("the array holds pickled Python objects, which are never read"),
			"save it with a plain dtype, such as array.astype(np.float32) or array.astype(str)")
	}
	for letter, dt := range map[string]tensor.DType{"U": tensor.Int32, "S": tensor.Uint8} {
		width, isText := strings.CutPrefix(code, letter)
		n, err := strconv.Atoi(width)
		if isText && err == nil && n > 0 {
			h.dtype, h.chars = dt, n
			return nil
		}
	}
	return fmt.Errorf("dtype %.20q is not supported: expected bool, text, or integers or floats of up to 64 bits", descr)
}
