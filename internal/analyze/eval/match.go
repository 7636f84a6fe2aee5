package eval

import (
	"fmt"
	"image"

	"ortrun/internal/dataset"
	"ortrun/internal/result/mask"
)

var kindNames = [dataset.Parts]string{"boxes", "masks", "keypoints"}

// The ranges of area. Both ends belong to a range.
const (
	anySize = iota
	small
	medium
	large
	sizes
)

func inRange(area float64, size int) bool {
	bounds := [sizes][2]float64{{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}[size]
	return bounds[0] <= area && area <= bounds[1]
}

// The ten IoU thresholds, and the places of two of them.
const (
	levels = 10
	at50   = 0
	at75   = 5
)

// thresholds are as NumPy's linspace rounds them, hence the one below 0.9.
var thresholds = [levels]float64{0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.8999999999999999, 0.95}

// settings is a set of the 40 combinations of size and threshold.
type settings uint64

func setting(size, level int) settings { return 1 << (size*levels + level) }

func everyLevel(size int) settings { return (1<<levels - 1) << (size * levels) }

// outcome is all that must be kept of a prediction once its image is matched.
// In a setting where it is neither a hit nor ignored, it is a false positive.
type outcome struct {
	score        float64
	image        int32
	rank         int32 // among the predictions of its class in its image
	hit, ignored settings
}

// matcher pairs the predictions of one class in one image with its annotations.
type matcher struct {
	sigmas []float64 // of the keypoints, or nil for the usual ones
	kind   dataset.Part
	size   image.Point
	truth  []dataset.Object
	masks  []mask.Mask // of truth
	taken  []settings  // for each of truth
	nearby nearby
	near   []candidate
}

// candidate is an annotation that a prediction reaches at the lowest threshold.
type candidate struct {
	truth   int
	overlap float64
}

func (m *matcher) reset(k dataset.Part, size image.Point, truth []dataset.Object) error {
	m.kind = k
	m.size = size
	m.truth = truth
	m.masks = m.masks[:0]
	m.taken = append(m.taken[:0], make([]settings, len(truth))...)
	if k == dataset.Boxes {
		m.nearby.index(truth)
	} else { // masks and keypoints may lie outside their boxes
		m.nearby.all(len(truth))
	}
	for i := 0; k == dataset.Masks && i < len(truth); i++ {
		pixels, err := truth[i].Pixels(size)
		if err != nil {
			return fmt.Errorf("an annotation: %w", err)
		}
		m.masks = append(m.masks, pixels)
	}
	return nil
}

// match takes the next prediction, by falling score, in all settings at once.
func (m *matcher) match(found *dataset.Object) (o outcome, err error) {
	if err := m.findNear(found); err != nil {
		return o, err
	}
	o.score = found.Score
	for size := range sizes {
		for level := 0; level < levels && len(m.near) > 0; level++ {
			// Any annotation that counts goes before one that is ignored.
			if m.take(size, level, true) {
				o.hit |= setting(size, level)
			} else if m.take(size, level, false) {
				o.ignored |= setting(size, level)
			}
		}
		if !inRange(found.Area, size) {
			o.ignored |= everyLevel(size) &^ o.hit
		}
	}
	return o, nil
}

// take claims the free annotation of greatest overlap, the last of equals, among
// those that count or those that do not. A crowd is always free.
func (m *matcher) take(size, level int, counting bool) bool {
	best := candidate{-1, thresholds[level]}
	for _, c := range m.near {
		truth := &m.truth[c.truth]
		free := truth.Crowd || m.taken[c.truth]&setting(size, level) == 0
		if free && c.overlap >= best.overlap && counts(truth, m.kind, size) == counting {
			best = c
		}
	}
	if best.truth >= 0 {
		m.taken[best.truth] |= setting(size, level)
	}
	return best.truth >= 0
}

func counts(o *dataset.Object, k dataset.Part, size int) bool {
	return !ignored(o, k) && inRange(o.Area, size)
}

func (m *matcher) findNear(found *dataset.Object) (err error) {
	var pixels mask.Mask
	if m.kind == dataset.Masks && len(m.truth) > 0 {
		pixels, err = found.Pixels(m.size)
		if err != nil {
			return fmt.Errorf("a prediction: %w", err)
		}
	}
	m.near = m.near[:0]
	for _, i := range m.nearby.to(found) {
		truth, overlap := &m.truth[i], 0.0
		switch m.kind {
		case dataset.Boxes:
			overlap = boxIoU(found, truth)
		case dataset.Masks:
			shared := pixels.Overlap(m.masks[i])
			if shared > 0 {
				overlap = overlapRatio(float64(shared), float64(pixels.Area()), float64(m.masks[i].Area()), truth.Crowd)
			}
		default:
			got, want := len(found.Keypoints())/3, len(truth.Keypoints())/3
			if want > 0 && got > 0 && got != want {
				return fmt.Errorf("a prediction has %d keypoints, and an annotation has %d", got, want)
			}
			count := len(found.Keypoints()) / 3
			if len(m.sigmas) > 0 && count > 0 && count != len(m.sigmas) {
				return fmt.Errorf("a prediction has %d keypoints, and kpt_oks_sigmas has %d numbers", count, len(m.sigmas))
			}
			overlap = oks(found, truth, m.sigmas)
		}
		if overlap >= thresholds[0] {
			m.near = append(m.near, candidate{i, overlap})
		}
	}
	return nil
}
