package postprocess

import (
	"math"
	"slices"

	"ortrun/internal/result/geom"
)

// MaxCandidates bounds the work of suppression at a very low threshold. It is
// Ultralytics' bound, so that the answers are the same there too.
const MaxCandidates = 30000

// suppress is greedy non-maximum suppression of candidates sorted best first. It
// reuses their memory.
func suppress(candidates []candidate, opts *Options) []candidate {
	kept := candidates[:0]
	for _, c := range candidates[:min(len(candidates), MaxCandidates)] {
		if len(kept) == opts.MaxDet {
			break
		}
		covers := func(better candidate) bool {
			return (opts.Agnostic || better.class == c.class) && better.box.IoU(c.box) > opts.IoU
		}
		if !slices.ContainsFunc(kept, covers) {
			kept = append(kept, c)
		}
	}
	return kept
}

// suppressRotated is Ultralytics' rule for oriented boxes, which is not greedy: a
// box falls to any better one that reaches the threshold, even one that fell itself.
func suppressRotated(candidates []candidate, opts *Options, shape func(candidate) geom.Rotated) []candidate {
	var kept []candidate
	better := map[int][]geom.Rotated{} // by class
	for _, c := range candidates[:min(len(candidates), MaxCandidates)] {
		if len(kept) == opts.MaxDet {
			break
		}
		group, box := c.class, shape(c)
		if opts.Agnostic {
			group = 0
		}
		covers := func(b geom.Rotated) bool {
			// So far apart, the overlap is below any threshold in use.
			far := 2*(b.W+b.H+box.W+box.H) < math.Abs(b.Centre.X-box.Centre.X)+math.Abs(b.Centre.Y-box.Centre.Y)
			return !far && b.ProbIoU(box) >= opts.IoU
		}
		if !slices.ContainsFunc(better[group], covers) {
			kept = append(kept, c)
		}
		better[group] = append(better[group], box)
	}
	return kept
}
