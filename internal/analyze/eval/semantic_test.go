package eval

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
	"ortrun/internal/result"
)

func writeMask(t *testing.T, path string, pixels []uint8) {
	var file bytes.Buffer
	if err := png.Encode(&file, &image.Gray{Pix: pixels, Stride: len(pixels), Rect: image.Rect(0, 0, len(pixels), 1)}); err != nil {
		t.Fatal(err)
	}
	write(t, path, file.String())
}

// scoreMaps scores rows of pixels through PNG files. An image whose prediction is nil has none.
func scoreMaps(t *testing.T, truth, predicted [][]uint8, masksFrom ...int) (*Report, error) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "masks", "classes.txt"), "sky\nsea\nsand\nship")
	for i := range truth {
		writeMask(t, filepath.Join(dir, "masks", fmt.Sprint(i, ".png")), truth[i])
		if predicted[i] != nil {
			writeMask(t, filepath.Join(dir, "maps", fmt.Sprint(i, ".png")), predicted[i])
		}
	}
	d, err := OpenFor(result.Semantic, filepath.Join(dir, "masks"), "")
	if err != nil {
		t.Fatal(err)
	}
	for _, first := range masksFrom {
		d.CountMasksFrom(first)
	}
	s, err := NewScorer(d, Options{Numbered: masksFrom != nil})
	if err == nil {
		err = s.ReadMaps(t.Context(), filepath.Join(dir, "maps"))
	}
	if err != nil {
		return nil, err
	}
	return s.Report(t.Context())
}

func TestMeanIoUEqualsCountingEachPixel(t *testing.T) {
	const ignore = 255
	testenv.Check(t, func(rt *rapid.T) {
		truth, predicted := [][]uint8{{1}}, [][]uint8{{1}}
		for range rapid.IntRange(0, 2).Draw(rt, "images") {
			mask := rapid.SliceOfN(rapid.SampledFrom([]uint8{0, 1, 2, ignore}), 1, 20).Draw(rt, "mask")
			truth = append(truth, mask)
			predicted = append(predicted, rapid.OneOf(rapid.SliceOfN(rapid.Uint8Range(0, 4), len(mask), len(mask)), rapid.Just[[]uint8](nil)).Draw(rt, "map"))
		}
		var sum, classes float64
		for class := range uint8(4) {
			var annotated, both, either float64
			for i, mask := range truth {
				for x, want := range mask {
					found := predicted[i] != nil && predicted[i][x] == class
					if want == class {
						annotated++
					}
					if want == class && found {
						both++
					}
					if want == class || found && want != ignore {
						either++
					}
				}
			}
			if annotated > 0 {
				sum += both / either
				classes++
			}
		}
		report, err := scoreMaps(t, truth, predicted, 0)
		if err != nil || math.Abs(report.MAP()-sum/classes) > 1e-12 {
			rt.Fatalf("got %+v, %v; want an mIoU of %v", report, err, sum/classes)
		}
	})
}

func TestClassThatIsOnlyPredicted(t *testing.T) {
	report, err := scoreMaps(t, [][]uint8{{0, 0, 1, 1}}, [][]uint8{{0, 0, 1, 3}})
	if err != nil || report.MAP() != 0.75 {
		t.Fatalf("got %+v, %v", report, err)
	}
	wantWarning(t, report, "predicted but in no mask (ship); counted with an IoU of 0, they would make it 0.500")
}

func TestMasksThatCountFromOne(t *testing.T) {
	for name, c := range map[string]struct{ truth, predicted []uint8 }{
		"seen in the predictions": {[]uint8{0, 1, 1, 2, 2, 3, 255}, []uint8{2, 0, 0, 1, 1, 2, 0}},
		"seen in the last class":  {[]uint8{0, 4, 4}, []uint8{0, 3, 3}},
	} {
		truth, predicted := [][]uint8{c.truth}, [][]uint8{c.predicted}
		if _, err := scoreMaps(t, truth, predicted); !strings.Contains(hint.Of(err), "--masks-from 1") {
			t.Errorf("%s: got %v", name, err)
		}
		if report, err := scoreMaps(t, truth, predicted, 1); err != nil || report.MAP() != 1 {
			t.Errorf("%s: got %+v, %v", name, report, err)
		}
	}
	_, err := scoreMaps(t, [][]uint8{{0, 1, 2}}, [][]uint8{{1, 2, 3}})
	if err == nil || !strings.Contains(err.Error(), "100 % get a class that is one higher") {
		t.Errorf("predictions that count from 1: got %v", err)
	}
	if report, err := scoreMaps(t, [][]uint8{{1, 1, 1, 2}}, [][]uint8{{0, 0, 0, 0}}); err != nil || report.MAP() != 0 {
		t.Errorf("a model that finds only background: got %+v, %v", report, err)
	}
}

func TestMapOfAnotherSizeIsRefused(t *testing.T) {
	if report, err := scoreMaps(t, [][]uint8{{0, 1}}, [][]uint8{{0, 1, 1}}); err == nil {
		t.Errorf("got %+v", report)
	}
}

func TestEveryTaskHasItsAnnotations(t *testing.T) {
	for _, task := range result.Tasks {
		kind, listed := annotationKinds[task]
		if _, scored := methods[kind]; !listed || !scored && kind != unscored {
			t.Errorf("the task %s is missing", task)
		}
	}
	if err := checkTask(&dataset.Dataset{}, result.Depth); err == nil {
		t.Error("depth was scored against boxes")
	}
}
