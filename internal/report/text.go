package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
	"ortrun/internal/result/textorder"
)

// leastConfidence is PaddleOCR's: a reading below it is more likely wrong than right.
const leastConfidence = 0.5

func isIllegible(d result.Detection) bool {
	return d.Then != nil && d.Then.Text != nil && d.Then.Text.Text != "" && d.Then.Text.Confidence <= leastConfidence
}

// newText writes only what was read: a line for each row, with tabs between its cells.
// A form feed separates the pages, as in the output of pdftotext and Tesseract. A model
// that reads one line of each picture gives one line for each.
func newText(opts Options) Encoder {
	model, started := opts.Model, false
	return Encoder{Record: func(b *bytes.Buffer, rec *result.Record) error {
		if started && model.Task != result.Text {
			b.WriteByte('\f')
		}
		started = true
		legible := *rec
		legible.Detections = slices.DeleteFunc(slices.Clone(rec.Detections), isIllegible)
		if n := len(rec.Detections) - len(legible.Detections); n > 0 {
			opts.Warn(fmt.Sprintf("%s: left out %s that the model is not sure of; --format table shows all",
				rec.Name(), text.Count(n, "piece")+" of text"))
		}
		rows := textorder.Rows(&legible)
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
