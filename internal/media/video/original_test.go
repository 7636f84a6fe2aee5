package video

import "testing"

func TestFramesAreEstimatedFromTheLengthAndTheRate(t *testing.T) {
	const stream = "  Stream #0:0[0x1](und): Video: h264 (High), yuv420p, 768x432, 740 kb/s, 12.50 fps, 25 tbr, 50k tbn"
	for length, want := range map[string][2]int{"00:00:30.16": {377, 95}, "01:00:00.00": {45000, 11250}, "N/A": {0, 0}} {
		o := Original{streams: map[int]bool{}}
		o.read("  Duration: " + length + ", start: 0.000000, bitrate: 745 kb/s")
		o.read(stream)
		if got := [2]int{o.Frames(1), o.Frames(4)}; got != want {
			t.Errorf("%s gives %v frames at the strides 1 and 4, want %v", length, got, want)
		}
	}
}
