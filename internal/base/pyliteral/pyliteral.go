// Package pyliteral reads plain data as Python's str() and repr() write it.
// Exporters put such text in a model's metadata, and NumPy in the header of a
// .npy file. JSON is close enough to be read too.
package pyliteral

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 64

// Parse reads one value. The result is nil, a bool, an int64, a float64, a
// string, an []any for a list or a tuple, or a map[string]any for a dict, in
// which a key that is a number becomes its digits. As in Python, "1, 2" is a
// tuple. An integer too large for an int64 becomes a float64.
func Parse(s string) (any, error) {
	p := parser{all: s, rest: s}
	var values []any
	for {
		value, err := p.value(0)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
		comma := p.take(",")
		p.skipSpace()
		switch {
		case p.rest == "" && !comma && len(values) == 1:
			return value, nil
		case p.rest == "":
			return values, nil
		case !comma:
			return nil, p.expected("the end")
		}
	}
}

// Numbers reads one number, or a list or tuple of them. They are all finite.
func Numbers(s string) ([]float64, error) {
	value, err := Parse(s)
	if err != nil {
		return nil, err
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	numbers := make([]float64, len(list))
	for i, item := range list {
		switch number := item.(type) {
		case int64:
			numbers[i] = float64(number)
		case float64:
			numbers[i] = number
		default:
			return nil, fmt.Errorf("%.40q is not a number or a list of numbers", s)
		}
	}
	return numbers, nil
}

// Text returns a parsed string or number as text. For any other value, ok is false.
func Text(value any) (text string, ok bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case int64:
		return strconv.FormatInt(value, 10), true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	}
	return "", false
}

// parser holds the whole text, for the position in an error, and what is left of it.
type parser struct{ all, rest string }

func (p *parser) expected(what string) error {
	found := "the end"
	if p.rest != "" {
		found = fmt.Sprintf("%.12q", p.rest)
	}
	done := p.all[:len(p.all)-len(p.rest)]
	column := utf8.RuneCountInString(done[strings.LastIndexByte(done, '\n')+1:]) + 1
	return fmt.Errorf("found %s at line %d, column %d, expected %s", found, strings.Count(done, "\n")+1, column, what)
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, " \t\r\n") }

// take consumes token if it comes next.
func (p *parser) take(token string) (ok bool) {
	p.skipSpace()
	p.rest, ok = strings.CutPrefix(p.rest, token)
	return ok
}

func (p *parser) value(depth int) (any, error) {
	switch {
	case depth > maxDepth:
		return nil, p.expected(fmt.Sprintf("no more than %d levels of nesting", maxDepth))
	case p.take("{"):
		return p.dict(depth + 1)
	case p.take("["):
		return p.list("]", depth+1)
	case p.take("("):
		return p.list(")", depth+1)
	case p.take("'"), p.take("u'"): // Python 2 wrote the u
		return p.quoted('\'')
	case p.take(`"`), p.take(`u"`):
		return p.quoted('"')
	case p.take("True"), p.take("true"):
		return true, nil
	case p.take("False"), p.take("false"):
		return false, nil
	case p.take("None"), p.take("null"):
		return nil, nil
	}
	return p.number()
}

func (p *parser) number() (any, error) {
	after := strings.TrimLeft(p.rest, "0123456789+-.eE")
	digits := p.rest[:len(p.rest)-len(after)]
	if integer, err := strconv.ParseInt(digits, 10, 64); err == nil {
		p.rest = strings.TrimPrefix(after, "L") // Python 2 wrote 3L
		return integer, nil
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil {
		return nil, p.expected("a value")
	}
	p.rest = after
	return number, nil
}

// sequence calls item for each entry up to end. A trailing comma is allowed.
func (p *parser) sequence(end string, item func() error) error {
	for !p.take(end) {
		if err := item(); err != nil {
			return err
		}
		if !p.take(",") && !strings.HasPrefix(p.rest, end) {
			return p.expected("a comma or " + end)
		}
	}
	return nil
}

func (p *parser) list(end string, depth int) ([]any, error) {
	list := []any{}
	err := p.sequence(end, func() error {
		value, err := p.value(depth)
		list = append(list, value)
		return err
	})
	return list, err
}

func (p *parser) dict(depth int) (map[string]any, error) {
	dict := map[string]any{}
	return dict, p.sequence("}", func() error {
		p.skipSpace()
		start := *p
		value, err := p.value(depth)
		if err != nil {
			return err
		}
		key, ok := Text(value)
		if !ok {
			return start.expected("a string or number as the key")
		}
		if _, twice := dict[key]; twice {
			return start.expected("a key that has not come before")
		}
		if !p.take(":") {
			return p.expected("a colon")
		}
		dict[key], err = p.value(depth)
		return err
	})
}

// quoted reads a string whose opening quote has been taken.
func (p *parser) quoted(quote byte) (string, error) {
	var b strings.Builder
	for {
		i := strings.IndexAny(p.rest, string(quote)+"\\\n")
		if i < 0 {
			i = len(p.rest)
		}
		b.WriteString(p.rest[:i])
		p.rest = p.rest[i:]
		switch {
		case p.rest == "", p.rest[0] == '\n':
			return "", p.expected("a closing quote")
		case p.rest[0] == quote:
			p.rest = p.rest[1:]
			return b.String(), nil
		}
		r := p.escape()
		if utf16.IsSurrogate(r) && strings.HasPrefix(p.rest, `\u`) { // JSON's way past U+FFFF
			r = utf16.DecodeRune(r, p.escape())
		}
		b.WriteRune(r)
	}
}

// escape reads from a backslash on. Unlike in Go, \xa0 is a code point and not
// a byte, and a backslash that starts no escape stands for itself.
func (p *parser) escape() rune {
	if len(p.rest) >= 2 && strings.ContainsAny(p.rest[1:2], `'"/`) {
		r := rune(p.rest[1])
		p.rest = p.rest[2:]
		return r
	}
	if len(p.rest) >= 6 && p.rest[1] == 'u' { // strconv refuses half of a surrogate pair
		if unit, err := strconv.ParseUint(p.rest[2:6], 16, 16); err == nil {
			p.rest = p.rest[6:]
			return rune(unit)
		}
	}
	r, _, rest, err := strconv.UnquoteChar(p.rest, 0)
	if err != nil {
		r, rest = '\\', p.rest[1:]
	}
	p.rest = rest
	return r
}
