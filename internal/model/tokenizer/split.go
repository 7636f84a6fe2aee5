package tokenizer

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A splitter cuts a text that is not empty into words that are not empty.
type splitter func(string) []string

type splitterSpec struct {
	Type           string          `json:"type"`
	Steps          []*splitterSpec `json:"pretokenizers"`    // Sequence
	Pattern        patternSpec     `json:"pattern"`          // Split
	Behavior       string          `json:"behavior"`         // Split
	Invert         bool            `json:"invert"`           // Split
	UseRegex       *bool           `json:"use_regex"`        // ByteLevel; nil means true
	AddPrefixSpace bool            `json:"add_prefix_space"` // ByteLevel, and Metaspace in old files
	Replacement    string          `json:"replacement"`      // Metaspace
	PrependScheme  string          `json:"prepend_scheme"`   // Metaspace
	Split          *bool           `json:"split"`            // Metaspace; nil means true
}

func (s *splitterSpec) build() (splitter, error) {
	if s == nil {
		return func(text string) []string { return []string{text} }, nil
	}
	switch s.Type {
	case "Sequence":
		steps, err := buildAll(s.Steps, (*splitterSpec).build)
		return func(text string) []string { return splitInTurn(steps, text) }, err
	case "WhitespaceSplit":
		return strings.Fields, nil
	case "Split":
		return s.buildSplit()
	case "ByteLevel":
		return s.byteLevel, nil
	case "Metaspace":
		return s.buildMetaspace()
	}
	return nil, unsupported("the pre-tokenizer", s.Type)
}

func splitInTurn(steps []splitter, text string) []string {
	words := []string{text}
	for _, step := range steps {
		var finer []string
		for _, word := range words {
			finer = append(finer, step(word)...)
		}
		words = finer
	}
	return words
}

func (s *splitterSpec) buildSplit() (splitter, error) {
	pattern, err := s.Pattern.compile()
	switch {
	case err != nil:
		return nil, err
	case s.Behavior == "Removed" && s.Invert:
		return func(text string) []string { return pattern.FindAllString(text, -1) }, nil
	case s.Behavior == "MergedWithPrevious" && !s.Invert:
		return func(text string) []string { return splitAfter(pattern, text) }, nil
	case s.Invert:
		return nil, unsupported("an inverted Split with the behavior", s.Behavior)
	}
	return nil, unsupported("a Split with the behavior", s.Behavior)
}

func splitAfter(pattern *regexp.Regexp, text string) []string {
	var words []string
	start := 0
	for _, match := range pattern.FindAllStringIndex(text, -1) {
		words = append(words, text[start:match[1]])
		start = match[1]
	}
	return withoutEmpty(append(words, text[start:]))
}

func withoutEmpty(words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

// buildMetaspace starts each word with a mark, usually ▁, in place of the space before it.
func (s *splitterSpec) buildMetaspace() (splitter, error) {
	mark := s.Replacement
	if utf8.RuneCountInString(mark) != 1 {
		return nil, errors.New("the replacement of Metaspace is not one character")
	}
	if !slices.Contains([]string{"", "always", "never"}, s.PrependScheme) {
		return nil, unsupported("Metaspace with the prepend_scheme", s.PrependScheme)
	}
	return func(text string) []string {
		text = strings.ReplaceAll(text, " ", mark)
		if s.PrependScheme != "never" && !strings.HasPrefix(text, mark) {
			text = mark + text
		}
		if s.Split != nil && !*s.Split {
			return []string{text}
		}
		words := strings.Split(text, mark)
		for i := 1; i < len(words); i++ {
			words[i] = mark + words[i]
		}
		return withoutEmpty(words)
	}, nil
}

// byteLevel spells each word with one printable character for each of its bytes.
func (s *splitterSpec) byteLevel(text string) []string {
	if s.AddPrefixSpace && !strings.HasPrefix(text, " ") {
		text = " " + text
	}
	words := []string{text}
	if s.UseRegex == nil || *s.UseRegex {
		words = splitAsGPT2(text)
	}
	for i, word := range words {
		spelled := make([]rune, len(word))
		for j := range spelled {
			spelled[j] = byteCharacters[word[j]]
		}
		words[i] = string(spelled)
	}
	return words
}

// byteCharacters keeps the bytes that are visible in Latin-1, and numbers the others from 256.
var byteCharacters = func() (characters [256]rune) {
	next := rune(256)
	for b := range rune(256) {
		characters[b] = b
		if b == ' ' || !unicode.IsPrint(b) {
			characters[b] = next
			next++
		}
	}
	return characters
}()

// gpt2Word matches at the start of every text that is not empty.
var gpt2Word = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^` + spaces + `\p{L}\p{N}]+|[` + spaces + `]+)`)
})

func splitAsGPT2(text string) []string {
	var words []string
	for text != "" {
		word := gpt2Word().FindString(text)
		// A run of white space leaves its last character to the next word. GPT-2's
		// pattern says that with a lookahead, which Go does not have.
		last, size := utf8.DecodeLastRuneInString(word)
		if unicode.IsSpace(last) && size < len(word) && len(word) < len(text) {
			word = word[:len(word)-size]
		}
		words = append(words, word)
		text = text[len(word):]
	}
	return words
}
