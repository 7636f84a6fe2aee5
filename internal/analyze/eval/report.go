package eval

import (
	"errors"
	"slices"
	"strconv"

	"ortrun/internal/dataset"
	"ortrun/internal/result"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

	ReadAs    *Reading         // set by whoever ran the model, for both sides or for none
	Precision *PrecisionReport // set by [Scorer.SeekPrecision]
	Baseline  *Comparison      // set by [Scorer.Compare]

	classes []dataset.Class // also those with no objects
}

// Failure is an input that could not be run.
type Failure struct {
	Source string `json:"source"`
	Error  string `json:"error"`
}

// Scores are the figures for one kind of answer.
type Scores struct {
	Kind    string // "boxes", "masks", "keypoints", "classes" or "pixels"
	Figures []Figure
	Classes []ClassScores // those with annotations

	unit      string           // what ClassScores.Objects counts: "object" or "pixel"
	statistic func() statistic // prepares to work the first figures out again, for the bootstrap
}

// ClassScores are the main figures for one class.
type ClassScores struct {
	ID      int
	Name    string
	Objects int
	Figures []Figure

	index int // among the dataset's classes
}

// Main returns the first figure of a kind: its mAP, top-1 or mIoU.
func (r *Report) Main(kind string) (Figure, bool) {
	s := r.scores(kind)
	if s != nil {
		return s.Figures[0], true
	}
	return Figure{}, false
}

// MAP returns the mAP of the boxes, a classifier's top-1 accuracy, or the mIoU.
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
		classes = append(classes, members{{"id", c.ID}, {"name", c.Name}, {s.unit + "s", c.Objects}}.with(c.Figures))
	}
	return member{"classes", classes}
}

// MarshalJSON puts the first of the Scores at the top level.
func (r *Report) MarshalJSON() ([]byte, error) {
	m := append(members{}.with(r.Scores[0].Figures), members{
		{"images", r.Images}, {r.Scores[0].unit + "s", r.Objects}, {"predictions", r.Predictions}, {"best_f1", r.BestF1},
		{"warnings", r.Warnings}, {"errors", r.escapedFailures()}, r.Scores[0].classMembers(),
	}...)
	for _, s := range r.Scores[1:] {
		m = append(m, member{s.Kind, append(members{}.with(s.Figures), s.classMembers())})
	}
	if r.ReadAs != nil {
		m = append(m, member{"read_as", r.ReadAs})
	}
	if r.Precision != nil {
		m = append(m, member{"precision", r.Precision})
	}
	if r.Baseline != nil {
		m = append(m, member{"baseline", r.Baseline.members()})
	}
	return json.Marshal(m, jsontext.AllowInvalidUTF8(true))
}

func (r *Report) escapedFailures() []Failure {
	failures := slices.Clone(r.Failures)
	for i := range failures {
		failures[i].Source = result.EscapeSource(failures[i].Source)
	}
	return failures
}
