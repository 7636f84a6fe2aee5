package main

import (
	"errors"
	"image/color"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestDiff(t *testing.T) { runScripts(t, "diff", nil) }

func TestEval(t *testing.T) { runScripts(t, "eval", shapesProject) }

func TestEvalOnRealFiles(t *testing.T) {
	shared := testenv.Shared(t)
	testenv.Program(t, "ffmpeg") // for JPEG 2000
	runScripts(t, "eval-real", func(env *testscript.Env) error {
		env.Setenv("SHARED", shared)
		return nil
	})
}

// shapesLabels are the shapes that models/demo/scenes.py draws in shapes.jpg.
const shapesLabels = `0 0.2083 0.3281 0.2604 0.3906
2 0.5150 0.2788 0.2222 0.3175
1 0.8177 0.3125 0.2349 0.3524
1 0.2188 0.7656 0.1776 0.2664
0 0.5000 0.7344 0.1562 0.2344
2 0.7978 0.7517 0.1995 0.3020
`

// shapesProject lays out the repository that docs/ci.md describes, and beside it
// colours.onnx and retrained.onnx, two classifiers, and pixels.onnx, a segmenter, with red.png and blue.png.
func shapesProject(env *testscript.Env) error {
	model, err := os.ReadFile(testenv.Root("models", "demo", "demo.onnx"))
	photo, errPhoto := os.ReadFile(testenv.Root("testdata", "photos", "shapes.jpg"))
	errs := []error{err, errPhoto}
	for name, content := range map[string][]byte{
		"model.onnx":                    model,
		"photos/shapes.jpg":             photo,
		"dataset/images/val/shapes.jpg": photo,
		"dataset/labels/val/shapes.txt": []byte(shapesLabels),
		"dataset/data.yaml":             []byte("val: images/val\nnames: [circle, square, triangle]\n"),
	} {
		errs = append(errs, atomicfile.WriteBytes(filepath.Join(env.WorkDir, name), content))
	}
	for name, colour := range map[string]color.RGBA{"red.png": {200, 90, 0, 255}, "blue.png": {0, 90, 200, 255}} {
		errs = append(errs, imaging.Save(imaging.New(40, 30, colour), filepath.Join(env.WorkDir, name)))
	}
	colours := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Output("output0", onnx.Float32, 1, 3).
		Node("GlobalAveragePool", "images", "means").Node("Flatten", "means", "logits").Node("Softmax", "logits", "output0").
		Meta("task", "classify").Meta("names", "{0: 'red', 1: 'green', 2: 'blue'}")
	// Each pixel's class is its strongest channel.
	pixels := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Output("output0", onnx.Float32, 1, 3, 32, 32).
		Node("Identity", "images", "output0").Meta("task", "semantic").Meta("names", "{0: 'red', 1: 'green', 2: 'blue'}")
	errs = append(errs, pixels.WriteFile(filepath.Join(env.WorkDir, "pixels.onnx")))
	errs = append(errs, colours.WriteFile(filepath.Join(env.WorkDir, "colours.onnx")))
	errs = append(errs, colours.Meta("version", "2").WriteFile(filepath.Join(env.WorkDir, "retrained.onnx")))
	return errors.Join(errs...)
}

// TestCIRecipes runs the commands of docs/ci.md, which the script finds as
// sh.sh, github.sh and gitlab.sh. Only the installing of ortrun is left out.
func TestCIRecipes(t *testing.T) {
	testenv.Program(t, "git")
	testenv.Program(t, "sh")
	page, err := os.ReadFile(testenv.Root("docs", "ci.md"))
	if err != nil {
		t.Fatal(err)
	}
	scripts := map[string]string{}
	for _, block := range regexp.MustCompile("(?ms)^```(sh|yaml)\n(.*?)^```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "sh" {
			scripts["sh"] += block[2]
			continue
		}
		var pipeline struct {
			Jobs  map[string]struct{ Steps []struct{ Name, Run string } }
			Model struct{ Script []string }
		}
		if err := yaml.Unmarshal([]byte(block[2]), &pipeline); err != nil {
			t.Fatal(err)
		}
		scripts["gitlab"] += strings.Join(pipeline.Model.Script, "\n")
		for _, step := range pipeline.Jobs["model"].Steps {
			if step.Name != "Install ortrun" {
				scripts["github"] += step.Run + "\n"
			}
		}
	}
	runScripts(t, "ci", func(env *testscript.Env) error {
		errs := []error{shapesProject(env)}
		for name, script := range scripts {
			errs = append(errs, os.WriteFile(filepath.Join(env.WorkDir, name+".sh"), []byte(script), 0o666))
		}
		return errors.Join(errs...)
	})
}
