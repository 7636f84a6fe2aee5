package source

import (
	"testing"
)

func TestIgnoredFilesAreCounted(t *testing.T) {
	tree(t, "a/1.jpg", "a/1.txt", "a/1.xmp", "a/2.CR3", "a/b/3.cr3", "a/4.psd", "a/IMG", "a/.DS_Store", "a/out/5.raw")
	for arg, want := range map[string]string{
		"a":       "skipped 4 files whose extension is not that of an image or video: 2 .cr3, 1 with no extension, 1 .psd",
		"a/[14]*": "skipped 1 file whose extension is not that of an image or video: 1 .psd",
		"a/*.jpg": "",
	} {
		o := Options{Args: []string{arg}, Skip: []string{"a/out"}, Ignored: new(Ignored)}
		Count(o)
		describe(o)
		if got := o.Ignored.Warning(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", arg, got, want)
		}
	}
}
