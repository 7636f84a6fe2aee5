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
		r, err := Parse(rule, names, task)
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
		{"person", result.Detect, "with quotes"},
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
	} {
		_, err := Parse(c.rule, names, c.task)
		if err == nil || !strings.Contains(err.Error()+hint.Of(err), c.want) {
			t.Errorf("%q: got %v, want %s", c.rule, err, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"person>=2", `"a>=b"<1`, "top1=='dog'", `"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rule string) {
		for _, task := range []result.Task{result.Detect, result.Classify} {
			if r, err := Parse(rule, names, task); err == nil {
				if got := r.Check(&result.Record{}); got != "" && !strings.HasPrefix(got, "expected ") {
					t.Errorf("%q gave %q", rule, got)
				}
			}
		}
	})
}
