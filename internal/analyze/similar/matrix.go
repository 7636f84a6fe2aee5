package similar

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/report"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// AddMatrix adds the rows of a .npy file. They are named by the list of sources
// that 'infer -o FILE.npy' writes beside it or, if there is none, by their numbers.
func (s *Set) AddMatrix(path string) error {
	rows, err := readRows(path)
	if err != nil {
		return err
	}
	list := report.SourcesOfMatrix(path)
	items, err := readSources(list)
	switch {
	case errors.Is(err, os.ErrNotExist):
		for row := range rows {
			items = append(items, Item{Source: result.EscapeSource(path), Row: &row})
		}
	case err != nil:
		return fmt.Errorf("%s: %w", list, err)
	case len(items) != len(rows):
		return fmt.Errorf("%s has %s, but %s lists %s", path, text.Count(len(rows), "row"), list, text.Count(len(items), "source"))
	}
	for i, row := range rows {
		if err := s.add(items[i], row); err != nil {
			return err
		}
	}
	return nil
}

func readRows(path string) (rows [][]float32, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	array, err := npy.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	matrix, err := array.Numbers()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	shape := matrix.Shape()
	if len(shape) == 1 {
		shape = []int{1, shape[0]}
	}
	if len(shape) != 2 || shape[0] > maxItems || shape[0] > matrix.Len() {
		return nil, fmt.Errorf("%s has the shape %s; expected a matrix with a row for each embedding", path, tensor.FormatShape(matrix.Shape()))
	}
	if matrix.DType() != tensor.Float32 {
		matrix = matrix.Cast(tensor.Float32)
	}
	values, err := tensor.Data[float32](matrix.Contiguous())
	if err != nil {
		return nil, err
	}
	for row := range shape[0] {
		rows = append(rows, values[row*shape[1]:][:shape[1]])
	}
	return rows, nil
}

func readSources(path string) (items []Item, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	for decoder := jsonread.NewDecoder(text.NewReader(file)); ; {
		var row report.RowSource
		err := json.UnmarshalDecode(decoder, &row)
		switch {
		case err == io.EOF: //nolint:errorlint // an EOF that is wrapped means that a line is cut off
			return items, nil
		case err != nil:
			return nil, fmt.Errorf("source %d: %w", len(items)+1, jsonread.Explain(err))
		case row.Source == "" || row.Box != nil && len(row.Box) != 4:
			return nil, fmt.Errorf(`source %d: expected a "source", and four numbers in any "box"`, len(items)+1)
		}
		item := Item{Source: row.Source, Frame: row.Frame, Detection: row.Detection, Name: row.Name, Confidence: row.Confidence}
		if b := row.Box; b != nil {
			item.Box = &Box{b[0], b[1], b[2], b[3]}
		}
		items = append(items, item)
	}
}
