package imageio

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

func TestImageLargerThanTheBudgetGoesAlone(t *testing.T) {
	small, large := encode(t, noise(8, 8), ".png"), encode(t, noise(100, 100), ".png")
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(10_000)
		first, second, third := Decoder{Budget: budget}, Decoder{Budget: budget}, Decoder{Budget: budget}
		_, err := first.Decode(t.Context(), small)
		check(t, err)

		var done atomic.Bool
		go func() {
			_, err := second.Decode(t.Context(), large)
			done.Store(err == nil)
		}()
		synctest.Wait()
		if done.Load() {
			t.Fatal("admitted beside another image")
		}
		first.Release()
		synctest.Wait()
		if !done.Load() {
			t.Fatal("not admitted alone")
		}

		ctx, cancel := context.WithCancel(t.Context())
		go func() { synctest.Wait(); cancel() }()
		if _, err := third.Decode(ctx, small); !errors.Is(err, context.Canceled) {
			t.Fatalf("error %v from a cancelled wait", err)
		}
	})
}

// synctest fails if every worker is left waiting.
func TestWorkersShareTheBudgetWithGoodAndBadFiles(t *testing.T) {
	dir := t.TempDir()
	png, jpeg := encode(t, noise(60, 60), ".png"), encode(t, noise(200, 200), ".jpg")
	files := map[string][]byte{"small": png, "large": jpeg, "cut": jpeg[:len(jpeg)/2], "long": png}
	for name, data := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), data, 0o666))
	}
	check(t, os.Truncate(filepath.Join(dir, "long"), largeFile+1))

	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(60_000)
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				d := Decoder{Budget: budget}
				defer d.Release()
				for name := range files {
					if _, err := d.ReadFile(t.Context(), filepath.Join(dir, name)); (err != nil) != (name == "cut") {
						t.Errorf("%s: error %v", name, err)
					}
				}
			})
		}
		workers.Wait()
		if budget.inUse != 0 || !budget.free.TryAcquire(budget.size) || !budget.largeFileSlot.TryAcquire(1) {
			t.Error("not everything was given back")
		}
	})
}

func TestBuffersStayWithinTheBudget(t *testing.T) {
	const size = 1000
	testenv.Check(t, func(t *rapid.T) {
		budget := NewBudget(size)
		var reservations []reservation
		var charged int64
		for _, n := range rapid.SliceOfN(rapid.IntRange(1, size), 1, 40).Draw(t, "requests") {
			for len(reservations) > 0 && (charged+int64(n) > size || rapid.Bool().Draw(t, "give back")) {
				budget.release(reservations[0])
				charged, reservations = charged-reservations[0].charged, reservations[1:]
			}
			l, err := budget.reserve(context.Background(), n, 0)
			if err != nil || len(l.pix) != n {
				t.Fatalf("%d bytes for %d, and error %v", len(l.pix), n, err)
			}
			charged, reservations = charged+l.charged, append(reservations, l)

			held := 0
			for _, l := range reservations {
				held += cap(l.pix)
			}
			for _, buffer := range budget.spare {
				held += cap(buffer)
			}
			if held > size {
				t.Fatalf("%d bytes are held", held)
			}
		}
	})
}
