package preprocess

import (
	"image"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ortrun/internal/tensor"
)

// eightBitFilters resize the photo by itself, to whole levels.
var eightBitFilters = []Filter{Linear, Bilinear, Bicubic, Nearest, Lanczos}

func TestGaussianEqualsTheProcessorOfOWLv2(t *testing.T) {
	table, err := os.ReadFile("testdata/gaussian.txt")
	if err != nil || len(table) == 0 {
		t.Fatal("no table:", err)
	}
	for line := range strings.Lines(string(table)) {
		var numbers []float64
		for field := range strings.FieldsSeq(line) {
			number, _ := strconv.ParseFloat(field, 64)
			numbers = append(numbers, number)
		}
		img, side, want := picture(int(numbers[0]), int(numbers[1])), int(numbers[2]), numbers[3:]
		r := yolo()
		r.Resize, r.Filter, r.Pad, r.Size, r.Scale = TopLeft, Gaussian, PadBlack, image.Pt(side, side), 1
		got, _ := tensor.Data[float32](filled(t, NewFiller(r), img, tensor.Float32))
		if !slices.EqualFunc(got, want, func(a float32, b float64) bool { return math.Abs(float64(a)-b) < 0.002 }) {
			t.Errorf("%v gives %v, want %v", img.Size(), got, want)
		}
	}
}
