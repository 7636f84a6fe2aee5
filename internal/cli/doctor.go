package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ortrun/internal/base/cachedir"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/session"
	"ortrun/internal/session/kernels"
	"ortrun/internal/session/ortlib"
)

type doctorOptions struct{ json bool }

type doctorReport struct {
	buildReport
	Library  *ortlib.Library   `json:"library"` // nil where none will do
	Devices  []string          `json:"devices"`
	Cards    []ortlib.Card     `json:"cards,omitempty"`
	Problems map[string]string `json:"device_problems,omitempty"` // by device, where there is a card for it
	Kernels  string            `json:"kernels"`                   // the instruction set of our own, or "onnxruntime"
	FFmpeg   string            `json:"ffmpeg"`
	Threads  int               `json:"threads"`
	Cores    int               `json:"cores"`
	Cache    cacheReport       `json:"cache"`
}

type cacheReport struct {
	Path     string `json:"path"`
	Bytes    int64  `json:"bytes"`
	Writable bool   `json:"writable"`
}

func newDoctor(a *app) *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Show the library, devices, kernels, decoder, threads and cache",
		Long: `Show what ortrun can use on this machine. A device is listed only if a small
convolution runs on it and gives the right result. If there is an NVIDIA card
that cannot be used, the report says why.

This command downloads nothing. If there is no usable ONNX Runtime, it shows the
rest of the report, explains the problem, and exits with code 4.`,
		Example: `  ortrun doctor
  ortrun doctor --ort-lib /opt/onnxruntime/lib/libonnxruntime.so
  ortrun doctor --json | jq -e '.devices | index("cuda")'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	return cmd
}

func (o *doctorOptions) run(ctx context.Context, a *app) error {
	report := doctorReport{buildReport: thisBuild(), Devices: []string{}, Threads: runtime.GOMAXPROCS(0), Cores: runtime.NumCPU(), Cache: examineCache()}
	report.FFmpeg, _ = exec.LookPath("ffmpeg") // "" says that there is none
	lib, trouble := ortlib.Find(ctx, ortlib.Options{Path: a.library, Offline: true, PreferGPU: true})
	if trouble == nil {
		trouble = session.Start(lib.Path, a.ortLog)
	}
	if trouble == nil {
		report.Library = &lib
		report.probeDevices()
	}
	set, err := kernels.Choose()
	report.Kernels = kernels.None
	if err == nil {
		report.Kernels = set.String()
	} else if errors.Is(err, kernels.ErrNone) {
		err = nil
	}
	trouble = cmp.Or(trouble, err)
	if o.json {
		return cmp.Or(a.printJSON(report), trouble)
	}
	_, err = fmt.Fprint(a.stdout, report.table())
	return cmp.Or(err, trouble)
}

func (r *doctorReport) probeDevices() {
	r.Cards, _ = session.Cards() // most machines have no driver
	r.Problems = map[string]string{}
	for _, name := range session.DeviceNames() {
		err := session.Probe(name)
		switch {
		case err == nil:
			r.Devices = append(r.Devices, name)
		case len(r.Cards) > 0 && needsGPUBuild(name):
			r.Problems[name] = strings.TrimSuffix(err.Error()+"; "+hint.Of(err), "; ")
		}
	}
}

func (r *doctorReport) table() string {
	library, cache := "none", "none"
	if r.Library != nil {
		library = fmt.Sprintf("ONNX Runtime %s, %s (%s)", r.Library.Version, r.Library.Path, r.Library.Origin)
	}
	if r.Cache.Path != "" {
		cache = fmt.Sprintf("%s, %.0f MB", r.Cache.Path, float64(r.Cache.Bytes)/1e6)
		if !r.Cache.Writable {
			cache += ", read-only"
		}
	}
	own := "ortrun's own, for " + r.Kernels
	if r.Kernels == kernels.None {
		own = "ONNX Runtime's alone"
	}
	rows := [][2]string{
		{"ortrun", r.String()},
		{"library", library},
		{"devices", cmp.Or(strings.Join(r.Devices, ", "), "none")},
		{"kernels", own},
		{"JPEG", r.JPEGDecoder},
		{"ffmpeg", cmp.Or(r.FFmpeg, "not on PATH, so videos cannot be read")},
		{"threads", fmt.Sprintf("%d, on %s", r.Threads, text.Count(r.Cores, "core"))},
		{"cache", cache},
	}
	for i, card := range r.Cards {
		rows = append(rows, [2]string{fmt.Sprint("card ", i), fmt.Sprintf("%s, compute capability %s, with a driver for CUDA %s", card.Name, card.Capability, card.CUDA)})
	}
	for _, name := range slices.Sorted(maps.Keys(r.Problems)) {
		rows = append(rows, [2]string{name, r.Problems[name]})
	}
	var b strings.Builder
	for _, row := range rows {
		fmt.Fprintf(&b, "%-8s %s\n", row[0], text.Printable(row[1]))
	}
	return b.String()
}

func examineCache() (cache cacheReport) {
	var err error
	cache.Path, err = cachedir.Path()
	if err != nil {
		return cache
	}
	// What cannot be read counts for nothing.
	_ = fs.WalkDir(os.DirFS(cache.Path), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				cache.Bytes += info.Size()
			}
		}
		return nil
	})
	if os.MkdirAll(cache.Path, 0o777) == nil {
		probe, err := os.MkdirTemp(cache.Path, ".probe-")
		cache.Writable = err == nil && os.Remove(probe) == nil
	}
	return cache
}
