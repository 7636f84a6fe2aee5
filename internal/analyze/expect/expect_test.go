package expect

import (
	"strings"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

var names = []string{"person", "dog", "traffic light", "a>=b", "top1", "*", "heron", "crane"}

func label(class int) result.Label {
	return result.Label{Name: names[class], Class: class, Confidence: 0.5}
}

func TestCheck(t *testing.T) {
	street := &result.Record{}
	for _, class := range []int{0, 0, 2, 3, 6, 7} {
		street.Detections = append(street.Detections, result.Detection{Label: label(class)})
	}
	bird := &result.Record{Classes: []result.Label{label(7), label(1)}}
	for rule, found := range map[string]string{
		"person>=2": "", "person>=3": "2", "person>2": "2", "person>1": "", "person<2": "2", "person<3": "",
		"person<=2": "", "person<=1": "2", "person!=2": "2", "person!=1": "", "dog==0": "", "dog=1": "0",
		"*<=5": "6", "*==6": "", `"*"==0`: "", `"top1"==0`: "", " Person == 2 ": "", "0==2": "",
		`"traffic light">0`: "", "traffic light>1": "1", "'traffic_light' == 1": "", `"a>=b"==0`: "1",
		"7==1":        "",
		"top1==crane": "", "top1 == 'dog'": "crane (0.50)", "top1!=dog": "", "top1!=7": "crane (0.50)",
	} {
		rec, task := street, result.Detect
		if strings.HasPrefix(rule, "top1") {
			rec, task = bird, result.Classify
		}
		r, err := Parse(rule, Model{Task: task, Names: names})
		if err != nil {
			t.Error(err)
			continue
		}
		want := ""
		if found != "" {
			want = "expected " + rule + ", found " + found
		}
		if got := r.Check(rec); got != want {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
}

func TestBadRules(t *testing.T) {
	for _, c := range []struct {
		rule string
		task result.Task
		want string
	}{
		{"person", result.Detect, "in quotes"},
		{"", result.Detect, "expected LABEL"},
		{">=2", result.Detect, "expected LABEL"},
		{"person>=", result.Detect, "expected LABEL"},
		{"person=>2", result.Detect, `found ">2"`},
		{"person>=1.5", result.Detect, `found "1.5"`},
		{"person>-1", result.Detect, `found "-1"`},
		{"preson==0", result.Detect, `"person"`},
		{"99==0", result.Detect, "99"},
		{"top1==dog", result.Pose, "task is pose"},
		{"top1>dog", result.Classify, "== or !="},
		{"top1==crame", result.Classify, `"crane"`},
		{"dog>0", result.Classify, "no objects to count"},
		{"dog>=20", result.Semantic, "such as 0.2 or 20%"},
		{"median>1", result.Depth, "min, max or mean"},
		{"mean>NaN", result.Matte, "expected a number"},
		{"text>a", result.Text, "text==TEXT"},
		{"text~(", result.Text, "missing closing )"},
		{"norm==1", result.Embed, "ortrun diff"},
		{"yaw<1", result.Values, "value0, value1"},
		{"then.text==a", result.Detect, "no --then"},
	} {
		_, err := Parse(c.rule, Model{Task: c.task, Names: names})
		if err == nil || !strings.Contains(err.Error()+hint.Of(err), c.want) {
			t.Errorf("%q: got %v, want %s", c.rule, err, c.want)
		}
	}
}

// answers has a record of each task.
var answers = map[result.Task]*result.Record{
	result.Classify: {Classes: []result.Label{label(1)}},
	result.Semantic: {Areas: []result.Area{{Class: 0, Pixels: 999999, Share: 0.35}, {Class: 1, Pixels: 1, Share: 1e-7}}},
	result.Depth:    {Map: &result.Map{Min: 0.1, Max: 80, Mean: 3.5}},
	result.Matte:    {Map: &result.Map{Max: 1, Mean: 0.5}},
	result.Image:    {Output: &result.Picture{Width: 672, Height: 448}},
	result.Text:     {Text: &result.Reading{Text: "AB=[12]", Confidence: 0.899999}},
}

func wantCheck(t *testing.T, model Model, rec *result.Record, rules map[string]string) {
	t.Helper()
	for rule, found := range rules {
		r, err := Parse(rule, model)
		if err != nil {
			t.Error(err)
			continue
		}
		if got := strings.TrimPrefix(r.Check(rec), "expected "+rule+", found "); got != found {
			t.Errorf("%s: got %q, want %q", rule, got, found)
		}
	}
}

func TestRulesOfTasksWithNoBoxes(t *testing.T) {
	for task, rules := range map[result.Task]map[string]string{
		result.Semantic: {"person>=0.35": "", "person==35%": "", "person>0.35": "0.35", "dog>0": "", "heron==0": "", "heron>=0.2": "0"},
		result.Depth:    {"min==0.1": "", "max<80": "80", "mean>3": ""},
		result.Image:    {"width==672": "", "height>=672": "448"},
		result.Text: {
			"text==AB=[12]": "", `text=="ab"`: `"AB=[12]"`, `text!=""`: "", `text~^AB`: "", `text!~\d\d`: `"AB=[12]"`,
			"confidence>=0.9": "", "confidence>95%": "0.9",
		},
	} {
		wantCheck(t, Model{Task: task, Names: names}, answers[task], rules)
	}
}

func TestRulesOnASecondModel(t *testing.T) {
	read := func(class int, text string) result.Detection {
		return result.Detection{Label: label(class), Then: &result.Record{Text: &result.Reading{Text: text}}}
	}
	rec := &result.Record{Detections: []result.Detection{read(0, "AB1"), read(1, "AB2"), read(1, "CD]"), {Label: label(1)}}}
	wantCheck(t, Model{Task: result.OBB, Names: names, Then: &Model{Task: result.Text}}, rec, map[string]string{
		"dog==3":                  "",
		"then.text==AB2":          "",
		"then.text==X":            `0 (the other answers: "AB1", "AB2", "CD]")`,
		"*[text~^AB[0-9]]==2":     "",
		`"dog"[text==CD]] == 1`:   "",
		"person[text!~^AB[12]]>0": `0 (the other answers: "AB1")`,
	})
}

func TestEveryTaskHasAGrammar(t *testing.T) {
	for _, task := range result.Tasks {
		g, ok := grammars[task]
		if !ok {
			t.Errorf("%s has no grammar", task)
		}
		if _, err := Parse(g.example, Model{Task: task, Names: []string{"person", "tabby", "road"}}); g.parse != nil && err != nil {
			t.Errorf("the example for %s: %v", task, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"person>=2", `"a>=b"<1`, "top1=='dog'", `"`, "*[text~[a]]>1", "then.mean>1", "dog<5%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		check := func(model Model, rec *result.Record) {
			if r, err := Parse(rule, model); err == nil {
				if got := r.Check(rec); got != "" && !strings.HasPrefix(got, "expected ") {
					t.Errorf("%q gave %q", rule, got)
				}
			}
		}
		for task, rec := range answers {
			model := Model{Task: task, Names: names}
			check(model, rec)
			check(Model{Task: result.Detect, Names: names, Then: &model}, &result.Record{Detections: []result.Detection{{Then: rec}}})
		}
	})
}

func TestRulesOnValues(t *testing.T) {
	rec := &result.Record{Values: []float32{1, -11.35}}
	for rule, want := range map[string]string{
		"value1==-11.35": "",
		"value0>1":       "expected value0>1, found 1",
		"value2!=0":      "expected value2!=0, found only 2 values",
	} {
		r, err := Parse(rule, Model{Task: result.Values})
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Check(rec); got != want {
			t.Errorf("%s: got %q, want %q", rule, got, want)
		}
	}
}
