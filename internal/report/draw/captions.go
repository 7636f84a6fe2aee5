package draw

import (
	"cmp"
	"fmt"
	"image"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// This file has the captions that belong to a whole picture.

// entry is one line of a panel.
type entry struct {
	figure, name string
	bar          float64 // the share of the panel's width that lies on colour
	colour       colour
}

// panel lists entries in the picture's top left corner. It takes at most half the
// height, once the first is shown.
func (w *writer) panel(entries []entry) {
	margin := w.padding
	if w.Height < w.height+margin {
		return
	}
	var lines []string
	width, room := 0, w.Width-2*margin
	for _, e := range entries[:min(len(entries), max(w.Height/2/w.height, 1))] {
		line := cmp.Or(w.fit(e.figure, e.name, room), w.fit("", e.name, room))
		if line == "" {
			break
		}
		lines = append(lines, line)
		width = max(width, w.width(line))
	}
	radius := float64(w.line)
	w.plate(image.Rect(0, 0, width, len(lines)*w.height).Add(image.Pt(margin, margin)), radius, black, 0.8)
	for i, line := range lines {
		e, at := entries[i], image.Pt(margin, margin+i*w.height)
		_, bar := span(0, e.bar*float64(width)-1, width)
		w.plate(image.Rect(0, 0, bar, w.height).Add(at), radius, e.colour, 0.9)
		ink := white
		if bar == width {
			ink = e.colour.lettering()
		}
		w.write(line, at, ink)
	}
}

// ranking lists the top classes, each over a bar as long as its confidence.
func (w *writer) ranking(rec *result.Record) {
	const most = 5
	var entries []entry
	for _, l := range rec.Classes[:min(len(rec.Classes), most)] {
		entries = append(entries, entry{fmt.Sprintf("%.2f  ", l.Confidence), w.name(l), l.Confidence, palette[0]})
	}
	w.panel(entries)
}

// areas is the legend of a class map. It leaves out the specks.
func (w *writer) areas(rec *result.Record) {
	const smallest = 0.005
	var entries []entry
	for i, a := range rec.Areas {
		if a.Share < smallest && i > 0 {
			break
		}
		e := entry{figure: fmt.Sprintf("%.0f%%  ", 100*a.Share), name: w.areaName(a)}
		if !isBackground(a) {
			e.bar, e.colour = 1, classColour(a.Class)
		}
		entries = append(entries, e)
	}
	w.panel(entries)
}

func (w *writer) areaName(a result.Area) string {
	return w.name(result.Label{Name: a.Name, Class: a.Class})
}

// withReading returns the photo with the text that was read in a strip below it. A
// picture of one line has no room for a caption that would not hide the line.
func withReading(photo *imageio.Image, rec *result.Record) *imageio.Image {
	return withStrip(photo, fmt.Sprintf("%.2f  ", rec.Text.Confidence), rec.Text.Text)
}

func withValues(photo *imageio.Image, rec *result.Record) *imageio.Image {
	return withStrip(photo, "", rec.Brief())
}

// withStrip returns a copy of the photo with a line below it. The text is shortened to fit, and the prefix is not.
func withStrip(photo *imageio.Image, prefix, text string) *imageio.Image {
	c := newCanvas(photo)
	c.letters = max(c.letters, float64(min(photo.Height/2, photo.Width/12, 32)))
	w := newWriter(c)
	w.Image = imageio.New(photo.Width, photo.Height+w.height)
	for y := range photo.Height {
		copy(w.Row(y), photo.Row(y))
	}
	strip := image.Rect(0, photo.Height, w.Width, w.Height)
	w.plate(strip, 0, black, 1)
	w.write(w.fit(prefix, w.spell(text), w.Width), strip.Min, white)
	return w.Image
}

// depthScale shows which colours stand for the map's least and greatest value.
func (w *writer) depthScale(rec *result.Record) {
	low, high := fmt.Sprintf("%.3g", rec.Map.Min), fmt.Sprintf("%.3g", rec.Map.Max)
	length := 6 * w.height
	place := image.Rect(0, 0, w.width(low)+length+w.width(high), w.height).Add(image.Pt(w.padding, w.Height-w.height-w.padding))
	if !place.In(w.Bounds()) {
		return
	}
	w.plate(place, float64(w.line), black, 0.8)
	w.write(low, place.Min, white)
	start := place.Min.Add(image.Pt(w.width(low), 0))
	for x := range length {
		w.plate(image.Rect(x, w.height/4, x+1, w.height-w.height/4).Add(start), 0, heat()[x*255/(length-1)], 1)
	}
	w.write(high, start.Add(image.Pt(length, 0)), white)
}
