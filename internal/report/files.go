package report

import (
	"fmt"
	"image"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/report/draw"
	"ortrun/internal/result"
)

// makeFolders finds a folder that cannot be used before any work is done.
func (o *Output) makeFolders() error {
	for _, dir := range []string{o.opts.Pictures, o.opts.Labels, o.opts.Crops} {
		if dir == "" {
			continue
		}
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return fmt.Errorf("cannot make the folder %s: %w", dir, err)
		}
	}
	return o.guard.CheckFolders()
}

// NeedsPixels says whether [Output.Files] uses its image.
func (o *Output) NeedsPixels() bool { return o.opts.Pictures != "" || o.opts.Crops != "" }

// Path returns where in the tree dir an output of item belongs, or of one of its
// frames if frame is not nil. It refuses a path that is an input.
func (o *Output) Path(dir string, item source.Item, frame *result.Frame, ext string) (string, error) {
	if frame != nil {
		return o.safe(item, dir, item.FrameStem(frame.Index)+ext)
	}
	return o.safe(item, dir, item.WithExt(ext))
}

func (o *Output) safe(item source.Item, dir, rel string) (string, error) {
	path := filepath.Join(dir, rel)
	if source.SameFile(path, item.Path) || o.guard.Covers(path) {
		return "", source.Overwrites(path)
	}
	if o.opts.File != "" && source.SameFile(path, o.opts.File) {
		return "", fmt.Errorf("cannot write %s: it holds the results", path)
	}
	return path, nil
}

// Files writes a record's labels, its crops and, unless it is a video's frame,
// the annotated picture, for which it draws on img. Workers may call it at once.
func (o *Output) Files(item source.Item, rec *result.Record, img *imageio.Image) error {
	if rec.Error != "" {
		return nil
	}
	if o.opts.Labels != "" {
		path, err := o.Path(o.opts.Labels, item, rec.Frame, ".txt")
		if err != nil {
			return err
		}
		if err := atomicfile.WriteBytes(path, YOLOText(rec, o.opts.Model.KeypointDims)); err != nil {
			return err
		}
	}
	if o.opts.Crops != "" {
		if err := o.saveCrops(item, rec, img); err != nil {
			return err
		}
	}
	if o.opts.Pictures == "" || rec.Frame != nil {
		return nil
	}
	ext := filepath.Ext(item.Rel)
	if !imageio.CanEncode(ext) {
		ext = ".jpg"
	}
	path, err := o.Path(o.opts.Pictures, item, nil, ext)
	if err != nil {
		return err
	}
	draw.Record(img, rec)
	return savePicture(path, img)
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
		path, err := o.safe(item, o.opts.Crops, filepath.Join(folderName(d.Label), stem+"_"+strconv.Itoa(i)+".jpg"))
		if err != nil {
			return err
		}
		if err := savePicture(path, img.Crop(area)); err != nil {
			return err
		}
	}
	return nil
}

func savePicture(path string, img *imageio.Image) error {
	return atomicfile.Write(path, func(w io.Writer) error { return imageio.Encode(w, img, filepath.Ext(path)) })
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
