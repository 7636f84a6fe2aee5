package result

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

func TestAnyNameSurvivesJSON(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "\xe8", "\xe9", "\xef", "\xbf", "\xbd", "\uFFFD", "E8", "E", "é", `\`, "/"})
	testenv.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(part, 1, 8).Draw(t, "parts"), "")
		line, err := (&Record{Source: name, Error: "x"}).MarshalJSON()
		if err != nil || !utf8.Valid(line) {
			t.Fatalf("%q: %v", line, err)
		}
		if back, err := ParseLine(line, 1); err != nil || back.Source != name {
			t.Fatalf("%q comes back as %+v, %v", name, back, err)
		}
	})
}

// The spelling is a stored format.
func TestEscapeSource(t *testing.T) {
	for name, want := range map[string]string{
		"a\xe8.jpg":   "a\uFFFDE8.jpg",
		`a\xe8%E8é`:   `a\xe8%E8é`,
		"a\uFFFD.jpg": "a\uFFFD.jpg",
		"\uFFFDE8":    "\uFFFDEF\uFFFDBF\uFFFDBDE8",
	} {
		if got := EscapeSource(name); got != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
}
