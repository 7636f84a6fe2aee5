package prompt_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/prompt"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/models"
)

// These tests take a model the whole way, from its name, some prompts and a photo to a record.

// How near an answer must be to that of transformers.
const (
	logitTolerance = 0.002
	boxTolerance   = 0.5 // pixels
	scoreTolerance = 0.002
)

func withPrompts(model string, prompts ...string) predict.Options {
	return predict.Options{Model: model, Prompts: predict.Prompts{Set: prompt.Set{Prompts: prompts}}}
}

// load also returns the model's warnings.
func load(t *testing.T, opts predict.Options) (*predict.Predictor, *[]string) {
	t.Helper()
	must(0, session.Start(ortlibtest.Library(t), false))
	warnings := new([]string)
	opts.Precision = cmp.Or(opts.Precision, predict.Float32)
	opts.Warn = func(warning postprocess.Warning) { *warnings = append(*warnings, string(warning)) }
	p, err := predict.Load(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p, warnings
}

func photo(t *testing.T, name string) predict.Request {
	return predict.Request{Image: must(new(imageio.Decoder).ReadFile(t.Context(), testenv.Root("testdata", "photos", name)))}
}

// checkRecords holds a predictor against the records.jsonl in dir.
func checkRecords(t *testing.T, p *predict.Predictor, dir string) {
	t.Helper()
	answers := 0
	for want, err := range result.ReadRecords(bytes.NewReader(must(os.ReadFile(filepath.Join(dir, "records.jsonl"))))) {
		must(0, err)
		got, err := p.Predict(t.Context(), photo(t, want.Source))
		if err != nil {
			t.Error(err)
			return
		}
		if got.Task != want.Task || !slices.EqualFunc(got.Classes, want.Classes, sameClass) || !sameBoxes(got, want) {
			t.Errorf("%s:\ngot  %v %v\nwant %v %v", want.Source, got.Classes, got.Detections, want.Classes, want.Detections)
		}
		answers += len(want.Classes) + len(want.Detections)
	}
	if answers == 0 {
		t.Errorf("%s has no answers", dir)
	}
}

// sameClass compares the logarithms, as a wrong class may score only a millionth.
func sameClass(got, want result.Label) bool {
	return got.Name == want.Name && got.Class == want.Class && math.Abs(math.Log(got.Confidence/want.Confidence)) < logitTolerance
}

func sameBoxes(got, want *result.Record) bool {
	isMissing := func(b result.Detection) bool {
		box := b.Box.Clip(want.Size()) // transformers does not cut a box off at the photo's edges
		return !slices.ContainsFunc(got.Detections, func(a result.Detection) bool {
			gap := max(math.Abs(a.Box.X1-box.X1), math.Abs(a.Box.Y1-box.Y1), math.Abs(a.Box.X2-box.X2), math.Abs(a.Box.Y2-box.Y2))
			return a.Name == b.Name && gap <= boxTolerance && math.Abs(a.Confidence-b.Confidence) <= scoreTolerance
		})
	}
	return len(got.Detections) == len(want.Detections) && !slices.ContainsFunc(want.Detections, isMissing)
}

// Each model gives the records of transformers with no flag but its prompts, and so does the one file that it is exported to.
func TestRecordsEqualThoseOfTransformers(t *testing.T) {
	for _, name := range smallModels {
		if name == "siglip/onnx/vision_model.onnx" { // it has a test of its own
			continue
		}
		t.Run(name, func(t *testing.T) {
			dir := answersOf(name)
			p, warnings := load(t, withPrompts(small(name), readAnswers(t, dir).Prompts...))
			checkRecords(t, p, dir)
			lacksScale := name == "immich" || name == "clip/onnx/vision_model.onnx"
			if (len(*warnings) > 0) != lacksScale {
				t.Errorf("the warnings are %q", *warnings)
			}

			exported := filepath.Join(t.TempDir(), "model.onnx")
			if err := (atomicfile.Options{NoSync: true}).Write(exported, p.WriteONNX); err != nil {
				t.Fatal(err)
			}
			p, warnings = load(t, predict.Options{Model: exported})
			checkRecords(t, p, dir)
			if len(p.File.Inputs()) != 1 || len(*warnings) > 0 {
				t.Errorf("the file has %d inputs, and the warnings %q", len(p.File.Inputs()), *warnings)
			}
		})
	}
}

func TestTrainedModelsEqualTransformers(t *testing.T) {
	eachServedModel(t, func(t *testing.T, name, dir string) {
		p, warnings := load(t, withPrompts(name, readAnswers(t, dir).Prompts...))
		checkRecords(t, p, dir)
		if len(*warnings) > 0 {
			t.Errorf("it warns: %q", *warnings)
		}
	})
}

// These logits are from transformers' default processor, which resizes a little otherwise than Pillow.
func TestTrainedSigLIPsLogitsHoldAtTheDefaultPrecision(t *testing.T) {
	opts := withPrompts(models.Search, "an astronaut", "a cat", "a cup of coffee", "a bicycle")
	opts.Precision = predict.Auto
	skipIfRefused(t, opts.Model)
	p, _ := load(t, opts)
	for name, want := range map[string][]float64{
		"astronaut.jpg": {0.745, -15.369, -16.725, -14.407},
		"chelsea.jpg":   {-13.451, -1.704, -13.116, -13.678},
		"coffee.jpg":    {-17.377, -15.769, -1.693, -12.647},
	} {
		classes := must(p.Predict(t.Context(), photo(t, name))).Classes
		worst := 0.0
		for _, class := range classes {
			worst = max(worst, math.Abs(math.Log(class.Confidence/(1-class.Confidence))-want[class.Class]))
		}
		if t.Logf("%s: the logits are within %.4f", name, worst); len(classes) != len(want) || !(worst < 0.02) {
			t.Errorf("%s gives %v, want the logits %v", name, classes, want)
		}
	}
}

func TestTrainedOWLsBoxesHoldAtTheDefaultPrecision(t *testing.T) {
	dir := "testdata/served/google/owlvit-base-patch32"
	opts := withPrompts(models.Finder, readAnswers(t, dir).Prompts...)
	opts.Precision = predict.Auto
	skipIfRefused(t, opts.Model)
	p, _ := load(t, opts)
	checkRecords(t, p, dir)
}

func TestSigLIPInTwoFilesNeedsItsTwoNumbers(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	must(0, os.CopyFS(dir, os.DirFS(small("siglip"))))
	opts := withPrompts(filepath.Join(dir, "onnx", "vision_model.onnx"), readAnswers(t, dir).Prompts...)
	if _, err := opts.ReadModel(t.Context()); err == nil || !strings.Contains(err.Error(), "logit_bias") {
		t.Fatalf("the error is %v", err)
	}
	scale, bias, err := must(checkpoint.Open(filepath.Join(dir, "model.safetensors"))).Logits()
	must(0, err)
	config := filepath.Join(dir, "config.json")
	numbers := fmt.Appendf(nil, `{"logit_scale": %g, "logit_bias": %g,`, math.Log(scale), bias)
	must(0, os.WriteFile(config, append(numbers, must(os.ReadFile(config))[1:]...), 0o666))
	p, _ := load(t, opts)
	checkRecords(t, p, dir)
}

func TestWithNoPromptsEachFormGivesTheSameEmbedding(t *testing.T) {
	for _, forms := range [][]string{smallModels[0:3], smallModels[5:8], {"clip/model.safetensors", "immich"}} {
		var first []float32
		for _, name := range forms {
			for _, later := range []bool{false, true} {
				p, _ := load(t, predict.Options{Model: small(name), Prompts: predict.Prompts{Later: later}})
				got := must(p.Predict(t.Context(), photo(t, "astronaut.jpg"))).Embedding
				got = unit(got) // a file with both towers scales it so
				if first == nil {
					first = got
				}
				if len(got) == 0 || !slices.EqualFunc(got, first, func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-5 }) {
					t.Errorf("%s gives %v, and %s gives %v", name, got, forms[0], first)
				}
			}
		}
	}
}

func TestOneSessionServesManySetsOfPromptsAtOnce(t *testing.T) {
	for _, name := range []string{"clip/onnx/model.onnx", "siglip2", "owlvit", "owlv2"} {
		opts := predict.Options{Model: small(name), Prompts: predict.Prompts{Later: true}}
		if name == "siglip2" {
			opts.Prompts.Prompts, opts.Batch = []string{"otter"}, 3
		}
		p, _ := load(t, opts)
		dir, ignore := answersOf(name), func(string) {}
		var callers sync.WaitGroup
		for i := range 4 {
			callers.Go(func() {
				checkRecords(t, must(p.WithPrompts(t.Context(), prompt.Set{Prompts: readAnswers(t, dir).Prompts}, ignore)), dir)
			})
			callers.Go(func() {
				others := []string{"a", "b", "c", "d", "e"}[i:]
				rec := must(must(p.WithPrompts(t.Context(), prompt.Set{Prompts: others}, ignore)).Predict(t.Context(), photo(t, "coffee.jpg")))
				for _, d := range rec.Detections {
					rec.Classes = append(rec.Classes, d.Label)
				}
				if len(rec.Classes) == 0 || slices.ContainsFunc(rec.Classes, func(l result.Label) bool { return l.Name != others[l.Class] }) {
					t.Errorf("%s gives %v for %q", name, rec.Classes, others)
				}
			})
		}
		callers.Wait()
		if _, err := p.WithPrompts(t.Context(), prompt.Set{Prompts: []string{"a", "a"}}, ignore); !errors.As(err, &predict.OptionError{}) {
			t.Errorf("the same prompt twice gives the error %v", err)
		}
	}
}

func unit(vector []float32) []float32 {
	squares := 0.0
	for _, v := range vector {
		squares += float64(v * v)
	}
	for i := range vector {
		vector[i] /= float32(math.Sqrt(squares))
	}
	return vector
}

// OWL's makers report boxes from 0.1, which for other models is the score of a faint object.
func TestATrackerGetsOWLsFaintBoxes(t *testing.T) {
	opts := withPrompts(models.Finder, "nasa badge", "rocket")
	opts.Tracked = true
	skipIfRefused(t, opts.Model)
	p, _ := load(t, opts)
	weakest := 1.0
	photos := source.Walk(source.Options{Args: []string{testenv.Root("testdata", "photos", "astronaut.jpg")}})
	must(0, p.Stream(t.Context(), photos, func(o *predict.Output) error {
		for _, found := range o.Record.Detections {
			weakest = min(weakest, found.Confidence)
		}
		return nil
	}))
	if weakest < 0.04 || weakest >= 0.1 {
		t.Errorf("the weakest box scores %v, want from 0.04 to 0.1", weakest)
	}
}
