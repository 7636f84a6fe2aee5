package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The types here read the values of COCO's files. Converters from XML and CSV
// leave numbers in quotes, which pycocotools mostly accepts.

// number is a finite number, with or without quotes.
type number float64

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (n *number) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	f, err := parseNumber(value)
	*n = number(f)
	return err
}

func parseNumber(value jsontext.Value) (float64, error) {
	digits := []byte(value)
	switch value.Kind() {
	case 'n':
		return 0, errors.New("found null or NaN, expected a number")
	case '"':
		digits = bytes.Trim(value, `" `)
	}
	f, err := strconv.ParseFloat(string(digits), 64)
	if err != nil || math.IsNaN(f) || math.IsInf(f, 0) {
		return 0, fmt.Errorf("found %.40s, expected a number", string(value))
	}
	return f, nil
}

// whole is an integer, which may be written as 1.0, "1" or true. null is 0, so a
// value that must be there is read through a pointer.
type whole int

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (w *whole) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	switch value.Kind() {
	case 't':
		*w = 1
		return nil
	case 'f', 'n':
		*w = 0
		return nil
	}
	n, err := strconv.Atoi(string(value))
	if err == nil {
		*w = whole(n)
		return nil
	}
	f, err := parseNumber(value)
	if err != nil || f != math.Trunc(f) || math.Abs(f) >= 1<<53 {
		return fmt.Errorf("found %.40s, expected a whole number", string(value))
	}
	*w = whole(f)
	return nil
}

// numbers is a list of numbers. The library would read a null in it as 0.
type numbers []float64

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (list *numbers) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*list = (*list)[:0]
	kind := decoder.PeekKind()
	if kind != '[' {
		value, err := decoder.ReadValue()
		if err != nil || kind == 'n' {
			return err
		}
		return fmt.Errorf("found %.40s, expected a list of numbers", string(value))
	}
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		var n number
		if err := n.UnmarshalJSONFrom(decoder); err != nil {
			return err
		}
		*list = append(*list, float64(n))
	}
	_, err := decoder.ReadToken()
	return err
}

// word is a name, which for a class such as a digit may be written as a number.
type word string

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (w *word) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '0' {
		return json.UnmarshalDecode(decoder, (*string)(w))
	}
	value, err := decoder.ReadValue()
	*w = word(value)
	return err
}

// ImageID is COCO's image_id, which is a number or a string.
type ImageID struct {
	number int
	text   string
}

func (id ImageID) compare(o ImageID) int {
	return cmp.Or(cmp.Compare(id.text, o.text), cmp.Compare(id.number, o.number))
}

// otherSpelling turns 7 into "7", and "7" into 7.
func (id ImageID) otherSpelling() ImageID {
	if id.text == "" {
		return ImageID{text: strconv.Itoa(id.number)}
	}
	n, err := strconv.Atoi(id.text)
	if err == nil {
		return ImageID{number: n}
	}
	return id
}

func (id ImageID) String() string {
	if id.text != "" {
		return strconv.Quote(id.text)
	}
	return strconv.Itoa(id.number)
}

// MarshalJSON writes a number or a string, whichever the annotations have.
func (id ImageID) MarshalJSON() ([]byte, error) {
	if id.text != "" {
		return json.Marshal(id.text, jsontext.AllowInvalidUTF8(true))
	}
	return strconv.AppendInt(nil, int64(id.number), 10), nil
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (id *ImageID) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &id.text)
	}
	return (*whole)(&id.number).UnmarshalJSONFrom(decoder)
}
