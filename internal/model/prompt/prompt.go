// Package prompt makes classes of words, for models that read both pictures and text: CLIP, SigLIP and OWL.
//
// Such a model has two towers. [Model.Embed] runs the one for text, which turns each prompt into a
// unit vector. [Model.Scoring] is the one for pictures, with those vectors as a second input. To the
// rest of ortrun it is then a classifier or a detector like any other. Its graph is the same for all
// prompts, so one session and one entry in the graph cache serve them all.
//
// The towers come from a checkpoint (checkpoint.go), from one ONNX file with both (joint.go), or
// from two ONNX files (split.go).
package prompt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"ortrun/internal/base/text"
)

// Limits on what the user gives.
const (
	MaxPrompts  = 100_000
	maxLength   = 4096 // bytes of one text
	maxFileSize = 16 << 20
)

// DefaultTemplate is the sentence in which a classifier reads each prompt, as in the pipeline of transformers.
const DefaultTemplate = "This is a photo of {}."

// placeholder stands for the prompt in a template.
const placeholder = "{}"

// ErrPrompt is in the chain of the error for a prompt that cannot be used, where the model is not at fault.
var ErrPrompt = errors.New("the prompt")

// Set is the classes that the user asks for.
type Set struct {
	Prompts  []string
	Template string // "" for the model's own
}

// Check finds what is wrong whatever the model.
func (s Set) Check() error {
	if s.Template != "" && !strings.Contains(s.Template, placeholder) {
		return fmt.Errorf("%w template %.80q has no {} to stand for each prompt", ErrPrompt, s.Template)
	}
	if len(s.Prompts) > MaxPrompts {
		return fmt.Errorf("%ws are too many: found %d, and the limit is %d", ErrPrompt, len(s.Prompts), MaxPrompts)
	}
	seen := map[string]bool{}
	for _, prompt := range s.Prompts {
		if err := checkText(prompt); err != nil {
			return err
		}
		if seen[prompt] {
			return fmt.Errorf("%w %.80q is given twice", ErrPrompt, prompt)
		}
		seen[prompt] = true
	}
	return nil
}

func checkText(s string) error {
	switch {
	case strings.TrimSpace(s) == "":
		return fmt.Errorf("%w is empty", ErrPrompt)
	case len(s) > maxLength:
		return fmt.Errorf("%w %.40q... is too long: it has %d bytes", ErrPrompt, s, len(s))
	case !utf8.ValidString(s):
		return fmt.Errorf("%w %.80q is not UTF-8", ErrPrompt, s)
	}
	return nil
}

// Texts returns each prompt in its template, as the model reads it.
func (m *Model) Texts(s Set) []string {
	template := cmp.Or(s.Template, m.kind.template)
	texts := slices.Clone(s.Prompts)
	for i, prompt := range texts {
		texts[i] = strings.ReplaceAll(template, placeholder, prompt)
	}
	return texts
}

// ReadFile reads a file with one prompt on each line. Empty lines are left out.
func ReadFile(path string) (prompts []string, err error) {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	isLineEnd := func(r rune) bool { return r == '\n' || r == '\r' }
	for line := range strings.FieldsFuncSeq(string(data), isLineEnd) {
		line = strings.TrimSpace(line)
		if line != "" {
			prompts = append(prompts, line)
		}
	}
	if prompts == nil {
		return nil, fmt.Errorf("%s has no prompts; expected one on each line", path)
	}
	return prompts, nil
}
