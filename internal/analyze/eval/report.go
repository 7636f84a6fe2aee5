package eval

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/text"
)

// Report is the result of a run. Its JSON form is a public contract (docs/eval.md).
type Report struct {
	// Scores has the boxes, or a classifier's classes, and then the masks and
	// keypoints if both sides have them.
	Scores                       []Scores
	Images, Objects, Predictions int
	BestF1                       *Threshold // nil for a classifier, and where nothing was found
	Warnings                     []string
	Failures                     []Failure
}

// Failure is an input that could not be run.
type Failure struct {
	Source string `json:"source"`
	Error  string `json:"error"`
}

// Scores are the figures for one kind of answer.
type Scores struct {
	Kind    string // "boxes", "masks", "keypoints" or "classes"
	Figures []Figure
	Classes []ClassScores // those with annotations
}

// ClassScores are the main figures for one class.
type ClassScores struct {
	ID      int
	Name    string
	Objects int
	Figures []Figure
}

// Main returns the first figure of a kind: its mAP, or top-1 for "classes".
func (r *Report) Main(kind string) (Figure, bool) {
	for _, s := range r.Scores {
		if s.Kind == kind {
			return s.Figures[0], true
		}
	}
	return Figure{}, false
}

// MAP returns the mAP of the boxes, or a classifier's top-1 accuracy.
func (r *Report) MAP() float64 { return r.Scores[0].Figures[0].Value }

// String gives three decimals, as pycocotools prints.
func (f Figure) String() string {
	if f.Value == Undefined {
		return "-"
	}
	return strconv.FormatFloat(f.Value, 'f', 3, 64)
}

// members is a JSON object that keeps its order.
type members []member

type member struct {
	key   string
	value any
}

// MarshalJSONTo implements [json.MarshalerTo].
func (m members) MarshalJSONTo(encoder *jsontext.Encoder) error {
	err := encoder.WriteToken(jsontext.BeginObject)
	for _, member := range m {
		err = errors.Join(err, encoder.WriteToken(jsontext.String(member.key)), json.MarshalEncode(encoder, member.value))
	}
	return errors.Join(err, encoder.WriteToken(jsontext.EndObject))
}

func (m members) with(figures []Figure) members {
	for _, f := range figures {
		m = append(m, member{f.Key, f.Value})
	}
	return m
}

func (s *Scores) classMembers() member {
	var classes []members
	for _, c := range s.Classes {
		classes = append(classes, members{{"id", c.ID}, {"name", c.Name}, {"objects", c.Objects}}.with(c.Figures))
	}
	return member{"classes", classes}
}

// MarshalJSON puts the first of the Scores at the top level.
func (r *Report) MarshalJSON() ([]byte, error) {
	m := append(members{}.with(r.Scores[0].Figures), members{
		{"images", r.Images}, {"objects", r.Objects}, {"predictions", r.Predictions}, {"best_f1", r.BestF1},
		{"warnings", r.Warnings}, {"errors", r.Failures}, r.Scores[0].classMembers(),
	}...)
	for _, s := range r.Scores[1:] {
		m = append(m, member{s.Kind, append(members{}.with(s.Figures), s.classMembers())})
	}
	return json.Marshal(m, jsontext.AllowInvalidUTF8(true))
}

// table has a row for each class, under a row of titles.
func (s *Scores) table() (rows [][]string) {
	for i, c := range s.Classes {
		titles, row := []string{"class", "objects"}, []string{text.Printable(c.Name), strconv.Itoa(c.Objects)}
		for _, f := range c.Figures {
			titles, row = append(titles, f.Title), append(row, f.String())
		}
		if i == 0 {
			rows = append(rows, titles)
		}
		rows = append(rows, row)
	}
	return rows
}

func (r *Report) totals() string {
	return fmt.Sprintf("%s, %s, %s", text.Count(r.Images, "image"), text.Count(r.Objects, "object"), text.Count(r.Predictions, "prediction"))
}

func (t *Threshold) String() string {
	return fmt.Sprintf("best F1 %.3f at confidence %.3f (precision %.3f, recall %.3f, IoU 0.5)", t.F1, t.Confidence, t.Precision, t.Recall)
}

// WriteText writes the tables by class first, so that the figures are what stays
// on the screen.
func (r *Report) WriteText(w io.Writer) error {
	const figuresToALine = 3
	columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, s := range r.Scores {
		for i, row := range s.table() {
			if i == 0 && len(r.Scores) > 1 {
				row[0] += " (" + s.Kind + ")"
			}
			fmt.Fprintln(columns, strings.Join(row, "\t"))
		}
		fmt.Fprintln(columns)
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
	fmt.Fprintln(columns, r.totals())
	if r.BestF1 != nil {
		fmt.Fprintln(columns, r.BestF1)
	}
	return columns.Flush()
}
