package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/predict"
)

const (
	profiledRuns = 9
	costliest    = 10 // nodes that are listed
)

// Profile is the cost of each operator and of the costliest nodes in one run,
// after the runtime's own rewrites.
type Profile struct {
	Operators []Cost `json:"operators"`
	Nodes     []Cost `json:"nodes"`
}

// Cost is the time of one node, or of all nodes of an operator.
type Cost struct {
	Op    string       `json:"op"`
	Name  string       `json:"name,omitzero"`
	Nodes int          `json:"nodes,omitzero"`
	Time  Milliseconds `json:"ms"`
	Share float64      `json:"share"`
}

// profile runs p on a photo of the given size. It takes a session of its own,
// since tracing slows every run.
func profile(ctx context.Context, p *predict.Predictor, photo image.Point) (*Profile, error) {
	dir, err := os.MkdirTemp("", "ortrun-profile-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	opts := p.Options()
	opts.Warn = nil // the warnings were given at the first load
	opts.Session.Profile = filepath.Join(dir, "trace")
	traced, err := predict.Load(ctx, opts)
	if err != nil {
		return nil, err
	}
	bare, err := NewBare(ctx, traced, photo)
	for i := 1; i < profiledRuns && err == nil; i++ {
		_, err = bare.Time(ctx)
	}
	err = errors.Join(err, traced.Close())
	if err != nil {
		return nil, err
	}
	path, err := traced.Session.ProfilePath()
	if err != nil {
		return nil, err
	}
	trace, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return readTrace(trace, profiledRuns)
}

// readTrace takes each node's median, which leaves out the slow first run.
func readTrace(trace []byte, runs int) (*Profile, error) {
	var events []struct {
		Cat  string `json:"cat"`
		Name string `json:"name"`
		Dur  int64  `json:"dur"` // in microseconds
		Args struct {
			Op string `json:"op_name"`
		} `json:"args"`
	}
	if err := jsonread.Unmarshal(trace, &events); err != nil {
		return nil, fmt.Errorf("cannot read ONNX Runtime's profile: %w", err)
	}
	times := map[Cost][]time.Duration{}
	for _, e := range events {
		if name, ok := strings.CutSuffix(e.Name, "_kernel_time"); ok && e.Cat == "Node" {
			node := Cost{Op: e.Args.Op, Name: name}
			times[node] = append(times[node], time.Duration(e.Dur)*time.Microsecond)
		}
	}
	var nodes []Cost
	operators := map[string]Cost{}
	for node, all := range times {
		node.Time = spreadOf(all).P50 * Milliseconds(max(len(all)/runs, 1)) // a loop's body runs many times
		sum := operators[node.Op]
		nodes, operators[node.Op] = append(nodes, node), Cost{Op: node.Op, Nodes: sum.Nodes + 1, Time: sum.Time + node.Time}
	}
	return &Profile{ranked(slices.Collect(maps.Values(operators))), ranked(nodes)[:min(len(nodes), costliest)]}, nil
}

func ranked(costs []Cost) []Cost {
	total := Milliseconds(0)
	for _, c := range costs {
		total += c.Time
	}
	for i := range costs {
		costs[i].Share = float64(costs[i].Time / max(total, 0.001))
	}
	slices.SortFunc(costs, func(a, b Cost) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Op, b.Op), cmp.Compare(a.Name, b.Name))
	})
	return append([]Cost{}, costs...)
}

func (p *Profile) write(out io.Writer) {
	fmt.Fprintf(out, "\noperator\t%8s%8s  nodes\n", "ms", "share")
	for _, c := range p.Operators {
		fmt.Fprintf(out, "%s\t%8.2f%6.1f %%  %d\n", text.Printable(c.Op), c.Time, 100*c.Share, c.Nodes)
	}
	fmt.Fprintf(out, "\nnode\t%8s%8s  name\n", "ms", "share")
	for _, c := range p.Nodes {
		fmt.Fprintf(out, "%s\t%8.2f%6.1f %%  %s\n", text.Printable(c.Op), c.Time, 100*c.Share, text.Printable(c.Name))
	}
}
