package similar

import (
	"errors"
	"fmt"
	"io"
	"os"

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
		if err := s.Add(items[i], row); err != nil {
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
		line, err := decoder.ReadValue()
		if err == io.EOF { //nolint:errorlint // an EOF that is wrapped means that a line is cut off
			return items, nil
		}
		if err != nil {
			return nil, fmt.Errorf("source %d: %w", len(items)+1, jsonread.Explain(err))
		}
		item, err := parseSource(line)
		if err != nil {
			return nil, fmt.Errorf("source %d: %w", len(items)+1, err)
		}
		items = append(items, item)
	}
}

// parseSource reads a [report.RowSource], also as pandas writes it back.
func parseSource(line []byte) (Item, error) {
	var row struct {
		Source string `json:"source"`
		result.FrameKeys
		Detection  *jsonread.Whole `json:"detection"`
		Name       string          `json:"name"`
		Confidence *float64        `json:"confidence"`
		Box        []float64       `json:"box"`
		Embedder   string          `json:"embedder"`
	}
	if err := jsonread.UnmarshalData(line, &row); err != nil {
		return Item{}, err
	}
	if row.Source == "" || row.Box != nil && len(row.Box) != 4 {
		return Item{}, errors.New(`expected a "source", and four numbers in any "box"`)
	}
	frame := row.Place()
	item := Item{Source: row.Source, FrameKeys: frame.Keys(), Detection: (*int)(row.Detection), Name: row.Name, Confidence: row.Confidence}
	item.Embedder = row.Embedder
	if row.Box != nil {
		item.Box = &Box{row.Box[0], row.Box[1], row.Box[2], row.Box[3]}
	}
	return item, frame.CheckTime()
}
