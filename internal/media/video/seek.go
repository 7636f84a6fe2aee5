package video

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"math"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// Seek reads on to the frame of a record, and puts it into dst. It fails if the
// frame's size or time shows that the record is of another video. Errors do not
// repeat the path.
func (r *Reader) Seek(rec *result.Record, dst *imageio.Image) error {
	const slack = 0.1 // seconds; a copy in another container may round its times otherwise
	for {
		frame, err := r.Next(dst)
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it ends before frame %d, so the records are of another video", rec.Frame.Index)
		case err != nil:
			return err
		case frame.Index < rec.Frame.Index:
			continue
		case rec.Size() != image.Point{} && rec.Size() != dst.Size():
			return fmt.Errorf("it is %dx%d, but the records are of a video of %dx%d", dst.Width, dst.Height, rec.Width, rec.Height)
		case math.Abs(frame.Time-rec.Frame.Time) > slack:
			return fmt.Errorf("frame %d is at %.2f s and its record at %.2f s, so the records are of another video", frame.Index, frame.Time, rec.Frame.Time)
		}
		return nil
	}
}

// ReadFrame returns one frame of a local video or animation, without decoding all before it where that can be done.
func (o Options) ReadFrame(ctx context.Context, path string, at result.Frame) (*imageio.Image, error) {
	const early = 0.002 // seconds, so that no rounding passes over the frame
	dst := new(imageio.Image)
	if at.Time > early && IsVideoName(path) && tsPacketSize(path) == 0 { // the times of MPEG-TS may jump
		r := Options{MaxPixels: o.MaxPixels, Background: o.Background}.newReader(ctx, input{source: path, regular: true, from: at.Time - early})
		if err := r.start(); err != nil {
			return nil, err
		}
		first, err := r.Next(dst)
		r.Close()
		if err == nil && math.Abs(first.Time-early) <= early {
			return dst, nil
		}
	}
	o.Stride, o.Interval = at.Index, 0
	r, err := o.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return dst, r.Seek(&result.Record{Frame: &at}, dst)
}
