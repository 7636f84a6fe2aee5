package draw

import (
	"cmp"
	"fmt"
	"image"
	"math"
	"math/bits"
	"slices"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// A tag is a detection's label, and where it goes.
type tag struct {
	text  string
	place image.Rectangle
	ink   colour
}

// tags labels the detections, and those that a second model found within them.
func (w *writer) tags(rec *result.Record) {
	if len(rec.Detections) == 0 {
		return
	}
	found, colours := slices.Clip(rec.Detections), objectColours(rec.Detections)
	for _, d := range rec.Detections {
		if d.Then != nil {
			found = append(found, d.Then.Detections...)
			colours = append(colours, objectColours(d.Then.Detections)...)
		}
	}
	if letters := readingSize(found); letters < w.letters {
		smaller := w.canvas
		smaller.letters = letters
		w = newWriter(smaller)
	}
	for _, t := range slices.Backward(w.layOut(found, colours)) {
		w.plate(t.place, float64(w.line), t.ink, 1)
		w.write(t.text, t.place.Min, t.ink.lettering())
	}
}

// readingSize returns the largest font size at which the text that was read in
// the boxes takes little more room than the boxes do, or infinity if none was read.
func readingSize(found []result.Detection) float64 {
	var heights []float64
	for _, d := range found {
		if d.Then != nil && d.Then.Text != nil && d.Corners != nil {
			box := d.Corners.Rotated()
			heights = append(heights, min(box.W, box.H))
		}
	}
	if heights == nil {
		return math.Inf(1)
	}
	slices.Sort(heights)
	return max(smallestLegible, math.Round(0.5*heights[len(heights)/2]))
}

// layOut gives the first detections the first choice of place. One that finds no
// free place loses its score, and then takes the least crowded. Where the picture
// is too small for any text, there are no tags.
func (w *writer) layOut(detections []result.Detection, colours []colour) (tags []tag) {
	taken := newOccupancy(w.Size())
	for i := range detections {
		d := &detections[i]
		anchor := w.anchor(d)
		best, least := tag{ink: colours[i]}, math.MaxInt
		for _, text := range w.wordings(d) {
			for _, place := range w.places(anchor, w.width(text), leansLeft(d, anchor)) {
				if least == 0 || !place.In(w.Bounds()) {
					continue
				}
				if covered := taken.count(place); covered < least {
					best.text, best.place = text, place
					least = covered
				}
			}
		}
		if best.text != "" && !anchor.Empty() {
			tags = append(tags, best)
			taken.add(best.place)
		}
	}
	return tags
}

// wordings returns what a tag may say, fullest first.
func (w *writer) wordings(d *result.Detection) []string {
	id := ""
	if d.TrackID != 0 {
		id = fmt.Sprintf("#%d ", d.TrackID)
	}
	name := w.name(d.Label)
	full := fmt.Sprintf("%s%s %.2f", id, name, d.Confidence)
	if answer := w.answer(d.Then); answer != "" {
		full = id + name + ": " + answer
		name = answer
		if d.Then.Text != nil { // what was read says more than the class does
			full = id + answer
		}
	}
	switch short := cmp.Or(w.fit(id, name, w.Width), strings.TrimSpace(id)); {
	case short == "":
		return nil
	case short == full, w.Width*w.Height < 128*128: // scores would hide a thumbnail
		return []string{short}
	default:
		return []string{full, short}
	}
}

// answer returns a second model's answer in words, or "" if its painting says it all.
func (w *writer) answer(then *result.Record) string {
	switch {
	case then == nil:
		return ""
	case then.Text != nil:
		return w.spell(then.Text.Text)
	case len(then.Classes) > 0:
		return fmt.Sprintf("%s %.2f", w.name(then.Classes[0]), then.Classes[0].Confidence)
	case len(then.Areas) > 0:
		largest := then.Areas[0]
		return fmt.Sprintf("%s %.0f%%", w.areaName(largest), 100*largest.Share)
	case then.Task == result.Depth, then.Task == result.Image, then.Task == result.Values:
		return then.Brief()
	}
	return ""
}

// anchor returns what a tag is set against: the box, or a rotated box's top corner.
func (w *writer) anchor(d *result.Detection) image.Rectangle {
	if d.Corners == nil {
		return w.snap(d.Box)
	}
	if box := d.Corners.Rotated(); d.Then != nil && d.Then.Text != nil && math.Abs(box.Angle) < 0.1 {
		return w.snap(d.Box) // a level line of text has its reading along it
	}
	top := slices.MinFunc(d.Corners[:], func(a, b geom.Point) int { return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X)) })
	return w.snap(geom.Centred(top.X, top.Y, 0, 0))
}

// leansLeft says whether most of a rotated box lies to the left of its anchor.
func leansLeft(d *result.Detection, anchor image.Rectangle) bool {
	return d.Corners != nil && float64(anchor.Min.X) > (d.Box.X1+d.Box.X2)/2
}

// places returns where a tag of some width touches a box, best first. Some may
// lie outside the picture.
func (w *writer) places(box image.Rectangle, width int, leftwards bool) (places []image.Rectangle) {
	above, below := box.Min.Y-w.height+w.line, box.Max.Y-w.line
	inside := func(y int) int { return max(min(y, w.Height-w.height), 0) }
	tops := []int{above, inside(box.Min.Y + w.line), below, inside(below - w.height)}
	if box.Dy() < 2*w.height { // a tag inside would hide the object
		tops[1], tops[2] = tops[2], tops[1]
	}
	lefts := []int{box.Min.X, box.Max.X - width}
	if leftwards {
		slices.Reverse(lefts)
	}
	for _, y := range tops {
		for _, x := range lefts {
			x = max(min(x, w.Width-width), 0)
			places = append(places, image.Rect(x, y, x+width, y+w.height))
		}
	}
	return places
}

// occupancy has a bit for each pixel that a tag covers. With it, finding a place
// for a tag costs the same however many are placed already.
type occupancy struct {
	rows  [][]uint64 // each is made when a tag first touches it
	words int
}

func newOccupancy(size image.Point) occupancy {
	return occupancy{rows: make([][]uint64, size.Y), words: (size.X + 63) / 64}
}

// columnBits returns the bits of one word of a row that lie within r.
func columnBits(r image.Rectangle, word int) uint64 {
	from, to := max(r.Min.X-64*word, 0), min(r.Max.X-64*word, 64)
	return math.MaxUint64 >> (64 - (to - from)) << from
}

// count returns how many pixels of r are covered. r must lie in the picture.
func (o occupancy) count(r image.Rectangle) (pixels int) {
	for _, row := range o.rows[r.Min.Y:r.Max.Y] {
		for word := r.Min.X / 64; row != nil && 64*word < r.Max.X; word++ {
			pixels += bits.OnesCount64(row[word] & columnBits(r, word))
		}
	}
	return pixels
}

func (o occupancy) add(r image.Rectangle) {
	for y := r.Min.Y; y < r.Max.Y; y++ {
		if o.rows[y] == nil {
			o.rows[y] = make([]uint64, o.words)
		}
		for word := r.Min.X / 64; 64*word < r.Max.X; word++ {
			o.rows[y][word] |= columnBits(r, word)
		}
	}
}
