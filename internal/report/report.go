// Package report writes results in the forms that people and their tools read
// (docs/output.md): an [Encoder] gives the records as text, and an [Output] saves
// the pictures and other files of each input.
package report

import (
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// Options says what to write, and where.
type Options struct {
	Format Format
	Colour bool // for a table
	// BriefVideos gives a video one line in a table, in the place of a table for each frame.
	BriefVideos bool
	// COCOIDs, if not nil, gives the COCO format the ids of an annotation file.
	COCOIDs *AnnotatedIDs

	Pictures, Labels, Crops, Maps, Cutouts, Tensors string // folders; "" for none

	Sorted string // a folder that gets a copy of each input, below the names of its classes; "" for none
	Link   bool   // Sorted gets symbolic links instead

	Results string // the file of the records, which nothing else may take; "" for none

	Background imageio.Background // if it names a colour, cutouts are laid on it

	Blur      bool // Pictures hide the detections, and do not mark them
	SkipEmpty bool // an image in which nothing was found gets no files

	Warn func(message string) // may be nil; workers may call it at once

	Model Model
}

// Model is what the outputs need to know of the model.
type Model struct {
	Task         result.Task
	ThenTask     result.Task // the second model's, or ""
	Names        []string
	KeypointDims int // 2 where keypoints have no visibility
}

// Output is the save folders of one job.
type Output struct {
	opts Options

	pictures, labels, crops, maps, cutouts, tensors *saveFolder // nil where not asked for

	sorter *sorter // likewise

	folders []*saveFolder // those that are not nil
}

// PictureFolders returns the folders that get pictures, which must not become inputs.
func (o Options) PictureFolders() (dirs []string) {
	for _, dir := range []string{o.Pictures, o.Crops, o.Maps, o.Cutouts, o.Sorted} {
		if dir != "" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
