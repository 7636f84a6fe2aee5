package job

import (
	"context"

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
	worthKeeping bool        // a frame was not skipped as empty
	failed       bool        // the copy would be wrong, so there is none
	blurred      *blur.Video // nil unless the copy is blurred
}

// frame tracks and saves one frame of a video.
func (j *job) frame(ctx context.Context, o *predict.Output) error {
	v := &j.video
	if o.Record.Error != "" { // a recording goes on without the frame
		v.failed = v.failed || !o.Item.IsStream()
		return nil
	}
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
	if j.Output.Pictures == "" || v.failed {
		return nil
	}
	if v.writer == nil {
		if err := j.startVideo(ctx, o); err != nil {
			return err
		}
	}
	v.worthKeeping = v.worthKeeping || !j.out.Skips(o.Record)
	picture := o.Image
	if v.blurred == nil {
		picture = render.Annotate(o.Image, o.Record)
	}
	if err := video.CheckSize(picture); err != nil { // which is no reason to stop the job
		v.failed = true
		*o.Record = result.Record{Source: o.Record.Source, Frame: o.Record.Frame, Error: err.Error()}
		return nil
	}
	if v.blurred != nil {
		return v.blurred.Add(picture, o.Record)
	}
	return v.writer.Write(picture, *o.Record.Frame)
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
	writer, err := opts.Create(ctx, target.Path)
	j.video.writer = writer
	if j.Output.Blur {
		j.video.blurred = &blur.Video{Write: func(img *imageio.Image, at result.Frame, cover []result.Detection) error {
			return writer.Write(render.Blur(img, cover), at)
		}}
	}
	return err
}

// endVideo finishes the current video after its last frame.
func (j *job) endVideo() error {
	v := j.video
	j.video = currentVideo{}
	switch {
	case v.writer == nil:
		return nil
	case v.failed, !v.worthKeeping:
		v.writer.Abort()
		return nil
	}
	if v.blurred != nil {
		if err := v.blurred.Flush(); err != nil {
			v.writer.Abort()
			return err
		}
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
