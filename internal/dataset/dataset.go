// Package dataset reads and writes annotations, in the formats of the common
// labelling tools.
//
// [Open] reads objects or classes from COCO, YOLO, Pascal VOC or a folder for each
// class, and [OpenMasks] reads the PNG masks of semantic segmentation. Both give a
// [Dataset]. [Dataset.Find] pairs a result's image with an annotated one, and a
// [Pairing] does the same for classes.
package dataset

import (
	"cmp"
	"fmt"
	"image"
	"slices"
)

const (
	maxTextSize = 256 << 20 // bytes of a data.yaml, a list or a label file
	maxClasses  = 100_000
)

// Dataset is ground truth. Scoring does not change it, so it serves many runs.
type Dataset struct {
	Kind    Kind
	Format  Format
	Images  []*Image // by rising id, the order in which COCO breaks ties
	Classes []Class
	Has     [Parts]bool // whether any object has that part
	Sigmas  []float64   // the spread of each keypoint, if the dataset states them
	Notes   []string    // what the user should be told about how it was read

	sources []string // the files that were read
	file    string   // the COCO file, beside which the images may lie
	coding  maskCoding

	byID   map[ImageID]int
	byName map[string]int // every tail of each file name, with and without its extension
}

// Kind is what the annotations say about an image.
type Kind int

// The kinds.
const (
	Objects      Kind = iota // boxes, which may have masks or keypoints
	ImageClass               // one class, held as one object with no box
	PixelClasses             // a class for each pixel, in a PNG file
)

// Format is the way in which the annotations are stored.
type Format int

// The formats.
const (
	COCO Format = iota
	YOLO        // coordinates are fractions of the image, and classes are numbered as the model's
	VOC
	Folders
	PNG
)

// Class is a class of the annotations.
type Class struct {
	ID     int // category_id in COCO results
	Name   string
	Number int // the model's class where names do not tell; -1 in COCO and VOC, which have none
}

// Image is one annotated image.
type Image struct {
	ID      ImageID
	File    string      // the name by which results find it
	Path    string      // where its file is, or "" if that is not known
	Size    image.Point // zero where the annotations do not give it
	Objects []Object
	Mask    string // the path of its PNG mask, for PixelClasses
}

// Files returns the paths of the images, or nil if the annotations do not say
// where they are. An image that was not found with the others is given by its
// name, so that it fails when it is opened and is not left out in silence.
func (d *Dataset) Files() (files []string) {
	if !slices.ContainsFunc(d.Images, func(p *Image) bool { return p.Path != "" }) {
		return nil
	}
	for _, p := range d.Images {
		files = append(files, cmp.Or(p.Path, p.File))
	}
	return files
}

// Sources returns the files that make up the dataset, so that none is overwritten.
func (d *Dataset) Sources() []string { return append(d.Files(), d.sources...) }

func (d *Dataset) add(p *Image, o Object) {
	p.Objects = append(p.Objects, o)
	for part := range Parts {
		d.Has[part] = d.Has[part] || o.Has(part)
	}
}

func (d *Dataset) notef(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func (d *Dataset) sortImages() {
	slices.SortStableFunc(d.Images, func(a, b *Image) int { return a.ID.compare(b.ID) })
}
