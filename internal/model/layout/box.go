package layout

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"ortrun/internal/model/trace"
	post "ortrun/internal/postprocess"
)

// The axes of the picture.
const (
	x = iota
	y
)

// position says along which axis, and in what unit, a column is a place in the picture.
type position struct {
	axis int
	unit post.Unit
}

// queryAtom returns a term's share of a DETR's box. Every DETR gives that as four
// sigmoids of a linear layer: the centre's x and y, the width and the height.
func queryAtom(term trace.Term) (trace.Part, bool) {
	for _, p := range term.Parts {
		if p.Op == "Sigmoid" && p.Layer != nil && p.Layer.Channels == 4 && trace.Op(p.Layer.Node) != "Conv" {
			return p, true
		}
	}
	return trace.Part{}, false
}

// movesWithRow says whether a column may be a place: the graph adds a grid to it, or it is a query's centre.
func (s *sheet) movesWithRow(c *column) bool {
	if c.first.IsNumber() || c.source().Layer == nil {
		return false
	}
	if p, ok := queryAtom(c.first); ok {
		return p.Channel < 2
	}
	if kind := kindOf(c.first); kind == Sigmoid || kind == Softmax || !c.source().Layer.IsMap {
		return false
	}
	return slices.ContainsFunc(c.all(), func(t trace.Term) bool { return hasOffset(t) && math.Abs(t.Offset-c.first.Offset) > 1e-4 })
}

// hasOffset ignores the little that is left where a quantised grid is subtracted from itself.
func hasOffset(term trace.Term) bool {
	isLarger := func(p trace.Part) bool { return math.Abs(p.Factor) > 2*math.Abs(term.Offset) }
	return term.Offset != 0 && (len(term.Parts) != 2 || !isLarger(term.Parts[0]) || !isLarger(term.Parts[1]))
}

// cell returns the input's pixels along a cell of the map from which a term comes.
func (s *sheet) cell(term trace.Term, axis int) float64 {
	layer := term.Source().Layer
	if layer == nil {
		return math.NaN()
	}
	return s.Trace.Padded[axis] / float64([]int{layer.Grid.X, layer.Grid.Y}[axis])
}

// pixels returns the input's pixels in one unit of a term.
func (s *sheet) pixels(term trace.Term, p position) float64 {
	switch p.unit {
	case post.Relative:
		return float64([]int{s.Trace.Size.X, s.Trace.Size.Y}[p.axis])
	case post.InStrides:
		return s.cell(term, p.axis)
	}
	return 1
}

// inCell returns where a term's offset lies, in cells from the corner of its own.
func (s *sheet) inCell(term trace.Term, p position) float64 {
	cell := term.Source().Cell
	place := term.Offset*s.pixels(term, p) + s.Trace.Shift[p.axis]
	return place/s.cell(term, p.axis) - float64([]int{cell.X, cell.Y}[p.axis])
}

// startsAt says whether a term's offset is a certain point of the cell from which it comes. Where
// the stride does not divide the input, cells either share it evenly or are a stride apart.
func (s *sheet) startsAt(term trace.Term, p position, point float64) bool {
	if term.Source().Layer == nil {
		return false
	}
	inCell, cell := s.inCell(term, p), term.Source().Cell
	own := float64([]int{cell.X, cell.Y}[p.axis])
	// A grid and its strides may each have been rounded to 256 levels.
	slack := 0.1 + float64(max(s.Trace.Size.X, s.Trace.Size.Y))/8/500 + own/200
	inStride := (inCell+own)*s.cell(term, p.axis)/float64(s.stride(term.Source().Layer.Grid)) - own
	return math.Abs(inCell-point) <= slack || math.Abs(inStride-point) <= slack
}

// positionOf returns the one axis and unit in which a column's offset is, in every row,
// the same point of the cell from which the row comes.
func (s *sheet) positionOf(c *column) (found position, ok bool) {
	fits := func(p position, point float64) bool {
		return !slices.ContainsFunc(c.all(), func(term trace.Term) bool {
			atom, isQuery := queryAtom(term)
			if !isQuery {
				return !s.startsAt(term, p, point)
			}
			side := s.pixels(term, position{p.axis, post.Relative})
			return p.unit == post.InStrides || atom.Channel != p.axis || term.Offset != 0 || !near(atom.Factor*s.pixels(term, p), side)
		})
	}
	count := 0
	for _, axis := range []int{x, y} {
		for _, unit := range []post.Unit{post.InPixels, post.Relative, post.InStrides} {
			// A box starts from its cell's centre or corner, or in YOLOv5 from half a cell before that.
			if p := (position{axis, unit}); fits(p, 0.5) || fits(p, 0) || fits(p, -0.5) {
				found = p
				count++
			}
		}
	}
	return found, count == 1
}

// near allows for constants that were quantised.
func near(a, b float64) bool { return math.Abs(a-b) <= 0.03*math.Abs(b) }

// side is two columns that give a box's extent along one axis.
type side struct {
	position
	first, second *column
	coding        post.Coding
	size          trace.Term // in the first row
}

// anchoring tells whether place is the centre or the low end of an extent of that size,
// by how it moves when the size grows. It returns "" if it is neither.
func anchoring(place, size trace.Term) post.Coding {
	var moves, grows float64
	for _, p := range size.Parts {
		if p.Factor < 0 || p.Layer != size.Source().Layer {
			return ""
		}
		moves += p.Factor * place.Factor(p.Atom)
		grows += p.Factor * p.Factor
	}
	for coding, share := range map[post.Coding]float64{post.Centres: 0, post.CornerAndSize: -0.5} {
		if !(math.Abs(moves/grows-share) < 0.02) {
			continue
		}
		// Each of two distances moves the centre by half of what it adds to the size.
		centre := place.Plus(-share, size)
		isOff := func(p trace.Part) bool { return !near(math.Abs(centre.Factor(p.Atom)), p.Factor/2) }
		if len(size.Parts) == 1 || len(size.Parts) == 2 && !slices.ContainsFunc(size.Parts, isOff) {
			return coding
		}
	}
	return ""
}

// isSizeOf says whether a size that shares no atom with a centre belongs to it. Its
// channel comes two later, and it must be in the same unit.
func (s *sheet) isSizeOf(centre, size *column, p position) bool {
	a, b := centre.source(), size.source()
	if a.Layer != b.Layer || b.Channel != a.Channel+2 || len(centre.first.Parts) != 1 || p.unit == post.InStrides {
		return false
	}
	if _, isQuery := queryAtom(centre.first); isQuery {
		return near(size.first.Parts[0].Factor, centre.first.Parts[0].Factor)
	}
	// A prior scales the shift of a centre as it does the size, but for the variance of 0.1. Any
	// other ratio may be that of half a size.
	if shift, grows := centre.first.Parts[0], size.first.Parts[0]; shift.Op == trace.Raw && grows.Op == "Exp" {
		return near(shift.Factor, grows.Factor) || near(shift.Factor, 0.1*grows.Factor)
	}
	whole := s.pixels(size.first, position{p.axis, post.Relative})
	return !slices.ContainsFunc(size.all(), func(term trace.Term) bool {
		typical := term.Typical() * s.pixels(term, p)
		return !(typical > 0.4*s.cell(term, p.axis) && typical < 16*whole)
	})
}

// pair returns the side that a place makes with another column, if it makes one in every row.
func (s *sheet) pair(place, other *column, p position, otherIsPlace bool) (found side, ok bool) {
	for row, term := range place.all() {
		size := other.all()[row]
		if otherIsPlace {
			size = size.Plus(-1, term)
		}
		coding := anchoring(term, size)
		if row == 0 {
			found = side{p, place, other, coding, size}
		}
		if coding == "" || coding != found.coding || hasOffset(size) && math.Abs(size.Offset*s.pixels(term, p)) > 1.5 {
			return found, false
		}
	}
	if otherIsPlace {
		ok = found.coding == post.CornerAndSize
		found.coding = post.Corners
		return found, ok
	}
	return found, shareAtoms(place, other) || s.isSizeOf(place, other, p)
}

// findSides returns the sides that the columns make along each axis.
func (s *sheet) findSides() (sides [2][]side, err error) {
	places, positions := s.free(s.movesWithRow), map[*column]position{}
	for _, c := range places {
		p, ok := s.positionOf(c)
		if !ok {
			return sides, fmt.Errorf("%s is a place, but neither in pixels of the input nor in 0..1", c)
		}
		positions[c] = p
	}
	const mostPlaces = 1024 // whole-body keypoints have 266
	places = places[:min(len(places), mostPlaces)]
	sizes := s.free(func(c *column) bool { return positions[c].unit == "" && !c.first.IsNumber() })
	for _, place := range places {
		p := positions[place]
		angle := place.first.Find("Cos")
		for _, other := range slices.Concat(places, sizes) {
			var found side
			ok := false
			switch otherIsPlace := positions[other] == p; {
			case other == place, positions[other].unit != "" && !otherIsPlace:
			case angle != nil:
				found, ok = s.rotatedSide(place, other, p)
			case otherIsPlace || shareAtoms(place, other) || other.source().Channel == place.source().Channel+2:
				found, ok = s.pair(place, other, p, otherIsPlace)
				if !ok && otherIsPlace && areOffsets(place, other) {
					found, ok = side{p, place, other, post.Corners, other.first}, true
				}
			}
			if ok {
				sides[p.axis] = append(sides[p.axis], found)
			}
		}
	}
	return sides, nil
}

func shareAtoms(a, b *column) bool {
	return slices.ContainsFunc(b.first.Parts, func(p trace.Part) bool { return a.first.Factor(p.Atom) != 0 })
}

// areOffsets says whether two places are a grid plus channels 0 and 2, or 1 and 3, of a layer with four.
func areOffsets(low, high *column) bool {
	isPlain := func(c *column) bool {
		return len(c.first.Parts) == 1 && c.first.Parts[0].Op == trace.Raw && c.first.Parts[0].Factor > 0
	}
	a, b := low.source(), high.source()
	return isPlain(low) && isPlain(high) && a.Layer == b.Layer && a.Layer.Channels == 4 && b.Channel == a.Channel+2
}

// rotatedSide pairs a centre that has been turned by an angle with the sum of two
// distances. The width's are the first and the third of the four.
func (s *sheet) rotatedSide(centre, size *column, p position) (side, bool) {
	parts := size.first.Parts
	if len(parts) != 2 || hasOffset(size.first) || !near(parts[0].Factor, math.Abs(centre.first.Parts[0].Factor)) {
		return side{}, false
	}
	lower := min(parts[0].Channel, parts[1].Channel)
	return side{p, centre, size, post.Centres, size.first}, parts[0].Layer != nil && 4*lower/parts[0].Layer.Channels == p.axis
}

// findBox gives four columns the parts of a box. Where several would do, they are the same box.
func (s *sheet) findBox() error {
	sides, err := s.findSides()
	if err != nil {
		return err
	}
	var best []side
	for _, across := range sides[x] {
		for _, down := range sides[y] {
			fits := across.coding == down.coding && across.unit == down.unit
			if fits && (best == nil || across.rank() < best[x].rank() || across.rank() == best[x].rank() && down.rank() < best[y].rank()) {
				best = []side{across, down}
			}
		}
	}
	if best == nil {
		return errors.New("its places are no box: neither two corners, nor a centre or the top left corner with a size")
	}
	s.box = [4]*column{best[x].first, best[y].first, best[x].second, best[y].second}
	s.Coding = best[x].coding
	if best[x].unit != post.InPixels {
		s.Unit = best[x].unit
	}
	if s.Unit == post.InStrides && s.box[0].table.levels == nil {
		return errors.New("its boxes count cells, and its rows do not show their strides")
	}
	s.takeBox()
	s.noteStyle(best[x])
	return s.findAngle()
}

// rank puts a box before keypoints from the same layer, which may pair up as it does.
func (one side) rank() int { return min(one.first.source().Channel, one.second.source().Channel) }

func (s *sheet) takeBox() {
	b := s.box
	yFirst := s.Coding == post.Corners && adjacent([]*column{b[1], b[0], b[3], b[2]})
	for i, c := range b {
		c.take(post.BoxFields[s.Coding][i])
		if yFirst || adjacent(b[:]) {
			c.take(post.PartBox)
		}
		s.boxAtoms.Parts = append(s.boxAtoms.Parts, c.first.Parts...)
	}
	if yFirst {
		s.Coding = post.CornersYX
	}
	isForeign := func(p trace.Part) bool { return s.boxAtoms.Factor(p.Atom) == 0 }
	for _, c := range s.free(func(c *column) bool { return !c.first.IsNumber() && !slices.ContainsFunc(c.first.Parts, isForeign) }) {
		c.take(post.PartSkip) // the same box in another coding
	}
}

func (s *sheet) noteStyle(across side) {
	size, place := across.size, across.first.first
	if bins := size.Find(trace.Bins); bins != nil {
		s.Bins = bins.Width
	}
	s.BoxLayer = size.Source().Layer
	_, isQuery := queryAtom(place)
	switch first := size.Parts[0]; {
	case isQuery:
		s.Style = Queries
	case len(size.Parts) == 2:
		s.Style = Distances
		inStrides := near(first.Factor*s.pixels(place, across.position), s.cell(place, x))
		isLinear := first.Op == trace.Raw || first.Op == trace.Bins
		s.FromCentre = isLinear && inStrides && math.Abs(s.inCell(place, across.position)-0.5) < 0.3
	case size.Find("Exp") != nil:
		s.Style = Exponential
	case (first.Op == "Pow" || first.Op == "Mul") && size.Find("Sigmoid") != nil:
		s.Style = Squared
	}
}

// findAngle finds the column whose cosine has turned the box's centre.
func (s *sheet) findAngle() error {
	cosine := s.box[0].first.Find("Cos")
	if cosine == nil {
		return nil
	}
	angles := s.free(func(c *column) bool { return c.first.Same(cosine.Args[0]) })
	if angles == nil || s.Unit != "" {
		return errors.New("its boxes are rotated, and it does not give them in pixels with their angle in radians")
	}
	angles[0].take(post.PartAngle)
	return nil
}

// findKeypoints takes the places that are left: an x, a y and perhaps a score for each keypoint.
func (s *sheet) findKeypoints() error {
	places := s.free(s.movesWithRow)
	if places == nil {
		return nil
	}
	start := slices.Index(s.columns, places[0])
	s.KeypointSize = 2
	if third := start + 2; third < len(s.columns) && !s.columns[third].taken && !slices.Contains(places, s.columns[third]) {
		ownLayer := s.columns[third].source().Layer == places[0].source().Layer && places[0].source().Layer != s.box[0].source().Layer
		if len(places) > 2 || ownLayer {
			s.KeypointSize = 3
		}
	}
	points := s.columns[start:min(start+len(places)/2*s.KeypointSize, len(s.columns))]
	if len(places)%2 != 0 || len(points)%s.KeypointSize != 0 || !adjacent(points) {
		return errors.New("its keypoints do not follow each other")
	}
	axes := []int{x, y}
	if s.Coding == post.CornersYX {
		slices.Reverse(axes)
	}
	box, _ := s.positionOf(s.box[0])
	for i, c := range points {
		fits := c.first.IsScore()
		if at := i % s.KeypointSize; at < 2 {
			p, ok := s.positionOf(c)
			fits = ok && p == position{axes[at], box.unit}
		}
		if !fits || c.taken {
			return errors.New("its keypoints are not an x, a y and perhaps a score, in the order and the unit of its boxes")
		}
		c.take(post.PartKeypoints)
	}
	return nil
}
