package report

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/replace"
	"ortrun/internal/result"
	"ortrun/internal/tensor/npy"
)

// A job that is to give a matrix writes JSON Lines like any other, so that it can be
// resumed, and its failures retried. The matrix is made of those records at the end.

// RecordsOfMatrix returns the file that holds the records while the job runs.
func RecordsOfMatrix(matrix string) string { return atomicfile.FitPath(matrix + ".partial.jsonl") }

// SourcesOfMatrix returns the file that says where each row of a matrix comes from.
func SourcesOfMatrix(matrix string) string {
	return atomicfile.FitPath(strings.TrimSuffix(matrix, filepath.Ext(matrix)) + ".sources.jsonl")
}

// IsSources tells such a file.
var IsSources = replace.StartingWith(`\{"source":".*\}\n`)

// IsMatrix tells a matrix of embeddings, by a list of sources with a line for each row.
func IsMatrix(path string) bool {
	sources, err := os.ReadFile(SourcesOfMatrix(path))
	if err != nil || len(sources) > 0 && !IsSources(SourcesOfMatrix(path)) {
		return false
	}
	rows := bytes.Count(sources, []byte("\n"))
	return replace.StartingWith(fmt.Sprintf(`(?s:.)NUMPY(?s:.{3,4})\{'descr': '<f4', 'fortran_order': False, 'shape': \(%d, \d+\)`, rows))(path)
}

// RowSource is a line of that file.
type RowSource struct {
	Source string `json:"source"`
	result.FrameKeys
	// These are of a row that a second model made of one object.
	Detection  *int      `json:"detection,omitzero"` // its place in the record
	Name       string    `json:"name,omitzero"`
	Confidence *float64  `json:"confidence,omitzero"`
	Box        []float64 `json:"box,omitzero"` // x1, y1, x2, y2

	Embedder string `json:"embedder,omitzero"`
}

// WriteMatrix makes the matrix, and the list of its sources, of the file of records.
func WriteMatrix(matrix, records string) error {
	in, err := os.Open(records)
	if err != nil {
		return err
	}
	defer in.Close()
	return atomicfile.Make(matrix, func(temp string) error {
		file, err := os.Create(temp)
		if err != nil {
			return err
		}
		// A kill between the two renames must not leave the new sources beside the old rows.
		emptyOld := atomicfile.Options{BeforeRename: func(string) error { return empty(matrix) }}
		err = emptyOld.Write(SourcesOfMatrix(matrix), func(sources io.Writer) error {
			m := matrixWriter{values: bufio.NewWriter(file), sources: sources}
			return m.fill(file, in)
		})
		return errors.Join(err, file.Close())
	})
}

// empty cuts a file to nothing, if there is one. It stays, to pass on its permissions.
func empty(path string) error {
	if _, err := os.Stat(path); err != nil {
		return nil
	}
	return atomicfile.WriteBytes(path, nil)
}

type matrixWriter struct {
	values        *bufio.Writer
	sources       io.Writer
	rows, columns int
}

func (m *matrixWriter) fill(file *os.File, records io.Reader) error {
	_, _ = m.values.Write(npy.MatrixHeader(0, 0)) // Flush returns the first error
	for rec, err := range result.ReadRecords(records) {
		if err == nil {
			err = m.addRecord(rec)
		}
		if err != nil {
			return err
		}
	}
	if err := m.values.Flush(); err != nil {
		return err
	}
	_, err := file.WriteAt(npy.MatrixHeader(m.rows, m.columns), 0)
	return err
}

func (m *matrixWriter) addRecord(rec *result.Record) error {
	from := RowSource{Source: result.EscapeSource(rec.Source), FrameKeys: rec.Frame.Keys()}
	if rec.Embedding != nil {
		return m.addRow(rec, from)
	}
	for i, d := range rec.Detections {
		if d.Then == nil || d.Then.Embedding == nil {
			continue
		}
		from.Detection = &i
		from.Name = d.Name
		from.Confidence = &d.Confidence
		from.Box = pixels(d.Box.X1, d.Box.Y1, d.Box.X2, d.Box.Y2)
		if err := m.addRow(d.Then, from); err != nil {
			return err
		}
	}
	return nil
}

func (m *matrixWriter) addRow(answer *result.Record, from RowSource) error {
	values := answer.Embedding
	from.Embedder = answer.Embedder
	if m.rows > 0 && len(values) != m.columns {
		return fmt.Errorf("cannot make a matrix: the embedding of %s has %d values, and those before it have %d", from.Source, len(values), m.columns)
	}
	m.rows++
	m.columns = len(values)
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	var line bytes.Buffer
	writeJSON(&line, text)
	line.WriteByte('\n')
	if _, err := line.WriteTo(m.sources); err != nil {
		return err
	}
	return binary.Write(m.values, binary.LittleEndian, values)
}
