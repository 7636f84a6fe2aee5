// Package export turns records into a dataset that a person can correct and train
// on. It decides what goes into the dataset and under which names; package dataset
// knows the formats.
package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// Format is a kind of dataset.
type Format string

// The formats, by their names on the command line.
const (
	COCO        Format = "coco"
	YOLO        Format = "yolo"
	LabelStudio Format = "label-studio"
)

// Formats lists them all.
var Formats = []Format{COCO, YOLO, LabelStudio}

// Options say what to write, and where.
type Options struct {
	Background imageio.Background // for the transparent pictures that must be converted

	Format Format
	Output string // a folder for YOLO, and otherwise a file

	Names    []string // all of the model's classes; nil takes them from the records
	Conf     float64  // detections with a lower confidence are left out
	Simplify float64  // how many pixels an outline may move so that it has fewer corners

	Validation float64 // the share of the images in YOLO's validation split
	Seed       uint64  // of that split

	Images string // a folder to copy the pictures to, for the formats that are one file
	Link   bool   // link to the pictures instead of copying them
	URL    string // what comes before a picture's name in a Label Studio task

	Guard *replace.Guard // it must know the records' sources

	Warn   func(warning string)
	Failed func(name string, err error) // an image that is left out of the dataset
}

// Summary says what was written.
type Summary struct {
	Images, Objects int
	Validation      int    // images in YOLO's validation split
	Folder          string // the absolute path at which the pictures' names start
	Config          string // the file of Label Studio's labelling interface
}

// Write makes a dataset of the records, which it may change.
func Write(ctx context.Context, records []*result.Record, o Options) (*Summary, error) {
	records, err := o.usable(records)
	if err != nil {
		return nil, err
	}
	draft := &dataset.Draft{}
	draft.Task, draft.Keypoints, err = taskOf(records)
	if err != nil {
		return nil, err
	}
	draft.Names, err = o.classNames(records)
	if err != nil {
		return nil, err
	}
	o.annotate(records, draft.Task)

	write := o.writeFile
	if o.Format == YOLO {
		write = o.writeYOLO
	}
	summary, err := write(ctx, draft, records)
	if err != nil {
		return nil, err
	}
	for _, p := range draft.Images {
		summary.Images++
		summary.Objects += len(p.Detections)
		if p.Validation {
			summary.Validation++
		}
	}
	return summary, nil
}

// usable reports the records of images that failed, and returns the others in the
// order of their sources and frames, whatever order the shards were joined in.
func (o *Options) usable(records []*result.Record) ([]*result.Record, error) {
	var answered []*result.Record
	names := map[string]bool{}
	for _, rec := range records {
		switch {
		case rec.Error != "":
			continue
		case !rec.Kind().HasBoxes():
			err := fmt.Errorf("%s: the task is %s, and only boxes, masks, keypoints and rotated boxes can be exported",
				rec.Name(), rec.Kind())
			return nil, hint.With(err, "export the records of a model whose task is detect, segment, pose or obb")
		case rec.Width < 1 || rec.Height < 1:
			return nil, fmt.Errorf(`%s: the record lacks the "width" and "height" of its image`, rec.Name())
		case names[rec.Name()]:
			return nil, hint.With(fmt.Errorf("there are two records for %s", rec.Name()),
				"give each image once; shards must not overlap")
		}
		names[rec.Name()] = true
		answered = append(answered, rec)
	}
	for _, rec := range records {
		if rec.Error != "" && !names[rec.Name()] { // unless a second try has succeeded
			o.Failed(rec.Name(), errors.New("infer failed on it: "+rec.Error))
		}
	}
	if len(answered) == 0 {
		return nil, errors.New("there are no results to export")
	}
	slices.SortFunc(answered, func(a, b *result.Record) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(frameIndex(a), frameIndex(b)))
	})
	return answered, nil
}

// frameIndex is -1 for a still image.
func frameIndex(rec *result.Record) int {
	if rec.Frame == nil {
		return -1
	}
	return rec.Frame.Index
}

// taskOf returns the task of the records, and how many keypoints each object has.
// Records with no detections do not count, as older ones do not state their task.
func taskOf(records []*result.Record) (task result.Task, keypoints int, err error) {
	var first *result.Record
	for _, rec := range records {
		for _, d := range rec.Detections {
			if first == nil {
				first, keypoints = rec, len(d.Keypoints)
			}
			switch {
			case rec.Kind() != first.Kind():
				err = fmt.Errorf("the task is %s for %s, but %s for %s", first.Kind(), first.Name(), rec.Kind(), rec.Name())
			case len(d.Keypoints) != keypoints:
				err = fmt.Errorf("an object has %s in %s, but %d in %s",
					text.Count(keypoints, "keypoint"), first.Name(), len(d.Keypoints), rec.Name())
			case (d.Corners != nil) != (rec.Kind() == result.OBB):
				err = fmt.Errorf("%s has both upright and rotated boxes, or boxes that do not fit its task", rec.Name())
			}
			if err != nil {
				return "", 0, hint.With(err, oneModelHint)
			}
		}
	}
	return cmp.Or(first, records[0]).Kind(), keypoints, nil
}

const oneModelHint = "export the results of each model separately"
