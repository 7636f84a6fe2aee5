package similar

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"

	"ortrun/internal/base/text"
	"ortrun/internal/report"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
)

// The JSON of these types is a public contract (docs/similar.md).

// A Report is [Groups] or [Answers].
type Report interface {
	WriteText(io.Writer) error
	WriteCSV(io.Writer) error
	Page() *page.Page
}

// Groups is the report of [Set.Groups].
type Groups struct {
	Embeddings int     `json:"embeddings"`
	Threshold  float64 `json:"threshold"`
	Groups     []Group `json:"groups"`
}

// Answers is the report of [Set.Nearest].
type Answers struct {
	Embeddings int      `json:"embeddings"`
	Queries    []Answer `json:"queries"`
}

// WriteText writes the groups for people.
func (g Groups) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i, group := range g.Groups {
		writeMatches(out, fmt.Sprint("group ", i+1), group.Members)
		fmt.Fprintln(out)
	}
	fmt.Fprintln(out, g.summary())
	return out.Flush()
}

func (g Groups) summary() string {
	grouped := 0
	for _, group := range g.Groups {
		grouped += len(group.Members)
	}
	return fmt.Sprintf("%s at a similarity of %g or more, with %d of %s",
		text.Count(len(g.Groups), "group"), g.Threshold, grouped, text.Count(g.Embeddings, "embedding"))
}

// Paths returns the file of each match, once, in the order of the matches.
func (a Answers) Paths() (paths []string) {
	listed := map[string]bool{}
	for _, answer := range a.Queries {
		for _, m := range answer.Matches {
			if !listed[m.Source] {
				paths = append(paths, result.UnescapeSource(m.Source))
			}
			listed[m.Source] = true
		}
	}
	return paths
}

// WriteText writes the answers for people.
func (a Answers) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i, answer := range a.Queries {
		if i > 0 {
			fmt.Fprintln(out)
		}
		writeMatches(out, answer.Query.title(), answer.Matches)
	}
	return out.Flush()
}

func writeMatches(w io.Writer, title string, matches []Match) {
	fmt.Fprintln(w, text.Printable(title))
	for _, m := range matches {
		fmt.Fprintf(w, "  %6.3f  %s\n", m.Similarity, text.Printable(m.title()))
	}
	if len(matches) == 0 {
		fmt.Fprintln(w, "  no match")
	}
}

// WriteCSV writes a row for each member of each group.
func (g Groups) WriteCSV(w io.Writer) error {
	rows := [][]string{slices.Concat([]string{"group", "similarity"}, itemColumns)}
	for i, group := range g.Groups {
		for _, m := range group.Members {
			rows = append(rows, slices.Concat([]string{strconv.Itoa(i + 1), decimal(m.Similarity)}, m.cells()))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// WriteCSV writes a row for each match of each query.
func (a Answers) WriteCSV(w io.Writer) error {
	rows := [][]string{slices.Concat([]string{"query", "rank", "similarity"}, itemColumns)}
	for _, answer := range a.Queries {
		for i, m := range answer.Matches {
			rows = append(rows, slices.Concat([]string{report.CSVText(answer.Query.String()), strconv.Itoa(i + 1), decimal(m.Similarity)}, m.cells()))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

var itemColumns = []string{"source", "row", "frame", "time", "detection", "name", "confidence", "x1", "y1", "x2", "y2", "page"}

func (it Item) cells() []string {
	frame, box := make([]string, 2), make([]string, 4)
	confidence := ""
	if it.Confidence != nil {
		confidence = decimal(*it.Confidence)
	}
	if it.Frame != nil {
		frame = []string{optional((*int)(it.Frame)), decimal(*it.Time)}
	}
	if b := it.Box; b != nil {
		box = []string{decimal(b.X1), decimal(b.Y1), decimal(b.X2), decimal(b.Y2)}
	}
	picture := []string{report.CSVText(it.Source), optional(it.Row)}
	object := []string{optional(it.Detection), report.CSVText(it.Name), confidence}
	return slices.Concat(picture, frame, object, box, []string{optional((*int)(it.Page))})
}

func decimal(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func optional(n *int) string {
	if n == nil {
		return ""
	}
	return strconv.Itoa(*n)
}
