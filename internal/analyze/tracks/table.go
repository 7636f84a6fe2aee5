package tracks

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/rivo/uniseg"

	"ortrun/internal/base/text"
)

// table cannot look ahead, so the columns of its tracks have fixed widths.
type table struct {
	stream
	source string // of the last row
}

// NewTable writes, for people, a row for each track when it ends, and then the totals.
func NewTable(w io.Writer) Output { return &table{stream: stream{bufio.NewWriter(w)}} }

const trackNameWidth = 16 // columns; a longer name pushes its own row out

func (t *table) event(e Event) {
	if e.Kind != End {
		return
	}
	track := e.Track
	if track.Source != t.source {
		if t.source != "" {
			fmt.Fprintln(t)
		}
		t.source = track.Source
		fmt.Fprintln(t, text.Printable(track.Source))
		fmt.Fprintf(t, "  track  %s  first (s)  last (s)  path (px)  best frame\n", pad("name", trackNameWidth))
	}
	fmt.Fprintf(t, "  %5d  %s  %9.2f  %8.2f  %9.0f  %10d%s\n",
		track.ID, pad(track.Name, trackNameWidth), track.FirstTime, track.LastTime, track.PathLength, track.Best.Index, describeCounts(track))
}

// describeCounts says what a track did at the lines and zones.
func describeCounts(track *Track) string {
	var parts []string
	for _, line := range track.Lines {
		if line.Forward > 0 {
			parts = append(parts, line.Name+" forward"+times(line.Forward))
		}
		if line.Backward > 0 {
			parts = append(parts, line.Name+" backward"+times(line.Backward))
		}
	}
	for _, zone := range track.Zones {
		parts = append(parts, fmt.Sprintf("%.1f s in %s", zone.Seconds, zone.Name))
	}
	if parts == nil {
		return ""
	}
	return "  " + text.Printable(strings.Join(parts, ", "))
}

func times(n int) string {
	if n == 1 {
		return ""
	}
	return fmt.Sprintf(" %d times", n)
}

func (t *table) finish(totals Totals) error {
	if totals.Tracks > 0 {
		fmt.Fprintln(t)
	}
	fmt.Fprintf(t, "%s in %s\n", text.Count(totals.Tracks, "track"), text.Count(totals.Frames, "frame"))
	if len(totals.Lines) > 0 {
		rows := [][2]string{{"line", "crossings  forward  backward"}}
		add := func(indent string, c Crossings) {
			rows = append(rows, [2]string{indent + c.Name, fmt.Sprintf("%9d  %7d  %8d", c.Crossings, c.Forward, c.Backward)})
		}
		for _, line := range totals.Lines {
			add("", line.Crossings)
			for _, class := range line.Classes {
				add("  ", class)
			}
		}
		t.section(rows)
	}
	if len(totals.Zones) > 0 {
		rows := [][2]string{{"zone", "entries  seconds inside  most at once"}}
		for _, zone := range totals.Zones {
			rows = append(rows, [2]string{zone.Name, fmt.Sprintf("%7d  %14.1f  %12d", zone.Entries, zone.Seconds, zone.MaxInside)})
			for _, class := range zone.Classes {
				rows = append(rows, [2]string{"  " + class.Name, fmt.Sprintf("%7d  %14.1f", class.Entries, class.Seconds)})
			}
		}
		t.section(rows)
	}
	return t.Flush()
}

// section writes rows of a name and its figures.
func (t *table) section(rows [][2]string) {
	width := 0
	for _, row := range rows {
		width = max(width, uniseg.StringWidth(text.Printable(row[0])))
	}
	fmt.Fprintln(t)
	for _, row := range rows {
		fmt.Fprintf(t, "%s  %s\n", pad(row[0], width), row[1])
	}
}

// pad makes a name printable, and at least so many columns wide.
func pad(name string, width int) string {
	name = text.Printable(name)
	return name + strings.Repeat(" ", max(width-uniseg.StringWidth(name), 0))
}
