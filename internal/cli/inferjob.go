package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/text"
	"ortrun/internal/media/video"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/report/draw"
	"ortrun/internal/result"
	"ortrun/internal/result/track"
	"ortrun/internal/tensor/npy"
)

// inferJob is one run of infer: what becomes of each answer.
type inferJob struct {
	*app
	opts         *inferOptions
	model        model
	thresholds   postprocess.Options // the user's; tracking runs the model lower
	out          *report.Output
	expectations *expectations
	bar          *progressBar
	failed       int
	hinted       []string // each hint is given once
	// tableOnScreen means that an error record is in plain sight already.
	tableOnScreen bool

	// Of the video in hand.
	tracker     *track.Tracker
	videoWriter *video.Writer
	live        bool

	stillNote sync.Once
}

func (j *inferJob) run(ctx context.Context, predictor *predict.Predictor, total int) error {
	j.bar = j.progress("", int64(total), "images")
	items, err := j.out.Remaining(ctx, j.count)
	if err == nil {
		err = predictor.StreamTo(ctx, items, predict.Sink{
			Ready: j.ready, Pixels: j.out.NeedsPixels(), VideoEnd: j.endVideo,
			Each: func(o *predict.Output) error { return j.each(ctx, o) },
		})
	}
	j.bar.Clear()
	if j.live {
		err = cmp.Or(err, j.endVideo())
	} else if j.videoWriter != nil {
		j.videoWriter.Abort()
	}
	err = cmp.Or(err, j.out.Close(err == nil))
	if err != nil {
		return err
	}
	err = j.expectations.Finish()
	if j.failed > 0 && (err == nil || errors.As(err, &checkError{})) {
		return inputsError{fmt.Errorf("%s failed", text.Count(j.failed, "input"))}
	}
	return err
}

// ready writes the files that need no order, on a worker.
func (j *inferJob) ready(o *predict.Output) error {
	if j.opts.saveTensors != "" {
		if err := j.saveTensors(o); err != nil {
			return err
		}
	}
	if o.Record.Frame != nil {
		return nil // its files wait for its tracks
	}
	if j.opts.track {
		j.stillNote.Do(func() { j.notef("warning: --track follows objects within a video, and still images get no track_id") })
		o.Record.Detections = slices.DeleteFunc(o.Record.Detections, func(d result.Detection) bool { return !j.thresholds.Confident(d.Label) })
	}
	return j.out.Files(o.Item, o.Record, o.Image)
}

// each writes one record, in input order.
func (j *inferJob) each(ctx context.Context, o *predict.Output) error {
	if o.Record.Frame != nil {
		if err := j.frame(ctx, o); err != nil {
			return err
		}
	}
	if isTerminal(j.stdout) && j.opts.outputs.file == "" {
		j.bar.Clear()
	}
	if err := j.out.Write(o.Record); err != nil {
		return err
	}
	if o.Record.Error != "" && !j.tableOnScreen {
		j.bar.Clear()
		j.notef("%s: %s", o.Record.Source, o.Record.Error)
	}
	if o.Hint != "" && !slices.Contains(j.hinted, o.Hint) {
		j.bar.Clear()
		j.hint(o.Hint)
		j.hinted = append(j.hinted, o.Hint)
	}
	return j.count(o.Record)
}

// count holds a record, new or from before a resume, against the job's limits.
func (j *inferJob) count(rec *result.Record) error {
	if len(j.opts.expect.rules) > 0 {
		j.bar.Clear()
	}
	j.expectations.Check(rec)
	j.bar.Add(1)
	if rec.Error == "" {
		return nil
	}
	j.failed++
	if j.opts.maxErrors >= 0 && j.failed > j.opts.maxErrors {
		return fmt.Errorf("stopped, as %s failed and --max-errors is %d", text.Count(j.failed, "input"), j.opts.maxErrors)
	}
	return nil
}

// frame tracks and saves a video's frame.
func (j *inferJob) frame(ctx context.Context, o *predict.Output) error {
	if j.opts.track {
		if j.tracker == nil {
			j.tracker = track.New(j.thresholds.Confident)
		}
		j.tracker.Update(o.Record)
	}
	if err := j.out.Files(o.Item, o.Record, o.Image); err != nil || j.opts.outputs.save == "" {
		return err
	}
	if j.videoWriter == nil {
		path, err := j.out.Path(j.opts.outputs.save, o.Item, nil, video.Ext)
		if err != nil {
			return err
		}
		if o.Item.IsStream() { // an interrupt is how a live stream ends, so it must not discard the videoWriter
			ctx = context.WithoutCancel(ctx)
		}
		j.videoWriter, err = video.Create(ctx, path)
		if err != nil {
			return err
		}
		j.live = o.Item.IsStream()
	}
	draw.Record(o.Image, o.Record)
	return j.videoWriter.Write(o.Image, *o.Record.Frame)
}

func (j *inferJob) endVideo() error {
	videoWriter := j.videoWriter
	j.tracker, j.videoWriter = nil, nil
	if videoWriter == nil {
		return nil
	}
	return videoWriter.Close()
}

func (j *inferJob) saveTensors(o *predict.Output) error {
	path, err := j.out.Path(j.opts.saveTensors, o.Item, o.Record.Frame, ".npz")
	if err != nil {
		return err
	}
	var names []string
	for _, info := range slices.Concat(j.model.file.Inputs(), j.model.file.Graph.Outputs) {
		names = append(names, info.Name)
	}
	return atomicfile.Write(path, func(w io.Writer) error { return npy.WriteArchive(w, names, slices.Concat(o.Inputs, o.Outputs)) })
}

// settings gives all that the records depend on, so that a resumed job can refuse
// a file that was made otherwise. Names and values are a stored format.
func (j *inferJob) settings() (map[string]string, error) {
	hash := sha256.New()
	for _, path := range j.model.files() {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		_, err = io.Copy(hash, file)
		err = errors.Join(err, file.Close())
		if err != nil {
			return nil, err
		}
	}
	o, t := j.opts, j.thresholds
	settings := map[string]string{"model": fmt.Sprintf("sha256:%x", hash.Sum(nil))}
	for name, value := range map[string]any{
		"--conf": t.Conf, "--conf by class": t.ClassConf, "--classes": slices.Compact(slices.Sorted(slices.Values(t.Classes))),
		"--iou": t.IoU, "--agnostic-nms": t.Agnostic, "--max-det": t.MaxDet, "--top": t.Top,
		"--tile": o.tile, "--overlap": o.overlap, "--stride": o.stride, "--track": o.track,
		"--max-pixels": o.maxPixels, "--device": o.model.session.device,
	} {
		settings[name] = fmt.Sprint(value)
	}
	if o.tile != 0 && t.MaxMerged != 0 {
		settings["--max-det of all tiles"] = fmt.Sprint(t.MaxMerged)
	}
	if o.saveTensors != "" {
		settings["--save-tensors"] = filepath.Clean(o.saveTensors)
	}
	for _, s := range j.model.spec.Settings() {
		settings[s.Key] = fmt.Sprint(s.Value)
		if s.Key == "labels" {
			settings[s.Key] = fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q", s.Value)))
		}
	}
	return settings, nil
}
