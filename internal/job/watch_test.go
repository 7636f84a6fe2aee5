package job

import (
	"context"
	"iter"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/source"
)

var quickPace = pace{tick: time.Millisecond, poll: 5 * time.Millisecond, picture: 20 * time.Millisecond, patience: time.Hour}

// watchHere watches an empty folder "in". next gives "" if nothing comes for a minute.
func watchHere(t *testing.T, pace pace, warn func(string)) (w *watcher, next func() string) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("in", 0o777))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	w = newWatcher(source.Options{Args: []string{"in"}, Ignored: new(source.Ignored)}, pace, warn)
	pull, stop := iter.Pull(w.items(ctx))
	t.Cleanup(stop)
	t.Cleanup(cancel)
	return w, func() string {
		item, _ := pull()
		return strings.ReplaceAll(item.Name, `\`, "/")
	}
}

func wantNext(t *testing.T, next func() string, want string) {
	t.Helper()
	if got := next(); got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAWatcherGivesEachVersionOnce(t *testing.T) {
	_, next := watchHere(t, quickPace, func(string) {})
	write(t, "in/a.jpg", "1")
	wantNext(t, next, "in/a.jpg")
	write(t, "in/.hidden.jpg", "1")
	write(t, "in/b.jpg.part", "1")
	write(t, "in/new/deep/c.jpg", "1")
	wantNext(t, next, "in/new/deep/c.jpg")
	must(t, os.Rename("in/b.jpg.part", "in/b.jpg"))
	wantNext(t, next, "in/b.jpg")
	write(t, "in/a.jpg", "22")
	wantNext(t, next, "in/a.jpg")
}

func TestAWatcherFindsFilesOfWhichNoEventTells(t *testing.T) {
	w, next := watchHere(t, quickPace, func(string) {})
	write(t, "in/a.jpg", "1")
	wantNext(t, next, "in/a.jpg")
	must(t, w.events.Close())
	w.events = nil
	write(t, "in/b.jpg", "1")
	wantNext(t, next, "in/b.jpg")
}

func TestAWatcherWaitsForAWriterToClose(t *testing.T) {
	if runtime.GOOS != "linux" && runtime.GOOS != "windows" {
		testenv.NotApplicable(t, "this system does not tell who is writing a file")
	}
	_, next := watchHere(t, quickPace, func(string) {})
	slow, err := os.Create("in/a.jpg")
	must(t, err)
	write(t, "in/b.jpg", "1")
	wantNext(t, next, "in/b.jpg")
	must(t, slow.Close())
	wantNext(t, next, "in/a.jpg")
}

func TestAFileThatCannotBeReadGetsTimeToGrow(t *testing.T) {
	w, next := watchHere(t, quickPace, func(string) {})
	write(t, "in/a.jpg", "half")
	wantNext(t, next, "in/a.jpg")
	item := source.Item{Name: "in" + string(os.PathSeparator) + "a.jpg"}
	takeBack := func(want bool) {
		t.Helper()
		if got := w.takeBack(item); got != want {
			t.Fatalf("taken back: %v, want %v", got, want)
		}
	}
	takeBack(true)
	write(t, "in/b.jpg", "1")
	wantNext(t, next, "in/b.jpg")
	write(t, "in/a.jpg", "more, but not all")
	wantNext(t, next, "in/a.jpg")
	takeBack(true)

	w.patience = quickPace.picture
	wantNext(t, next, "in/a.jpg")
	w.patience = time.Hour
	takeBack(false)
}

func TestAnAnimationOrATIFFThatIsCutOffGetsTimeToGrow(t *testing.T) {
	for _, name := range []string{"moving.gif", "moving.png", "moving.webp", "pages.tif"} {
		whole, err := os.ReadFile(testenv.Root("internal", "media", "imageio", "testdata", "pillow", name))
		must(t, err)
		t.Run(name, func(t *testing.T) {
			_, next := watchHere(t, quickPace, func(string) {})
			write(t, "in/"+name, string(whole[:len(whole)*7/8]))
			write(t, "in/z.jpg", "1")
			wantNext(t, next, "in/z.jpg")
			write(t, "in/"+name, string(whole))
			wantNext(t, next, "in/"+name)
		})
	}
}

func TestAWatcherOutlastsItsFolder(t *testing.T) {
	var warnings []string
	_, next := watchHere(t, quickPace, func(message string) {
		warnings = append(warnings, message)
		must(t, os.Rename("away", "in"))
	})
	write(t, "in/a.jpg", "1")
	wantNext(t, next, "in/a.jpg")
	must(t, os.Rename("in", "away"))
	write(t, "away/b.jpg", "1")
	wantNext(t, next, "in/b.jpg")
	if len(warnings) != 1 {
		t.Errorf("got the warnings %q, want one", warnings)
	}
}
