package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"image/color"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
)

// maskFolders are the names that tools give to the folder of PNG masks.
var maskFolders = []string{"masks", "SegmentationClass", "annotations", "ann_dir", "labels"}

// OpenMasks reads the ground truth of semantic segmentation, which is a PNG file for
// each image. name is a data.yaml, a dataset's folder, or a folder of masks alone.
func OpenMasks(name, split string) (*Dataset, error) {
	return openWith(name, func(info os.FileInfo) (*Dataset, error) {
		d := &Dataset{Kind: PixelClasses, Format: PNG}
		config := name
		if info.IsDir() {
			var err error
			config, err = findDataYAML(name)
			if err != nil {
				return nil, err
			}
		}
		var err error
		switch {
		case config == "":
			err = d.readMaskFolder(name, split)
		case isYAML(config):
			err = d.readMaskYAML(config, split)
		}
		if err == nil && len(d.Images) == 0 {
			err = hint.With(errors.New("found no PNG masks, which semantic segmentation is scored against"),
				"give a folder with masks/ beside images/, its data.yaml, or a folder of masks; a mask holds the number of each pixel's class")
		}
		if err != nil {
			return nil, err
		}
		d.sortImages()
		return d, d.detectBinaryMasks()
	})
}

func (d *Dataset) addMask(mask, file, path string) {
	d.Images = append(d.Images, &Image{ID: stemID(file), File: file, Path: path, Mask: mask})
	d.sources = append(d.sources, mask)
}

// readMaskYAML reads Ultralytics' layout, in which masks_dir mirrors images/.
func (d *Dataset) readMaskYAML(file, split string) error {
	config, err := parseDataYAML(file)
	if err != nil {
		return err
	}
	places, err := config.locateSplit(d, split)
	if err != nil {
		return err
	}
	files, err := imageFiles(places)
	if err != nil {
		return err
	}
	var unmasked []string
	for _, file := range files {
		mask := swapFolder(withoutExt(file)+".png", "images", cmp.Or(config.MasksDir, "masks"))
		if exists(mask) {
			d.addMask(mask, file, file)
		} else {
			unmasked = append(unmasked, file)
		}
	}
	d.noteUnmasked(unmasked)
	return d.configureMasks(config)
}

func (d *Dataset) noteUnmasked(files []string) {
	if len(files) > 0 {
		d.notef("left out %s with no mask, such as %s", text.Count(len(files), "image"), slices.Min(files))
	}
}

func (d *Dataset) configureMasks(config *dataYAML) error {
	d.nameMaskClasses(config.names)
	d.sources = append(d.sources, config.file)
	for from, value := range config.LabelMapping {
		to, err := strconv.Atoi(value)
		if value == "" || value == "ignore_label" {
			to = ignoreValue
		} else if err != nil || to < 0 {
			return fmt.Errorf("label_mapping maps %d to %q, expected the number of a class, or ignore_label", from, value)
		}
		if d.coding.mapping == nil {
			d.coding.mapping = map[int]int{}
		}
		d.coding.mapping[from] = to
	}
	return nil
}

// nameMaskClasses makes a class for each name or, without names, for each value
// that a mask can hold.
func (d *Dataset) nameMaskClasses(names []string) {
	if len(names) == 1 { // Ultralytics names only the foreground of a binary mask
		names = []string{"background", names[0]}
	}
	d.Classes = make([]Class, cmp.Or(len(names), ignoreValue))
	for i := range d.Classes {
		d.Classes[i] = Class{ID: i, Number: i}
		if i < len(names) {
			d.Classes[i].Name = names[i]
		}
	}
}

// readMaskFolder reads a dataset without a data.yaml. Its splits are either around
// the folders of masks and images, or in them.
func (d *Dataset) readMaskFolder(root, split string) error {
	outer := findSplit(root, split)
	if outer != "" && child(root, maskFolders...) == "" {
		root, split = outer, ""
	}
	masks, images := root, ""
	for _, name := range maskFolders {
		folder := child(root, name)
		if folder != "" && filesBelow(folder, ".png") != nil {
			masks, images = folder, child(root, imageFolders...)
			break
		}
	}
	if masks == root {
		images = swapFolder(root, "masks", "images")
	}
	listed, err := d.readImageSet(filepath.Join(root, "ImageSets", "Segmentation"), split)
	if err != nil {
		return err
	}
	part := findSplit(masks, split)
	if listed == nil && part != "" {
		masks = part
		images = findSplit(images, split)
	} else if listed == nil && split != "" {
		return fmt.Errorf("there is no %s", filepath.Join(masks, split))
	}

	paths := imagesByStem(images)
	for _, mask := range filesBelow(masks, ".png") {
		key := stemWithin(masks, mask)
		if listed != nil && !listed[key] {
			continue
		}
		plain := strings.TrimSuffix(key, "_mask")
		if paths[key] == "" && paths[plain] != "" {
			key = plain
		}
		d.addMask(mask, cmp.Or(paths[key], key+".png"), paths[key])
		delete(paths, key)
	}
	if listed == nil {
		d.noteUnmasked(slices.Collect(maps.Values(paths)))
	}
	return d.findMaskNames(root, masks)
}

func (d *Dataset) findMaskNames(root, masks string) error {
	file := filepath.Join(root, "labelmap.txt")
	if exists(file) {
		return d.readLabelMap(file)
	}
	layout, err := layoutNear(masks)
	if err != nil {
		return err
	}
	if !isYAML(layout.namesFile) {
		d.nameMaskClasses(layout.names)
		return nil
	}
	config, err := parseDataYAML(layout.namesFile)
	if err != nil {
		return err
	}
	return d.configureMasks(config)
}

// readLabelMap reads the classes of CVAT's coloured masks, from lines such as "cat:128,0,0::".
func (d *Dataset) readLabelMap(file string) error {
	lines, err := readLines(file)
	if err != nil {
		return err
	}
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "#") })
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, ":") }) {
		d.nameMaskClasses(lines) // other tools give this name to a plain list
		return nil
	}
	var names []string
	d.coding.colours = map[color.RGBA]int{}
	for class, line := range lines {
		name, rest, hasFields := strings.Cut(line, ":")
		rgb, _, _ := strings.Cut(strings.ReplaceAll(rest, " ", ""), ":")
		colour := color.RGBA{A: 255}
		_, err := fmt.Sscanf(rgb+":", "%d,%d,%d:", &colour.R, &colour.G, &colour.B)
		if !hasFields || rgb != "" && err != nil {
			return fmt.Errorf("%s: found %.60q, expected a class and its colour, such as %q", file, line, "cat:128,0,0::")
		}
		if rgb != "" {
			d.coding.colours[colour] = class
		}
		names = append(names, strings.TrimSpace(name))
	}
	d.nameMaskClasses(names)
	d.sources = append(d.sources, file)
	return nil
}

// detectBinaryMasks handles black and white masks, in which 255 is the object and
// not a pixel to ignore. It stops at the first other value, which is nearly always
// in the first mask.
func (d *Dataset) detectBinaryMasks() error {
	if d.coding.mapping != nil || len(d.Classes) > ignoreValue {
		return nil
	}
	white := false
	for _, p := range d.Images {
		values, err := readMaskValues(p.Mask, d.coding.colours)
		if err != nil {
			return fmt.Errorf("%s: %w", p.Mask, err)
		}
		for _, value := range values.Classes {
			if value != 0 && value != ignoreValue {
				return nil
			}
			white = white || value == ignoreValue
		}
	}
	if white {
		d.coding.mapping = map[int]int{ignoreValue: 1}
		d.notef("the masks hold only the values 0 and 255, so 255 was read as class 1 and not as a pixel to ignore")
	}
	return nil
}
