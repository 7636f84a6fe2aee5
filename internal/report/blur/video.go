package blur

import (
	"slices"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// maxHeldBytes bounds the frames that wait. It is reached only above 2560x1440.
const maxHeldBytes = 256 << 20

// A Video holds back a video's frames for long enough to cover an object from before it is
// first seen: it may be recognisable a few frames earlier than the model finds it.
type Video struct {
	// Write gets each frame in turn, with all that is to be hidden in it. It may change the picture.
	Write func(img *imageio.Image, at result.Frame, cover []result.Detection) error

	forward Memory
	waiting []frame
}

type frame struct {
	img     *imageio.Image
	at      result.Frame
	targets []result.Detection // those that were found in it
	cover   []result.Detection // those, and the places of objects that were lost before it
}

// Add takes a copy of the next frame, and writes any that has waited long enough.
func (v *Video) Add(img *imageio.Image, rec *result.Record) error {
	targets := Targets(rec)
	v.waiting = append(v.waiting, frame{img.Clone(), *rec.Frame, targets, v.forward.Cover(targets)})
	if len(v.waiting) > HoldFrames || len(v.waiting)*len(img.Pix) > maxHeldBytes {
		return v.writeOldest()
	}
	return nil
}

// Flush writes the frames that are still waiting.
func (v *Video) Flush() error {
	for len(v.waiting) > 0 {
		if err := v.writeOldest(); err != nil {
			return err
		}
	}
	return nil
}

// writeOldest plays the waiting frames backwards, where an object that is yet to be seen is one that was lost.
func (v *Video) writeOldest() error {
	var backward Memory
	var early []result.Detection
	for _, f := range slices.Backward(v.waiting) {
		early = backward.Cover(f.targets)[len(f.targets):]
	}
	oldest := v.waiting[0]
	v.waiting = slices.Delete(v.waiting, 0, 1)
	return v.Write(oldest.img, oldest.at, append(oldest.cover, early...))
}
