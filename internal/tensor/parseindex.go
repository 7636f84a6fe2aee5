package tensor

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ParseIndex reads an index as it is written in Python: "[0, 4:, ::-2, ..., None]".
// The outer brackets may be left off. Any other term, such as a list or the name
// of a file, is handed to array.
func ParseIndex(text string, array func(term string) (*Tensor, error)) ([]Term, error) {
	text = strings.TrimSpace(text)
	parts, err := splitTerms(text)
	if len(parts) == 1 && strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		parts, err = splitTerms(text[1 : len(text)-1])
	}
	if err != nil {
		return nil, err
	}
	if len(parts) > 2*MaxRank+1 {
		return nil, fmt.Errorf("it has %d terms, more than a tensor can have axes", len(parts))
	}
	terms := make([]Term, len(parts))
	for i, part := range parts {
		terms[i], err = parseTerm(part, array)
		if err != nil {
			return nil, err
		}
	}
	return terms, nil
}

// splitTerms splits text at the commas outside brackets.
func splitTerms(text string) ([]string, error) {
	var parts []string
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '[':
			depth++
		case c == ']' && depth == 0:
			return nil, errors.New("its brackets do not pair up as in [0,1:]")
		case c == ']':
			depth--
		case c == ',' && depth == 0:
			parts, start = append(parts, strings.TrimSpace(text[start:i])), i+1
		}
	}
	if depth > 0 {
		return nil, errors.New("a [ is never closed")
	}
	last := strings.TrimSpace(text[start:])
	if last != "" || parts == nil {
		parts = append(parts, last)
	}
	return parts, nil
}

func parseTerm(text string, array func(string) (*Tensor, error)) (Term, error) {
	switch text {
	case "":
		return nil, errors.New("a term is missing: a whole axis is written as a colon")
	case "...":
		return Ellipsis{}, nil
	case "None", "newaxis", "np.newaxis":
		return NewAxis{}, nil
	}
	i, err := strconv.Atoi(text)
	if err == nil {
		return At(i), nil
	}
	// A colon may also be part of a name, as in masks.npz:person.
	numeric := strings.Trim(strings.ReplaceAll(text, "None", ""), "0123456789+-.: \t") == ""
	if numeric && strings.Contains(text, ":") {
		return parseSlice(text)
	}
	return array(text)
}

func parseSlice(text string) (Term, error) {
	bounds := [3]int{Omitted, Omitted, Omitted}
	for i, part := range strings.SplitN(text, ":", len(bounds)) {
		part = strings.TrimSpace(part)
		if part == "" || part == "None" {
			continue
		}
		n, err := strconv.Atoi(part) // clamps what is out of range, as a slice would
		if errors.Is(err, strconv.ErrSyntax) {
			return nil, fmt.Errorf("%q is not a slice: expected integers as in start:stop:step", text)
		}
		bounds[i] = max(n, Omitted+1)
	}
	return Slice{bounds[0], bounds[1], bounds[2]}, nil
}
