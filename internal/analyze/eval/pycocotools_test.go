package eval

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
)

var casesDir = flag.String("cases", "", "write the random cases to this folder, for testdata/pycocotools_answers.py")

// TestEqualsPycocotools scores seeded random cases, and holds every figure and
// each class's mAP against the answers of pycocotools.
func TestEqualsPycocotools(t *testing.T) {
	var answers map[string]struct{ Figures, Classes []float64 }
	if *casesDir == "" {
		decodeFile(t, "testdata/pycocotools.json", &answers)
	}
	for k := range dataset.Parts {
		for seed := range 50 {
			name := fmt.Sprintf("%s-%02d", kindNames[k], seed)
			annotations, results := randomCase(k, seed)
			if *casesDir != "" {
				write(t, filepath.Join(*casesDir, name, "annotations.json"), string(annotations))
				write(t, filepath.Join(*casesDir, name, "results.json"), string(results))
				continue
			}
			report, err := scoreJSON(t, annotations, results)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			var figures, classes []float64
			scores := report.Scores[len(report.Scores)-1]
			for _, f := range scores.Figures {
				figures = append(figures, f.Value)
			}
			for _, c := range scores.Classes {
				classes = append(classes, c.Figures[0].Value)
			}
			near := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
			if want := answers[name]; !slices.EqualFunc(figures, want.Figures, near) || !slices.EqualFunc(classes, want.Classes, near) {
				t.Errorf("%s:\ngot  %v %v\nwant %v %v", name, figures, classes, want.Figures, want.Classes)
			}
		}
	}
}

func TestEqualsPycocotoolsOnRealDetections(t *testing.T) {
	var want map[string]float64
	decodeFile(t, testenv.Shared(t, "reference", "yolox_nano.coco-metrics.json"), &want)
	report, err := scoreJSON(t, read(t, testenv.Shared(t, "data", "coco", "instances.json")), read(t, testenv.Shared(t, "reference", "yolox_nano.coco.json")))
	if err != nil {
		t.Fatal(err)
	}
	if len(report.Scores) != 1 || len(report.Scores[0].Figures) != len(want) || report.Warnings != nil {
		t.Fatalf("got %+v", report)
	}
	for _, f := range report.Scores[0].Figures {
		if math.Abs(f.Value-want[f.Key]) > 1e-6 {
			t.Errorf("%s is %v, want %v", f.Key, f.Value, want[f.Key])
		}
	}
}

func scoreJSON(t testing.TB, annotations, results []byte) (*Report, error) {
	d, err := dataset.ReadCOCO(bytes.NewReader(annotations))
	if err != nil {
		return nil, err
	}
	s, err := NewScorer(d, Options{})
	if err == nil {
		err = s.Read(t.Context(), bytes.NewReader(results))
	}
	if err != nil {
		return nil, err
	}
	return s.Report(t.Context())
}

type fields = map[string]any

// generator draws from coarse grids, so that scores tie, overlaps lie exactly on
// thresholds and areas on the ends of ranges. It rounds only in divisions, which
// every processor does alike.
type generator struct {
	*rand.Rand
	kind          dataset.Part
	width, height int
	unit          int // of coordinates, in tenths of a pixel
}

// figure is an object in tenths of a pixel.
type figure struct {
	box       [4]int
	polygons  [][]int
	keypoints []int
}

func randomCase(k dataset.Part, seed int) (annotationsJSON, resultsJSON []byte) {
	g := generator{Rand: rand.New(rand.NewPCG(uint64(k), uint64(seed))), kind: k, unit: []int{1, 10, 80}[seed%3]}
	var images, annotations, results []fields
	withBox := k == dataset.Boxes || seed%2 == 0
	for _, number := range g.Perm(12)[:3+g.IntN(9)] {
		var id any = number
		if seed%10 == 9 {
			id = fmt.Sprint("image", number)
		}
		g.width, g.height = 100+g.IntN(100), 100+g.IntN(100)
		images = append(images, fields{"id": id, "file_name": fmt.Sprint(id, ".jpg"), "width": g.width, "height": g.height})
		for range g.IntN(7) { // class 4 is never annotated, 5 never predicted, and 9 not listed
			truth, class := g.figure(), []int{1, 1, 1, 3, 3, 5}[g.IntN(6)]
			for range 1 + g.IntN(5)/4 {
				annotations = append(annotations, g.annotation(truth, fields{"id": len(annotations) + 1, "image_id": id, "category_id": class}))
				truth = g.shifted(truth)
			}
			for range []int{0, 1, 1, 2, 3, 3, 12, 110}[g.IntN(8)] {
				guess, guessed := g.shifted(truth), min(class, 4)
				if g.IntN(4) == 0 {
					guess, guessed = g.figure(), []int{1, 3, 4, 9}[g.IntN(4)]
				}
				results = append(results, g.result(guess, withBox, fields{"image_id": id, "category_id": guessed}))
			}
		}
	}
	g.Shuffle(len(results), func(i, j int) { results[i], results[j] = results[j], results[i] })
	categories := []fields{{"id": 5, "name": "e"}, {"id": 1, "name": "a"}, {"id": 4, "name": "d"}, {"id": 3, "name": "c"}}
	annotationsJSON, _ = json.Marshal(fields{"images": images, "annotations": annotations, "categories": categories})
	resultsJSON, _ = json.Marshal(results)
	return annotationsJSON, resultsJSON
}

func (g *generator) upTo(tenths int) int { return g.IntN(tenths/g.unit+1) * g.unit }

func (g *generator) figure() (f figure) {
	side := []int{300, 800, 1600}[g.IntN(3)]
	f.box = [4]int{g.upTo(8*g.width) - 80, g.upTo(8*g.height) - 80, g.upTo(side), g.upTo(side)}
	points := func(n int) (xy []int) {
		for range n {
			xy = append(xy, f.box[0]+g.upTo(f.box[2]), f.box[1]+g.upTo(f.box[3]))
		}
		return xy
	}
	for range 1 + g.IntN(3) {
		f.polygons = append(f.polygons, points(3+g.IntN(6)))
	}
	f.keypoints = points(17)
	return f
}

func (g *generator) shifted(f figure) (moved figure) {
	reach := max(g.upTo(f.box[2]/8), g.unit)
	shift := func(values []int) []int {
		values = slices.Clone(values)
		for i := range values {
			if g.IntN(3) == 0 {
				values[i] += g.upTo(2*reach) - reach
			}
		}
		return values
	}
	moved.box, moved.keypoints = [4]int(shift(f.box[:])), shift(f.keypoints)
	moved.box[2], moved.box[3] = max(moved.box[2], 0), max(moved.box[3], 0)
	for _, polygon := range f.polygons {
		moved.polygons = append(moved.polygons, shift(polygon))
	}
	return moved
}

func pixels(tenths []int) (values []float64) {
	for _, v := range tenths {
		values = append(values, float64(v)/10)
	}
	return values
}

func (g *generator) annotation(f figure, a fields) fields {
	a["iscrowd"], a["area"] = g.IntN(7)/6, []int{32 * 32, 96 * 96, f.box[2] * f.box[3] / 100, f.box[2] * f.box[3] / 150}[g.IntN(4)]
	a["bbox"] = pixels(f.box[:])
	switch g.kind {
	case dataset.Masks:
		a["segmentation"] = []any{g.polygons(f), g.polygons(f), g.rle(f, true), g.rle(f, false)}[g.IntN(4)]
	case dataset.Keypoints:
		a["keypoints"], a["num_keypoints"] = g.keypoints(f, []int{1, 3, 3, 3, 3}[g.IntN(5)])
	}
	return a
}

func (g *generator) result(f figure, withBox bool, r fields) fields {
	r["score"] = float64(g.IntN(1000/g.unit)) / float64(1000/g.unit)
	if withBox {
		r["bbox"] = pixels(f.box[:])
	}
	switch {
	case g.kind == dataset.Masks && withBox && g.IntN(3) > 0:
		r["segmentation"] = g.polygons(f)
	case g.kind == dataset.Masks:
		r["segmentation"] = g.rle(f, true)
	case g.kind == dataset.Keypoints:
		r["keypoints"], _ = g.keypoints(f, 3)
	}
	return r
}

func (g *generator) polygons(f figure) (polygons [][]float64) {
	for _, polygon := range f.polygons {
		polygons = append(polygons, pixels(polygon))
	}
	return polygons
}

func (g *generator) keypoints(f figure, visibilities int) (triples []float64, labelled int) {
	for point := range slices.Chunk(pixels(f.keypoints), 2) {
		v := g.IntN(visibilities)
		triples, labelled = append(triples, point[0], point[1], float64(v)), labelled+min(v, 1)
	}
	return triples, labelled
}

// rle encodes f's box, less a corner.
func (g *generator) rle(f figure, compressed bool) fields {
	counts, end := []int{}, 0
	left, right := max(f.box[0]/10, 0), min((f.box[0]+f.box[2])/10, g.width)
	for x := left; x < right; x++ {
		top, bottom := max(f.box[1]/10, 0), min((f.box[1]+f.box[3])/10-(x-left)/4, g.height)
		if top == 0 && end == x*g.height && len(counts) > 0 { // encoders write no empty run
			counts[len(counts)-1], end = counts[len(counts)-1]+max(bottom, 0), end+max(bottom, 0)
		} else if top < bottom {
			counts, end = append(counts, x*g.height+top-end, bottom-top), x*g.height+bottom
		}
	}
	counts = append(counts, g.width*g.height-end)
	if !compressed {
		return fields{"size": []int{g.height, g.width}, "counts": counts}
	}
	var packed []byte
	for i, n := range counts {
		if i > 2 {
			n -= counts[i-2]
		}
		for ; n < -16 || n > 15; n >>= 5 {
			packed = append(packed, '0'+32+byte(n&31))
		}
		packed = append(packed, '0'+byte(n&31))
	}
	return fields{"size": []int{g.height, g.width}, "counts": string(packed)}
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := atomicfile.WriteBytes(path, []byte(content)); err != nil {
		t.Fatal(err)
	}
}

func decodeFile(t *testing.T, path string, into any) {
	t.Helper()
	if err := json.Unmarshal(read(t, path), into); err != nil {
		t.Fatal(err)
	}
}
