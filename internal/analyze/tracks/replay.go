package tracks

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/video"
	"ortrun/internal/report/draw"
	"ortrun/internal/result"
)

// Pictures are the outputs for which the video is read again.
type Pictures struct {
	Background imageio.Background // for a transparent video

	Save  string // a folder for annotated videos, or the name of one .mp4 file
	Crops string // a folder for the best crop of each track
	Video string // the file to read in place of the records' source
	Guard *replace.Guard
}

func (p Pictures) wanted() bool { return p.Save != "" || p.Crops != "" }

func (p Pictures) savesOneFile() bool { return strings.EqualFold(filepath.Ext(p.Save), video.Ext) }

// A replay reads a video in step with its records.
type replay struct {
	Pictures
	crops *replace.Folder
	stems map[string]bool // those that are taken, in small letters

	// Of the video in hand.
	path, stem string
	reader     *video.Reader
	target     replace.Target
	writer     *video.Writer // nil without Save, and before the first frame
	picture    imageio.Image
}

func (r *replay) open(ctx context.Context, name string) (err error) {
	if len(r.stems) > 0 && (r.Video != "" || r.savesOneFile()) {
		return hint.With(fmt.Errorf("the records go on to a second video, %s", name), "give --save a folder, and leave out --video")
	}
	r.path = cmp.Or(r.Video, name)
	if video.IsStream(r.path) {
		return hint.With(fmt.Errorf("%s is a stream, whose frames cannot be read a second time", r.path),
			"add --save to infer, or record the stream and run infer on the file")
	}
	if _, err := os.Stat(r.path); err != nil && r.Video == "" {
		return hint.With(fmt.Errorf("cannot read the records' video: %w", err), "say where it is now with --video FILE")
	}
	r.reader, err = video.Options{Background: r.Background}.Open(ctx, r.path)
	if err != nil {
		return fmt.Errorf("%s: %w", r.path, err)
	}
	r.chooseStem()
	r.crops = r.Guard.Folder(r.Crops)
	if r.Save == "" {
		return nil
	}
	target := r.Save
	if !r.savesOneFile() {
		target = filepath.Join(r.Save, r.stem+".tracks"+video.Ext)
	}
	r.Guard.Protect(r.path, name)
	r.target, err = r.Guard.Target(target)
	return err
}

// write adds a frame to the annotated video.
func (r *replay) write(ctx context.Context, picture *imageio.Image, frame result.Frame) (err error) {
	if r.writer == nil { // the original's sound and colours are known only now
		opts := video.WriterOptions{File: r.target.Options, Original: r.reader.Original()}
		r.writer, err = opts.Create(ctx, r.target.Path)
		if err != nil {
			return err
		}
	}
	return r.writer.Write(picture, frame)
}

// chooseStem names a video's files: clip, or clip-2 for a second video of that name.
func (r *replay) chooseStem() {
	base := strings.TrimSuffix(filepath.Base(r.path), filepath.Ext(r.path))
	r.stem = base
	for n := 2; r.stems[strings.ToLower(r.stem)]; n++ {
		r.stem = fmt.Sprintf("%s-%d", base, n)
	}
	r.stems[strings.ToLower(r.stem)] = true
}

// seek returns a record's frame, which is valid until the next call.
func (r *replay) seek(rec *result.Record) (*imageio.Image, error) {
	if err := r.reader.Seek(rec, &r.picture); err != nil {
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return &r.picture, nil
}

// saveCrop writes a track's best crop, and notes the file in the track. The name
// has the frame too, as an id that comes back after a long gap is a second track.
func (r *replay) saveCrop(t *Track) error {
	if t.crop.Bounds().Empty() {
		return nil // the box lies outside the picture
	}
	target, err := r.crops.Target(fmt.Sprintf("%s_track%d_frame%d.jpg", r.stem, t.ID, t.Best.Index), "--save-crops")
	if err != nil {
		return err
	}
	t.CropFile = filepath.Clean(target.Path)
	return target.Write(func(w io.Writer) error { return imageio.Encode(w, t.crop, ".jpg") })
}

// close finishes the video in hand, if there is one.
func (r *replay) close() (err error) {
	if r.writer != nil {
		err = r.writer.Close()
	}
	r.abort()
	return err
}

// abort leaves no unfinished video behind.
func (r *replay) abort() {
	if r.writer != nil {
		r.writer.Abort()
	}
	if r.reader != nil {
		r.reader.Close()
	}
	r.reader, r.writer = nil, nil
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
