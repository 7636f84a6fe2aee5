package video

import (
	"slices"
	"testing"
	"time"
)

func TestFramesAtIntervalsAndOneFrameAreThoseOfAWholeReading(t *testing.T) {
	for name, args := range map[string]string{
		"a.mp4": clip, "a.ts": clip, "a.gif": clip, "a.mjpeg": clip,
		"uneven.mkv": clip + `-vf select=lt(n\,4)+gt(n\,21) -fps_mode vfr`,
	} {
		path := generate(t, args, name)
		all := readAll(open(t.Context(), path, 1))
		some := readAll(Options{Interval: time.Second}.Open(t.Context(), path))
		var firsts []int
		for i, frame := range all.frames {
			if i == 0 || int(frame.Time) != int(all.frames[i-1].Time) {
				firsts = append(firsts, i)
			}
		}
		some.want(t, len(firsts))
		for i, index := range firsts {
			if some.frames[i] != all.frames[index] || !slices.Equal(some.pictures[i].Pix, all.pictures[index].Pix) {
				t.Errorf("%s: sample %d is %v, want %v and its pixels", name, i, some.frames[i], all.frames[index])
			}
			one, err := Options{}.ReadFrame(t.Context(), path, all.frames[index])
			if err != nil || !slices.Equal(one.Pix, all.pictures[index].Pix) {
				t.Errorf("%s: frame %d alone has other pixels, or the error %v", name, index, err)
			}
		}
	}
}
