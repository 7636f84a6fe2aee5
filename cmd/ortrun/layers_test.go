package main

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

// The table of packages in docs/architecture.md is the rule: a package imports
// only those before it.
func TestImportsFollowTheArchitecture(t *testing.T) {
	page, err := os.ReadFile(testenv.Root("docs", "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	var order []string
	for _, row := range regexp.MustCompile("(?m)^\\|[^|]*\\| `([a-z]+)` \\|").FindAllSubmatch(page, -1) {
		order = append(order, string(row[1]))
	}
	listing, err := exec.Command("go", "list", "-f", "{{.ImportPath}} {{join .Imports \" \"}}", "ortrun/internal/...", "ortrun/models").Output()
	if err != nil {
		t.Fatal(err)
	}

	unseen := slices.Clone(order)
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		name := path.Base(paths[0])
		if strings.Contains(name, "test") {
			continue
		}
		place := slices.Index(order, name)
		if place < 0 {
			t.Errorf("%s is not in the table", name)
			continue
		}
		unseen = slices.DeleteFunc(unseen, func(s string) bool { return s == name })
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, "ortrun/") && !slices.Contains(order[:place], path.Base(imported)) {
				t.Errorf("%s imports %s, which is not before it", name, imported)
			}
			if strings.HasSuffix(imported, "/onnxruntime_go") && name != "session" {
				t.Errorf("%s imports the binding, which is for session alone", name)
			}
		}
	}
	if len(unseen) > 0 {
		t.Errorf("the table names packages that do not exist: %v", unseen)
	}
}
