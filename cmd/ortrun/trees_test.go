//go:build unix

package main

import (
	"bytes"
	"image"
	"image/png"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

// The names are few, and are those that outputs get, so that they often collide.
// The detector finds one object, of the class "a", in every picture.
var (
	treeFolders = []string{"in", "in/a", "in/a/a", "in/b", "in/b/a", "in/.hidden", "store", "store/a"}
	treeFiles   = []string{"1.png", "2.png", "1.jpg", "1.txt", "1_0.jpg", "1.npz"}
)

// A tree is a folder that holds the inputs, in "in", and other files.
type tree struct {
	t    *rapid.T
	root string
}

func (tr tree) path(name string) string { return filepath.Join(tr.root, name) }

// resolve returns the place that a name leads to, or "".
func (tr tree) resolve(name string) string {
	path, _ := filepath.EvalSymlinks(tr.path(name))
	return path
}

func (tr tree) must(err error) {
	if err != nil {
		tr.t.Fatal(err)
	}
}

// grow makes folders, files that all differ, and links to files, folders and nothing.
func (tr tree) grow() (folderNames []string, hasFolderLink bool) {
	folder := rapid.SampledFrom(treeFolders)
	file := rapid.Custom(func(t *rapid.T) string {
		return folder.Draw(t, "folder") + "/" + rapid.SampledFrom(treeFiles).Draw(t, "name")
	})
	for _, name := range treeFolders {
		tr.must(os.MkdirAll(tr.path(name), 0o777))
	}
	for i, name := range append(rapid.SliceOfN(file, 8, 30).Draw(tr.t, "files"), "in/1.png") {
		var content bytes.Buffer
		tr.must(png.Encode(&content, image.NewGray(image.Rect(0, 0, 8+i, 8))))
		tr.must(os.WriteFile(tr.path(name), content.Bytes(), 0o666))
	}
	folderNames = slices.Concat(treeFolders, []string{".", "out", "in/out"})
	for range rapid.IntRange(0, 3).Draw(tr.t, "links") {
		link, target := file.Draw(tr.t, "link"), file.Draw(tr.t, "target")
		if rapid.Bool().Draw(tr.t, "to a folder") {
			link = filepath.Join(filepath.Dir(link), rapid.SampledFrom([]string{"a", "c"}).Draw(tr.t, "link's name"))
			target = rapid.SampledFrom(folderNames).Draw(tr.t, "target")
			folderNames = append(folderNames, link)
			hasFolderLink = true
		}
		_ = os.Symlink(tr.path(target), tr.path(link)) // the name may be taken
	}
	return folderNames, hasFolderLink
}

// images returns the pictures that a user sees below dir, apart from the folders in skip.
func (tr tree) images(dir string, skip []string) (names []string) {
	entries, _ := os.ReadDir(tr.path(dir))
	for _, entry := range entries {
		name := filepath.Join(dir, entry.Name())
		info, err := os.Stat(tr.path(name))
		switch {
		case err != nil, strings.HasPrefix(entry.Name(), "."):
		case info.IsDir() && !slices.Contains(skip, tr.resolve(name)):
			names = append(names, tr.images(name, append(slices.Clone(skip), tr.resolve(name)))...)
		case !info.IsDir() && (filepath.Ext(name) == ".png" || filepath.Ext(name) == ".jpg"):
			names = append(names, name)
		}
	}
	return names
}

// contents returns the name of each regular file below dir, by its content.
func (tr tree) contents(dir string) map[string]string {
	names := map[string]string{}
	tr.must(filepath.WalkDir(tr.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names[tr.read(path)] = path
		}
		return err
	}))
	return names
}

func (tr tree) read(path string) string {
	content, err := os.ReadFile(path)
	tr.must(err)
	return string(content)
}

func TestRandomTreesLoseNothing(outer *testing.T) {
	matte := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Node("ReduceMean", "images", "grey", "axes", []int{1}).
		Node("Sigmoid", "grey", "alpha").Output("alpha", onnx.Float32, 1, 1, 32, 32).Save(outer)
	detector := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Const("row", []float32{4, 12, 28, 20, 0.9, 0}, 1, 1, 6).
		Node("Identity", "row", "out").Output("out", onnx.Float32, 1, 1, 6).Meta("end2end", "True").Meta("names", "{0: 'a'}").Save(outer)
	flagsOf := map[string][]string{
		detector: {"--save", "--save-txt", "--save-crop", "--save-tensors"},
		matte:    {"--save", "--save-map", "--cutout"},
	}
	runs, refusals := 0, 0
	testenv.Check(outer, func(t *rapid.T) {
		root, _ := filepath.EvalSymlinks(outer.TempDir())
		tr := tree{t, root}
		folders, linked := tr.grow()
		folder := rapid.SampledFrom(folders)
		model := []string{detector, detector, matte}[rapid.IntRange(0, 2).Draw(t, "model")]
		args := []string{"infer", "-m", model, "--no-cache"}
		skip := []string{tr.path("in")}
		for _, flag := range rapid.SliceOfNDistinct(rapid.SampledFrom(flagsOf[model]), 1, 3, rapid.ID).Draw(t, "flags") {
			dir := folder.Draw(t, flag)
			args = append(args, flag, dir)
			if flag != "--save-txt" && flag != "--save-tensors" {
				skip = append(skip, tr.resolve(dir))
			}
		}
		originals := tr.contents("in")
		named, images := nameInputs(t, tr.images("in", skip))
		args = append(args, named...)
		inputs := map[string]string{} // contents by name
		for _, name := range images {
			inputs[name] = tr.read(tr.path(name))
		}

		// Through a link, or from two flags, two outputs may land on one path, and one is then kept.
		mayCollide := linked || len(skip) > 2
		var kept []string
		for run := range 2 {
			records, code := inferIn(outer, root, args)
			after := tr.contents(".")
			for content, path := range originals {
				if after[content] == "" {
					t.Fatalf("run %d lost %s", run, path)
				}
			}
			for name, content := range inputs {
				if tr.read(tr.path(name)) != content {
					t.Fatalf("run %d changed the input %s", run, name)
				}
				if code != 4 && records[name] != 1 {
					t.Fatalf("run %d has %d records of %s", run, records[name], name)
				}
			}
			runs++
			if code == 4 {
				refusals++
				return
			}
			renamed := slices.DeleteFunc(slices.Sorted(maps.Values(after)), func(path string) bool { return filepath.Ext(path) != ".orig" })
			if run > 0 && !mayCollide && len(renamed) != len(kept) {
				t.Fatalf("the second run took its own outputs for the user's: %q became %q", kept, renamed)
			}
			kept = renamed
		}
	})
	if 2*refusals > runs {
		outer.Errorf("%d of %d runs were refused, so the test shows little", refusals, runs)
	}
}

// nameInputs returns the arguments that name the folder "in", or its PNG files as a
// glob or as the shell expands that, and those of its images that they stand for.
func nameInputs(t *rapid.T, all []string) (args, images []string) {
	form := rapid.SampledFrom([]string{"in", "in", "in/*.png", "expanded"}).Draw(t, "inputs")
	if form == "in" {
		return []string{form}, all
	}
	images = slices.DeleteFunc(all, func(name string) bool { return filepath.Dir(name) != "in" || filepath.Ext(name) != ".png" })
	if form == "expanded" {
		return images, images
	}
	return []string{form}, images
}

// inferIn returns how many records without an error each source got, and the exit code.
func inferIn(t *testing.T, dir string, args []string) (records map[string]int, code int) {
	cmd := ortrunCommand(t, args...)
	cmd.Dir = dir
	output, err := cmd.Output()
	code = cmd.ProcessState.ExitCode()
	if code != 0 && code != 3 && code != 4 {
		t.Fatalf("%q: %v", args, err)
	}
	records = map[string]int{}
	for rec, err := range result.ReadRecords(bytes.NewReader(output)) {
		if err != nil {
			t.Fatal(err)
		}
		if rec.Error == "" {
			records[rec.Source]++
		}
	}
	return records, code
}
