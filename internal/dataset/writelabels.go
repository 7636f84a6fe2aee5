package dataset

import (
	"fmt"
	"image"
	"strconv"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// YOLOText gives a record in YOLO's label format. Its readers drop a whole image
// for one row that is out of range or has too few numbers, so no row is either.
func YOLOText(rec *result.Record, keypointDims int) (b []byte) {
	for _, label := range rec.Classes {
		b = fmt.Appendf(b, "%.2f %s\n", label.Confidence, text.Printable(label.Name))
	}
	size := rec.Size()
	add := func(points ...geom.Point) {
		for _, p := range points {
			b = fmt.Appendf(b, " %.6g %.6g", p.X/float64(size.X), p.Y/float64(size.Y))
		}
	}
	for _, d := range rec.Detections {
		b = strconv.AppendInt(b, int64(d.Class), 10)
		box := d.Box.Clip(size)
		switch {
		case d.Corners != nil:
			add(loadable(*d.Corners, size)...)
		case d.Mask != nil && len(d.Mask.Outline) >= 3:
			add(d.Mask.Outline...)
		case d.Mask != nil:
			add([]geom.Point{{X: box.X1, Y: box.Y1}, {X: box.X2, Y: box.Y1}, {X: box.X2, Y: box.Y2}, {X: box.X1, Y: box.Y2}}...)
		default:
			add(box.Centre(), geom.Point{X: box.Width(), Y: box.Height()})
		}
		for _, k := range d.Keypoints {
			add(k.Clip(size))
			if keypointDims != 2 {
				b = fmt.Appendf(b, " %.6g", k.Visible)
			}
		}
		b = append(b, '\n')
	}
	return b
}

// loadable keeps a rotated box a rectangle, though corners stick out of the
// picture, as long as what readers check is in range: its hull's centre and size.
func loadable(q geom.Quad, size image.Point) []geom.Point {
	hull := q.Hull()
	centre := hull.Centre()
	if centre != centre.Clip(size) || hull.Width() > float64(size.X) || hull.Height() > float64(size.Y) {
		for i := range q {
			q[i] = q[i].Clip(size)
		}
	}
	return q[:]
}
