package eval

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"ortrun/internal/dataset"
)

// Undefined is a figure's value where no annotation counts for it, as in
// pycocotools.
const Undefined = -1

// Figure is one result, from 0 to 1, or Undefined.
type Figure struct {
	Key   string // in JSON
	Title string
	Value float64
}

// definition says what a figure averages.
type definition struct {
	key, title string
	size       int
	level      int // or allLevels
	recallOf   int // 0 for average precision, or else recall with so many predictions an image
	perClass   bool
}

const allLevels = -1

// definitions lists COCO's figures, where limit predictions count for a class in an
// image. A recall whose name holds a limit keeps that limit.
func definitions(k dataset.Part, limit int) []definition {
	all := []definition{
		{"map", "mAP", anySize, allLevels, 0, true},
		{"map50", "mAP50", anySize, at50, 0, true},
		{"map75", "mAP75", anySize, at75, 0, true},
		{"map_small", "mAP small", small, allLevels, 0, false},
		{"map_medium", "mAP medium", medium, allLevels, 0, false},
		{"map_large", "mAP large", large, allLevels, 0, false},
		{"ar1", "AR1", anySize, allLevels, 1, false},
		{"ar10", "AR10", anySize, allLevels, 10, false},
		{"ar100", "AR100", anySize, allLevels, 100, true},
		{"ar_small", "AR small", small, allLevels, limit, false},
		{"ar_medium", "AR medium", medium, allLevels, limit, false},
		{"ar_large", "AR large", large, allLevels, limit, false},
	}
	if k != dataset.Keypoints {
		if limit != cocoLimit {
			all = append(all, definition{fmt.Sprint("ar", limit), fmt.Sprint("AR", limit), anySize, allLevels, limit, false})
		}
		return all
	}
	return slices.Concat(all[:3], all[4:6], []definition{
		{"ar", "AR", anySize, allLevels, limit, true},
		{"ar50", "AR50", anySize, at50, limit, false},
		{"ar75", "AR75", anySize, at75, limit, false},
	}, all[10:])
}

// tally is the outcomes of one class over all images.
type tally struct {
	outcomes []outcome
	objects  [sizes]int // the annotations that count
}

func (t *tally) sort() {
	slices.SortFunc(t.outcomes, func(a, b outcome) int {
		if a.score != b.score {
			return cmp.Compare(b.score, a.score)
		}
		return cmp.Or(cmp.Compare(a.image, b.image), cmp.Compare(a.rank, b.rank))
	})
}

// curve is precision at the recalls 0, 0.01 and so on up to 1.
type curve [101]float64

// curveBuilder makes a curve from the hits of one class, by falling score.
type curveBuilder struct {
	objects float64
	step    int
	curve   curve
}

// add takes the number of hits so far, and of predictions that count.
func (b *curveBuilder) add(hits, counted float64) {
	recall := hits / b.objects
	for b.step < 100 && float64(b.step+1)*0.01 <= recall {
		b.step++
	}
	precision := hits / (counted + epsilon)
	if precision > b.curve[b.step] {
		b.curve[b.step] = precision
	}
}

// finish gives, for each recall, the best precision at that recall or above.
func (b *curveBuilder) finish() []float64 {
	for i := b.step - 1; i >= 0; i-- {
		if b.curve[i+1] > b.curve[i] {
			b.curve[i] = b.curve[i+1]
		}
	}
	return b.curve[:]
}

func (t *tally) curve(size, level int) []float64 {
	bit := setting(size, level)
	builder := curveBuilder{objects: float64(t.objects[size])}
	var hits, counted float64
	for i := range t.outcomes {
		o := &t.outcomes[i]
		if o.ignored&bit != 0 {
			continue
		}
		counted++
		if o.hit&bit != 0 {
			hits++
			builder.add(hits, counted)
		}
	}
	return builder.finish()
}

func (t *tally) recall(size, level, limit int) float64 {
	hits := 0
	for i := range t.outcomes {
		o := &t.outcomes[i]
		if o.hit&setting(size, level) != 0 && int(o.rank) < limit {
			hits++
		}
	}
	return float64(hits) / float64(t.objects[size])
}

func (t *tally) figure(d definition) float64 {
	if t.objects[d.size] == 0 {
		return Undefined
	}
	var values []float64
	for level := range levels {
		switch {
		case d.level != allLevels && d.level != level:
		case d.recallOf > 0:
			values = append(values, t.recall(d.size, level, d.recallOf))
		default:
			values = append(values, mean(t.curve(d.size, level)))
		}
	}
	return mean(values)
}

// mean leaves out what is Undefined.
func mean(values []float64) float64 {
	sum, n := 0.0, 0.0
	for _, v := range values {
		if v != Undefined {
			sum += v
			n++
		}
	}
	if n == 0 {
		return Undefined
	}
	return sum / n
}

// summarise turns the tallies of all classes into figures.
func summarise(k dataset.Part, limit int, classes []dataset.Class, tallies []tally) Scores {
	scores := Scores{Kind: kindNames[k], unit: "object"}
	defs := definitions(k, limit)
	values := make([][]float64, len(defs))
	for i := range tallies {
		t := &tallies[i]
		t.sort()
		row := ClassScores{ID: classes[i].ID, Name: classes[i].Name, Objects: t.objects[anySize], index: i}
		for j, d := range defs {
			value := t.figure(d)
			values[j] = append(values[j], value)
			if d.perClass {
				row.Figures = append(row.Figures, Figure{d.key, d.title, value})
			}
		}
		if row.Objects > 0 {
			scores.Classes = append(scores.Classes, row)
		}
	}
	for j, d := range defs {
		scores.Figures = append(scores.Figures, Figure{d.key, d.title, mean(values[j])})
	}
	return scores
}

// Threshold is what is found at IoU 0.5, over all objects together, when only
// predictions of at least Confidence are kept.
type Threshold struct {
	Confidence float64 `json:"confidence"`
	F1         float64 `json:"f1"`
	Precision  float64 `json:"precision"`
	Recall     float64 `json:"recall"`
}

// bestF1 returns the highest threshold with the best F1, or nil if nothing was
// found. The tallies are sorted.
func bestF1(tallies []tally) (best *Threshold) {
	bit := setting(anySize, at50)
	var hits []float64 // their scores: F1 rises nowhere else
	objects := 0
	for _, t := range tallies {
		objects += t.objects[anySize]
		for _, o := range t.outcomes {
			if o.hit&bit != 0 {
				hits = append(hits, o.score)
			}
		}
	}
	slices.Sort(hits)
	// wrong[i] counts the false positives that fall away between hits[i] and hits[i+1].
	wrong := make([]int, len(hits))
	for _, t := range tallies {
		for _, o := range t.outcomes {
			if (o.hit|o.ignored)&bit == 0 {
				above := sort.Search(len(hits), func(i int) bool { return hits[i] > o.score })
				if above > 0 {
					wrong[above-1]++
				}
			}
		}
	}
	kept := 0
	for i, score := range slices.Backward(hits) {
		kept += 1 + wrong[i]
		right := float64(len(hits) - i)
		f1 := 2 * right / float64(kept+objects)
		if (i == 0 || hits[i-1] < score) && (best == nil || f1 > best.F1) {
			best = &Threshold{score, f1, right / float64(kept), right / float64(objects)}
		}
	}
	return best
}
