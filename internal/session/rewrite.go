package session

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"ortrun/internal/onnx"
)

// A Rewrite changes a model before it is loaded. Making it means reading and copying
// every weight, so it is made only when the cache does not hold its result.
type Rewrite struct {
	// Key holds all that the result depends on, apart from the model and this program.
	Key string

	// Apply returns the model to load, whole in memory. It may use our custom operators,
	// and may have further inputs after those of the original. The note is kept with
	// it, for [Session.RewriteNote].
	Apply func() (rewritten *onnx.Model, note string, err error)
}

// What is known of a rewritten model is in its metadata, which the cache keeps too.
const (
	noteKey   = "ortrun_rewrite_note"
	inputsKey = "ortrun_rewrite_inputs" // the names of the added inputs, one on each line
)

// apply returns the rewritten model for an original with so many inputs.
func (r *Rewrite) apply(inputs int) (*onnx.Model, error) {
	m, note, err := r.Apply()
	if err != nil {
		return nil, err
	}
	var added strings.Builder
	for _, input := range m.Inputs()[inputs:] {
		added.WriteString(input.Name + "\n")
	}
	m.SetMeta(noteKey, note)
	m.SetMeta(inputsKey, added.String())
	return m, nil
}

// cacheKey identifies the rewrite. Any other build of ortrun may rewrite differently or
// have other kernels, so the program's own file stands in for a version number.
func (r *Rewrite) cacheKey() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	return fmt.Sprintln(r.Key, program.Size(), program.ModTime().UnixNano()), nil
}

// readRewrite takes back from a loaded session what apply put into its model.
func (s *Session) readRewrite() error {
	metadata, err := s.binding.GetModelMetadata()
	if err != nil {
		return err
	}
	defer free(metadata)
	note, _, noteErr := metadata.LookupCustomMetadataMap(noteKey)
	inputs, _, inputsErr := metadata.LookupCustomMetadataMap(inputsKey)
	s.note = note
	for line := range strings.Lines(inputs) {
		s.inputs = append(s.inputs, &onnx.ValueInfo{Name: strings.TrimSuffix(line, "\n")})
	}
	return errors.Join(noteErr, inputsErr)
}

// RewriteNote returns the note of [Options.Rewrite], also if the model came from the cache.
func (s *Session) RewriteNote() string { return s.note }
