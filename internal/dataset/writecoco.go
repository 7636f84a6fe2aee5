package dataset

import (
	"io"
	"math"
	"path"
	"strconv"
	"strings"

	"ortrun/internal/model/labels"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

type cocoImage struct {
	ID     int    `json:"id"`
	File   string `json:"file_name"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
}

type cocoCategory struct {
	ID            int      `json:"id"`
	Name          string   `json:"name"`
	Supercategory string   `json:"supercategory"`
	Keypoints     []string `json:"keypoints,omitzero"`
	Skeleton      [][2]int `json:"skeleton,omitzero"`
}

type cocoAnnotation struct {
	ID           int         `json:"id"`
	Image        int         `json:"image_id"`
	Category     int         `json:"category_id"`
	Box          []float64   `json:"bbox"`
	Area         float64     `json:"area"`
	Crowd        int         `json:"iscrowd"`
	Segmentation [][]float64 `json:"segmentation"`
	Keypoints    []float64   `json:"keypoints,omitzero"`
	Labelled     *int        `json:"num_keypoints,omitzero"`
	Score        float64     `json:"score"`
	TrackID      int         `json:"track_id,omitzero"`
}

// WriteCOCO writes the draft as a COCO instances file. The categories have the ids
// that 'infer --format coco' gives them.
func (d *Draft) WriteCOCO(w io.Writer) error {
	out := jsonLines{w: w}
	category, imageIDs := labels.Categories(d.Names), d.imageIDs()

	// Some versions of pycocotools fail on a file that has no "info".
	out.open(`{"info":{"description":"Model-labelled by ortrun"},"licenses":[],` + "\n" + `"categories":[`)
	for class, name := range d.Names {
		if name != "" {
			out.add(d.cocoCategory(category(class), name))
		}
	}
	out.open("\n],\n" + `"images":[`)
	for i, p := range d.Images {
		out.add(cocoImage{imageIDs[i], p.File, p.Width, p.Height})
	}
	out.open("\n],\n" + `"annotations":[`)
	id := 0
	for i, p := range d.Images {
		for _, found := range p.Detections {
			id++ // from 1, because pycocotools mistakes the id 0 for no match
			a := newCOCOAnnotation(&found)
			a.ID, a.Image, a.Category = id, imageIDs[i], category(found.Class)
			out.add(a)
		}
	}
	out.write("\n]}\n")
	return out.err
}

// imageIDs takes the ids from the files' names where each is a different number,
// as in COCO itself and in 'infer --format coco'. Otherwise it counts from 1.
func (d *Draft) imageIDs() []int {
	const largest = 1 << 53 // JavaScript rounds larger numbers
	ids, taken := make([]int, len(d.Images)), map[uint64]bool{}
	for i, p := range d.Images {
		name := path.Base(p.File)
		id, err := strconv.ParseUint(strings.TrimSuffix(name, path.Ext(name)), 10, 64)
		if err != nil || id > largest || taken[id] {
			for i := range ids {
				ids[i] = i + 1
			}
			break
		}
		ids[i], taken[id] = int(id), true
	}
	return ids
}

func (d *Draft) cocoCategory(id int, name string) cocoCategory {
	c := cocoCategory{ID: id, Name: name, Keypoints: d.keypointNames()}
	if d.hasBodies() {
		c.Skeleton = bodySkeleton
	} else if d.Keypoints > 0 {
		c.Skeleton = [][2]int{}
	}
	return c
}

func newCOCOAnnotation(d *result.Detection) cocoAnnotation {
	round := result.RoundPixels
	a := cocoAnnotation{
		Box:          []float64{round(d.Box.X1), round(d.Box.Y1), round(d.Box.Width()), round(d.Box.Height())},
		Area:         round(d.Box.Area()),
		Segmentation: [][]float64{},
		Score:        result.RoundScore(d.Confidence),
		TrackID:      d.TrackID,
	}
	polygon := polygonOf(d)
	if polygon != nil {
		var flat []float64
		for _, p := range polygon {
			flat = append(flat, round(p.X), round(p.Y))
		}
		a.Segmentation = [][]float64{flat}
		a.Area = round(math.Abs(geom.SignedArea(polygon)))
	}
	for _, k := range d.Keypoints {
		a.Keypoints = append(a.Keypoints, round(k.X), round(k.Y), k.Visible)
	}
	if a.Keypoints != nil {
		a.Labelled = new(Visible(a.Keypoints))
	}
	return a
}
