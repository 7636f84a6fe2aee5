package predict

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/prompt"
	"ortrun/internal/postprocess"
	"ortrun/internal/result"
	"ortrun/models"
)

// EmbedText returns a unit vector for each text, in the space of the embeddings that opts.Model gives
// for pictures. The texts are read as they are, with no template. It never loads the tower for
// pictures, and it starts ONNX Runtime only if a vector is not in the cache.
//
// An [OptionError] says that the model reads no text, or that a text is empty or too long.
func EmbedText(ctx context.Context, opts Options, texts []string) ([][]float32, error) {
	found, err := opts.Hub.Resolve(ctx, opts.Model)
	if err != nil {
		return nil, err
	}
	towers, err := prompt.Open(found, &opts.Hub)
	if err != nil {
		return nil, err
	}
	if towers == nil || towers.Task() != result.Classify {
		if _, err := os.Stat(found.Path); err != nil {
			return nil, err
		}
		err := OptionError{fmt.Errorf("the model %s cannot compare words with whole pictures", opts.Model)}
		return nil, hint.With(err, "use a CLIP or a SigLIP, such as -m %s", models.Search)
	}
	return embed(ctx, towers, texts, opts.forText())
}

// forText returns the options with which a text tower runs.
func (o *Options) forText() prompt.Options {
	text := prompt.Options{
		Start: func(ctx context.Context) error { return StartRuntime(ctx, o.Library, o.Log) },
		Warn: func(warning string) {
			if o.Warn != nil {
				o.Warn(postprocess.Warning(warning))
			}
		},
	}
	if graphs := o.Session.CacheDir; graphs != "" {
		text.CacheDir = filepath.Join(filepath.Dir(graphs), "prompts")
	}
	return text
}

func embed(ctx context.Context, towers *prompt.Model, texts []string, opts prompt.Options) ([][]float32, error) {
	vectors, err := towers.Embed(ctx, texts, opts)
	if errors.Is(err, prompt.ErrPrompt) {
		err = OptionError{err}
	}
	return vectors, err
}
