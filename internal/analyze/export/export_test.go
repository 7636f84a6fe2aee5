package export

import (
	"encoding/json"
	"fmt"
	"image"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

func object(class int, name string) result.Detection {
	return result.Detection{Label: result.Label{Name: name, Class: class, Confidence: 0.9}, Box: geom.Box{X1: 10, Y1: 20, X2: 50, Y2: 40}}
}

func record(source string, detections ...result.Detection) *result.Record {
	return &result.Record{Source: source, Width: 200, Height: 100, Detections: append([]result.Detection{}, detections...)}
}

// export writes the records' pictures, and then their dataset, in a new working folder.
func export(t *testing.T, o Options, records ...*result.Record) {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, rec := range records {
		err := atomicfile.Write(rec.Source, func(w io.Writer) error { return imageio.Encode(w, imageio.New(rec.Width, rec.Height), ".png") })
		if err != nil {
			t.Fatal(err)
		}
	}
	o.Output = "out"
	o.Guard = new(replace.Guard)
	o.Warn = func(warning string) { t.Log(warning) }
	o.Failed = func(name string, err error) { t.Errorf("%s: %v", name, err) }
	if _, err := Write(t.Context(), records, o); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T) *dataset.Dataset {
	t.Helper()
	d, err := dataset.Open("out", "")
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// shapes returns a detection of each task, of which the keypoints are seen, hidden
// and outside the picture.
func shapes() map[result.Task]result.Detection {
	masked, posed, turned := object(0, "cat"), object(0, "cat"), object(0, "cat")
	masked.Mask = &result.Mask{Outline: []geom.Point{{X: 10, Y: 20}, {X: 10, Y: 39}, {X: 49, Y: 39}, {X: 49, Y: 20}}}
	posed.Keypoints = []result.Keypoint{{Point: geom.Point{X: 20, Y: 30}, Visible: 0.6}, {Point: geom.Point{X: 9, Y: 9}, Visible: 0.4}, {Point: geom.Point{X: -1}, Visible: 1}}
	turned.Corners = &geom.Quad{{X: 60, Y: 40}, {X: 20, Y: 10}, {X: 14, Y: 18}, {X: 54, Y: 48}}
	turned.Box = turned.Corners.Hull()
	return map[result.Task]result.Detection{result.Detect: object(0, "cat"), result.Segment: masked, result.Pose: posed, result.OBB: turned}
}

func TestEveryShapeIsReadBack(t *testing.T) {
	for _, task := range slices.DeleteFunc(slices.Clone(result.Tasks), func(task result.Task) bool { return !task.HasBoxes() }) {
		for _, format := range []Format{COCO, YOLO} {
			t.Run(fmt.Sprint(task, " ", format), func(t *testing.T) {
				found := shapes()[task]
				rec := record("a.png", found)
				export(t, Options{Format: format}, rec)
				d := open(t)
				got := d.InPixels(d.Images[0], rec.Size())[0]
				near := cmpopts.EquateApprox(0, 1e-3)
				if diff := cmp.Diff(found.Box, got.Box.Corners(), near); diff != "" {
					t.Error(diff)
				}
				want := map[result.Task][]float64{result.Pose: {20, 30, 2, 0, 0, 0, 0, 0, 0}}[task]
				if diff := cmp.Diff(want, got.Keypoints(), near, cmpopts.EquateEmpty()); diff != "" {
					t.Error(diff)
				}
				area := map[result.Task]int{result.OBB: 500}[task]
				if task != result.OBB {
					area = 800
				}
				if pixels, err := got.Pixels(rec.Size()); err != nil || pixels.Area() != area {
					t.Errorf("it covers %d pixels (%v), want %d", pixels.Area(), err, area)
				}
			})
		}
	}
}

func TestLabelStudioRegions(t *testing.T) {
	tooLong := object(0, "cat")
	tooLong.Corners = &geom.Quad{{X: -20, Y: 10}, {X: 220, Y: 10}, {X: 220, Y: 20}, {X: -20, Y: 20}}
	const box = `{"height":20,"rectanglelabels":["cat"],"rotation":0,"width":20,"x":5,"y":20}`
	for want, found := range map[string]result.Detection{
		box: shapes()[result.Detect],
		box + ` in object0: {"keypointlabels":["point_0"],"width":0.5,"x":10,"y":30}`:         shapes()[result.Pose],
		`{"closed":true,"points":[[25,20],[25,40],[5,40],[5,20]],"polygonlabels":["cat"]}`:    shapes()[result.Segment],
		`{"height":10,"rectanglelabels":["cat"],"rotation":36.8699,"width":25,"x":10,"y":10}`: shapes()[result.OBB],
		`{"closed":true,"points":[[0,10],[100,10],[100,20],[0,20]],"polygonlabels":["cat"]}`:  tooLong,
	} {
		export(t, Options{Format: LabelStudio}, record("a.png", found))
		var tasks []struct {
			Predictions []struct {
				Result []struct {
					ParentID string
					Tool     string `json:"from_name"`
					Value    json.RawMessage
				}
			}
		}
		content, _ := os.ReadFile("out")
		config, _ := os.ReadFile("out.label_config.xml")
		if err := json.Unmarshal(content, &tasks); err != nil {
			t.Fatal(err)
		}
		var parts []string
		for _, region := range tasks[0].Predictions[0].Result {
			if region.ParentID != "" {
				parts = append(parts, " in "+region.ParentID+": ")
			}
			parts = append(parts, string(region.Value))
			if !strings.Contains(string(config), `name="`+region.Tool+`"`) {
				t.Errorf("the interface lacks the tool %q:\n%s", region.Tool, config)
			}
		}
		got := strings.Join(parts, "")
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCategoryIDs(t *testing.T) {
	for _, c := range []struct {
		name    string
		given   []string
		found   result.Detection
		id, all int
	}{
		{"COCO's 80, from the model", labels.COCO(), object(0, "person"), 1, 80},
		{"COCO's 80, from the records", nil, object(16, "dog"), 18, 80},
		{"Darknet's spelling", nil, object(62, "tvmonitor"), 72, 80},
		{"COCO's 91", nil, object(18, "dog"), 18, 80},
		{"only people", nil, object(0, "person"), 1, 1},
		{"another model's dog", nil, object(15, "dog"), 16, 1},
		{"names for a model that has none", []string{"a", "b"}, object(1, "1"), 2, 2},
	} {
		export(t, Options{Format: COCO, Names: c.given}, record("a.png", c.found))
		d := open(t)
		if class := d.Classes[d.Images[0].Objects[0].Class]; class.ID != c.id || len(d.Classes) != c.all {
			t.Errorf("%s: got %+v among %d classes, want the id %d among %d", c.name, class, len(d.Classes), c.id, c.all)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	names := []string{"no", "1e3", "a: b # c", "<猫> & \"dog\"", "- x", "null"}
	export(t, Options{Format: YOLO, Names: names}, record("a.png"))
	for i, class := range open(t).Classes {
		if class.Name != names[i] {
			t.Errorf("got %q, want %q", class.Name, names[i])
		}
	}
	for prefix, want := range map[string]string{
		"":                      "/data/local-files/?d=my%20photos/a/b%20%26%23%2B.jpg",
		"https://example.com/x": "https://example.com/x/a/b%20%26%23%2B.jpg",
		"s3://bucket/":          "s3://bucket/a/b &#+.jpg",
	} {
		if got := (&Options{URL: prefix}).address("/my photos", "a/b &#+.jpg"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEachPictureKeepsItsOwnLabels(t *testing.T) {
	sources := strings.Fields("x/a.jpg x/a.png x/a.gif x/s/a.jpg x/images/a.jpg x/images/images/a.jpg x/.hidden/b.jpg x/a.b.jpg")
	var records []*result.Record
	for class, source := range sources {
		records = append(records, record(filepath.FromSlash(source), object(class, source)))
	}
	export(t, Options{Format: YOLO}, records...)
	d := open(t)
	for class, source := range sources {
		i, found, err := d.Find(source)
		if !found || err != nil || len(d.Images[i].Objects) != 1 || int(d.Images[i].Objects[0].Class) != class {
			t.Errorf("%s is paired with %+v (%v, %v)", source, d.Images[i], found, err)
		}
	}
}

func TestRecordsThatDoNotBelongTogether(t *testing.T) {
	cat := record("a.png", object(0, "cat"))
	for want, other := range map[string]*result.Record{
		"two records for a.png":             record("a.png"),
		`class 0 is "dog" in b.png`:         record("b.png", object(0, "dog")),
		"detect for a.png, but pose":        record("b.png", shapes()[result.Pose]),
		"found the class -1":                record("b.png", object(-1, "")),
		"found the class 1000000000":        record("b.png", object(1e9, "")),
		`lacks the "width"`:                 {Source: "b.png", Detections: []result.Detection{}},
		"both upright and rotated":          record("b.png", object(0, "cat"), shapes()[result.OBB]),
		"0 keypoints in a.png, but 3 in b.": record("b.png", object(0, "cat"), shapes()[result.Pose]),
	} {
		if _, err := Write(t.Context(), []*result.Record{cat, other}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSplit(t *testing.T) {
	chosen := func(n int, share float64, seed uint64) (names []string) {
		var images []dataset.DraftImage
		for i := range n {
			images = append(images, dataset.DraftImage{Record: record(fmt.Sprint(i, ".jpg"))})
		}
		split(images, share, seed)
		for _, p := range images {
			if p.Validation {
				names = append(names, p.Source)
			}
		}
		return names
	}
	testenv.Check(t, func(t *rapid.T) {
		n, seed := rapid.IntRange(2, 200).Draw(t, "images"), rapid.Uint64().Draw(t, "seed")
		share := rapid.Float64Range(0.001, 0.999).Draw(t, "share")
		before, after := chosen(n, share, seed), chosen(n+1, share, seed)
		if len(before) < 1 || len(before) == n || math.Abs(float64(len(before))-share*float64(n)) >= 1 {
			t.Fatalf("%d images are for validation", len(before))
		}
		if left := slices.DeleteFunc(before, func(name string) bool { return slices.Contains(after, name) }); len(left) > 1 {
			t.Fatalf("one more image moved %v", left)
		}
	})
	if slices.Equal(chosen(100, 0.2, 0), chosen(100, 0.2, 1)) {
		t.Error("the seed plays no part")
	}
}

func flat(polygon []geom.Point) (numbers []float64) {
	for _, p := range polygon {
		numbers = append(numbers, p.X, p.Y)
	}
	return numbers
}

// An octagon with sides of any length, 0 included, has every turn that an outline can
// make outwards. Among them are a single pixel and lines that are one pixel wide.
func TestPolygonCoversTheOutlinesPixels(t *testing.T) {
	size := image.Pt(100, 100)
	testenv.Check(t, func(t *rapid.T) {
		sides := rapid.SliceOfN(rapid.IntRange(0, 9), 4, 4).Draw(t, "sides")
		at := geom.Point{X: 40, Y: 10}
		var outline []geom.Point
		for i, step := range []image.Point{{1, 0}, {1, 1}, {0, 1}, {-1, 1}, {-1, 0}, {-1, -1}, {0, -1}, {1, -1}} {
			at = geom.Point{X: at.X + float64(step.X*sides[i%4]), Y: at.Y + float64(step.Y*sides[i%4])}
			outline = append(outline, at)
		}
		if rapid.Bool().Draw(t, "reversed") {
			slices.Reverse(outline)
		}
		polygon := around(outline)
		want, got := mask.FromOutline(outline, size), mask.FromPolygons([][]float64{flat(polygon)}, size)
		if !slices.Equal(got, want) {
			t.Fatalf("%v has %d pixels, and %v has %d", outline, want.Area(), polygon, got.Area())
		}

		tolerance := rapid.Float64Range(0.1, 5).Draw(t, "tolerance")
		simpler := simplify(polygon, tolerance)
		for _, p := range polygon {
			nearest := math.Inf(1)
			for i, q := range simpler {
				nearest = min(nearest, distanceToSegment(p, q, simpler[(i+1)%len(simpler)]))
			}
			if nearest > tolerance || len(simpler) < 3 {
				t.Fatalf("%v is %g from %v", p, nearest, simpler)
			}
		}
	})
}
