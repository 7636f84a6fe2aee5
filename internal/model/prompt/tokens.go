package prompt

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/tokenizer"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// tokenizerDir returns the folder with the tokenizer of the text tower at path.
func tokenizerDir(path string) (string, error) {
	for _, name := range []string{"tokenizer.json", "vocab.json", "spiece.model"} {
		if dir := filepath.Dir(beside(path, name)); checkpoint.HasTokenizer(dir) {
			return dir, nil
		}
	}
	err := fmt.Errorf("%s has no tokenizer beside it: no tokenizer.json, no spiece.model, and no vocab.json with merges.txt", path)
	return "", hint.With(err, "save the processor with your model; for a model in the cache, run 'ortrun pull --force MODEL'")
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// tokenized is some texts as ids, with no padding yet.
type tokenized struct {
	ids     [][]int64
	pad     int64
	unknown []bool // for each text, whether the vocabulary lacks some of its characters
}

// tokenize refuses a text that has more tokens than the tower reads.
func (k kind) tokenize(dir string, texts []string) (t tokenized, err error) {
	encoder, err := tokenizer.Load(dir)
	if err != nil {
		return t, err
	}
	if k.isSigLIP {
		token, err := padToken(dir)
		if err != nil {
			return t, err
		}
		var known bool
		t.pad, known = encoder.ID(token)
		if !known {
			return t, fmt.Errorf("the tokenizer in %s has the pad_token %.40q, which is not in its vocabulary", dir, token)
		}
	}
	unknown, hasUnknown := encoder.ID("<unk>")
	for _, text := range texts {
		read := text
		if k.isSigLIP { // SigLIP 2's tokenizer.json leaves this to its caller
			read = cases.Lower(language.Und).String(text)
		}
		ids := encoder.Encode(read)
		if len(ids) > k.length {
			return t, fmt.Errorf("%w %.80q is too long: it has %d tokens, and the model reads %d", ErrPrompt, text, len(ids), k.length)
		}
		t.ids = append(t.ids, ids)
		t.unknown = append(t.unknown, hasUnknown && slices.Contains(ids, unknown))
	}
	return t, nil
}

// textInputs returns a text tower's inputs for some texts. If the tower fixes their number, the first is repeated.
func (k kind) textInputs(tower *onnx.Model, texts [][]int64, pad int64) (inputs []*tensor.Tensor, err error) {
	length := k.length
	if !k.isSigLIP {
		length = len(slices.MaxFunc(texts, func(a, b []int64) int { return len(a) - len(b) }))
	}
	rows := len(texts)
	if shape, _ := tower.Inputs()[0].Type.Sizes(); len(shape) == 2 {
		rows, length = max(rows, shape[0]), max(length, min(shape[1], k.length))
	}
	var ids, mask []int64
	for row := range rows {
		text := texts[row%len(texts)]
		padding := length - len(text)
		ids = slices.Concat(ids, text, slices.Repeat([]int64{pad}, padding))
		mask = append(mask, slices.Repeat([]int64{1}, length)...) // SigLIP sees its padding, and the others cannot
	}
	for i, input := range tower.Inputs() {
		dtype, _ := input.Type.Elem.DType()
		values := ids
		switch {
		case dtype != tensor.Int64 && dtype != tensor.Int32, i > 1:
			return nil, fmt.Errorf("the text tower in %s has an input that ortrun does not know, %s", tower.Path, input.Name)
		case input.Name == attentionMask:
			values = mask
		}
		array, _ := tensor.From(values, rows, length) // the shape fits
		inputs = append(inputs, array.Cast(dtype))
	}
	return inputs, nil
}
