// Package dataset reads and writes annotations, in the formats of the common
// labelling tools.
package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// Dataset is ground truth. Scoring does not change it, so it serves many runs.
type Dataset struct {
	Images  []*Image // by rising id, the order in which COCO breaks ties
	Classes []Class
	Format  Format
	Has     [Parts]bool
	Notes   []string
	sources []string // the files that were read

	byID   map[ImageID]int
	byName map[string]int // every tail of each file name, with and without its extension
}

type Format int

const (
	COCO    Format = iota
	YOLO           // coordinates are fractions of the picture, and classes are numbered as the model's
	Folders        // each picture has one object, which is only a class
)

type Class struct {
	ID     int // category_id in COCO results
	Name   string
	Number int // the model's class where names do not tell; COCO's categories have none
}

type Image struct {
	ID      ImageID
	File    string
	Size    image.Point // zero where the annotations do not give it
	Objects []Object
}

// imageID is COCO's image_id, which is a number or a string.
type ImageID struct {
	number int
	text   string
}

func (id ImageID) compare(o ImageID) int {
	return cmp.Or(cmp.Compare(id.text, o.text), cmp.Compare(id.number, o.number))
}

func (id ImageID) String() string {
	if id.text != "" {
		return strconv.Quote(id.text)
	}
	return strconv.Itoa(id.number)
}

// Open reads annotations: a COCO JSON file, a YOLO data.yaml, a folder with
// images/ beside labels/, or a folder with a folder of images for each class.
// split chooses among a dataset's parts; "" is the one for validation.
func Open(name, split string) (*Dataset, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	var d *Dataset
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case info.IsDir():
		d, err = readFolder(name, split)
	case ext == ".yaml" || ext == ".yml":
		d, err = readDataYAML(name, split)
	case split != "":
		err = errors.New("a COCO file has no splits to choose from")
	default:
		d, err = readCOCO(name)
	}
	if err == nil {
		err = d.index()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	d.sources = append(d.sources, name, filepath.Join(name, "data.yaml"))
	return d, nil
}

func readFolder(root, split string) (*Dataset, error) {
	config, images := filepath.Join(root, "data.yaml"), filepath.Join(root, "images")
	switch part := findSplit(root, split); {
	case exists(config):
		return readDataYAML(config, split)
	case exists(images) && exists(labelPath(images)):
		return readFolder(images, split)
	case part != "":
		return readFolder(part, "")
	case split != "":
		return nil, fmt.Errorf("there is no %s", filepath.Join(root, split))
	case exists(labelPath(root)):
		return readYOLOFolder(root)
	}
	return readClassFolders(root)
}

// findSplit returns the folder of one part of a dataset, or "". Unless asked for
// another it takes the validation set, so that training images are not scored.
func findSplit(root, split string) string {
	names := []string{split}
	if split == "" {
		names = []string{"val", "valid", "validation"}
	}
	for _, name := range names {
		if part := filepath.Join(root, name); exists(part) && (split != "" || name == "val" || exists(filepath.Join(root, "train"))) {
			return part
		}
	}
	return ""
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// Files returns the paths of the images, or nil for COCO annotations, which do
// not say where theirs are.
func (d *Dataset) Files() (files []string) {
	if d.Format != COCO {
		for _, p := range d.Images {
			files = append(files, p.File)
		}
	}
	return files
}

// Sources returns the files that make up the dataset, so that none is overwritten.
func (d *Dataset) Sources() []string { return append(d.Files(), d.sources...) }

func (d *Dataset) Classifies() bool { return d.Format == Folders }

// takes fails unless the annotations suit a classifier, or else a detector.
func (d *Dataset) Takes(classifier bool) error {
	switch {
	case classifier == d.Classifies():
		return nil
	case classifier:
		return hint.With(errors.New("the annotations are boxes, and the predictions are a classifier's"),
			"a classifier is scored against a folder that holds a folder of images for each class")
	}
	return hint.With(errors.New("the annotations are a folder for each class, and the predictions are boxes"),
		"boxes are scored against a COCO JSON file, a data.yaml, or a folder with images/ beside labels/")
}

const ambiguous = -1

func (d *Dataset) index() error {
	if len(d.Images) == 0 {
		return errors.New("the annotations list no image")
	}
	d.byID, d.byName = make(map[ImageID]int, len(d.Images)), make(map[string]int, 2*len(d.Images))
	whole := map[string]int{}
	for i, p := range d.Images {
		addUnique(d.byID, p.ID, i)
		for _, name := range spellings(p.File) {
			addUnique(whole, name, i)
			for more := true; more; _, name, more = strings.Cut(name, "/") {
				addUnique(d.byName, name, i)
			}
		}
	}
	maps.Copy(d.byName, whole) // "1.jpg" is not ambiguous for there being an "a/1.jpg" too
	return nil
}

func addUnique[K comparable](index map[K]int, key K, i int) {
	if other, taken := index[key]; taken && other != i {
		i = ambiguous
	}
	index[key] = i
}

// spellings gives a file's name as every system would write it (macOS splits
// accents off), and then without its extension, as pictures are often converted
// after they were annotated.
func spellings(file string) [2]string {
	file = path.Clean(strings.ReplaceAll(norm.NFC.String(file), `\`, "/"))
	return [2]string{file, strings.TrimSuffix(file, path.Ext(file))}
}

// find returns the image whose name shares the longest tail with source.
func (d *Dataset) Find(source string) (i int, found bool, err error) {
	for _, name := range spellings(source) {
		for more := true; more; _, name, more = strings.Cut(name, "/") {
			i, found = d.byName[name]
			if found && i == ambiguous {
				return 0, true, hint.With(fmt.Errorf("%s could be any of several annotated images named %s", source, name),
					"keep the folders that tell them apart in the path")
			} else if found {
				return i, true, nil
			}
		}
	}
	return 0, false, nil
}

// fileOf returns the name under which a record's picture is annotated. A video's
// frame is STEM_FRAME, as in the label files that infer writes.
func FileOf(rec *result.Record) string {
	if rec.Frame == nil {
		return rec.Source
	}
	return fmt.Sprintf("%s_%d.jpg", spellings(rec.Source)[1], rec.Frame.Index)
}

// fold makes "Traffic_Light" the same name as "traffic light".
func fold(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFC.String(name)), func(r rune) bool {
		return r == ' ' || r == '_' || r == '-'
	}), " ")
}

// findResult trusts a result's file name over its image_id, which most programs
// only guess from that name. An id that is a string may be a file's stem.
func (d *Dataset) FindResult(id ImageID, file string) (int, error) {
	if file != "" {
		if i, found, err := d.Find(file); found && err == nil {
			return i, nil
		}
	}
	i, found := d.byID[id]
	if !found && id.text != "" {
		i, found = d.byName[id.text]
	}
	const advice = "JSON Lines from 'ortrun infer' pair by file name instead"
	switch first := d.Images[0]; {
	case !found:
		return 0, hint.With(fmt.Errorf("the annotations have no image_id %s; their first is %s, for %s", id, first.ID, first.File),
			"the results seem to be for other images, or to number them otherwise: "+advice)
	case i == ambiguous:
		return 0, hint.With(fmt.Errorf("the image_id %s fits several annotated images", id), advice)
	}
	return i, nil
}
