package dataset

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// ambiguous stands in an index for a key that several images have.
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

// spellings gives a file's name as every system would write it (macOS splits accents
// off, and JSON cannot hold all bytes), and then without its extension, as pictures are
// often converted after they were annotated.
func spellings(file string) [2]string {
	file = path.Clean(strings.ReplaceAll(norm.NFC.String(result.UnescapeSource(file)), `\`, "/"))
	return [2]string{file, strings.TrimSuffix(file, path.Ext(file))}
}

// Find returns the image whose name shares the longest tail with source.
func (d *Dataset) Find(source string) (i int, found bool, err error) {
	for _, name := range spellings(source) {
		for more := true; more; _, name, more = strings.Cut(name, "/") {
			i, found = d.byName[name]
			if found && i == ambiguous {
				return 0, true, hint.With(fmt.Errorf("%s could be any of several annotated images named %s", source, name),
					"give a path that includes the folders that tell these images apart")
			} else if found {
				return i, true, nil
			}
		}
	}
	return 0, false, nil
}

// FileOf returns the name under which a record's picture is annotated. A video's
// frame or a document's page is STEM_NUMBER, as in the label files that infer writes.
func FileOf(rec *result.Record) string {
	if rec.Frame == nil {
		return rec.Source
	}
	return fmt.Sprintf("%s_%d.jpg", spellings(rec.Source)[1], rec.Frame.Index)
}

// FindResult returns the image of one of COCO's results. It trusts the file name
// over the image_id, which most programs only guess from that name. An id
// that is a string may be a file's stem.
func (d *Dataset) FindResult(id ImageID, file string) (int, error) {
	if file != "" {
		i, found, err := d.Find(file)
		if found && err == nil {
			return i, nil
		}
	}
	i, found := d.byID[id]
	if !found {
		i, found = d.byID[id.otherSpelling()]
	}
	if !found && id.text != "" {
		i, found = d.byName[spellings(id.text)[0]]
	}
	const advice = "the JSON Lines that 'ortrun infer' writes are paired by file name, and need no ids"
	first := d.Images[0]
	switch {
	case !found:
		return 0, hint.With(fmt.Errorf("the annotations have no image_id %s; their first is %s, for %s",
			id, first.ID, first.File),
			"the results seem to be for other images, or to number the images differently; "+advice)
	case i == ambiguous:
		return 0, hint.With(fmt.Errorf("the image_id %s fits several annotated images", id), advice)
	}
	return i, nil
}
