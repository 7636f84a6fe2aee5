package dataset

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
)

var errNoLayout = errors.New("found no annotations in the COCO, YOLO or Pascal VOC format, and no folder of images for each class")

// readClassFolders reads a folder that holds a folder of images for each class.
func readClassFolders(root string) (*Dataset, error) {
	if _, err := os.ReadDir(root); err != nil {
		return nil, err
	}
	folders := subfolders(root)
	var names []string
	for _, folder := range folders {
		names = append(names, filepath.Base(folder))
	}
	hasValidation := findSplit(root, "") != ""
	switch {
	case onlySplits(folders) && len(names) > 1 && !hasValidation:
		return nil, noSuchSplit(names, "")
	case onlySplits(folders), hasValidation && child(root, "train") != "":
		return nil, hint.With(errNoLayout, "docs/eval.md lists the layouts that ortrun reads")
	}
	if child(root, "JPEGImages") != "" || child(root, "images") != "" && (len(names) == 1 || child(root, maskFolders...) != "") {
		return nil, hint.With(errNoLayout, "PNG masks can only score a semantic segmentation model, or the folder that its 'infer --save-map' wrote; docs/eval.md lists the layouts")
	}

	d := &Dataset{Kind: ImageClass, Format: Folders}
	var unread []string
	for i, folder := range folders {
		number, err := strconv.Atoi(names[i])
		if err != nil {
			number = i // as torchvision numbers folders
		}
		d.Classes = append(d.Classes, Class{ID: number, Name: names[i], Number: number})
		files, _ := imagesIn(folder) // a class may have no image
		for _, file := range files {
			p := &Image{ID: ImageID{number: len(d.Images)}, File: file, Path: file}
			d.Images = append(d.Images, p)
			d.add(p, Object{Class: int32(i)})
		}
		unread = append(unread, slices.DeleteFunc(entries(folder), isExpectedAmongImages)...)
	}
	if len(d.Images) == 0 {
		return nil, hint.With(errNoLayout, "docs/eval.md lists the layouts that ortrun reads")
	}
	if unread != nil {
		d.notef("left out %s in a format that ortrun does not read, such as %s", text.Count(len(unread), "file"), unread[0])
	}
	return d, nil
}

// isExpectedAmongImages is true for an image, and for what nobody would take for one.
func isExpectedAmongImages(path string) bool {
	sidecars := []string{".txt", ".json", ".xml", ".csv", ".md", ".db", ".ini", ".xmp", ".cache", ".npy"}
	return imageio.IsImageName(path) || slices.ContainsFunc(sidecars, func(ext string) bool { return hasExt(path, ext) }) || isFolder(path)
}
