package similar

// #cgo CFLAGS: -O3
// #include "sieve.h"
import "C"

import (
	"math"
	"math/rand/v2"
	"slices"

	"golang.org/x/sys/cpu"
)

const panelWidth = C.PANEL_WIDTH

// A sieve rules out nearly all pairs at a fraction of the cost of their cosines,
// and never one that reaches the threshold.
//
// Split each vector into a head and a tail. The tails' product is at most the
// product of their lengths, so
//
//	a·b  ≤  head(a)·head(b) + |tail(a)| |tail(b)|
//
// and the right side is itself a product of two short vectors: each head, with the
// length of its tail appended. Take two unrelated vectors of 512 values, and heads
// of 96. The heads' product is near 0 and the tails' lengths multiply to about
// 416/512, so a threshold of 0.9 rules the pair out after a fifth of the work.
type sieve struct {
	values int // of a short vector
	panels int
	// packed holds the short vectors in panels of panelWidth. A panel has the first
	// value of each of its vectors, then the second of each, and so on.
	packed []float32
	floor  float32 // the threshold, less what rounding may cost
	lanes  int
}

// passes has a row for each vector of one panel, and in it a bit for each of another.
type passes [panelWidth]uint64

func newSieve(vectors [][]float32, threshold float64) *sieve {
	head := chooseHead(vectors, threshold)
	s := &sieve{values: head + 1, panels: (len(vectors) + panelWidth - 1) / panelWidth, lanes: widestLanes()}
	const printed, perValue = 1e-5, 0x1p-23
	s.floor = float32(threshold - printed - perValue*float64(s.values))
	s.packed = make([]float32, s.panels*panelWidth*s.values)
	for i, vector := range vectors {
		column := s.panel(i / panelWidth)[i%panelWidth:]
		for k, v := range vector[:head] {
			column[k*panelWidth] = v
		}
		column[head*panelWidth] = float32(math.Sqrt(dot(vector[head:], vector[head:])))
	}
	return s
}

func widestLanes() int {
	switch {
	case cpu.X86.HasAVX512F:
		return 16
	case cpu.X86.HasAVX2 && cpu.X86.HasFMA:
		return 8
	}
	return 4
}

func (s *sieve) panel(n int) []float32 {
	size := panelWidth * s.values
	return s.packed[n*size:][:size]
}

// compare says whether any pair of two panels passes, and sets the bits of those that do.
func (s *sieve) compare(a, b int, passed *passes) bool {
	return bool(C.sieve_compare(C.int(s.lanes), (*C.float)(&s.panel(a)[0]), (*C.float)(&s.panel(b)[0]),
		C.size_t(s.values), C.float(s.floor), (*C.uint64_t)(&passed[0])))
}

// chooseHead tries lengths of head on a sample of the pairs, and returns the one
// that costs least. A shorter one is faster to sift, and lets more pairs through.
// The choice changes the time only.
func chooseHead(vectors [][]float32, threshold float64) int {
	const (
		step     = 16
		slowdown = 40 // of a cosine against the sieve, for each value
	)
	values := len(vectors[0])
	samples := min(len(vectors), 20_000)
	costs := make([]float64, (values+step-1)/step) // for a head of step, 2*step and so on
	random := rand.New(rand.NewPCG(0, 0))
	for range samples {
		a, b := vectors[random.IntN(len(vectors))], vectors[random.IntN(len(vectors))]
		product, tailA, tailB := 0.0, 1.0, 1.0 // the tails' squared lengths
		for i := range costs {
			from, head := i*step, min((i+1)*step, values)
			product += dot(a[from:head], b[from:head])
			tailA -= dot(a[from:head], a[from:head])
			tailB -= dot(b[from:head], b[from:head])
			costs[i] += float64(head)
			if product+math.Sqrt(max(tailA*tailB, 0)) >= threshold {
				costs[i] += slowdown * float64(values)
			}
		}
	}
	cheapest := slices.Index(costs, slices.Min(costs))
	return min((cheapest+1)*step, values)
}
