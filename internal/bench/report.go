package bench

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"ortrun/internal/base/text"
	"ortrun/internal/predict"
)

// Report is a measurement. Its JSON form is a public contract (docs/bench.md).
type Report struct {
	Model   string `json:"model"`
	Device  string `json:"device"`
	Workers int    `json:"workers"`
	Threads int    `json:"threads"`
	Batch   int    `json:"batch"`
	Images  int    `json:"images"` // that were timed, with repeats

	Plan predict.Plan `json:"plan"`

	Start   Start  `json:"start_ms"`
	Cached  bool   `json:"cached"` // the optimised graph came from the cache
	Latency Stages `json:"latency_ms"`

	Throughput float64 `json:"images_per_second"`
	Ceiling    float64 `json:"ceiling_images_per_second"`
	Share      float64 `json:"share_of_ceiling"`
	PeakMemory float64 `json:"peak_memory_mib,omitzero"` // 0 where the system does not tell

	Profile *Profile `json:"profile,omitzero"`
}

// Milliseconds is a time, to the microsecond.
type Milliseconds float64

// In converts a duration.
func In(d time.Duration) Milliseconds { return Milliseconds(d.Microseconds()) / 1000 }

// Start is the phases up to the first answer, one after another.
type Start struct {
	Model      Milliseconds `json:"model"`
	Library    Milliseconds `json:"library"`
	Session    Milliseconds `json:"session"`
	FirstImage Milliseconds `json:"first_image"`
	Total      Milliseconds `json:"total"`
}

func newStart(load predict.Startup, firstImage time.Duration) Start {
	s := Start{Model: In(load.Model), Library: In(load.Library), Session: In(load.Session), FirstImage: In(firstImage)}
	s.Total = Milliseconds(math.Round(1000*float64(s.Model+s.Library+s.Session+s.FirstImage)) / 1000)
	return s
}

// Stages is the time of each step for one image. Total is that of their sum.
type Stages struct {
	Decode      Spread `json:"decode"`
	Preprocess  Spread `json:"preprocess"`
	Run         Spread `json:"run"`
	Postprocess Spread `json:"postprocess"`
	Total       Spread `json:"total"`
}

// Spread sums up many times. Each percentile is one of them, by nearest rank.
type Spread struct {
	Mean Milliseconds `json:"mean"`
	P50  Milliseconds `json:"p50"`
	P95  Milliseconds `json:"p95"`
	P99  Milliseconds `json:"p99"`
}

func spreadOf(times []time.Duration) Spread {
	slices.Sort(times)
	var sum time.Duration
	for _, t := range times {
		sum += t
	}
	rank := func(percent int) Milliseconds { return In(times[(len(times)*percent+99)/100-1]) }
	return Spread{In(sum / time.Duration(len(times))), rank(50), rank(95), rank(99)}
}

func (r *Report) summarise(timings []predict.Timing, piped, bare time.Duration) {
	var columns [5][]time.Duration
	for _, t := range timings {
		for i, took := range [5]time.Duration{t.Decode, t.Preprocess, t.Run, t.Postprocess, t.Decode + t.Preprocess + t.Run + t.Postprocess} {
			columns[i] = append(columns[i], took)
		}
	}
	r.Latency = Stages{spreadOf(columns[0]), spreadOf(columns[1]), spreadOf(columns[2]), spreadOf(columns[3]), spreadOf(columns[4])}
	r.Images = len(timings)
	r.Throughput, r.Ceiling = float64(r.Images)/piped.Seconds(), float64(r.Images)/max(bare, 1).Seconds()
	r.Share = r.Throughput / r.Ceiling
}

// WriteText writes the report for people.
func (r *Report) WriteText(w io.Writer) error {
	out, s, l := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), r.Start, r.Latency
	fmt.Fprintf(out, "%s on %s: %s, %s a run, batch %d\n", text.Printable(r.Model), r.Device,
		text.Count(r.Workers, "worker"), text.Count(r.Threads, "thread"), r.Batch)
	for _, rewrite := range r.Plan.Rewrites {
		fmt.Fprintf(out, "  %s\n", text.Printable(rewrite.String()))
	}
	fmt.Fprintf(out, "  graph cache: %s\n\n", r.Plan.Cache)

	fmt.Fprintf(out, "ms an image\t%8s%8s%8s%8s\n", "mean", "p50", "p95", "p99")
	names := []string{"decode", "preprocess", "run", "postprocess", "total"}
	for i, stage := range []Spread{l.Decode, l.Preprocess, l.Run, l.Postprocess, l.Total} {
		fmt.Fprintf(out, "%s\t%8.2f%8.2f%8.2f%8.2f\n", names[i], stage.Mean, stage.P50, stage.P95, stage.P99)
	}

	cached := ""
	if r.Cached {
		cached = " (cached)"
	}
	fmt.Fprintf(out, "\ncold start\t%.0f ms: model %.0f, library %.0f, session %.0f%s, first image %.0f\n",
		s.Total, s.Model, s.Library, s.Session, cached, s.FirstImage)
	fmt.Fprintf(out, "throughput\t%.1f images/s over %s\n", r.Throughput, text.Count(r.Images, "image"))
	fmt.Fprintf(out, "bare runs\t%.1f images/s, of which the pipeline reaches %.0f %%\n", r.Ceiling, 100*r.Share)
	if r.PeakMemory > 0 {
		fmt.Fprintf(out, "peak memory\t%.0f MiB\n", r.PeakMemory)
	}
	if r.Profile != nil {
		r.Profile.write(out)
	}
	return out.Flush()
}
