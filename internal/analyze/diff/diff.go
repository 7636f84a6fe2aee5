// Package diff tells how two sets of records differ, answer by answer.
//
// The order of the records, and of the detections in a record, plays no part.
package diff

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// Options are the tolerances.
type Options struct {
	IoU   float64 // the least overlap of a detection that has not moved
	Score float64 // the most that a confidence, a share or a map's value may change
	Conf  float64 // the threshold of both runs; a detection within Score of it may come and go

	Cosine float64 // the least cosine similarity of an embedding that has not changed
}

// Defaults let a float model pass on another processor, at infer's default threshold.
func Defaults() Options { return Options{IoU: 0.95, Score: 0.01, Conf: 0.25, Cosine: 0.999} }

// Kind is a way to differ.
type Kind string

// The kinds, by their names in JSON. A detection that differs in several ways
// counts as the first of Relabelled, Moved, Rescored and Changed.
const (
	Missing    Kind = "missing"
	New        Kind = "new"
	Moved      Kind = "moved"
	Rescored   Kind = "rescored"
	Relabelled Kind = "relabelled"
	Changed    Kind = "changed" // an answer that is no detection or class, or a second model's

	MissingImage Kind = "missing_image"
	NewImage     Kind = "new_image"
	ChangedImage Kind = "changed_image" // in size or task, or it failed on one side

	same       Kind = "same"
	borderline Kind = "borderline"
)

var kinds = []Kind{Missing, New, Moved, Rescored, Relabelled, Changed, MissingImage, NewImage, ChangedImage}

// Report is the result of a comparison.
type Report struct {
	options Options
	images  []comparison // by source and frame
	counts  map[Kind]int
}

// comparison is one image or frame. A side that lacks it has a nil record.
type comparison struct {
	want, got *result.Record
	pairs     []pair
}

// pair is a detection or class and its counterpart. One is nil if only the other
// side has it. Both are nil for any other answer, and for a difference of the whole image.
type pair struct {
	kind      Kind
	detail    string
	want, got *result.Detection
}

func (p pair) differs() bool { return p.kind != same && p.kind != borderline }

func (p pair) line() string { return p.kind.words() + ": " + p.detail }

// failed says whether every record that there is of the image is an error.
func (c *comparison) failed() bool {
	return (c.want == nil || c.want.Error != "") && (c.got == nil || c.got.Error != "")
}

func (c *comparison) record() *result.Record { return cmp.Or(c.want, c.got) }

// Compare holds got against want, and leaves both unchanged.
func Compare(want, got []*result.Record, o Options) (*Report, error) {
	images, err := pairImages(want, got)
	if err != nil {
		return nil, err
	}
	r := &Report{options: o, images: images, counts: map[Kind]int{}}
	for i := range images {
		c := &images[i]
		c.pairs, err = o.compare(c.want, c.got)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.record().Name(), err)
		}
		for _, p := range c.pairs {
			r.counts[p.kind]++
		}
	}
	return r, nil
}

func (o Options) compare(want, got *result.Record) ([]pair, error) {
	switch {
	case got == nil:
		return wholeImage(MissingImage, "only the first file has it")
	case want == nil:
		return wholeImage(NewImage, "only the second file has it")
	case want.Error == "" && got.Error == "" && want.Size() != got.Size() && want.Width > 0 && got.Width > 0:
		return wholeImage(ChangedImage, "was %dx%d, is %dx%d", want.Width, want.Height, got.Width, got.Height)
	}
	return o.compareAnswers(want, got, cmp.Or(want.Size(), got.Size()))
}

func wholeImage(kind Kind, format string, args ...any) ([]pair, error) {
	return []pair{{kind: kind, detail: fmt.Sprintf(format, args...)}}, nil
}

type key struct {
	source string
	frame  int
}

// pairImages pairs by source and frame. Runs that share no source may have been
// made in different places, so they pair by the path below each one's folder.
func pairImages(want, got []*result.Record) ([]comparison, error) {
	if len(want)+len(got) == 0 {
		return nil, errors.New("there are no records to compare")
	}
	wants, gots := index(want, ""), index(got, "")
	if !shareAny(wants, gots) {
		w, g := index(want, commonFolder(want)), index(got, commonFolder(got))
		if shareAny(w, g) {
			wants, gots = w, g
		}
	}
	if err := cmp.Or(repeated(want, wants, "first"), repeated(got, gots, "second")); err != nil {
		return nil, err
	}
	all := maps.Clone(wants)
	maps.Copy(all, gots)
	images := make([]comparison, 0, len(all))
	for _, k := range slices.SortedFunc(maps.Keys(all), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.frame, b.frame))
	}) {
		images = append(images, comparison{want: wants[k], got: gots[k]})
	}
	return images, nil
}

// portable spells a source alike on Linux, macOS and Windows.
func portable(source string) string {
	return strings.TrimPrefix(strings.ReplaceAll(norm.NFC.String(source), `\`, "/"), "./")
}

func index(records []*result.Record, folder string) map[key]*result.Record {
	byKey := make(map[key]*result.Record, len(records))
	for _, rec := range records {
		k := key{strings.TrimPrefix(portable(rec.Source), folder), -1}
		if rec.Frame != nil {
			k.frame = rec.Frame.Index
		}
		byKey[k] = rec
	}
	return byKey
}

func shareAny(a, b map[key]*result.Record) bool {
	for k := range a {
		if b[k] != nil {
			return true
		}
	}
	return false
}

// repeated fails if the index lost a record to another of the same key.
func repeated(records []*result.Record, byKey map[key]*result.Record, side string) error {
	if len(byKey) == len(records) {
		return nil
	}
	kept := map[*result.Record]bool{}
	for _, rec := range byKey {
		kept[rec] = true
	}
	lost := records[max(slices.IndexFunc(records, func(rec *result.Record) bool { return !kept[rec] }), 0)]
	return hint.With(fmt.Errorf("the %s file has two records for %s", side, lost.Name()), "give each image once; shards must not overlap")
}

// commonFolder ends in a slash, or is "".
func commonFolder(records []*result.Record) (folder string) {
	for i, rec := range records {
		source := portable(rec.Source)
		if i == 0 {
			folder, _ = path.Split(source)
		}
		for !strings.HasPrefix(source, folder) {
			folder, _ = path.Split(folder[:len(folder)-1])
		}
	}
	return folder
}

// AllFailed says whether every record in both runs is an error, so that the
// comparison proves nothing.
func (r *Report) AllFailed() bool {
	return !slices.ContainsFunc(r.images, func(c comparison) bool { return !c.failed() })
}

// Unit names the things that were compared and counted, such as "detection" or "embedding".
func (r *Report) Unit() (unit string) {
	const mixed = "answer"
	for _, c := range r.images {
		own := comparers[c.record().Kind()].unit
		if own != "" && unit != "" && own != unit {
			return mixed
		}
		unit = cmp.Or(unit, own)
	}
	return cmp.Or(unit, mixed)
}

// Same returns how many of the things that [Report.Unit] names agree.
func (r *Report) Same() int { return r.counts[same] }

// Differences returns their number.
func (r *Report) Differences() (n int) {
	for _, kind := range kinds {
		n += r.counts[kind]
	}
	return n
}

// Agreement is Same over Same plus Differences, and 1 where both runs found nothing.
func (r *Report) Agreement() float64 {
	if r.AllFailed() {
		return 0
	}
	if r.Differences() == 0 {
		return 1
	}
	return float64(r.Same()) / float64(r.Same()+r.Differences())
}
