package result

import (
	"errors"
	"fmt"
)

// wireAnswer is what a model said. It is the end of a record, and the whole of a
// detection's "then".
type wireAnswer struct {
	// Task is read as any value, since users could keep a key of their own under
	// this name before records had one.
	Task       any             `json:"task,omitzero"`
	Detections []wireDetection `json:"detections,omitzero"`
	Truncated  bool            `json:"truncated,omitzero"`
	Classes    []wireLabel     `json:"classes,omitzero"`
	Areas      []wireArea      `json:"areas,omitzero"`
	Map        *wireMap        `json:"map,omitzero"`
	Output     *wireSize       `json:"output,omitzero"`
	Embedding  []float32       `json:"embedding,omitzero"`
	Embedder   any             `json:"embedder,omitzero"` // any value, as Task is
	Text       *string         `json:"text,omitzero"`
	Confidence *float64        `json:"confidence,omitzero"`
	Keypoints  *wirePoints     `json:"keypoints,omitzero"`
	Values     []float32       `json:"values,omitzero"`
	Error      string          `json:"error,omitzero"`
}

type wireArea struct {
	Name   string   `json:"name"`
	Class  *whole   `json:"class"`
	Pixels *whole   `json:"pixels"`
	Share  *float64 `json:"share"`
}

// wireMap has all the digits of a float32, because depth has no fixed unit, and
// a saved map is turned back into values with its min and max.
type wireMap struct {
	Min  *float32 `json:"min"`
	Max  *float32 `json:"max"`
	Mean *float32 `json:"mean"`
}

type wireSize struct {
	Width  whole `json:"width"`
	Height whole `json:"height"`
}

var errNoRecord = errors.New(`not a record: expected "source", and either an answer such as "detections" or "classes", or an "error"`)

func (r *Record) wireAnswer() wireAnswer {
	if r.Error != "" {
		return wireAnswer{Error: r.Error}
	}
	w := wireAnswer{
		Detections: each(r.Detections, Detection.wire),
		Truncated:  r.Truncated,
		Classes:    each(r.Classes, Label.wire),
		Areas:      each(r.Areas, Area.wire),
		Embedding:  r.Embedding,
		Keypoints:  wireKeypoints(r.Keypoints),
		Values:     r.Values,
	}
	if r.Task != "" {
		w.Task = r.Task
	}
	if r.Embedding != nil && r.Embedder != "" {
		w.Embedder = r.Embedder
	}
	if m := r.Map; m != nil {
		w.Map = &wireMap{&m.Min, &m.Max, &m.Mean}
	}
	if p := r.Output; p != nil {
		w.Output = &wireSize{whole(p.Width), whole(p.Height)}
	}
	if t := r.Text; t != nil {
		w.Text = &t.Text
		w.Confidence = new(RoundScore(t.Confidence))
	}
	return w
}

func (a Area) wire() wireArea {
	return wireArea{a.Name, new(whole(a.Class)), new(whole(a.Pixels)), new(RoundScore(a.Share))}
}

func (w wireArea) area() Area { return Area{w.Name, int(*w.Class), int(*w.Pixels), *w.Share} }

// statedTask returns the task that the JSON names, or "" if it names none of ours.
func (w *wireAnswer) statedTask() Task {
	name, _ := w.Task.(string)
	if Task(name).Key() == "" {
		return ""
	}
	return Task(name)
}

// has says whether the JSON holds an answer under this key.
func (w *wireAnswer) has(key string) bool {
	switch key {
	case "detections":
		return w.Detections != nil
	case "classes":
		return w.Classes != nil
	case "areas":
		return w.Areas != nil
	case "map":
		return w.Map != nil
	case "output":
		return w.Output != nil
	case "embedding":
		return w.Embedding != nil
	case "text":
		return w.Text != nil
	case "keypoints":
		return w.Keypoints != nil && len(w.Keypoints.X) > 0
	case "values":
		return w.Values != nil
	}
	return false
}

// check reports the first thing that is missing. After it, record cannot fail.
func (w *wireAnswer) check() error {
	answered := false
	for _, task := range Tasks {
		answered = answered || w.has(task.Key())
	}
	task := w.statedTask()
	switch {
	case w.Error == "" && !answered:
		return errNoRecord
	case w.Error == "" && task != "" && !w.has(task.Key()):
		return fmt.Errorf("the task is %s, but the record has no %q", task, task.Key())
	case w.Map != nil && (w.Map.Min == nil || w.Map.Max == nil || w.Map.Mean == nil):
		return errors.New(`the map lacks a number: expected "min", "max" and "mean"`)
	case w.Output != nil && (w.Output.Width < 1 || w.Output.Height < 1):
		return errors.New(`the output lacks its size: expected a "width" and a "height" of 1 or more`)
	case w.Text != nil && w.Confidence == nil:
		return errors.New(`the text lacks its "confidence"`)
	case !w.Keypoints.paired():
		return errors.New("the lists of the keypoints differ in length")
	}
	for i := range w.Detections {
		if err := w.Detections[i].check(i + 1); err != nil {
			return err
		}
	}
	for i, l := range w.Classes {
		if l.Class == nil || l.Confidence == nil {
			return fmt.Errorf(`class %d lacks a number: expected "class" and "confidence"`, i+1)
		}
	}
	for i, a := range w.Areas {
		if a.Class == nil || a.Pixels == nil || a.Share == nil {
			return fmt.Errorf(`area %d lacks a number: expected "class", "pixels" and "share"`, i+1)
		}
	}
	return nil
}

func (d *wireDetection) check(number int) error {
	switch b := d.Box; {
	case d.Class == nil || d.Confidence == nil || b.X1 == nil || b.Y1 == nil || b.X2 == nil || b.Y2 == nil:
		return fmt.Errorf(`detection %d lacks a number: expected "class", "confidence" and a "box" from x1 to y2`, number)
	case b.partlyRotated():
		return fmt.Errorf(`detection %d lacks a number: expected a rotated "box" to have all of x1 to y4`, number)
	case !d.Segments.paired() || !d.Keypoints.paired():
		return fmt.Errorf("the lists of the points of detection %d differ in length", number)
	case d.Then == nil:
		return nil
	}
	if err := d.Then.check(); err != nil {
		return fmt.Errorf(`in "then" of detection %d: %w`, number, err)
	}
	return nil
}

// record returns a Record with the answer alone: it has no source and no size.
func (w *wireAnswer) record() Record {
	r := Record{
		Detections: each(w.Detections, wireDetection.detection),
		Truncated:  w.Truncated,
		Classes:    each(w.Classes, wireLabel.label),
		Areas:      each(w.Areas, wireArea.area),
		Embedding:  w.Embedding,
		Keypoints:  w.Keypoints.keypoints(),
		Values:     w.Values,
		Error:      w.Error,
	}
	r.Embedder, _ = w.Embedder.(string)
	if m := w.Map; m != nil {
		r.Map = &Map{Min: *m.Min, Max: *m.Max, Mean: *m.Mean}
	}
	if size := w.Output; size != nil {
		r.Output = &Picture{Width: int(size.Width), Height: int(size.Height)}
	}
	if w.Text != nil {
		r.Text = &Reading{*w.Text, *w.Confidence}
	}
	if w.Error == "" {
		r.Task = w.statedTask()
		r.Task = r.Kind()
	}
	return r
}
