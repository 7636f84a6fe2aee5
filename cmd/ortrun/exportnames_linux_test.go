package main

import (
	"os"
	"path/filepath"
	"testing"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/testenv"
)

// The names are in Latin-1, and differ only in bytes that are not UTF-8.
func TestNamesThatAreNotUTF8SurviveExportAndEval(t *testing.T) {
	photo, err := os.ReadFile(testenv.Root("testdata", "photos", "shapes.jpg"))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	for _, name := range []string{"caf\xe9.jpg", "caf\xe8.jpg", "\xe9t\xe9/a.jpg"} {
		if err := atomicfile.WriteBytes(in("photos/"+name), photo); err != nil {
			t.Fatal(err)
		}
	}
	found := pipeThrough(t, nil, "infer", "-m", "demo", in("photos"))
	results := pipeThrough(t, nil, "infer", "-m", "demo", in("photos"), "--format", "coco")
	for annotations, flags := range map[string][]string{
		"photos/in-place.json": {"--to", "coco"},
		"copied/coco.json":     {"--to", "coco", "--images", in("copied/images")},
		"yolo":                 {"--to", "yolo", "--val", "0"},
	} {
		pipeThrough(t, found, append([]string{"export", "-", "-m", "demo", "-o", in(annotations)}, flags...)...)
		eval := []string{"eval", "--annotations", in(annotations), "--min-map", "0.99"}
		pipeThrough(t, found, append(eval, "--predictions", "-")...)
		pipeThrough(t, results, append(eval, "--predictions", "-")...)
		pipeThrough(t, nil, append(eval, "-m", "demo")...)
	}

	// Other tools know nothing of the spelling, so the copies must have the names in the file.
	var coco struct {
		Images []struct {
			File string `json:"file_name"`
		} `json:"images"`
	}
	content, _ := os.ReadFile(in("copied/coco.json")) // an empty one does not parse
	if err := jsonread.Unmarshal(content, &coco); err != nil || len(coco.Images) != 3 {
		t.Fatal(coco, err)
	}
	for _, p := range coco.Images {
		if _, err := os.Stat(in("copied/images/" + p.File)); err != nil {
			t.Error(err)
		}
	}
}
