package tracks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/report/draw"
	"ortrun/internal/result"
)

// Pictures are the outputs for which the video is read again.
type Pictures struct {
	Save  string // a folder for annotated videos, or the name of one .mp4 file
	Crops string // a folder for the best crop of each track
	Video string // the file to read in place of the records' source
}

func (p Pictures) wanted() bool { return p.Save != "" || p.Crops != "" }

func (p Pictures) savesOneFile() bool { return strings.EqualFold(filepath.Ext(p.Save), video.Ext) }

// footage reads a video in step with its records.
type footage struct {
	Pictures
	stems map[string]bool // those that are taken, in small letters

	// Of the video in hand.
	path, stem string
	reader     *video.Reader
	writer     *video.Writer // nil without Save
	picture    imageio.Image
}

func (f *footage) open(ctx context.Context, name string) (err error) {
	if len(f.stems) > 0 && (f.Video != "" || f.savesOneFile()) {
		return hint.With(fmt.Errorf("the records go on to a second video, %s", name), "give --save a folder, and leave out --video")
	}
	f.path = cmp.Or(f.Video, name)
	if video.IsStream(f.path) {
		return hint.With(fmt.Errorf("%s is a stream, whose frames cannot be read a second time", f.path),
			"add --save to infer, or record the stream and run infer on the file")
	}
	if _, err := os.Stat(f.path); err != nil && f.Video == "" {
		return hint.With(fmt.Errorf("cannot read the records' video: %w", err), "say where it is now with --video FILE")
	}
	f.reader, err = video.Open(ctx, f.path, 1)
	if err != nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	f.chooseStem()
	if f.Save == "" {
		return nil
	}
	target := f.Save
	if !f.savesOneFile() {
		target = filepath.Join(f.Save, f.stem+".tracks"+video.Ext)
	}
	if err := source.CheckOutput(target, f.path, name); err != nil {
		return err
	}
	f.writer, err = video.Create(ctx, target)
	return err
}

// chooseStem names a video's files: clip, or clip-2 for a second video of that name.
func (f *footage) chooseStem() {
	base := strings.TrimSuffix(filepath.Base(f.path), filepath.Ext(f.path))
	f.stem = base
	for n := 2; f.stems[strings.ToLower(f.stem)]; n++ {
		f.stem = fmt.Sprintf("%s-%d", base, n)
	}
	f.stems[strings.ToLower(f.stem)] = true
}

// seek returns a record's frame, which is valid until the next call.
func (f *footage) seek(rec *result.Record) (*imageio.Image, error) {
	if err := f.reader.Seek(rec, &f.picture); err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return &f.picture, nil
}

// saveCrop writes a track's best crop, and notes the file in the track. The name
// has the frame too, as an id that comes back after a long gap is a second track.
func (f *footage) saveCrop(t *Track) error {
	if t.crop.Bounds().Empty() {
		return nil // the box lies outside the picture
	}
	t.CropFile = filepath.Join(f.Crops, fmt.Sprintf("%s_track%d_frame%d.jpg", f.stem, t.ID, t.Best.Index))
	return atomicfile.Write(t.CropFile, func(w io.Writer) error { return imageio.Encode(w, t.crop, ".jpg") })
}

// close finishes the video in hand, if there is one.
func (f *footage) close() (err error) {
	if f.writer != nil {
		err = f.writer.Close()
	}
	f.abort()
	return err
}

// abort leaves no unfinished video behind.
func (f *footage) abort() {
	if f.writer != nil {
		f.writer.Abort()
	}
	if f.reader != nil {
		f.reader.Close()
	}
	f.reader, f.writer = nil, nil
}

// draw marks the last record and the counts so far on its picture. Each object
// is labelled with its vote so far, which is steadier than the frame's own class.
func (c *counter) draw(picture *imageio.Image, rec *result.Record) {
	var overlay draw.Overlay
	for i, line := range c.opts.Lines {
		total := c.totals.Lines[i]
		caption := fmt.Sprintf("%d forward, %d backward", total.Forward, total.Backward)
		overlay.Lines = append(overlay.Lines, draw.Line{Name: line.Name, Caption: caption, From: line.From, To: line.To})
	}
	for i, zone := range c.opts.Zones {
		caption := fmt.Sprintf("%d inside, %d entered", c.zones[i].inside, c.totals.Zones[i].Entries)
		overlay.Zones = append(overlay.Zones, draw.Zone{Name: zone.Name, Caption: caption, Corners: zone.Corners})
	}
	tracked := *rec
	tracked.Detections = nil
	for _, d := range rec.Detections {
		if o := c.objects[d.TrackID]; o != nil {
			label := o.winner().best.Label
			d.Name, d.Class = label.Name, label.Class
			tracked.Detections = append(tracked.Detections, d)
			overlay.Trails = append(overlay.Trails, draw.Trail{Class: d.Class, Points: o.trail})
		}
	}
	overlay.Draw(picture, &tracked)
}
