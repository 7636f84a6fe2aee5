package dataset

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"image"
	"io"
	"maps"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/unicode/norm"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result/geom"
)

// vocFile is the XML file of one image. Its numbers are read as text, so that an
// absent one is not taken for 0.
type vocFile struct {
	XMLName xml.Name
	File    string `xml:"filename"`
	Width   string `xml:"size>width"`
	Height  string `xml:"size>height"`
	Objects []struct {
		Name      string `xml:"name"`
		Difficult string `xml:"difficult"`
		Left      string `xml:"bndbox>xmin"`
		Top       string `xml:"bndbox>ymin"`
		Right     string `xml:"bndbox>xmax"`
		Bottom    string `xml:"bndbox>ymax"`
	} `xml:"object"`
}

// imageFolders are the names that tools give to the folder of images.
var imageFolders = []string{"JPEGImages", "images", "data", "img", "imgs", "img_dir"}

// vocFolders returns the folders of the XML files and of the images. They are one
// folder for labelImg and Roboflow. xmls is "" if root is not Pascal VOC.
func vocFolders(root string) (xmls, images string) {
	for _, name := range []string{"Annotations", "labels", "xmls", "xml"} {
		folder := child(root, name)
		if folder != "" && filesBelow(folder, ".xml") != nil {
			return folder, cmp.Or(child(root, imageFolders...), root)
		}
	}
	files := filesWithExt(root, ".xml")
	switch {
	case len(files) == 0:
		return "", ""
	case holdsImages(root):
		return root, root
	case len(subfolders(root)) > 1 && len(files) == 1: // a stray file among a classifier's folders
		return "", ""
	}
	return root, cmp.Or(child(root, imageFolders...), child(filepath.Join(root, ".."), imageFolders...))
}

// readVOCFolder reads a folder with an XML file for each image.
func readVOCFolder(root, split string) (*Dataset, error) {
	xmls, images := vocFolders(root)
	if xmls == "" {
		return nil, nil
	}
	d := &Dataset{Format: VOC}
	listed, err := d.readImageSet(filepath.Join(root, "ImageSets", "Main"), split)
	if err != nil {
		return nil, err
	}
	part := findSplit(xmls, split)
	if listed == nil && part != "" {
		xmls = part
		images = cmp.Or(findSplit(images, split), images)
	} else if listed == nil && split != "" {
		return nil, fmt.Errorf("there is no ImageSets/Main/%s.txt", split)
	}

	paths := imagesByStem(images)
	unannotated := maps.Clone(paths)
	classes := map[string]int32{} // numbered as they are met, until all are known
	for _, file := range filesBelow(xmls, ".xml") {
		key := stemWithin(xmls, file)
		if listed != nil && !listed[key] {
			continue
		}
		p, err := d.readVOCFile(file, classes)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		// The XML file's own name comes first, as <filename> is not updated when files are renamed.
		stated := withoutExt(p.File)
		if paths[key] == "" && paths[stated] != "" {
			key = stated
		}
		delete(unannotated, key)
		p.Path = paths[key]
		p.File = cmp.Or(p.Path, key+cmp.Or(path.Ext(p.File), ".jpg"))
		p.ID = stemID(p.File)
		d.Images = append(d.Images, p)
		d.sources = append(d.sources, file)
	}
	if listed == nil && len(unannotated) > 0 {
		first := slices.Min(slices.Collect(maps.Values(unannotated)))
		d.notef("left out %s with no XML file, such as %s", text.Count(len(unannotated), "image"), first)
	}
	missing := len(listed) - len(d.Images)
	if missing > 0 {
		d.notef("left out %s of the split with no XML file", text.Count(missing, "image"))
	}
	d.sortImages()
	d.sortClasses(classes)
	return d, nil
}

// readImageSet returns the names in the list of a split, or nil if dir has no lists.
func (d *Dataset) readImageSet(dir, split string) (map[string]bool, error) {
	var present []string
	for _, file := range filesWithExt(dir, ".txt") {
		name := stem(file)
		if !strings.Contains(name, "_") || name == split { // cat_val.txt is for one class
			present = append(present, name)
		}
	}
	if present == nil {
		return nil, nil
	}
	name, ok := chooseSplit(present, split)
	if !ok {
		return nil, noSuchSplit(present, split)
	}
	if split == "" {
		d.noteOnlySplit(name)
	}
	lines, err := readLines(filepath.Join(dir, name+".txt"))
	listed := map[string]bool{}
	for _, line := range lines {
		if imageio.IsImageName(line) {
			line = withoutExt(line)
		}
		listed[slashed(line)] = true
	}
	return listed, err
}

// sortClasses numbers the classes from 1 in the order of their names, which is how
// VOC's own twenty are numbered.
func (d *Dataset) sortClasses(asMet map[string]int32) {
	sorted := make([]int32, len(asMet))
	for i, name := range slices.Sorted(maps.Keys(asMet)) {
		sorted[asMet[name]] = int32(i)
		d.Classes = append(d.Classes, Class{ID: i + 1, Name: name, Number: -1})
	}
	for _, p := range d.Images {
		for i := range p.Objects {
			p.Objects[i].Class = sorted[p.Objects[i].Class]
		}
	}
}

func (d *Dataset) readVOCFile(name string, classes map[string]int32) (*Image, error) {
	content, err := text.ReadFile(name, maxTextSize)
	if err != nil {
		return nil, err
	}
	return d.parseVOC(content, classes)
}

func (d *Dataset) parseVOC(content []byte, classes map[string]int32) (*Image, error) {
	var f vocFile
	decoder := xml.NewDecoder(bytes.NewReader(content))
	decoder.Strict = false // converters write the & of a file name as it is
	decoder.CharsetReader = decodeCharset
	err := decoder.Decode(&f)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file holds no XML")
	}
	if err != nil {
		return nil, err
	}
	if f.XMLName.Local != "annotation" {
		return nil, hint.With(fmt.Errorf("found <%s>, expected the <annotation> of Pascal VOC", f.XMLName.Local),
			"export the dataset in the COCO, YOLO or Pascal VOC format")
	}
	p := &Image{File: path.Base(slashed(strings.TrimSpace(f.File)))}
	if f.File == "" {
		p.File = ""
	}
	size, err := parseDecimals(f.Width, f.Height)
	if err == nil && min(size[0], size[1]) >= 1 && max(size[0], size[1]) < math.MaxInt32 {
		p.Size = image.Pt(int(size[0]), int(size[1]))
	}
	for i, object := range f.Objects {
		name := norm.NFC.String(strings.TrimSpace(object.Name)) // macOS may have split an accent off in some files
		if name == "" {
			return nil, fmt.Errorf("object %d has no <name>", i+1)
		}
		v, err := parseDecimals(object.Left, object.Top, object.Right, object.Bottom)
		if err != nil {
			return nil, fmt.Errorf("object %d needs a <bndbox> with xmin, ymin, xmax and ymax: %w", i+1, err)
		}
		if _, known := classes[name]; !known {
			classes[name] = int32(len(classes))
		}
		// A box that was drawn from its bottom right may be saved that way round.
		box := RectOf(geom.Box{X1: min(v[0], v[2]), Y1: min(v[1], v[3]), X2: max(v[0], v[2]), Y2: max(v[1], v[3])})
		difficult, _ := strconv.ParseBool(strings.TrimSpace(object.Difficult)) // "Unspecified" is not difficult
		d.add(p, Object{Box: box, Area: box.Area(), Class: classes[name], Difficult: difficult})
	}
	return p, nil
}

func decodeCharset(charset string, input io.Reader) (io.Reader, error) {
	if strings.HasPrefix(strings.ToLower(charset), "utf") { // text.ReadFile has decoded UTF-16
		return input, nil
	}
	encoding, err := htmlindex.Get(charset)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(input), nil
}

func parseDecimals(texts ...string) (values []float64, err error) {
	for _, s := range texts {
		value, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
		if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
			return nil, fmt.Errorf("found %.40q, expected a number with a point for decimals", s)
		}
		values = append(values, value)
	}
	return values, nil
}
