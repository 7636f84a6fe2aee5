package predict

import (
	"context"
	"errors"
	"image"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
	"ortrun/internal/tensor"
)

func readPhoto(t testing.TB, path string) *imageio.Image {
	t.Helper()
	img, err := new(imageio.Decoder).ReadFile(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	return img
}

func withConf(conf float64) Thresholds { return Thresholds{Conf: &conf} }

func usesSparseHead(p *Predictor) bool {
	return slices.ContainsFunc(p.Plan().Rewrites, func(r Rewrite) bool { return r.Name == sparseHead && r.Applied })
}

// One predictor with a sparse head must give each caller the answer of a separate
// run of the whole graph, also at a threshold below the one that it was loaded for.
func TestConcurrentCallsKeepTheirOwnThresholds(t *testing.T) {
	model := testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx")
	flags := family.Overrides{Size: family.Size{256, 256}}
	type call struct {
		img        *imageio.Image
		thresholds Thresholds
		want       *result.Record
	}
	var calls []call
	counts := map[int]bool{}
	for _, conf := range []float64{0.02, 0.25, 0.7} {
		alone := open(t, model, flags, Options{WholeGraph: true, Thresholds: withConf(conf)})
		for _, name := range []string{"000000000139.jpg", "000000005001.jpg"} {
			path := testenv.Shared(t, "data", "coco", "images", name)
			want := records(t, alone, path)[0]
			want.Source = ""
			counts[len(want.Detections)] = true
			calls = append(calls, call{readPhoto(t, path), withConf(conf), want})
		}
	}
	if len(counts) < 4 {
		t.Fatalf("the thresholds make too little difference: %v", counts)
	}

	for _, batch := range []int{1, 3} {
		shared := open(t, model, flags, Options{Thresholds: withConf(0.5), Batch: batch})
		if usesSparseHead(shared) != (batch == 1) {
			t.Fatalf("at batch %d the plan is\n%s", batch, shared.Plan())
		}
		var callers sync.WaitGroup
		for _, c := range slices.Repeat(calls, 3) {
			callers.Go(func() {
				got, err := shared.Predict(t.Context(), Request{Image: c.img, Thresholds: c.thresholds})
				if diff := cmp.Diff(c.want, got, cmpopts.EquateApprox(0, 0.002)); err != nil || diff != "" {
					t.Errorf("batch %d, conf %g: %v\n%s", batch, *c.thresholds.Conf, err, diff)
				}
			})
		}
		callers.Wait()
	}
}

func TestTheSparseHeadRunsOnAYOLOv8(t *testing.T) {
	model := testenv.Shared(t, "data", "models", "yolov8n.onnx")
	cache := t.TempDir()
	var p *Predictor
	for i, conf := range []float64{0.25, 0.6} {
		opts := Options{Thresholds: withConf(conf), Warn: func(w postprocess.Warning) { t.Error(w) }}
		opts.Session.CacheDir = cache
		p = open(t, model, family.Overrides{}, opts)
		if want := []string{"miss", "hit"}[i]; !usesSparseHead(p) || p.Plan().Cache != want {
			t.Fatalf("want a sparse head and a cache %s; the plan is\n%s", want, p.Plan())
		}
	}
	if entries, _ := filepath.Glob(filepath.Join(cache, "*.ort")); len(entries) != 1 {
		t.Errorf("two thresholds made %d cache entries", len(entries))
	}

	// The plan could be wrong, so look at the output too. A cell that was skipped
	// has a box of width 0.
	trace := &trace{keepTensors: true}
	img := readPhoto(t, testenv.Root("testdata", "photos", "astronaut.jpg"))
	rec, err := p.predict(t.Context(), img, p.Thresholds(), trace)
	if err != nil || len(rec.Detections) == 0 {
		t.Fatalf("found %v, %v", rec, err)
	}
	values, _ := tensor.Data[float32](trace.outputs[0])
	const cells = 8400
	computed := slices.DeleteFunc(values[2*cells:3*cells], func(width float32) bool { return width == 0 })
	if len(computed) > cells/50 {
		t.Errorf("%d of %d boxes were computed", len(computed), cells)
	}
}

func TestThePlanSaysWhyTheSparseHeadWasSkipped(t *testing.T) {
	model := testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx")
	for want, opts := range map[string]Options{
		"every box": {WholeGraph: true}, "one image in a run": {Batch: 2},
		"threshold below": {Thresholds: withConf(0.001)}, "images or fewer": {Images: 1, NoKernels: true},
	} {
		p := open(t, model, family.Overrides{}, opts)
		if plan := p.Plan().String(); usesSparseHead(p) || !strings.Contains(plan, want) {
			t.Errorf("want %q in\n%s", want, plan)
		}
	}
}

// The length of this model's output follows the picture's brightness, through an
// operator that usually has a fixed shape.
func TestAnOutputMayChangeItsShapeWithThePicture(t *testing.T) {
	rows := []float32{1, 1, 9, 9, 0.9, 0, 20, 20, 30, 30, 0.8, 0}
	model := onnxtest.New().Input("x", onnx.Float32, 1, 3, 32, 32).Output("y", onnx.Float32, 1, "n", 6).
		Const("rows", rows, 1, 2, 6).Const("zero", []int64{0}).Const("one", []int64{1}).
		Node("ReduceMax", "x", "brightest", "keepdims", 0).Node("Cast", "brightest", "extra", "to", int(onnx.Int64)).
		Node("Add", "extra one", "count").Node("Slice", "rows zero count one", "y").Save(t)
	dark, light := photo(t, image.Pt(32, 32), 0, 0, 0), photo(t, image.Pt(32, 32), 255, 255, 255)
	p := open(t, model, family.Overrides{Family: "end2end"}, Options{Workers: 1})
	var counts []int
	for _, rec := range records(t, p, dark, light, light, dark) {
		counts = append(counts, len(rec.Detections))
	}
	if want := []int{1, 2, 2, 1}; !slices.Equal(counts, want) {
		t.Errorf("found %v objects, want %v", counts, want)
	}
}

func TestACallerThatGivesUpLeavesTheOthersAlone(t *testing.T) {
	p := open(t, colourModel(t, "n"), family.Overrides{Size: family.Size{32, 32}}, Options{Batch: 4})
	img := readPhoto(t, photo(t, image.Pt(32, 32), 0, 200, 0))
	var callers sync.WaitGroup
	for i := range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		givesUp := i%3 == 0
		if givesUp {
			go cancel()
		}
		callers.Go(func() {
			rec, err := p.Predict(ctx, Request{Image: img})
			if givesUp && errors.Is(err, context.Canceled) {
				return
			}
			if err != nil || rec.Classes[0].Class != 1 {
				t.Errorf("call %d: %v, %v", i, rec, err)
			}
		})
	}
	callers.Wait()
	if held := len(p.batcher.places) + len(p.batcher.open); held != 0 {
		t.Errorf("%d places or batches are still held", held)
	}
}

func TestAnEmptyImageIsAnError(t *testing.T) {
	p := open(t, colourModel(t, 1), family.Overrides{}, Options{})
	if _, err := p.Predict(t.Context(), Request{Image: new(imageio.Image)}); err == nil {
		t.Error("it was accepted")
	}
}

// This is how a GPU is fed.
func TestFixedShapeGivesFullBatchesOfOneShape(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	model := testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx")
	for _, input := range []string{filepath.Join("coco", "images"), filepath.Join("video", "car-detection.mp4")} {
		opts := Options{Workers: 16, Batch: 8, FixedShape: true, Reader: NewReader(nil, 0, 3)}
		p := open(t, model, family.Overrides{Size: family.Size{128, 128}}, opts)
		count := len(records(t, p, testenv.Shared(t, "data", input)))
		if usage := p.Usage(); count < 100 || usage.Images != count || usage.Shapes != 1 || usage.Images < 7*usage.Runs {
			t.Errorf("%s: %d records, from %+v", input, count, usage)
		}
	}
}
