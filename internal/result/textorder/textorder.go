// Package textorder puts the lines of text on a page in the order in which a person reads them.
//
// It works in three steps. The page's own angle is found, and the lines are turned
// level. Bands of the page that hold columns of prose are cut along their gutters. All
// else is read row by row, which keeps the cells of a table or a receipt together.
//
// A line is a detection. Its corners, if it has them, say which way it runs: they are the
// text's bottom right, top right, top left and bottom left. Its text, if a second model
// has read it, tells prose from figures, and which way the script runs.
package textorder

import (
	"math"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A line is a detection as it lies on the level page, with x growing along the script.
type line struct {
	geom.Box
	found *result.Detection
}

func (l line) text() string { return textOf(l.found) }

func textOf(d *result.Detection) string {
	if d.Then == nil || d.Then.Text == nil {
		return ""
	}
	return d.Then.Text.Text
}

// Sorted returns the lines in reading order.
func Sorted(lines []result.Detection) []result.Detection {
	ordered := make([]result.Detection, 0, len(lines))
	for _, row := range layOut(lines) {
		for _, l := range row {
			ordered = append(ordered, *l.found)
		}
	}
	return ordered
}

// Rows returns what a record says: the cells of each row of text, in reading order.
// Pieces that lie as close as words do are one cell.
func Rows(rec *result.Record) (rows [][]string) {
	if rec.Text != nil {
		return [][]string{{rec.Text.Text}}
	}
	for _, row := range layOut(rec.Detections) {
		var cells []string
		end := math.Inf(-1) // of the last cell
		for _, l := range row {
			switch text := strings.TrimSpace(l.text()); {
			case text == "":
				continue
			case l.X1-end < l.Height():
				cells[len(cells)-1] += " " + text
			default:
				cells = append(cells, text)
			}
			end = l.X2
		}
		if cells != nil {
			rows = append(rows, cells)
		}
	}
	return rows
}

func layOut(found []result.Detection) [][]line {
	var all strings.Builder
	strokes := make([]stroke, len(found))
	for i := range found {
		strokes[i] = strokeOf(&found[i])
		all.WriteString(textOf(&found[i]))
	}
	angle, mirrored := pageAngle(strokes), runsRightToLeft(all.String())
	lines := make([]line, len(found))
	for i, s := range strokes {
		box := s.levelled(angle)
		if mirrored {
			box.X1, box.X2 = -box.X2, -box.X1
		}
		lines[i] = line{box, &found[i]}
	}
	return readRegion(lines)
}
