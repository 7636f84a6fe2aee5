package text

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for in, want := range map[string]string{
		`café 猫 "a\b"`:        `café 猫 "a\b"`,
		"a\x1b[2Jb\n\t\u009b": `a\x1b[2Jb\n\t\u009b`,
		"\u202egpj\xff":       `\u202egpj\xff`,
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestByteOrderMarks(t *testing.T) {
	for _, saved := range []string{"é\n", "\ufeffé\n", "\xff\xfe\xe9\x00\n\x00", "\xfe\xff\x00\xe9\x00\n"} {
		if got, err := io.ReadAll(NewReader(strings.NewReader(saved))); string(got) != "é\n" {
			t.Errorf("%q reads as %q, %v", saved, got, err)
		}
	}
}

func TestReadFileKeepsToItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "big")
	if err := os.WriteFile(path, make([]byte, 1<<20+1), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadFile(path, 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
