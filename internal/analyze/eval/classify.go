package eval

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// top is how many of a classifier's answers count for top-5.
const top = 5

// readClassFolders reads a folder that holds a folder of images for each class.
func readClassFolders(root string) (*Dataset, error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	d := &Dataset{format: formatFolders}
	for _, entry := range entries {
		name, folder := entry.Name(), filepath.Join(root, entry.Name())
		if info, err := os.Stat(folder); err != nil || !info.IsDir() || strings.HasPrefix(name, ".") || name == "__MACOSX" {
			continue
		}
		number, err := strconv.Atoi(name)
		if err != nil {
			number = len(d.classes) // as torchvision numbers folders
		}
		for item := range source.Walk(source.Options{Args: []string{folder}}) {
			// A class may have no image, and a broken link gets its error when it is run.
			if !item.Video && item.Name != folder {
				p := &picture{id: imageID{number: len(d.images)}, file: item.Name}
				d.images = append(d.images, p)
				d.add(p, object{class: int32(len(d.classes))})
			}
		}
		d.classes = append(d.classes, class{id: number, name: name, number: number})
	}
	if len(d.images) == 0 || len(d.classes) == 1 && d.classes[0].name == "images" {
		return nil, hint.With(errors.New("found no data.yaml, no images/ beside labels/, and no folder of images for each class"),
			"for COCO annotations, give the JSON file itself")
	}
	return d, nil
}

func (s *Scorer) addRanking(r *run, ranked []result.Label) {
	r.ranked = slices.Clone(ranked[:min(len(ranked), top)])
	if len(ranked) > 0 {
		s.predictions++
		s.classes.predicted(ranked[0])
	}
	for _, l := range r.ranked {
		r.found = append(r.found, object{class: int32(s.classes.lookUp(l)), score: l.Confidence})
	}
}

func (s *Scorer) shortestRanking() int {
	shortest := top
	for _, r := range s.scope() {
		if len(r.ranked) > 0 {
			shortest = min(shortest, len(r.ranked))
		}
	}
	return shortest
}

// place returns where the true class stands in an image's ranking, or -1.
func (r *run) place() int {
	return slices.IndexFunc(r.found, func(o object) bool { return o.class == r.truth[0].class })
}

func (s *Scorer) accuracy() Scores {
	type count struct{ images, first, among int }
	var all count
	byClass := make([]count, len(s.data.classes))
	for _, r := range s.scope() {
		for _, c := range []*count{&all, &byClass[r.truth[0].class]} {
			c.images++
			if r.place() == 0 {
				c.first++
			}
			if r.place() >= 0 {
				c.among++
			}
		}
	}
	figures := func(c count) []Figure {
		return []Figure{{"top1", "top-1", float64(c.first) / float64(c.images)}, {"top5", "top-5", float64(c.among) / float64(c.images)}}
	}
	scores := Scores{Kind: "classes", Figures: figures(all)}
	for i, c := range byClass {
		if class := s.classes.list[i]; c.images > 0 {
			scores.Classes = append(scores.Classes, ClassScores{class.id, class.name, c.images, figures(c)})
		}
	}
	return scores
}
