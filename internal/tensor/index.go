package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Term is what stands between two commas in NumPy's x[0, 4:, ..., None, mask]:
// an [At], a [Slice], [Ellipsis], [NewAxis], or a [*Tensor] of integers or bools.
type Term interface {
	// axes returns how many of the indexed tensor's axes the term stands for.
	axes() int
}

type (
	// At picks one index and drops its axis.
	At int
	// Slice is Start:Stop:Step. Any of them may be [Omitted], and ends that are out
	// of range are clamped.
	Slice struct{ Start, Stop, Step int }
	// Ellipsis stands for all the axes that no other term does.
	Ellipsis struct{}
	// NewAxis adds an axis of size 1.
	NewAxis struct{}
)

// Omitted is a part of a [Slice] that is left out.
const Omitted = math.MinInt

func (At) axes() int       { return 1 }
func (Slice) axes() int    { return 1 }
func (Ellipsis) axes() int { return 0 }
func (NewAxis) axes() int  { return 0 }

func (t *Tensor) axes() int {
	if t.dtype == Bool {
		return t.Rank()
	}
	return 1
}

// Index returns t[terms]: a view, unless a term is a tensor, and then a copy.
//
// Tensors of integers are broadcast together and pick paired indices; a mask
// picks where it is true. The axes of the picks stand where those terms did if
// they were neighbours, and otherwise first.
func (t *Tensor) Index(terms ...Term) (*Tensor, error) {
	s, err := t.selection(terms)
	if err != nil {
		return nil, err
	}
	if s.picks == nil {
		return s.kept, nil
	}
	picked, err := newBlank(t.dtype, s.shape())
	if err == nil {
		s.transfer(picked, gather)
	}
	return picked, err
}

// Set is t[terms] = src. Where an index is repeated, its last value stays.
func (t *Tensor) Set(src *Tensor, terms ...Term) error {
	if err := t.checkWritable(); err != nil {
		return err
	}
	s, err := t.selection(terms)
	if err != nil {
		return err
	}
	if s.picks == nil {
		return s.kept.CopyFrom(src)
	}
	src = src.Cast(t.dtype)
	if overlap(t, src) {
		src = src.Clone()
	}
	src, err = src.fit(s.shape())
	if err == nil {
		s.transfer(src, scatter)
	}
	return err
}

// A selection is an index, worked out for one tensor.
type selection struct {
	kept  *Tensor // the view that the other terms give, without the picked axes
	picks *Tensor // int64: how far to move kept for each pick; nil if none
	place int     // of the axes of picks among those of kept
}

func (s selection) shape() []int {
	return slices.Concat(s.kept.shape[:s.place], s.picks.shape, s.kept.shape[s.place:])
}

func (t *Tensor) selection(terms []Term) (selection, error) {
	terms, spare, err := t.complete(terms)
	if err != nil {
		return selection{}, err
	}
	s := selection{kept: t.header(0)}
	axis, runs, inRun := 0, 0, false // a run is neighbouring terms that pick
	for _, term := range terms {
		before, picks := s.kept.Rank(), false
		switch term := term.(type) {
		case At:
			picks, err = true, s.pickOne(t, axis, int(term))
		case *Tensor:
			picks, err = true, s.pickMany(t, axis, term)
		case Slice:
			err = s.slice(t, axis, term)
		case NewAxis:
			s.keep([]int{1}, []int{0})
		case Ellipsis:
			s.keep(t.shape[axis:axis+spare], t.strides[axis:axis+spare])
			axis += spare
		}
		if err != nil {
			return selection{}, err
		}
		if picks && !inRun {
			s.place, runs = before, runs+1
		}
		axis, inRun = axis+term.axes(), picks
	}
	if runs > 1 {
		s.place = 0
	}
	_, err = ByteSize(t.dtype, s.kept.shape...) // new axes may have made too many
	return s, err
}

// complete returns terms with just one ellipsis, and how many axes that covers.
func (t *Tensor) complete(terms []Term) (_ []Term, spare int, _ error) {
	used, ellipses := 0, 0
	for _, term := range terms {
		used += term.axes()
		ellipses += bit(term == Ellipsis{})
	}
	switch {
	case used > t.Rank():
		return nil, 0, fmt.Errorf("the index is for rank %d or more, and shape %s has rank %d", used, FormatShape(t.shape), t.Rank())
	case ellipses > 1:
		return nil, 0, errors.New("an index may have only one ellipsis")
	case ellipses == 0:
		terms = append(slices.Clip(terms), Ellipsis{})
	}
	return terms, t.Rank() - used, nil
}

func (s *selection) keep(shape, strides []int) {
	s.kept.shape = slices.Concat(s.kept.shape, shape)
	s.kept.strides = slices.Concat(s.kept.strides, strides)
}

func (s *selection) pickOne(t *Tensor, axis, i int) error {
	i, err := resolveIndex(i, axis, t.shape[axis])
	s.kept.offset += i * t.strides[axis]
	return err
}

func (s *selection) slice(t *Tensor, axis int, term Slice) error {
	if term.Step == 0 {
		return errors.New("the step of a slice cannot be 0")
	}
	start, n, step := term.resolve(t.shape[axis])
	v := t.stepped(axis, start, n, step)
	s.kept.offset += v.offset - t.offset
	s.keep(v.shape[axis:axis+1], v.strides[axis:axis+1])
	return nil
}

// resolve follows Python's slice.indices for an axis of the given size.
func (s Slice) resolve(size int) (start, n, step int) {
	step = s.Step
	if step == Omitted {
		step = 1
	}
	first, end := 0, size // where the walk starts and stops if let alone
	if step < 0 {
		first, end = size-1, -1
	}
	clamp := func(i, omitted int) int {
		if i == Omitted {
			return omitted
		}
		if i < 0 {
			i += size
		}
		return min(max(i, min(first, end)), max(first, end))
	}
	start = clamp(s.Start, first)
	distance := clamp(s.Stop, end) - start
	if distance != 0 && distance < 0 == (step < 0) {
		n = (abs(distance)-1)/abs(step) + 1
	}
	return start, n, step
}
