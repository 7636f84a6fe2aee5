package job

import (
	"context"
	"errors"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/video"
	"ortrun/internal/predict"
	"ortrun/internal/report/blur"
	"ortrun/internal/report/render"
	"ortrun/internal/result"
	"ortrun/internal/result/track"
)

// currentVideo is the state of the video whose frames are being written.
type currentVideo struct {
	name         string
	tracker      *track.Tracker
	connection   int // of the last frame
	writer       *video.Writer
	live         bool
	worthKeeping bool // a frame was not skipped as empty
	tooLarge     bool // for a copy to be saved
	hidden       blur.Memory
}

// frame tracks and saves one frame of a video.
func (j *job) frame(ctx context.Context, o *predict.Output) error {
	if o.Record.Error != "" { // nothing is known of it, so nothing in it could be hidden
		return nil
	}
	v := &j.video
	if j.predictor.Options().Tracked {
		if v.tracker == nil {
			v.tracker = track.New(j.predictor.Thresholds().Confident)
		}
		if o.Connection != v.connection {
			v.connection = o.Connection
			v.tracker.Restart()
		}
		v.tracker.Update(o.Record)
	}
	if err := j.out.Files(o.Item, o.Record, o.Image); err != nil {
		return err
	}
	if j.Output.Pictures == "" || v.tooLarge {
		return nil
	}
	if v.writer == nil {
		if err := j.startVideo(ctx, o); err != nil {
			return err
		}
	}
	v.worthKeeping = v.worthKeeping || !j.out.Skips(o.Record)
	err := v.writer.Write(j.annotate(o), *o.Record.Frame)
	if errors.Is(err, imageio.ErrTooLarge) { // which is no reason to stop the job
		v.tooLarge, v.worthKeeping = true, false
		*o.Record = result.Record{Source: o.Record.Source, Frame: o.Record.Frame, Error: err.Error()}
		return nil
	}
	return err
}

// annotate marks or hides what was found in a frame, and returns the picture to save.
func (j *job) annotate(o *predict.Output) *imageio.Image {
	if !j.Output.Blur {
		return render.Annotate(o.Image, o.Record)
	}
	targets := blur.Targets(o.Record)
	if j.predictor.Options().Tracked {
		targets = j.video.hidden.Cover(targets)
	}
	return render.Blur(o.Image, targets)
}

func (j *job) startVideo(ctx context.Context, o *predict.Output) error {
	target, err := j.out.VideoTarget(o.Item, o.Original)
	if err != nil {
		return err
	}
	opts := video.WriterOptions{File: target.Options, Original: o.Original, Undated: j.Output.Blur}
	j.video.name = o.Item.Name
	j.video.live = o.Item.IsStream()
	if j.video.live { // an interrupt is how a live stream ends, so it must not discard the video
		ctx = context.WithoutCancel(ctx)
	}
	j.video.writer, err = opts.Create(ctx, target.Path)
	return err
}

// endVideo finishes the current video after its last frame.
func (j *job) endVideo() error {
	v := j.video
	j.video = currentVideo{}
	switch {
	case v.writer == nil:
		return nil
	case !v.worthKeeping:
		v.writer.Abort()
		return nil
	}
	if err := v.writer.Close(); err != nil {
		return err
	}
	for _, part := range v.writer.LeftOut() {
		j.Warn("the copy of " + v.name + " leaves out " + part)
	}
	return nil
}

// stopVideo deals with a video that the job's end cut short. A live stream's is
// kept, and a file's is discarded.
func (j *job) stopVideo() error {
	if j.video.writer != nil && !j.video.live {
		j.video.writer.Abort()
		return nil
	}
	return j.endVideo()
}
