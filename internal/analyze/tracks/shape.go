package tracks

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"ortrun/internal/result/geom"
)

const (
	maxCorners    = 1000
	maxCoordinate = 1e7 // pixels; beyond any picture, and far from overflow
)

// A Line is a segment whose crossings are counted. Forward is to the right of
// someone who walks from From to To on the screen: down across a line that runs
// from left to right.
type Line struct {
	Name     string
	From, To geom.Point
}

// A Zone is a polygon whose visitors are counted.
type Zone struct {
	Name    string
	Corners []geom.Point
}

// ParseLine reads "name=x1,y1,x2,y2". Without "name=", the line gets defaultName.
func ParseLine(s, defaultName string) (Line, error) {
	name, points, err := parseShape(s, defaultName)
	switch {
	case err != nil:
		return Line{}, err
	case len(points) != 2:
		return Line{}, fmt.Errorf("found %d numbers, expected the four of NAME=x1,y1,x2,y2", 2*len(points))
	case points[0] == points[1]:
		return Line{}, errors.New("both ends of the line are the same point")
	}
	return Line{name, points[0], points[1]}, nil
}

// ParseZone reads "name=x1,y1,x2,y2,x3,y3,...". Two points are taken for opposite
// corners of a rectangle. Without "name=", the zone gets defaultName.
func ParseZone(s, defaultName string) (Zone, error) {
	name, corners, err := parseShape(s, defaultName)
	if err != nil {
		return Zone{}, err
	}
	if len(corners) == 2 {
		a, b := corners[0], corners[1]
		corners = []geom.Point{a, {X: b.X, Y: a.Y}, b, {X: a.X, Y: b.Y}}
	}
	corners = slices.Compact(corners)
	switch {
	case len(corners) > maxCorners:
		return Zone{}, fmt.Errorf("the zone has %d corners, and the limit is %d", len(corners), maxCorners)
	case collinear(corners):
		return Zone{}, errors.New("the zone has no area: it needs three corners that are not on one line")
	case crossesItself(corners):
		return Zone{}, errors.New("two edges of the zone cross: list the corners in order around it")
	}
	return Zone{name, corners}, nil
}

// parseShape also takes points as Python and annotation tools print them, with
// spaces, brackets and semicolons.
func parseShape(s, defaultName string) (name string, points []geom.Point, err error) {
	name = defaultName
	if at := strings.LastIndex(s, "="); at >= 0 {
		name = strings.TrimSpace(s[:at])
		s = s[at+1:]
	}
	if name == "" {
		return "", nil, errors.New("the name before = is empty")
	}
	if strings.Contains(strings.ReplaceAll(s, " ", ""), ",,") {
		return "", nil, errors.New("a number is missing between two commas")
	}
	var numbers []float64
	for field := range strings.FieldsFuncSeq(s, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;()[]", r) }) {
		number, err := strconv.ParseFloat(field, 64)
		if err != nil || !(math.Abs(number) <= maxCoordinate) {
			return "", nil, fmt.Errorf("found %q, expected a coordinate in pixels", field)
		}
		numbers = append(numbers, number)
	}
	if len(numbers) == 0 || len(numbers)%2 != 0 {
		return "", nil, fmt.Errorf("found %d numbers, expected an x and a y for each point", len(numbers))
	}
	for pair := range slices.Chunk(numbers, 2) {
		points = append(points, geom.Point{X: pair[0], Y: pair[1]})
	}
	return name, points, nil
}

// turn is positive if p lies to the right of the way from a to b on the screen,
// negative if to the left, and 0 if the three are on one line.
func turn(a, b, p geom.Point) float64 { return (b.X-a.X)*(p.Y-a.Y) - (b.Y-a.Y)*(p.X-a.X) }

func distance(a, b geom.Point) float64 { return math.Hypot(b.X-a.X, b.Y-a.Y) }

func collinear(points []geom.Point) bool {
	return len(points) < 3 || !slices.ContainsFunc(points, func(p geom.Point) bool { return turn(points[0], points[1], p) != 0 })
}

func crossesItself(corners []geom.Point) bool {
	for i, a := range corners {
		b := corners[(i+1)%len(corners)]
		for j, c := range corners[:i] {
			d := corners[j+1]
			if turn(a, b, c)*turn(a, b, d) < 0 && turn(c, d, a)*turn(c, d, b) < 0 {
				return true
			}
		}
	}
	return false
}

// offset is how far p lies on the forward side of the line, if the line had no ends.
func (l Line) offset(p geom.Point) float64 {
	return turn(l.From, l.To, p) / distance(l.From, l.To)
}

// spans says whether a step from one side of the line to the other passes between its ends.
func (l Line) spans(from, to geom.Point) bool {
	return turn(from, to, l.From)*turn(from, to, l.To) <= 0
}

// across is the size of a box at right angles to the line.
func (l Line) across(b geom.Box) float64 {
	return (math.Abs(b.Width()*(l.To.Y-l.From.Y)) + math.Abs(b.Height()*(l.To.X-l.From.X))) / distance(l.From, l.To)
}

// outside is how far p lies from the zone, and 0 for a point in it or on its edge.
func (z Zone) outside(p geom.Point) float64 {
	inside := false
	nearest := math.Inf(1)
	for i, a := range z.Corners {
		b := z.Corners[(i+1)%len(z.Corners)]
		if (a.Y > p.Y) != (b.Y > p.Y) && (turn(a, b, p) > 0) == (b.Y > a.Y) {
			inside = !inside // the edge cuts a ray from p to the right
		}
		nearest = min(nearest, segmentDistance(a, b, p))
	}
	if inside {
		return 0
	}
	return nearest
}

// shareInside is how much of the straight way from one point to another lies in the zone.
func (z Zone) shareInside(from, to geom.Point) (share float64) {
	cuts := []float64{0, 1} // as shares of the way
	for i, a := range z.Corners {
		edge := Line{From: a, To: z.Corners[(i+1)%len(z.Corners)]}
		before, after := turn(edge.From, edge.To, from), turn(edge.From, edge.To, to)
		if before*after < 0 && edge.spans(from, to) {
			cuts = append(cuts, before/(before-after))
		}
	}
	slices.Sort(cuts)
	for i, end := range cuts[1:] {
		middle := (cuts[i] + end) / 2
		if z.outside(geom.Point{X: from.X + middle*(to.X-from.X), Y: from.Y + middle*(to.Y-from.Y)}) == 0 {
			share += end - cuts[i]
		}
	}
	return share
}

func segmentDistance(a, b, p geom.Point) float64 {
	along := (p.X-a.X)*(b.X-a.X) + (p.Y-a.Y)*(b.Y-a.Y)
	length := distance(a, b)
	if along <= 0 || along >= length*length {
		return min(distance(a, p), distance(b, p))
	}
	return math.Abs(turn(a, b, p)) / length
}

// hull returns the smallest box that holds the points.
func hull(points []geom.Point) geom.Box {
	box := geom.Centred(points[0].X, points[0].Y, 0, 0)
	for _, p := range points {
		box = box.Union(geom.Centred(p.X, p.Y, 0, 0))
	}
	return box
}
