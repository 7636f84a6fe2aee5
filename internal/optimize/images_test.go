package optimize

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/source"
)

func TestNoImageBothCalibratesAndChecks(t *testing.T) {
	images := func(t *rapid.T, label string) (items []source.Item) {
		for _, n := range rapid.SliceOfDistinct(rapid.IntRange(0, 30), rapid.ID).Draw(t, label) {
			items = append(items, source.Item{Path: strconv.Itoa(n) + ".jpg"})
		}
		return items
	}
	testenv.Check(t, func(t *rapid.T) {
		offered, pool := images(t, "offered"), images(t, "pool")
		size := rapid.IntRange(1, 40).Draw(t, "size")
		got := SplitImages(offered, pool, size)
		if len(got.Calibrate) > size || 2*len(got.Check) < len(pool) {
			t.Fatalf("%d images calibrate, and %d of %d check", len(got.Calibrate), len(got.Check), len(pool))
		}
		for _, item := range pool {
			same := func(other source.Item) bool { return other.Path == item.Path }
			if slices.ContainsFunc(got.Calibrate, same) == slices.ContainsFunc(got.Check, same) {
				t.Fatalf("%s is in both lists, or in neither", item.Path)
			}
		}
	})
}
