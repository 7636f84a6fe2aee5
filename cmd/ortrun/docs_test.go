package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^```.*?^```")
	markdownLink = regexp.MustCompile(`\]\(([^):\s]+)\)`) // with no colon, so not a URL
	heading      = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor  = regexp.MustCompile(`[^\p{L}\p{N} _-]`)
)

// prose returns a page of the manual without its code blocks.
func prose(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return codeBlock.ReplaceAllString(string(page), "")
}

// anchor returns the name that GitHub gives to a heading.
func anchor(title string) string {
	return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
}

func anchors(t *testing.T, path string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, path), -1) {
		names = append(names, anchor(match[1]))
	}
	return names
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(testenv.Root("docs", "*.md")) // the pattern is well formed
	readme := testenv.Root("README.md")
	for _, page := range pages {
		if !strings.Contains(prose(t, readme), "docs/"+filepath.Base(page)) {
			t.Errorf("the README does not link to %s", page)
		}
	}
	for _, page := range append(pages, readme, testenv.Root("CONTRIBUTING.md")) {
		for _, link := range markdownLink.FindAllStringSubmatch(prose(t, page), -1) {
			file, section, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if section != "" && !slices.Contains(anchors(t, target), section) {
				t.Errorf("%s: the link %s matches no heading", page, link[1])
			}
		}
	}
}
