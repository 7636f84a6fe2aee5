package inferjob

import (
	"context"

	"ortrun/internal/media/video"
	"ortrun/internal/predict"
	"ortrun/internal/report/draw"
	"ortrun/internal/result/track"
)

// currentVideo is the state of the video whose frames are being written.
type currentVideo struct {
	tracker *track.Tracker
	writer  *video.Writer
	live    bool
}

// frame tracks and saves one frame of a video.
func (j *job) frame(ctx context.Context, o *predict.Output) error {
	v := &j.video
	if j.Track {
		if v.tracker == nil {
			v.tracker = track.New(j.Thresholds.Confident)
		}
		v.tracker.Update(o.Record)
	}
	if err := j.out.Files(o.Item, o.Record, o.Image); err != nil {
		return err
	}
	if j.Output.Pictures == "" {
		return nil
	}
	if v.writer == nil {
		if err := j.startVideo(ctx, o); err != nil {
			return err
		}
	}
	draw.Record(o.Image, o.Record)
	return v.writer.Write(o.Image, *o.Record.Frame)
}

func (j *job) startVideo(ctx context.Context, o *predict.Output) error {
	path, err := j.out.Path(j.Output.Pictures, o.Item, nil, video.Ext)
	if err != nil {
		return err
	}
	j.video.live = o.Item.IsStream()
	if j.video.live { // an interrupt is how a live stream ends, so it must not discard the video
		ctx = context.WithoutCancel(ctx)
	}
	j.video.writer, err = video.Create(ctx, path)
	return err
}

// endVideo finishes the current video after its last frame.
func (j *job) endVideo() error {
	writer := j.video.writer
	j.video = currentVideo{}
	if writer == nil {
		return nil
	}
	return writer.Close()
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
