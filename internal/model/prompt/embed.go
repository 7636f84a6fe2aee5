package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/hub"
	"ortrun/internal/onnx"
	"ortrun/internal/session"
	"ortrun/internal/tensor"
)

// Options says how texts become vectors. The text tower always runs on the CPU.
type Options struct {
	Start    func(context.Context) error // starts ONNX Runtime, and is called only if a vector is in no cache
	CacheDir string                      // a folder of this package's own, or "" for no cache on disk
	Private  bool                        // new vectors are not written there
	Warn     func(warning string)
}

// textsInRun is enough to make reading the weights a small part of a run.
const textsInRun = 16

// Embed returns a unit vector for each text, in the space of the model's pictures. They are read-only.
// The text tower is loaded only if some are in no cache, and is freed afterwards.
func (m *Model) Embed(ctx context.Context, texts []string, opts Options) ([][]float32, error) {
	vectors := make([][]float32, len(texts))
	// fill takes what a cache has, and returns the places that are still empty.
	fill := func(read func(string) []float32) (empty []int) {
		for i, text := range texts {
			if vectors[i] == nil {
				vectors[i] = read(text)
			}
			if vectors[i] == nil {
				empty = append(empty, i)
			}
		}
		return empty
	}
	for _, text := range texts {
		if err := checkText(text); err != nil {
			return nil, err
		}
	}
	if fill(m.memory.read) == nil {
		return vectors, nil
	}
	files, err := m.TextFiles(ctx)
	if err != nil {
		return nil, err
	}
	cache := openCache(opts.CacheDir, files)
	if fill(cache.read) == nil {
		return vectors, nil
	}

	select {
	case m.busy <- struct{}{}:
		defer func() { <-m.busy }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var missing []string
	for _, i := range fill(m.memory.read) { // another caller may have had the same texts
		missing = append(missing, texts[i])
	}
	computed := map[string][]float32{}
	err = m.compute(ctx, files[0], missing, opts, func(text string, vector []float32, isWhole bool) {
		computed[text] = vector
		if !isWhole { // it is not kept, so that each use of it is warned of
			opts.Warn(fmt.Sprintf("the model's vocabulary lacks some characters of %.80q, so it does not read them", text))
			return
		}
		m.memory.write(text, vector)
		if !opts.Private {
			cache.write(text, vector)
		}
	})
	fill(func(text string) []float32 { return computed[text] })
	return vectors, err
}

// TextFiles lists the files on which the vectors of texts depend, the text tower's own first.
func (m *Model) TextFiles(ctx context.Context) ([]string, error) {
	path, err := m.towers.textPath(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := tokenizerDir(path)
	if err != nil {
		return nil, err
	}
	weights, err := hub.OtherWeights(path)
	files := slices.Concat([]string{path, beside(path, "config.json")}, weights)
	for _, name := range checkpoint.TokenizerFiles {
		files = append(files, filepath.Join(dir, name))
	}
	return slices.DeleteFunc(files, isMissing), err
}

// compute runs the text tower in the file at path, and hands on each vector as soon as it is known.
func (m *Model) compute(ctx context.Context, path string, texts []string, opts Options, use func(text string, vector []float32, isWhole bool)) error {
	if len(texts) == 0 {
		return nil
	}
	var tokens tokenized
	var tokenizing errgroup.Group
	tokenizing.Go(func() error { // a large vocabulary takes longer to load than the tower
		dir, err := tokenizerDir(path)
		if err == nil {
			tokens, err = m.kind.tokenize(dir, texts)
		}
		return err
	})
	tower, s, err := m.openTower(ctx, path, opts)
	if err == nil {
		defer s.Close()
	}
	if err := cmp.Or(tokenizing.Wait(), err); err != nil {
		return err
	}

	count := textsInRun
	if shape, _ := tower.Inputs()[0].Type.Sizes(); len(shape) > 0 && shape[0] > 0 {
		count = shape[0]
	}
	for first := 0; first < len(texts); first += count {
		ids := tokens.ids[first:min(first+count, len(texts))]
		inputs, err := m.kind.textInputs(tower, ids, tokens.pad)
		if err != nil {
			return err
		}
		outputs := make([]*tensor.Tensor, 1)
		if err := s.Run(ctx, inputs, outputs); err != nil {
			return fmt.Errorf("the text tower: %w", err)
		}
		for row := range ids {
			vector, err := unitRow(outputs[0], row)
			if err != nil {
				return fmt.Errorf("the text tower in %s: %w", path, err)
			}
			use(texts[first+row], vector, !tokens.unknown[first+row])
		}
	}
	return nil
}

func (m *Model) openTower(ctx context.Context, path string, opts Options) (*onnx.Model, *session.Session, error) {
	tower, err := m.towers.text(path)
	if err != nil {
		return nil, nil, err
	}
	inputs := tower.Inputs()
	if len(inputs) == 0 || len(inputs[0].Type.Shape) == 2 && inputs[0].Type.Shape[0].Size > MaxPrompts {
		return nil, nil, fmt.Errorf("the text tower in %s has no input for a few texts", path)
	}
	if err := opts.Start(ctx); err != nil {
		return nil, nil, err
	}
	s, err := session.Open(tower, session.Options{FewRuns: true, Spin: true})
	return tower, s, err
}

// unitRow returns a row of a table, scaled to a length of 1.
func unitRow(table *tensor.Tensor, index int) ([]float32, error) {
	row, err := table.Select(0, index)
	if err != nil || len(row.Shape()) != 1 {
		return nil, fmt.Errorf("it gives the shape %s, expected a vector for each text", tensor.FormatShape(table.Shape()))
	}
	values, _ := tensor.Data[float32](row.Cast(tensor.Float32).Contiguous()) // it is of that type
	squares := 0.0
	for _, v := range values {
		squares += float64(v) * float64(v)
	}
	length := math.Sqrt(squares)
	if !(length > 0) || math.IsInf(length, 0) {
		return nil, errors.New("it gives NaN, infinity or only zeros")
	}
	unit := make([]float32, len(values))
	for i, v := range values {
		unit[i] = float32(float64(v) / length)
	}
	return unit, nil
}
