package report

import (
	"strings"
	"testing"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// answerOf returns a record of a task.
func answerOf(task result.Task) *result.Record {
	if records := samples()[task]; records != nil {
		return records[0]
	}
	rec := map[result.Task]result.Record{
		result.Semantic:  {Areas: []result.Area{{Name: names[1], Class: 1, Pixels: 1500, Share: 0.75}, {Name: names[2], Class: 2, Pixels: 500, Share: 0.25}}},
		result.Depth:     {Map: &result.Map{Min: 0.125, Max: 1234.5, Mean: 17}},
		result.Matte:     {Map: &result.Map{Max: 1, Mean: 0.544}},
		result.Image:     {Output: &result.Picture{Width: 150, Height: 120}},
		result.Embed:     {Embedding: []float32{3, -4, 0, 0, 0, 0, 1e-7}},
		result.Text:      {Text: &result.Reading{Text: "=A1, \"b\"\x1b[2J", Confidence: 0.875}},
		result.Landmarks: {Keypoints: []result.Keypoint{{Point: geom.Point{X: 5, Y: 30.5}, Visible: 1}, {Point: geom.Point{X: 25, Y: 20}, Visible: 0.25}}},
		result.Values:    {Values: []float32{1, -11.35, 1e-7}},
	}[task]
	rec.Source, rec.Task = "a.jpg", task
	rec.Width, rec.Height = 50, 40
	return &rec
}

func TestEveryTaskIsShownAloneAndAsASecondAnswer(t *testing.T) {
	var got strings.Builder
	for _, task := range result.Tasks {
		if _, ok := layouts[task]; !ok {
			t.Fatalf("%s has no layout", task)
		}
		answer, failure := answerOf(task), &result.Record{Source: "b.jpg", Error: "not an image"}
		chained := record("c.jpg", object(0, func(d *result.Detection) { d.Then = answer }), object(1, nil))
		got.WriteString("-- " + string(task) + "\n")
		for _, format := range []Format{Table, CSV} {
			got.WriteString(encodeAll(t, Options{Format: format, Model: Model{Task: task}}, []*result.Record{answer, failure}))
			got.WriteString(encodeAll(t, Options{Format: format, Model: Model{Task: result.Detect, ThenTask: task}}, []*result.Record{chained}))
		}
	}
	golden(t, "tasks.golden", got.String())
}
