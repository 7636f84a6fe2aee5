package report

import (
	"bytes"
	"encoding/csv"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

func csvHeader(task result.Task) string {
	shape := "x1,y1,x2,y2,track_id,"
	switch task {
	case result.Classify:
		shape = ""
	case result.OBB:
		shape = "x1,y1,x2,y2,x3,y3,x4,y4,track_id,"
	case result.Segment:
		shape += "mask_area,segments,"
	case result.Pose:
		shape += "keypoints,"
	}
	return "source,frame,time,width,height,name,class,confidence," + shape + "error"
}

// newCSV writes a row for each object or class, and one for a record with none.
func newCSV(task result.Task) encoder {
	columns := strings.Split(csvHeader(task), ",")
	return encoder{head: csvHeader(task) + "\n", record: func(b *bytes.Buffer, rec *result.Record) error {
		var rows [][]string
		for _, cells := range csvRows(rec) {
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

func csvRows(rec *result.Record) (rows []csvRow) {
	for _, label := range rec.Classes {
		rows = append(rows, labelRow(label))
	}
	for _, d := range rec.Detections {
		rows = append(rows, detectionRow(d))
	}
	if rows == nil {
		return []csvRow{{}}
	}
	return rows
}

func (r csvRow) setRecord(rec *result.Record) {
	r["source"], r["error"] = CSVText(rec.Source), CSVText(rec.Error)
	if rec.Frame != nil {
		r["frame"], r["time"] = strconv.Itoa(rec.Frame.Index), strconv.FormatFloat(rec.Frame.Time, 'f', 6, 64)
	}
	if rec.Width > 0 {
		r["width"], r["height"] = strconv.Itoa(rec.Width), strconv.Itoa(rec.Height)
	}
}

func labelRow(l result.Label) csvRow {
	return csvRow{"name": CSVText(l.Name), "class": strconv.Itoa(l.Class), "confidence": decimal(result.RoundScore(l.Confidence))}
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
