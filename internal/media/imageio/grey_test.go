package imageio

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneBandIsTheGreyThatOpenCVReads(t *testing.T) {
	references, _ := filepath.Glob("testdata/grey/*.grey")
	if len(references) == 0 {
		t.Fatal("there are no pictures")
	}
	decoder := Decoder{Bands: 1}
	for _, reference := range references {
		path := strings.TrimSuffix(reference, ".grey")
		if filepath.Ext(path) == ".jpg" && !strings.HasPrefix(JPEGDecoder(), "libjpeg") {
			continue // Go's decoder has other pixels in colour too
		}
		want, err := os.ReadFile(reference)
		if err != nil {
			t.Fatal(err)
		}
		img, err := decoder.ReadFile(t.Context(), path)
		if err != nil || len(img.Bands) != 1 || img.Bands[0].Rect.Size() != img.Size() {
			t.Fatalf("%s: got %+v, %v", path, img, err)
		}
		if got := img.Bands[0].Pix; !bytes.Equal(got, want) {
			t.Errorf("%s: got\n%v, want\n%v", path, got, want)
		}
	}
}
