package main

import (
	"image"
	"path/filepath"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
)

// TestTasks runs the commands of docs/tasks.md on real models.
func TestTasks(t *testing.T) {
	data := testenv.Shared(t, "data")
	testenv.Program(t, "ffmpeg")
	runScripts(t, "tasks", func(env *testscript.Env) error {
		env.Setenv("ZOO", filepath.Join(data, "zoo"))
		env.Setenv("DEEPLAB", filepath.Join(data, "models", "deeplabv3_nhwc_257.onnx"))
		env.Setenv("PHOTO", testenv.Root("testdata", "photos", "astronaut.jpg"))
		page, err := imaging.Open(testenv.Root("testdata", "tasks", "page.png"))
		if err != nil {
			return err
		}
		return imaging.Save(imaging.Crop(page, image.Rect(275, 304, 463, 340)), filepath.Join(env.WorkDir, "line.png"))
	})
}
