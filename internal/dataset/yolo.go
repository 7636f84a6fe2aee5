package dataset

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/labels"
)

// yoloLayout is what is known of a YOLO dataset before its labels are read.
type yoloLayout struct {
	names     []string // nil: the label files tell how many classes there are
	namesFile string
	keypoints [2]int // how many, and the numbers for each; zero where not stated
	sigmas    []float64
	images    []string // folders and lists
}

// namesFiles are where the labelling tools leave the names of the classes.
var namesFiles = []string{"classes.txt", "obj.names", "classes.names", "_darknet.labels"}

// foldersUpToRoot returns a folder of labels, and those above it as far as the
// dataset's own. That is two steps up from labels/val or valid/labels, and else one.
func foldersUpToRoot(folder string) []string {
	folders := []string{folder, filepath.Join(folder, "..")}
	parent, _ := filepath.Abs(folders[1])
	name := filepath.Base(parent)
	if isSplitName(name) || name == "images" || slices.Contains(maskFolders, name) {
		folders = append(folders, filepath.Join(folder, "..", ".."))
	}
	return folders
}

// layoutNear looks for the names of the classes near a folder of labels. Without them
// the classes would be paired by number, which is wrong when the model has them in
// another order.
func layoutNear(folder string) (*yoloLayout, error) {
	for _, dir := range foldersUpToRoot(folder) {
		for _, name := range namesFiles {
			file := filepath.Join(dir, name)
			if exists(file) {
				names, err := labels.ReadFile(file)
				return &yoloLayout{names: names, namesFile: file}, err
			}
		}
		file, err := findDataYAML(dir)
		if err != nil {
			return nil, err
		}
		if file != "" {
			config, err := parseDataYAML(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			return config.layout(), nil
		}
	}
	return &yoloLayout{}, nil
}

// readYOLOImages reads the labels of the images in a folder or a list.
func readYOLOImages(images, labelFolder string) (*Dataset, error) {
	layout, err := layoutNear(labelFolder)
	if err != nil {
		return nil, err
	}
	layout.images = []string{images}
	d := &Dataset{Format: YOLO}
	return d, layout.read(d)
}

// readYOLOFolder reads a dataset without a data.yaml. root holds images/ beside
// labels/, or is images/ or a folder in it.
func readYOLOFolder(root, split string) (*Dataset, error) {
	images := filepath.Join(root, "images")
	if !exists(images) || !exists(labelPath(images)) {
		images = root
	}
	if !exists(labelPath(images)) {
		return nil, nil
	}
	folder := labelPath(images)
	if filesBelow(folder, ".txt") == nil && (filesBelow(folder, ".xml") != nil || filesBelow(folder, ".png") != nil) {
		return nil, nil // the labels are in another format
	}
	part := findSplit(images, split)
	switch {
	case part != "":
		images = part
	case split != "":
		return nil, fmt.Errorf("there is no %s", filepath.Join(images, split))
	}
	return readYOLOImages(images, labelPath(images))
}

// readDarknetFolder reads CVAT's "YOLO 1.1" export: an obj.names, and for each
// split a folder obj_SPLIT_data and a list SPLIT.txt.
func readDarknetFolder(root, split string) (*Dataset, error) {
	var present []string
	for _, folder := range subfolders(root) {
		name, hasPrefix := strings.CutPrefix(filepath.Base(folder), "obj_")
		name, hasSuffix := strings.CutSuffix(name, "_data")
		if hasPrefix && hasSuffix {
			present = append(present, name)
		}
	}
	if present == nil {
		return nil, nil
	}
	name, ok := chooseSplit(present, split)
	if !ok {
		return nil, noSuchSplit(present, split)
	}
	// CVAT calls a task's only split "train" whatever it is for, so that needs no note.
	folder := filepath.Join(root, "obj_"+name+"_data")
	list := filepath.Join(root, name+".txt")
	if exists(list) {
		return readYOLOImages(list, folder)
	}
	return readYOLOImages(folder, folder)
}

// readLabelsBesideImages reads a folder in which a.txt lies beside a.jpg, as
// labelImg and Darknet have it.
func readLabelsBesideImages(root string) (*Dataset, error) {
	for _, file := range entries(root) {
		if imageio.IsImageName(file) && exists(withoutExt(file)+".txt") {
			content, err := text.ReadFile(withoutExt(file)+".txt", maxTextSize)
			if err == nil && isCaption(content) {
				return nil, nil
			}
			return readYOLOImages(root, root)
		}
	}
	return nil, nil
}

// isCaption tells a text about an image from labels, which start with a class's number.
func isCaption(content []byte) bool {
	start := strings.TrimSpace(string(content))
	return start != "" && (start[0] < '0' || start[0] > '9')
}

// labelPath turns the last folder called images in a path into labels. It gives
// "" for a path with none.
func labelPath(name string) string { return swapFolder(name, "images", "labels") }

// labelFile returns the label file of an image: in the labels folder if it is
// there, and otherwise beside the image if it is there.
func labelFile(image string) string {
	beside := withoutExt(image) + ".txt"
	apart := labelPath(beside)
	if apart != "" && (exists(apart) || !exists(beside)) {
		return apart
	}
	return beside
}

// imageFiles returns the images in folders and lists, each once.
func imageFiles(places []string) (files []string, err error) {
	for _, place := range places {
		find := imagesIn
		if hasExt(place, ".txt") {
			find = imagesListed
		}
		found, err := find(place)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// imagesListed reads a list of paths. They may start at the list's folder, at the
// current folder, or at a folder that is not here: CVAT puts "data/" before each.
func imagesListed(list string) (files []string, err error) {
	lines, err := readLines(list)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(list)
	// An export may have the labels without the images.
	isThere := func(file string) bool { return exists(file) || exists(labelFile(file)) }
	for _, line := range lines {
		name := slashed(line)
		tries := []string{under(dir, name), name}
		for rest := name; strings.Count(rest, "/") > 1; {
			_, rest, _ = strings.Cut(rest, "/")
			tries = append(tries, filepath.Join(dir, rest))
		}
		files = append(files, tries[max(slices.IndexFunc(tries, isThere), 0)])
	}
	return files, nil
}

// read fills d with the images and their labels.
func (l *yoloLayout) read(d *Dataset) error {
	files, err := imageFiles(l.images)
	if err != nil {
		return err
	}
	classes := len(l.names)
	used := map[string]bool{}
	for _, file := range files {
		p := &Image{ID: stemID(file), File: file, Path: file}
		d.Images = append(d.Images, p)
		name := labelFile(file)
		content, err := text.ReadFile(name, maxTextSize)
		if errors.Is(err, fs.ErrNotExist) { // the image has no objects
			continue
		} else if err != nil {
			return err
		}
		used[name] = true
		d.sources = append(d.sources, name)
		objects, err := l.parse(string(content))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for _, o := range objects {
			d.add(p, o)
			classes = max(classes, int(o.Class)+1)
		}
	}
	if len(used) == 0 && len(files) > 0 {
		return fmt.Errorf("no image has a label file: expected %s for %s", labelFile(files[0]), files[0])
	}
	unused := l.unusedLabels(used)
	if unused != nil {
		d.notef("left out %s whose image is missing or is in a format that ortrun does not read, such as %s",
			text.Count(len(unused), "label file"), unused[0])
	}
	d.sortImages()
	d.Classes = yoloClasses(l.names, classes)
	d.Sigmas = l.sigmas
	d.sources = append(append(d.sources, l.namesFile), l.images...)
	return nil
}

// unusedLabels returns the label files, of the folders that were read whole, that
// belong to no image.
func (l *yoloLayout) unusedLabels(used map[string]bool) (unused []string) {
	for _, place := range l.images {
		if !isFolder(place) {
			continue
		}
		folder := place
		apart := labelPath(place)
		if isFolder(apart) {
			folder = apart
		}
		for _, file := range filesBelow(folder, ".txt") {
			if used[file] {
				continue
			}
			content, _ := text.ReadFile(file, maxTextSize)
			objects, _ := l.parse(string(content))
			if objects != nil { // and so not a README or a list of names
				unused = append(unused, file)
			}
		}
	}
	return unused
}

// yoloClasses gives classes the ids that COCO results have for them.
func yoloClasses(names []string, count int) []Class {
	category := labels.Categories(names)
	classes := make([]Class, count)
	for i := range classes {
		classes[i] = Class{ID: category(i), Number: i}
		if i < len(names) {
			classes[i].Name = names[i]
		}
	}
	return classes
}
