package report

import (
	"fmt"
	"image"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"ortrun/internal/base/replace"
	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/report/blur"
	"ortrun/internal/report/draw"
	"ortrun/internal/result"
)

// NeedsPixels says whether [Output.Files] uses its image.
func (o *Output) NeedsPixels() bool { return o.pictures != nil || o.crops != nil || o.cutouts != nil }

// Files writes a record's labels, crops, map and cutout. Unless the record is of a
// video's frame it also writes the annotated picture, for which it draws on img.
// Workers may call it at once, but a video's frames must come in order.
func (o *Output) Files(item source.Item, rec *result.Record, img *imageio.Image) error {
	if rec.Error != "" {
		return nil
	}
	if rec.Frame == nil || rec.Frame.Index == 0 {
		for _, f := range o.folders {
			if !f.varies {
				continue
			}
			if err := f.removeEarlier(f.flag, item); err != nil {
				return err
			}
		}
	}
	if o.Skips(rec) {
		return nil
	}
	for _, output := range []struct {
		folder *saveFolder
		save   func(source.Item, *result.Record, *imageio.Image) error
	}{
		{o.labels, o.saveLabels}, {o.crops, o.saveCrops}, {o.maps, o.saveMap}, {o.cutouts, o.saveCutout},
		{o.pictures, o.savePicture}, // last, as it draws on img
	} {
		if output.folder == nil {
			continue
		}
		if err := output.save(item, rec, img); err != nil {
			return err
		}
	}
	return nil
}

// Skips says whether the record gets no files, because nothing was found and SkipEmpty is set.
func (o *Output) Skips(rec *result.Record) bool {
	hasText := rec.Text != nil && rec.Text.Text != ""
	return o.opts.SkipEmpty && len(rec.Detections) == 0 && !hasText
}

// VideoTarget returns the place for the annotated copy of a video.
func (o *Output) VideoTarget(item source.Item) (replace.Target, error) {
	return o.pictures.target(item, item.WithExt(video.Ext))
}

// WriteTensors writes the .npz file of an image or, if frame is not nil, of a frame.
func (o *Output) WriteTensors(item source.Item, frame *result.Frame, fill func(io.Writer) error) error {
	return o.tensors.write(item, outputName(item, frame, ".npz"), fill)
}

func outputName(item source.Item, frame *result.Frame, ext string) string {
	if frame != nil {
		return item.FrameStem(frame.Index) + ext
	}
	return item.WithExt(ext)
}

// firstName returns a function that names the file of an image, or of a video's first frame.
func firstName(ext string) func(source.Item) string {
	return func(item source.Item) string {
		if item.Video {
			return outputName(item, &result.Frame{}, ext)
		}
		return outputName(item, nil, ext)
	}
}

func (o *Output) saveLabels(item source.Item, rec *result.Record, _ *imageio.Image) error {
	return o.labels.write(item, outputName(item, rec.Frame, ".txt"), func(w io.Writer) error {
		_, err := w.Write(dataset.YOLOText(rec, o.opts.Model.KeypointDims))
		return err
	})
}

// saveCrops numbers each crop by its detection's place in the record.
func (o *Output) saveCrops(item source.Item, rec *result.Record, img *imageio.Image) error {
	stem := item.Stem()
	if rec.Frame != nil {
		stem = item.FrameStem(rec.Frame.Index)
	}
	for i, d := range rec.Detections {
		area := d.Box.Pixels().Intersect(image.Rectangle{Max: rec.Size()})
		if area.Empty() {
			continue
		}
		name := filepath.Join(folderName(d.Label), stem+"_"+strconv.Itoa(i)+".jpg")
		if err := o.crops.write(item, name, func(w io.Writer) error { return imageio.Encode(w, img.Crop(area), ".jpg") }); err != nil {
			return err
		}
	}
	return nil
}

func (o *Output) saveMap(item source.Item, rec *result.Record, _ *imageio.Image) error {
	grey := rec.MapImage()
	if grey == nil {
		return fmt.Errorf("cannot save the map of %s: its record has none", rec.Name())
	}
	return o.maps.write(item, outputName(item, rec.Frame, ".png"), func(w io.Writer) error { return imageio.EncodePNG(w, grey) })
}

func (o *Output) saveCutout(item source.Item, rec *result.Record, img *imageio.Image) error {
	return o.cutouts.write(item, outputName(item, rec.Frame, ".png"), func(w io.Writer) error { return imageio.EncodePNG(w, cutout(img, rec)) })
}

// cutout returns the subject of a matte, or all the objects with masks, on a
// transparent ground. What is wholly transparent is black, and not merely hidden.
func cutout(img *imageio.Image, rec *result.Record) *image.NRGBA {
	var alpha *image.Alpha
	if rec.Map != nil {
		alpha = rec.Map.Alpha()
	} else {
		alpha = image.NewAlpha(img.Bounds())
	}
	for _, d := range rec.Detections {
		if d.Mask != nil {
			d.Mask.Pixels.Paint(alpha)
		}
	}
	subject := image.NewNRGBA(img.Bounds())
	for y := range img.Height {
		colours, out := img.Row(y), subject.Pix[y*subject.Stride:]
		for x, opacity := range alpha.Pix[y*alpha.Stride:][:img.Width] {
			if opacity > 0 {
				copy(out[4*x:], colours[3*x:3*x+3])
				out[4*x+3] = opacity
			}
		}
	}
	return subject
}

func (o *Output) savePicture(item source.Item, rec *result.Record, img *imageio.Image) error {
	if rec.Frame != nil {
		return nil
	}
	name := stillName(item)
	if o.opts.Blur {
		blur.Hide(img, blur.Targets(rec))
	} else {
		img = draw.Record(img, rec)
	}
	return o.pictures.write(item, name, func(w io.Writer) error { return imageio.Encode(w, img, filepath.Ext(name)) })
}

// pictureName names the annotated copy of an input.
func pictureName(item source.Item) string {
	if item.Video {
		return item.WithExt(video.Ext)
	}
	return stillName(item)
}

func stillName(item source.Item) string {
	ext := filepath.Ext(item.Rel)
	if !imageio.CanEncode(ext) {
		ext = ".jpg"
	}
	return item.WithExt(ext)
}

// folderName makes of a label one visible folder that every system allows. Two
// labels may share a folder, since the names of their crops differ anyway.
func folderName(label result.Label) string {
	name := strings.Map(func(r rune) rune {
		if strings.ContainsRune(`/\:*?"<>|`, r) || unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return '_'
		}
		return r
	}, fmt.Sprintf("%.60s", label.Name)) // 60 characters fit 255 bytes
	name = strings.Trim(name, ". ")
	if !filepath.IsLocal(name) { // empty, or Windows' NUL and its kind
		return strconv.Itoa(label.Class)
	}
	return name
}
