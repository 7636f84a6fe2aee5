package arrays

import (
	"cmp"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/usage"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// Stdout is the name of an output that goes to stdout.
const Stdout = "-"

// A Result is what a verb has made: one array, or the pieces of one.
type Result struct {
	Tensors  []*tensor.Tensor
	IsPieces bool
}

// FormatOf returns the extension that chooses an output's format. Pieces need a .npz.
func FormatOf(output string, isPieces bool) (string, error) {
	formats := []string{".npy", ".npz", ".pb"}
	if isPieces {
		formats = []string{".npz"}
	}
	format := cmp.Or(strings.ToLower(filepath.Ext(output)), formats[0])
	if !slices.Contains(formats, format) {
		return "", usage.Errorf("cannot write %s: expected a name that ends in %s", output, strings.Join(formats, " or "))
	}
	return format, nil
}

// names are those that numpy.savez gives.
func (r Result) names() (names []string) {
	for i := range r.Tensors {
		names = append(names, "arr_"+strconv.Itoa(i))
	}
	return names
}

// Write writes the result in a format from [FormatOf].
func (r Result) Write(w io.Writer, format string) error {
	switch format {
	case ".npz":
		return npy.WriteArchive(w, r.names(), r.Tensors)
	case ".npy":
		return npy.Write(w, r.Tensors[0])
	}
	data, err := onnx.NewTensor("", r.Tensors[0]).Marshal()
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// Show prints the result for people.
func (r Result) Show(w io.Writer) error {
	shown := make([]Shown, len(r.Tensors))
	for i, name := range r.names() {
		shown[i].Tensor = r.Tensors[i]
		if r.IsPieces {
			shown[i].Title = name
		}
	}
	return Show(w, shown, ShowLimit)
}
