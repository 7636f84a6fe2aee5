package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/model/labels"
)

const (
	maxTextSize = 256 << 20 // of a data.yaml, a list or a label file
	maxClasses  = 100_000
	// poseArea is the share of a box that a body is taken to fill, as Ultralytics
	// and CrowdPose do where there is no mask.
	poseArea = 0.53
)

// yoloLayout is what is known of a YOLO dataset before its labels are read.
type yoloLayout struct {
	names     []string // nil: the label files tell how many classes there are
	keypoints [2]int   // how many, and the numbers for each; zero where not stated
	images    []string // folders and lists
}

func readDataYAML(config, split string) (*Dataset, error) {
	content, err := text.ReadFile(config, maxTextSize)
	if err != nil {
		return nil, err
	}
	var data struct {
		Path      string
		Names     yaml.Node
		Keypoints [2]int               `yaml:"kpt_shape"`
		Splits    map[string]yaml.Node `yaml:",inline"`
	}
	if err := yaml.Unmarshal(content, &data); err != nil {
		return nil, err
	}
	layout := yoloLayout{keypoints: data.Keypoints}
	if n := data.Keypoints; n != [2]int{} && (n[0] < 1 || n[0] > maxClasses || n[1] != 2 && n[1] != 3) {
		return nil, fmt.Errorf("kpt_shape is %v, expected the number of keypoints and then 2 or 3", n)
	}
	if !data.Names.IsZero() {
		layout.names, err = labels.ReadFile(config)
		if err != nil {
			return nil, err
		}
	}
	split = cmp.Or(split, "val")
	node, ok := data.Splits[split]
	if !ok && split == "val" {
		node = data.Splits["validation"]
	}
	var places []string
	if node.Decode(&places) != nil {
		places = []string{node.Value}
	}
	if len(places) == 0 || places[0] == "" {
		return nil, fmt.Errorf("found no '%s:' that names the images", split)
	}
	for _, place := range places {
		found, err := locate(filepath.Dir(config), data.Path, place)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", split, err)
		}
		layout.images = append(layout.images, found)
	}
	return layout.read()
}

// locate finds a data.yaml's split. Its 'path:' is often another machine's, and
// Roboflow writes "../valid" for a folder beside the file.
func locate(dir, root, place string) (string, error) {
	root, place = strings.ReplaceAll(root, `\`, "/"), strings.ReplaceAll(place, `\`, "/")
	tries := []string{under(under(dir, root), place), under(dir, place), under(dir, strings.TrimPrefix(place, "../"))}
	if root != "" {
		tries = append(tries, under(root, place))
	}
	if i := slices.IndexFunc(tries, exists); i >= 0 {
		return tries[i], nil
	}
	return "", fmt.Errorf("there is no %s", tries[0])
}

func under(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// readYOLOFolder reads a dataset without a data.yaml. Labelling tools leave the
// names in a classes.txt, in or above the folder of labels.
func readYOLOFolder(images string) (*Dataset, error) {
	layout := yoloLayout{images: []string{images}}
	folder := labelPath(images)
	for _, up := range []string{".", "..", "../.."} {
		var err error
		layout.names, err = labels.ReadFile(filepath.Join(folder, up, "classes.txt"))
		if err == nil {
			break
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return layout.read()
}

// labelPath turns the last folder called images in a path into labels. It gives
// "" for a path with none.
func labelPath(name string) string {
	name, _ = filepath.Abs(name)
	parts := strings.Split(filepath.ToSlash(name), "/")
	for i, part := range slices.Backward(parts) {
		if part == "images" {
			parts[i] = "labels"
			return filepath.FromSlash(strings.Join(parts, "/"))
		}
	}
	return ""
}

func (l *yoloLayout) files() (files []string, err error) {
	for _, place := range l.images {
		if !strings.EqualFold(filepath.Ext(place), ".txt") {
			for item := range source.Walk(source.Options{Args: []string{place}}) {
				if item.Err != nil && item.Name == place {
					return nil, fmt.Errorf("%s: %w", place, item.Err)
				} else if !item.Video {
					files = append(files, item.Name)
				}
			}
			continue
		}
		list, err := text.ReadFile(place, maxTextSize)
		if err != nil {
			return nil, err
		}
		for line := range strings.FieldsFuncSeq(string(list), isLineEnd) {
			file := strings.ReplaceAll(strings.TrimSpace(line), `\`, "/")
			if beside := under(filepath.Dir(place), file); file != "" && (exists(beside) || !exists(file)) {
				file = beside
			}
			if file != "" {
				files = append(files, file)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

func (l *yoloLayout) read() (*Dataset, error) {
	files, err := l.files()
	if err != nil {
		return nil, err
	}
	d := &Dataset{Format: YOLO}
	classes := len(l.names)
	for _, file := range files {
		p := &Image{File: file, ID: stemID(file)}
		d.Images = append(d.Images, p)
		content, err := text.ReadFile(labelFile(file), maxTextSize)
		if errors.Is(err, fs.ErrNotExist) { // a picture of nothing
			continue
		} else if err != nil {
			return nil, err
		}
		d.sources = append(d.sources, labelFile(file))
		objects, err := l.parse(string(content))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", labelFile(file), err)
		}
		for _, o := range objects {
			d.add(p, o)
			classes = max(classes, int(o.Class)+1)
		}
	}
	if d.sources == nil && len(files) > 0 {
		return nil, fmt.Errorf("no image has a label file: expected %s for %s", labelFile(files[0]), files[0])
	}
	slices.SortStableFunc(d.Images, func(a, b *Image) int { return a.ID.compare(b.ID) })
	d.Classes, d.sources = yoloClasses(l.names, classes), append(d.sources, l.images...)
	return d, nil
}

func labelFile(file string) string {
	file = cmp.Or(labelPath(file), file)
	return strings.TrimSuffix(file, filepath.Ext(file)) + ".txt"
}

// stemID is the image_id that COCO results give a file.
func stemID(file string) ImageID {
	stem := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	if number, err := strconv.ParseUint(stem, 10, 63); err == nil {
		return ImageID{number: int(number)}
	}
	return ImageID{text: stem}
}

// yoloClasses gives classes the ids that COCO results have for them.
func yoloClasses(names []string, count int) []Class {
	category := labels.Categories(names)
	classes := make([]Class, count)
	for i := range classes {
		classes[i] = Class{ID: category(i), Number: i}
		if i < len(names) {
			classes[i].Name = names[i]
		}
	}
	return classes
}

// parse reads a label file. A repeated line counts once, as in Ultralytics.
func (l *yoloLayout) parse(content string) (objects []Object, err error) {
	seen := map[string]bool{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content), "\n") {
		fields := strings.Fields(line)
		key := strings.Join(fields, " ")
		if len(fields) == 0 || seen[key] {
			continue
		}
		seen[key] = true
		o, err := l.parseLine(fields)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		objects = append(objects, o)
	}
	return objects, nil
}

func (l *yoloLayout) parseLine(fields []string) (o Object, err error) {
	numbers := make([]float64, len(fields))
	for i, field := range fields {
		numbers[i], err = strconv.ParseFloat(field, 64)
		if err != nil || math.IsNaN(numbers[i]) {
			return o, fmt.Errorf("found %.40q, expected numbers with spaces between them and a point for decimals", field)
		}
	}
	class, v, classes := numbers[0], numbers[1:], cmp.Or(len(l.names), maxClasses)
	if class != math.Trunc(class) || class < 0 || class >= float64(classes) {
		return o, fmt.Errorf("found the class %s, expected one from 0 to %d", fields[0], classes-1)
	}
	o.Class = int32(class)
	stride := l.keypoints[1]
	switch {
	case stride > 0 && len(v) != 4+l.keypoints[0]*stride:
		return o, fmt.Errorf("found %d numbers, expected %d for kpt_shape %v", len(fields), 5+l.keypoints[0]*stride, l.keypoints)
	case stride > 0 || len(v) == 4:
	case len(v) >= 6 && len(v)%2 == 0:
		o.Box, o.Shape = extent(v, 2), &Shape{Polygon: v}
		return o, checkFractions(v)
	case len(v) > 4 && (len(v)-4)%3 == 0:
		stride = 3
	default:
		return o, hint.With(fmt.Errorf("found %d numbers, expected a class and then a box, a polygon, or a box with keypoints", len(fields)),
			"annotations have no column of confidences")
	}
	o.Box = Rect{v[0] - v[2]/2, v[1] - v[3]/2, v[2], v[3]}
	if stride > 0 {
		o.Shape = parseKeypoints(v[4:], stride)
	}
	return o, checkFractions(v[:4])
}

// parseKeypoints takes a negative position without a visibility for "not labelled".
func parseKeypoints(v []float64, stride int) *Shape {
	s := &Shape{}
	for point := range slices.Chunk(v, stride) {
		seen := 0.0
		if stride == 3 {
			seen = point[2]
		} else if min(point[0], point[1]) >= 0 {
			seen = 1
		}
		s.Keypoints = append(s.Keypoints, point[0], point[1], seen)
	}
	s.Labelled = Visible(s.Keypoints)
	return s
}

// checkFractions allows for objects that hang over the edge, and catches pixels.
func checkFractions(v []float64) error {
	for _, f := range v {
		if f < -0.5 || f > 1.5 {
			return fmt.Errorf("found the coordinate %g, expected a fraction of the image's width or height", f)
		}
	}
	return nil
}

// inPixels returns a copy of p's objects, for a picture of this size.
func (d *Dataset) InPixels(p *Image, size image.Point) []Object {
	objects := slices.Clone(p.Objects)
	if d.Format != YOLO {
		return objects
	}
	w, h := float64(size.X), float64(size.Y)
	scale := func(points []float64, stride int) []float64 {
		points = slices.Clone(points)
		for point := range slices.Chunk(points, stride) {
			point[0], point[1] = point[0]*w, point[1]*h
		}
		return points
	}
	for i := range objects {
		o := &objects[i]
		o.Box = Rect{o.Box.X * w, o.Box.Y * h, o.Box.W * w, o.Box.H * h}
		o.Area = o.Box.Area()
		if s := o.Shape; s != nil {
			o.Shape = &Shape{Polygon: scale(s.Polygon, 2), Keypoints: scale(s.Keypoints, 3), Labelled: s.Labelled}
		}
		if o.Has(Keypoints) {
			o.Area *= poseArea
		}
	}
	return objects
}
