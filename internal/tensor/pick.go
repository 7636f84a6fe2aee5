package tensor

import (
	"fmt"
	"math"
	"slices"
)

// pickMany adds a term that is a tensor. Whether mask or integers, it comes down
// to distances in t's storage, and those of several terms add up.
func (s *selection) pickMany(t *Tensor, axis int, term *Tensor) error {
	distances := t.indexDistances
	if term.dtype == Bool {
		distances = t.maskDistances
	}
	picks, err := distances(axis, term)
	if err == nil && s.picks != nil {
		picks, err = Add.Apply(s.picks, picks)
		if err != nil {
			err = fmt.Errorf("the index lists cannot be paired: %w", err)
		}
	}
	s.picks = picks
	return err
}

func (t *Tensor) indexDistances(axis int, indices *Tensor) (*Tensor, error) {
	if indices.dtype.IsFloat() && indices.Len() > 0 {
		return nil, fmt.Errorf("an index has dtype %s: expected integers or a mask of bools", indices.dtype)
	}
	picks := indices.copyAs(Int64)
	distances := as[int64](picks.data)
	for n, index := range distances {
		if index < 0 && indices.dtype == Uint64 || index != int64(int(index)) {
			return nil, fmt.Errorf("index %s is out of range for axis %d of size %d", indices.format(indices.position(n)), axis, t.shape[axis])
		}
		i, err := resolveIndex(int(index), axis, t.shape[axis])
		if err != nil {
			return nil, err
		}
		distances[n] = int64(i * t.strides[axis])
	}
	return picks, nil
}

func (t *Tensor) maskDistances(axis int, mask *Tensor) (*Tensor, error) {
	covered := t.header(0)
	covered.shape, covered.strides = t.shape[axis:][:mask.Rank()], t.strides[axis:][:mask.Rank()]
	if !slices.Equal(mask.shape, covered.shape) {
		return nil, fmt.Errorf("a mask of shape %s does not match shape %s from axis %d", FormatShape(mask.shape), FormatShape(t.shape), axis)
	}
	mask = mask.Contiguous() // so that the loop goes in row-major order
	var distances []int64
	newLoop(mask, covered).rows(math.MaxInt, func(at, step offsets, n int) {
		for i, chosen := range mask.data[at[0]:][:n] {
			if chosen != 0 {
				distances = append(distances, int64(at[1]+i*step[1]-t.offset))
			}
		}
	})
	return From(distances, len(distances))
}

type direction bool

const (
	gather  direction = false // from the selection
	scatter direction = true  // into it
)

// transfer copies between the selection and other, which has its shape and dtype.
// One copy is planned, for a single pick, and then run for each in turn.
func (s selection) transfer(other *Tensor, way direction) {
	if other.Len() == 0 {
		return
	}
	end := s.place + s.picks.Rank()
	across, piece := other.header(0), other.header(0)
	across.shape, across.strides = other.shape[s.place:end], other.strides[s.place:end]
	piece.shape, piece.strides = s.kept.shape, slices.Concat(other.strides[:s.place], other.strides[end:])

	dst, src := piece, s.kept
	if way == scatter {
		dst, src = src, dst
	}
	move, distances := newMover(dst, src), as[int64](s.picks.data)
	newLoop(s.picks, across).rows(math.MaxInt, func(at, step offsets, n int) {
		for i, distance := range distances[at[0]:][:n] {
			start := offsets{at[1] + i*step[1], s.kept.offset + int(distance)}
			if way == scatter {
				start[0], start[1] = start[1], start[0]
			}
			move(start)
		}
	})
}
