package crop

import (
	"image"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// Restore moves the coordinates of a record from the crop to the photo, in place.
// After a rotated crop, a box becomes the upright box that holds it, and the
// pixels of masks and maps are dropped, as they no longer lie on the photo's grid.
func (c Crop) Restore(rec *result.Record) {
	rec.Width, rec.Height = c.photo.X, c.photo.Y
	c.restoreKeypoints(rec.Keypoints)
	for i := range rec.Detections {
		c.restoreDetection(&rec.Detections[i])
	}
	if c.warped {
		rec.DropPixels()
		return
	}
	if rec.Map != nil {
		rec.Map.Rect = rec.Map.Rect.Add(c.offset())
	}
	if rec.ClassMap != nil {
		rec.ClassMap.Rect = rec.ClassMap.Rect.Add(c.offset())
	}
}

func (c Crop) offset() image.Point {
	return image.Pt(int(c.toPhoto.Origin.X), int(c.toPhoto.Origin.Y))
}

func (c Crop) restoreDetection(d *result.Detection) {
	c.restoreKeypoints(d.Keypoints)
	if d.Corners != nil {
		c.restorePoints(d.Corners[:])
		d.Box = d.Corners.Hull()
	} else {
		corners := d.Box.Corners()
		c.restorePoints(corners[:])
		d.Box = corners.Hull().Clip(c.photo)
	}
	if d.Mask == nil {
		return
	}
	c.restorePoints(d.Mask.Outline)
	if c.warped {
		d.Mask.Pixels = nil
	} else {
		d.Mask.Pixels.Shift(c.offset())
	}
}

func (c Crop) restorePoints(points []geom.Point) {
	for i, p := range points {
		points[i] = c.toPhoto.Apply(p)
	}
}

func (c Crop) restoreKeypoints(keypoints []result.Keypoint) {
	for i, k := range keypoints {
		keypoints[i].Point = c.toPhoto.Apply(k.Point)
	}
}
