package bench

import (
	"reflect"
	"testing"
	"time"

	"ortrun/internal/predict"
)

func TestSummary(t *testing.T) {
	const ms = time.Millisecond
	var timings []predict.Timing
	for i := range time.Duration(200) { // the slowest to decode is the quickest to run
		timings = append(timings, predict.Timing{Decode: (200 - i) * ms, Preprocess: ms, Run: (i + 1) * ms, Postprocess: 2 * ms})
	}
	var r Report
	r.summarise(timings, 10*time.Second, 8*time.Second)
	ramp := Spread{100.5, 100, 190, 198}
	if want := (Stages{ramp, Spread{1, 1, 1, 1}, ramp, Spread{2, 2, 2, 2}, Spread{204, 204, 204, 204}}); r.Latency != want {
		t.Errorf("latency %+v, want %+v", r.Latency, want)
	}
	if r.Throughput != 20 || r.Ceiling != 25 || r.Share != 0.8 {
		t.Errorf("%v of %v is %v, want 20 of 25", r.Throughput, r.Ceiling, r.Share)
	}
	if got := spreadOf([]time.Duration{ms}); got != (Spread{1, 1, 1, 1}) {
		t.Errorf("one time gives %+v", got)
	}
}

func TestTraceLeavesOutTheSlowFirstRun(t *testing.T) {
	run := func(a string) string {
		return `{"cat": "Node", "name": "a_kernel_time", "dur": ` + a + `, "args": {"op_name": "Conv"}},
			{"cat": "Node", "name": "a_fence_after", "dur": 5, "args": {"op_name": "Conv"}},
			{"cat": "Node", "name": "b_kernel_time", "dur": 4000, "args": {"op_name": "Conv"}},
			{"cat": "Node", "name": "c_kernel_time", "dur": 3000, "args": {"op_name": "Add"}},
			{"cat": "Session", "name": "model_run", "dur": 99999}`
	}
	got, err := readTrace([]byte("["+run("90000")+","+run("1000")+","+run("1000")+"]"), 3)
	want := &Profile{
		Operators: []Cost{{"Conv", "", 2, 5, 0.625}, {"Add", "", 1, 3, 0.375}},
		Nodes:     []Cost{{"Conv", "b", 0, 4, 0.5}, {"Add", "c", 0, 3, 0.375}, {"Conv", "a", 0, 1, 0.125}},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}
