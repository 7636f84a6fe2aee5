package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// layout is how one task's answer appears in the table and in CSV.
type layout struct {
	tableRows func(*result.Record) []row
	columns   string // of CSV, between the record's own columns and "error"
	csvRows   func(*result.Record) []csvRow
}

const (
	labelColumns = "name,class,confidence"
	boxColumns   = labelColumns + ",x1,y1,x2,y2"
)

// layouts has an entry for every task.
var layouts = map[result.Task]layout{
	result.Detect:    {detectionRows, boxColumns + ",track_id", detectionsCSV},
	result.Segment:   {detectionRows, boxColumns + ",track_id,mask_area,segments", detectionsCSV},
	result.Pose:      {detectionRows, boxColumns + ",track_id,keypoints", detectionsCSV},
	result.OBB:       {detectionRows, boxColumns + ",x3,y3,x4,y4,track_id", detectionsCSV},
	result.Classify:  {classRows, labelColumns, classesCSV},
	result.Semantic:  {areaRows, "name,class,pixels,share", areasCSV},
	result.Depth:     {mapRows, "min,max,mean", mapCSV},
	result.Matte:     {mapRows, "min,max,mean", mapCSV},
	result.Image:     {pictureRows, "output_width,output_height", pictureCSV},
	result.Embed:     {embeddingRows, "embedding", embeddingCSV},
	result.Text:      {textRows, "text,confidence", textCSV},
	result.Landmarks: {landmarkRows, "keypoints", landmarksCSV},
	result.Values:    {valueRows, "values", valuesCSV},
}

func classRows(rec *result.Record) (rows []row) {
	for _, label := range rec.Classes {
		rows = append(rows, row{name: &label.Name, cells: labelCells(label)})
	}
	return rows
}

func classesCSV(rec *result.Record) (rows []csvRow) {
	for _, label := range rec.Classes {
		rows = append(rows, labelRow(label))
	}
	return rows
}

func areaRows(rec *result.Record) (rows []row) {
	for _, a := range rec.Areas {
		cells := []cell{{"class", strconv.Itoa(a.Class)}, {"share", fmt.Sprintf("%.3f", a.Share)}, {"   pixels", strconv.Itoa(a.Pixels)}}
		rows = append(rows, row{name: &a.Name, cells: cells})
	}
	return rows
}

func areasCSV(rec *result.Record) (rows []csvRow) {
	for _, a := range rec.Areas {
		rows = append(rows, csvRow{
			"name": CSVText(a.Name), "class": strconv.Itoa(a.Class), "pixels": strconv.Itoa(a.Pixels), "share": decimal(result.RoundScore(a.Share)),
		})
	}
	return rows
}

func mapRows(rec *result.Record) []row {
	value := func(head string, v float32) cell { return cell{fmt.Sprintf("%9s", head), fmt.Sprintf("%.4g", v)} }
	return []row{{cells: []cell{value("min", rec.Map.Min), value("max", rec.Map.Max), value("mean", rec.Map.Mean)}}}
}

func mapCSV(rec *result.Record) []csvRow {
	return []csvRow{{"min": decimal32(rec.Map.Min), "max": decimal32(rec.Map.Max), "mean": decimal32(rec.Map.Mean)}}
}

func pictureRows(rec *result.Record) []row {
	return []row{{cells: []cell{{"new width", strconv.Itoa(rec.Output.Width)}, {"new height", strconv.Itoa(rec.Output.Height)}}}}
}

func pictureCSV(rec *result.Record) []csvRow {
	return []csvRow{{"output_width": strconv.Itoa(rec.Output.Width), "output_height": strconv.Itoa(rec.Output.Height)}}
}

func embeddingRows(rec *result.Record) []row {
	const shown = 6
	var first []string
	squares := 0.0
	for i, v := range rec.Embedding {
		squares += float64(v) * float64(v)
		if i < shown {
			first = append(first, fmt.Sprintf("%.3f", v))
		}
	}
	if len(rec.Embedding) > shown {
		first = append(first, "...")
	}
	cells := []cell{{"values", strconv.Itoa(len(rec.Embedding))}, {"norm", fmt.Sprintf("%.4g", math.Sqrt(squares))}}
	return []row{{cells: cells, last: cell{"embedding", strings.Join(first, " ")}}}
}

func embeddingCSV(rec *result.Record) []csvRow {
	return []csvRow{{"embedding": floatList(rec.Embedding)}}
}

func valueRows(rec *result.Record) []row {
	return []row{{cells: []cell{{"count", strconv.Itoa(len(rec.Values))}}, last: cell{"values", rec.Brief()}}}
}

func valuesCSV(rec *result.Record) []csvRow { return []csvRow{{"values": floatList(rec.Values)}} }

func floatList(values []float32) string {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = decimal32(v)
	}
	return "[" + strings.Join(words, ",") + "]"
}

func textRows(rec *result.Record) []row {
	return []row{{cells: []cell{{"conf", fmt.Sprintf("%.3f", rec.Text.Confidence)}}, last: cell{"text", rec.Text.Text}}}
}

func textCSV(rec *result.Record) []csvRow {
	return []csvRow{{"text": CSVText(rec.Text.Text), "confidence": decimal(result.RoundScore(rec.Text.Confidence))}}
}

// landmarkRows shows the box that holds all the points.
func landmarkRows(rec *result.Record) []row {
	hull := geom.Box{X1: math.Inf(1), Y1: math.Inf(1), X2: math.Inf(-1), Y2: math.Inf(-1)}
	for _, k := range rec.Keypoints {
		hull = hull.Union(geom.Box{X1: k.X, Y1: k.Y, X2: k.X, Y2: k.Y})
	}
	return []row{{cells: append([]cell{keypointsCell(rec.Keypoints)}, boxCells(hull)...)}}
}

func landmarksCSV(rec *result.Record) []csvRow {
	return []csvRow{{"keypoints": csvList(triples(rec.Keypoints))}}
}
