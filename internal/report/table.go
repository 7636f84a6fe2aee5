package report

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

const maxNameWidth = 32 // columns; a longer name pushes its own row out

// Styles, as SGR parameters.
const (
	bold = "1"
	dim  = "2"
	red  = "31"
	cyan = "36"
)

// table cannot look ahead, so its columns have fixed widths, and a source,
// which may be of any length, has a line to itself.
type table struct {
	nameWidth int
	colour    bool
	started   bool
}

func newTable(names []string, colour bool) encoder {
	t := &table{nameWidth: len("name"), colour: colour}
	for _, name := range names {
		t.nameWidth = min(max(t.nameWidth, uniseg.StringWidth(text.Printable(name))), maxNameWidth)
	}
	return encoder{record: t.record}
}

func (t *table) paint(style, s string) string {
	if !t.colour {
		return s
	}
	return "\x1b[" + style + "m" + s + "\x1b[0m"
}

func (t *table) record(b *bytes.Buffer, rec *result.Record) error {
	if t.started {
		b.WriteByte('\n')
	}
	t.started = true
	fmt.Fprintf(b, "%s  %s\n", t.paint(bold, text.Printable(rec.Source)), t.summary(rec))

	var rows []row
	for _, label := range rec.Classes {
		rows = append(rows, row{label.Name, labelCells(label)})
	}
	for _, d := range rec.Detections {
		rows = append(rows, row{d.Name, detectionCells(d, isTracked(rec))})
	}
	if len(rows) > 0 {
		heads := rows[0].join(func(c cell) string { return c.head })
		fmt.Fprintf(b, "  %s\n", t.paint(dim, t.pad("name")+heads))
	}
	for _, r := range rows {
		values := r.join(func(c cell) string { return c.value })
		fmt.Fprintf(b, "  %s%s\n", t.paint(cyan, t.pad(text.Printable(r.name))), values)
	}
	return nil
}

func (t *table) summary(rec *result.Record) string {
	var parts []string
	if rec.Frame != nil {
		parts = append(parts, fmt.Sprintf("frame %d at %.2f s", rec.Frame.Index, rec.Frame.Time))
	}
	if rec.Error != "" {
		return t.paint(red, strings.Join(append(parts, "error: "+text.Printable(rec.Error)), ", "))
	}
	parts = append(parts, fmt.Sprintf("%dx%d", rec.Width, rec.Height))
	if len(rec.Detections) > 0 {
		parts = append(parts, text.Count(len(rec.Detections), "object"))
	} else if len(rec.Classes) == 0 {
		parts = append(parts, "nothing found")
	}
	return t.paint(dim, strings.Join(parts, ", "))
}

func (t *table) pad(name string) string {
	return name + strings.Repeat(" ", max(t.nameWidth-uniseg.StringWidth(name), 0))
}

type row struct {
	name  string
	cells []cell
}

type cell struct{ head, value string }

func (r row) join(part func(cell) string) string {
	var b strings.Builder
	for _, c := range r.cells {
		fmt.Fprintf(&b, " %*s", max(len(c.head)+1, 6), part(c))
	}
	return b.String()
}

func labelCells(l result.Label) []cell {
	return []cell{{"class", strconv.Itoa(l.Class)}, {"conf", fmt.Sprintf("%.3f", l.Confidence)}}
}

func detectionCells(d result.Detection, tracked bool) []cell {
	whole := func(head string, v float64) cell { return cell{head, strconv.Itoa(int(math.Round(v)))} }
	cells := labelCells(d.Label)
	if d.Corners != nil {
		r := d.Corners.Rotated()
		cells = append(cells, whole("cx", r.Centre.X), whole("cy", r.Centre.Y), whole("w", r.W), whole("h", r.H),
			whole("degrees", r.Angle*180/math.Pi))
	} else {
		cells = append(cells, whole("x1", d.Box.X1), whole("y1", d.Box.Y1), whole("x2", d.Box.X2), whole("y2", d.Box.Y2))
	}
	if d.Mask != nil {
		cells = append(cells, cell{"mask area", strconv.Itoa(d.Mask.Area)})
	}
	if d.Keypoints != nil {
		seen := 0
		for _, k := range d.Keypoints {
			if k.Visible >= 0.5 {
				seen++
			}
		}
		cells = append(cells, cell{"keypoints", fmt.Sprintf("%d/%d", seen, len(d.Keypoints))})
	}
	switch {
	case d.TrackID != 0:
		cells = append(cells, cell{"track", strconv.Itoa(d.TrackID)})
	case tracked:
		cells = append(cells, cell{"track", "-"})
	}
	return cells
}

func isTracked(rec *result.Record) bool {
	for _, d := range rec.Detections {
		if d.TrackID != 0 {
			return true
		}
	}
	return false
}
