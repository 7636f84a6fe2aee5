package checkpoint_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/hub"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// These tests take a checkpoint the whole way, from its name and a photo to a record.

// How near an answer in float32 must be to its library's.
const (
	probabilityTolerance = 0.0002
	leastCosine          = 0.999999
	boxTolerance         = 0.5 // pixels
	scoreTolerance       = 0.002
	shareTolerance       = 0.002 // of a photo that a class covers
	// The library's depth is the model's own map, and ours has been resized to the photo.
	meanDepthTolerance = 0.01
)

// checkRecords runs a model on the photos that a file of its library's records names.
func checkRecords(t *testing.T, model, records, photos string) {
	t.Helper()
	p, err := predict.Load(t.Context(), predict.Options{
		Model: model, Workers: 1, Precision: predict.Float32,
		Warn: func(warning postprocess.Warning) { t.Errorf("it warns: %s", warning) },
	})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	count := 0
	for want, err := range result.ReadRecords(bytes.NewReader(must(os.ReadFile(records)))) {
		if err != nil {
			t.Fatal(err)
		}
		img := must(new(imageio.Decoder).ReadFile(t.Context(), filepath.Join(photos, want.Source)))
		got := must(p.Predict(t.Context(), predict.Request{Image: img}))
		if !agree(got, want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", want.Source, got, want)
		}
		count++
	}
	if count == 0 {
		t.Fatalf("%s has no records", records)
	}
}

func agree(got, want *result.Record) bool {
	near := func(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance }
	// timm's files for ImageNet have no names, and ortrun brings its own.
	sameClass := func(a, b result.Label) bool { return a.Class == b.Class && (a.Name == b.Name || b.Name == "") }
	if got.Task != want.Task {
		return false
	}
	switch want.Task {
	case result.Embed:
		return len(got.Embedding) == len(want.Embedding) && cosine(got.Embedding, want.Embedding) >= leastCosine
	case result.Depth:
		return near(float64(got.Map.Mean/want.Map.Mean), 1, meanDepthTolerance)
	case result.Semantic:
		return sameSet(got.Areas, want.Areas, func(a, b result.Area) bool {
			return a.Name == b.Name && near(a.Share, b.Share, shareTolerance)
		})
	case result.Classify:
		return sameSet(got.Classes, want.Classes, func(a, b result.Label) bool {
			return sameClass(a, b) && near(a.Confidence, b.Confidence, probabilityTolerance)
		})
	}
	return sameSet(got.Detections, want.Detections, func(a, b result.Detection) bool {
		// ortrun cuts a box off at the photo's edges, and transformers does not.
		x := func(v float64) float64 { return min(max(v, 0), float64(want.Width)) }
		y := func(v float64) float64 { return min(max(v, 0), float64(want.Height)) }
		gap := max(math.Abs(a.Box.X1-x(b.Box.X1)), math.Abs(a.Box.Y1-y(b.Box.Y1)),
			math.Abs(a.Box.X2-x(b.Box.X2)), math.Abs(a.Box.Y2-y(b.Box.Y2)))
		return sameClass(a.Label, b.Label) && gap <= boxTolerance && near(a.Confidence, b.Confidence, scoreTolerance)
	})
}

// sameSet says whether the lists have matching items, in any order, since near ties may swap.
func sameSet[T any](got, want []T, match func(got, want T) bool) bool {
	left := slices.Clone(got)
	for _, item := range want {
		i := slices.IndexFunc(left, func(candidate T) bool { return match(candidate, item) })
		if i < 0 {
			return false
		}
		left = slices.Delete(left, i, i+1)
	}
	return len(left) == 0
}

func cosine(a, b []float32) float64 {
	var ab, aa, bb float64
	for i := range a {
		x, y := float64(a[i]), float64(b[i])
		ab, aa, bb = ab+x*y, aa+x*x, bb+y*y
	}
	return ab / math.Sqrt(aa*bb)
}

// Each folder gives its library's record with no flag, and so does the one file that it is exported to.
func TestRecordsEqualTheirLibrary(t *testing.T) {
	startRuntime(t)
	photos := testenv.Root("testdata", "photos")
	eachSmallModel(t, func(t *testing.T, dir string) {
		m, err := predict.Options{Model: dir}.ReadForExport(t.Context())
		if isUnknownName(err) {
			t.Log(err)
			return
		}
		if err != nil {
			t.Fatal(err)
		}
		if m.Spec.Recipe.Channels != 3 { // timm does not say how a photo becomes grey
			return
		}
		records := filepath.Join(dir, "records.jsonl")
		checkRecords(t, dir, records, photos)
		exported := filepath.Join(t.TempDir(), "model.onnx")
		if err := (atomicfile.Options{NoSync: true}).Write(exported, m.WriteONNX); err != nil {
			t.Fatal(err)
		}
		checkRecords(t, exported, records, photos)
	})
}

// The hub may refuse these, where it is a mirror that keeps only the most used models.
var notAlwaysServed = []string{"timm/mobilenetv3_small_100.lamb_in1k", "google/siglip-base-patch16-224"}

// The first run downloads 1.7 GB into the cache.
func TestTrainedModelsEqualTheirLibrary(t *testing.T) {
	checkServed(t, "testdata/served/own/", testenv.Root("testdata", "photos"))
}

func TestHubModelsEqualTheirLibraryOnCOCO(t *testing.T) {
	checkServed(t, "testdata/served/coco/", testenv.Shared(t, "data", "coco", "images"))
}

// checkServed runs each model for which dir has a file OWNER/NAME.jsonl of records.
func checkServed(t *testing.T, dir, photos string) {
	startRuntime(t)
	files := must(filepath.Glob(dir + "*/*.jsonl"))
	if len(files) == 0 {
		t.Fatalf("%s has no records", dir)
	}
	for _, records := range files {
		repository := strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(records), dir), ".jsonl")
		t.Run(repository, func(t *testing.T) {
			if _, err := new(hub.Client).Resolve(t.Context(), "hf:"+repository); err != nil {
				if slices.Contains(notAlwaysServed, repository) {
					testenv.NotApplicable(t, err.Error())
				}
				testenv.Lacks(t, "a model from Hugging Face: "+err.Error())
			}
			checkRecords(t, "hf:"+repository, records, photos)
		})
	}
}
