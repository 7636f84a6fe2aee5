package tokenizer

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
)

// A frame holds the special tokens that go around the ids of a text.
type frame struct{ before, after []int64 }

type postProcessorSpec struct {
	Type string `json:"type"`

	First namedID `json:"cls"` // RobertaProcessing
	Last  namedID `json:"sep"`

	Template []struct { // TemplateProcessing
		Special *struct {
			Name string `json:"id"`
		} `json:"SpecialToken"` // nil stands for the text
	} `json:"single"`
	SpecialTokens map[string]struct {
		IDs []int64 `json:"ids"`
	} `json:"special_tokens"`
}

// A namedID is written as ["</s>", 2].
type namedID int64

func (n *namedID) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return unmarshalPair(decoder, new(string), (*int64)(n))
}

func (s *postProcessorSpec) build() (frame, error) {
	switch {
	case s == nil, s.Type == "ByteLevel": // which changes only offsets
		return frame{}, nil
	case s.Type == "RobertaProcessing":
		return frame{[]int64{int64(s.First)}, []int64{int64(s.Last)}}, nil
	case s.Type == "TemplateProcessing":
		return s.buildTemplate()
	}
	return frame{}, unsupported("the post-processor", s.Type)
}

func (s *postProcessorSpec) buildTemplate() (frame, error) {
	var f frame
	side := &f.before
	texts := 0
	for _, piece := range s.Template {
		if piece.Special == nil {
			side = &f.after
			texts++
			continue
		}
		token, ok := s.SpecialTokens[piece.Special.Name]
		if !ok {
			return frame{}, fmt.Errorf("the post-processor has no id for %q", piece.Special.Name)
		}
		*side = append(*side, token.IDs...)
	}
	if texts != 1 {
		return frame{}, errors.New("the post-processor's template does not have the text exactly once")
	}
	return f, nil
}
