package score

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/model/family"
	"ortrun/internal/predict"
)

// Fit is what [FitPixels] found. Its JSON is a public contract.
type Fit struct {
	Images   int            `json:"images"`
	Score    string         `json:"score"`     // the name of each recipe's Score
	RankedBy string         `json:"ranked_by"` // and of its Fit
	Recipes  []*Trial       `json:"recipes"`   // the best first
	Warnings []string       `json:"warnings,omitempty"`
	Failures []eval.Failure `json:"failures,omitempty"`
}

// Trial is one recipe with its figures.
type Trial struct {
	Flags string  `json:"flags"`
	Score float64 `json:"score"`
	Fit   float64 `json:"fit"`
	Tied  bool    `json:"tied"` // the images cannot tell it from the best

	Model predict.Model `json:"-"`

	scaling *family.Overrides // one of scalings
	resize  int               // its place in [resizesFor]
	scorer  *eval.Scorer
	report  *eval.Report
}

// Check reports a result in which hardly any recipe is surely worse than the best, as with the wrong labels.
func (f *Fit) Check() error {
	worse := slices.DeleteFunc(slices.Clone(f.Recipes), func(t *Trial) bool { return t.Tied })
	const fewestToCompare = 7 // with fewer, the user has fixed the scaling, and the rest may well not matter
	const fewestWorse = 3     // those for the other range of pixels, 0..255 or about 0..1, are more
	if len(f.Recipes) < fewestToCompare || len(worse) >= fewestWorse {
		return nil
	}
	return hint.With(errors.New("no recipe does clearly better than the others"),
		"use more photos, and check that the model's labels are those of the annotations")
}

// WriteText lists the recipes, and says what follows from them.
func (f *Fit) WriteText(w io.Writer) error {
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(mark, score, fit, flags string) {
		if f.RankedBy != f.Score {
			score += "\t" + fit
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\n", mark, score, flags)
	}
	row("", f.Score, f.RankedBy, "recipe")
	tied := 0
	for i, t := range f.Recipes {
		mark := ""
		if i == 0 {
			mark = "best"
		} else if t.Tied {
			mark = "tied"
			tied++
		}
		row(mark, fmt.Sprintf("%.3f", t.Score), fmt.Sprintf("%.3f", t.Fit), t.Flags)
	}
	verdict := "the best is surely better than each of the others"
	if tied > 0 {
		verdict = "those that are tied cannot be told from the best"
	}
	fmt.Fprintf(columns, "\nOn %s, %s.\n", text.Count(f.Images, "image"), verdict)
	return columns.Flush()
}
