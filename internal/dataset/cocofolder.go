package dataset

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// readCOCOFolder reads a folder that holds a COCO file, either directly or in a
// folder named annotations.
func readCOCOFolder(root, split string) (*Dataset, error) {
	files := filesWithExt(root, ".json")
	folder := child(root, "annotations")
	if folder != "" {
		files = append(files, filesWithExt(folder, ".json")...)
	}
	files = slices.DeleteFunc(files, func(file string) bool { return !looksLikeCOCO(file) })
	if len(files) == 0 {
		return nil, nil
	}
	chosen := preferred(files, func(file string) bool { return strings.HasPrefix(filepath.Base(file), "instances") })
	inSplit := func(file string) bool {
		return slices.ContainsFunc(splitNames(split), func(name string) bool { return namesSplit(file, name) })
	}
	chosen = preferred(chosen, inSplit)
	if len(chosen) > 1 || split != "" && !inSplit(chosen[0]) {
		return nil, hint.With(fmt.Errorf("cannot tell which COCO file is meant, among %s", Some(files)),
			"give that file as --annotations")
	}
	d, err := readCOCO(chosen[0])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(chosen[0]), err)
	}
	if split == "" && namesSplit(chosen[0], "train") {
		d.noteOnlySplit("train")
	}
	d.sources = append(d.sources, chosen[0])
	d.LookForImages()
	return d, nil
}

// preferred returns the files that fit, or all of them if none does.
func preferred(files []string, fits func(string) bool) []string {
	fitting := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !fits(file) })
	if len(fitting) == 0 {
		return files
	}
	return fitting
}

// namesSplit says whether a file is named after a split, as instances_val2017.json is after val.
func namesSplit(file, split string) bool {
	words := strings.FieldsFunc(stem(file), func(r rune) bool { return strings.ContainsRune("_-. ", r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return strings.EqualFold(word, split) || strings.EqualFold(strings.TrimRight(word, "0123456789"), split)
	})
}

// looksLikeCOCO says whether a JSON file is an object with one of COCO's lists. It
// reads no further than the first of them.
func looksLikeCOCO(name string) bool {
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	decoder := jsonread.NewDecoder(jsonread.NonFiniteAsNull(text.NewReader(file)))
	token, err := decoder.ReadToken()
	if err != nil || token.Kind() != '{' {
		return false
	}
	for decoder.PeekKind() == '"' {
		token, err := decoder.ReadToken()
		if err != nil {
			return false
		}
		key := token.String()
		if (key == "images" || key == "annotations") && decoder.PeekKind() == '[' {
			return true
		}
		if decoder.SkipValue() != nil {
			return false
		}
	}
	return false
}

// LookForImages sets the paths of the images of a COCO file, which does not say
// where they are, if they lie where one of the labelling tools puts them. It does
// nothing for any other format.
func (d *Dataset) LookForImages() {
	if d.file == "" {
		return
	}
	dir := filepath.Dir(d.file)
	roots := []string{dir}
	absolute, _ := filepath.Abs(dir)
	if strings.EqualFold(filepath.Base(absolute), "annotations") {
		roots = append(roots, filepath.Join(dir, ".."))
	}
	subset := stem(d.file)
	subset = subset[strings.LastIndex(subset, "_")+1:] // val2017, of instances_val2017
	var folders []string
	for _, root := range roots {
		for _, name := range []string{filepath.Join("images", subset), subset, ".", "images", "data"} {
			folder := filepath.Join(root, name)
			if isFolder(folder) {
				folders = append(folders, folder)
			}
		}
	}
	// One folder serves for all, as the splits may each have a 1.jpg.
	var best []string
	most := 0
	for _, folder := range folders {
		paths, found := d.pathsIn(folder)
		if found > most {
			best, most = paths, found
		}
		if most == len(d.Images) {
			break
		}
	}
	for i, path := range best {
		d.Images[i].Path = path
	}
}

// pathsIn gives the path that each image would have in a folder, and counts those that exist.
func (d *Dataset) pathsIn(folder string) (paths []string, found int) {
	for _, p := range d.Images {
		name := slashed(p.File)
		tries := slices.Compact([]string{
			under(folder, name),
			under(folder, result.UnescapeSource(name)),
			filepath.Join(folder, path.Base(name)), // the name has a folder of the machine that wrote it
		})
		first := slices.IndexFunc(tries, exists)
		if first >= 0 {
			found++
		}
		paths = append(paths, tries[max(first, 0)])
	}
	return paths, found
}
