package eval

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"ortrun/internal/dataset"
	"ortrun/internal/report/page"
)

// Page lays out the scorer's report for people, with the first of mistakes.
func (s *Scorer) Page(mistakes []Mistake) *page.Page {
	report := s.report
	p := &page.Page{
		Title: "ortrun eval", Facts: append(report.facts(), report.readings(true)...), Warnings: report.Warnings,
		Sides: [2]string{"annotated", "predicted"}, Matrix: &page.Matrix{},
	}
	for _, scores := range report.Scores {
		group := page.Group{Title: capitalised(scores.Kind)}
		for _, f := range scores.Figures {
			group.Figures = append(group.Figures, page.Figure{Title: f.Title, Value: f.String()})
		}
		p.Groups = append(p.Groups, group)
		p.Tables = append(p.Tables, page.Table{Title: group.Title + ", one class at a time", Rows: scores.table()})
	}
	if report.Precision != nil {
		title := fmt.Sprintf("Thresholds for a precision of %g", report.Precision.Target)
		p.Tables = append(p.Tables, page.Table{Title: title, Note: report.Precision.flag(), Rows: report.Precision.table()})
	}
	if s.data.Kind == dataset.Objects {
		p.Curves = s.curves()
		if report.Baseline != nil {
			p.Curves = s.comparedCurves(report.Baseline)
		}
		p.Matrix.Caption = fmt.Sprintf("This and the images below are at IoU 0.5 and %s.", s.operating.description)
	}
	c := report.Baseline
	if c != nil {
		p.Summary = append(p.Summary, page.Table{
			Title: "Against the baseline",
			Note:  "A change is called worse or better if its interval leaves out 0, and it rests on ten images or more.",
			Rows:  c.overallTable(),
		})
		for _, changes := range c.Changes {
			p.Summary = append(p.Summary, page.Table{
				Title: capitalised(changes.Kind) + " against the baseline, one class at a time",
				Note:  "The sure changes come first. A long table scrolls.",
				Rows:  changes.classTable(), Scrolls: true,
			})
		}
		p.Galleries = append(p.Galleries, s.regressions(c))
	}

	var worst page.Worst
	for i := range s.scope() {
		r := s.method.review(s, i, p.Matrix)
		worst.Offer(s.placed(r.picture, i), r.errors+r.confidence)
	}
	p.Galleries = append(p.Galleries, page.Gallery{Title: "The worst images", Sides: p.Sides, Pictures: worst.Pictures()})
	for _, m := range mistakes[:min(len(mistakes), page.MostCrops)] {
		p.Crops = append(p.Crops, s.crop(m))
	}
	return p
}

func capitalised(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

// placed gives a picture the name, file and size of an image.
func (s *Scorer) placed(picture page.Picture, i int) page.Picture {
	picture.Name = s.data.Images[i].File
	picture.Path = cmp.Or(s.data.Images[i].Path, s.runs[i].path)
	// COCO's annotations need not give a size, and nor does an error record.
	picture.Size = cmp.Or(s.runs[i].size, image.Pt(640, 480))
	return picture
}

// regressions shows the images whose errors rose the most, with both runs' results.
func (s *Scorer) regressions(c *Comparison) page.Gallery {
	var worst page.Worst
	var unused page.Matrix
	for _, i := range c.images {
		was, is := c.baseline.method.review(c.baseline, i, &unused), s.method.review(s, i, &unused)
		picture := page.Picture{Caption: fmt.Sprintf("baseline: %s; new: %s", was.picture.Caption, is.picture.Caption)}
		for side, r := range []review{was, is} {
			picture.Marks[side] = r.results()
			picture.Maps[side] = r.picture.Maps[1]
		}
		worst.Offer(s.placed(picture, i), is.errors-was.errors)
	}
	gallery := page.Gallery{Title: "The images that got worse most", Sides: [2]string{"baseline", "new"}, Pictures: worst.Pictures()}
	if s.data.Kind == dataset.Objects {
		gallery.Note = fmt.Sprintf("The baseline is shown at %s, and the new run at %s. A dashed orange box is an annotated object that was missed.",
			c.baseline.operating.description, s.operating.description)
	}
	return gallery
}

// results returns the marks of the predictions, and of the annotations that they missed.
func (r review) results() []page.Mark {
	marks := slices.Clone(r.picture.Marks[1])
	for _, mark := range r.picture.Marks[0] {
		if mark.State == page.Wrong {
			mark.State = page.Missed
			marks = append(marks, mark)
		}
	}
	return marks
}

func (s *Scorer) crop(m Mistake) page.Crop {
	crop := page.Crop{Picture: s.placed(page.Picture{}, m.image)}
	what := map[MistakeKind]string{
		MissingLabel: m.Suggested + " with no label",
		WrongClass:   m.Annotated + " may be " + m.Suggested,
		MisplacedBox: m.Annotated + " is badly placed",
		Duplicate:    m.Annotated + " is labelled twice",
	}[m.Kind]
	crop.Caption = fmt.Sprintf("%s (%.2f)", what, m.Score)
	if m.Box == nil {
		return crop
	}
	crop.Focus = m.Box.Union(*m.SuggestedBox)
	crop.Marks[0] = []page.Mark{{Outline: page.Outline(*m.SuggestedBox), State: page.Right}}
	if m.Kind != MissingLabel {
		crop.Marks[0] = append(crop.Marks[0], page.Mark{Outline: page.Outline(*m.Box), State: page.Missed})
	}
	return crop
}
