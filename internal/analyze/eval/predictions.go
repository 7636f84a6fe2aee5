package eval

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// maxPredictions is a hundred times what a detector gives for COCO's validation set.
const maxPredictions = 50_000_000

// IsPredictions tells predictions from a model, by their content: they are JSON, or
// a folder of class maps. A name that is no file can only be a model's.
func IsPredictions(name string) bool {
	info, err := os.Stat(name)
	switch {
	case name == source.Stdin:
		return true
	case err != nil:
		return slices.Contains([]string{".json", ".jsonl", ".ndjson"}, strings.ToLower(filepath.Ext(name)))
	case info.IsDir():
		inside, _ := os.ReadDir(name) // reading the maps reports the error
		return !slices.ContainsFunc(inside, isPartOfModel)
	case !info.Mode().IsRegular(): // a pipe, from which no model can be loaded
		return true
	}
	file, err := os.Open(name)
	if err != nil {
		return true
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(text.NewReader(file), 256))
	start = bytes.TrimSpace(start)
	return len(start) == 0 || start[0] == '{' || start[0] == '['
}

func isPartOfModel(entry os.DirEntry) bool {
	ext := filepath.Ext(entry.Name())
	return entry.Name() == "onnx" || ext == ".onnx" || ext == ".safetensors"
}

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
	if err := checkTask(s.data, result.Detect); err != nil {
		return err
	}
	s.fromCOCO = true
	classes := s.data.ClassByID()
	i, lastID, lastFile := -1, dataset.ImageID{}, ""
	err := dataset.ReadResults(r, func(c *dataset.COCOObject) (err error) {
		if i < 0 || *c.Image != lastID || c.File != lastFile {
			lastID, lastFile = *c.Image, c.File
			i, err = s.data.FindResult(lastID, lastFile)
			if err == nil {
				err = s.measure(ctx, i)
			}
			if err != nil {
				return err
			}
		}
		r := &s.runs[i]
		o, err := c.Object(r.size)
		if err != nil {
			return err
		}
		r.seen = true
		s.predictions++
		if class, ok := classes[int(*c.Category)]; ok {
			o.Class = int32(class)
			o.Score = float64(*c.Score)
			r.found = append(r.found, o)
			s.classes.Used[class] = true
		} else {
			s.classes.Unknown["id "+strconv.Itoa(int(*c.Category))]++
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
