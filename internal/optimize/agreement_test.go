package optimize

import (
	"math"
	"slices"
	"testing"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

func TestEveryTaskHasAMeasure(t *testing.T) {
	for _, task := range result.Tasks {
		if measures[task].unit == "" || measures[task].count == nil {
			t.Errorf("the task %s has no measure of agreement", task)
		}
	}
}

// Most of these pairs have the same summary in their records, and differ only in their pixels.
func TestAgreementOfEachTask(t *testing.T) {
	classes := func(values ...uint16) result.Record {
		return result.Record{Task: result.Semantic, Areas: []result.Area{}, ClassMap: &result.ClassMap{Classes: values}}
	}
	values := func(task result.Task, values ...float32) result.Record {
		return result.Record{Task: task, Map: &result.Map{Min: slices.Min(values), Max: slices.Max(values), Values: values}}
	}
	picture := func(pix ...uint8) result.Record {
		return result.Record{Task: result.Image, Output: &result.Picture{Width: len(pix) / 3, Height: 1, Pix: pix}}
	}
	embedding := func(values ...float32) result.Record { return result.Record{Task: result.Embed, Embedding: values} }
	reading := func(text string) result.Record {
		return result.Record{Task: result.Text, Text: &result.Reading{Text: text}}
	}
	landmarks := func(x float64) result.Record {
		return result.Record{Task: result.Landmarks, Keypoints: []result.Keypoint{{}, {Point: geom.Point{X: x, Y: 80}}}}
	}
	for i, c := range []struct {
		want, got result.Record
		same, all int
	}{
		{classes(7, 7, 7, 7, 1, 2), classes(7, 7, 7, 7, 1, 2), 2, 2},
		{classes(7, 7, 7, 7, 1, 2), classes(7, 7, 7, 7, 7, 7), 0, 2},
		{classes(7, 7, 7, 7, 1, 2), classes(2, 7, 7, 7, 1, 7), 1, 3},
		{values(result.Matte, 0, 0, 0, 1, 1), values(result.Matte, 0.1, 0, 1, 0.9, 0), 1, 3},
		{values(result.Depth, 100, 150, 200), values(result.Depth, 200, 154, 100), 1, 3},
		{picture(10, 20, 30), picture(30, 28, 10), 1, 3},
		{picture(10, 20, 30), picture(10, 20, 30, 10, 20, 30), 0, 3},
		{embedding(3, 4), embedding(3.2, 3.9), 1, 1},
		{embedding(3, 4), embedding(4, 3), 0, 1},
		{reading("AB"), reading("AB"), 1, 1},
		{reading("AB"), reading(""), 0, 1},
		{reading(""), reading(""), 0, 0},
		{landmarks(60), landmarks(64), 1, 1},
		{landmarks(60), landmarks(66), 0, 1},
	} {
		same, all, err := measures[c.want.Task].count([]answer{answerOf(&c.want)}, []answer{answerOf(&c.got)})
		if same != c.same || all != c.all || err != nil {
			t.Errorf("case %d, %s: %d of %d agree, with the error %v; want %d of %d", i, c.want.Task, same, all, err, c.same, c.all)
		}
	}
}

func TestSamplesAreSpreadOverColumnsAndRows(t *testing.T) {
	for _, width := range []int{640, 1024, 3 * 4096} {
		const height = 512
		corner := make([]uint8, width*height) // 1 in the left half of the top half
		for i := range corner[:len(corner)/2] {
			corner[i] = uint8(1 - 2*(i%width)/width)
		}
		samples := sample(corner)
		sum := 0.0
		for _, value := range samples {
			sum += float64(value)
		}
		if len(samples) != mostSamples || math.Abs(sum/mostSamples-0.25) > 0.02 {
			t.Errorf("width %d: %v of %d samples are in a quarter of the picture", width, sum, len(samples))
		}
	}
}
