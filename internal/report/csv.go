package report

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// thenPrefix starts the names of the columns of a second model's answer.
const thenPrefix = "then_"

func csvColumns(model Model) []string {
	columns := strings.Split("source,frame,time,width,height,"+layouts[cmp.Or(model.Task, result.Detect)].columns, ",")
	if model.ThenTask.HasBoxes() {
		columns = append(columns, thenPrefix+"count")
	}
	if model.ThenTask != "" {
		for column := range strings.SplitSeq(strings.Replace(layouts[model.ThenTask].columns, ",track_id", "", 1), ",") {
			columns = append(columns, thenPrefix+column)
		}
	}
	return append(columns, "error", "page")
}

// newCSV writes a row for each object, class or area, and one for any other record.
func newCSV(model Model) Encoder {
	columns := csvColumns(model)
	return Encoder{Head: strings.Join(columns, ",") + "\n", Record: func(b *bytes.Buffer, rec *result.Record) error {
		answers := csvRows(rec)
		for i, d := range rec.Detections {
			answers[i].setThen(d.Then)
		}
		var rows [][]string
		for _, cells := range answers {
			cells.setRecord(rec)
			row := make([]string, len(columns))
			for i, column := range columns {
				row[i] = cells[column]
			}
			rows = append(rows, row)
		}
		return csv.NewWriter(b).WriteAll(rows)
	}}
}

// csvRow holds cells by column.
type csvRow map[string]string

// csvRows returns at least one row.
func csvRows(rec *result.Record) (rows []csvRow) {
	if l, ok := layouts[rec.Kind()]; ok {
		rows = l.csvRows(rec)
	}
	if rows == nil {
		return []csvRow{{}}
	}
	return rows
}

// setThen adds the first row of a second model's answer: its best class or object.
func (r csvRow) setThen(then *result.Record) {
	if then == nil {
		return
	}
	for column, value := range csvRows(then)[0] {
		r[thenPrefix+column] = value
	}
	r[thenPrefix+"count"] = strconv.Itoa(len(then.Detections))
}

func (r csvRow) setRecord(rec *result.Record) {
	r["source"], r["error"] = CSVText(rec.Source), CSVText(rec.Error)
	if rec.Frame.IsPage() {
		r["page"] = strconv.Itoa(rec.Frame.Index)
	} else if rec.Frame != nil {
		r["frame"], r["time"] = strconv.Itoa(rec.Frame.Index), strconv.FormatFloat(rec.Frame.Time, 'f', 6, 64)
	}
	if rec.Width > 0 {
		r["width"], r["height"] = strconv.Itoa(rec.Width), strconv.Itoa(rec.Height)
	}
}

func labelRow(l result.Label) csvRow {
	return csvRow{"name": CSVText(l.Name), "class": strconv.Itoa(l.Class), "confidence": decimal(result.RoundScore(l.Confidence))}
}

func detectionsCSV(rec *result.Record) (rows []csvRow) {
	for _, d := range rec.Detections {
		rows = append(rows, detectionRow(d))
	}
	return rows
}

func detectionRow(d result.Detection) csvRow {
	r := labelRow(d.Label)
	corners := pixels(d.Box.X1, d.Box.Y1, d.Box.X2, d.Box.Y2)
	if d.Corners != nil {
		corners = flatten(d.Corners[:])
	}
	for i, v := range corners {
		r["xy"[i%2:i%2+1]+strconv.Itoa(i/2+1)] = decimal(v)
	}
	if d.TrackID != 0 {
		r["track_id"] = strconv.Itoa(d.TrackID)
	}
	if d.Mask != nil {
		r["mask_area"], r["segments"] = strconv.Itoa(d.Mask.Area), csvList(flatten(d.Mask.Outline))
	}
	r["keypoints"] = csvList(triples(d.Keypoints))
	return r
}

// CSVText keeps a spreadsheet from running s as a formula, and a terminal from
// obeying it.
func CSVText(s string) string {
	s = text.Printable(s)
	if start := strings.TrimSpace(s); len(start) > 1 && strings.ContainsAny(start[:1], "=+-@") {
		return "'" + s
	}
	return s
}

// csvList puts numbers in one cell, as a JSON array.
func csvList(numbers []float64) string {
	cells := make([]string, len(numbers))
	for i, v := range numbers {
		cells[i] = decimal(v)
	}
	return "[" + strings.Join(cells, ",") + "]"
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func decimal32(v float32) string { return strconv.FormatFloat(float64(v), 'f', -1, 32) }
