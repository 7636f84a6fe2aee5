package predict

import (
	"math/rand/v2"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session/kernels"
)

func needKernels(t *testing.T) {
	t.Helper()
	if kernels.Supported() == nil {
		testenv.NotApplicable(t, "there are no kernels for this processor and system")
	}
}

// wideClassifier returns the path of a model whose first linear layer gains from every precision.
func wideClassifier(t *testing.T) string {
	t.Helper()
	const channels = 128
	random := rand.New(rand.NewPCG(1, 1))
	weights := func(count int) []float32 {
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(random.NormFloat64()) / 10
		}
		return values
	}
	return onnxtest.New().Input("x", onnx.Float32, 1, 3, 32, 32).Output("y", onnx.Float32, 1, 10).
		Const("first", weights(channels*3), channels, 3, 1, 1).Node("Conv", "x first", "a").Node("Relu", "a", "b").
		Node("GlobalAveragePool", "b", "c").Node("Flatten", "c", "d").
		Const("middle", weights(channels*channels), channels, channels).Node("MatMul", "d middle", "d1").
		Node("MatMul", "d1 middle", "d2").Node("MatMul", "d2 middle", "e").
		Const("last", weights(channels*10), channels, 10).Node("MatMul", "e last", "f").Node("Softmax", "f", "y").
		Meta("task", "classify").Meta("names", "{0: '0'}").Save(t)
}

func TestEachPrecisionHasItsOwnCachedGraph(t *testing.T) {
	needKernels(t)
	model, cache := wideClassifier(t), t.TempDir()
	for _, state := range []string{"miss", "hit"} {
		for _, precision := range []Precision{Float32, Int16, Int8} {
			opts := Options{Precision: precision}
			opts.Session.CacheDir = cache
			if plan := open(t, model, family.Overrides{}, opts).Plan(); plan.Precision != precision || plan.Cache != state {
				t.Errorf("want %s and a cache %s; the plan has %s, and is\n%s", precision, state, plan.Precision, plan)
			}
		}
	}
}

func TestAutoKeepsFloat32WhereRoundingChangesTheAnswer(t *testing.T) {
	needKernels(t)
	for model, want := range map[string]Precision{
		wideClassifier(t): Int16,
		testenv.Shared(t, "data", "zoo", "ppocrv4_rec.onnx"):         Float32,
		testenv.Shared(t, "data", "zoo", "ppocrv4_det.onnx"):         Float32,
		testenv.Shared(t, "data", "models", "yolox_person_192.onnx"): Float32,
		testenv.Shared(t, "data", "zoo", "deimv2_atto.onnx"):         Float32,
	} {
		if got := open(t, model, family.Overrides{}, Options{}).Plan().Precision; got != want {
			t.Errorf("%s runs in %s, want %s", model, got, want)
		}
	}
	if queries := open(t, rfdetr(t, "masks"), family.Overrides{}, Options{}); !queries.needsFloat32() {
		t.Error("a DETR may be rounded")
	}
	pose := testenv.Shared(t, "data", "zoo", "more", "simplepose.onnx")
	if heatmaps := open(t, pose, family.Overrides{Task: "landmarks"}, Options{}); !heatmaps.needsFloat32() {
		t.Error("heatmaps may be rounded")
	}
	values := open(t, wideClassifier(t), family.Overrides{Task: "values"}, Options{})
	if got := values.Plan().Precision; got != Float32 {
		t.Errorf("a regressor runs in %s", got)
	}
}
