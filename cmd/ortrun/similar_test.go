package main

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/disintegration/imaging"
	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/analyze/similar"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestSimilar(t *testing.T) { runScripts(t, "similar", addColours) }

// addColours writes colours.onnx, whose embedding is a picture's mean colour in each of its
// quarters, and plain pictures such as red1.png. Those of one colour differ a little.
func addColours(env *testscript.Env) error {
	var errs []error
	write := func(name, settings string, finish func(*onnxtest.Builder)) {
		b := onnxtest.New().Input("images", onnx.Float32, "batch", 3, 32, 32).
			Node("AveragePool", "images", "quarters", "kernel_shape", []int{16, 16}, "strides", []int{16, 16}).
			Node("Flatten", "quarters", "embedding")
		finish(b)
		b.Model.SetMeta(family.MetadataKey, `{"task": "embed", "resize": "stretch", "bgr": false, "scale": 255, "mean": 0, "std": 1`+settings+"}")
		errs = append(errs, b.WriteFile(filepath.Join(env.WorkDir, name+".onnx")))
	}
	write("colours", "", func(b *onnxtest.Builder) { b.Output("embedding", onnx.Float32, "batch", 12) })

	// These give several vectors, which become that embedding only if they are pooled as their settings say.
	identity := make([]float32, 12*12)
	for i := range 12 {
		identity[i*13] = 1
	}
	tokens := func(offsets ...float32) func(*onnxtest.Builder) {
		return func(b *onnxtest.Builder) {
			b.Const("shape", []int64{0, 1, 12}).Const("offsets", offsets, 2, 1).Const("identity", identity, 12, 12).
				Node("Reshape", "embedding shape", "one").Node("Add", "one offsets", "two").
				Node("MatMul", "two identity", "features").Output("features", onnx.Float32, "batch", 2, 12)
		}
	}
	write("first", `, "pooling": "first"`, tokens(0, 1))
	write("mean", `, "pooling": "mean"`, tokens(-1, 1))
	write("planes", "", func(b *onnxtest.Builder) {
		b.Const("shape", []int64{0, 12, 1, 1}).Const("offsets", []float32{-1, 1, -2, 2}, 2, 2).Const("identity", identity, 12, 12, 1, 1).
			Node("Reshape", "embedding shape", "one").Node("Add", "one offsets", "four").
			Node("Conv", "four identity", "features").Output("features", onnx.Float32, "batch", 12, 2, 2)
	})

	for channel, name := range []string{"red", "green", "blue"} {
		for i := 1; i <= 5; i++ {
			var rgb [3]uint8
			rgb[channel], rgb[(channel+1)%3] = 250, uint8(15*i)
			picture := imaging.New(40*i, 30*i, color.NRGBA{rgb[0], rgb[1], rgb[2], 255})
			errs = append(errs, imaging.Save(picture, filepath.Join(env.WorkDir, fmt.Sprint(name, i, ".png"))))
		}
	}
	return errors.Join(errs...)
}

func TestCopiesOfAFaceAreTogetherAndOtherFacesApart(t *testing.T) {
	coco := func(id int) string { return testenv.Shared(t, "data", "coco", "images", fmt.Sprintf("%012d.jpg", id)) }
	portraits := []string{testenv.Root("testdata", "photos", "astronaut.jpg"), coco(85329), coco(357888)}
	dir := t.TempDir()
	const copies = 5
	for person, path := range portraits {
		photo, err := imaging.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		width := photo.Bounds().Dx()
		for i, changed := range [copies]image.Image{
			photo, imaging.Resize(photo, width*2/3, 0, imaging.Lanczos), imaging.Resize(photo, width*2, 0, imaging.Lanczos),
			imaging.Rotate(photo, 10, color.Black), imaging.Rotate(photo, -15, color.Black),
		} {
			if err := imaging.Save(changed, filepath.Join(dir, fmt.Sprintf("person%d-%d.jpg", person, i))); err != nil {
				t.Fatal(err)
			}
		}
	}
	models := []string{"-m", testenv.Shared(t, "data", "zoo", "yunet_2023mar.onnx"), "--then", testenv.Shared(t, "data", "zoo", "mobilefacenet.onnx")}
	others := []string{coco(20992), coco(25603), coco(60932), coco(329323), coco(217285)}
	records := pipeThrough(t, nil, append(append([]string{"infer", dir}, others...), models...)...)

	var found similar.Groups
	if err := jsonread.Unmarshal(pipeThrough(t, records, "similar", "--json"), &found); err != nil {
		t.Fatal(err)
	}
	if len(found.Groups) != len(portraits) || found.Embeddings < len(portraits)*copies+len(others) {
		t.Fatalf("%d faces are in the groups %v", found.Embeddings, found.Groups)
	}
	for person, group := range found.Groups {
		if len(group.Members) != copies || strings.Count(fmt.Sprint(group.Members), fmt.Sprint(string(os.PathSeparator), "person", person)) != copies {
			t.Errorf("the group of person %d is %v", person, group.Members)
		}
	}

	var nearest similar.Answers
	query := append([]string{"similar", "-", "--json", "--threshold", "0.5", "--conf", "0.8", "--query", portraits[0]}, models...)
	if err := jsonread.Unmarshal(pipeThrough(t, records, query...), &nearest); err != nil {
		t.Fatal(err)
	}
	if matches := nearest.Queries[0].Matches; len(matches) != copies || !strings.HasSuffix(matches[0].Source, "person0-0.jpg") {
		t.Errorf("the matches of the first portrait are %v", matches)
	}
}
