package imageio

import (
	"path/filepath"
	"testing"

	"ortrun/internal/base/testenv"
)

func TestReadSizeEqualsTheDecodedSize(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "data", "images"), "*", "*")) // the pattern is well formed
	compared := 0
	var decoder Decoder
	for _, file := range files {
		img, err := decoder.ReadFile(t.Context(), file)
		if err != nil {
			continue
		}
		compared++
		if size, err := ReadSize(t.Context(), file); err != nil || size != img.Size() {
			t.Errorf("%s: got %v, %v, want %v", file, size, err, img.Size())
		}
	}
	if compared < 10 {
		t.Errorf("only %d files were compared", compared)
	}
}
