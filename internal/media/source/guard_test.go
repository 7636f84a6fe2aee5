package source

import (
	"os"
	"strings"
	"testing"
)

func TestGuardFollowsLinks(t *testing.T) {
	tree(t, "store/1.jpg", "store/2.jpg", "store/3.jpg", "store/deep/4.jpg", "store/5.jpg",
		"in/a.jpg -> ../store/2.jpg", "in/more -> ../store/deep", "named.jpg -> store/1.jpg", "listed.jpg -> store/3.jpg")
	if err := os.WriteFile("list.txt", []byte("listed.jpg\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	guard := NewGuard(Options{Args: []string{"in", "named.jpg"}, From: "list.txt", Shard: Shard{1, 1000}}, nil)
	for _, path := range []string{"store/1.jpg", "store/2.jpg", "store/3.jpg", "store/deep/4.jpg"} {
		if !guard.Covers(path) {
			t.Errorf("%s is not guarded", path)
		}
	}
	if guard.Covers("store/5.jpg") || guard.InInputFolder("store") || !guard.InInputFolder("store/deep") {
		t.Error("the guard mistakes what the walk reaches")
	}
}

func TestCheckFolders(t *testing.T) {
	tree(t, "store/deep/1.jpg", "files/a.jpg -> ../store/deep/1.jpg", "folders/a -> ../store/deep", "plain/1.jpg", "plain/out -> ../store")
	for _, c := range []struct{ input, save, want string }{
		{"files", "store", "files/a.jpg, one of the inputs, is a link into it"},
		{"files/a.jpg", "store", "is a link into it"},
		{"folders", "store", "folders/a, one of the inputs, is a link into it"},
		{"plain", "./plain/", "it is the folder of the inputs"},
		{"plain", "plain/out", ""},
		{"files", ".", ""},
	} {
		err := NewGuard(Options{Args: []string{c.input}, Skip: []string{c.save}}, nil).CheckFolders()
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s into %s: got %v, want %q", c.input, c.save, err, c.want)
		}
	}
}

func TestCheckOutput(t *testing.T) {
	tree(t, "a.npy", "b.npy", "soft.npy -> a.npy")
	if err := os.Link("a.npy", "hard.npy"); err != nil {
		t.Fatal(err)
	}
	for output, refused := range map[string]bool{"./a.npy": true, "soft.npy": true, "hard.npy": true, "b.npy": false, "new.npy": false} {
		if err := CheckOutput(output, "a.npy", "", Stdin); (err != nil) != refused {
			t.Errorf("%s: %v", output, err)
		}
	}
}
