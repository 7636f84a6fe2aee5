package tokenizer

import (
	"encoding/binary"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A charsmap is SentencePiece's table of replacements, such as "ﬁ" by "fi". It is stored
// as the size of a trie, that trie as darts-clone's double array, and the replacements.
type charsmap struct {
	trie         []byte // units of four bytes
	replacements string // each ends with a zero byte
}

func parseCharsmap(data []byte) (charsmap, error) {
	damaged := errors.New("precompiled_charsmap is damaged")
	if len(data) < 4 {
		return charsmap{}, damaged
	}
	size := uint64(binary.LittleEndian.Uint32(data))
	data = data[4:]
	if size < 4 || size > uint64(len(data)) || !utf8.Valid(data[size:]) {
		return charsmap{}, damaged
	}
	return charsmap{data[:size], string(data[size:])}, nil
}

// A unit is a node of the trie. Its child for the byte b is at its own index ^ offset ^ b.
type unit uint32

func (u unit) label() uint32  { return uint32(u) & (1<<31 | 0xFF) }
func (u unit) hasValue() bool { return u>>8&1 == 1 }
func (u unit) value() int     { return int(u &^ (1 << 31)) }
func (u unit) offset() uint32 { return uint32(u>>10) << (u >> 9 & 1 * 8) }

// unit returns one that matches no byte for an index outside the trie.
func (c charsmap) unit(index uint32) unit {
	if uint64(index) >= uint64(len(c.trie)/4) {
		return 1<<32 - 1
	}
	return unit(binary.LittleEndian.Uint32(c.trie[4*index:]))
}

// matches yields the length of each start of key that has a replacement, and that replacement, shortest first.
func (c charsmap) matches(key string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		index := c.unit(0).offset()
		for i := range len(key) {
			index ^= uint32(key[i])
			node := c.unit(index)
			if key[i] == 0 || node.label() != uint32(key[i]) {
				return
			}
			index ^= node.offset()
			if !node.hasValue() {
				continue
			}
			start := c.unit(index).value()
			if start >= len(c.replacements) || !utf8.RuneStart(c.replacements[start]) {
				return
			}
			replacement, _, _ := strings.Cut(c.replacements[start:], "\x00")
			if !yield(i+1, replacement) {
				return
			}
		}
	}
}

// lookup returns the replacement for the shortest start of key that has one.
func (c charsmap) lookup(key string) (string, bool) {
	for _, replacement := range c.matches(key) {
		return replacement, true
	}
	return "", false
}

// replaceLongest normalises as SentencePiece itself does, by the longest match at each place.
func (c charsmap) replaceLongest(text string) string {
	var out strings.Builder
	for text != "" {
		character, length := utf8.DecodeRuneInString(text)
		next := string(character)
		for matched, replacement := range c.matches(text) {
			length, next = matched, replacement
		}
		out.WriteString(next)
		text = text[length:]
	}
	return out.String()
}

// normalize follows Python's tokenizers, not SentencePiece: a grapheme of under six
// bytes is replaced as a whole, and any other a character at a time.
func (c charsmap) normalize(text string) string {
	var out strings.Builder
	for graphemes := uniseg.NewGraphemes(text); graphemes.Next(); {
		grapheme := graphemes.Str()
		if replacement, ok := c.lookup(grapheme); ok && len(grapheme) < 6 {
			out.WriteString(replacement)
			continue
		}
		for _, character := range grapheme {
			replacement, ok := c.lookup(string(character))
			if !ok {
				replacement = string(character)
			}
			out.WriteString(replacement)
		}
	}
	return out.String()
}
