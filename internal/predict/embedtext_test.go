package predict

import (
	"errors"
	"path/filepath"
	"testing"

	"ortrun/internal/base/testenv"
)

func takesPrompts(name string) string {
	return testenv.Root("internal", "model", "prompt", "testdata", "small", name)
}

func TestOnlyAModelForWholePicturesEmbedsText(t *testing.T) {
	for _, model := range []string{"demo", takesPrompts("owlv2")} {
		if _, err := EmbedText(t.Context(), Options{Model: model}, []string{"a cat"}); !errors.As(err, &OptionError{}) {
			t.Errorf("%s gives the error %v", filepath.Base(model), err)
		}
	}
}
