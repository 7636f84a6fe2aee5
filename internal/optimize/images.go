package optimize

import (
	"cmp"
	"path/filepath"
	"slices"

	"ortrun/internal/media/source"
)

// DefaultChecks is the most images that are checked when the user names none for that.
const DefaultChecks = 200

// Images are the photos that a job uses. None is in both lists.
type Images struct {
	Calibrate []source.Item // quantise, with ranges from these
	Check     []source.Item // compare the models on these
}

// SplitImages chooses at most size of the offered images for calibration, and
// checks on the rest of pool. The two lists may overlap, or be the same. At least
// half of pool is then kept for the check.
func SplitImages(offered, pool []source.Item, size int) Images {
	calibrate := spread(offered, size)
	if 2*len(without(pool, calibrate)) < len(pool) {
		// Images outside the pool cost the check nothing, if there are enough of them.
		half := min(size, len(offered)) / 2
		calibrate = spread(without(offered, pool), size)
		if len(calibrate) < max(half, 1) {
			calibrate = spread(offered, half)
		}
	}
	return Images{Calibrate: calibrate, Check: without(pool, calibrate)}
}

// LimitChecks keeps at most n of the images to check, evenly spaced.
func (i *Images) LimitChecks(n int) { i.Check = spread(i.Check, n) }

// without returns the items that are not among others, by whatever path.
func without(items, others []source.Item) []source.Item {
	place := func(item source.Item) string {
		path, _ := filepath.Abs(item.Path)
		path, _ = filepath.EvalSymlinks(path)
		return cmp.Or(path, item.Path)
	}
	taken := map[string]bool{}
	for _, item := range others {
		taken[place(item)] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item source.Item) bool { return taken[place(item)] })
}

// spread returns at most n of items, evenly spaced, so that a folder in order of
// time or subject is sampled all through.
func spread[T any](items []T, n int) []T {
	if len(items) <= n {
		return items
	}
	chosen := make([]T, n)
	for i := range chosen {
		chosen[i] = items[i*len(items)/n]
	}
	return chosen
}
