package similar

import (
	"path/filepath"
	"strings"
	"testing"

	"ortrun/internal/result"
)

func TestAFileIsNoDuplicateOfItselfUnderItsFullPath(t *testing.T) {
	full, err := filepath.Abs("a.jpg")
	if err != nil {
		t.Fatal(err)
	}
	var set Set
	for _, name := range []string{"a.jpg", full, "../similar/a.jpg", "copy.jpg"} {
		if err := set.AddRecord(&result.Record{Source: name, Embedding: []float32{1, 2}}); err != nil {
			t.Fatal(err)
		}
	}
	if set.Len() != 2 || len(set.repeats) != 2 {
		t.Errorf("kept %v and left out %v, want a.jpg and copy.jpg to be kept", set.items, set.repeats)
	}
}

func TestANullInTheSourcesOfAMatrixIsNotZero(t *testing.T) {
	for line, want := range map[string]string{
		`{"source":"a.jpg","frame":null,"time":null,"box":null}`:     "a.jpg",
		`{"source":"a.mp4","frame":7.0,"time":0.28,"detection":1.0}`: "a.mp4, frame 7",
	} {
		item, err := parseSource([]byte(line))
		if err != nil || item.String() != want {
			t.Errorf("%s: got %q, %v, want %q", line, item, err, want)
		}
	}
	for line, want := range map[string]string{
		`{"source":"a.mp4","frame":7}`:          `no "time"`,
		`{"source":"a.jpg","box":[1,null,3,4]}`: "at /box/1: found null",
	} {
		if _, err := parseSource([]byte(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
