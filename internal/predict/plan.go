package predict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/onnx/fuse"
)

// Plan holds the choices that were made when a model was loaded. They change how fast it runs,
// and what it finds only by rounding. Its sentences are for people, and no code reads them.
type Plan struct {
	Device     string       `json:"device"`
	Kernels    string       `json:"kernels"`   // the instruction set of our own, or "onnxruntime"
	Precision  Precision    `json:"precision"` // the narrowest that any layer is rounded to, and never Auto
	Layers     fuse.Summary `json:"layers"`    // that run on our own kernels
	Rewrites   []Rewrite    `json:"rewrites"`
	Cache      string       `json:"cache"` // of optimised graphs: "hit", "miss" or "off"
	Workers    int          `json:"workers"`
	Threads    int          `json:"threads"` // for each run
	Batch      int          `json:"batch"`
	FixedShape bool         `json:"fixed_shape"`
}

// Rewrite says whether one change was made to the graph in memory.
type Rewrite struct {
	Name    string `json:"name"`
	Applied bool   `json:"applied"`
	Reason  string `json:"reason"` // what it did, or why it was skipped
}

func (r Rewrite) String() string {
	verdict := "skipped"
	if r.Applied {
		verdict = "applied"
	}
	return fmt.Sprintf("%s: %s: %s", r.Name, verdict, r.Reason)
}

// applied says whether the rewrite of that name was made.
func (p *Plan) applied(name string) bool {
	return slices.ContainsFunc(p.Rewrites, func(r Rewrite) bool { return r.Name == name && r.Applied })
}

// completePlan adds all but the rewrites, once the session is open.
func (p *Predictor) completePlan() {
	plan, opts := &p.plan, &p.opts
	plan.Device = cmp.Or(opts.Session.Device, "cpu")
	plan.Workers = opts.Workers
	plan.Threads = opts.Session.Threads
	plan.Batch = opts.Batch
	plan.FixedShape = opts.FixedShape
	switch {
	case p.Session.Cached():
		plan.Cache = "hit"
	case opts.Session.CacheDir != "" && p.batcher.onCPU:
		plan.Cache = "miss"
	default:
		plan.Cache = "off"
	}
}

// Lines describes the plan for people, one choice on each line.
func (p Plan) Lines() []string {
	var lines []string
	for _, r := range p.Rewrites {
		lines = append(lines, r.String())
	}
	batches := "batches of up to"
	if p.FixedShape {
		batches = "one input shape, batches of"
	}
	running := fmt.Sprintf("%s: %s, %s for each run, %s %d", p.Device, text.Count(p.Workers, "worker"), text.Count(p.Threads, "thread"), batches, p.Batch)
	return append(lines, "graph cache: "+p.Cache, running)
}

func (p Plan) String() string { return strings.Join(p.Lines(), "\n") }
