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
	"ortrun/internal/report/render"
	"ortrun/internal/result"
)

// NeedsPixels says whether [Output.Files] uses its image.
func (o *Output) NeedsPixels() bool { return o.pictures != nil || o.crops != nil || o.cutouts != nil }

// Files writes a record's labels, crops, map and cutout. Unless the record is of a
// video's frame it also writes the annotated picture, for which it draws on img.
// Workers may call it at once, but an input's frames or pages must come in order.
func (o *Output) Files(item source.Item, rec *result.Record, img *imageio.Image) error {
	if rec.Error != "" {
		return nil
	}
	if rec.Frame.IsFirst() {
		if err := o.RemoveUnblurred(item); err != nil {
			return err
		}
		for _, f := range o.folders {
			if !f.varies && !o.hasFileForEachPart(f, rec.Frame) {
				continue
			}
			if err := f.removeEarlier(f.maker, item); err != nil {
				return err
			}
		}
	}
	if o.sorter != nil {
		if err := o.sorter.add(item, rec, o.opts.SkipEmpty); err != nil {
			return err
		}
	}
	if o.Skips(rec) {
		return nil
	}
	if o.opts.Blur { // not even its crops may tell when a photo was taken
		img.Metadata.Captured = imageio.CaptureTime{}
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

// hasFileForEachPart says whether an input that has lost pages or frames would leave files behind in f.
func (o *Output) hasFileForEachPart(f *saveFolder, part *result.Frame) bool {
	if f == o.pictures {
		return part.IsPage()
	}
	return part != nil && (f == o.labels || f == o.maps || f == o.cutouts)
}

// Skips says whether the record gets no files, because nothing was found and SkipEmpty is set.
func (o *Output) Skips(rec *result.Record) bool {
	hasText := rec.Text != nil && rec.Text.Text != ""
	return o.opts.SkipEmpty && len(rec.Detections) == 0 && !hasText
}

// VideoTarget returns the place for the annotated copy of a video.
func (o *Output) VideoTarget(item source.Item, original *video.Original) (replace.Target, error) {
	return o.pictures.target(item, item.WithExt(original.CopyExt()))
}

// WriteTensors writes the .npz file of an image or, if frame is not nil, of a frame or a page.
func (o *Output) WriteTensors(item source.Item, frame *result.Frame, fill func(io.Writer) error) error {
	return o.tensors.write(item, outputName(item, frame, ".npz"), fill)
}

func outputName(item source.Item, frame *result.Frame, ext string) string {
	if frame != nil {
		return item.FrameStem(frame.Index) + ext
	}
	return item.WithExt(ext)
}

// firstName returns a function that names the file of an image, or of its first frame or page.
func firstName(ext string) func(source.Item) string {
	return func(item source.Item) string {
		switch content := item.Content(); {
		case item.Video || content == imageio.Animated:
			return outputName(item, &result.Frame{}, ext)
		case content == imageio.Paged:
			return outputName(item, result.Page(1), ext)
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
		crop := render.Of(img.Crop(area), ".jpg")
		name := filepath.Join(folderName(d.Label), stem+"_"+strconv.Itoa(i)+crop.Ext)
		if err := o.crops.write(item, name, crop.Encode); err != nil {
			return err
		}
	}
	return nil
}

func (o *Output) saveMap(item source.Item, rec *result.Record, img *imageio.Image) error {
	return o.maps.render(item, rec, img, render.Options{Kind: render.Map})
}

func (o *Output) saveCutout(item source.Item, rec *result.Record, img *imageio.Image) error {
	return o.cutouts.render(item, rec, img, render.Options{Kind: render.Cutout, Background: o.opts.Background})
}

func (o *Output) savePicture(item source.Item, rec *result.Record, img *imageio.Image) error {
	if rec.Frame.InVideo() {
		return nil
	}
	opts := render.Options{Kind: render.Annotated, Ext: wantedExt(item)}
	if o.opts.Blur {
		opts.Kind = render.Blurred
	}
	return o.pictures.render(item, rec, img, opts)
}

func (f *saveFolder) render(item source.Item, rec *result.Record, img *imageio.Image, opts render.Options) error {
	picture, err := render.Make(img, rec, opts)
	if err != nil {
		return err
	}
	return f.write(item, outputName(item, rec.Frame, picture.Ext), picture.Encode)
}

// wantedExt returns the format in which an input's pictures are saved, if it can hold them.
func wantedExt(item source.Item) string {
	switch ext := filepath.Ext(item.Rel); {
	case imageio.CanEncode(ext):
		return ext
	case imageio.IsDocumentName(item.Rel):
		return ".png"
	}
	return ".jpg"
}

// GivesWay says that an input's copy keeps the input's extension in its name. That of 1.heic
// is 1.jpg only until a 1.jpg comes to lie beside it.
func (o Options) GivesWay(item source.Item) bool {
	ext := filepath.Ext(item.Rel)
	changesFormat := !imageio.CanEncode(ext) && ext != video.Ext
	return o.Pictures != "" && changesFormat && item.Stem() == item.Rel
}

// pictureName names the annotated copy of an input or of its first page, as far as
// that is known before it is decoded.
func pictureName(item source.Item) string {
	switch {
	case item.Video:
		return item.WithExt(video.Ext)
	case item.Content() == imageio.Animated:
		return ""
	}
	return firstName(wantedExt(item))(item)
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
