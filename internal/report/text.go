package report

import (
	"bytes"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
	"ortrun/internal/result/textorder"
)

// newText writes only what was read: a line for each row, with tabs between its cells.
// A form feed separates the pages, as in the output of pdftotext and Tesseract. A model
// that reads one line of each picture gives one line for each.
func newText(model Model) Encoder {
	started := false
	return Encoder{Record: func(b *bytes.Buffer, rec *result.Record) error {
		if started && model.Task != result.Text {
			b.WriteByte('\f')
		}
		started = true
		rows := textorder.Rows(rec)
		if rows == nil && model.Task == result.Text {
			b.WriteByte('\n')
		}
		for _, cells := range rows {
			for i, cell := range cells {
				cells[i] = text.Printable(cell)
			}
			b.WriteString(strings.Join(cells, "\t") + "\n")
		}
		return nil
	}}
}
