package export

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/dataset"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/result"
)

// unreadable is a failure to read one input. Any other failure ends the export.
type unreadable struct{ error }

// copier brings the pictures of records into a dataset's folder.
type copier struct {
	*Options
	out     *folder
	decoder imageio.Decoder

	video  string // the source that reader is open on
	reader *video.Reader
	frame  imageio.Image

	paged    string // the source of document
	document *imageio.Document
}

// copyPictures writes each picture to the place in out that target gives for it, and
// returns the images that could be read. Frames must come in their video's order.
func (o *Options) copyPictures(ctx context.Context, out *folder, images []dataset.DraftImage, target func(*dataset.DraftImage) string) ([]dataset.DraftImage, error) {
	c := copier{Options: o, out: out, decoder: imageio.Decoder{Background: o.Background}}
	defer c.closeVideo()
	var copied []dataset.DraftImage
	failedSource := ""
	for _, p := range images {
		if p.Source == failedSource { // the rest of a video that has been reported
			continue
		}
		err := c.copy(ctx, p.Record, target(&p))
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.As(err, &unreadable{}):
			failedSource = p.Source
			o.Failed(p.Source, err)
		case err != nil:
			return nil, err
		default:
			copied = append(copied, p)
		}
	}
	if len(copied) == 0 {
		return nil, hint.With(errors.New("none of the pictures could be read"), "run export in the folder in which infer was run, as the records' paths start there")
	}
	return copied, nil
}

func (c *copier) copy(ctx context.Context, rec *result.Record, target string) error {
	if err := checkFile(rec.Source); err != nil {
		return unreadable{err}
	}
	if rec.Frame == nil && c.Format.reads(rec.Source) {
		if err := checkSize(ctx, rec); err != nil {
			return unreadable{err}
		}
		return c.copyFile(rec.Source, target)
	}
	picture, err := c.decode(ctx, rec)
	if err != nil {
		return unreadable{err}
	}
	picture.Alpha = nil // a trainer would ignore it, and so not see what the model saw
	return c.out.write(target, func(w io.Writer) error { return imageio.Encode(w, picture, filepath.Ext(target)) })
}

// checkFile fails unless a record's source is a file that can be read again. Records
// may come from anywhere, so an address in one is never opened.
func checkFile(name string) error {
	if name == source.Stdin || video.IsStream(name) {
		return errors.New("it is not a file, so it cannot be read a second time")
	}
	info, err := os.Stat(name)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	if err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	return err
}

func (c *copier) copyFile(name, target string) error {
	file, err := os.Open(name)
	if err != nil {
		return unreadable{errors.Unwrap(err)}
	}
	defer file.Close()
	if !c.Link {
		return c.out.write(target, func(w io.Writer) error {
			_, err := io.Copy(w, file)
			return err
		})
	}
	return c.out.link(target, name)
}

// decode returns a record's picture, which is valid until the next call.
func (c *copier) decode(ctx context.Context, rec *result.Record) (*imageio.Image, error) {
	if !rec.Frame.InVideo() {
		picture, err := c.decodeStill(ctx, rec)
		if err == nil && picture.Size() != rec.Size() {
			err = sizeError(picture.Size(), rec)
		}
		return picture, err
	}
	if c.video != rec.Source {
		c.closeVideo()
		reader, err := video.Options{Background: c.Background}.Open(ctx, rec.Source)
		if err != nil {
			return nil, err
		}
		c.video, c.reader = rec.Source, reader
	}
	return &c.frame, c.reader.Seek(rec, &c.frame)
}

func (c *copier) decodeStill(ctx context.Context, rec *result.Record) (_ *imageio.Image, err error) {
	if rec.Frame == nil {
		return c.decoder.ReadFile(ctx, rec.Source)
	}
	if c.document == nil || c.paged != rec.Source {
		c.paged = rec.Source
		c.document, err = imageio.File{Path: rec.Source}.Document(ctx)
		if err != nil {
			return nil, err
		}
	}
	return c.decoder.ReadPage(ctx, c.document, rec.Frame.Index)
}

// checkSize fails unless a still picture has the size that its record was made for.
func checkSize(ctx context.Context, rec *result.Record) error {
	size, err := imageio.ReadSize(ctx, rec.Source)
	if err == nil && size != rec.Size() {
		return sizeError(size, rec)
	}
	return err
}

// resized is the error of a picture that has been scaled, cropped or turned since infer ran.
type resized struct{ error }

func sizeError(size image.Point, rec *result.Record) error {
	const message = "it is %dx%d, but its record is of a picture of %dx%d"
	return resized{fmt.Errorf(message, size.X, size.Y, rec.Width, rec.Height)}
}

// unchanged leaves out the pictures that no longer fit their records. Those that cannot be
// read stay, because a dataset without copies may be meant for another machine.
func (o *Options) unchanged(ctx context.Context, images []dataset.DraftImage) ([]dataset.DraftImage, error) {
	images = slices.DeleteFunc(images, func(p dataset.DraftImage) bool {
		if ctx.Err() != nil || checkFile(p.Source) != nil {
			return false
		}
		err, isResized := errors.AsType[resized](checkSize(ctx, p.Record))
		if isResized {
			o.Failed(p.Source, err)
		}
		return isResized
	})
	if len(images) == 0 {
		return nil, errors.New("none of the pictures has the size of its record")
	}
	return images, context.Cause(ctx)
}

func (c *copier) closeVideo() {
	if c.reader != nil {
		c.reader.Close()
	}
	c.video, c.reader = "", nil
}
