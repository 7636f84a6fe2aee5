package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/bench"
	"ortrun/internal/media/imageio"
	"ortrun/internal/predict"
)

const maxBenchDuration = time.Hour

type benchOptions struct {
	bench.Options
	model modelFlags
	json  bool

	// A threshold of 0 is none.
	minThroughput, minShare, maxMemory float64
	maxP50, maxP95, maxP99, maxStart   time.Duration
}

func newBench(a *app) *cobra.Command {
	var o benchOptions
	cmd := &cobra.Command{
		Use:   "bench MODEL [IMAGES...]",
		Short: "Measure a model's cold start, latency, throughput and memory",
		Long: `Run images through the pipeline of 'ortrun infer'. The report says how the model
was loaded, how long it took to start, how long each stage takes for an image, the
throughput and the peak memory. The model is also timed alone, with no decoding,
preprocessing or postprocessing, to show how much time the rest adds.

Without IMAGES, a generated 640x480 JPEG is used. If a --min or --max limit is
missed, the exit code is 1.`,
		Example: `  ortrun bench yolo11n photos/
  ortrun bench yolo11n --workers 1 --profile
  ortrun bench yolo11n photos/ --json --min-throughput 20 --max-p95 120ms`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return usagef("found no model, expected a file, a name from 'ortrun pull', or hf:OWNER/REPO")
			}
			o.model.ref = args[0]
			return o.run(cmd.Context(), a, args[1:])
		},
	}
	flags := cmd.Flags()
	flags.DurationVar(&o.Duration, "duration", 10*time.Second, "measure for about this `time`")
	flags.BoolVar(&o.Profile, "profile", false, "show the time of each operator, and the costliest nodes")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	flags.Float64Var(&o.minThroughput, "min-throughput", 0, "exit 1 if the throughput is below `n` images a second")
	flags.Float64Var(&o.minShare, "min-share", 0, "exit 1 if the throughput is below this `fraction` of that of the model alone")
	flags.DurationVar(&o.maxP50, "max-p50", 0, "exit 1 if the median image takes over this `time`, such as 80ms")
	flags.DurationVar(&o.maxP95, "max-p95", 0, "exit 1 if the 95th percentile is over this `time`")
	flags.DurationVar(&o.maxP99, "max-p99", 0, "exit 1 if the 99th percentile is over this `time`")
	flags.DurationVar(&o.maxStart, "max-start", 0, "exit 1 if the cold start is over this `time`")
	flags.Float64Var(&o.maxMemory, "max-memory", 0, "exit 1 if the peak memory is over `n` MiB")
	o.model.addSettings(flags)
	o.model.spec.prompts.add(flags)
	a.addBackground(flags)
	limits := flagGroup{"Limits", []string{"max-p50", "max-p99", "max-start", "max-memory", "min-share"}}
	groupFlags(cmd, everyday("duration", "device", "workers", "profile", "json", "min-throughput", "max-p95"),
		limits, promptGroup, readingGroup, speedGroup)
	return cmd
}

// threshold holds one figure of a report against a flag.
type threshold struct {
	flag, figure, unit string
	limit, value       float64
}

func (o *benchOptions) thresholds(r *bench.Report) []threshold {
	ms := func(flag, figure string, limit time.Duration, value bench.Milliseconds) threshold {
		return threshold{flag, figure, "ms", float64(limit) / float64(time.Millisecond), float64(value)}
	}
	total := r.Latency.Total
	return []threshold{
		{"min-throughput", "throughput", " images/s", o.minThroughput, r.Throughput},
		{"min-share", "share of the ceiling", "", o.minShare, r.Share},
		ms("max-p50", "p50", o.maxP50, total.P50), ms("max-p95", "p95", o.maxP95, total.P95), ms("max-p99", "p99", o.maxP99, total.P99),
		ms("max-start", "cold start", o.maxStart, r.Start.Total),
		{"max-memory", "peak memory", " MiB", o.maxMemory, r.PeakMemory},
	}
}

func (o *benchOptions) validate() error {
	if o.Duration <= 0 || o.Duration > maxBenchDuration {
		return usagef("--duration is %s, expected a time such as 10s, up to 1h", o.Duration)
	}
	for _, t := range o.thresholds(&bench.Report{}) {
		if !(t.limit >= 0) {
			return usagef("--%s is %g%s, expected more than 0", t.flag, t.limit, t.unit)
		}
	}
	return checkFraction("min-share", o.minShare)
}

// verdict names every threshold that the report misses.
func (o *benchOptions) verdict(r *bench.Report) error {
	var missed []string
	for _, t := range o.thresholds(r) {
		if floor := strings.HasPrefix(t.flag, "min-"); t.limit > 0 && (floor && t.value < t.limit || !floor && t.value > t.limit) {
			missed = append(missed, fmt.Sprintf("the %s is %.4g%s, which misses --%s %g%s", t.figure, t.value, t.unit, t.flag, t.limit, t.unit))
		}
	}
	if missed == nil {
		return nil
	}
	return checkFailedf("%s", strings.Join(missed, "; "))
}

func (o *benchOptions) run(ctx context.Context, a *app, args []string) error {
	o.model.spec.overrides.AllowUnknown = true // the time does not depend on the recipe
	opts, err := o.model.options(a)
	err = cmp.Or(err, o.validate())
	if err != nil {
		return err
	}
	if len(args) == 0 {
		dir, err := os.MkdirTemp("", "ortrun-bench-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		args = []string{filepath.Join(dir, "picture.jpg")}
		err = atomicfile.Write(args[0], func(w io.Writer) error { return imageio.Encode(w, bench.Picture(bench.PhotoSize, 0), ".jpg") })
		if err != nil {
			return err
		}
		opts.Warn = nil // that nothing is found in it is no sign of a fault
	}
	images := &stills{a: a}
	o.Images, err = images.list(ctx, "IMAGES", args)
	if err != nil {
		return err
	}
	report := &bench.Report{Model: o.model.ref, Device: cmp.Or(opts.Session.Device, "cpu")}
	m, err := predict.Load(ctx, opts)
	if err != nil {
		return err
	}
	defer m.Close()

	bar := a.progress("measuring", bench.Steps, "steps")
	o.Advance, o.Failed = func() { bar.Add(1) }, func(name, reason string) { bar.Clear(); images.fail(name, reason) }
	err = bench.Measure(ctx, m, o.Options, report)
	bar.Clear()
	if err != nil {
		return err
	}
	if o.json {
		err = a.printJSON(report)
	} else {
		err = report.WriteText(a.stdout)
	}
	return cmp.Or(err, images.outcome(o.verdict(report)))
}
