package diff

import (
	"cmp"
	"math"
	"slices"

	"ortrun/internal/result"
)

// edges are a box's left, top, right and bottom, taken as a point in four dimensions.
// Boxes that overlap well are near each other there, whatever their size.
type edges [4]float64

func edgesOf(d *result.Detection) edges { return edges{d.Box.X1, d.Box.Y1, d.Box.X2, d.Box.Y2} }

// window is the boxes whose edges each lie in a range.
type window struct{ low, high edges }

func (w window) meets(o window) bool {
	for i := range w.low {
		if w.low[i] > o.high[i] || w.high[i] < o.low[i] {
			return false
		}
	}
	return true
}

// windowAround holds every box whose IoU with d is above 0 and at least iou.
func windowAround(d *result.Detection, iou float64) (w window) {
	// An upright box that sticks out by a share s of d's side has an IoU of at most
	// 1/(1+s). A rotated one may stick out with only a corner, whose share of its
	// area is at least the square of the share of its extent, and that extent is at
	// most 2/iou times d's.
	iou = max(iou-slack, slack)
	share := (1 - iou) / iou
	if d.Corners != nil {
		share = 2 * math.Sqrt(1-iou) / iou
	}
	e := edgesOf(d)
	for near := range 2 {
		far := near + 2
		side := max(e[far]-e[near], 0)
		outwards, inwards := share*side+rounding, min(share, 1)*side+rounding
		w.low[near], w.high[near] = e[near]-outwards, e[near]+inwards
		w.low[far], w.high[far] = e[far]-inwards, e[far]+outwards
	}
	return w
}

// boxTree is a k-d tree, which finds the boxes in a window without looking at the others.
type boxTree struct {
	bounds   window
	boxes    []numberedBox // in a leaf
	branches []boxTree
}

type numberedBox struct {
	edges  edges
	number int
}

// newBoxTree reorders boxes, of which there must be at least one.
func newBoxTree(boxes []numberedBox) boxTree {
	const leafSize = 8
	t := boxTree{bounds: window{boxes[0].edges, boxes[0].edges}}
	for _, b := range boxes {
		for i, v := range b.edges {
			t.bounds.low[i], t.bounds.high[i] = min(t.bounds.low[i], v), max(t.bounds.high[i], v)
		}
	}
	if len(boxes) <= leafSize {
		t.boxes = boxes
		return t
	}
	widest := 0
	for i := range t.bounds.low {
		if t.bounds.high[i]-t.bounds.low[i] > t.bounds.high[widest]-t.bounds.low[widest] {
			widest = i
		}
	}
	slices.SortFunc(boxes, func(a, b numberedBox) int { return cmp.Compare(a.edges[widest], b.edges[widest]) })
	half := len(boxes) / 2
	t.branches = []boxTree{newBoxTree(boxes[:half]), newBoxTree(boxes[half:])}
	return t
}

// search appends the numbers of the boxes in w to found.
func (t *boxTree) search(w window, found []int) []int {
	if !w.meets(t.bounds) {
		return found
	}
	for _, b := range t.boxes {
		if w.meets(window{b.edges, b.edges}) {
			found = append(found, b.number)
		}
	}
	for i := range t.branches {
		found = t.branches[i].search(w, found)
	}
	return found
}
