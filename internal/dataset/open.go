package dataset

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
)

// Open reads annotations from a COCO JSON file, a YOLO data.yaml, or a folder in
// one of the layouts that docs/eval.md lists. split chooses among a dataset's
// parts; "" is the one for validation.
func Open(name, split string) (*Dataset, error) {
	return openWith(name, func(info os.FileInfo) (*Dataset, error) {
		switch {
		case info.IsDir():
			return readFolder(name, split)
		case isYAML(name):
			return readDataYAML(name, split)
		case hasExt(name, ".xml"):
			return nil, hint.With(errors.New("found one XML file, expected a whole dataset"),
				"for Pascal VOC, give the folder that holds the XML files")
		case split != "":
			return nil, errors.New("a COCO file has no splits to choose from")
		}
		return readCOCO(name)
	})
}

func openWith(name string, read func(os.FileInfo) (*Dataset, error)) (*Dataset, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	d, err := read(info)
	if err == nil && d.byName == nil {
		err = d.index()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	d.sources = append(d.sources, name)
	return d, nil
}

// readFolder tries the layouts, from the one that states the most about itself to
// the one that states nothing. Each reader gives nil and no error for a folder
// that is not in its layout.
func readFolder(root, split string) (*Dataset, error) {
	for _, read := range []func(root, split string) (*Dataset, error){
		readConfiguredFolder, readYOLOFolder, readDarknetFolder, readSplitFolder, readCOCOFolder, readVOCFolder,
	} {
		d, err := read(root, split)
		if d != nil || err != nil {
			return d, err
		}
	}
	if split != "" && findSplit(root, split) != "" {
		return nil, errNoLayout
	}
	if split != "" {
		return nil, fmt.Errorf("there is no %s", filepath.Join(root, split))
	}
	d, err := readLabelsBesideImages(root)
	if d != nil || err != nil {
		return d, err
	}
	// An unpacked archive often has one more folder around the dataset, and an
	// export often has only a training split.
	inner := subfolders(root)
	if len(inner) == 1 && !holdsImages(root) {
		d, err := readFolder(inner[0], "")
		if err == nil && (d.Kind == Objects || isSplitName(filepath.Base(inner[0]))) {
			d.noteOnlySplit(filepath.Base(inner[0]))
			return d, nil
		}
		if err != nil && !errors.Is(err, errNoLayout) {
			return nil, err
		}
	}
	return readClassFolders(root)
}

// readSplitFolder reads a dataset that has a folder for each split.
func readSplitFolder(root, split string) (*Dataset, error) {
	part := findSplit(root, split)
	if part == "" {
		return nil, nil
	}
	d, err := readFolder(part, "")
	if errors.Is(err, errNoLayout) { // it holds only images, whose annotations may be elsewhere in root
		return nil, nil
	}
	isClass := split == "" && filepath.Base(part) != "val" && child(root, "train") == "" && !onlySplits(subfolders(root))
	if isClass && (err != nil || d.Kind == ImageClass) { // as "valid" is beside "invalid"
		return nil, nil
	}
	return d, err
}

// onlySplits says whether there are folders, and each is named as a split.
func onlySplits(folders []string) bool {
	return len(folders) > 0 && !slices.ContainsFunc(folders, func(folder string) bool { return !isSplitName(filepath.Base(folder)) })
}

// validationNames are what tools call the split that is scored by default.
var validationNames = []string{"val", "valid", "validation"}

// splitNames returns the names under which a split may be stored.
func splitNames(split string) []string {
	if split == "" {
		return validationNames
	}
	if slices.Contains(validationNames, strings.ToLower(split)) {
		return append([]string{split}, validationNames...)
	}
	return []string{split}
}

func isSplitName(name string) bool {
	name = strings.ToLower(name)
	return name == "train" || name == "training" || name == "test" || slices.Contains(validationNames, name)
}

// findSplit returns the folder of one part of a dataset, or "". Unless asked for
// another it takes the validation set, so that training images are not scored.
func findSplit(root, split string) string { return child(root, splitNames(split)...) }

// noteOnlySplit warns when the split that was read for want of another is not for validation.
func (d *Dataset) noteOnlySplit(name string) {
	if isSplitName(name) && !slices.Contains(validationNames, strings.ToLower(name)) {
		d.notef("the dataset has no validation split, so its only split, %s, was used", name)
	}
}

// chooseSplit picks, from the names of the splits that a dataset has, the one
// that was asked for, or by default the one for validation, or else the only one.
func chooseSplit(present []string, split string) (name string, ok bool) {
	for _, wanted := range splitNames(split) {
		if slices.Contains(present, wanted) {
			return wanted, true
		}
		i := slices.IndexFunc(present, func(name string) bool { return strings.EqualFold(name, wanted) })
		if i >= 0 {
			return present[i], true
		}
	}
	if split == "" && len(present) == 1 {
		return present[0], true
	}
	return "", false
}

// noSuchSplit is the error for a split that chooseSplit did not find.
func noSuchSplit(present []string, split string) error {
	err := fmt.Errorf("found no split named %s", splitNames(split)[0])
	return hint.With(err, "choose one of these with --split: %s", Some(present))
}
