package report

import (
	"bytes"
	"encoding/json"
	"image"
	"strings"

	"ortrun/internal/model/labels"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
)

// cocoResult is an entry of COCO's results format. FileName tells apart images
// that share a stem.
type cocoResult struct {
	ImageID      any        `json:"image_id"`
	FileName     string     `json:"file_name"`
	CategoryID   int        `json:"category_id"`
	BBox         []float64  `json:"bbox"`
	Score        float64    `json:"score"`
	TrackID      int        `json:"track_id,omitzero"`
	Poly         []float64  `json:"poly,omitzero"`
	Segmentation *runLength `json:"segmentation,omitzero"`
	Keypoints    []float64  `json:"keypoints,omitzero"`
}

type runLength struct {
	Size   [2]int `json:"size"` // height, width
	Counts string `json:"counts"`
}

func newCOCO(opts Options) Encoder {
	var ids cocoIDs = &usualIDs{categories: labels.Categories(opts.Model.Names), sources: map[uint64]uint64{}}
	if opts.COCOIDs != nil {
		ids = opts.COCOIDs
	}
	warn := warnOnce(opts.Warn)
	separator := "\n"
	return Encoder{Head: "[", tail: func() string { return "\n]\n" }, Record: func(b *bytes.Buffer, rec *result.Record) error {
		if rec.Error != "" {
			return nil
		}
		imageID, err := ids.image(rec, warn)
		if imageID == nil {
			return err
		}
		for _, d := range rec.Detections {
			categoryID, ok := ids.category(d.Label, warn)
			if !ok {
				continue
			}
			entry := cocoResult{
				ImageID: imageID, FileName: result.EscapeSource(rec.Source), CategoryID: categoryID,
				BBox:  pixels(d.Box.X1, d.Box.Y1, d.Box.Width(), d.Box.Height()),
				Score: result.RoundScore(d.Confidence), TrackID: d.TrackID, Keypoints: triples(d.Keypoints),
			}
			if d.Corners != nil {
				entry.Poly = flatten(d.Corners[:])
			}
			if d.Mask != nil && d.Mask.Pixels != nil {
				entry.Segmentation = &runLength{[2]int{rec.Height, rec.Width}, compress(runs(d.Mask.Pixels, rec.Size()))}
			}
			line, err := json.Marshal(entry)
			if err != nil {
				return err
			}
			b.WriteString(separator)
			writeJSON(b, line)
			separator = ",\n"
		}
		return nil
	}}
}

// runs gives the lengths of the alternate runs of background and object, down
// each column of the whole picture in turn.
func runs(pixels mask.Spans, size image.Point) []int {
	var lengths []int
	done := 0
	for _, edge := range pixels.ColumnEdges(size) {
		lengths = append(lengths, edge-done)
		done = edge
	}
	if rest := size.X*size.Y - done; rest > 0 {
		lengths = append(lengths, rest)
	}
	return lengths
}

// compress spells run lengths as the COCO API does: from the fourth on, as the
// difference from the last run of the same kind; each signed, five bits to a
// character, low bits first, with a sixth bit for "more follows".
func compress(lengths []int) string {
	var b strings.Builder
	for i, v := range lengths {
		if i > 2 {
			v -= lengths[i-2]
		}
		for ; v < -16 || v > 15; v >>= 5 {
			b.WriteByte('0' + byte(v&31|32))
		}
		b.WriteByte('0' + byte(v&31))
	}
	return b.String()
}

// pixels rounds coordinates in place.
func pixels(coordinates ...float64) []float64 {
	for i, v := range coordinates {
		coordinates[i] = result.RoundPixels(v)
	}
	return coordinates
}

// flatten gives x, y, x, y, ...
func flatten(points []geom.Point) (flat []float64) {
	for _, p := range points {
		flat = append(flat, p.X, p.Y)
	}
	return pixels(flat...)
}

// triples gives x, y, visible, x, y, visible, ...
func triples(keypoints []result.Keypoint) (flat []float64) {
	for _, k := range keypoints {
		flat = append(flat, result.RoundPixels(k.X), result.RoundPixels(k.Y), result.RoundScore(k.Visible))
	}
	return flat
}
