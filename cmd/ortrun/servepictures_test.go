//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

func TestServedPicturesAreTheFilesThatInferWrites(t *testing.T) {
	astronaut := testenv.Root("testdata", "photos", "astronaut.jpg")
	transparent := testenv.Shared(t, "cases", "alpha", "avatar.png")
	withProfile := testenv.Shared(t, "cases", "saving", "p3.jpg")
	closeUp := testenv.Shared(t, "cases", "saving", "tight.jpg") // only a search at several scales finds this face
	type picture struct{ query, flags, photo string }
	for model, pictures := range map[string][]picture{
		"zoo/scrfd_500m_kps.onnx": {
			{"picture=annotated", "--save", astronaut},
			{"picture=blurred", "--blur --save", closeUp},
			{"picture=blurred", "--blur --save", withProfile},
			{"picture=blurred&conf=0.4", "--conf 0.4 --blur --save", transparent},
		},
		"zoo/selfie_segmentation.onnx": {
			{"picture=map", "--save-map", astronaut},
			{"picture=cutout", "--cutout", transparent},
		},
		"zoo/tcmonodepth.onnx":         {{"picture=map", "--save-map", astronaut}},
		"zoo/super_resolution.onnx":    {{"picture=annotated", "--save", testenv.Shared(t, "cases", "alpha", "sprite.png")}},
		"models/yolo26n-seg_int8.onnx": {{"picture=cutout", "--cutout", astronaut}},
	} {
		t.Run(model, func(t *testing.T) {
			model := testenv.Shared(t, "data", model)
			server := startServer(t, "-m", model)
			for _, p := range pictures {
				folder := t.TempDir()
				pipeThrough(t, nil, slices.Concat([]string{"infer", "-m", model, p.photo}, strings.Fields(p.flags), []string{folder})...)
				files, _ := filepath.Glob(filepath.Join(folder, "[^.]*")) // the pattern is well formed
				if len(files) != 1 {
					t.Fatalf("%s wrote %q", p.flags, files)
				}
				want, err := os.ReadFile(files[0])
				if got := fetch(t, server+"/v1/infer?"+p.query, p.photo); err != nil || got != string(want) {
					t.Errorf("%s of %s: got %d bytes (%.100q), want %d, %v", p.query, p.photo, len(got), got, len(want), err)
				}
			}
		})
	}
}
