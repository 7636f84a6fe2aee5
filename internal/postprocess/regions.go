package postprocess

import "image"

// textFinder finds the connected regions of a map, by joining the runs of each row
// to those that they touch in the row above.
type textFinder struct {
	runs  []textRun
	marks [2][]bool // the cells above the threshold, in this row and the last
}

// textRun is the cells from..to, both included, of row y.
type textRun struct {
	y, from, to int
	parent      int // an earlier run of the same region, or the run itself
}

// regions returns, for each region, the ends of its runs, which have the region's
// convex hull. A cell belongs to a region if it, or a neighbour to its left or above,
// exceeds the threshold: that is a dilation by 2x2. Cells that touch at a corner are joined.
func (f *textFinder) regions(p *planes, threshold float32) [][]image.Point {
	f.runs = f.runs[:0]
	for i := range f.marks {
		f.marks[i] = resized(f.marks[i], p.size.X)
		clear(f.marks[i])
	}
	above := 0 // where the last row's runs start
	for y := range p.size.Y {
		start := len(f.runs)
		f.addRuns(p, y, threshold)
		f.join(above, start)
		above = start
	}
	var regions [][]image.Point
	places := map[int]int{} // by a region's first run
	for i, run := range f.runs {
		root := f.root(i)
		if root == i {
			places[i] = len(regions)
			regions = append(regions, nil)
		}
		at := places[root]
		regions[at] = append(regions[at], image.Pt(run.from, run.y), image.Pt(run.to, run.y))
	}
	return regions
}

func (f *textFinder) addRuns(p *planes, y int, threshold float32) {
	marks, marksAbove := f.marks[y%2], f.marks[1-y%2]
	values := p.data[y*p.yStep:]
	var left, open bool
	for x := range marks {
		marks[x] = values[x*p.xStep] > threshold
		here := marks[x] || marksAbove[x]
		switch {
		case open && (here || left):
			f.runs[len(f.runs)-1].to = x
		case here:
			f.runs = append(f.runs, textRun{y: y, from: x, to: x, parent: len(f.runs)})
		}
		open = here || left
		left = here
	}
}

// join links the runs from start on to those, from above to start, that they touch.
func (f *textFinder) join(above, start int) {
	for a, b := above, start; a < start && b < len(f.runs); {
		if f.runs[a].from <= f.runs[b].to+1 && f.runs[b].from <= f.runs[a].to+1 {
			rootA, rootB := f.root(a), f.root(b)
			f.runs[max(rootA, rootB)].parent = min(rootA, rootB)
		}
		if f.runs[a].to < f.runs[b].to {
			a++
		} else {
			b++
		}
	}
}

func (f *textFinder) root(i int) int {
	for f.runs[i].parent != i {
		f.runs[i].parent = f.runs[f.runs[i].parent].parent
		i = f.runs[i].parent
	}
	return i
}
