package dataset

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
)

// readClassFolders reads a folder that holds a folder of images for each class.
func readClassFolders(root string) (*Dataset, error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	d := &Dataset{Format: Folders}
	for _, entry := range entries {
		name, folder := entry.Name(), filepath.Join(root, entry.Name())
		if info, err := os.Stat(folder); err != nil || !info.IsDir() || strings.HasPrefix(name, ".") || name == "__MACOSX" {
			continue
		}
		number, err := strconv.Atoi(name)
		if err != nil {
			number = len(d.Classes) // as torchvision numbers folders
		}
		for item := range source.Walk(source.Options{Args: []string{folder}}) {
			// A class may have no image, and a broken link gets its error when it is run.
			if !item.Video && item.Name != folder {
				p := &Image{ID: ImageID{number: len(d.Images)}, File: item.Name}
				d.Images = append(d.Images, p)
				d.add(p, Object{Class: int32(len(d.Classes))})
			}
		}
		d.Classes = append(d.Classes, Class{ID: number, Name: name, Number: number})
	}
	if len(d.Images) == 0 || len(d.Classes) == 1 && d.Classes[0].Name == "images" {
		return nil, hint.With(errors.New("found no data.yaml, no images/ beside labels/, and no folder of images for each class"),
			"for COCO annotations, give the JSON file itself")
	}
	return d, nil
}
