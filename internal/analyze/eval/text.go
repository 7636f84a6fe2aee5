package eval

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"ortrun/internal/base/text"
)

// table has a row for each class, under a row of titles.
func (s *Scores) table() (rows [][]string) {
	for i, c := range s.Classes {
		titles := []string{"class", s.unit + "s"}
		row := []string{c.Name, strconv.Itoa(c.Objects)}
		for _, f := range c.Figures {
			titles = append(titles, f.Title)
			row = append(row, f.String())
		}
		if i == 0 {
			rows = append(rows, titles)
		}
		rows = append(rows, row)
	}
	return rows
}

// classTables has the baseline beside each class if there is one, and otherwise more figures.
func (r *Report) classTables() (tables [][][]string) {
	for _, s := range r.Scores {
		rows := s.table()
		if rows != nil && len(r.Scores) > 1 {
			rows[0][0] += " (" + s.Kind + ")"
		}
		if r.Baseline != nil {
			i := slices.IndexFunc(r.Baseline.Changes, func(c Changes) bool { return c.Kind == s.Kind })
			if i >= 0 {
				rows = r.Baseline.Changes[i].classTable()
			}
		}
		tables = append(tables, rows)
	}
	return tables
}

func (r *Report) totals() string {
	return fmt.Sprintf("%s, %s, %s", text.Count(r.Images, "image"), text.Count(r.Objects, r.Scores[0].unit),
		text.Count(r.Predictions, "prediction"))
}

func (t *Threshold) String() string {
	return fmt.Sprintf("best F1 %.3f at confidence %.3f (precision %.3f, recall %.3f, IoU 0.5)",
		t.F1, t.Confidence, t.Precision, t.Recall)
}

// WriteText writes the tables by class first, so that the figures are what stays
// on the screen.
func (r *Report) WriteText(w io.Writer) error {
	const figuresToALine = 3
	var out bytes.Buffer
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	writeTable := func(rows [][]string) {
		for _, row := range rows {
			cells := make([]string, len(row))
			for i, cell := range row {
				cells[i] = text.Printable(cell)
			}
			fmt.Fprintln(columns, strings.Join(cells, "\t"))
		}
		fmt.Fprintln(columns)
	}
	for _, rows := range r.classTables() {
		writeTable(rows)
	}
	if r.Precision != nil {
		writeTable(r.Precision.table())
	}
	for _, s := range r.Scores {
		title := s.Kind
		for line := range slices.Chunk(s.Figures, figuresToALine) {
			for _, f := range line {
				title += "\t  " + f.Title + "\t" + f.String()
			}
			fmt.Fprintln(columns, title)
			title = ""
		}
		fmt.Fprintln(columns)
	}
	if r.Baseline != nil {
		writeTable(r.Baseline.overallTable())
	}
	if r.Baseline != nil {
		for _, reading := range r.readings(false) {
			fmt.Fprintln(columns, text.Printable(reading))
		}
	}
	for _, fact := range r.facts() {
		fmt.Fprintln(columns, fact)
	}
	if r.Precision != nil {
		fmt.Fprintf(columns, "for a precision of %g, give 'ortrun infer' these thresholds:\n%s\n",
			r.Precision.Target, text.Printable(r.Precision.flag()))
	}
	if err := columns.Flush(); err != nil {
		return err
	}
	var trimmed strings.Builder // a row whose last cell is empty ends in spaces
	for line := range strings.Lines(out.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(w, trimmed.String())
	return err
}

// facts are the lines that say what the figures stand on.
func (r *Report) facts() []string {
	facts := []string{r.totals()}
	if r.BestF1 != nil {
		facts = append(facts, r.BestF1.String())
	}
	if r.Baseline != nil {
		facts = append(facts, r.Baseline.method())
	}
	return facts
}
