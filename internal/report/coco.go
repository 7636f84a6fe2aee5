package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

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

func newCOCO(opts Options) encoder {
	category := newCategories(opts)
	separator := "\n"
	var ids imageIDs
	return encoder{head: "[", tail: "\n]\n", record: func(b *bytes.Buffer, rec *result.Record) error {
		if ids.isFirstClash(rec) {
			opts.warn("%s gets the image_id %v, which an earlier image has too, so COCO tools will take them for one image; "+
				"file_name tells them apart, and further clashes are not reported", rec.Name(), imageID(rec))
		}
		for _, d := range rec.Detections {
			categoryID, ok := category(d.Label)
			if !ok {
				continue
			}
			entry := cocoResult{
				ImageID: imageID(rec), FileName: result.EscapeSource(rec.Source), CategoryID: categoryID,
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

// newCategories returns the function that gives a label's category_id.
func newCategories(opts Options) func(result.Label) (id int, ok bool) {
	if opts.Category == nil {
		usual := labels.Categories(opts.Model.Names)
		return func(label result.Label) (int, bool) { return usual(label.Class), true }
	}
	missing := map[int]bool{}
	return func(label result.Label) (int, bool) {
		id, ok := opts.Category(label.Class)
		if !ok && !missing[label.Class] {
			missing[label.Class] = true
			opts.warn("the annotations have no category for the class %q, so its detections are left out", label.Name)
		}
		return id, ok
	}
}

// imageID is the file's stem, as a number where it is one.
func imageID(rec *result.Record) any {
	name := result.EscapeSource(filepath.Base(rec.Source))
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	if rec.Frame != nil {
		return stem + "_" + strconv.Itoa(rec.Frame.Index)
	}
	if id, err := strconv.ParseUint(stem, 10, 64); err == nil {
		return id
	}
	return stem
}

// imageIDs notices when two images get one image_id. It keeps hashes and not
// names, as a job may have millions of images.
type imageIDs struct {
	sources map[uint64]uint64 // by image_id
	clashed bool
}

func (ids *imageIDs) isFirstClash(rec *result.Record) bool {
	if ids.clashed || rec.Error != "" {
		return false
	}
	if ids.sources == nil {
		ids.sources = map[uint64]uint64{}
	}
	id, source := xxhash.Sum64String(fmt.Sprint(imageID(rec))), xxhash.Sum64String(rec.Source)
	earlier, seen := ids.sources[id]
	ids.sources[id] = source
	if seen && earlier != source {
		*ids = imageIDs{clashed: true}
	}
	return ids.clashed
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
