package tokenizer

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
)

// maxFileSize is several times the 33 MiB of Gemma's tokenizer.json.
const maxFileSize = 256 << 20

// Load reads the tokenizer in dir from the files that transformers would: SigLIP's spiece.model,
// or else tokenizer.json, or else CLIP's vocab.json and merges.txt.
// If dir has none of them, the error is an [fs.ErrNotExist].
func Load(dir string) (*Tokenizer, error) {
	if t, err := loadSigLIP(dir); !errors.Is(err, fs.ErrNotExist) {
		return t, err
	}
	var d description
	path := filepath.Join(dir, "tokenizer.json")
	err := readJSON(path, &d)
	if errors.Is(err, fs.ErrNotExist) {
		path = dir
		d, err = readCLIP(dir)
	}
	if err != nil {
		return nil, err
	}
	t, err := d.build()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func readJSON(path string, value any) error {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return err
	}
	if err := jsonread.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// A description is the content of tokenizer.json. A step that is nil does nothing.
type description struct {
	AddedTokens   []addedToken       `json:"added_tokens"`
	Normalizer    *normalizerSpec    `json:"normalizer"`
	PreTokenizer  *splitterSpec      `json:"pre_tokenizer"`
	Model         modelSpec          `json:"model"`
	PostProcessor *postProcessorSpec `json:"post_processor"`
}

type modelSpec struct {
	Type         string     `json:"type"`
	Vocabulary   vocabulary `json:"vocab"`
	ByteFallback bool       `json:"byte_fallback"`

	UnknownID *int32 `json:"unk_id"` // only for Unigram; the rest is only for BPE

	Merges        mergeList `json:"merges"`
	UnknownToken  *string   `json:"unk_token"`
	FuseUnknown   bool      `json:"fuse_unk"`
	WordSuffix    string    `json:"end_of_word_suffix"`
	SubwordPrefix string    `json:"continuing_subword_prefix"`
	Dropout       float64   `json:"dropout"`
	IgnoreMerges  bool      `json:"ignore_merges"`
}

func (d *description) build() (t *Tokenizer, err error) {
	t = &Tokenizer{ids: d.Model.Vocabulary.ids, addedIDs: map[string]int32{}}
	t.model, err = d.Model.build()
	if err != nil {
		return nil, err
	}
	t.normalize, err = d.Normalizer.build()
	if err != nil {
		return nil, err
	}
	t.split, err = d.PreTokenizer.build()
	if err != nil {
		return nil, err
	}
	t.frame, err = d.PostProcessor.build()
	if err != nil {
		return nil, err
	}
	for _, token := range d.AddedTokens {
		if token.SingleWord {
			return nil, unsupported("an added token with", "single_word")
		}
		t.addedIDs[token.Content] = token.ID
		if token.Normalized {
			token.Content = t.normalize(token.Content)
			t.normalizedTokens.add(token)
		} else {
			t.rawTokens.add(token)
		}
	}
	return t, nil
}

// build tells the models of old files, which have no type, by their fields.
func (s *modelSpec) build() (model, error) {
	switch {
	case len(s.Vocabulary.ids) == 0:
		return nil, errors.New("the tokenizer has no vocabulary")
	case s.Type == "Unigram", s.Type == "" && s.Vocabulary.scores != nil:
		return newUnigram(s)
	case s.Type == "BPE", s.Type == "" && s.Merges.present:
		return newBPE(s)
	}
	return nil, unsupported("the model", s.Type)
}

func unsupported(kind, name string) error {
	return fmt.Errorf("the tokenizer uses %s %q, which ortrun does not support", kind, name)
}

// buildAll builds the steps of a Sequence.
func buildAll[Spec, Step any](specs []Spec, build func(Spec) (Step, error)) ([]Step, error) {
	steps := make([]Step, len(specs))
	for i, spec := range specs {
		step, err := build(spec)
		if err != nil {
			return nil, err
		}
		steps[i] = step
	}
	return steps, nil
}
