package dataset

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
)

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func isFolder(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func hasExt(name, ext string) bool { return strings.EqualFold(filepath.Ext(name), ext) }

func isYAML(name string) bool { return hasExt(name, ".yaml") || hasExt(name, ".yml") }

func withoutExt(name string) string { return strings.TrimSuffix(name, filepath.Ext(name)) }

func stem(name string) string { return withoutExt(filepath.Base(name)) }

// slashed converts a path that may have been written on Windows.
func slashed(name string) string { return strings.ReplaceAll(name, `\`, "/") }

func under(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// entries returns the paths of what a folder holds, without hidden files and
// what macOS adds to archives. A folder that cannot be listed holds nothing.
func entries(dir string) (paths []string) {
	listing, _ := os.ReadDir(dir)
	for _, entry := range listing {
		name := entry.Name()
		if !strings.HasPrefix(name, ".") && name != "__MACOSX" {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func subfolders(dir string) []string {
	return slices.DeleteFunc(entries(dir), func(path string) bool { return imageio.IsImageName(path) || !isFolder(path) })
}

func filesWithExt(dir, ext string) []string {
	return slices.DeleteFunc(entries(dir), func(path string) bool { return !hasExt(path, ext) })
}

// filesBelow is filesWithExt for a folder and all the folders in it. It stops at a
// depth that only a loop of links reaches.
func filesBelow(dir, ext string) (files []string) {
	const maxDepth = 16
	var visit func(dir string, depth int)
	visit = func(dir string, depth int) {
		for _, path := range entries(dir) {
			if hasExt(path, ext) {
				files = append(files, path)
			} else if depth < maxDepth && !imageio.IsImageName(path) && isFolder(path) {
				visit(path, depth+1)
			}
		}
	}
	visit(dir, 0)
	return files
}

func holdsImages(dir string) bool { return slices.ContainsFunc(entries(dir), imageio.IsImageName) }

// child returns the first of the named folders that dir has, in any letter case, or "".
func child(dir string, names ...string) string {
	listing := entries(dir)
	for _, name := range names {
		exact := filepath.Join(dir, name)
		if isFolder(exact) {
			return exact
		}
		for _, path := range listing {
			if strings.EqualFold(filepath.Base(path), name) && isFolder(path) {
				return path
			}
		}
	}
	return ""
}

// imagesIn returns the images in a folder and below it. A link that leads nowhere
// is among them, and gets its error when it is run.
func imagesIn(folder string) (files []string, err error) {
	for item := range source.Walk(source.Options{Args: []string{folder}}) {
		if item.Err != nil && item.Name == folder {
			return nil, fmt.Errorf("%s: %w", folder, item.Err)
		}
		if !item.Video && !imageio.IsDocumentName(item.Name) {
			files = append(files, item.Name)
		}
	}
	return files, nil
}

// imagesByStem returns the images of a folder by their path within it, without
// the extension. It is empty if there is no such folder.
func imagesByStem(folder string) map[string]string {
	byStem := map[string]string{}
	if folder == "" {
		return byStem
	}
	files, _ := imagesIn(folder) // an export may leave the images out
	for _, file := range files {
		key := stemWithin(folder, file)
		byStem[key] = cmp.Or(byStem[key], file)
	}
	return byStem
}

func stemWithin(folder, file string) string {
	rel, _ := filepath.Rel(folder, file) // file was found in folder
	return filepath.ToSlash(withoutExt(rel))
}

// swapFolder renames the last folder called from in a path. It gives "" for a path
// that has none.
func swapFolder(name, from, to string) string {
	name, _ = filepath.Abs(name)
	parts := strings.Split(filepath.ToSlash(name), "/")
	for i, part := range slices.Backward(parts) {
		if part == from {
			parts[i] = to
			return filepath.FromSlash(strings.Join(parts, "/"))
		}
	}
	return ""
}

// stemID is the image_id that COCO results give a file.
func stemID(file string) ImageID {
	number, err := strconv.ParseUint(stem(file), 10, 63)
	if err == nil {
		return ImageID{number: int(number)}
	}
	return ImageID{text: stem(file)}
}

func splitLines(content string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n")
}

// readLines returns the lines of a file that are not blank, trimmed.
func readLines(name string) (lines []string, err error) {
	content, err := text.ReadFile(name, maxTextSize)
	for _, line := range splitLines(string(content)) {
		trimmed := strings.TrimSpace(line)
		if trimmed != "" {
			lines = append(lines, trimmed)
		}
	}
	return lines, err
}
