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
)

// The names are few, and are those that outputs get, so that they often collide.
// The detector finds one object, of the class "a", in every picture.
var (
	treeFolders = []string{"in", "in/a", "in/a/a", "in/b", "in/b/a", "in/.hidden", "store", "store/a"}
	treeFiles   = []string{"1.png", "2.png", "1.jpg", "1.txt", "1_0.jpg", "1.npz", "1.json"}
)

// A tree is a folder that holds the inputs, in "in", and other files.
type tree struct {
	t     *rapid.T
	root  string
	users map[string]string // the content of each file that ortrun did not write, by its path
	made  int
}

func (tr *tree) path(name string) string { return filepath.Join(tr.root, name) }

// resolve returns the place that a name leads to, or "".
func (tr *tree) resolve(name string) string {
	path, _ := filepath.EvalSymlinks(tr.path(name))
	return path
}

func (tr *tree) must(err error) {
	if err != nil {
		tr.t.Fatal(err)
	}
}

// put writes a picture, as a user who adds a file or corrects one.
func (tr *tree) put(path string) {
	tr.made++
	var content bytes.Buffer
	tr.must(png.Encode(&content, image.NewGray(image.Rect(0, 0, 8+tr.made, 8))))
	tr.must(os.WriteFile(path, content.Bytes(), 0o666))
	tr.users[path] = content.String()
}

// grow makes folders, files that all differ, and links to files, folders and nothing.
func (tr *tree) grow() (folderNames []string) {
	folder := rapid.SampledFrom(treeFolders)
	file := rapid.Custom(func(t *rapid.T) string {
		return folder.Draw(t, "folder") + "/" + rapid.SampledFrom(treeFiles).Draw(t, "name")
	})
	for _, name := range treeFolders {
		tr.must(os.MkdirAll(tr.path(name), 0o777))
	}
	for _, name := range append(rapid.SliceOfN(file, 2, 20).Draw(tr.t, "files"), "in/1.png") {
		tr.put(tr.path(name))
	}
	folderNames = slices.Concat(treeFolders, []string{".", "out", "in/out"})
	for range rapid.IntRange(0, 3).Draw(tr.t, "links") {
		link, target := file.Draw(tr.t, "link"), file.Draw(tr.t, "target")
		if rapid.Bool().Draw(tr.t, "to a folder") {
			link = filepath.Join(filepath.Dir(link), rapid.SampledFrom([]string{"a", "c"}).Draw(tr.t, "link's name"))
			target = rapid.SampledFrom(folderNames).Draw(tr.t, "target")
			folderNames = append(folderNames, link)
		}
		_ = os.Symlink(tr.path(target), tr.path(link)) // the name may be taken
	}
	return folderNames
}

// images returns the pictures that a user sees below dir, apart from the folders in skip.
func (tr *tree) images(dir string, skip []string) (names []string) {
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

// outputs returns the visible files that ortrun has written.
func (tr *tree) outputs() (paths []string) {
	tr.must(filepath.WalkDir(tr.root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && entry.Name()[0] != '.' && tr.users[path] == "" {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func (tr *tree) read(path string) string {
	content, err := os.ReadFile(path)
	tr.must(err)
	return string(content)
}

// A command is a command line, and the pictures that it reads.
type command struct{ args, images []string }

// commands draws command lines whose outputs go to the folders and files of a tree.
type commands struct {
	*tree
	folders         []string
	detector, matte string
	records         string // of in/1.png
}

func (c commands) folder() string { return rapid.SampledFrom(c.folders).Draw(c.t, "folder") }

func (c commands) file() string {
	return c.folder() + "/" + rapid.SampledFrom([]string{"1.txt", "1.json", "1.npz"}).Draw(c.t, "file")
}

func (c commands) draw() command {
	switch rapid.IntRange(0, 11).Draw(c.t, "command") {
	case 0:
		return command{args: []string{"export", c.records, "--to", "coco", "-o", c.file()}, images: []string{"in/1.png"}}
	case 1:
		return command{args: []string{"export", c.records, "--to", "yolo", "-o", c.folder()}, images: []string{"in/1.png"}}
	case 2:
		return command{args: []string{"run", c.matte, "--fill", "0", "-o", c.folder() + "/1.npz"}}
	case 3:
		return command{args: []string{"tensor", "cast", "[1,2]", "float32", "-o", c.folder() + "/1.npz"}}
	case 4:
		return command{args: []string{"diff", c.records, c.records, "--junit", c.file(), "--report", c.file()}}
	case 5, 6:
		return c.infer(c.matte, "--save", "--save-map", "--cutout")
	}
	return c.infer(c.detector, "--save", "--save-txt", "--save-crop", "--save-tensors")
}

func (c commands) infer(model string, flags ...string) command {
	args := []string{"infer", "-m", model, "--no-cache", "--format", "jsonl", "--scale", "255"}
	skip := []string{c.path("in")}
	for _, flag := range rapid.SliceOfNDistinct(rapid.SampledFrom(flags), 0, 2, rapid.ID).Draw(c.t, "flags") {
		dir := c.folder()
		args = append(args, flag, dir)
		if flag != "--save-txt" && flag != "--save-tensors" {
			skip = append(skip, c.resolve(dir))
		}
	}
	if rapid.Bool().Draw(c.t, "to a file") {
		args = append(args, "-o", c.file())
	}
	named, images := nameInputs(c.t, c.images("in", skip))
	return command{append(args, named...), images}
}

func TestRandomCommandsLoseNothing(outer *testing.T) {
	matte := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Node("ReduceMean", "images", "grey", "axes", []int{1}).
		Node("Sigmoid", "grey", "alpha").Output("alpha", onnx.Float32, 1, 1, 32, 32).Save(outer)
	detector := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Const("row", []float32{4, 12, 28, 20, 0.9, 0}, 1, 1, 6).
		Node("Identity", "row", "out").Output("out", onnx.Float32, 1, 1, 6).Meta("end2end", "True").Meta("names", "{0: 'a'}").Save(outer)
	runs, refusals := 0, 0
	testenv.Check(outer, func(t *rapid.T) {
		root, _ := filepath.EvalSymlinks(outer.TempDir())
		tr := &tree{t: t, root: root, users: map[string]string{}}
		c := commands{tree: tr, folders: tr.grow(), detector: detector, matte: matte, records: filepath.Join(outer.TempDir(), "found.jsonl")}
		runIn(outer, root, "infer", "-m", detector, "--no-cache", "in/1.png", "-o", c.records)
		next := c.draw()
		for range 3 {
			inputs := map[string]string{}
			for _, name := range next.images {
				inputs[tr.path(name)] = tr.read(tr.path(name))
			}
			args, kept := next.args, tr.users
			if rapid.IntRange(0, 4).Draw(t, "overwrite") == 4 {
				args, kept = append(slices.Clone(args), "--overwrite"), nil
			}
			runs++
			if runIn(outer, root, args...) {
				refusals++
			}
			maps.Copy(inputs, kept)
			for path, content := range inputs {
				if tr.read(path) != content {
					t.Fatalf("%q changed %s", args, path)
				}
			}
			maps.DeleteFunc(tr.users, func(path, content string) bool {
				now, _ := os.ReadFile(path) // it may have been overwritten, or removed
				return string(now) != content
			})

			// A corrected output is tried with the same command.
			if outputs := tr.outputs(); outputs != nil && rapid.Bool().Draw(t, "correct") {
				tr.put(rapid.SampledFrom(outputs).Draw(t, "output"))
			} else {
				next = c.draw()
			}
		}
	})
	if 4*refusals > 3*runs || 10*refusals < runs {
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

// runIn runs a command, and says whether it refused to write a file.
func runIn(t *testing.T, dir string, args ...string) (refused bool) {
	cmd := ortrunCommand(t, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if code := cmd.ProcessState.ExitCode(); code < 0 || bytes.Contains(output, []byte("panic")) {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return err != nil && cmd.ProcessState.ExitCode() != 3
}
