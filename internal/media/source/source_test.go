package source

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

// tree makes empty files, folders ("a/") and links ("a -> b") in a new working folder.
func tree(t *testing.T, paths ...string) {
	t.Helper()
	if slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(path, " -> ") }) {
		testenv.Symlinks(t)
	}
	t.Chdir(t.TempDir())
	create(t, paths...)
}

func create(t interface{ Fatal(...any) }, paths ...string) {
	for _, path := range paths {
		path, target, isLink := strings.Cut(path, " -> ")
		err := os.MkdirAll(filepath.Dir(path), 0o777)
		if isLink {
			err = os.Symlink(target, path)
		} else if !strings.HasSuffix(path, "/") {
			err = os.WriteFile(path, nil, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// reason words a missing file in the same way on every system.
func reason(err error) string {
	if code, ok := errors.AsType[syscall.Errno](err); ok && errors.Is(code, fs.ErrNotExist) {
		return strings.Replace(err.Error(), code.Error(), "no such file or directory", 1)
	}
	return err.Error()
}

// describe gives "name=rel", or "name: error", for each item.
func describe(o Options) string {
	var lines []string
	for item := range Walk(o) {
		if item.Err != nil {
			lines = append(lines, item.Name+": "+reason(item.Err))
		} else {
			lines = append(lines, item.Name+"="+item.Rel)
		}
	}
	return filepath.ToSlash(strings.Join(lines, " | "))
}

func TestWalk(t *testing.T) {
	tree(t, "a/2.JPG", "a/1.png", "a/notes.txt", "a/.hidden.jpg", "a/._1.png", "a/.git/x.jpg", "a/sub/3.mp4", "a/out/1.png",
		"b/1.png", "b/raw.dat", "empty/", "[x].jpg")
	for args, want := range map[string]string{
		"a":               "a/1.png=1.png | a/2.JPG=2.JPG | a/sub/3.mp4=sub/3.mp4",
		"./b/":            "./b/1.png=1.png",
		"a/out":           "a/out/1.png=1.png",
		"a/sub/3.mp4 b":   "a/sub/3.mp4=a/sub/3.mp4 | b/1.png=b/1.png",
		"a/2.JPG b/1.png": "a/2.JPG=2.JPG | b/1.png=1.png",
		"a/1.png b/1.png": "a/1.png=a/1.png | b/1.png=b/1.png",
		"**/*.png":        "a/1.png=a/1.png | b/1.png=b/1.png",
		"a/*.{png,JPG}":   "a/1.png=1.png | a/2.JPG=2.JPG",
		"a/s*":            "a/sub/3.mp4=sub/3.mp4",
		"b/*":             "b/1.png=1.png",
		"b/*.dat":         "b/raw.dat=raw.dat",
		"[x].jpg":         "[x].jpg=[x].jpg",
		"-":               "-=stdin",
		"empty x.jpg":     "empty: the folder holds no image or video | x.jpg: no such file or directory",
		"z/*.gif [":       "z/*.gif: no such file, and as a glob it matches no image or video | [: no such file, and not a valid glob",

		"rtsp://me:p#s@s@camera/1": "rtsp://me:xxxxx@camera/1=stream",
	} {
		if got := describe(Options{Args: strings.Fields(args), Skip: []string{"a/out"}}); got != want {
			t.Errorf("%s:\n got %s\nwant %s", args, got, want)
		}
	}
	if n := Count(Options{Args: []string{"b", "empty"}}); n != 2 {
		t.Errorf("Count gives %d, want 2", n)
	}
}

func TestList(t *testing.T) {
	tree(t, "a b.jpg", "é/猫.jpg", " edge.jpg")
	const clean = "a b.jpg=a b.jpg | é/猫.jpg=é/猫.jpg"
	for _, c := range []struct {
		list, want string
		null       bool
	}{
		{list: "a b.jpg\né/猫.jpg", want: clean},
		{list: "\ufeff\r\n a b.jpg \t\r\n\r\n\"é/猫.jpg\"\r\n", want: clean},
		{list: "a b.jpg\ré/猫.jpg\r", want: clean},
		{list: "\xfe\xff\x00a\x00 \x00b\x00.\x00j\x00p\x00g\x00\r\x00\n", want: "a b.jpg=a b.jpg"},
		{list: " edge.jpg\n", want: " edge.jpg= edge.jpg"},
		{list: "é\n[a] b.jpg\n", want: "é: it is a folder, and a list may name only files | [a] b.jpg: no such file or directory"},
		{list: "a b.jpg\x00é/猫.jpg\x00", null: true, want: clean},
		{list: "a b.jpg\x00", want: "-: cannot read the list: it has a NUL byte; add -0 to read the output of find -print0"},
		{list: strings.Repeat("x", 1<<20), want: "-: cannot read the list: an entry is longer than 64 KiB, which is too long for a path"},
		{list: "\n", want: ""},
	} {
		if got := describe(Options{From: Stdin, Null: c.null, Stdin: strings.NewReader(c.list)}); got != c.want {
			t.Errorf("%.40q:\n got %s\nwant %s", c.list, got, c.want)
		}
	}
}

func TestEmptyListFile(t *testing.T) {
	tree(t, "list.txt")
	if got := describe(Options{From: "list.txt"}); got != "list.txt: the list is empty" {
		t.Error(got)
	}
}

// turns gives one line to each Read, and counts them.
type turns struct{ reads int }

func (r *turns) Read(p []byte) (int, error) {
	r.reads++
	return copy(p, fmt.Sprintf("%d.jpg\r\n", r.reads)), nil
}

func TestListIsNotReadAhead(t *testing.T) {
	var list turns
	next, stop := iter.Pull(Walk(Options{From: Stdin, Stdin: &list}))
	defer stop()
	for n := 1; n <= 3; n++ {
		if item, _ := next(); item.Name != fmt.Sprintf("%d.jpg", n) || list.reads != n {
			t.Fatalf("item %d is %s, after %d reads", n, item.Name, list.reads)
		}
	}
}

func TestOutputNames(t *testing.T) {
	tree(t, "a/1.jpg", "a/1.png", "a/2.JPG", "a/2.MOV", "a/2_5.png", "a/v1.2.webp")
	var got []string
	for item := range Walk(Options{Args: []string{"a"}}) {
		if item.Video {
			got = append(got, item.WithExt(".mp4"), item.FrameStem(4), item.FrameStem(5))
		} else {
			got = append(got, item.WithExt(".txt"), item.WithExt(".jpg"))
		}
	}
	want := "1.jpg.txt 1.jpg 1.png.txt 1.png.jpg 2.txt 2.jpg 2.mp4 2_4 2.MOV/5 2_5.txt 2_5.jpg v1.2.txt v1.2.jpg"
	if got := filepath.ToSlash(strings.Join(got, " ")); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// Whatever files there are, and however they are named on the command line, no
// two share an output and none leaves its folder.
func TestOutputsNeverCollide(t *testing.T) {
	top := t.TempDir()
	t.Chdir(top)
	part := func(parts ...string) *rapid.Generator[string] { return rapid.SampledFrom(parts) }
	file := rapid.Custom(func(t *rapid.T) string {
		return part("", "a/", "a/b/", "../", "../a/", "_root/").Draw(t, "folder") +
			part("1", "1_0", "1.jpg", "1.webp", "1.mp4_0", "..").Draw(t, "stem") +
			part(".jpg", ".JPG", ".Jpg", ".png", ".webp", ".mp4", ".mov", ".jp2", ".264", ".dat", "x").Draw(t, "ext")
	})
	testenv.Check(t, func(t *rapid.T) {
		dir, _ := os.MkdirTemp(top, "")
		create(t, dir+"/cwd/")
		if err := os.Chdir(dir + "/cwd"); err != nil {
			t.Fatal(err)
		}
		files := rapid.SliceOfNDistinct(file, 1, 10, rapid.ID).Draw(t, "files")
		create(t, files...)
		for _, o := range []Options{{Args: files}, {Args: []string{".."}}, {From: Stdin, Stdin: strings.NewReader(strings.Join(files, "\n"))}} {
			owners := map[string]string{}
			for item := range Walk(o) {
				outputs := []string{item.Rel + "|rel", item.WithExt(".txt"), item.WithExt(".jpg")}
				if item.Video {
					outputs = []string{item.Rel + "|rel", item.WithExt(".mp4"), item.FrameStem(0) + ".txt"}
				}
				for _, output := range outputs {
					if other, used := owners[output]; used && !SameFile(other, item.Path) || !filepath.IsLocal(output) {
						t.Fatalf("%s has the output %s, as has %q", item.Name, output, other)
					}
					owners[output] = item.Path
				}
			}
		}
	})
}

// The values are Python's, by the formula in docs/inputs.md. They must never change.
func TestShardHash(t *testing.T) {
	for name, want := range map[string]int{"a.jpg": 26, "./a.jpg": 26, "/data/猫/1.png": 981} {
		if !(Shard{want, 1000}).Has(name) {
			t.Errorf("%s is not in shard %d/1000", name, want)
		}
	}
}

func TestShardsCoverEachInputOnce(t *testing.T) {
	tree(t, "a/1.jpg", "a/2.jpg", "a/b/3.jpg", "4.jpg", "empty/")
	names := func(shard Shard) (names []string) {
		o := Options{Args: []string{"a", "*.jpg", "empty", "gone.jpg", "-"}, From: Stdin, Stdin: strings.NewReader("x\ny\nrtsp://z\n"), Shard: shard}
		for item := range Walk(o) {
			names = append(names, item.Name+"="+item.Rel)
		}
		return names
	}
	for count := 1; count <= 12; count++ {
		var got []string
		for index := range count {
			got = append(got, names(Shard{index, count})...)
		}
		slices.Sort(got)
		if want := slices.Sorted(slices.Values(names(Shard{}))); !slices.Equal(got, want) || len(got) != 10 {
			t.Errorf("%d shards give %q, want %q", count, got, want)
		}
	}
}

func TestParseShard(t *testing.T) {
	const array = "SLURM_PROCID=0 SLURM_ARRAY_TASK_"
	for _, c := range [][3]string{
		{"2/3", "", "2/3"},
		{"3/3", "", "from 0 to N-1"},
		{"-1/3", "", "from 0 to N-1"},
		{"3", "", "expected I/N"},
		{"auto", "", "none of JOB_COMPLETION_INDEX"},
		{"auto", "JOB_COMPLETION_INDEX=1 JOB_COMPLETIONS=4", "1/4"},
		{"auto/5", "JOB_COMPLETION_INDEX=1", "1/5"},
		{"auto", "JOB_COMPLETION_INDEX=1", "not the number of shards"},
		{"auto", array + "ID=4 " + array + "MIN=1 " + array + "MAX=4 " + array + "COUNT=4", "3/4"},
		{"auto", array + "ID=4 " + array + "MIN=0 " + array + "MAX=8 " + array + "COUNT=3 " + array + "STEP=4", "1/3"},
		{"auto", array + "ID=7 " + array + "MIN=0 " + array + "MAX=7 " + array + "COUNT=3", "its ids have gaps"},
		{"auto/8", array + "ID=7", "7/8"},
		{"auto", "SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3", "2/3"},
	} {
		env := map[string]string{}
		for pair := range strings.FieldsSeq(c[1]) {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		shard, err := ParseShard(c[0], func(name string) string { return env[name] })
		if err == nil && shard.String() != c[2] || err != nil && (len(c[2]) == 3 || !strings.Contains(err.Error(), c[2])) {
			t.Errorf("%s with %s: got %v, %v; want %s", c[0], c[1], shard, err, c[2])
		}
	}
}
