package testenv

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

// A script that skips for want of a program would pass in strict mode without
// having run. The linter holds Go tests to the same rule (.golangci.yml).
func TestScriptsSkipOnlyByPlatform(t *testing.T) {
	paths, err := filepath.Glob(Root("testdata", "scripts", "*", "*.txtar"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	files := regexp.MustCompile(`(?m)^-- .* --$`)
	leaves := regexp.MustCompile(`(?m)^(\[\S+\] +)*(skip|stop)\b.*`)
	byPlatform := regexp.MustCompile(`^(\[!?(unix|linux|darwin|windows|amd64|arm64|symlink|link)\] +)+(skip|stop)`)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		commands := files.Split(string(data), 2)[0]
		for _, line := range leaves.FindAllString(commands, -1) {
			if !byPlatform.MatchString(line) {
				t.Errorf("%s: %q escapes strict mode; use the command needs instead", path, line)
			}
		}
	}
}
