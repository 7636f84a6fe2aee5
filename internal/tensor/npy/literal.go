package npy

import (
	"errors"
	"fmt"
	"strings"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/tensor"
)

// ParseLiteral reads a number, a bool, a string in double quotes, or nested lists
// of one of those: JSON, and also True, nan, inf, .5 and a trailing comma. Numbers
// get dtype dt, as in [tensor.Parse].
func ParseLiteral(text string, dt tensor.DType) (Array, error) {
	p := literal{rest: text, rank: -1}
	if err := p.value(0); err != nil {
		return Array{}, err
	}
	p.skipSpace()
	if p.rest != "" {
		return Array{}, p.expected("the end")
	}
	shape := p.shape[:p.rank:p.rank]
	switch {
	case p.strings == nil:
		t, err := tensor.Parse(dt, p.numbers, shape...)
		return Array{Tensor: t}, err
	case p.numbers == nil:
		return Array{Strings: Strings{p.strings, shape}}, nil
	}
	return Array{}, errors.New("the lists mix strings and numbers")
}

type literal struct {
	rest             string
	numbers, strings []string
	rank             int // -1 until the first value or empty list
	shape            [tensor.MaxRank]int
	sized            [tensor.MaxRank]bool
}

func (p *literal) value(depth int) error {
	if p.take("[") {
		return p.list(depth)
	}
	if strings.HasPrefix(p.rest, `"`) {
		decoder := jsonread.NewDecoder(strings.NewReader(p.rest))
		token, err := decoder.ReadToken()
		if err != nil {
			return p.expected("a JSON string")
		}
		p.strings = append(p.strings, token.String())
		p.rest = p.rest[decoder.InputOffset():]
		return p.reach(depth)
	}
	end := strings.IndexAny(p.rest, ",[] \t\r\n")
	if end < 0 {
		end = len(p.rest)
	}
	if end == 0 {
		return p.expected("a value")
	}
	p.numbers, p.rest = append(p.numbers, p.rest[:end]), p.rest[end:]
	return p.reach(depth)
}

func (p *literal) list(depth int) error {
	if depth == tensor.MaxRank {
		return fmt.Errorf("the lists are nested deeper than the limit of %d", tensor.MaxRank)
	}
	n := 0
	for more := true; !p.take("]"); more = p.take(",") {
		if !more {
			return p.expected("a comma or ]")
		}
		if err := p.value(depth + 1); err != nil {
			return err
		}
		n++
	}
	if p.sized[depth] && p.shape[depth] != n {
		return fmt.Errorf("the lists along axis %d differ in length: %d and %d", depth, p.shape[depth], n)
	}
	p.shape[depth], p.sized[depth] = n, true
	if n == 0 {
		return p.reach(depth + 1)
	}
	return nil
}

// reach notes that the nesting ends at a depth.
func (p *literal) reach(depth int) error {
	if p.rank >= 0 && p.rank != depth {
		return fmt.Errorf("the lists differ in depth: %d and %d", p.rank, depth)
	}
	p.rank = depth
	return nil
}

func (p *literal) skipSpace() { p.rest = strings.TrimSpace(p.rest) }

func (p *literal) take(mark string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, mark)
	return found
}

func (p *literal) expected(what string) error {
	if p.rest == "" {
		return fmt.Errorf("it ends early: expected %s", what)
	}
	return fmt.Errorf("found %.20q: expected %s", p.rest, what)
}
