//go:build unix

package source

import (
	"os"
	"strings"
	"testing"
)

// Windows forbids these names, and resolves .. before it follows a link.

func TestWalkFollowsLinks(t *testing.T) {
	tree(t, "a/1.png", "a/sub/loop -> ..", "b/1.png", "c/gone.jpg -> nowhere", "c/gone.txt -> nowhere", "c/linked -> ../b")
	for arg, want := range map[string]string{
		"a":             "a/1.png=1.png",
		"c":             "c/gone.jpg: a link to nowhere, which does not exist | c/linked/1.png=linked/1.png",
		"c/linked/../b": "c/linked/../b/1.png=1.png",
		"**/*.png":      "a/1.png=a/1.png | b/1.png=b/1.png | c/linked/1.png=c/linked/1.png",
	} {
		if got := describe(Options{Args: []string{arg}}); got != want {
			t.Errorf("%s:\n got %s\nwant %s", arg, got, want)
		}
	}
}

func TestAListedNameMayHaveANewline(t *testing.T) {
	tree(t, "two\nlines.jpg")
	got := describe(Options{From: Stdin, Null: true, Stdin: strings.NewReader("two\nlines.jpg\x00")})
	if got != "two\nlines.jpg=two\nlines.jpg" {
		t.Errorf("got %q", got)
	}
}

func TestNoFolderIsDroppedInSilence(t *testing.T) {
	tree(t, "a/1.jpg", "a/2024.05 -> /nowhere/disk", "a/labels.txt -> nowhere", "a/loop -> loop", "a/vanishes/2.jpg", "a/z.jpg")
	var got []string
	for item := range Walk(Options{Args: []string{"a"}}) {
		if err := os.RemoveAll("a/vanishes"); err != nil {
			t.Fatal(err)
		}
		if item.Err != nil {
			got = append(got, item.Name+": "+item.Err.Error())
		}
	}
	want := "a/2024.05: a link to /nowhere/disk, which does not exist | a/loop: too many levels of symbolic links | a/vanishes: no such file or directory"
	if got := strings.Join(got, " | "); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
