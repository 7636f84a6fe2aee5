package result

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/result/geom"
)

// Schema is the version of the JSON record. Keys may be added within it.
const Schema = 1

type whole = jsonread.Whole

// In the wire types, a pointer tells a value that is absent or null from a zero.
type wireRecord struct {
	Schema whole  `json:"schema"`
	Source string `json:"source"`
	FrameKeys
	Width  whole `json:"width,omitzero"`
	Height whole `json:"height,omitzero"`
	wireAnswer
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
	Then      *wireAnswer `json:"then,omitzero"`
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

// partlyRotated says whether the box has some of its last two corners, but not all.
func (b wireBox) partlyRotated() bool {
	rest := []*float64{b.X3, b.Y3, b.X4, b.Y4}
	return slices.Contains(rest, nil) && cmp.Or(rest...) != nil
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
	w := wireRecord{Schema: Schema, Source: EscapeSource(r.Source), Width: whole(r.Width), Height: whole(r.Height), wireAnswer: r.wireAnswer()}
	w.FrameKeys = r.Frame.Keys()
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(w)
	return bytes.TrimSuffix(line.Bytes(), []byte("\n")), err
}

// UnmarshalJSON reads a record of this or an earlier schema. One with no
// schema, as a Python script may write it, counts as the first. One with no task
// gets the task that its content shows.
func (r *Record) UnmarshalJSON(data []byte) error {
	var w wireRecord
	if err := jsonread.UnmarshalData(data, &w); err != nil {
		return err
	}
	switch {
	case w.Schema > Schema:
		return fmt.Errorf("the record has schema %d, and this ortrun reads up to %d", w.Schema, Schema)
	case w.Source == "":
		return errNoRecord
	}
	if err := w.check(); err != nil {
		return err
	}
	*r = w.record()
	r.Source = UnescapeSource(w.Source)
	r.Width, r.Height = int(w.Width), int(w.Height)
	r.Frame = w.Place()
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
	w.Keypoints = wireKeypoints(d.Keypoints)
	if d.Then != nil {
		w.Then = new(d.Then.wireAnswer())
	}
	return w
}

func (w wireDetection) detection() Detection {
	b := w.Box
	d := Detection{Label: w.label(), Box: geom.Box{X1: *b.X1, Y1: *b.Y1, X2: *b.X2, Y2: *b.Y2}, TrackID: int(w.TrackID)}
	if b.X3 != nil {
		d.Corners = &geom.Quad{{X: *b.X1, Y: *b.Y1}, {X: *b.X2, Y: *b.Y2}, {X: *b.X3, Y: *b.Y3}, {X: *b.X4, Y: *b.Y4}}
		d.Box = d.Corners.Hull()
	}
	if w.MaskArea != nil || w.Segments != nil {
		d.Mask = &Mask{Outline: w.Segments.points()}
		if w.MaskArea != nil {
			d.Mask.Area = int(*w.MaskArea)
		}
	}
	d.Keypoints = w.Keypoints.keypoints()
	if w.Then != nil {
		d.Then = new(w.Then.record())
	}
	return d
}

func wireKeypoints(keypoints []Keypoint) *wirePoints {
	if len(keypoints) == 0 {
		return nil
	}
	w := &wirePoints{}
	for _, k := range keypoints {
		w.add(k.Point)
		w.Visible = append(w.Visible, RoundScore(k.Visible))
	}
	return w
}

func (w *wirePoints) keypoints() (keypoints []Keypoint) {
	for i, p := range w.points() {
		k := Keypoint{p, 1}
		if w.Visible != nil {
			k.Visible = w.Visible[i]
		}
		keypoints = append(keypoints, k)
	}
	return keypoints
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
