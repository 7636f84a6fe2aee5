package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"ortrun/internal/analyze/tracks"
	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

type tracksOptions struct {
	tracks.Options
	pictures     tracks.Pictures
	lines, zones []string
	anchor       string

	json, csv, events bool
	interval          string
	byClass           bool
}

func newTracks(a *app) *cobra.Command {
	o := tracksOptions{Options: tracks.Defaults()}
	cmd := &cobra.Command{
		Use:   "tracks RESULTS",
		Short: "List the objects of a video, and count them at lines and in zones",
		Long: `Read the records of 'ortrun infer --track', and give a row for each object: its
class, when it was first and last seen, how far it went, and its best frame.
RESULTS is a JSON Lines file, or - for a pipe, which may be live.

--line counts the objects that cross a line, in each direction. If you give a line
from left to right, forward is down the picture. If you give it from bottom to top,
forward is to the right. An object that lingers on the line counts once.

--zone counts the objects that enter a polygon, the time that they spend in it,
and the most that are in it at once. Coordinates are pixels of the video, from its
top-left corner.`,
		Example: `  ortrun infer -m yolo11n street.mp4 --track -o street.jsonl
  ortrun tracks street.jsonl --line gate=0,200,768,200 --save annotated/
  ortrun tracks street.jsonl --zone bay=80,90,300,90,300,400 --interval 1m
  ortrun infer rtsp://camera/live --track |
    ortrun tracks - --line door=0,300,640,300 --events`,
		Args: resultArguments("make it with 'ortrun infer VIDEO --track -o tracks.jsonl'", "RESULTS"),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&o.lines, "line", nil, "count the crossings of this `line`: NAME=x1,y1,x2,y2 (repeatable)")
	flags.StringArrayVar(&o.zones, "zone", nil, "count the visits to this `polygon`: NAME=x1,y1,x2,y2,x3,y3,... (repeatable)")
	flags.StringVar(&o.anchor, "anchor", "centre", "use this `point` of a box as the object's position: centre or bottom")
	flags.Float64Var(&o.Margin, "margin", o.Margin, "an object must pass a line, or leave a zone, by this `fraction` of its own size")
	flags.IntVar(&o.MaxGap, "max-gap", o.MaxGap, "end a track that is missing from more than `n` records in a row")
	flags.BoolVar(&o.json, "json", false, "print the tracks and the counts as JSON")
	flags.BoolVar(&o.csv, "csv", false, "print a row of CSV for each track")
	flags.BoolVar(&o.events, "events", false, "print each crossing, entry and exit as a line of JSON when it happens")
	flags.StringVar(&o.interval, "interval", "", "print the counts as CSV for each `period` of the video, such as 30s, 15m or 1h")
	flags.BoolVar(&o.byClass, "by-class", false, "with --interval, print a row for each class")
	flags.StringVar(&o.pictures.Save, "save", "", "write the video with its lines, zones, trails and counts to this `folder`, or .mp4 file")
	flags.StringVar(&o.pictures.Crops, "save-crops", "", "write the best picture of each object to this `folder`")
	flags.StringVar(&o.pictures.Video, "video", "", "read the video from this `file`, if it has moved since the records were made")
	a.addBackground(flags)
	groupFlags(cmd, everyday("line", "zone", "save", "interval", "events", "csv", "json"))
	return cmd
}

func (o *tracksOptions) run(ctx context.Context, a *app, results string) error {
	if err := o.check(); err != nil {
		return err
	}
	if err := o.parseShapes(); err != nil {
		return err
	}
	o.pictures.Guard, o.pictures.Background = &a.guard, a.background
	output, err := o.output(a.stdout)
	if err != nil {
		return err
	}
	failed := 0
	job := tracks.Job{
		Options: o.Options, Output: output, Pictures: o.pictures,
		Warn: func(warning string) { a.notef("warning: %s", warning) },
		Failed: func(rec *result.Record) {
			failed++
			a.notef("%s: %s", rec.Name(), rec.Error)
		},
	}
	err = a.readInput(results, func(r io.Reader) error { return job.Run(ctx, result.ReadRecords(r)) })
	if err == nil && failed > 0 {
		return inputsError{fmt.Errorf("the counts may be too low, as infer failed on %s", text.Count(failed, "input"))}
	}
	return err
}

func (o *tracksOptions) check() error {
	o.Bottom = o.anchor == "bottom"
	switch {
	case !o.Bottom && o.anchor != "centre" && o.anchor != "center":
		return usagef("--anchor is %q; expected centre or bottom", o.anchor)
	case o.MaxGap < 0 || o.MaxGap > 1e9:
		return usagef("--max-gap is %d; expected 0 to 1000000000", o.MaxGap)
	case o.byClass && o.interval == "":
		return usagef("--by-class needs --interval; the other outputs give the classes anyway")
	case o.pictures.Video != "" && o.pictures.Save == "" && o.pictures.Crops == "":
		return usagef("--video is read only for --save or --save-crops, and neither is given")
	}
	return checkFraction("margin", o.Margin)
}

func (o *tracksOptions) parseShapes() error {
	taken := map[[2]string]bool{}
	register := func(flag, written, name string, err error) error {
		if err != nil {
			return usagef("--%s %s: %w", flag, written, err)
		}
		if taken[[2]string{flag, name}] {
			return usagef("two %ss are named %q", flag, name)
		}
		taken[[2]string{flag, name}] = true
		return nil
	}
	for i, written := range o.lines {
		line, err := tracks.ParseLine(written, fmt.Sprint("line", i+1))
		if err := register("line", written, line.Name, err); err != nil {
			return err
		}
		o.Lines = append(o.Lines, line)
	}
	for i, written := range o.zones {
		zone, err := tracks.ParseZone(written, fmt.Sprint("zone", i+1))
		if err := register("zone", written, zone.Name, err); err != nil {
			return err
		}
		o.Zones = append(o.Zones, zone)
	}
	return nil
}

func (o *tracksOptions) output(w io.Writer) (tracks.Output, error) {
	forms := 0
	for _, chosen := range []bool{o.json, o.csv, o.events, o.interval != ""} {
		if chosen {
			forms++
		}
	}
	switch {
	case forms > 1:
		return nil, usagef("--json, --csv, --events and --interval each choose what is printed, so give only one")
	case o.json:
		return tracks.NewJSON(w), nil
	case o.csv:
		return tracks.NewCSV(w, o.Options), nil
	case o.events:
		return tracks.NewEvents(w), nil
	case o.interval == "":
		return tracks.NewTable(w), nil
	}
	length, err := time.ParseDuration(o.interval)
	if err != nil {
		length, err = time.ParseDuration(o.interval + "s") // a bare number is seconds, as the records' times are
	}
	if err != nil || length < time.Millisecond {
		return nil, usagef("--interval is %q; expected a period of 1ms or more, such as 30s, 15m or 1h", o.interval)
	}
	if len(o.Lines)+len(o.Zones) == 0 {
		return nil, usagef("--interval gives the counts of lines and zones, and there is no --line or --zone")
	}
	return tracks.NewIntervals(w, o.Options, length, o.byClass), nil
}
