// Package examples makes a classifier of an embedding model and some pictures of each class.
//
// [List] finds the pictures, and [Fit] learns from their embeddings. [Classifier.AppendTo] puts
// what was learnt at the end of the model's graph, so to the rest of ortrun it is a classifier like any other.
package examples

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// Limits. The time to fit grows with the square of the number of examples.
const (
	maxExamples = 10_000
	maxValues   = 1 << 25 // in all their embeddings
)

// Unknown names the last class, which is that of a picture that is like no example.
// A folder of this name holds examples of it.
const Unknown = "unknown"

// An Example is a picture of a class.
type Example struct {
	Path, Class string
	Embedding   []float32
}

// List finds the pictures in each of a folder's subfolders, and says what it left out.
func List(dir string) (examples []Example, warnings []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, err
	}
	ignored := new(source.Ignored)
	var loose, videos []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		info, err := os.Stat(path)
		switch {
		case strings.HasPrefix(entry.Name(), "."):
			continue
		case err != nil:
			return nil, nil, err
		case !info.IsDir():
			if source.IsMediaName(path) {
				loose = append(loose, path)
			}
			continue
		}
		before := len(examples)
		for item := range source.Walk(source.Options{Args: []string{path}, Ignored: ignored, MayBeEmpty: true}) {
			switch {
			case item.Err != nil:
				return nil, nil, fmt.Errorf("%s: %w", item.Name, item.Err)
			case item.Video:
				videos = append(videos, item.Name)
			case len(examples) == maxExamples:
				return nil, nil, fmt.Errorf("%s has more than the limit of %d examples", dir, maxExamples)
			default:
				examples = append(examples, Example{Path: item.Path, Class: result.EscapeSource(entry.Name())})
			}
		}
		if len(examples) == before {
			warnings = append(warnings, path+" has no picture, so it is not a class")
		}
	}
	if len(examples) == 0 {
		err := errors.New(dir + " has no subfolder with pictures")
		return nil, nil, hint.With(err, "put the examples of each class in a folder of its name, such as %s", filepath.Join(dir, "cat", "1.jpg"))
	}
	if loose != nil {
		warnings = append(warnings, fmt.Sprintf("left out %s in no class's folder, such as %s", text.Count(len(loose), "file"), loose[0]))
	}
	if videos != nil {
		warnings = append(warnings, fmt.Sprintf("left out %s, such as %s, since an example must be a picture", text.Count(len(videos), "video"), videos[0]))
	}
	if skipped := ignored.Warning(); skipped != "" {
		warnings = append(warnings, skipped)
	}
	return examples, warnings, nil
}
