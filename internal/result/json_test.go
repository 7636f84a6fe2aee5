package result

import (
	"encoding/json"
	"strings"
	"testing"

	"ortrun/internal/result/geom"
)

// released holds a record of each kind in schema 1. Users have stored such lines,
// so these must read back whole in every later release.
var released = []string{
	`{"schema":1,"source":"a<b>.jpg","width":8,"height":6,"detections":[]}`,
	`{"schema":1,"source":"a.jpg","error":"not an image: the file is empty"}`,
	`{"schema":1,"source":"a.jpg","width":8,"height":6,"classes":[{"name":"猫","class":0,"confidence":0.5}]}`,
	`{"schema":1,"source":"a.mp4","frame":0,"time":0,"width":8,"height":6,"detections":[{"name":"car","class":2,"confidence":0.87101,"box":{"x1":0,"y1":1.5,"x2":3,"y2":4},"track_id":7}]}`,
	`{"schema":1,"source":"a.jpg","width":8,"height":6,"detections":[{"name":"a","class":0,"confidence":1,"box":{"x1":0,"y1":1,"x2":3,"y2":4},"mask_area":5,"segments":{"x":[0,1,1],"y":[1,1,3]}}]}`,
	`{"schema":1,"source":"a.jpg","width":8,"height":6,"detections":[{"name":"a","class":0,"confidence":1,"box":{"x1":0,"y1":1,"x2":3,"y2":4},"keypoints":{"x":[1],"y":[2],"visible":[0.25]}}]}`,
	`{"schema":1,"source":"a.jpg","width":8,"height":6,"detections":[{"name":"a","class":0,"confidence":1,"box":{"x1":2,"y1":1,"x2":1,"y2":0,"x3":0,"y3":1,"x4":1,"y4":2}}]}`,
}

func TestReleasedRecordsSurviveARoundTrip(t *testing.T) {
	tasks := []Task{Detect, "", Classify, Detect, Segment, Pose, OBB}
	for i, line := range released {
		var rec Record
		if err := json.Unmarshal([]byte(line), &rec); err != nil {
			t.Fatal(err)
		}
		if rec.Task != tasks[i] {
			t.Errorf("%s: the task is %q, want %q", line, rec.Task, tasks[i])
		}
		rec.Task = ""
		if got, err := rec.MarshalJSON(); string(got) != line {
			t.Errorf("got %s, %v\nwant %s", got, err, line)
		}
	}
}

func TestNumbersAreRounded(t *testing.T) {
	rec := Record{Source: "a", Detections: []Detection{{Label: Label{Confidence: float64(float32(0.9))}, Box: geom.Box{X1: -1e-9, X2: 1.23456}}}}
	if got, _ := rec.MarshalJSON(); !strings.Contains(string(got), `"confidence":0.9,"box":{"x1":0,"y1":0,"x2":1.235,`) {
		t.Errorf("got %s", got)
	}
}

// pandas writes a column with a gap in it as floats, and the gap as null.
func TestARecordSurvivesPandas(t *testing.T) {
	var rec Record
	err := json.Unmarshal([]byte(`{"schema":1,"source":"a<b>.jpg","frame":null,"width":8.0,"height":6.0,"task":null,"detections":[],"text":null,"error":null}`), &rec)
	if got, _ := rec.MarshalJSON(); err != nil || string(got) != `{"schema":1,"source":"a<b>.jpg","width":8,"height":6,"task":"detect","detections":[]}` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestWhatIsNoRecordIsRefused(t *testing.T) {
	const box = `"box":{"x1":0,"y1":0,"x2":1,"y2":1}`
	for line, want := range map[string]string{
		`{"schema":2,"source":"a","detections":[]}`:                                                         "schema 2",
		`{"image_id":1,"bbox":[0,0,1,1]}`:                                                                   "not a record",
		`{"source":"a","width":"8","detections":[]}`:                                                        "found a string at /width, expected a whole number",
		`{"source":"a","detections":[{"class":0,"confidence":1}]}`:                                          "detection 1 lacks a number",
		`{"source":"a","detections":[{"class":0,"confidence":null,` + box + `}]}`:                           "detection 1 lacks a number",
		`{"source":"a","classes":[{"name":"cat","confidence":1}]}`:                                          "class 1 lacks a number",
		`{"source":"a","detections":[{"class":0,"confidence":1,` + box + `,"keypoints":{"x":[1],"y":[]}}]}`: "differ in length",
		`{"source":"a","task":"embed","detections":[]}`:                                                     `the task is embed, but the record has no "embedding"`,
		`{"source":"a","areas":[{"name":"road","class":1}]}`:                                                "area 1 lacks a number",
		`{"source":"a","map":{"min":0}}`:                                                                    "the map lacks a number",
		`{"source":"a","text":"abc"}`:                                                                       `the text lacks its "confidence"`,
		`{"source":"a","detections":[{"class":0,"confidence":1,` + box + `,"then":{"classes":[{}]}}]}`:      `in "then" of detection 1: class 1 lacks a number`,
	} {
		if err := json.Unmarshal([]byte(line), &Record{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

// diff and eval do not need a frame's time, so a script may have taken it out.
func TestAFrameWithNoTimeIsReadAndMarked(t *testing.T) {
	for _, keys := range []string{`"frame":3`, `"frame":3,"time":null`} {
		rec, err := ParseLine([]byte(`{"source":"a","detections":[],`+keys+`}`), 1)
		if err != nil || rec.Frame.Index != 3 || rec.Frame.CheckTime() == nil {
			t.Errorf("%s: got %+v, %v", keys, rec, err)
		}
	}
}

func TestAMissingNumberIsNotReadAsZero(t *testing.T) {
	const detection = `"detections":[{"class":0,"confidence":1,"box":{"x1":0,"y1":0,"x2":1,"y2":1`
	for _, test := range []struct{ keys, want string }{
		{`"embedding":[0.5,null]`, "at /embedding/1: found null"},
		{`"embedding":["n/a"]`, "at /embedding/0, expected a number"},
		{`"keypoints":{"x":[null],"y":[1]}`, "at /keypoints/x/0: found null"},
		{`"output":{"width":4,"height":null}`, "the output lacks its size"},
		{detection + `,"x3":1,"y3":2,"x4":0,"y4":null}}]`, "all of x1 to y4"},
		{detection + `},"keypoints":{"x":[1],"y":[1],"visible":[null]}}]`, "/visible/0: found null"},
		{detection + `},"segments":{"x":[1,2],"y":[1,null]}}]`, "/segments/y/1: found null"},
		{detection + `},"then":{"embedding":[null]}}]`, "/then/embedding/0: found null"},
	} {
		_, err := ParseLine([]byte(`{"source":"a",`+test.keys+`}`), 1)
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.keys, err, test.want)
		}
	}

	const optional = `{"source":"null","frame":null,"time":null,"embedding":null,` + detection +
		`,"x3":null,"y3":null,"x4":null,"y4":null},"track_id":null,"keypoints":{"x":[2.5],"y":[3],"visible":null}}]}`
	rec, err := ParseLine([]byte(optional), 1)
	if err != nil || rec.Frame != nil || rec.Detections[0].Corners != nil || rec.Detections[0].Keypoints[0] != (Keypoint{geom.Point{X: 2.5, Y: 3}, 1}) {
		t.Errorf("with null for each optional key, got %+v, %v", rec, err)
	}
}

func TestEveryTaskSurvivesARoundTrip(t *testing.T) {
	const object = `{"name":"a","class":0,"confidence":1,"box":{"x1":0,"y1":1,"x2":3,"y2":4}`
	answers := map[Task]string{
		Detect:    `"detections":[` + object + `,"then":{"task":"text","text":"","confidence":0}},` + object + `,"then":{"error":"too small"}}]`,
		Segment:   `"detections":[]`,
		Pose:      `"detections":[]`,
		OBB:       `"detections":[]`,
		Classify:  `"classes":[]`,
		Semantic:  `"areas":[{"name":"road","class":1,"pixels":12,"share":0.25}]`,
		Depth:     `"map":{"min":0.000012345678,"max":80.5,"mean":3}`,
		Matte:     `"map":{"min":0,"max":1,"mean":0.544}`,
		Image:     `"output":{"width":24,"height":18}`,
		Embed:     `"embedding":[0.1,-2.5e-8,0]`,
		Text:      `"text":"<猫>","confidence":0.98`,
		Landmarks: `"keypoints":{"x":[1],"y":[2],"visible":[1]}`,
		Values:    `"values":[1,-11.35,2.5e-8]`,
	}
	for _, task := range Tasks {
		line := `{"schema":1,"source":"a.jpg","width":8,"height":6,"task":"` + string(task) + `",` + answers[task] + `}`
		var rec Record
		if err := json.Unmarshal([]byte(line), &rec); err != nil {
			t.Fatalf("%s: %v", task, err)
		}
		if got, err := rec.MarshalJSON(); string(got) != line {
			t.Errorf("got %s, %v\nwant %s", got, err, line)
		}
	}
}

// Before records had a task, a user's own key of that name was ignored.
func TestAnUnknownTaskGivesWayToTheContent(t *testing.T) {
	for _, task := range []string{`"night shift"`, `17`} {
		var rec Record
		err := json.Unmarshal([]byte(`{"source":"a","task":`+task+`,"classes":[]}`), &rec)
		if err != nil || rec.Task != Classify {
			t.Errorf("%s: got %q, %v", task, rec.Task, err)
		}
	}
}
