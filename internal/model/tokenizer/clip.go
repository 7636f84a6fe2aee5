package tokenizer

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/text"
)

const clipWords = `<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+`

// readCLIP describes the tokenizer that transformers makes of vocab.json and merges.txt.
func readCLIP(dir string) (description, error) {
	var d description
	err := readJSON(filepath.Join(dir, "vocab.json"), &d.Model.Vocabulary)
	if errors.Is(err, fs.ErrNotExist) {
		return d, fmt.Errorf("%s has no tokenizer.json, vocab.json or spiece.model of SigLIP: %w", dir, fs.ErrNotExist)
	}
	if err != nil {
		return d, err
	}
	if err := readMerges(filepath.Join(dir, "merges.txt"), &d.Model.Merges); err != nil {
		return d, err
	}

	end := configToken{Content: "<|endoftext|>"}
	config := struct {
		Start   configToken `json:"bos_token"`
		End     configToken `json:"eos_token"`
		Unknown configToken `json:"unk_token"`
		Padding configToken `json:"pad_token"`
	}{configToken{Content: "<|startoftext|>"}, end, end, end}
	err = readJSON(filepath.Join(dir, "tokenizer_config.json"), &config)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return d, err
	}
	// OWL-ViT pads with "!", so transformers cuts that out of a text like any special token.
	for _, token := range []*configToken{&config.Start, &config.End, &config.Unknown, &config.Padding} {
		id, ok := d.Model.Vocabulary.ids[token.Content]
		if !ok {
			return d, fmt.Errorf("%s: vocab.json lacks the token %q, so it is not CLIP's vocabulary", dir, token.Content)
		}
		token.ID = id
		d.AddedTokens = append(d.AddedTokens, addedToken(*token))
	}

	d.Normalizer = &normalizerSpec{Type: "Sequence", Steps: []*normalizerSpec{
		{Type: "NFC"},
		{Type: "Replace", Pattern: patternSpec{Regex: `\s+`}, Content: " "},
		{Type: "Lowercase"},
	}}
	d.PreTokenizer = &splitterSpec{Type: "Sequence", Steps: []*splitterSpec{
		{Type: "Split", Pattern: patternSpec{Regex: clipWords}, Behavior: "Removed", Invert: true},
		{Type: "ByteLevel"},
	}}
	d.Model.Type = "BPE"
	d.Model.WordSuffix = "</w>"
	d.Model.UnknownToken = &config.Unknown.Content
	d.PostProcessor = &postProcessorSpec{Type: "RobertaProcessing", First: namedID(config.Start.ID), Last: namedID(config.End.ID)}
	return d, nil
}

func readMerges(path string, merges *mergeList) error {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return err
	}
	for i, line := range strings.Split(string(data), "\n") {
		pair := strings.Fields(line) // CLIP's tokens have no white space in them
		switch {
		case len(pair) == 0, strings.HasPrefix(line, "#version"):
		case len(pair) == 2:
			merges.add(pair[0], pair[1])
		default:
			return fmt.Errorf("%s: line %d is not two tokens with a space between them", path, i+1)
		}
	}
	return nil
}

// A configToken is a token in tokenizer_config.json, as a string or as an object.
type configToken addedToken

func (c *configToken) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch decoder.PeekKind() {
	case 'n':
		return decoder.SkipValue()
	case '"':
		return json.UnmarshalDecode(decoder, &c.Content)
	}
	return json.UnmarshalDecode(decoder, (*addedToken)(c))
}
