package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// pixelCounts is what is kept of an image's class map.
type pixelCounts struct {
	cells            []confusion // the cells of the confusion matrix that are not 0
	truth, predicted thumbnail
}

// confusion counts the pixels of one annotated class that were given one class.
type confusion struct {
	truth, predicted int // predicted may be dataset.NoClass
	pixels           int
}

// ReadMaps takes the predictions of semantic segmentation from a folder of PNG files,
// as 'infer --save-map' writes them. Their classes have no names, only numbers.
func (s *Scorer) ReadMaps(ctx context.Context, folder string) error {
	read := 0
	// The final separator makes the walk follow a folder that is itself a link.
	err := filepath.WalkDir(folder+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || strings.HasPrefix(entry.Name(), ".") || !strings.EqualFold(filepath.Ext(path), ".png") {
			return err
		}
		read++
		if s.Skip(path) {
			return nil
		}
		classes, err := dataset.ReadClassMap(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		rec := &result.Record{Source: path, Width: classes.Rect.Dx(), Height: classes.Rect.Dy(), Task: result.Semantic, ClassMap: classes}
		return cmp.Or(s.Add(rec), ctx.Err())
	})
	if err == nil && read == 0 {
		return hint.With(errors.New(folder+": found no PNG file"),
			"a folder of predictions holds the class maps that 'ortrun infer --save-map' wrote")
	}
	for i := range s.runs {
		s.runs[i].path = "" // a map is not the photo
	}
	return err
}

func (s *Scorer) addClassMap(i int, rec *result.Record) error {
	if rec.Error != "" {
		return nil // scorePixels counts its pixels as missed
	}
	if rec.ClassMap == nil {
		return hint.With(fmt.Errorf("the record of %s has no class map", rec.Name()), "%s", s.method.advice)
	}
	p := s.data.Images[i]
	truth, err := s.data.ReadMask(p)
	if err != nil {
		return err
	}
	want, got := truth.Rect.Size(), rec.ClassMap.Rect.Size()
	if want != got {
		return fmt.Errorf("the mask %s is %dx%d, and %s is %dx%d", p.Mask, want.X, want.Y, rec.Name(), got.X, got.Y)
	}
	s.predictions++
	names := map[int]string{}
	for _, area := range rec.Areas {
		names[area.Class] = area.Name
	}
	classes := map[uint16]int{}
	classOf := func(number uint16) int {
		class, known := classes[number]
		if !known {
			class, _ = s.classes.Predicted(result.Label{Class: int(number), Name: cmp.Or(names[int(number)], strconv.Itoa(int(number)))})
			classes[number] = class
		}
		return class
	}
	s.runs[i].pixels = &pixelCounts{
		cells:     confusions(truth.Classes, rec.ClassMap.Classes, classOf),
		truth:     shrink(truth, annotatedClass),
		predicted: shrink(rec.ClassMap, classOf),
	}
	return nil
}

func annotatedClass(value uint16) int {
	if value == dataset.Ignored {
		return dataset.NoClass
	}
	return int(value)
}

// confusions counts the pixels that are not ignored. It takes a run of equal pairs
// at a time, as maps consist of large areas.
func confusions(truth, predicted []uint16, classOf func(uint16) int) (cells []confusion) {
	counts := map[[2]int]int{}
	for start := 0; start < len(truth); {
		end := start + 1
		for end < len(truth) && truth[end] == truth[start] && predicted[end] == predicted[start] {
			end++
		}
		if truth[start] != dataset.Ignored {
			counts[[2]int{int(truth[start]), classOf(predicted[start])}] += end - start
		}
		start = end
	}
	for _, pair := range slices.SortedFunc(maps.Keys(counts), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
		cells = append(cells, confusion{pair[0], pair[1], counts[pair]})
	}
	return cells
}

// overlap counts the pixels of one class.
type overlap struct{ annotated, predicted, both int }

// iou is Undefined for a class that is not annotated, as its average precision is.
func (o overlap) iou() float64 {
	if o.annotated == 0 {
		return Undefined
	}
	return ratio(o.both, o.annotated+o.predicted-o.both)
}

func (s *Scorer) overlaps(weights []int32) []overlap {
	byClass := make([]overlap, len(s.data.Classes))
	for i, weight := range weights {
		if weight == 0 {
			continue
		}
		for _, cell := range s.runs[i].pixels.cells {
			pixels := int(weight) * cell.pixels
			byClass[cell.truth].annotated += pixels
			if cell.predicted != dataset.NoClass {
				byClass[cell.predicted].predicted += pixels
			}
			if cell.predicted == cell.truth {
				byClass[cell.truth].both += pixels
			}
		}
	}
	return byClass
}

// pixelSample gives the mIoU and the pixel accuracy, and each class's IoU.
func pixelSample(overlaps []overlap) (figures sample) {
	var right, all int
	for _, o := range overlaps {
		figures.byClass = append(figures.byClass, o.iou())
		right += o.both
		all += o.annotated
	}
	figures.overall = []float64{mean(figures.byClass), ratio(right, all)}
	return figures
}

func (s *Scorer) scorePixels(ctx context.Context, report *Report) error {
	for i, r := range s.scope() {
		if r.pixels != nil {
			continue
		}
		truth, err := s.data.ReadMask(s.data.Images[i])
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
		nothing := func(uint16) int { return dataset.NoClass }
		r.size = truth.Rect.Size()
		r.pixels = &pixelCounts{cells: confusions(truth.Classes, truth.Classes, nothing), truth: shrink(truth, annotatedClass)}
	}
	if err := s.checkNumbering(); err != nil {
		return err
	}
	overlaps := s.overlaps(s.weights())
	overall := pixelSample(overlaps).overall
	scores := Scores{Kind: "pixels", unit: "pixel", Figures: []Figure{{"miou", "mIoU", overall[0]}, {"pixel_accuracy", "pixel accuracy", overall[1]}}}
	for i, o := range overlaps {
		class := s.classes.Classes[i]
		if o.annotated > 0 {
			figures := []Figure{{"iou", "IoU", o.iou()}, {"precision", "precision", ratio(o.both, o.predicted)}, {"recall", "recall", ratio(o.both, o.annotated)}}
			scores.Classes = append(scores.Classes, ClassScores{class.ID, class.Name, o.annotated, figures, i})
		}
	}
	scores.statistic = func() statistic {
		return func(weights []int32) sample { return pixelSample(s.overlaps(weights)) }
	}
	report.Scores = []Scores{scores}
	return nil
}

// checkNumbering fails if the predictions fit the masks only once every class is moved by
// one. It does not make that move itself, since the fault may be the model's.
func (s *Scorer) checkNumbering() error {
	if s.options.Numbered {
		return nil
	}
	right, _ := s.agreement(0)
	for _, c := range []struct {
		shift            int
		relation, advice string
	}{
		{1, "lower", dataset.FromOneHint + "; --masks-from 0 scores them as they are"},
		{-1, "higher", "give the model's classes their names with --labels, so that they are paired by name; " +
			"--masks-from 0 scores them as they are"},
	} {
		// With one class, a model that only ever gives its neighbour would look the same.
		share, classes := s.agreement(c.shift)
		if classes >= 2 && share > 0.25 && share > 4*right {
			const message = "the classes are numbered differently: %.0f %% of the pixels are right, " +
				"and %.0f %% get a class that is one %s than in the mask"
			return hint.With(fmt.Errorf(message, 100*right, 100*share, c.relation), "%s", c.advice)
		}
	}
	return nil
}

// agreement returns the share of the pixels whose class in the mask is the predicted one
// plus shift, and the number of classes for which that holds of most pixels.
func (s *Scorer) agreement(shift int) (share float64, classes int) {
	byClass := make([]overlap, len(s.data.Classes))
	for _, r := range s.scope() {
		for _, cell := range r.pixels.cells {
			byClass[cell.truth].annotated += cell.pixels
			if cell.predicted != dataset.NoClass && cell.truth == cell.predicted+shift {
				byClass[cell.truth].both += cell.pixels
			}
		}
	}
	var agreeing, all int
	for _, o := range byClass {
		agreeing += o.both
		all += o.annotated
		if 2*o.both > o.annotated {
			classes++
		}
	}
	return ratio(agreeing, all), classes
}

// warnOfPixels gives the mIoU by the other convention, where the two differ.
// Ultralytics averages over the annotated classes, as we do. Others also count a
// class that is only predicted, with an IoU of 0.
func (s *Scorer) warnOfPixels(report *Report, w *warningList) {
	var onlyPredicted []string
	for class, o := range s.overlaps(s.weights()) {
		if o.annotated == 0 && o.predicted > 0 {
			onlyPredicted = append(onlyPredicted, s.classes.Classes[class].Name)
		}
	}
	annotated := len(report.Scores[0].Classes)
	w.addIf(onlyPredicted != nil, "the mIoU leaves out the classes that are predicted but in no mask (%s); counted with an IoU of 0, they would make it %.3f",
		dataset.Some(onlyPredicted), report.MAP()*ratio(annotated, annotated+len(onlyPredicted)))
}

func (s *Scorer) classesOfPixels(i int) (classes []int) {
	for _, cell := range s.runs[i].pixels.cells {
		classes = append(classes, cell.truth)
	}
	return classes
}

func (p *pixelCounts) count() (counts imageCounts) {
	for _, cell := range p.cells {
		counts.objects += cell.pixels
		if cell.predicted == cell.truth {
			counts.right += cell.pixels
		} else if cell.predicted != dataset.NoClass {
			counts.wrong += cell.pixels
		}
	}
	return counts
}

func (s *Scorer) countPixels() []imageCounts {
	counts := make([]imageCounts, len(s.runs))
	for i, r := range s.scope() {
		counts[i] = r.pixels.count()
	}
	return counts
}

func (s *Scorer) reviewPixels(i int, matrix *page.Matrix) review {
	pixels := s.runs[i].pixels
	for _, cell := range pixels.cells {
		predicted := page.Nothing
		if cell.predicted != dataset.NoClass {
			predicted = s.classes.Classes[cell.predicted].Name
		}
		matrix.AddMany(s.classes.Classes[cell.truth].Name, predicted, cell.pixels)
	}
	matrix.Shares = true
	counts := pixels.count()
	wrong := float64(counts.objects-counts.right) / float64(max(counts.objects, 1))
	picture := page.Picture{
		Caption: fmt.Sprintf("%.1f %% of the pixels are wrong", 100*wrong),
		Maps:    [2]func() *page.ClassMap{pixels.truth.expander(s.classes.Classes), pixels.predicted.expander(s.classes.Classes)},
	}
	return review{picture: picture, errors: wrong}
}

// thumbnail is a small copy of a class map, as runs. It takes a few kilobytes, so
// one can be kept for every image until the worst are known.
type thumbnail struct {
	width, height int
	runs          []classRun
}

type classRun struct{ class, length int32 }

func shrink(m *result.ClassMap, classOf func(uint16) int) thumbnail {
	const side = 256
	width, height := m.Rect.Dx(), m.Rect.Dy()
	step := (max(width, height) + side - 1) / side
	t := thumbnail{width: (width + step - 1) / step, height: (height + step - 1) / step}
	var last uint16
	for y := 0; y < height; y += step {
		for x := 0; x < width; x += step {
			value := m.Classes[y*width+x]
			if t.runs == nil || value != last {
				t.runs = append(t.runs, classRun{class: int32(classOf(value))})
			}
			t.runs[len(t.runs)-1].length++
			last = value
		}
	}
	return t
}

func (t thumbnail) expander(classes []dataset.Class) func() *page.ClassMap {
	if t.runs == nil {
		return nil
	}
	return func() *page.ClassMap {
		m := &page.ClassMap{Width: t.width, Height: t.height, Names: map[int]string{}}
		for _, run := range t.runs {
			m.Classes = append(m.Classes, slices.Repeat([]int{int(run.class)}, int(run.length))...)
			if run.class != dataset.NoClass {
				m.Names[int(run.class)] = classes[run.class].Name
			}
		}
		return m
	}
}
