package report

import (
	"bytes"
	"encoding/json"
	"image"
	"image/color"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/dataset"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

var names = []string{"person", "猫", "=1+1"}

func object(class int, change func(*result.Detection)) result.Detection {
	d := result.Detection{
		Label: result.Label{Name: names[class], Class: class, Confidence: 0.875},
		Box:   geom.Box{X1: 10, Y1: 5, X2: 30, Y2: 35},
	}
	if change != nil {
		change(&d)
	}
	return d
}

func record(source string, objects ...result.Detection) *result.Record {
	return &result.Record{Source: source, Width: 50, Height: 40, Detections: append([]result.Detection{}, objects...)}
}

// samples gives the records of each task.
func samples() map[result.Task][]*result.Record {
	frame := record("clip.mp4", object(0, func(d *result.Detection) { d.TrackID = 7 }), object(1, nil))
	frame.Frame = &result.Frame{Index: 3, Time: 0.12}
	pixels := image.NewAlpha(image.Rect(0, 1, 1, 3))
	pixels.Pix = []uint8{255, 255}
	return map[result.Task][]*result.Record{
		result.Detect: {
			record("a/0042.jpg", object(1, nil), object(2, nil)), record("@b,\x1b[2J\u009b.png"), {Source: "c.jpg", Error: "not an image"}, frame,
		},
		result.Segment: {record("s.jpg",
			object(0, func(d *result.Detection) {
				d.Mask = &result.Mask{Area: 2, Outline: []geom.Point{{X: 10, Y: 5}, {X: 30, Y: 5}, {X: 20, Y: 30}}, Pixels: mask.Pack(pixels)}
			}),
			object(0, func(d *result.Detection) { d.Mask = &result.Mask{Area: 1, Outline: []geom.Point{{X: 10, Y: 5}}} }))},
		result.Pose: {record("p.jpg", object(0, func(d *result.Detection) {
			d.Keypoints = []result.Keypoint{{Point: geom.Point{X: -5, Y: 10}, Visible: 0.25}, {Point: geom.Point{X: 25, Y: 20}, Visible: 1}}
		}))},
		result.OBB: {record("o.jpg", object(0, func(d *result.Detection) {
			d.Corners = &geom.Quad{{X: 15, Y: 30}, {X: 25, Y: 20}, {X: 5, Y: 0}, {X: -5, Y: 10}}
			d.Box = d.Corners.Hull()
		}))},
		result.Classify: {{Source: "k.jpg", Width: 50, Height: 40, Classes: []result.Label{object(1, nil).Label}}},
	}
}

func encodeAll(t *testing.T, opts Options, records []*result.Record) string {
	t.Helper()
	var stdout bytes.Buffer
	opts.Model.Names = names
	encoder := NewEncoder(opts)
	stdout.WriteString(encoder.Head)
	for _, rec := range records {
		must(t, encoder.Record(&stdout, rec))
	}
	stdout.WriteString(encoder.Tail())
	if opts.Format != "" && !opts.Colour && stdout.Len() > 0 {
		path := filepath.Join(t.TempDir(), "results")
		write(t, path, stdout.String())
		if !IsResults(path) {
			t.Errorf("these are not recognised as results:\n%s", &stdout)
		}
	}
	return stdout.String()
}

func must(t interface {
	Helper()
	Fatal(...any)
}, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFormats(t *testing.T) {
	for _, format := range []Format{Table, JSONL, CSV, COCO, "yolo"} {
		var got strings.Builder
		for _, task := range []result.Task{result.Detect, result.Segment, result.Pose, result.OBB, result.Classify} {
			got.WriteString("-- " + string(task) + "\n")
			if format != "yolo" {
				got.WriteString(encodeAll(t, Options{Format: format, Model: Model{Task: task}}, samples()[task]))
				continue
			}
			for _, rec := range samples()[task] {
				got.Write(dataset.YOLOText(rec, 3))
			}
		}
		golden(t, string(format)+".golden", got.String())
		if strings.ContainsAny(got.String(), "\x1b\u009b") {
			t.Errorf("%s lets a control character through", format)
		}
	}
}

func TestColourOnlyAddsColour(t *testing.T) {
	coloured := encodeAll(t, Options{Format: Table, Colour: true}, samples()[result.Detect])
	stripped := strings.NewReplacer("\x1b[0m", "", "\x1b[1m", "", "\x1b[2m", "", "\x1b[31m", "", "\x1b[36m", "").Replace(coloured)
	if plain := encodeAll(t, Options{Format: Table}, samples()[result.Detect]); stripped != plain || coloured == plain {
		t.Errorf("%q is not %q in colour", coloured, plain)
	}
}

func TestCOCOIsJSONAfterAnyRecord(t *testing.T) {
	records := samples()[result.Detect]
	for n, want := range []int{0, 2, 2, 2, 4} {
		var entries []any
		if err := json.Unmarshal([]byte(encodeAll(t, Options{Format: COCO}, records[:n])), &entries); err != nil || len(entries) != want {
			t.Errorf("%d records give %d entries, %v", n, len(entries), err)
		}
	}
}

func TestCategories(t *testing.T) {
	darknet := labels.COCO()
	darknet[3] = "motorbike"
	for want, names := range map[int][]string{90: darknet, 79: labels.COCO91(), 80: make([]string, 80)} {
		if got := labels.Categories(names)(79); got != want {
			t.Errorf("class 79 of %q... is %d, want %d", names[:2], got, want)
		}
	}
}

var pack = mask.Pack

// The strings are those of pycocotools.mask.encode.
func TestRunLengthsEqualPycocotools(t *testing.T) {
	for want, inside := range map[string]func(x, y int) bool{
		"m=3U13M3M3M3M3M3M3M3M3MTOl03M3M3M3M3M3M3M3hh0": func(x, y int) bool { return x >= 10 && x < 30 && y >= 5 && y < 35 && y-5 < 3*(x-10)%31 },
		"0`n1": func(_, _ int) bool { return true },
		"`n1":  func(_, _ int) bool { return false },
	} {
		mask := image.NewAlpha(image.Rect(0, 0, 50, 40))
		for i := range mask.Pix {
			if inside(i%50, i/50) {
				mask.Pix[i] = 255
			}
		}
		if got := compress(runs(pack(mask), mask.Rect.Max)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRunsExpandToTheMask(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(-1, 5)
		mask, size := image.NewAlpha(image.Rect(at.Draw(t, "x"), at.Draw(t, "y"), at.Draw(t, "x"), at.Draw(t, "y"))), image.Pt(4, 3)
		mask.Pix = rapid.SliceOfN(rapid.SampledFrom([]uint8{0, 255}), len(mask.Pix), len(mask.Pix)).Draw(t, "pixels")
		var got, want []color.Alpha
		for i, n := range runs(pack(mask), size) {
			got = append(got, slices.Repeat([]color.Alpha{{A: uint8(i % 2 * 255)}}, n)...)
		}
		for i := range size.X * size.Y {
			want = append(want, mask.AlphaAt(i/size.Y, i%size.Y))
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestYOLORowsStayLoadable(t *testing.T) {
	if got := string(dataset.YOLOText(samples()[result.Pose][0], 2)); got != "0 0.4 0.5 0.4 0.75 0 0.25 0.5 0.5\n" {
		t.Errorf("keypoints without visibility: %q", got)
	}
	wide := record("o.jpg", object(0, func(d *result.Detection) {
		d.Corners = &geom.Quad{{X: 60, Y: 20}, {X: 60, Y: 10}, {X: -10, Y: 10}, {X: -10, Y: 20}}
	}))
	if got := string(dataset.YOLOText(wide, 0)); got != "0 1 0.5 1 0.25 0 0.25 0 0.5\n" {
		t.Errorf("a rotated box wider than the picture: %q", got)
	}
}

func TestReadRecords(t *testing.T) {
	read := func(content string) (sources []string) {
		for rec, err := range result.ReadRecords(strings.NewReader(content)) {
			if err != nil {
				return append(sources, err.Error())
			}
			sources = append(sources, rec.Source)
		}
		return sources
	}
	const a = `{"source":"a","detections":[]}`
	for content, want := range map[string]string{
		"\ufeff" + a + "\r\n\r\n\ufeff" + a:                                   "a|a",
		"\xff\xfe" + strings.Join(strings.Split(a+"\n", ""), "\x00") + "\x00": "a",
		a + "\n\n" + a[:20]: "a|line 3: the JSON is empty or cut off",
		"[\n" + a:           `line 1: found "[", expected a record`,
		encodeAll(t, Options{}, samples()[result.Detect]): "a/0042.jpg|@b,\x1b[2J\u009b.png|c.jpg|clip.mp4",
	} {
		if got := strings.Join(read(content), "|"); got != want {
			t.Errorf("%q: got %q, want %q", content, got, want)
		}
	}
}

func TestCOCONeverSharesAnImageID(t *testing.T) {
	for sources, want := range map[string]string{
		"a/1.jpg b/2.jpg a/1.jpg":  "",
		"a/1.jpg b/1.jpg b/01.jpg": "image_id 1, so b/1.jpg gets its path",
		"b/1.jpg b/01.jpg":         "image_id 1, so b/01.jpg gets its path",
		"cat.jpg cat.png":          "image_id cat, so cat.png gets its path",
		"a\xe8.jpg a\xe9.jpg":      "",
	} {
		var records []*result.Record
		for source := range strings.FieldsSeq(sources) {
			records = append(records, record(source, object(0, nil)))
		}
		var warnings []string
		got := encodeAll(t, Options{Format: COCO, Warn: func(message string) { warnings = append(warnings, message) }}, records)
		var entries []cocoResult
		must(t, json.Unmarshal([]byte(got), &entries))
		files := map[any]string{}
		for _, entry := range entries {
			if other, taken := files[entry.ImageID]; taken && other != entry.FileName {
				t.Errorf("%s and %s share the image_id %v", other, entry.FileName, entry.ImageID)
			}
			files[entry.ImageID] = entry.FileName
		}
		if want == "" && warnings != nil || want != "" && (len(warnings) != 1 || !strings.Contains(warnings[0], want)) {
			t.Errorf("%q: the warnings are %q", sources, warnings)
		}
	}
}

func TestCOCOIDsFromAnnotations(t *testing.T) {
	annotations, err := dataset.ReadCOCO(strings.NewReader(`{"images":[{"id":17,"file_name":"a.png"}],"categories":[{"id":0,"name":"dog"}],"annotations":[]}`))
	must(t, err)
	ids, err := NewAnnotatedIDs(annotations, []string{"cat", "dog"})
	must(t, err)
	cat := object(0, func(d *result.Detection) { d.Name = "cat" })
	dog := object(1, func(d *result.Detection) { d.Name = "dog" })
	var warnings string
	opts := Options{Format: COCO, COCOIDs: ids, Warn: func(message string) { warnings += message + "\n" }}
	got := encodeAll(t, opts, []*result.Record{record("in/a.png", cat, dog, cat), record("in/b.png", dog)})
	if strings.Count(got, "image_id") != 1 || !strings.Contains(got, `{"image_id":17,"file_name":"in/a.png","category_id":0,`) {
		t.Errorf("got %s", got)
	}
	if strings.Count(warnings, "\n") != 2 || !strings.Contains(warnings, `class "cat"`) || !strings.Contains(warnings, "in/b.png is not in") {
		t.Errorf("the warnings are %s", warnings)
	}
}
