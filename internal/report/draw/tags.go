package draw

import (
	"cmp"
	"fmt"
	"image"
	"math"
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

func (w *writer) tags(detections []result.Detection) {
	for _, t := range slices.Backward(w.layOut(detections)) {
		w.plate(t.place, float64(w.line), t.ink, 1)
		w.write(t.text, t.place.Min, t.ink.lettering())
	}
}

// layOut gives the most confident detections first choice of place. One that
// finds no free place loses its score, and then takes the least crowded. Where
// the picture is too small for any text, there are no tags.
func (w *writer) layOut(detections []result.Detection) (tags []tag) {
	for i := range detections {
		d := &detections[i]
		anchor := w.anchor(d)
		best, least := tag{ink: classColour(d.Class)}, math.MaxInt
		for _, text := range w.wordings(d) {
			for _, place := range w.places(anchor, w.width(text)) {
				if least == 0 {
					break
				}
				if covered := overlap(place, tags); covered < least && place.In(w.Bounds()) {
					best.text, best.place, least = text, place, covered
				}
			}
		}
		if best.text != "" && !anchor.Empty() {
			tags = append(tags, best)
		}
	}
	return tags
}

// wordings returns what a tag may say, fullest first.
func (w *writer) wordings(d *result.Detection) []string {
	id, name := "", w.name(d.Label)
	if d.TrackID != 0 {
		id = fmt.Sprintf("#%d ", d.TrackID)
	}
	full := fmt.Sprintf("%s%s %.2f", id, name, d.Confidence)
	switch short := cmp.Or(w.fit(id, name, "", w.Width), strings.TrimSpace(id)); {
	case short == "":
		return nil
	case w.Width*w.Height < 128*128: // scores would hide a thumbnail
		return []string{short}
	default:
		return []string{full, short}
	}
}

// anchor returns what a tag is set against: the box, or a rotated box's top corner.
func (w *writer) anchor(d *result.Detection) image.Rectangle {
	if d.Corners == nil {
		return w.snap(d.Box)
	}
	top := slices.MinFunc(d.Corners[:], func(a, b geom.Point) int { return cmp.Or(cmp.Compare(a.Y, b.Y), cmp.Compare(a.X, b.X)) })
	return w.snap(geom.Centred(top.X, top.Y, 0, 0))
}

// places returns where a tag of some width touches a box, best first. Some may
// lie outside the picture.
func (w *writer) places(box image.Rectangle, width int) (places []image.Rectangle) {
	above, below := box.Min.Y-w.height+w.line, box.Max.Y-w.line
	inside := func(y int) int { return max(min(y, w.Height-w.height), 0) }
	tops := []int{above, inside(box.Min.Y + w.line), below, inside(below - w.height)}
	if box.Dy() < 2*w.height { // a tag inside would hide the object
		tops[1], tops[2] = tops[2], tops[1]
	}
	for _, y := range tops {
		for _, x := range []int{box.Min.X, box.Max.X - width} {
			x = max(min(x, w.Width-width), 0)
			places = append(places, image.Rect(x, y, x+width, y+w.height))
		}
	}
	return places
}

// overlap returns the area of tags that place would cover.
func overlap(place image.Rectangle, tags []tag) (area int) {
	for _, t := range tags {
		shared := place.Intersect(t.place)
		area += shared.Dx() * shared.Dy()
	}
	return area
}

// ranking lists the top classes in the picture's corner, each over a bar as long
// as its confidence. It takes at most half the height, once the first is shown.
func (w *writer) ranking(classes []result.Label) {
	const most = 5
	margin := w.padding
	if w.Height < w.height+margin {
		return
	}
	classes = classes[:min(len(classes), most, max(w.Height/2/w.height, 1))]
	var lines []string
	width, room := 0, w.Width-2*margin
	for _, l := range classes {
		name := w.name(l)
		line := cmp.Or(w.fit(fmt.Sprintf("%.2f  ", l.Confidence), name, "", room), w.fit("", name, "", room))
		if line == "" {
			break
		}
		lines, width = append(lines, line), max(width, w.width(line))
	}
	radius := float64(w.line)
	w.plate(image.Rect(0, 0, width, len(lines)*w.height).Add(image.Pt(margin, margin)), radius, black, 0.8)
	for i, line := range lines {
		at := image.Pt(margin, margin+i*w.height)
		_, bar := span(0, classes[i].Confidence*float64(width)-1, width)
		w.plate(image.Rect(0, 0, bar, w.height).Add(at), radius, palette[0], 0.9)
		w.write(line, at, white)
	}
}
