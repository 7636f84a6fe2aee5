package tokenizer

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

type normalizer func(string) string

type normalizerSpec struct {
	Type       string            `json:"type"`
	Steps      []*normalizerSpec `json:"normalizers"`          // Sequence
	Pattern    patternSpec       `json:"pattern"`              // Replace
	Content    string            `json:"content"`              // Replace
	StripLeft  bool              `json:"strip_left"`           // Strip
	StripRight bool              `json:"strip_right"`          // Strip
	Charsmap   []byte            `json:"precompiled_charsmap"` // Precompiled
}

func (s *normalizerSpec) build() (normalizer, error) {
	if s == nil {
		return func(text string) string { return text }, nil
	}
	switch s.Type {
	case "Sequence":
		steps, err := buildAll(s.Steps, (*normalizerSpec).build)
		return func(text string) string {
			for _, step := range steps {
				text = step(text)
			}
			return text
		}, err
	case "NFC":
		return norm.NFC.String, nil
	case "NFKC":
		return norm.NFKC.String, nil
	case "Lowercase":
		return lowercase, nil
	case "Strip":
		return s.strip, nil
	case "Replace":
		pattern, err := s.Pattern.compile()
		return func(text string) string { return pattern.ReplaceAllLiteralString(text, s.Content) }, err
	case "Precompiled":
		rules, err := parseCharsmap(s.Charsmap)
		return rules.normalize, err
	}
	return nil, unsupported("the normalizer", s.Type)
}

// lowercase maps each character on its own. Only İ becomes two.
func lowercase(text string) string {
	return strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307"))
}

func (s *normalizerSpec) strip(text string) string {
	if s.StripLeft {
		text = strings.TrimLeftFunc(text, unicode.IsSpace)
	}
	if s.StripRight {
		text = strings.TrimRightFunc(text, unicode.IsSpace)
	}
	return text
}
