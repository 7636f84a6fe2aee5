package main

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

const maxFolders = 19

// layers reads the table of docs/architecture.md, and returns each folder's row.
func layers(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile(testenv.Root("docs", "architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(page), "## Layout")
	section, _, _ = strings.Cut(section, "\n## ")
	rows := map[string]int{}
	for row, cell := range regexp.MustCompile("(?m)^\\| (`[a-z`, ]+) \\|").FindAllStringSubmatch(section, -1) {
		for _, folder := range regexp.MustCompile("[a-z]+").FindAllString(cell[1], -1) {
			rows[folder] = row
		}
	}
	if len(rows) == 0 || len(rows) > maxFolders {
		t.Fatalf("the table has %d folders, and may have up to %d", len(rows), maxFolders)
	}
	return rows
}

// folderOf returns the folder directly under internal/ that holds a package, or "".
func folderOf(path string) string {
	rest, internal := strings.CutPrefix(path, "ortrun/internal/")
	if !internal {
		return ""
	}
	folder, _, _ := strings.Cut(rest, "/")
	return folder
}

func TestImportsFollowTheArchitecture(t *testing.T) {
	rows := layers(t)
	format := `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`
	listing, err := exec.Command("go", "list", "-f", format, "ortrun/internal/...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(line, "|")
		path, imports, indirect := fields[0], strings.Fields(fields[1]), strings.Fields(fields[2])
		if strings.HasSuffix(path, "test") {
			continue // a helper for tests
		}
		folder := folderOf(path)
		row, listed := rows[folder]
		if !listed {
			t.Errorf("%s is not in the table", folder)
		}
		for _, imported := range imports {
			if other := folderOf(imported); other != "" && rows[other] < row {
				t.Errorf("%s imports %s, which is above it", path, imported)
			}
			if strings.HasSuffix(imported, "/onnxruntime_go") && path != "ortrun/internal/session" {
				t.Errorf("%s imports the binding, which only session may do", path)
			}
		}
		if folder == "analyze" && slices.Contains(indirect, "ortrun/internal/predict") {
			t.Errorf("%s depends on predict", path)
		}
		if path == "ortrun/internal/session/kernels" && slices.Contains(indirect, "ortrun/internal/session") {
			t.Errorf("%s depends on session", path)
		}
	}
}
