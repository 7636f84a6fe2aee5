package eval

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// maxPredictions is a hundred times what a detector gives for COCO's validation set.
const maxPredictions = 50_000_000

// Read takes all the predictions of a run: COCO results, or records as JSON Lines.
func (s *Scorer) Read(ctx context.Context, r io.Reader) error {
	in := bufio.NewReaderSize(text.NewReader(r), 64<<10)
	start, err := in.Peek(in.Size())
	start = bytes.TrimSpace(start)
	if len(start) == 0 && errors.Is(err, io.EOF) {
		return errors.New("the file is empty, expected COCO results or JSON Lines")
	}
	if bytes.HasPrefix(start, []byte("[")) {
		return s.readCOCO(ctx, in)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for rec, err := range result.ReadRecords(in) {
		if err == nil {
			err = s.Add(rec)
		}
		err = cmp.Or(err, s.mayGoOn(ctx))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Scorer) mayGoOn(ctx context.Context) error {
	if s.predictions > maxPredictions {
		return fmt.Errorf("there are more predictions than the limit of %d", maxPredictions)
	}
	return ctx.Err()
}

// readCOCO gathers all results before it matches any, as those of one image need
// not be together.
func (s *Scorer) readCOCO(ctx context.Context, r io.Reader) error {
	if err := s.data.takes(false); err != nil {
		return err
	}
	classes := s.data.classByID()
	i, lastID, lastFile := -1, imageID{}, ""
	err := readResults(r, func(c *cocoObject) (err error) {
		if i < 0 || *c.Image != lastID || c.File != lastFile {
			lastID, lastFile = *c.Image, c.File
			i, err = s.data.findResult(lastID, lastFile)
			if err == nil {
				err = s.measure(ctx, i)
			}
			if err != nil {
				return err
			}
		}
		r := &s.runs[i]
		o, err := c.object(r.size)
		if err != nil {
			return err
		}
		r.seen = true
		s.predictions++
		if class, ok := classes[int(*c.Category)]; ok {
			o.class, o.score = int32(class), *c.Score
			r.found = append(r.found, o)
			s.classes.used[class] = true
		} else {
			s.classes.unknown["id "+strconv.Itoa(int(*c.Category))]++
		}
		return s.mayGoOn(ctx)
	})
	for i := 0; err == nil && i < len(s.runs); i++ {
		if s.runs[i].seen {
			err = cmp.Or(s.matchImage(i), ctx.Err())
		}
	}
	return err
}

// findResult trusts a result's file name over its image_id, which most programs
// only guess from that name. An id that is a string may be a file's stem.
func (d *Dataset) findResult(id imageID, file string) (int, error) {
	if file != "" {
		if i, found, err := d.find(file); found && err == nil {
			return i, nil
		}
	}
	i, found := d.byID[id]
	if !found && id.text != "" {
		i, found = d.byName[id.text]
	}
	const advice = "JSON Lines from 'ortrun infer' pair by file name instead"
	switch first := d.images[0]; {
	case !found:
		return 0, hint.With(fmt.Errorf("the annotations have no image_id %s; their first is %s, for %s", id, first.id, first.file),
			"the results seem to be for other images, or to number them otherwise: "+advice)
	case i == ambiguous:
		return 0, hint.With(fmt.Errorf("the image_id %s fits several annotated images", id), advice)
	}
	return i, nil
}
