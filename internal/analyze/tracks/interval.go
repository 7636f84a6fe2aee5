package tracks

import (
	"bufio"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"ortrun/internal/report"
	"ortrun/internal/result"
)

// settleTime is how long an interval's rows are held back, in seconds of video. A
// crossing is known only once the object is clear of the line, but it belongs to
// the moment when the object passed it. One that takes longer than this to be
// known is counted in the earliest interval that is still open.
const settleTime = 10

type intervalOutput struct {
	stream
	opts    Options
	length  float64 // seconds
	byClass bool

	source    string
	lastFrame int
	open      []*interval // by rising start; an interval with no frame is left out
}

type interval struct {
	number float64 // its start, in lengths
	Totals
}

// NewIntervals writes CSV with a row for each line and zone in each interval of a
// video's time. With byClass, there is a row for each class that was counted there.
func NewIntervals(w io.Writer, opts Options, length time.Duration, byClass bool) Output {
	o := &intervalOutput{stream: stream{bufio.NewWriter(w)}, opts: opts, length: length.Seconds(), byClass: byClass}
	if byClass {
		o.writeCSV(strings.Fields("source start end kind name class crossings forward backward entries")...)
	} else {
		o.writeCSV(strings.Fields("source start end kind name crossings forward backward entries seconds_inside max_inside")...)
	}
	return o
}

// numberAt allows for times that are rounded to microseconds.
func (o *intervalOutput) numberAt(seconds float64) float64 {
	return math.Floor((seconds + 5e-7) / o.length)
}

func (o *intervalOutput) frame(rec *result.Record, zones []occupancy) {
	if rec.Source != o.source || rec.Frame.Index <= o.lastFrame {
		o.writeBefore(math.Inf(1))
	}
	o.source = rec.Source
	o.lastFrame = rec.Frame.Index
	o.writeBefore(o.numberAt(rec.Frame.Time - settleTime))
	if number := o.numberAt(rec.Frame.Time); len(o.open) == 0 || number > o.open[len(o.open)-1].number {
		o.open = append(o.open, &interval{number, newTotals(o.opts)})
	}
	for i, now := range zones {
		zone := &o.open[len(o.open)-1].Zones[i]
		zone.Seconds += now.seconds
		zone.MaxInside = max(zone.MaxInside, now.inside)
	}
}

func (o *intervalOutput) event(e Event) {
	at := slices.IndexFunc(o.open, func(in *interval) bool { return in.number == o.numberAt(e.Time) })
	in := o.open[max(at, 0)]
	switch e.Kind {
	case Cross:
		count := oneCrossing(1)
		if e.Direction == "backward" {
			count = oneCrossing(-1)
		}
		line := &in.Lines[slices.IndexFunc(o.opts.Lines, func(l Line) bool { return l.Name == e.Line })]
		line.add(count)
		line.addToClass(e.Name, count)
	case Enter:
		zone := &in.Zones[slices.IndexFunc(o.opts.Zones, func(z Zone) bool { return z.Name == e.Zone })]
		zone.Entries++
		zone.addToClass(e.Name, Visits{Entries: 1})
	}
}

func (o *intervalOutput) finish(Totals) error {
	o.writeBefore(math.Inf(1))
	return o.Flush()
}

func (o *intervalOutput) writeBefore(number float64) {
	for len(o.open) > 0 && o.open[0].number < number {
		o.write(o.open[0])
		o.open = o.open[1:]
	}
}

func (o *intervalOutput) write(in *interval) {
	whole := strconv.Itoa
	start, end := roundTime(in.number*o.length), roundTime((in.number+1)*o.length)
	row := func(kind, name string, cells ...string) {
		o.writeCSV(append([]string{report.CSVText(result.EscapeSource(o.source)), decimal(start), decimal(end), kind, report.CSVText(name)}, cells...)...)
	}
	for _, line := range in.Lines {
		if !o.byClass {
			row("line", line.Name, whole(line.Crossings.Crossings), whole(line.Forward), whole(line.Backward), "", "", "")
			continue
		}
		for _, class := range line.Classes {
			row("line", line.Name, report.CSVText(class.Name), whole(class.Crossings), whole(class.Forward),
				whole(class.Backward), "")
		}
	}
	for _, zone := range in.Zones {
		if !o.byClass {
			row("zone", zone.Name, "", "", "", whole(zone.Entries), decimal(roundTime(zone.Seconds)), whole(zone.MaxInside))
			continue
		}
		for _, class := range zone.Classes {
			row("zone", zone.Name, report.CSVText(class.Name), "", "", "", whole(class.Entries))
		}
	}
}
