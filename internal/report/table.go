package report

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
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

	briefVideos bool
	video       Tally // of the frames that are not shown, until their video ends
}

func newTable(opts Options) Encoder {
	t := &table{nameWidth: len("name"), colour: opts.Colour, briefVideos: opts.BriefVideos}
	for _, name := range opts.Model.Names {
		t.nameWidth = min(max(t.nameWidth, uniseg.StringWidth(text.Printable(name))), maxNameWidth)
	}
	return Encoder{Record: t.record, tail: t.endVideo}
}

func (t *table) paint(style, s string) string {
	if !t.colour {
		return s
	}
	return "\x1b[" + style + "m" + s + "\x1b[0m"
}

// heading returns the line that starts what is said of an input.
func (t *table) heading(source, summary string) string {
	line := t.paint(bold, text.Printable(source)) + "  " + summary + "\n"
	if t.started {
		return "\n" + line
	}
	t.started = true
	return line
}

// endVideo returns the line for the frames that were not shown, if there are any.
func (t *table) endVideo() string {
	video := t.video
	if video.last == nil {
		return ""
	}
	t.video = Tally{}
	summary := fmt.Sprintf("%dx%d, %s", video.last.Width, video.last.Height, text.Count(video.frames, "frame"))
	if found := video.Found(); found == nothing {
		summary += ", nothing found"
	} else if found != "" {
		summary += ", " + text.Printable(found)
	}
	return t.heading(video.last.Source, t.paint(dim, summary))
}

func (t *table) record(b *bytes.Buffer, rec *result.Record) error {
	if rec.Error != "" || !rec.Continues(t.video.last) {
		b.WriteString(t.endVideo())
	}
	if t.briefVideos && rec.Frame.InVideo() && rec.Error == "" {
		t.video.Add(rec)
		return nil
	}
	var rows []row
	if l, ok := layouts[rec.Kind()]; ok && rec.Error == "" {
		rows = l.tableRows(rec)
	}
	b.WriteString(t.heading(rec.Source, t.summary(rec, len(rows))))
	for i, r := range rows {
		var head, name string
		if r.name != nil {
			head = t.pad("name")
			name = t.paint(cyan, t.pad(text.Printable(*r.name)))
		}
		if i == 0 {
			fmt.Fprintf(b, "  %s\n", t.paint(dim, head+r.join(func(c cell) string { return c.head })))
		}
		fmt.Fprintf(b, "  %s%s\n", name, r.join(func(c cell) string { return c.value }))
	}
	return nil
}

func (t *table) summary(rec *result.Record, rows int) string {
	var parts []string
	if rec.Frame.IsPage() {
		parts = append(parts, fmt.Sprintf("page %d", rec.Frame.Index))
	} else if rec.Frame != nil {
		parts = append(parts, fmt.Sprintf("frame %d at %.2f s", rec.Frame.Index, rec.Frame.Time))
	}
	if rec.Error != "" {
		return t.paint(red, strings.Join(append(parts, "error: "+text.Printable(rec.Error)), ", "))
	}
	parts = append(parts, fmt.Sprintf("%dx%d", rec.Width, rec.Height))
	if len(rec.Detections) > 0 {
		parts = append(parts, text.Count(len(rec.Detections), "object"))
	} else if rows == 0 {
		parts = append(parts, "nothing found")
	}
	return t.paint(dim, strings.Join(parts, ", "))
}

func (t *table) pad(name string) string {
	return name + strings.Repeat(" ", max(t.nameWidth-uniseg.StringWidth(name), 0))
}

type row struct {
	name  *string // of the class; nil for a task with no classes
	cells []cell  // numbers, each set to the right of a column as wide as its head
	last  cell    // text of any length, if it has a head
}

type cell struct{ head, value string }

func (r row) join(part func(cell) string) string {
	var b strings.Builder
	for _, c := range r.cells {
		fmt.Fprintf(&b, " %*s", max(len(c.head)+1, 6), part(c))
	}
	if r.last.head != "" {
		b.WriteString("  " + text.Printable(part(r.last)))
	}
	return b.String()
}

func labelCells(l result.Label) []cell {
	return []cell{{"class", strconv.Itoa(l.Class)}, {"conf", fmt.Sprintf("%.3f", l.Confidence)}}
}

func detectionRows(rec *result.Record) (rows []row) {
	tracked := slices.ContainsFunc(rec.Detections, func(d result.Detection) bool { return d.TrackID != 0 })
	chained := slices.ContainsFunc(rec.Detections, func(d result.Detection) bool { return d.Then != nil })
	read := slices.ContainsFunc(rec.Detections, func(d result.Detection) bool { return d.Then != nil && d.Then.Text != nil })
	for _, d := range rec.Detections {
		r := row{name: &d.Name, cells: detectionCells(d, tracked)}
		switch {
		case d.Then != nil && d.Then.Text != nil:
			r.cells = append(r.cells, cell{"read conf", fmt.Sprintf("%.3f", d.Then.Text.Confidence)})
			r.last = cell{"then", d.Then.Brief()}
		case d.Then != nil:
			r.last = cell{"then", d.Then.Brief()}
		case read:
			r.cells = append(r.cells, cell{"read conf", "-"})
			r.last = cell{"then", "-"}
		case chained:
			r.last = cell{"then", "-"}
		}
		rows = append(rows, r)
	}
	return rows
}

func detectionCells(d result.Detection, tracked bool) []cell {
	cells := labelCells(d.Label)
	if d.Corners != nil {
		r := d.Corners.Rotated()
		cells = append(cells, wholeCell("cx", r.Centre.X), wholeCell("cy", r.Centre.Y), wholeCell("w", r.W), wholeCell("h", r.H),
			wholeCell("degrees", r.Angle*180/math.Pi))
	} else {
		cells = append(cells, boxCells(d.Box)...)
	}
	if d.Mask != nil {
		cells = append(cells, cell{"mask area", strconv.Itoa(d.Mask.Area)})
	}
	if d.Keypoints != nil {
		cells = append(cells, keypointsCell(d.Keypoints))
	}
	switch {
	case d.TrackID != 0:
		cells = append(cells, cell{"track", strconv.Itoa(d.TrackID)})
	case tracked:
		cells = append(cells, cell{"track", "-"})
	}
	return cells
}

func wholeCell(head string, v float64) cell { return cell{head, strconv.Itoa(int(math.Round(v)))} }

func boxCells(b geom.Box) []cell {
	return []cell{wholeCell("x1", b.X1), wholeCell("y1", b.Y1), wholeCell("x2", b.X2), wholeCell("y2", b.Y2)}
}

// keypointsCell says how many of the keypoints are visible.
func keypointsCell(keypoints []result.Keypoint) cell {
	seen := 0
	for _, k := range keypoints {
		if k.Visible >= 0.5 {
			seen++
		}
	}
	return cell{"keypoints", fmt.Sprintf("%d/%d", seen, len(keypoints))}
}
