package prompt_test

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/testenv"
	"ortrun/internal/model/hub"
	"ortrun/internal/model/prompt"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib/ortlibtest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// smallModels are in testdata/small, whose first folder has the answers of transformers.
var smallModels = []string{
	"clip/model.safetensors", "clip/onnx/model.onnx", "clip/onnx/vision_model.onnx", "clip-older", "immich",
	"siglip/model.safetensors", "siglip/onnx/model.onnx", "siglip/onnx/vision_model.onnx", "siglip2",
	"owlvit/model.safetensors", "owlvit", "owlv2",
}

func small(name string) string { return filepath.Join("testdata", "small", name) }

// answersOf returns the folder with the answers for one of the smallModels.
func answersOf(name string) string { return small(strings.Split(name, "/")[0]) }

// answers is a prompts.json.
type answers struct {
	Prompts []string    `json:"prompts"`
	Vectors [][]float64 `json:"vectors"`
}

func readAnswers(t *testing.T, dir string) (want answers) {
	if err := jsonread.Unmarshal(must(os.ReadFile(filepath.Join(dir, "prompts.json"))), &want); err != nil {
		t.Fatal(err)
	}
	return want
}

func open(t *testing.T, name string) *prompt.Model {
	t.Helper()
	client := new(hub.Client)
	m, err := prompt.Open(must(client.Resolve(t.Context(), name)), client)
	if m == nil {
		t.Fatalf("%s reads no text: %v", name, err)
	}
	return m
}

// running returns options that count how often the text tower is loaded.
func running(t *testing.T, loads *int) prompt.Options {
	library := ortlibtest.Library(t)
	return prompt.Options{
		Start: func(context.Context) error {
			*loads++
			return session.Start(library, false)
		},
		Warn: func(warning string) { t.Errorf("it warns: %s", warning) },
	}
}

func checkVectors(t *testing.T, name, dir string) {
	const tolerance = 2e-5 // the answers have five digits
	m, want := open(t, name), readAnswers(t, dir)
	got, err := m.Embed(t.Context(), m.Texts(prompt.Set{Prompts: want.Prompts}), running(t, new(0)))
	if err != nil {
		t.Fatal(err)
	}
	for i, vector := range want.Vectors {
		if !slices.EqualFunc(got[i], vector, func(a float32, b float64) bool { return math.Abs(float64(a)-b) < tolerance }) {
			t.Errorf("%q starts with %v, want %v", want.Prompts[i], got[i][:4], vector[:4])
		}
	}
}

func TestVectorsEqualThoseOfTransformers(t *testing.T) {
	for _, name := range smallModels {
		t.Run(name, func(t *testing.T) { checkVectors(t, small(name), answersOf(name)) })
	}
}

func TestAVectorDoesNotDependOnTheOtherTexts(t *testing.T) {
	var texts []string
	for i := range 40 {
		texts = append(texts, strings.Repeat("a ", i%13)+string(rune('a'+i%26)))
	}
	for _, name := range []string{"clip/model.safetensors", "clip/onnx/model.onnx", "immich", "siglip2"} {
		together := must(open(t, small(name)).Embed(t.Context(), texts, running(t, new(0))))
		for _, i := range []int{0, 17, 39} {
			alone := must(open(t, small(name)).Embed(t.Context(), texts[i:i+1], running(t, new(0))))[0]
			if !slices.EqualFunc(alone, together[i], func(a, b float32) bool { return math.Abs(float64(a-b)) < 1e-6 }) {
				t.Errorf("%s: %q gives %v alone, and %v among others", name, texts[i], alone, together[i])
			}
		}
	}
}

func TestTheTowerIsLoadedOnlyForNewTexts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "model")
	if err := os.CopyFS(dir, os.DirFS(small("siglip2"))); err != nil {
		t.Fatal(err)
	}
	loads := 0
	opts := running(t, &loads)
	opts.CacheDir = t.TempDir()
	embed := func(why string, wantLoads int, texts ...string) []float32 {
		t.Helper()
		loads = 0
		vectors := must(open(t, dir).Embed(t.Context(), texts, opts))
		if loads != wantLoads {
			t.Errorf("%s: the tower was loaded %d times, want %d", why, loads, wantLoads)
		}
		return vectors[0]
	}
	first := embed("an empty cache", 1, "cat", "otter")
	if !slices.Equal(embed("the same text", 0, "cat"), first) {
		t.Error("the cache gives another vector")
	}
	opts.Private = true
	embed("a private text", 1, "vole")
	opts.Private = false
	embed("a text that was private", 1, "vole")

	for _, entry := range must(filepath.Glob(filepath.Join(opts.CacheDir, "*", "*"))) {
		data := must(os.ReadFile(entry))
		data[1]++
		must(0, os.WriteFile(entry, data, 0o666))
	}
	embed("a damaged cache", 1, "cat")

	weights := filepath.Join(dir, "model.safetensors")
	data, before := must(os.ReadFile(weights)), must(os.Stat(weights))
	data[len(data)-2]++
	must(0, errors.Join(os.WriteFile(weights, data, 0o666), os.Chtimes(weights, before.ModTime(), before.ModTime())))
	embed("other weights of the same size and date", 1, "cat")
}

func TestATextIsNeverCut(t *testing.T) {
	m := open(t, small("owlv2"))
	fits := strings.Repeat("a ", 14) // and a token at each end
	must(m.Embed(t.Context(), []string{fits}, running(t, new(0))))
	for _, text := range []string{fits + "a", " ", strings.Repeat("a", 1<<20), "\xff"} {
		if _, err := m.Embed(t.Context(), []string{"a", text}, running(t, new(0))); !errors.Is(err, prompt.ErrPrompt) {
			t.Errorf("%.40q gives the error %v", text, err)
		}
	}
}

func TestEachUseOfUnknownCharactersIsWarnedOf(t *testing.T) {
	m, opts := open(t, small("siglip")), running(t, new(0))
	opts.CacheDir = t.TempDir()
	warnings := 0
	opts.Warn = func(string) { warnings++ }
	for range 2 {
		must(m.Embed(t.Context(), []string{"a 猫", "a cat"}, opts))
	}
	if warnings != 2 {
		t.Errorf("there were %d warnings, want 2", warnings)
	}
}

// skipIfRefused skips a test where the hub is out of reach, or is a mirror that lacks the model.
func skipIfRefused(t *testing.T, name string) {
	if _, err := new(hub.Client).Resolve(t.Context(), name); err != nil {
		testenv.NotApplicable(t, err.Error())
	}
}

// eachServedModel runs a test on each trained model that the hub gives us. The first run downloads 2.9 GB.
func eachServedModel(t *testing.T, test func(t *testing.T, name, dir string)) {
	for _, dir := range must(filepath.Glob("testdata/served/*/*")) {
		name := "hf:" + strings.TrimPrefix(filepath.ToSlash(dir), "testdata/served/")
		t.Run(filepath.Base(dir), func(t *testing.T) {
			skipIfRefused(t, name)
			test(t, name, dir)
		})
	}
}

func TestTrainedVectorsEqualThoseOfTransformers(t *testing.T) { eachServedModel(t, checkVectors) }
