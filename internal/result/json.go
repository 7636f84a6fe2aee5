package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/result/geom"
)

// Schema is the version of the JSON record. Keys may be added within it.
const Schema = 1

type whole = jsonread.Whole

// In the wire types, a pointer tells a value that is absent or null from a zero.
type wireRecord struct {
	Schema     whole           `json:"schema"`
	Source     string          `json:"source"`
	Frame      *whole          `json:"frame,omitzero"`
	Time       *float64        `json:"time,omitzero"`
	Width      whole           `json:"width,omitzero"`
	Height     whole           `json:"height,omitzero"`
	Detections []wireDetection `json:"detections,omitzero"`
	Classes    []wireLabel     `json:"classes,omitzero"`
	Error      string          `json:"error,omitzero"`
}

type wireLabel struct {
	Name       string   `json:"name"`
	Class      *whole   `json:"class"`
	Confidence *float64 `json:"confidence"`
}

type wireDetection struct {
	wireLabel
	Box       wireBox     `json:"box"`
	TrackID   whole       `json:"track_id,omitzero"`
	MaskArea  *whole      `json:"mask_area,omitzero"`
	Segments  *wirePoints `json:"segments,omitzero"`
	Keypoints *wirePoints `json:"keypoints,omitzero"`
}

type wireBox struct {
	X1 *float64 `json:"x1"`
	Y1 *float64 `json:"y1"`
	X2 *float64 `json:"x2"`
	Y2 *float64 `json:"y2"`
	X3 *float64 `json:"x3,omitzero"`
	Y3 *float64 `json:"y3,omitzero"`
	X4 *float64 `json:"x4,omitzero"`
	Y4 *float64 `json:"y4,omitzero"`
}

type wirePoints struct {
	X       []float64 `json:"x"`
	Y       []float64 `json:"y"`
	Visible []float64 `json:"visible,omitzero"`
}

// RoundPixels rounds a coordinate as every output format writes it. Adding 0
// turns -0 into 0.
func RoundPixels(v float64) float64 { return math.Round(v*1e3)/1e3 + 0 }

// RoundScore rounds a confidence as every output format writes it.
func RoundScore(v float64) float64 { return math.Round(v*1e5)/1e5 + 0 }

// MarshalJSON writes the record in the current schema.
func (r *Record) MarshalJSON() ([]byte, error) {
	w := wireRecord{Schema: Schema, Source: r.Source, Width: whole(r.Width), Height: whole(r.Height), Error: r.Error}
	if r.Frame != nil {
		w.Frame, w.Time = new(whole(r.Frame.Index)), new(math.Round(r.Frame.Time*1e6)/1e6)
	}
	w.Detections = each(r.Detections, Detection.wire)
	w.Classes = each(r.Classes, Label.wire)
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(w)
	return bytes.TrimSuffix(line.Bytes(), []byte("\n")), err
}

// UnmarshalJSON reads a record of this or an earlier schema. One with no
// schema, as a Python script may write it, counts as the first.
func (r *Record) UnmarshalJSON(data []byte) error {
	var w wireRecord
	if err := jsonread.Unmarshal(data, &w); err != nil {
		return err
	}
	switch {
	case w.Schema > Schema:
		return fmt.Errorf("the record has schema %d, and this ortrun reads up to %d", w.Schema, Schema)
	case w.Source == "" || w.Detections == nil && w.Classes == nil && w.Error == "":
		return errors.New(`not a record: expected "source" and one of "detections", "classes" and "error"`)
	}
	for i, d := range w.Detections {
		switch b := d.Box; {
		case d.Class == nil || d.Confidence == nil || b.X1 == nil || b.Y1 == nil || b.X2 == nil || b.Y2 == nil:
			return fmt.Errorf(`detection %d lacks a number: expected "class", "confidence" and a "box" from x1 to y2`, i+1)
		case !d.Segments.paired() || !d.Keypoints.paired():
			return fmt.Errorf("the lists of the points of detection %d differ in length", i+1)
		}
	}
	for i, l := range w.Classes {
		if l.Class == nil || l.Confidence == nil {
			return fmt.Errorf(`class %d lacks a number: expected "class" and "confidence"`, i+1)
		}
	}
	*r = Record{
		Source: w.Source, Width: int(w.Width), Height: int(w.Height), Error: w.Error,
		Detections: each(w.Detections, wireDetection.detection), Classes: each(w.Classes, wireLabel.label),
	}
	if w.Frame != nil {
		r.Frame = &Frame{int(*w.Frame), *cmp.Or(w.Time, new(0.0))}
	}
	return nil
}

func (l Label) wire() wireLabel {
	return wireLabel{l.Name, new(whole(l.Class)), new(RoundScore(l.Confidence))}
}

func (w wireLabel) label() Label { return Label{w.Name, int(*w.Class), *w.Confidence} }

func (d Detection) wire() wireDetection {
	px := func(v float64) *float64 { return new(RoundPixels(v)) }
	w := wireDetection{wireLabel: d.Label.wire(), TrackID: whole(d.TrackID)}
	if q := d.Corners; q != nil {
		w.Box = wireBox{px(q[0].X), px(q[0].Y), px(q[1].X), px(q[1].Y), px(q[2].X), px(q[2].Y), px(q[3].X), px(q[3].Y)}
	} else {
		w.Box = wireBox{X1: px(d.Box.X1), Y1: px(d.Box.Y1), X2: px(d.Box.X2), Y2: px(d.Box.Y2)}
	}
	if d.Mask != nil {
		w.MaskArea, w.Segments = new(whole(d.Mask.Area)), &wirePoints{X: []float64{}, Y: []float64{}}
		for _, p := range d.Mask.Outline {
			w.Segments.add(p)
		}
	}
	if len(d.Keypoints) > 0 {
		w.Keypoints = &wirePoints{}
		for _, k := range d.Keypoints {
			w.Keypoints.add(k.Point)
			w.Keypoints.Visible = append(w.Keypoints.Visible, RoundScore(k.Visible))
		}
	}
	return w
}

func (w wireDetection) detection() Detection {
	b := w.Box
	d := Detection{Label: w.label(), Box: geom.Box{X1: *b.X1, Y1: *b.Y1, X2: *b.X2, Y2: *b.Y2}, TrackID: int(w.TrackID)}
	if b.X3 != nil && b.Y3 != nil && b.X4 != nil && b.Y4 != nil {
		d.Corners = &geom.Quad{{X: *b.X1, Y: *b.Y1}, {X: *b.X2, Y: *b.Y2}, {X: *b.X3, Y: *b.Y3}, {X: *b.X4, Y: *b.Y4}}
		d.Box = d.Corners.Hull()
	}
	if w.MaskArea != nil || w.Segments != nil {
		d.Mask = &Mask{Outline: w.Segments.points()}
		if w.MaskArea != nil {
			d.Mask.Area = int(*w.MaskArea)
		}
	}
	for i, p := range w.Keypoints.points() {
		k := Keypoint{p, 1}
		if w.Keypoints.Visible != nil {
			k.Visible = w.Keypoints.Visible[i]
		}
		d.Keypoints = append(d.Keypoints, k)
	}
	return d
}

func (w *wirePoints) add(p geom.Point) {
	w.X, w.Y = append(w.X, RoundPixels(p.X)), append(w.Y, RoundPixels(p.Y))
}

func (w *wirePoints) paired() bool {
	return w == nil || len(w.Y) == len(w.X) && (w.Visible == nil || len(w.Visible) == len(w.X))
}

func (w *wirePoints) points() (points []geom.Point) {
	if w == nil {
		return nil
	}
	for i, x := range w.X {
		points = append(points, geom.Point{X: x, Y: w.Y[i]})
	}
	return points
}

// each maps a slice, keeping nil apart from empty.
func each[A, B any](from []A, f func(A) B) []B {
	if from == nil {
		return nil
	}
	to := make([]B, len(from))
	for i, a := range from {
		to[i] = f(a)
	}
	return to
}
