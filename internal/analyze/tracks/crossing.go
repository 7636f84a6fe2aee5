package tracks

import (
	"math"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A crossing follows one object with respect to one line.
//
// A box trembles, so an object that stands on a line steps over it again and
// again. The steps that pass between the line's ends are therefore summed, +1
// forward and -1 backward, and the sum counts only once the object is a margin
// away from the line. With the line at 0 and a margin of 10:
//
//	offset  -30  -4  +2  -1  +3  +25
//	sum       0   0  +1   0  +1  counted, and 0 again
type crossing struct {
	side      float64    // -1 or +1; 0 until the object has been seen off the line
	previous  geom.Point // where it was last seen
	sum       int
	at        result.Frame // of the last step that was summed
	low, high float64      // the range of its offsets since it was last clear of the line
	margin    float64      // pixels, at the last sighting
}

// move takes a sighting, and returns +1 or -1 if it completes a crossing.
func (c *crossing) move(line Line, p geom.Point, margin float64, frame result.Frame) (direction int) {
	offset := line.offset(p)
	if offset*c.side < 0 && line.spans(c.previous, p) {
		c.sum -= int(c.side)
		c.at = frame
	}
	if offset != 0 {
		c.side = math.Copysign(1, offset)
	}
	first := c.low > c.high
	c.previous = p
	c.margin = margin
	if first || math.Abs(offset) > margin {
		c.low, c.high = offset, offset
		return c.settle()
	}
	c.low, c.high = min(c.low, offset), max(c.high, offset)
	return 0
}

func newCrossing() crossing { return crossing{low: math.Inf(1), high: math.Inf(-1)} }

// end is [crossing.move] for an object that is lost within the margin. It has
// crossed if it came from further away than trembling explains.
func (c *crossing) end() (direction int) {
	if c.high-c.low <= c.margin {
		return 0
	}
	return c.settle()
}

func (c *crossing) settle() (direction int) {
	direction = max(-1, min(c.sum, 1))
	c.sum = 0
	return direction
}

// A visit follows one object with respect to one zone. The object enters as soon
// as its path is inside, even between two sightings, so that a narrow zone works too.
// It leaves only when it is a margin outside, so that one on the edge enters once.
type visit struct {
	open    bool    // it has entered and not left
	inside  bool    // at its last sighting
	since   float64 // the object's time in the zone when it entered
	Entries int
	Seconds float64
}

// move takes a sighting that comes elapsed seconds after the last. passed is the share
// of that time in which the object went through the zone unseen. It returns the time inside.
func (v *visit) move(inside bool, passed, elapsed float64) (seconds float64) {
	switch {
	case inside && v.inside:
		seconds = elapsed
	case inside || v.inside: // the edge was passed at some time between the two
		seconds = elapsed / 2
	default:
		seconds = elapsed * passed
	}
	v.inside = inside
	v.Seconds += seconds
	return seconds
}
