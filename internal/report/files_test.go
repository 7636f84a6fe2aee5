package report

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ortrun/internal/base/replace"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// golden holds got against a file in testdata, which UPDATE_SCRIPTS=1 rewrites.
func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if os.Getenv("UPDATE_SCRIPTS") != "" {
		write(t, path, got)
	}
	if diff := cmp.Diff(read(t, path), got); diff != "" {
		t.Errorf("%s:\n%s", path, diff)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, []byte(content), 0o666))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func list(t *testing.T, dir string) string {
	var files []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return strings.Join(files, " ")
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

// saveAll writes the files of each input, as if it held one object called label.
func saveAll(t *testing.T, opts Options, inputs source.Options, label string) error {
	inputs.Skip = opts.PictureFolders()
	guard := &replace.Guard{Overwrite: true}
	guard.Protect(inputs.From)
	guard.ProtectAll(inputs.Files())
	out, err := OpenFolders(opts, guard)
	must(t, err)
	for item := range source.Walk(inputs) {
		rec := record(item.Name, object(0, func(d *result.Detection) { d.Name = label }))
		if item.Video {
			rec.Frame = &result.Frame{Index: 3}
		}
		if strings.Contains(item.Name, "empty") {
			rec = record(item.Name)
		}
		if err := out.Files(item, rec, &imageio.Image{Pix: make([]uint8, 50*40*3), Stride: 150, Width: 50, Height: 40}); err != nil {
			return err
		}
	}
	return nil
}

func TestFilesMirrorTheInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a/1.jpg", "a/1.png", "b/1.webp", "clip.mp4", "empty.jpg"} {
		write(t, "in/"+name, "")
	}
	opts := Options{Pictures: "in/out", Labels: "labels", Crops: "in/crops"}
	for range 2 { // the second run must not find the first one's pictures
		must(t, saveAll(t, opts, source.Options{Args: []string{"in"}}, "../x"))
	}
	for dir, want := range map[string]string{
		"in/out":   ".ortrun_outputs a/1.jpg a/1.png b/1.jpg empty.jpg",
		"labels":   ".ortrun_outputs a/1.jpg.txt a/1.png.txt b/1.txt clip_3.txt empty.txt",
		"in/crops": ".ortrun_outputs _x/a/1.jpg_0.jpg _x/a/1.png_0.jpg _x/b/1_0.jpg _x/clip_3_0.jpg",
	} {
		if got := list(t, dir); got != want {
			t.Errorf("%s holds %s, want %s", dir, got, want)
		}
	}
	if got := read(t, "labels/b/1.txt") + "|" + read(t, "labels/empty.txt"); got != "0 0.4 0.5 0.4 0.75\n|" {
		t.Errorf("the labels are %q", got)
	}
	var decoder imageio.Decoder
	crop, err := decoder.ReadFile(t.Context(), "in/crops/_x/b/1_0.jpg")
	must(t, err)
	if crop.Width != 20 || crop.Height != 30 || strings.Trim(string(crop.Pix[:60]), "\x00") != "" {
		t.Errorf("the crop is %dx%d, or was drawn on", crop.Width, crop.Height)
	}
}

func TestFolderName(t *testing.T) {
	for name, want := range map[string]string{
		"cell phone": "cell phone", "..": "7", "": "7", "/etc/x": "_etc_x", `a\b:` + "\x1b": "a_b__", ".git": "git",
		strings.Repeat("猫", 200): strings.Repeat("猫", 60),
	} {
		if got := folderName(result.Label{Name: name, Class: 7}); got != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
}

func TestNoOutputOverwritesAnInput(t *testing.T) {
	t.Chdir(t.TempDir())
	files := []string{"1.jpg", "1.txt", "out/1.jpg", "model.onnx"}
	for _, name := range files {
		write(t, name, "out/1.jpg\n")
	}
	inputs := func(args ...string) source.Options { return source.Options{Args: args} }
	listed := source.Options{Args: []string{"1.jpg"}, From: "1.txt"}
	for _, c := range []struct {
		opts   Options
		inputs source.Options
	}{
		{Options{Pictures: "."}, inputs("1.jpg")},
		{Options{Pictures: "."}, inputs("*.jpg")},
		{Options{Pictures: "out"}, inputs("1.jpg", "out/1.jpg")},
		{Options{Pictures: "out"}, inputs("1.jpg", "out")},
		{Options{Pictures: "out"}, listed},
		{Options{Pictures: "."}, source.Options{From: "-", Stdin: strings.NewReader("1.jpg\n")}},
		{Options{Labels: "."}, listed},
	} {
		wantError(t, saveAll(t, c.opts, c.inputs, "x"), "of the inputs")
	}
	for _, name := range files {
		if read(t, name) != "out/1.jpg\n" {
			t.Errorf("%s was changed", name)
		}
	}
}
