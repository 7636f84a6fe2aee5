// Package tokenizer turns text into the token ids that Python's tokenizers library gives.
//
// It has the parts that the text towers of CLIP, OWL-ViT, SigLIP and SigLIP 2 use, and
// [Load] refuses a file that names any other. A text goes through these steps:
//
//  1. The added tokens, such as <|endoftext|>, are cut out of it (added.go).
//  2. The rest is normalised, for example to lower case (normalize.go, charsmap.go).
//  3. That is split into words (split.go).
//  4. A model turns each word into ids (bpe.go, unigram.go).
//  5. The special tokens are put around those ids (frame.go).
//
// SigLIP's spiece.model is read as transformers reads it (siglip.go), but for the spaces
// around a special token that a text spells out.
//
// Letters and digits are those of [unicode.Version], so a character that is newer
// may be split differently than in Python.
package tokenizer

import (
	"slices"
	"strings"
)

// A Tokenizer may be used by many goroutines at once.
type Tokenizer struct {
	rawTokens        addedTokens // found in the text as it was given
	normalize        normalizer
	normalizedTokens addedTokens // found in the normalised text
	split            splitter
	model            model
	frame            frame
	ids              map[string]int32
	addedIDs         map[string]int32
}

// A model appends the ids of one word.
type model interface {
	appendIDs(ids []int64, word string) []int64
}

// Encode returns the ids of text with the special tokens around them. It never
// pads or cuts them. Bytes that are not UTF-8 count as U+FFFD.
func (t *Tokenizer) Encode(text string) []int64 {
	ids := slices.Clone(t.frame.before)
	encodeWords := func(normalized string) {
		for _, word := range t.split(normalized) {
			ids = t.model.appendIDs(ids, word)
		}
	}
	addToken := func(id int32) { ids = append(ids, int64(id)) }
	t.rawTokens.cut(strings.ToValidUTF8(text, "\uFFFD"), addToken, func(raw string) {
		t.normalizedTokens.cut(t.normalize(raw), addToken, encodeWords)
	})
	return append(ids, t.frame.after...)
}

// ID returns the id of a token as the vocabulary spells it, such as "</s>".
func (t *Tokenizer) ID(token string) (int64, bool) {
	id, ok := t.addedIDs[token]
	if !ok {
		id, ok = t.ids[token]
	}
	return int64(id), ok
}
