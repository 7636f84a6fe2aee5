package predict

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/model/labels"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib"
	"ortrun/internal/session/ortlib/ortlibtest"
)

// zooAnswer is the best detection that a model's own Python code finds on a photo.
type zooAnswer struct {
	model, family string
	photo         string // a COCO photo's id, or "" for the astronaut
	class         int
	score         float64
	box           [4]float64
	keypoints     int
	warning       string // the only one that it may get
}

var zoo = []zooAnswer{
	{"yunet_2023mar", "yunet", "", 0, 0.939, [4]float64{180, 63, 269, 174}, 5, ""},
	{"scrfd_500m_kps", "scrfd", "", 0, 0.796, [4]float64{180, 61, 272, 180}, 5, ""},
	{"retinaface_mnet025", "retinaface", "", 0, 1, [4]float64{178, 59, 273, 178}, 5, "640 high and 640 wide is assumed"},
	{"ultraface_rfb320", "ssd", "", 0, 1, [4]float64{179, 64, 270, 173}, 0, ""},
	{"yolov5face_500m", "yolov5-face", "", 0, 0.898, [4]float64{174, 49, 277, 181}, 5, ""},
	{"yolov7_plate", "yolov7-face", "000000143931", 0, 0.886, [4]float64{371, 308, 515, 374}, 4, ""},
	{"yolov8_lite_t_face", "yolov8-raw", "", 0, 0.814, [4]float64{181, 59, 270, 177}, 5, ""},
	{"yolov5lite_e_320", "yolov5-raw", "", 0, 0.811, [4]float64{15, 9, 374, 512}, 0, "anchors are not in its file"},
	{"nanodet_m_320", "nanodet", "", 0, 0.678, [4]float64{10, 10, 358, 507}, 0, ""},
	{"rtmdet_nano_person", "rtmdet", "", 0, 0.816, [4]float64{13, 14, 363, 510}, 0, "320 high and 320 wide is assumed"},
	{"hagrid_hand_detector", "ssd", "000000109313", 1, 0.994, [4]float64{71, 330, 124, 388}, 0, ""},
	{"yolov9n_wholebody25", "pinto", "", 8, 0.927, [4]float64{145, 4, 305, 191}, 0, ""},
	{"fruity_int8", "yolov8", "000000062554", 3, 0.991, [4]float64{0, 89, 320, 428}, 0, ""},
	// Only an mAP is known for DEIM. This is ortrun's own answer, from a build that had that mAP.
	{"deimv2_atto", "dfine", "", 0, 0.840, [4]float64{6, 14, 366, 507}, 0, ""},
}

func zooPhoto(t *testing.T, id string) string {
	if id == "" {
		return testenv.Root("testdata", "photos", "astronaut.jpg")
	}
	return testenv.Shared(t, "data", "coco", "images", id+".jpg")
}

func loadShared(t *testing.T, path string) *onnx.Model {
	m, err := onnx.Load(testenv.Shared(t, "data", path+".onnx"))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// saveRenamed saves a model under the name of another family.
func saveRenamed(t *testing.T, m *onnx.Model) string {
	path := filepath.Join(t.TempDir(), "rtdetr-yolox-obb.onnx")
	if err := (&onnxtest.Builder{Model: m}).WriteFile(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// tryModel runs a model on a photo as infer does with no flags. The error is a refusal.
func tryModel(t *testing.T, path, photo string) (*family.Spec, []result.Detection, error) {
	return tryWith(t, path, photo, family.Overrides{})
}

// tryMock is tryModel for a model whose weights were never trained, so that its recipe does not matter.
func tryMock(t *testing.T, path, photo string) (*family.Spec, []result.Detection, error) {
	return tryWith(t, path, photo, family.Overrides{AllowUnknown: true})
}

func tryWith(t *testing.T, path, photo string, flags family.Overrides) (*family.Spec, []result.Detection, error) {
	library := ortlib.Options{Path: ortlibtest.Library(t)}
	p, err := Load(t.Context(), Options{Model: path, Overrides: flags, Library: library, Workers: 1, WholeGraph: true, Session: session.Options{Threads: 1}})
	if err != nil {
		return nil, nil, err
	}
	defer p.Close()
	spec := p.Spec
	rec, err := p.Predict(t.Context(), Request{Image: readPhoto(t, photo)})
	if err != nil {
		return spec, nil, err
	}
	return spec, rec.Detections, nil
}

// check allows a pixel, because some of the makers' scripts round their boxes down.
func (a zooAnswer) check(t *testing.T, path string) *family.Spec {
	t.Helper()
	spec, found, err := tryModel(t, path, zooPhoto(t, a.photo))
	if err != nil || len(found) == 0 {
		t.Fatalf("found nothing: %v", err)
	}
	best := found[0]
	box := []float64{best.Box.X1, best.Box.Y1, best.Box.X2, best.Box.Y2}
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1 }
	if best.Class != a.class || math.Abs(best.Confidence-a.score) > 0.002 || !slices.EqualFunc(box, a.box[:], near) || len(best.Keypoints) != a.keypoints {
		t.Errorf("as %s, it found %+v, want %+v", spec.Family, best, a)
	}
	margin := best.Box.Width() / 10
	for _, k := range best.Keypoints {
		if k.X < box[0]-margin || k.X > box[2]+margin || k.Y < box[1]-margin || k.Y > box[3]+margin {
			t.Errorf("the keypoint %v is outside its box %v", k, best.Box)
		}
	}
	return spec
}

func TestOtherMakersDetectorsNeedNoFlag(t *testing.T) {
	for _, a := range zoo {
		t.Run(a.model, func(t *testing.T) {
			path := saveRenamed(t, loadShared(t, "zoo/"+a.model))
			spec := a.check(t, path)
			notes := strings.Join(spec.Notes, "\n")
			if spec.Family != a.family || len(spec.Notes) != min(len(a.warning), 1) || !strings.Contains(notes, a.warning) {
				t.Errorf("it is a %s with the warnings %q, want a %s with %q", spec.Family, notes, a.family, a.warning)
			}

			if a.model == "deimv2_atto" && !slices.Equal(spec.Labels, labels.COCO()) {
				t.Errorf("its labels are %q, want COCO's", spec.Labels)
			}

			// The file that 'inspect --write' makes is enough, even without the family's name.
			draft, err := family.Draft(nil, spec)
			if err != nil {
				t.Fatal(err)
			}
			draft.Family, draft.Size = "", family.Size{spec.Recipe.Size.Y, spec.Recipe.Size.X}
			data, err := draft.IndentedJSON()
			if err != nil {
				t.Fatal(err)
			}
			beside(t, path, filepath.Base(path)+".ortrun.json", string(data))
			if spec := a.check(t, path); spec.Family != "custom" || strings.Contains(fmt.Sprint(spec.Notes), "probably") {
				t.Errorf("with a described head, its family is %s, with the warnings %q", spec.Family, spec.Notes)
			}
		})
	}
}

func TestOtherMakersDetectorsInDisguise(t *testing.T) {
	for _, a := range zoo {
		t.Run(a.model, func(t *testing.T) {
			m := loadShared(t, "zoo/"+a.model)
			disguise(m, false)
			slices.Reverse(m.Graph.Outputs)
			a.check(t, saveRenamed(t, m))
		})
	}
}

func TestADescriptionIsHeldAgainstTheGraph(t *testing.T) {
	const head = `{"pixels": "yolo", "head": {"outputs": ["box objectness classes:80"], "strides": [8, 16, 32], "box": "anchor-offsets",
		"anchors": [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]] %s}}`
	path := saveRenamed(t, loadShared(t, "zoo/yolov5lite_e_320"))
	beside(t, path, filepath.Base(path)+".ortrun.json", fmt.Sprintf(head, ""))
	withoutOrder := zooAnswer{score: 0.811, box: [4]float64{15, 9, 374, 512}}
	if spec := withoutOrder.check(t, path); len(spec.Notes) > 0 {
		t.Errorf("it warns: %q", spec.Notes)
	}
	for mistake, warning := range map[string]string{`, "order": "by-cell"`: "by-anchor", `, "activation": "sigmoid"`: "already"} {
		beside(t, path, filepath.Base(path)+".ortrun.json", fmt.Sprintf(head, mistake))
		m, err := Options{Model: path, Overrides: family.Overrides{}}.ReadModel(t.Context())
		if err != nil || !strings.Contains(strings.Join(m.Spec.Notes, "\n"), warning) {
			t.Errorf("with%s: %v, and no warning that says %q", mistake, err, warning)
		}
	}
}

// The JSON file is the one that the manual's walk-through ends with.
func TestAnUnknownHeadRunsFromItsDescription(t *testing.T) {
	a := zooAnswer{score: 0.8, box: [4]float64{31, 7, 367, 503}}
	path := saveRenamed(t, loadShared(t, "zoo/yolo_fastestv2"))
	if _, _, err := tryModel(t, path, zooPhoto(t, "")); !strings.Contains(fmt.Sprint(err), "ends before the boxes are decoded") {
		t.Errorf("without a description, got %v", err)
	}
	manual, err := os.ReadFile(testenv.Root("docs", "families.md"))
	if err != nil {
		t.Fatal(err)
	}
	blocks := strings.Split(string(manual), "```")
	at := slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, "279.92") && strings.HasPrefix(block, "json") })
	if at < 0 {
		t.Fatal("the manual has no JSON file for YOLO-FastestV2")
	}
	beside(t, path, filepath.Base(path)+".ortrun.json", strings.TrimPrefix(blocks[at], "json"))
	if spec := a.check(t, path); len(spec.Notes) > 0 {
		t.Errorf("it still warns: %q", spec.Notes)
	}
}

// scripts/check_zoo.py recorded what OpenCV's FaceDetectorYN finds. Its NMS rounds boxes
// to whole pixels, so it now and then keeps another of two small boxes.
func TestYuNetAgreesWithOpenCV(t *testing.T) {
	want := readReference(t, filepath.Join("testdata", "yunet_opencv.jsonl"))
	holdAgainst(t, testenv.Shared(t, "data", "zoo", "yunet_2023mar.onnx"), want, tolerance{0.5, 0.002, 0.97})
}
