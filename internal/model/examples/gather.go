package examples

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// Embedded is examples with their embeddings.
type Embedded struct {
	Examples []Example
	Faces    bool
	Warnings []string
}

// A Gatherer takes the record of each listed example in turn.
type Gatherer struct {
	Listed []Example

	done           Embedded
	next           int
	empty, crowded []string
}

// Add takes the embedding of the picture or, from a detector, that of its main object.
func (g *Gatherer) Add(rec *result.Record) error {
	example := g.Listed[g.next]
	g.next++
	if rec.Error != "" {
		return fmt.Errorf("%s: %s", example.Path, rec.Error)
	}
	example.Embedding = rec.Embedding
	if rec.Embedding == nil {
		objects := candidates(rec.Detections)
		if len(objects) == 0 {
			g.empty = append(g.empty, example.Path)
			return nil
		}
		main := objects[0]
		if len(objects) > 1 && 2*area(objects[1]) > area(main) {
			g.crowded = append(g.crowded, example.Path)
		}
		example.Embedding = main.Then.Embedding
		g.done.Faces = g.done.Faces || strings.EqualFold(main.Name, "face") || len(main.Keypoints) == 5
	}
	g.done.Examples = append(g.done.Examples, example)
	return nil
}

// candidates returns the objects that have an embedding, the largest first. It leaves out those
// that the detector was much less sure of than the best, as a false box may be of any size.
func candidates(detections []result.Detection) []result.Detection {
	const nearlyAsSure = 0.75
	objects := slices.DeleteFunc(slices.Clone(detections), func(d result.Detection) bool { return d.Then == nil })
	if len(objects) == 0 {
		return nil
	}
	least := nearlyAsSure * objects[0].Confidence
	objects = slices.DeleteFunc(objects, func(d result.Detection) bool { return d.Confidence < least })
	slices.SortStableFunc(objects, func(a, b result.Detection) int { return cmp.Compare(area(b), area(a)) })
	return objects
}

func area(d result.Detection) float64 { return d.Box.Width() * d.Box.Height() }

// Finish fails if a class has been left without an example.
func (g *Gatherer) Finish() (Embedded, error) {
	classes := map[string]bool{}
	for _, e := range g.done.Examples {
		classes[e.Class] = true
	}
	for _, e := range g.Listed {
		if !classes[e.Class] {
			return Embedded{}, fmt.Errorf("the first model finds nothing in any example of %s, such as %s", e.Class, e.Path)
		}
	}
	g.warn("left out %s in which the first model finds nothing: %s", g.empty)
	g.warn("took the largest object of %s with several: %s", g.crowded)
	return g.done, nil
}

func (g *Gatherer) warn(format string, paths []string) {
	const mostNamed = 5
	if len(paths) == 0 {
		return
	}
	names := strings.Join(paths[:min(len(paths), mostNamed)], ", ")
	if len(paths) > mostNamed {
		names += " and others"
	}
	g.done.Warnings = append(g.done.Warnings, fmt.Sprintf(format, text.Count(len(paths), "example"), names))
}
