package report

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"ortrun/internal/dataset"
	"ortrun/internal/result"
)

// cocoIDs chooses the ids in COCO's results. What it gives no id is left out of them.
type cocoIDs interface {
	image(rec *result.Record, warn warner) (id any, err error)
	category(label result.Label, warn warner) (id int, ok bool)
}

// A warner gives only the first warning on each topic.
type warner func(topic any, format string, args ...any)

func warnOnce(warn func(message string)) warner {
	told := map[any]bool{}
	return func(topic any, format string, args ...any) {
		if !told[topic] && warn != nil {
			warn(fmt.Sprintf(format, args...))
		}
		told[topic] = true
	}
}

// usualIDs are those that most tools guess where they have no annotations.
type usualIDs struct {
	categories func(class int) int
	// sources has the hash of a record's name for the hash of each image_id. A job may
	// have too many images to keep their names.
	sources map[uint64]uint64
}

func (u *usualIDs) category(label result.Label, _ warner) (int, bool) {
	return u.categories(label.Class), true
}

// image gives the file's stem, or its whole path if an earlier image has that stem.
func (u *usualIDs) image(rec *result.Record, warn warner) (any, error) {
	id := stemID(rec)
	if u.claim(id, rec) {
		return id, nil
	}
	path := result.EscapeSource(rec.Name())
	for !u.claim(path, rec) { // a.jpg is also the stem of a.jpg.png
		path = "./" + path
	}
	warn("clash", "an earlier image has the image_id %v, so %s gets its path as its id, and so do further such images", id, rec.Name())
	return path, nil
}

// claim gives id to rec's image, unless another has it.
func (u *usualIDs) claim(id any, rec *result.Record) bool {
	key, name := xxhash.Sum64String(fmt.Sprint(id)), xxhash.Sum64String(rec.Name())
	if earlier, taken := u.sources[key]; taken {
		return earlier == name
	}
	u.sources[key] = name
	return true
}

// stemID is the file's stem, as a number where it is one.
func stemID(rec *result.Record) any {
	name := result.EscapeSource(filepath.Base(rec.Source))
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	if rec.Frame != nil {
		return stem + "_" + strconv.Itoa(rec.Frame.Index)
	}
	if id, err := strconv.ParseUint(stem, 10, 64); err == nil {
		return id
	}
	return stem
}

// AnnotatedIDs are the ids that a dataset gives to its images and classes.
type AnnotatedIDs struct {
	annotations *dataset.Dataset
	categories  func(class int) (id int, ok bool)
	taken       map[int]string // the name of the record that has each image
}

// NewAnnotatedIDs pairs a model's class names with those of the annotations.
func NewAnnotatedIDs(annotations *dataset.Dataset, modelNames []string) (*AnnotatedIDs, error) {
	categories, err := annotations.CategoryIDs(modelNames)
	return &AnnotatedIDs{annotations, categories, map[int]string{}}, err
}

func (a *AnnotatedIDs) category(label result.Label, warn warner) (int, bool) {
	id, ok := a.categories(label.Class)
	if !ok {
		warn(label.Class, "the annotations have no category for the class %q, so its detections are left out", label.Name)
	}
	return id, ok
}

func (a *AnnotatedIDs) image(rec *result.Record, warn warner) (any, error) {
	i, found, err := a.annotations.Find(dataset.FileOf(rec))
	if err != nil {
		return nil, err
	}
	if !found {
		warn("image", "%s is not in the annotations, so its detections are left out; further such images are not named", rec.Name())
		return nil, nil
	}
	image := a.annotations.Images[i]
	if other, taken := a.taken[i]; taken && other != rec.Name() {
		return nil, fmt.Errorf("it and %s both fit the annotated image %s", other, image.File)
	}
	a.taken[i] = rec.Name()
	return image.ID, nil
}
