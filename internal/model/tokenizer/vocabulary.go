package tokenizer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A vocabulary is written as {"token": id} for BPE, and as [["token", score]] for Unigram.
type vocabulary struct {
	ids    map[string]int32
	scores []float64 // by id; nil for BPE
}

func (v *vocabulary) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		*v = vocabulary{}
		return json.UnmarshalDecode(decoder, &v.ids)
	}
	var entries []scoredToken
	if err := json.UnmarshalDecode(decoder, &entries); err != nil {
		return err
	}
	v.ids = make(map[string]int32, len(entries))
	v.scores = make([]float64, len(entries))
	for id, entry := range entries {
		v.ids[entry.token] = int32(id)
		v.scores[id] = entry.score
	}
	return nil
}

type scoredToken struct {
	token string
	score float64
}

func (s *scoredToken) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return unmarshalPair(decoder, &s.token, &s.score)
}

// unmarshalPair reads a list of exactly two values.
func unmarshalPair(decoder *jsontext.Decoder, first, second any) error {
	if err := expect(decoder, '['); err != nil {
		return err
	}
	if err := json.UnmarshalDecode(decoder, first); err != nil {
		return err
	}
	if err := json.UnmarshalDecode(decoder, second); err != nil {
		return err
	}
	return expect(decoder, ']')
}

func expect(decoder *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		return fmt.Errorf("expected %v", kind)
	}
	return err
}

// A mergeList holds the pairs of tokens that BPE joins, best first. Gemma has
// 580,000 of them, so they share one buffer.
type mergeList struct {
	present bool
	text    []byte  // the left and the right token of each merge
	ends    []int32 // where each of those ends in text
}

func (m *mergeList) add(left, right string) {
	for _, token := range []string{left, right} {
		m.text = append(m.text, token...)
		m.ends = append(m.ends, int32(len(m.text)))
	}
}

// UnmarshalJSONFrom reads merges that are written as ["a", "b"] or, in older files, as "a b".
func (m *mergeList) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*m = mergeList{present: true}
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		read := m.readPair
		if decoder.PeekKind() == '"' {
			read = m.readSpaced
		}
		if err := read(decoder); err != nil {
			return err
		}
	}
	return expect(decoder, ']')
}

func (m *mergeList) readPair(decoder *jsontext.Decoder) error {
	if err := expect(decoder, '['); err != nil {
		return err
	}
	for range 2 {
		quoted, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		m.text, err = jsontext.AppendUnquote(m.text, quoted)
		if err != nil {
			return errors.New("expected a token")
		}
		m.ends = append(m.ends, int32(len(m.text)))
	}
	return expect(decoder, ']')
}

func (m *mergeList) readSpaced(decoder *jsontext.Decoder) error {
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	left, right, ok := strings.Cut(token.String(), " ")
	if !ok {
		return errors.New("expected two tokens with a space between them")
	}
	m.add(left, right)
	return nil
}

// byteTokens spells text as the tokens <0x41>, or returns nil if ids lacks one of them.
func byteTokens(ids map[string]int32, text string) []string {
	tokens := make([]string, len(text))
	for i := range tokens {
		tokens[i] = fmt.Sprintf("<0x%02X>", text[i])
		if _, ok := ids[tokens[i]]; !ok {
			return nil
		}
	}
	return tokens
}
