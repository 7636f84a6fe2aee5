package dataset

import (
	"bufio"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"os"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

const (
	// ignoreValue marks, in a mask's file, a pixel that is not scored.
	ignoreValue = 255
	// Ignored is the class that [Dataset.ReadMask] gives to such a pixel.
	Ignored = math.MaxUint16
)

// maskCoding says how the pixels of a dataset's masks become classes.
type maskCoding struct {
	colours map[color.RGBA]int // for masks in colour
	mapping map[int]int        // from a value in the file to a class; any other value is its own class
	first   int                // the value, after mapping, of the first class; lower ones are not scored
}

// FromOneHint is the advice for masks that seem to count their classes from 1.
const FromOneHint = "if the masks count their classes from 1 and leave 0 unlabelled, as ADE20K's do, add --masks-from 1"

// CountMasksFrom says which value in the masks stands for the first class. It is 0 unless this is called.
func (d *Dataset) CountMasksFrom(first int) { d.coding.first = first }

// ReadMask returns, for each pixel of an image, its index among Classes or Ignored.
func (d *Dataset) ReadMask(p *Image) (*result.ClassMap, error) {
	mask, err := readMaskValues(p.Mask, d.coding.colours)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Mask, err)
	}
	last, class := -1, 0 // masks are mostly long runs of one value
	for i, value := range mask.Classes {
		if int(value) != last {
			last = int(value)
			class, err = d.classOfValue(last)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", p.Mask, err)
			}
		}
		mask.Classes[i] = uint16(class)
	}
	return mask, nil
}

func (d *Dataset) classOfValue(value int) (int, error) {
	if mapped, ok := d.coding.mapping[value]; ok {
		value = mapped
	}
	class := value - d.coding.first
	switch {
	case class < 0, value == ignoreValue && len(d.Classes) <= ignoreValue:
		return Ignored, nil
	case class < len(d.Classes):
		return class, nil
	case value == ignoreValue || value == Ignored:
		return Ignored, nil
	}
	err := fmt.Errorf("found a pixel of value %d, expected a class from %d to %d, or 255 for a pixel to ignore",
		value, d.coding.first, d.coding.first+len(d.Classes)-1)
	if value == len(d.Classes) {
		return 0, hint.With(err, FromOneHint)
	}
	return 0, hint.With(err, "'label_mapping:' in a data.yaml turns the values of the masks into classes")
}

// ReadClassMap reads a PNG file whose pixels are the numbers of classes, such as
// one that 'infer --save-map' wrote.
func ReadClassMap(path string) (*result.ClassMap, error) { return readMaskValues(path, nil) }

// readMaskValues gives each pixel's grey level, its index in the palette, or the
// class of its colour.
func readMaskValues(path string, colours map[color.RGBA]int) (*result.ClassMap, error) {
	img, err := decodePNG(path)
	if err != nil {
		return nil, err
	}
	bounds := img.Bounds()
	mask := &result.ClassMap{Rect: bounds, Classes: make([]uint16, bounds.Dx()*bounds.Dy())}
	widen := func(pix []uint8) {
		for i, value := range pix {
			mask.Classes[i] = uint16(value)
		}
	}
	switch img := img.(type) {
	case *image.Gray:
		widen(img.Pix)
	case *image.Paletted:
		widen(img.Pix)
	case *image.Gray16:
		for i := range mask.Classes {
			mask.Classes[i] = uint16(img.Pix[2*i])<<8 | uint16(img.Pix[2*i+1])
		}
	default:
		return mask, readColours(mask.Classes, imageio.From(img), colours)
	}
	return mask, nil
}

func readColours(values []uint16, img *imageio.Image, colours map[color.RGBA]int) error {
	for y := range img.Height {
		row := img.Row(y)
		for x := range img.Width {
			colour := color.RGBA{row[3*x], row[3*x+1], row[3*x+2], 255}
			class, listed := colours[colour]
			switch {
			case listed:
				values[y*img.Width+x] = uint16(class)
			case len(colours) == 0 && colour.R == colour.G && colour.G == colour.B:
				values[y*img.Width+x] = uint16(colour.R)
			default:
				return hint.With(fmt.Errorf("found the colour %d,%d,%d, which stands for no class",
					colour.R, colour.G, colour.B),
					"a mask is a grey or palette PNG that holds the numbers of the classes; a mask in colour needs CVAT's labelmap.txt")
			}
		}
	}
	return nil
}

func decodePNG(path string) (image.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	header, err := png.DecodeConfig(file)
	if err != nil {
		return nil, err
	}
	if err := imageio.CheckSize(image.Pt(header.Width, header.Height), 0); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return png.Decode(bufio.NewReader(file))
}
