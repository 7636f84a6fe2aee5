package eval

import (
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

// maxJSONSize, in bytes, is several times the largest public annotations.
const maxJSONSize = 8 << 30

// newDecoder is as lenient as Python's about repeated keys and bad bytes.
func newDecoder(r io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(io.LimitReader(r, maxJSONSize), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// explain words a decoder's error for someone who has the file, not the code.
func explain(err error) error {
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	meaning, misplaced := errors.AsType[*json.SemanticError](err)
	switch {
	case malformed && syntax.ByteOffset >= maxJSONSize-1<<20:
		return fmt.Errorf("the file is larger than the limit of %d GiB", maxJSONSize>>30)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the JSON is empty or cut off")
	case malformed:
		return fmt.Errorf("not JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	case misplaced && meaning.GoType != nil:
		found := map[jsontext.Kind]string{'"': "a string", '0': "a number", '[': "a list", '{': "an object"}[meaning.JSONKind]
		expected := map[reflect.Kind]string{
			reflect.String: "a string", reflect.Float64: "a number", reflect.Int: "a whole number", reflect.Slice: "a list", reflect.Struct: "an object",
		}[meaning.GoType.Kind()]
		return fmt.Errorf("found %s at %s, expected %s", cmp.Or(found, "true or false"), cmp.Or(string(meaning.JSONPointer), "the top"), expected)
	}
	return err
}

// whole is an integer, which Python may have written as 1.0 or true.
type whole int

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (w *whole) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.Atoi(string(value)); err == nil {
		*w = whole(n)
		return nil
	}
	switch f, err := strconv.ParseFloat(string(value), 64); {
	case err == nil && f == math.Trunc(f) && math.Abs(f) < 1<<53:
		*w = whole(f)
	case value.Kind() == 't':
		*w = 1
	case value.Kind() != 'f' && value.Kind() != 'n':
		return &json.SemanticError{JSONKind: value.Kind(), GoType: reflect.TypeFor[int]()}
	}
	return nil
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (id *imageID) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &id.text)
	}
	return (*whole)(&id.number).UnmarshalJSONFrom(decoder)
}
