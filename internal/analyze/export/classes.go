package export

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
)

// maxClasses is as many as a dataset may have to be read back.
const maxClasses = 100_000

const namesHint = "give the model with -m, or its class names with --labels"

// classNames returns a name for each of the model's classes, or "" where nothing
// tells it. Records name only the classes that were found.
func (o *Options) classNames(records []*result.Record) ([]string, error) {
	found, err := foundNames(records)
	switch {
	case err != nil:
		return nil, err
	case o.Names != nil:
		return complete(o.Names, found)
	case len(found) == 0:
		return nil, hint.With(errors.New("nothing was found in any image, so the records name no class"), namesHint)
	}
	for _, coco := range [][]string{labels.COCO(), labels.COCO91()} {
		if isPartOf(found, coco) {
			for class, name := range found {
				coco[class] = cmp.Or(name, coco[class])
			}
			return coco, nil
		}
	}
	named := len(slices.DeleteFunc(slices.Clone(found), func(name string) bool { return name == "" }))
	o.Warn(fmt.Sprintf("the dataset names only the %s that the model found; to list all of its classes, %s",
		text.Count(named, "class"), namesHint))
	return found, nil
}

// foundNames returns the name of each class up to the highest that the records have.
func foundNames(records []*result.Record) (names []string, err error) {
	for _, rec := range records {
		for _, d := range rec.Detections {
			if d.Class < 0 || d.Class >= maxClasses {
				return nil, fmt.Errorf("%s: found the class %d, expected one from 0 to %d",
					rec.Name(), d.Class, maxClasses-1)
			}
			for len(names) <= d.Class {
				names = append(names, "")
			}
			name := cmp.Or(d.Name, strconv.Itoa(d.Class))
			earlier := names[d.Class]
			if earlier != "" && earlier != name {
				err := fmt.Errorf("class %d is %q in %s, but %q in an earlier record", d.Class, name, rec.Name(), earlier)
				return nil, hint.With(err, oneModelHint)
			}
			names[d.Class] = name
		}
	}
	return names, nil
}

// complete holds the names that the user gave against those that were found. A
// number in place of a name is what infer writes for a class that has none.
func complete(given, found []string) ([]string, error) {
	names := slices.Clone(given)
	for class, name := range found {
		isNumber := name == strconv.Itoa(class)
		var err error
		switch {
		case name == "":
		case class >= len(names):
			err = fmt.Errorf("the records have class %d (%s), but the model has only %s",
				class, name, text.Count(len(names), "class"))
		case names[class] == "" || names[class] == strconv.Itoa(class):
			names[class] = name
		case names[class] != name && !isNumber:
			err = fmt.Errorf("class %d is %q in the records, but %q in the model's names", class, name, names[class])
		}
		if err != nil {
			return nil, hint.With(err, "give the same -m and --labels that infer was given")
		}
	}
	return names, nil
}

// darknetNames are the spellings that models from Darknet have for six of COCO's classes.
var darknetNames = map[string]string{
	"motorbike": "motorcycle", "aeroplane": "airplane", "sofa": "couch",
	"pottedplant": "potted plant", "diningtable": "dining table", "tvmonitor": "tv",
}

// isPartOf says whether each name that was found stands at its place in one of
// COCO's lists. People alone prove nothing, as many models find only them.
func isPartOf(found, coco []string) bool {
	if len(found) > len(coco) || len(found) <= slices.Index(coco, "person")+1 {
		return false
	}
	for class, name := range found {
		name = strings.ToLower(strings.ReplaceAll(name, "_", " "))
		if name != "" && cmp.Or(darknetNames[name], name) != coco[class] {
			return false
		}
	}
	return true
}
