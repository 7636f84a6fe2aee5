package predict

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/source"
	"ortrun/internal/model/examples"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/result"
)

// Examples turn an embedding model into a classifier. With [Options.Then] that is the second model.
type Examples struct {
	Dir   string   // has a subfolder of pictures for each class; "" for none
	Floor *float64 // the similarity below which the class is unknown; nil lets the examples decide

	first *Options // those of the detector, if the model is a second one
}

// readWithExamples reads an embedding model, and appends a classifier to its graph.
func (o Options) readWithExamples(ctx context.Context) (Model, error) {
	if o.Model == "" { // there is no need to download the default
		return Model{}, hint.With(OptionError{errors.New("--examples needs an embedding model")}, "add -m dinov2_small")
	}
	if o.Prompts.isAskedFor() || o.Overrides.Labels != nil {
		return Model{}, OptionError{errors.New("--examples names the classes after its folders, so the model can have no prompts or labels")}
	}
	given := o.Examples
	listed, warnings, err := examples.List(given.Dir)
	if err != nil {
		return Model{}, fmt.Errorf("--examples: %w", err)
	}
	o.Examples, o.Prompts = Examples{}, Prompts{}
	m, err := o.ReadModel(ctx)
	if err != nil {
		return Model{}, err
	}
	if m.Spec.Task != result.Embed {
		err := OptionError{fmt.Errorf("--examples needs embeddings, and the model's task is %s", m.Spec.Task)}
		return Model{}, hint.With(err, "name an embedding model, such as dinov2_small, with -m, or with --then to classify each box")
	}
	embedded, err := o.embedExamples(ctx, m, listed, given.first)
	if err == nil {
		m.Examples, err = examples.Fit(embedded.Examples, examples.Options{Floor: given.Floor, Faces: embedded.Faces})
	}
	if err != nil {
		return Model{}, fmt.Errorf("--examples: %w", err)
	}
	m.Examples.Warnings = slices.Concat(warnings, embedded.Warnings)
	return m, m.appendClassifier()
}

// appendClassifier gives the model the graph and the Spec of its Examples.
func (m *Model) appendClassifier() (err error) {
	embedder, path := m.Spec, m.File.Path
	if m.File.OnDisk() {
		m.File, err = onnx.LoadLazily(path)
		if err != nil {
			return err
		}
	}
	m.File, m.Towers = m.Examples.AppendTo(m.File, &embedder.Head), nil
	m.File.SetMeta(family.MetadataKey, "{}")
	settings := embedder.Overrides()
	settings.Family, settings.TaskOverrides = "", family.TaskOverrides{}
	settings.Task, settings.Labels = result.Classify, m.Examples.Names
	m.Spec, err = family.Resolve(m.File, settings) // with no Path, so that the embedder's own files are not read again
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(m.Spec.Recipe, embedder.Recipe) {
		return errors.New("--examples: as a classifier, the model would get other pixels than its examples did")
	}
	m.File.Path = path
	m.Spec.Notes, m.Spec.Files = embedder.Notes, embedder.Files
	return nil
}

// embeds says whether the model is an embedding model, or a classifier that was made of one.
func (m Model) embeds() bool {
	_, isMadeOfOne := m.File.Meta(examples.MetadataKey)
	return m.Spec.Task == result.Embed || isMadeOfOne
}

// embedExamples runs the model m on the examples, unless the cache has their embeddings.
func (o Options) embedExamples(ctx context.Context, m Model, listed []examples.Example, first *Options) (examples.Embedded, error) {
	embedder, err := m.Embedder()
	if err != nil {
		return examples.Embedded{}, err
	}
	settings := fmt.Sprint(embedder, o.Precision)
	if o.Reader != nil {
		settings += o.Reader.Background.String()
	}
	if first != nil {
		detector, err := first.ReadModel(ctx)
		if err != nil {
			return examples.Embedded{}, err
		}
		// In a picture with objects of several kinds, nothing tells which is the example.
		if len(detector.Spec.Names()) <= 1 || len(first.Thresholds.Classes)+len(first.Then.Classes) > 0 {
			identity, err := detector.Identity()
			if err != nil {
				return examples.Embedded{}, err
			}
			o = *first
			o.Then.Prompts = Prompts{}
			settings += fmt.Sprint(identity, o.Thresholds.Classes, o.Then.Classes, o.Then.Margin, o.Then.NoAlign)
		}
	}
	var cache examples.Cache
	if graphs := o.Session.CacheDir; graphs != "" {
		cache = examples.OpenCache(filepath.Join(filepath.Dir(graphs), "examples"), settings, listed)
	}
	if embedded, ok := cache.Read(); ok {
		return embedded, nil
	}
	embedded, err := o.runExamples(ctx, listed)
	if err == nil {
		cache.Write(embedded)
	}
	return embedded, err
}

// runExamples loads the model for the examples alone, with none of the settings that are meant for the inputs.
func (o Options) runExamples(ctx context.Context, listed []examples.Example) (examples.Embedded, error) {
	o.Examples = Examples{}
	o.Thresholds, o.Tracked, o.Tile, o.Images = Thresholds{Classes: o.Thresholds.Classes}, false, 0, len(listed)
	o.Warn = nil // the classifier gives the model's warnings
	reader := NewReader(nil, 0, 1)
	if o.Reader != nil {
		reader.Background, reader.MaxPixels = o.Reader.Background, o.Reader.MaxPixels
	}
	o.Reader = reader
	p, err := Load(ctx, o)
	if err != nil {
		return examples.Embedded{}, err
	}
	defer p.Close()

	items := func(yield func(source.Item) bool) {
		for _, e := range listed {
			if !yield(source.Item{Name: e.Path, Path: e.Path}) {
				return
			}
		}
	}
	gathered := examples.Gatherer{Listed: listed}
	sink := Sink{FirstOnly: true, Each: func(out *Output) error { return gathered.Add(out.Record) }}
	if p.Second != nil {
		sink.Pixels = true
		sink.Ready = func(out *Output) error { return p.searchExample(ctx, out) }
	}
	if err := p.StreamTo(ctx, items, sink); err != nil {
		return examples.Embedded{}, err
	}
	return gathered.Finish()
}

// searchExample looks again at an example in which nothing was found. Often it is a tight crop,
// and a detector misses an object that fills its input.
func (p *Predictor) searchExample(ctx context.Context, out *Output) error {
	if slices.ContainsFunc(out.Record.Detections, func(d result.Detection) bool { return d.Then != nil }) {
		return nil
	}
	rec, err := p.Predict(ctx, Request{Image: out.Image, Thresholds: Thresholds{Thorough: true}})
	if err == nil {
		out.Record.Detections = rec.Detections
	}
	return err
}
