// Package jsonread reads JSON as Python writes it, and words what is wrong with it.
package jsonread

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxSize, in bytes, is several times the largest public annotations.
const maxSize = 8 << 30

// lenient is as Python is about repeated keys and bad bytes.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// NewDecoder streams a file that may be large. Pass its errors through [Explain].
func NewDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(io.LimitReader(r, maxSize), lenient)
}

// Unmarshal reads one value that is in memory.
func Unmarshal(data []byte, value any) error { return Explain(json.Unmarshal(data, value, lenient)) }

// UnmarshalData is [Unmarshal] for measured values. The library reads a null float as
// 0, and pandas writes NaN as null. Here that is an error, so a float that may be
// null must be read through a pointer.
func UnmarshalData(data []byte, value any) error {
	if !bytes.Contains(data, []byte("null")) { // the check would slow down every number
		return Unmarshal(data, value)
	}
	return Explain(json.Unmarshal(data, value, lenient, noNullFloats))
}

var noNullFloats = json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFromFunc(refuseNull[float32]), json.UnmarshalFromFunc(refuseNull[float64])))

func refuseNull[T any](decoder *jsontext.Decoder, _ *T) error {
	if decoder.PeekKind() == 'n' {
		return errors.New("found null, expected a number")
	}
	return errors.ErrUnsupported // leaves the value to the library
}

// UnmarshalSettings reads a file that a person wrote. A key that value has no
// field for is an error, since a mistyped key would otherwise be lost in silence.
// The letter case of a key does not matter, and an integer may be written as a [Whole].
func UnmarshalSettings(data []byte, value any) error {
	wholes := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, n *int) error { return (*Whole)(n).UnmarshalJSONFrom(decoder) })
	err := json.Unmarshal(data, value, json.WithUnmarshalers(wholes),
		json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		before := data[:min(int(syntax.ByteOffset), len(data))]
		return fmt.Errorf("line %d: %w", 1+bytes.Count(before, []byte("\n")), Explain(err))
	}
	return Explain(err)
}

// Explain words a decoder's error for someone who has the file, not the code.
func Explain(err error) error {
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	meaning, misplaced := errors.AsType[*json.SemanticError](err)
	switch {
	case malformed && syntax.ByteOffset >= maxSize-1<<20:
		return fmt.Errorf("the file is larger than the limit of %d GiB", maxSize>>30)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is empty or cut off")
	case malformed:
		return fmt.Errorf("not JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	case misplaced && errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %q at %s", meaning.JSONPointer.LastToken(), cmp.Or(string(meaning.JSONPointer.Parent()), "the top"))
	case misplaced && meaning.Err != nil: // a type's own account
		return fmt.Errorf("at %s: %w", cmp.Or(string(meaning.JSONPointer), "the top"), meaning.Err)
	case misplaced && meaning.GoType != nil:
		found := map[jsontext.Kind]string{'"': "a string", '0': "a number", '[': "a list", '{': "an object"}[meaning.JSONKind]
		expected := map[reflect.Kind]string{
			reflect.String: "a string", reflect.Float64: "a number", reflect.Float32: "a number", reflect.Int: "a whole number",
			reflect.Slice: "a list", reflect.Array: "a list", reflect.Struct: "an object", reflect.Map: "an object", reflect.Bool: "true or false",
		}[meaning.GoType.Kind()]
		return fmt.Errorf("found %s at %s, expected %s", cmp.Or(found, "true or false"), cmp.Or(string(meaning.JSONPointer), "the top"), expected)
	}
	return err
}

// Whole is an integer, which Python may have written as 1.0 or true.
type Whole int

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (w *Whole) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.Atoi(string(value)); err == nil {
		*w = Whole(n)
		return nil
	}
	switch f, err := strconv.ParseFloat(string(value), 64); {
	case err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53:
		*w = Whole(f)
	case value.Kind() == 't':
		*w = 1
	case value.Kind() != 'f' && value.Kind() != 'n':
		return &json.SemanticError{JSONKind: value.Kind(), GoType: reflect.TypeFor[int]()}
	}
	return nil
}
