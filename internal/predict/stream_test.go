package predict

import (
	"context"
	"errors"
	"fmt"
	"image"
	"iter"
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
)

func items(paths ...string) iter.Seq[source.Item] { return source.Walk(source.Options{Args: paths}) }

// colourModel scores each channel by its brightest sample.
func colourModel(t *testing.T, batch any) string {
	return onnxtest.New().Input("x", onnx.Float32, batch, 3, "h", "w").Output("y", onnx.Float32, batch, 3).
		Node("ReduceMax", "x", "m", "axes", []int{2, 3}, "keepdims", 0).Node("Sigmoid", "m", "y").
		Meta(family.MetadataKey, `{"task": "classify", "pixels": "unit", "imgsz": 64}`).Save(t)
}

func TestEachImageGetsItsOwnAnswerInOrder(t *testing.T) {
	var paths []string
	for i := range 23 { // of more shapes than there are open batches
		paths = append(paths, photo(t, image.Pt(64, 8+8*(i*i%7)), uint8(10*i+5), 0, 0))
	}
	paths[7] = "missing.jpg"
	for _, c := range []struct {
		model                  any
		workers, batch, images int
	}{{4, 1, 0, 1}, {4, 1, 0, 5}, {4, 3, 4, 23}, {1, 5, 0, 23}, {"n", 1, 23, 23}, {"n", 2, 3, 23}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			flags := family.Overrides{Resize: preprocess.Fit, Size: family.Size{64, 64}}
			got := records(t, open(t, colourModel(t, c.model), flags, Options{Workers: c.workers, Batch: c.batch}), paths[:c.images]...)
			if len(got) != c.images {
				t.Fatalf("%d records", len(got))
			}
			for i, rec := range got {
				want := 1 / (1 + math.Exp(-float64(10*i+5)/255))
				if rec.Source != paths[i] || (rec.Error != "") != (i == 7) || i != 7 && math.Abs(rec.Classes[0].Confidence-want) > 1e-5 {
					t.Errorf("record %d is %+v, want a confidence of %v", i, rec, want)
				}
			}
		})
	}
}

func TestALazySourceIsAnsweredBeforeItGoesOn(t *testing.T) {
	p := open(t, colourModel(t, "n"), family.Overrides{}, Options{Batch: 4})
	item, answered := slices.Collect(items(photo(t, image.Pt(8, 8), 1, 2, 3)))[0], make(chan bool)
	count := 0
	err := p.Stream(t.Context(), func(yield func(source.Item) bool) {
		for i := 0; i < 3 && yield(item); i++ {
			<-answered
		}
	}, func(*Output) error {
		count++
		answered <- true
		return nil
	})
	if err != nil || count != 3 {
		t.Errorf("%d answers, %v", count, err)
	}
}

func TestAStreamOfEndlessItemsStops(t *testing.T) {
	p := open(t, colourModel(t, 1), family.Overrides{}, Options{})
	item, reason := slices.Collect(items(photo(t, image.Pt(8, 8), 1, 2, 3)))[0], errors.New("enough")
	endless := func(yield func(source.Item) bool) {
		for more := true; more; {
			more = yield(item)
		}
	}
	fine, failing := func(*Output) error { return nil }, func(*Output) error { return reason }
	ctx, cancel := context.WithCancelCause(t.Context())
	for name, err := range map[string]error{
		"the writer fails": p.Stream(t.Context(), endless, failing),
		"a worker fails":   p.StreamTo(t.Context(), endless, Sink{Ready: failing, Each: fine}),
		"it is cancelled":  p.Stream(ctx, endless, func(*Output) error { cancel(reason); return nil }),
	} {
		if !errors.Is(err, reason) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWorkersWaitWhileTheWriterIsBehind(t *testing.T) {
	// Each record holds a class map of 32 MiB, so the third passes the limit.
	model := onnxtest.New().Input("x", onnx.Float32, 1, 3, 8, 8).Output("y", onnx.Float32, 1, 3, 8, 8).Node("Relu", "x", "y").Save(t)
	p := open(t, model, family.Overrides{Task: result.Semantic, Scale: 255}, Options{Workers: 1, Tile: 4096, Overlap: 0})
	paths := slices.Repeat([]string{photo(t, image.Pt(4100, 4096), 1, 2, 3)}, 6)
	var made, written, mostWaiting atomic.Int64
	err := p.StreamTo(t.Context(), items(paths...), Sink{
		Ready: func(*Output) error {
			waiting := made.Add(1) - written.Load()
			mostWaiting.Store(max(mostWaiting.Load(), waiting))
			return nil
		},
		Each: func(*Output) error {
			// The first record is held for as long as the worker makes progress.
			for seen := int64(0); written.Load() == 0 && seen != made.Load(); time.Sleep(time.Second) {
				seen = made.Load()
			}
			written.Add(1)
			return nil
		},
	})
	if err != nil || written.Load() != 6 || mostWaiting.Load() > 3 {
		t.Errorf("%d records, of which up to %d waited for the writer: %v", written.Load(), mostWaiting.Load(), err)
	}
}

func TestBatchesDoNotChangeARealModelsAnswers(t *testing.T) {
	model := testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx")
	var paths []string
	for item := range items(testenv.Shared(t, "data", "coco", "images")) {
		paths = append(paths, item.Path)
	}
	flags := family.Overrides{Size: family.Size{320, 320}}
	alone := records(t, open(t, model, flags, Options{WholeGraph: true}), paths[:16]...)
	together := records(t, open(t, model, flags, Options{Batch: 8}), paths[:16]...)
	if diff := cmp.Diff(alone, together); diff != "" || len(alone[0].Detections) == 0 {
		t.Error(diff)
	}
}

func TestCoresAreSharedOut(t *testing.T) {
	for _, c := range []struct{ workers, threads, images, wantWorkers, wantThreads int }{
		{0, 0, 0, 8, 1}, {0, 0, 1, 1, 8}, {0, 0, 3, 3, 6}, {2, 0, 0, 2, 7}, {0, 8, 0, 1, 8}, {0, 1, 1, 1, 1}, {20, 0, 0, 20, 1},
	} {
		o := Options{Workers: c.workers, Images: c.images}
		o.Session.Threads = c.threads
		o.shareCores(8)
		if o.Workers != c.wantWorkers || o.Session.Threads != c.wantThreads {
			t.Errorf("%+v: %d workers of %d threads", c, o.Workers, o.Session.Threads)
		}
	}
}
