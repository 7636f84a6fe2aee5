package diff

import (
	"fmt"
	"strings"
	"testing"

	"ortrun/internal/result"
)

func TestEveryTaskIsCompared(t *testing.T) {
	for _, task := range result.Tasks {
		if c := comparers[task]; c.unit == "" || c.compare == nil {
			t.Errorf("the task %s has no comparison", task)
		}
	}
}

// linesOf compares two records, of which it is given the keys that follow the source.
func linesOf(t *testing.T, answers ...string) string {
	t.Helper()
	var records [2][]*result.Record
	for i, answer := range answers {
		rec, err := result.ParseLine([]byte(`{"source":"a.jpg",`+answer+`}`), 1)
		if err != nil {
			t.Fatal(err)
		}
		records[i] = append(records[i], rec)
	}
	r, err := Compare(records[0], records[1], Defaults())
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(r.images[0].lines(), "\n")
}

func TestTasksWithoutBoxes(t *testing.T) {
	areas := func(road float64, other string, share float64) string {
		return fmt.Sprintf(`"areas":[{"name":"road","class":0,"pixels":1,"share":%g},{"name":%q,"class":1,"pixels":1,"share":%g}]`, road, other, share)
	}
	summary := func(task string, low, high, mean float64) string {
		return fmt.Sprintf(`"task":%q,"map":{"min":%g,"max":%g,"mean":%g}`, task, low, high, mean)
	}
	landmarks := func(x float64) string { return fmt.Sprintf(`"keypoints":{"x":[500,%g],"y":[500,580]}`, x) }
	const text = `"text":"AB 12","confidence":0.9`
	for _, c := range []struct{ want, got, lines string }{
		{areas(0.5, "car", 0.01), areas(0.51, "bus", 0.002), ""},
		{areas(0.5, "car", 0.1), areas(0.52, "car", 0.1), "changed: road on 50.00% of the picture: covers 52.00%"},
		{areas(0.5, "car", 0.1), areas(0.5, "bus", 0.001), "missing: car on 10.00% of the picture"},
		{areas(0.5, "car", 0.001), areas(0.5, "bus", 0.1), "new: bus on 10.00% of the picture"},
		{summary("depth", 100, 1100, 500), summary("depth", 109, 1091, 509), ""},
		{summary("depth", 0, 0.1, 0.05), summary("depth", 0, 0.1, 0.052), "changed: the map's mean was 0.05, is 0.052"},
		{summary("matte", 0, 0.001, 0), summary("matte", 0, 0.009, 0), ""},
		{summary("matte", 0, 1, 0.3), summary("matte", 0, 0.9, 0.3), "changed: the map's max was 1, is 0.9"},
		{`"output":{"width":8,"height":6}`, `"output":{"width":8,"height":6}`, ""},
		{`"output":{"width":8,"height":6}`, `"output":{"width":8,"height":7}`, "changed: the new picture was 8x6, is 8x7"},
		{`"embedding":[3,4]`, `"embedding":[3.1,4]`, ""},
		{`"embedding":[0,0]`, `"embedding":[0,0]`, ""},
		{`"embedding":[3,4]`, `"embedding":[4,3]`, "changed: the embeddings have a cosine of 0.96000"},
		{`"embedding":[3,4]`, `"embedding":[0.6,0.8]`, "changed: the embedding's norm was 5, is 1"},
		{`"embedding":[3,4]`, `"embedding":[0,0]`, "changed: the embedding's norm was 5, is 0"},
		{`"embedding":[3,4]`, `"embedding":[3,4,0]`, "changed: the embedding had 2 values, has 3"},
		{`"values":[0,200]`, `"values":[0.01,201.9]`, ""},
		{`"values":[0,200]`, `"values":[0,203]`, "changed: value 1 was 200, is 203"},
		{`"values":[0,200]`, `"values":[0]`, "changed: it had 2 values, has 1"},
		{text, `"text":"AB 12","confidence":0.91`, ""},
		{text, `"text":"AB12","confidence":0.9`, `changed: the text was "AB 12", is "AB12"`},
		{text, `"text":"AB 12","confidence":0.5`, `rescored: the text "AB 12" had confidence 0.900, has 0.500`},
		{landmarks(560), landmarks(565), ""},
		{landmarks(560), landmarks(566), "moved: a keypoint is 6.0 px away"},
		{`"classes":[{"name":"a","class":0,"confidence":1}]`, `"classes":[{"name":"b","class":1,"confidence":1}]`, "relabelled: a 1.000: is b"},
		{
			`"detections":[]`, `"detections":[{"name":"a","class":0,"confidence":1,"box":{"x1":1,"y1":1,"x2":2,"y2":2}}]`,
			"new: a 1.000 at [1 1 2 2]",
		},
	} {
		if got := linesOf(t, c.want, c.got); got != c.lines {
			t.Errorf("%s against %s:\ngot  %s\nwant %s", c.want, c.got, got, c.lines)
		}
		// As a second model's answers, they differ in the same way.
		if c.lines != "" {
			c.lines = "changed: car 0.900 at [0 0 9 9]: then: " + c.lines
		}
		if got := linesOf(t, withThen(`{`+c.want+`}`), withThen(`{`+c.got+`}`)); got != c.lines {
			t.Errorf("%s against %s, in then:\ngot  %s\nwant %s", c.want, c.got, got, c.lines)
		}
	}
}

func withThen(answer string) string {
	return `"detections":[{"name":"car","class":2,"confidence":0.9,"box":{"x1":0,"y1":0,"x2":9,"y2":9},"then":` + answer + `}]`
}

func TestASecondModelThatIsNotTheSame(t *testing.T) {
	const depth = `{"task":"depth","map":{"min":0,"max":1,"mean":0}}`
	for answer, want := range map[string]string{
		`null`:              "only one side has a second model's answer",
		`{"error":"small"}`: "then: now fails: small",
		`{"task":"matte","map":{"min":0,"max":1,"mean":0}}`: "then: the task was depth, is matte",
	} {
		if got := linesOf(t, withThen(depth), withThen(answer)); got != "changed: car 0.900 at [0 0 9 9]: "+want {
			t.Errorf("%s: got %s", answer, got)
		}
	}
}
