// Package similar compares embeddings by their cosine: it finds those nearest to a
// query, and the groups of those that are nearly the same.
//
// Both searches are exact. No pair is missed by chance.
package similar

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// Limits, far above what a search of every pair is good for.
const (
	maxItems  = 50_000_000
	maxValues = 1 << 18 // in one embedding
)

// An Item says what an embedding is of: a picture, an object in one, or the words of a query.
type Item struct {
	Text   string `json:"text,omitzero"`
	Source string `json:"source,omitzero"` // as JSON spells it
	result.FrameKeys
	Row        *int     `json:"row,omitzero"`       // in a matrix that has no list of sources
	Detection  *int     `json:"detection,omitzero"` // the object's place in its record, from 0
	Name       string   `json:"name,omitzero"`
	Confidence *float64 `json:"confidence,omitzero"` // the detector's
	Box        *Box     `json:"box,omitzero"`

	Embedder string `json:"-"` // "" where the file does not say
}

// A Box is an object's place in its picture.
type Box struct {
	X1 float64 `json:"x1"`
	Y1 float64 `json:"y1"`
	X2 float64 `json:"x2"`
	Y2 float64 `json:"y2"`
}

func (it Item) String() string { return it.describe("") }

// title is String with the time of a frame, as a player shows it.
func (it Item) title() string {
	if it.Time == nil {
		return it.String()
	}
	seconds := max(int(*it.Time), 0)
	if seconds >= 3600 {
		return it.describe(fmt.Sprintf(" at %d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60))
	}
	return it.describe(fmt.Sprintf(" at %d:%02d", seconds/60, seconds%60))
}

func (it Item) describe(when string) string {
	name := it.Source + it.Text
	if it.Row != nil {
		name += fmt.Sprintf(", row %d", *it.Row)
	}
	name = it.Place().After(name) + when
	if b := it.Box; b != nil {
		name += fmt.Sprintf(", %s at [%.0f %.0f %.0f %.0f]", it.Name, b.X1, b.Y1, b.X2, b.Y2)
	}
	return name
}

// A Set holds embeddings of one length. The zero value is empty.
type Set struct {
	// Mixed lets embeddings be compared whatever made them.
	Mixed bool

	signed  Item // the first that says what made it
	items   []Item
	vectors [][]float32    // each of length 1
	latest  map[string]int // the last item of each name

	detections int // those that have no embedding
	zeros      []Item
	repeats    []Item
}

// Len returns the number of embeddings.
func (s *Set) Len() int { return len(s.items) }

// An Embedding is a vector, and what it is of.
type Embedding struct {
	Item
	Vector []float32
}

// Embeddings returns a record's embedding, or those of its detections.
func Embeddings(rec *result.Record) (embeddings []Embedding) {
	item := Item{Source: result.EscapeSource(rec.Source), FrameKeys: rec.Frame.Keys(), Embedder: rec.Embedder}
	if rec.Embedding != nil {
		return []Embedding{{item, rec.Embedding}}
	}
	for i, d := range rec.Detections {
		if d.Then == nil || d.Then.Embedding == nil {
			continue
		}
		px := result.RoundPixels
		item.Embedder = d.Then.Embedder
		item.Detection = &i
		item.Name = d.Name
		item.Confidence = new(d.Confidence)
		item.Box = &Box{px(d.Box.X1), px(d.Box.Y1), px(d.Box.X2), px(d.Box.Y2)}
		embeddings = append(embeddings, Embedding{item, d.Then.Embedding})
	}
	return embeddings
}

// AddRecord adds the [Embeddings] of a record.
func (s *Set) AddRecord(rec *result.Record) error {
	if err := rec.Frame.CheckTime(); err != nil {
		return fmt.Errorf("%s: %w", rec.Name(), err)
	}
	embeddings := Embeddings(rec)
	switch {
	case rec.Embedding != nil:
	case rec.Detections == nil:
		return withHowToEmbed(fmt.Errorf("the record of %s has no embedding, as its task is %s", rec.Name(), rec.Kind()))
	default:
		s.detections += len(rec.Detections) - len(embeddings)
	}
	for _, e := range embeddings {
		if err := s.Add(e.Item, slices.Clone(e.Vector)); err != nil { // without the spare room that parsing left
			return err
		}
	}
	return nil
}

func withHowToEmbed(err error) error {
	return hint.With(err, "run 'ortrun infer' with an embedding model, or with a detector and --then an embedding model")
}

// Add takes vector over, and scales it to length 1.
func (s *Set) Add(item Item, vector []float32) error {
	length := math.Sqrt(dot(vector, vector))
	switch {
	case s.Len() > 0 && len(vector) != len(s.vectors[0]):
		err := fmt.Errorf("the embedding of %s has %d values, and that of %s has %d", item, len(vector), s.items[0], len(s.vectors[0]))
		return hint.With(err, "embeddings can be compared only if one model made them all")
	case len(vector) == 0 || len(vector) > maxValues:
		return fmt.Errorf("the embedding of %s has %d values; expected 1 to %d", item, len(vector), maxValues)
	case s.Len() == maxItems:
		return fmt.Errorf("there are more than %d embeddings", maxItems)
	case math.IsNaN(length) || math.IsInf(length, 0):
		return fmt.Errorf("the embedding of %s has a value that is not a finite number", item)
	case length == 0:
		s.zeros = append(s.zeros, item)
		return nil
	}
	if err := s.checkEmbedder(item); err != nil {
		return err
	}
	if s.signed.Embedder == "" {
		s.signed = item
	}
	for i, v := range vector {
		vector[i] = float32(float64(v) / length)
	}

	// A file that is listed twice must not be reported as its own duplicate, which
	// someone might then delete.
	plain := item
	plain.Source = absolute(item.Source)
	name := plain.String()
	if i, ok := s.latest[name]; ok && cosine(s.vectors[i], vector) >= 0.9999 {
		s.repeats = append(s.repeats, item)
		return nil
	}
	if s.latest == nil {
		s.latest = map[string]int{}
	}
	s.latest[name] = s.Len()
	s.items = append(s.items, item)
	s.vectors = append(s.vectors, vector)
	return nil
}

// checkEmbedder refuses an item that was made in another way than those of the set.
func (s *Set) checkEmbedder(item Item) error {
	if s.Mixed || item.Embedder == "" || s.signed.Embedder == "" || item.Embedder == s.signed.Embedder {
		return nil
	}
	err := fmt.Errorf("the embeddings of %s and %s were made by different models or settings", s.signed, item)
	return hint.With(err, "make them all in the same way; if the files are two forms of one model, add --mix-models")
}

// workingFolder is "" if it is gone, and names are then compared as they are spelt.
var workingFolder = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	return dir
})

// absolute is [filepath.Abs] without its system calls for each of many names.
func absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(workingFolder(), path)
}

// Check judges all that was added. It returns what was left out, as warnings.
func (s *Set) Check() (warnings []string, err error) {
	if s.Len() == 0 && s.detections > 0 {
		return nil, withHowToEmbed(errors.New("no detection has an embedding"))
	}
	if s.detections > 0 {
		warnings = append(warnings, fmt.Sprintf("left out %s without an embedding", text.Count(s.detections, "detection")))
	}
	if len(s.zeros) > 0 {
		warnings = append(warnings, fmt.Sprintf("left out %s of only zeros, such as that of %s", text.Count(len(s.zeros), "embedding"), s.zeros[0]))
	}
	if len(s.repeats) > 0 {
		warnings = append(warnings, fmt.Sprintf("left out %s of a picture or object that is listed more than once, such as %s", text.Count(len(s.repeats), "repeat"), s.repeats[0]))
	}
	return warnings, nil
}

// Faces says whether the set holds faces, and nothing else.
func (s *Set) Faces() bool {
	return s.Len() > 0 && !slices.ContainsFunc(s.items, func(it Item) bool { return !strings.EqualFold(it.Name, "face") })
}

// Confident returns the set without the objects that the detector scored below conf.
func (s *Set) Confident(conf float64) *Set {
	kept := &Set{Mixed: s.Mixed, signed: s.signed}
	for i, item := range s.items {
		if item.Confidence == nil || *item.Confidence >= conf {
			kept.items = append(kept.items, item)
			kept.vectors = append(kept.vectors, s.vectors[i])
		}
	}
	return kept
}

// Named returns, as queries, the embeddings of the source that a user's path names.
func (s *Set) Named(path string) (queries []Query) {
	for i, item := range s.items {
		listed := result.UnescapeSource(item.Source)
		if filepath.Base(listed) != filepath.Base(path) {
			continue
		}
		if filepath.Clean(listed) == filepath.Clean(path) || source.SameFile(listed, path) {
			queries = append(queries, Query{Item: item, vector: s.vectors[i]})
		}
	}
	return queries
}

// dot sums in float64, so that the result is the same on every processor to many more digits than are shown.
func dot(a, b []float32) float64 {
	var even, odd float64 // two sums, which do not wait for each other
	for ; len(a) >= 2 && len(b) >= 2; a, b = a[2:], b[2:] {
		even += float64(a[0]) * float64(b[0])
		odd += float64(a[1]) * float64(b[1])
	}
	if len(a) == 1 {
		even += float64(a[0]) * float64(b[0])
	}
	return even + odd
}

// cosine is the similarity of two vectors of length 1, rounded as it is printed.
// A threshold is held against this, so that equal vectors pass one of 1.
func cosine(a, b []float32) float64 { return result.RoundScore(dot(a, b)) }
