package eval

import (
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

// cocoObject is an element of COCO's annotations or of its results.
type cocoObject struct {
	ID           *imageID        `json:"id"`
	Image        *imageID        `json:"image_id"`
	Category     *jsonread.Whole `json:"category_id"`
	Box          []float64       `json:"bbox"`
	Area         *float64        `json:"area"`
	Score        *float64        `json:"score"`
	Crowd        jsonread.Whole  `json:"iscrowd"`
	Segmentation jsontext.Value  `json:"segmentation"`
	Keypoints    []float64       `json:"keypoints"`
	Labelled     *jsonread.Whole `json:"num_keypoints"`
	File         string          `json:"file_name"` // this and Corners are in the results of ortrun and Ultralytics
	Corners      []float64       `json:"poly"`
}

// object converts what annotations and results have in common. Without a box,
// the mask or else the keypoints give one, and the area too.
func (c *cocoObject) object(size image.Point) (o object, err error) {
	if len(c.Keypoints)%3 != 0 {
		return o, fmt.Errorf(`"keypoints" has %d numbers, expected x, y and visibility for each`, len(c.Keypoints))
	}
	if len(c.Segmentation) <= len("null") { // or an empty list, as tools write for a plain box
		c.Segmentation = nil
	}
	if c.Segmentation != nil || len(c.Keypoints) > 0 || c.Corners != nil {
		o.shape = &shape{segmentation: c.Segmentation, polygon: c.Corners, keypoints: c.Keypoints, labelled: visible(c.Keypoints)}
	}
	switch {
	case len(c.Box) == 4:
		o.box = rect{c.Box[0], c.Box[1], c.Box[2], c.Box[3]}
	case len(c.Box) > 0 || o.shape == nil:
		return o, fmt.Errorf(`"bbox" has %d numbers, expected left, top, width and height`, len(c.Box))
	case o.has(masks):
		pixels, err := o.pixels(size)
		b := pixels.Bounds(size.Y)
		o.box, o.area = rect{float64(b.Min.X), float64(b.Min.Y), float64(b.Dx()), float64(b.Dy())}, float64(pixels.Area())
		return o, err
	default:
		o.box = extent(c.Keypoints, 3)
	}
	o.area = o.box.size()
	return o, nil
}

func decodeSegmentation(value jsontext.Value, size image.Point) (mask.Mask, error) {
	if value.Kind() == '[' {
		var polygons [][]float64
		if err := json.Unmarshal(value, &polygons); err != nil {
			return nil, errors.New(`"segmentation" is a list, but not one of polygons`)
		}
		return mask.FromPolygons(polygons, size), nil
	}
	var rle struct {
		Size   [2]int         `json:"size"`
		Counts jsontext.Value `json:"counts"`
	}
	var compressed string
	var counts []int
	switch {
	case json.Unmarshal(value, &rle) != nil:
	case rle.Size != [2]int{size.Y, size.X}:
		return nil, fmt.Errorf("the mask is %dx%d, and its image is %dx%d", rle.Size[1], rle.Size[0], size.X, size.Y)
	case json.Unmarshal(rle.Counts, &compressed) == nil:
		return mask.FromString(compressed, size)
	case json.Unmarshal(rle.Counts, &counts) == nil:
		return mask.FromCounts(counts, size)
	}
	return nil, errors.New(`expected "segmentation" to be polygons, or an RLE with "size" and "counts"`)
}

type cocoFile struct {
	Images []struct {
		ID     imageID        `json:"id"`
		File   string         `json:"file_name"`
		URL    string         `json:"coco_url"` // LVIS has no other name
		Width  jsonread.Whole `json:"width"`
		Height jsonread.Whole `json:"height"`
	} `json:"images"`
	Categories []struct {
		ID   jsonread.Whole `json:"id"`
		Name string         `json:"name"`
	} `json:"categories"`
	Annotations []cocoObject `json:"annotations"`
}

func readCOCO(name string) (*Dataset, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parseCOCO(text.NewReader(file))
}

func parseCOCO(r io.Reader) (*Dataset, error) {
	var f cocoFile
	decoder := jsonread.NewDecoder(r)
	const advice = "--annotations takes COCO's instances JSON, a YOLO data.yaml, or a dataset's folder"
	if err := json.UnmarshalDecode(decoder, &f); err != nil {
		return nil, hint.With(jsonread.Explain(err), advice)
	}
	if f.Images == nil || f.Categories == nil || f.Annotations == nil {
		return nil, hint.With(errors.New(`expected the lists "images", "categories" and "annotations"`), advice)
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the annotations' closing brace")
	}

	d := &Dataset{format: formatCOCO}
	for _, c := range f.Categories {
		d.classes = append(d.classes, class{id: int(c.ID), name: cmp.Or(strings.TrimSpace(c.Name), fmt.Sprint("category ", c.ID)), number: -1})
	}
	slices.SortStableFunc(d.classes, func(a, b class) int { return cmp.Compare(a.id, b.id) })
	d.classes = slices.CompactFunc(d.classes, func(a, b class) bool { return a.id == b.id })
	images := map[imageID]*picture{}
	for _, im := range f.Images {
		p := &picture{id: im.ID, file: cmp.Or(im.File, im.URL, im.ID.String()), size: image.Pt(int(im.Width), int(im.Height))}
		if other := images[p.id]; other != nil {
			return nil, fmt.Errorf("the images %s and %s both have the id %s", other.file, p.file, p.id)
		}
		images[p.id], d.images = p, append(d.images, p)
	}
	slices.SortFunc(d.images, func(a, b *picture) int { return a.id.compare(b.id) })
	return d, d.annotate(f.Annotations, images)
}

func (d *Dataset) annotate(annotations []cocoObject, images map[imageID]*picture) error {
	classes, strays := d.classByID(), 0
	for i, a := range annotations {
		if a.Image == nil || a.Category == nil {
			return fmt.Errorf(`annotation %d lacks "image_id" or "category_id"`, i+1)
		}
		class, known := classes[int(*a.Category)]
		p := images[*a.Image]
		if p == nil || !known {
			strays++
			continue
		}
		o, err := a.object(p.size)
		if err != nil {
			return fmt.Errorf("annotation %d: %w", i+1, err)
		}
		o.class, o.crowd = int32(class), a.Crowd != 0
		if a.Area != nil {
			o.area = *a.Area
		}
		if a.Labelled != nil && o.shape != nil {
			o.shape.labelled = int(*a.Labelled)
		}
		if a.ID != nil && *a.ID == (imageID{}) && d.notes == nil {
			d.notes = []string{"an annotation has the id 0, which pycocotools mistakes for no match: its figures can be slightly lower than these"}
		}
		d.add(p, o)
	}
	if strays > 0 {
		d.notes = append(d.notes, fmt.Sprintf("left out %s whose image or category is not listed", text.Count(strays, "annotation")))
	}
	return nil
}

func (d *Dataset) add(p *picture, o object) {
	p.objects = append(p.objects, o)
	for k := range kinds {
		d.has[k] = d.has[k] || o.has(k)
	}
}

func (d *Dataset) classByID() map[int]int {
	byID := make(map[int]int, len(d.classes))
	for i, c := range d.classes {
		byID[c.id] = i
	}
	return byID
}

// readResults calls each for every element of COCO results, which may be several
// lists one after another, as the files of shards are once concatenated.
func readResults(r io.Reader, each func(*cocoObject) error) error {
	decoder := jsonread.NewDecoder(r)
	var c cocoObject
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
			c = cocoObject{Box: c.Box[:0]}
			if err := json.UnmarshalDecode(decoder, &c); err != nil {
				return jsonread.Explain(err)
			}
			if c.Image == nil || c.Category == nil || c.Score == nil {
				return fmt.Errorf(`result %d lacks one of "image_id", "category_id" and "score"`, n)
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

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (id *imageID) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == '"' {
		return json.UnmarshalDecode(decoder, &id.text)
	}
	return (*jsonread.Whole)(&id.number).UnmarshalJSONFrom(decoder)
}
