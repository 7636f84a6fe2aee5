package report

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ortrun/internal/base/replace"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// emptyFolder takes the inputs in which a detector finds nothing.
const emptyFolder = "empty"

// A sorter puts each input into the folders of its classes.
//
// A sorted copy may be the last copy of a photo: a camera's card is emptied, and then
// uses the same names again. So a sorter never replaces a file, and it removes one of
// its own only if that equals the input.
type sorter struct {
	*saveFolder
	link bool
	// placed has, by folder, the files of the video or document in hand.
	placed map[string]string
}

// classFolders returns the folders that a record asks for.
func classFolders(rec *result.Record) (folders []string) {
	if len(rec.Classes) > 0 {
		return []string{folderName(rec.Classes[0])}
	}
	for _, d := range rec.Detections {
		var named []string
		if d.Then != nil {
			named = classFolders(d.Then)
		}
		if named == nil {
			named = []string{folderName(d.Label)}
		}
		folders = append(folders, named...)
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// add sorts the input of a record. A video or a document goes into the folders of all its parts.
func (s *sorter) add(item source.Item, rec *result.Record, skipEmpty bool) error {
	placed := map[string]string{}
	switch {
	case !rec.Frame.IsFirst():
		placed = s.placed
	case rec.IsPart():
		s.placed = placed
	}
	folders := classFolders(rec)
	if rel, ok := placed[emptyFolder]; ok && folders != nil && !slices.Contains(folders, emptyFolder) {
		delete(placed, emptyFolder)
		if err := s.Remove(rel); err != nil {
			return err
		}
	}
	if folders == nil && len(placed) == 0 && !skipEmpty {
		folders = []string{emptyFolder}
	}
	for _, folder := range folders {
		if placed[folder] != "" {
			continue
		}
		rel, err := s.place(item, folder)
		if err != nil {
			return fmt.Errorf("cannot sort %s: %w", item.Name, err)
		}
		placed[folder] = rel
	}
	if !rec.Frame.IsFirst() {
		return nil
	}
	return s.removeMisplaced(item, placed)
}

// place puts an input into a folder under the first name that no other file has, unless it is there.
func (s *sorter) place(item source.Item, folder string) (rel string, err error) {
	info, err := os.Stat(item.Path)
	if err != nil || !info.Mode().IsRegular() {
		return "", errors.New("it is not a file that can be read a second time")
	}
	ext := filepath.Ext(item.Rel)
	rel = filepath.Join(folder, item.Rel)
	for number := 2; ; number++ {
		_, err := os.Lstat(s.Path(rel))
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return rel, s.create(item, rel, info)
		case err != nil:
			return "", err
		case s.holds(rel, item):
			return rel, nil
		}
		rel = filepath.Join(folder, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(item.Rel, ext), number, ext))
	}
}

// holds says whether rel already is what the input needs there. A link will not do for a copy.
func (s *sorter) holds(rel string, item source.Item) bool {
	_, err := os.Readlink(s.Path(rel))
	isLink := err == nil
	return (s.link || !isLink) && replace.SameContent(s.Path(rel), item.Path)
}

func (s *sorter) create(item source.Item, rel string, info fs.FileInfo) error {
	if s.link {
		return s.Link(rel, s.origin(s.maker, item), item.Path)
	}
	target, err := s.target(item, rel)
	if err != nil {
		return err
	}
	return target.Options.Make(target.Path, func(temp string) error { return copyFile(temp, item.Path, info) })
}

// copyFile keeps the time, by which photos are often ordered, and who may read the file.
func copyFile(to, from string, info fs.FileInfo) error {
	original, err := os.Open(from)
	if err != nil {
		return err
	}
	defer original.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, info.Mode().Perm()|0o200)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, original)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	_ = os.Chtimes(to, time.Time{}, info.ModTime()) // some mounts refuse
	return nil
}

// removeMisplaced removes the copies of an input that earlier runs put in other places.
func (s *sorter) removeMisplaced(item source.Item, placed map[string]string) error {
	earlier, err := s.MadeOf(s.origin(s.maker, item))
	if err != nil {
		return err
	}
	for _, rel := range placed {
		earlier = slices.DeleteFunc(earlier, func(old string) bool { return s.Path(old) == s.Path(rel) })
	}
	differs := func(old string) bool { return !replace.SameContent(s.Path(old), item.Path) }
	return s.Remove(slices.DeleteFunc(earlier, differs)...)
}
