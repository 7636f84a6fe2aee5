package video

import (
	"fmt"
	"math"
	"time"
)

// A sampler chooses frames, by their numbers or by their times. ffmpeg drops the others,
// and its log lists them all, so the filter and [sampler.takes] must agree exactly.
type sampler struct {
	stride   int
	interval time.Duration // if not 0, the first frame of each such period is taken
	period   float64       // of the frame before; NaN if it had no time
}

// filter is for frames whose time is in microseconds.
func (s *sampler) filter() string {
	if s.interval == 0 {
		return fmt.Sprintf(`select=not(mod(n\,%d))`, s.stride)
	}
	return fmt.Sprintf(`select=not(eq(floor(pts/%d)\,floor(prev_pts/%[1]d)))`, s.interval.Microseconds())
}

// takes must be told of each frame in turn. micros is nil for a frame without a time.
func (s *sampler) takes(n int, micros *int64) bool {
	if s.interval == 0 {
		return n%s.stride == 0
	}
	before := s.period
	s.period = math.NaN()
	if micros != nil {
		s.period = math.Floor(float64(*micros) / float64(s.interval.Microseconds()))
	}
	return n == 0 || s.period != before
}
