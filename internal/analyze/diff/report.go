package diff

import (
	"bufio"
	"cmp"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/base/text"
	"ortrun/internal/report/junit"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func (k Kind) words() string { return strings.ReplaceAll(string(k), "_", " ") }

// lines has one for each difference.
func (c *comparison) lines() (lines []string) {
	for _, p := range c.pairs {
		if p.differs() {
			lines = append(lines, p.line())
		}
	}
	return lines
}

// tally words the counts of the kinds that occur.
func tally(counts map[Kind]int) string {
	var parts []string
	for _, kind := range kinds {
		n := counts[kind]
		if n > 0 && strings.HasSuffix(string(kind), "image") {
			parts = append(parts, text.Count(n, kind.words()))
		} else if n > 0 {
			parts = append(parts, strconv.Itoa(n)+" "+kind.words())
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no differences")
}

// Verdict says how many images differ.
func (r *Report) Verdict() string {
	if r.AllFailed() {
		return "every image failed in both runs, so nothing was compared"
	}
	differing := 0
	for _, c := range r.images {
		if slices.ContainsFunc(c.pairs, pair.differs) {
			differing++
		}
	}
	return fmt.Sprintf("%s in %d of %s", text.Count(r.Differences(), "difference"), differing, text.Count(len(r.images), "image"))
}

// Warnings says where the comparison may not be the one that was meant.
func (r *Report) Warnings() (warnings []string) {
	paired, pictures := 0, false
	lowest, strongest := math.Inf(1), 0.0 // of all detections, and of those that came or went
	for _, c := range r.images {
		if c.want == nil || c.got == nil {
			continue
		}
		paired++
		pictures = pictures || c.want.Output != nil
		for _, p := range c.pairs {
			d := cmp.Or(p.want, p.got)
			if d != nil && c.want.Detections != nil {
				lowest = min(lowest, d.Confidence)
				if p.kind == Missing || p.kind == New {
					strongest = max(strongest, d.Confidence)
				}
			}
		}
	}
	if paired == 0 {
		warnings = append(warnings, "the files have no image in common")
	}
	failed := r.failedTwice()
	if failed > 0 && !r.AllFailed() {
		warnings = append(warnings, text.Count(failed, "image")+" failed in both runs")
	}
	if pictures {
		warnings = append(warnings, "records do not hold the pixels of a model's new pictures, so only their sizes were compared")
	}
	const enough = 20 // detections, for the weakest to tell of a threshold
	if strongest > 0 && r.options.close(strongest, lowest) && r.Same() >= enough {
		warnings = append(warnings, fmt.Sprintf("only the weakest detections came or went: if the runs had a threshold of about %.2f, give it as --conf", lowest))
	}
	return warnings
}

// failedTwice counts the images that failed in both runs.
func (r *Report) failedTwice() (n int) {
	for _, c := range r.images {
		if c.want != nil && c.got != nil && c.failed() {
			n++
		}
	}
	return n
}

// WriteText writes a line for each difference, and one of totals.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for _, c := range r.images {
		for _, line := range c.lines() {
			fmt.Fprintln(out, text.Printable(c.record().Name()+": "+line))
		}
	}
	fmt.Fprintf(out, "%s: ", text.Count(len(r.images), "image"))
	if r.AllFailed() {
		fmt.Fprintln(out, "all failed")
		return out.Flush()
	}
	fmt.Fprintf(out, "%s the same, ", text.Count(r.Same(), r.Unit()))
	n := r.counts[borderline]
	if n > 0 {
		fmt.Fprintf(out, "%d borderline, ", n)
	}
	fmt.Fprintln(out, tally(r.counts))
	return out.Flush()
}

// JUnit has a case for each image.
func (r *Report) JUnit() *junit.Suite {
	suite := &junit.Suite{Name: "ortrun.diff"}
	allFailed := r.AllFailed()
	for _, c := range r.images {
		if allFailed {
			suite.Error(c.record().Name(), c.record().Error)
		} else {
			suite.Check(c.record().Name(), c.lines()...)
		}
	}
	return suite
}

type wireDifference struct {
	Source string `json:"source"`
	result.FrameKeys
	Kind   Kind           `json:"kind"`
	Detail string         `json:"detail"`
	Want   *wireDetection `json:"want,omitzero"`
	Got    *wireDetection `json:"got,omitzero"`
}

type wireDetection struct {
	result.Label
	Box map[string]float64 `json:"box,omitzero"`
}

func wire(d *result.Detection) *wireDetection {
	if d == nil {
		return nil
	}
	w := &wireDetection{Label: d.Label}
	b := d.Box
	if b != (geom.Box{}) {
		w.Box = map[string]float64{"x1": b.X1, "y1": b.Y1, "x2": b.X2, "y2": b.Y2}
	}
	return w
}

// JSON returns the report in a form to encode, which is a public contract (docs/diff.md).
func (r *Report) JSON() any {
	counts, differences := map[Kind]int{}, []wireDifference{}
	for _, kind := range kinds {
		counts[kind] = r.counts[kind]
	}
	for _, c := range r.images {
		for _, p := range c.pairs {
			rec := c.record()
			if p.differs() {
				differences = append(differences, wireDifference{result.EscapeSource(rec.Source), rec.Frame.Keys(), p.kind, p.detail, wire(p.want), wire(p.got)})
			}
		}
	}
	return struct {
		Images      int              `json:"images"`
		Failed      int              `json:"failed"`
		Unit        string           `json:"unit"`
		Same        int              `json:"same"`
		Borderline  int              `json:"borderline"`
		Agreement   float64          `json:"agreement"`
		Counts      map[Kind]int     `json:"counts"`
		Warnings    []string         `json:"warnings"`
		Differences []wireDifference `json:"differences"`
	}{len(r.images), r.failedTwice(), r.Unit(), r.Same(), r.counts[borderline], r.Agreement(), counts, append([]string{}, r.Warnings()...), differences}
}

// Page lays out the report for people.
func (r *Report) Page() *page.Page {
	const mostRows = 500
	o := r.options
	p := &page.Page{
		Title: "ortrun diff", Warnings: r.Warnings(), Sides: [2]string{"want", "got"}, Matrix: &page.Matrix{},
		Facts: []string{fmt.Sprintf("%s, within IoU %g and %g of confidence, at a threshold of %g", text.Count(len(r.images), "image"), o.IoU, o.Score, o.Conf)},
	}
	figures := []page.Figure{{Title: "agreement", Value: fmt.Sprintf("%.1f %%", math.Floor(1000*r.Agreement())/10)}}
	for _, kind := range slices.Concat([]Kind{same, borderline}, kinds) {
		figures = append(figures, page.Figure{Title: kind.words(), Value: strconv.Itoa(r.counts[kind])})
	}
	p.Groups = []page.Group{{Title: "Figures", Figures: figures}}

	var worst page.Worst
	var records [][2]*result.Record
	rows := [][]string{{"image", "difference"}}
	for _, c := range r.images {
		lines := c.lines()
		for _, line := range lines[:min(len(lines), mostRows+1-len(rows))] {
			rows = append(rows, []string{c.record().Name(), line})
		}
		if c.want != nil && c.got != nil {
			records = append(records, [2]*result.Record{c.want, c.got})
			picture := c.review(p.Matrix)
			if picture.Marks[0] != nil || picture.Marks[1] != nil {
				worst.Offer(picture, float64(len(lines)))
			}
		}
	}
	p.Curves = eval.Curves(records)
	p.Galleries = []page.Gallery{{Title: "The worst images", Sides: p.Sides, Pictures: worst.Pictures()}}
	if r.Differences() > 0 || r.AllFailed() {
		p.Failures = []string{r.Verdict()}
	}
	if r.Differences() > 0 {
		p.Tables = []page.Table{{Title: fmt.Sprintf("Differences (%d of %d)", len(rows)-1, r.Differences()), Rows: rows}}
	}
	return p
}

// review draws an image that both sides have, and counts its classes in matrix.
func (c *comparison) review(matrix *page.Matrix) page.Picture {
	picture := page.Picture{Name: c.want.Name(), Path: c.got.Source, Size: cmp.Or(c.want.Size(), c.got.Size(), image.Pt(640, 480))}
	if _, err := os.Stat(picture.Path); err != nil {
		picture.Path = c.want.Source
	}
	counts := map[Kind]int{}
	for _, p := range c.pairs {
		counts[p.kind]++
		state := cmp.Or(map[Kind]page.State{same: page.Right, borderline: page.Ignored}[p.kind], page.Wrong)
		names := [2]string{page.Nothing, page.Nothing}
		for side, d := range [2]*result.Detection{p.want, p.got} {
			// Of a classifier's answers, only the first is shown.
			if d == nil || c.want.Classes != nil && picture.Marks[side] != nil {
				continue
			}
			mark := page.Whole(fmt.Sprintf("%s %.2f", d.Name, d.Confidence), picture.Size)
			if d.Corners != nil {
				mark.Outline = d.Corners[:]
			} else if c.want.Classes == nil {
				mark.Outline = page.Outline(d.Box)
			}
			names[side], mark.State = d.Name, state
			picture.Marks[side] = append(picture.Marks[side], mark)
		}
		if p.kind != borderline && names != [2]string{page.Nothing, page.Nothing} {
			matrix.Add(names[0], names[1])
		}
	}
	picture.Caption = tally(counts)
	return picture
}
