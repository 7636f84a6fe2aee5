package labels

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const maxDepth = 64

// Literal reads what Python's str() writes for plain data, as exporters put it
// in a model's metadata, and JSON too. It gives a map[string]any (a key that is
// a number becomes its digits), an []any (for a tuple too), a string, a
// float64, a bool or nil.
func Literal(s string) (any, error) {
	p := parser{all: s, rest: s}
	value, err := p.value(0)
	if err != nil {
		return nil, err
	}
	p.skipSpace()
	if p.rest != "" {
		return nil, p.expected("the end")
	}
	return value, nil
}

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
	case p.take("'"):
		return p.quoted('\'')
	case p.take(`"`):
		return p.quoted('"')
	case p.take("True"), p.take("true"):
		return true, nil
	case p.take("False"), p.take("false"):
		return false, nil
	case p.take("None"), p.take("null"):
		return nil, nil
	}
	after := strings.TrimLeft(p.rest, "0123456789+-.eE")
	number, err := strconv.ParseFloat(p.rest[:len(p.rest)-len(after)], 64)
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
		key, ok := scalar(value)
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

// scalar gives a string or a number as text.
func scalar(value any) (string, bool) {
	if number, ok := value.(float64); ok {
		return strconv.FormatFloat(number, 'f', -1, 64), true
	}
	s, ok := value.(string)
	return s, ok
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
