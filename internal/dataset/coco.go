package dataset

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/result/mask"
)

// COCOObject is an element of COCO's annotations or of its results.
type COCOObject struct {
	ID           *ImageID       `json:"id"`
	Image        *ImageID       `json:"image_id"`
	Category     *whole         `json:"category_id"`
	Box          numbers        `json:"bbox"`
	Area         *number        `json:"area"`
	Score        *number        `json:"score"`
	Crowd        whole          `json:"iscrowd"`
	Segmentation jsontext.Value `json:"segmentation"`
	Keypoints    numbers        `json:"keypoints"`
	Labelled     *whole         `json:"num_keypoints"`
	File         string         `json:"file_name"` // this and Corners are in the results of ortrun and Ultralytics
	Corners      numbers        `json:"poly"`
}

// Object converts what annotations and results have in common. Without a box,
// the mask or else the keypoints give one, and the area too.
func (c *COCOObject) Object(size image.Point) (o Object, err error) {
	if len(c.Keypoints)%3 != 0 {
		return o, fmt.Errorf(`"keypoints" has %d numbers, expected x, y and visibility for each`, len(c.Keypoints))
	}
	if !bytes.ContainsAny(c.Segmentation, "0123456789") { // tools write null, [], [[]] or {} for a plain box
		c.Segmentation = nil
	}
	if c.Segmentation != nil || len(c.Keypoints) > 0 || c.Corners != nil {
		o.Shape = &Shape{segmentation: c.Segmentation, Polygon: c.Corners, Keypoints: c.Keypoints, Labelled: Visible(c.Keypoints)}
	}
	switch {
	case len(c.Box) == 4:
		o.Box = Rect{c.Box[0], c.Box[1], c.Box[2], c.Box[3]}
	case len(c.Box) > 0 || o.Shape == nil:
		return o, fmt.Errorf(`"bbox" has %d numbers, expected left, top, width and height`, len(c.Box))
	case o.Has(Masks):
		pixels, err := o.Pixels(size)
		b := pixels.Bounds(size.Y)
		o.Box, o.Area = Rect{float64(b.Min.X), float64(b.Min.Y), float64(b.Dx()), float64(b.Dy())}, float64(pixels.Area())
		return o, err
	default:
		o.Box = extent(c.Keypoints, 3)
	}
	o.Area = o.Box.Area()
	return o, nil
}

func decodeSegmentation(value jsontext.Value, size image.Point) (mask.Mask, error) {
	if value.Kind() == '[' {
		var lists []numbers
		if err := jsonread.Unmarshal(value, &lists); err != nil {
			return nil, fmt.Errorf(`"segmentation" is not a list of polygons: %w`, err)
		}
		polygons := make([][]float64, len(lists))
		for i, list := range lists {
			polygons[i] = list
		}
		return mask.FromPolygons(polygons, size), nil
	}
	var rle struct {
		Size   [2]whole       `json:"size"`
		Counts jsontext.Value `json:"counts"`
	}
	var compressed string
	var counts numbers
	switch {
	case json.Unmarshal(value, &rle) != nil:
	case rle.Size != [2]whole{whole(size.Y), whole(size.X)}:
		return nil, fmt.Errorf("the mask is %dx%d, and its image is %dx%d", rle.Size[1], rle.Size[0], size.X, size.Y)
	case json.Unmarshal(rle.Counts, &compressed) == nil:
		return mask.FromString(compressed, size)
	case json.Unmarshal(rle.Counts, &counts) == nil:
		lengths := make([]int, len(counts))
		for i, count := range counts {
			lengths[i] = int(count)
		}
		return mask.FromCounts(lengths, size)
	}
	return nil, errors.New(`expected "segmentation" to be polygons, or an RLE with "size" and "counts"`)
}

type cocoFile struct {
	Images []struct {
		ID     *ImageID `json:"id"`
		File   string   `json:"file_name"`
		URL    string   `json:"coco_url"` // LVIS has no other name
		Width  whole    `json:"width"`
		Height whole    `json:"height"`
	} `json:"images"`
	Categories []struct {
		ID   *whole `json:"id"`
		Name word   `json:"name"`
	} `json:"categories"`
	Annotations []COCOObject `json:"annotations"`
}

func readCOCO(name string) (*Dataset, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	d, err := ReadCOCO(text.NewReader(file))
	if err != nil {
		return nil, err
	}
	d.file = name
	return d, nil
}

// ReadCOCO reads COCO's annotations. It does not look for the images.
func ReadCOCO(r io.Reader) (*Dataset, error) {
	var f cocoFile
	decoder := jsonread.NewDecoder(jsonread.NonFiniteAsNull(r))
	const advice = "--annotations takes a COCO instances file, a YOLO data.yaml, or the folder of a dataset"
	if err := json.UnmarshalDecode(decoder, &f); err != nil {
		return nil, hint.With(jsonread.Explain(err), advice)
	}
	if f.Images == nil || f.Categories == nil || f.Annotations == nil {
		return nil, hint.With(errors.New(`expected the lists "images", "categories" and "annotations"`), advice)
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the annotations' closing brace")
	}

	d := &Dataset{Format: COCO}
	for i, c := range f.Categories {
		if c.ID == nil {
			return nil, fmt.Errorf(`category %d has no "id"`, i+1)
		}
		name := cmp.Or(strings.TrimSpace(string(c.Name)), fmt.Sprint("category ", *c.ID))
		d.Classes = append(d.Classes, Class{ID: int(*c.ID), Name: name, Number: -1})
	}
	slices.SortStableFunc(d.Classes, func(a, b Class) int { return cmp.Compare(a.ID, b.ID) })
	d.Classes = slices.CompactFunc(d.Classes, func(a, b Class) bool { return a.ID == b.ID })
	images := map[ImageID]*Image{}
	for i, im := range f.Images {
		if im.ID == nil {
			return nil, fmt.Errorf(`image %d has no "id"`, i+1)
		}
		p := &Image{ID: *im.ID, File: cmp.Or(im.File, im.URL, im.ID.String()), Size: image.Pt(int(im.Width), int(im.Height))}
		other := images[p.ID]
		if other != nil {
			return nil, fmt.Errorf("the images %s and %s both have the id %s", other.File, p.File, p.ID)
		}
		images[p.ID] = p
		d.Images = append(d.Images, p)
	}
	slices.SortFunc(d.Images, func(a, b *Image) int { return a.ID.compare(b.ID) })
	if err := d.annotate(f.Annotations, images); err != nil {
		return nil, err
	}
	return d, d.index()
}

func (d *Dataset) annotate(annotations []COCOObject, images map[ImageID]*Image) error {
	classes, strays := d.ClassByID(), 0
	for i, a := range annotations {
		if a.Image == nil || a.Category == nil {
			return fmt.Errorf(`annotation %d lacks "image_id" or "category_id"`, i+1)
		}
		class, known := classes[int(*a.Category)]
		p := images[*a.Image]
		if p == nil {
			p = images[a.Image.otherSpelling()]
		}
		if p == nil || !known {
			strays++
			continue
		}
		o, err := a.Object(p.Size)
		if err != nil {
			return fmt.Errorf("annotation %d: %w", i+1, err)
		}
		o.Class = int32(class)
		o.Crowd = a.Crowd != 0
		if a.Area != nil {
			o.Area = float64(*a.Area)
		}
		if a.Labelled != nil && o.Shape != nil {
			o.Shape.Labelled = int(*a.Labelled)
		}
		if a.ID != nil && *a.ID == (ImageID{}) && d.Notes == nil {
			d.Notes = []string{"an annotation has the id 0, which pycocotools mistakes for no match: its figures can be slightly lower than these"}
		}
		d.add(p, o)
	}
	if strays > 0 {
		d.Notes = append(d.Notes, fmt.Sprintf("left out %s whose image or category is not listed",
			text.Count(strays, "annotation")))
	}
	return nil
}

// ClassByID returns the index of each class by its category id.
func (d *Dataset) ClassByID() map[int]int {
	byID := make(map[int]int, len(d.Classes))
	for i, c := range d.Classes {
		byID[c.ID] = i
	}
	return byID
}

// ReadResults calls each for every element of COCO results, which may be several
// lists one after another, as the files of shards are once concatenated.
func ReadResults(r io.Reader, each func(*COCOObject) error) error {
	decoder := jsonread.NewDecoder(jsonread.NonFiniteAsNull(r))
	var c COCOObject
	for n := 1; ; {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return jsonread.Explain(err)
		case token.Kind() != '[':
			return errors.New("found something else after a list of COCO results")
		}
		for ; decoder.PeekKind() != ']'; n++ {
			c = COCOObject{Box: c.Box[:0]}
			if err := json.UnmarshalDecode(decoder, &c); err != nil {
				return jsonread.Explain(err)
			}
			if c.Image == nil || c.Category == nil || c.Score == nil {
				return fmt.Errorf(`result %d lacks one of "image_id", "category_id" and "score", or has null or NaN for it`, n)
			}
			if err := each(&c); err != nil {
				return fmt.Errorf("result %d: %w", n, err)
			}
		}
		if _, err := decoder.ReadToken(); err != nil {
			return jsonread.Explain(err)
		}
	}
}
