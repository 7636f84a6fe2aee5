package main

import (
	"errors"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestOptimize(t *testing.T) { runScripts(t, "optimize", optimizeProject) }

func TestBench(t *testing.T) { runScripts(t, "bench", shapesProject) }

// optimizeProject adds to shapesProject eight views of its photo in views/, a
// blank one, and fragile.onnx: a classifier that 8 bits cannot hold, as one
// channel that it ignores is a million times the others.
func optimizeProject(env *testscript.Env) error {
	photo, err := imaging.Open(testenv.Root("testdata", "photos", "shapes.jpg"))
	if err != nil {
		return err
	}
	errs := []error{shapesProject(env), os.Mkdir(filepath.Join(env.WorkDir, "views"), 0o777)}
	for i := range 8 {
		view := imaging.Crop(photo, photo.Bounds().Inset(2*i))
		if i%2 == 1 {
			view = imaging.Transpose(view)
		}
		errs = append(errs, imaging.Save(view, filepath.Join(env.WorkDir, "views", fmt.Sprint(i, ".jpg"))))
	}
	fragile := onnxtest.New().Input("images", onnx.Float32, 1, 3, 8, 8).Output("output0", onnx.Float32, 1, 2).
		Const("spread", []float32{1e6, 1e6, 1e6, 1, 0, 0, 0, 0, 1}, 3, 3, 1, 1).Const("choose", []float32{0, 9, 0, 0, 0, 9}, 2, 3, 1, 1).
		Node("Conv", "images spread", "wide").Node("Conv", "wide choose", "map").Node("GlobalAveragePool", "map", "means").
		Node("Flatten", "means", "output0")
	return errors.Join(append(errs,
		imaging.Save(imaging.New(64, 48, image.White), filepath.Join(env.WorkDir, "blank.png")),
		fragile.WriteFile(filepath.Join(env.WorkDir, "fragile.onnx")))...)
}
