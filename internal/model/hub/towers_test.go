package hub

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/checkpoint"
)

// twoTowers returns the files of one of package prompt's fixtures, without those whose paths start so.
func twoTowers(t *testing.T, name string, without ...string) map[string][]byte {
	dir := os.DirFS(testenv.Root("internal", "model", "prompt", "testdata", "small", name))
	files := map[string][]byte{}
	err := fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		isLeftOut := slices.ContainsFunc(without, func(start string) bool { return strings.HasPrefix(path, start) })
		if err == nil && !entry.IsDir() && !isLeftOut {
			files[path], err = fs.ReadFile(dir, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestATextTowerComesWithItsTokenizer(t *testing.T) {
	for _, c := range []struct {
		files map[string][]byte
		text  string
	}{
		{twoTowers(t, "clip", "onnx"), ""},
		{twoTowers(t, "clip"), ""},
		{twoTowers(t, "clip", "onnx/model"), "hf:me/net/onnx/text_model.onnx"},
		{twoTowers(t, "immich"), "hf:me/net/textual/model.onnx"},
	} {
		newRepository(t, c.files)
		for range 2 { // the second time, from the cache
			model, err := new(Client).Resolve(t.Context(), "hf:me/net")
			if err != nil || model.Text != c.text {
				t.Fatalf("got %+v, %v; want the text tower %q", model, err, c.text)
			}
			if model.Text != "" {
				model, err = new(Client).Resolve(t.Context(), model.Text)
			}
			if err != nil || !checkpoint.HasTokenizer(filepath.Dir(model.Path)) {
				t.Errorf("%s has no tokenizer: %v", model.Path, err)
			}
		}
	}
}
