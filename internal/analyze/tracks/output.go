package tracks

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"ortrun/internal/report"
	"ortrun/internal/result"
)

// An Output is one of the forms in which a [Job] reports. Each writes as it goes
// and keeps no track. Write errors surface in flush and finish.
type Output interface {
	// frame comes before the events of its record.
	frame(rec *result.Record, zones []occupancy)
	event(Event)
	flush() error
	finish(Totals) error
}

// stream is what the outputs have in common.
type stream struct{ *bufio.Writer }

func (stream) frame(*result.Record, []occupancy) {}
func (s stream) flush() error                    { return s.Flush() }
func (s stream) finish(Totals) error             { return s.Flush() }

// writeJSON writes a value and a newline.
func writeJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// writeCSV writes a row.
func (s stream) writeCSV(cells ...string) {
	_ = csv.NewWriter(s.Writer).Write(cells) // it writes straight into s, which keeps the error
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

type eventOutput struct {
	stream
	err error
}

// NewEvents writes each [Event] as a line of JSON when it happens.
func NewEvents(w io.Writer) Output { return &eventOutput{stream: stream{bufio.NewWriter(w)}} }

func (o *eventOutput) event(e Event) { o.err = cmp.Or(o.err, writeJSON(o, e)) }
func (o *eventOutput) flush() error  { return cmp.Or(o.err, o.Flush()) }

type jsonOutput struct {
	stream
	tracks int
	err    error
}

// NewJSON writes one object: "tracks", and then the keys of [Totals].
func NewJSON(w io.Writer) Output {
	o := &jsonOutput{stream: stream{bufio.NewWriterSize(w, 1<<20)}}
	fmt.Fprint(o, "{\n  \"tracks\": [")
	return o
}

func (o *jsonOutput) event(e Event) {
	if e.Kind != End {
		return
	}
	if o.tracks > 0 {
		fmt.Fprint(o, ",")
	}
	o.tracks++
	var line strings.Builder
	o.err = cmp.Or(o.err, writeJSON(&line, e.Track))
	fmt.Fprint(o, "\n    ", strings.TrimSpace(line.String()))
}

// flush holds back what fits in the buffer: half an object is of use to nobody.
func (o *jsonOutput) flush() error {
	_, err := o.Write(nil)
	return cmp.Or(o.err, err)
}

func (o *jsonOutput) finish(totals Totals) error {
	var rest strings.Builder
	encoder := json.NewEncoder(&rest)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(totals); err != nil {
		return err
	}
	fmt.Fprint(o, "\n  ],", strings.TrimPrefix(rest.String(), "{"))
	return o.Flush()
}

type csvOutput struct {
	stream
	opts Options
}

// NewCSV writes a row for each track when it ends.
func NewCSV(w io.Writer, opts Options) Output {
	o := csvOutput{stream{bufio.NewWriter(w)}, opts}
	header := strings.Fields("source track_id name class sightings first_frame last_frame first_time last_time path_length best_frame best_confidence crop")
	for _, line := range opts.Lines {
		header = append(header, report.CSVText(line.Name+"_forward"), report.CSVText(line.Name+"_backward"))
	}
	for _, zone := range opts.Zones {
		header = append(header, report.CSVText(zone.Name+"_entries"), report.CSVText(zone.Name+"_seconds"))
	}
	o.writeCSV(header...)
	return o
}

func (o csvOutput) event(e Event) {
	if e.Kind != End {
		return
	}
	t, whole := e.Track, strconv.Itoa
	row := []string{
		report.CSVText(t.Source), whole(t.ID), report.CSVText(t.Name), whole(t.Class), whole(t.Sightings),
		whole(t.FirstFrame), whole(t.LastFrame), decimal(t.FirstTime), decimal(t.LastTime), decimal(t.PathLength),
		whole(t.Best.Index), decimal(t.Best.Confidence), report.CSVText(t.CropFile),
	}
	for _, line := range o.opts.Lines {
		var counts Crossings
		for _, crossed := range t.Lines {
			if crossed.Name == line.Name {
				counts = crossed
			}
		}
		row = append(row, whole(counts.Forward), whole(counts.Backward))
	}
	for _, zone := range o.opts.Zones {
		var counts Visits
		for _, visits := range t.Zones {
			if visits.Name == zone.Name {
				counts = visits
			}
		}
		row = append(row, whole(counts.Entries), decimal(counts.Seconds))
	}
	o.writeCSV(row...)
}
