package geom

import (
	"cmp"
	"math"
	"slices"
)

// Edges are a box's left, top, right and bottom, taken as a point in four dimensions.
// Boxes that overlap well are near each other there, whatever their size.
type Edges [4]float64

// Edges returns the box as such a point.
func (b Box) Edges() Edges { return Edges{b.X1, b.Y1, b.X2, b.Y2} }

// A Window is the boxes whose edges each lie in a range.
type Window struct{ Low, High Edges }

// Touching returns the window of all boxes that overlap b or touch it.
func Touching(b Box) Window {
	far := math.Inf(1)
	return Window{Low: Edges{-far, -far, b.X1, b.Y1}, High: Edges{b.X2, b.Y2, far, far}}
}

func (w Window) meets(o Window) bool {
	for i := range w.Low {
		if w.Low[i] > o.High[i] || w.High[i] < o.Low[i] {
			return false
		}
	}
	return true
}

// A Tree is a k-d tree, which finds the boxes in a window without looking at the others.
type Tree struct {
	bounds   Window
	boxes    []Numbered // in a leaf
	branches []Tree
}

// Numbered is a box with the number under which a [Tree] finds it.
type Numbered struct {
	Edges  Edges
	Number int
}

// NewTree keeps boxes and reorders them. There must be at least one.
func NewTree(boxes []Numbered) Tree {
	const leafSize = 8
	low, high := boxes[0].Edges, boxes[0].Edges
	for _, b := range boxes {
		for i, v := range b.Edges {
			low[i], high[i] = min(low[i], v), max(high[i], v)
		}
	}
	if len(boxes) <= leafSize {
		return Tree{bounds: Window{low, high}, boxes: boxes}
	}
	widest := 0
	for i := range low {
		if high[i]-low[i] > high[widest]-low[widest] {
			widest = i
		}
	}
	slices.SortFunc(boxes, func(a, b Numbered) int { return cmp.Compare(a.Edges[widest], b.Edges[widest]) })
	half := len(boxes) / 2
	return Tree{bounds: Window{low, high}, branches: []Tree{NewTree(boxes[:half]), NewTree(boxes[half:])}}
}

// Search appends the numbers of the boxes in w to found, in no order.
func (t *Tree) Search(w Window, found []int) []int {
	if !w.meets(t.bounds) {
		return found
	}
	for _, b := range t.boxes {
		if w.meets(Window{b.Edges, b.Edges}) {
			found = append(found, b.Number)
		}
	}
	for i := range t.branches {
		found = t.branches[i].Search(w, found)
	}
	return found
}
