package eval

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/result"
)

func TestRunAgainstItself(t *testing.T) {
	scenes := newScenes(rand.New(rand.NewPCG(1, 0)), 40)
	report := compared(t, [2]*Scorer{scoreScenes(t, scenes)[0], scoreScenes(t, scenes)[0]})
	for _, change := range report.Baseline.Changes[0].Overall {
		if change.Difference() != 0 || *change.Interval != (Interval{}) || change.Direction() != Unclear {
			t.Errorf("got %+v, with the interval %v", change, change.Interval)
		}
	}
	if failures := judge(t, report, "0,*=0").Failures(); failures != nil {
		t.Errorf("a limit of 0 failed: %q", failures)
	}
}

func TestIntervalsAreTheSameOnAnyNumberOfCores(t *testing.T) {
	scenes := newScenes(rand.New(rand.NewPCG(2, 0)), 40)
	first, _ := json.Marshal(compared(t, scoreScenes(t, scenes)))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	slices.Reverse(scenes[0].records[0].Detections)
	if second, _ := json.Marshal(compared(t, scoreScenes(t, scenes))); first == nil || !bytes.Equal(first, second) {
		t.Errorf("got\n%s\nand then\n%s", first, second)
	}
}

func judge(t *testing.T, report *Report, maxDrop string) *Verdict {
	var gates Gates
	if err := gates.MaxDrop.Add(maxDrop); err != nil {
		t.Fatal(err)
	}
	return gates.Judge(report)
}

// catsAndADog has a cat in each of 20 images, and a dog in the first. The baseline
// finds them all, and the new run only the cats of the first ten images.
func catsAndADog(t *testing.T, change func(baseline, current []*result.Record)) *Report {
	var images []string
	annotations := []string{`{"image_id":0,"category_id":2,"bbox":[50,25,100,50]}`}
	var baseline, current []*result.Record
	for i := range 20 {
		images = append(images, fmt.Sprintf(`{"id":%d}`, i))
		annotations = append(annotations, fmt.Sprintf(`{"image_id":%d,"category_id":1,"bbox":[50,25,100,50]}`, i))
		baseline = append(baseline, record(fmt.Sprint(i), detection("cat", 0, 0.9, middle)))
		current = append(current, record(fmt.Sprint(i)))
		if i < 10 {
			current[i].Detections = baseline[i].Detections
		}
	}
	baseline[0] = record("0", detection("cat", 0, 0.9, middle), detection("@dog|*", 1, 0.9, middle))
	change(baseline, current)
	d, err := open(t, "a.json", fmt.Sprintf(`{"categories":[{"id":1,"name":"cat"},{"id":2,"name":"@dog|*"},{"id":3,"name":"fox"}],"images":[%s],"annotations":[%s]}`,
		strings.Join(images, ","), strings.Join(annotations, ",")))
	if err != nil {
		t.Fatal(err)
	}
	return compared(t, [2]*Scorer{finished(t, d, Options{}, baseline...), finished(t, d, Options{}, current...)})
}

func TestMaxDrop(t *testing.T) {
	// The cats' mAP falls by 50/101, the dog's by 1, and so the mean by 0.7475.
	report := catsAndADog(t, func(_, _ []*result.Record) {})
	for limits, want := range map[string]string{
		"0.75":            "",
		"0.74":            "the box mAP fell by 0.7475, from 1.0000 to 0.2525, which is more than --max-drop 0.74",
		"cat=0.5":         "",
		"0.8,CAT=0.4":     "the box mAP of cat fell by 0.495,",
		"1=0.4":           "the box mAP of cat fell",
		"*=0.5":           "the box mAP of @dog|* fell by 1,",
		"@dog|*=1,*=0.5":  "",
		"*=0.1":           "the box mAP of cat fell by 0.495,", // the sure change comes first
		"fox=1":           "there is no box mAP of fox",
		"0.8,cta=1,cat=0": "--max-drop: ",
	} {
		if got := judge(t, report, limits).Summary(); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("--max-drop %s: got %q, want %q", limits, got, want)
		}
	}
	cat, dog := report.Baseline.Changes[0].Classes[0], report.Baseline.Changes[0].Classes[1]
	if dog.Images != 1 || dog.Direction() != TooFewImages || cat.Images != 20 || cat.Direction() != Worse {
		t.Errorf("got %+v and %+v", dog, cat)
	}

	var summary strings.Builder
	if err := report.WriteMarkdown(&summary, "<b>.onnx", judge(t, report, "0.8,*=0.5")); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"### ortrun eval: 1 of 3 checks failed\n", "&lt;b&gt;.onnx", `| @&#8288;dog\|\* | 1 | 1.000 | 0.000 | -1.000 |`} {
		if !strings.Contains(summary.String(), want) {
			t.Errorf("found no %q in\n%s", want, &summary)
		}
	}
}

func TestReportsPutTheSureChangesFirst(t *testing.T) {
	report := catsAndADog(t, func(_, _ []*result.Record) {})
	var summary strings.Builder
	if err := report.WriteMarkdown(&summary, "", &Verdict{}); err != nil {
		t.Fatal(err)
	}
	unfolded, _, _ := strings.Cut(summary.String(), "<details>")
	if !strings.Contains(unfolded, "| cat | 20 |") || strings.Contains(unfolded, "dog\\|\\* | 1 |") {
		t.Errorf("the part that is always shown is\n%s", unfolded)
	}
}

func TestThePageHasBothCurvesForTheImagesThatWereCompared(t *testing.T) {
	scenes := newScenes(rand.New(rand.NewPCG(3, 0)), 40)
	runs := scoreScenes(t, scenes)
	runs[0].runs[7].failed = true
	changes := compared(t, runs).Baseline.Changes[0]
	curves := runs[1].Page(nil).Curves
	all, want := curves[0], changes.Overall[1]
	if math.Abs(all.AP-want.New) > rounding || math.Abs(all.Baseline.AP-want.Baseline) > rounding || want.Images != 39 {
		t.Errorf("the areas are %g and %g, and the mAP50 is %+v", all.Baseline.AP, all.AP, want)
	}
	for i, class := range changes.Classes {
		if curves[i+1].Name != class.Name || curves[i+1].Baseline == nil {
			t.Errorf("got %+v, want the curves of %s", curves[i+1], class.Name)
		}
	}
}

// A baseline that lacks images must not look worse for it, or a worse model would pass.
func TestImagesThatTheBaselineLacksAreLeftOut(t *testing.T) {
	report := catsAndADog(t, func(baseline, _ []*result.Record) {
		baseline[18] = &result.Record{Source: "18", Error: "cut off"}
		baseline[19] = record("another")
	})
	change := report.Baseline.Changes[0].Overall[0]
	if report.Baseline.Images != 18 || change.Baseline < 1-rounding || len(report.Failures) != 1 {
		t.Errorf("got %+v in %+v", change, report)
	}
	wantWarning(t, report, "the comparison leaves out 2 images")
}

func TestRunsAtDifferentThresholdsGetAWarning(t *testing.T) {
	wantWarning(t, catsAndADog(t, func(_, current []*result.Record) {
		current[19] = record("19", detection("cat", 0, 0.002, middle))
	}), "the baseline has no confidence below 0.90, and the new run goes down to 0.002, which favours the new run;")
}

func wantWarning(t *testing.T, report *Report, want string) {
	t.Helper()
	if !slices.ContainsFunc(report.Warnings, func(warning string) bool { return strings.Contains(warning, want) }) {
		t.Errorf("got the warnings %q, want one with %q", report.Warnings, want)
	}
}
