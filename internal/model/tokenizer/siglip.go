package tokenizer

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
	"google.golang.org/protobuf/encoding/protowire"
)

// loadSigLIP follows the SiglipTokenizer of transformers, which saves only spiece.model and reads only that.
// The tokenizer.json on the hub is not quite the same: it keeps the slash of "tv/monitor", for example.
// The error is an [fs.ErrNotExist] if dir has no spiece.model, or has it for another kind of tokenizer.
func loadSigLIP(dir string) (*Tokenizer, error) {
	file, err := os.Open(filepath.Join(dir, "spiece.model"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var config struct {
		Class string               `json:"tokenizer_class"`
		Added map[int32]addedToken `json:"added_tokens_decoder"`
	}
	if err := readJSON(filepath.Join(dir, "tokenizer_config.json"), &config); err != nil {
		return nil, err
	}
	if config.Class != "SiglipTokenizer" {
		return nil, fs.ErrNotExist
	}
	data, err := io.ReadAll(io.LimitReader(file, maxPiecesSize))
	if err != nil {
		return nil, err
	}
	t, err := newSigLIP(data, config.Added)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return t, nil
}

// maxPiecesSize is several times the 4 MiB of the multilingual SigLIP's spiece.model.
const maxPiecesSize = 16 << 20

// newSigLIP makes a tokenizer of the content of spiece.model.
func newSigLIP(data []byte, added map[int32]addedToken) (*Tokenizer, error) {
	pieces, rules, err := parsePieces(data)
	if err != nil {
		return nil, err
	}
	end, hasEnd := pieces.Vocabulary.ids["</s>"]
	unknown, hasUnknown := pieces.Vocabulary.ids["<unk>"]
	if !hasEnd || !hasUnknown {
		return nil, errors.New("it lacks the token </s> or <unk>, so it is not SigLIP's vocabulary")
	}
	pieces.UnknownID = &unknown
	d := description{Model: pieces, PreTokenizer: &splitterSpec{Type: "Metaspace", Replacement: "▁"}}
	for id, token := range added {
		token.ID = id
		d.AddedTokens = append(d.AddedTokens, token)
	}
	t, err := d.build()
	if err != nil {
		return nil, err
	}
	t.frame.after = []int64{int64(end)}
	t.normalize = func(text string) string {
		text = rules.replaceLongest(canonical(text))
		words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' })
		return strings.Join(words, " ")
	}
	return t, nil
}

// canonical returns a text as SigLIP was trained on them: in lower case, with plain spaces and none of ASCII's punctuation.
func canonical(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r < utf8.RuneSelf && (unicode.IsPunct(r) || unicode.IsSymbol(r)):
			return -1
		case unicode.IsSpace(r), r == '▁', '\x1c' <= r && r <= '\x1f': // the last four are spaces to Python
			return ' '
		}
		return r
	}, cases.Lower(language.Und).String(text))
}

// The numbers of fields and values in SentencePiece's sentencepiece_model.proto.
const (
	modelPieces, modelTrainer, modelNormalizer = 1, 2, 3
	pieceText, pieceScore                      = 1, 2
	trainerType, trainerByteFallback           = 3, 35
	normalizerCharsmap                         = 2

	unigramType = 1
)

// parsePieces parses the content of spiece.model.
func parsePieces(data []byte) (modelSpec, charsmap, error) {
	var r protoReader
	var rules []byte
	m := modelSpec{Type: "Unigram", Vocabulary: vocabulary{ids: map[string]int32{}}}
	tokens := &m.Vocabulary
	for _, field := range r.fields(data) {
		switch field.number {
		case modelPieces:
			piece := r.fields(field.bytes)
			score := math.Float32frombits(uint32(lastField(piece, pieceScore).value))
			tokens.ids[string(lastField(piece, pieceText).bytes)] = int32(len(tokens.scores))
			tokens.scores = append(tokens.scores, float64(score))
		case modelTrainer:
			trainer := r.fields(field.bytes)
			if lastField(trainer, trainerType).value > unigramType {
				return m, charsmap{}, errors.New("its model is not a Unigram, as SigLIP's is")
			}
			m.ByteFallback = lastField(trainer, trainerByteFallback).value != 0
		case modelNormalizer:
			rules = lastField(r.fields(field.bytes), normalizerCharsmap).bytes
		}
	}
	parsed, err := parseCharsmap(rules) // it comes last, so a file that was cut off lacks it
	if r.damaged || err != nil {
		return m, charsmap{}, errors.New("it is damaged, or is not a SentencePiece model")
	}
	return m, parsed, nil
}

// A protoField has bytes or a value, by its type.
type protoField struct {
	number protowire.Number
	bytes  []byte
	value  uint64
}

// protoReader remembers whether any message was damaged.
type protoReader struct{ damaged bool }

func (r *protoReader) fields(message []byte) (fields []protoField) {
	for len(message) > 0 {
		number, kind, length := protowire.ConsumeField(message)
		if length < 0 {
			r.damaged = true
			return nil
		}
		// ConsumeField has checked what follows.
		_, _, tagLength := protowire.ConsumeTag(message)
		content := message[tagLength:length]
		field := protoField{number: number}
		switch kind {
		case protowire.BytesType:
			field.bytes, _ = protowire.ConsumeBytes(content)
		case protowire.VarintType:
			field.value, _ = protowire.ConsumeVarint(content)
		case protowire.Fixed32Type:
			bits, _ := protowire.ConsumeFixed32(content)
			field.value = uint64(bits)
		}
		fields = append(fields, field)
		message = message[length:]
	}
	return fields
}

// lastField returns the field of that number which counts, or an empty one.
func lastField(fields []protoField, number protowire.Number) (last protoField) {
	for _, field := range fields {
		if field.number == number {
			last = field
		}
	}
	return last
}
