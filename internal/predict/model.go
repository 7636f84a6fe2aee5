package predict

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/examples"
	"ortrun/internal/model/family"
	"ortrun/internal/model/hub"
	"ortrun/internal/model/prompt"
	"ortrun/internal/onnx"
	"ortrun/internal/preprocess"
)

// Model is a model's file, without its weights, and how to use it.
type Model struct {
	File *onnx.Model
	Spec *family.Spec
	// Overrides gave Spec from File. They include what the catalogue says.
	Overrides family.Overrides
	// PairedWith names the second model, if this is the first of a pair in the catalogue.
	PairedWith string

	// Towers is set if the model reads text. Texts are then its prompts, each in its template.
	Towers *prompt.Model
	Texts  []string

	// Examples is set if the model is a classifier that was made of them. Overrides are then the embedding model's.
	Examples *examples.Classifier

	textFiles      []string
	scoringWarning string
	noScores       error // why File is not the graph that takes prompts
}

// Files lists the model's own file, and then any others that its outputs depend on.
func (m Model) Files() []string {
	others, _ := m.File.ExternalFiles() // opening a session reports any error
	if checkpoint.Is(m.File.Path) {
		others = append(others, checkpoint.ConfigPath(m.File.Path))
	}
	files := append([]string{m.File.Path}, others...)
	for _, file := range m.textFiles {
		if !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

// ReadModel finds a model and works out its Spec. If only the Spec fails, the
// file is returned with the error.
func (o Options) ReadModel(ctx context.Context) (Model, error) {
	if o.Examples.Dir != "" && o.Then.Model == "" {
		return o.readWithExamples(ctx)
	}
	if o.Model == "" && o.Prompts.isAskedFor() { // there is no need to download the default
		return Model{}, ErrReadsNoText
	}
	found, err := o.Hub.Resolve(ctx, o.Model)
	if err != nil {
		return Model{}, err
	}
	m := Model{Overrides: o.Overrides, PairedWith: found.Then}
	if found.Spec != nil {
		m.Overrides.Catalogue = found.Spec
	}
	m.Towers, err = prompt.Open(found, &o.Hub)
	switch {
	case err != nil:
	case m.Towers != nil:
		err = m.readTowers(ctx, &o)
	default:
		err = m.read(found)
		if m.File != nil && o.Prompts.isAskedFor() {
			return Model{}, ErrReadsNoText
		}
	}
	return m, err
}

// read reads a model that takes no prompts.
func (m *Model) read(found hub.Model) error {
	read := func(opts checkpoint.Options) (err error) {
		m.File, err = found.Open(opts)
		if err == nil {
			m.Spec, err = family.Resolve(m.File, m.Overrides)
		}
		return err
	}
	err := read(checkpoint.Options{})
	if err != nil || !checkpoint.Is(found.Path) {
		return err
	}
	// Now that its pictures are known, a checkpoint's graph is built again for just those.
	recipe := m.Spec.Recipe
	opts := checkpoint.Options{Padded: recipe.Pad == preprocess.PadZero}
	takesAnySize := m.File.Inputs()[0].Type.Shape[2].Size < 0
	if recipe.HasOneSize() && takesAnySize {
		opts.Size = recipe.Size
	}
	if opts != (checkpoint.Options{}) {
		err = read(opts)
	}
	return err
}

// ReadForExport is [Options.ReadModel] for [Model.WriteONNX]. An ONNX file can be copied even if it has no Spec,
// as a model for text has none. With [Options.Then], it reads the second model.
func (o Options) ReadForExport(ctx context.Context) (Model, error) {
	if o.Then.Model != "" {
		o = o.Second()
	}
	o.Overrides.AllowUnknown = o.Examples.Dir == ""
	m, err := o.ReadModel(ctx)
	if m.File != nil && m.File.OnDisk() && family.Sidecar(m.File.Path) == "" {
		return m, nil
	}
	return m, err
}

// CheckSingle refuses a pair, for work that makes one file of a model.
func (m Model) CheckSingle() error {
	if m.PairedWith == "" {
		return nil
	}
	return hint.With(errors.New("the name stands for two models, and a file holds one"), "'ortrun pull' lists the name of each")
}

// WriteONNX writes the model as one standard ONNX file, whether it is on disk, a checkpoint, or only
// in memory. If it has a Spec, the file's metadata gets its labels and settings, so it needs no other file.
func (m Model) WriteONNX(w io.Writer) (err error) {
	if err := m.CheckSingle(); err != nil {
		return err
	}
	file := new(*m.File)
	if len(m.Texts) > 0 {
		file = m.withPromptsInside()
	}
	switch {
	case file.OnDisk():
		file, err = file.Whole()
	case checkpoint.Is(file.Path):
		file, err = checkpoint.Fold(file)
	}
	if err == nil && m.Spec != nil {
		err = storeSpec(file, m.Spec)
	}
	if err != nil {
		return err
	}
	return file.WriteOneFile(w)
}

// storeSpec puts a Spec into a model's metadata, and checks that the model then gives it back by itself.
func storeSpec(file *onnx.Model, spec *family.Spec) error {
	settings, err := family.Draft(file, spec)
	if err != nil {
		return err
	}
	stored, err := family.Store(file, settings)
	if err != nil {
		return fmt.Errorf("the model's settings cannot be stored in its file: %v", err) //nolint:errorlint // its hint is about flags
	}
	stored.Head.Trial = spec.Head.Trial // a stored family confirms the reading, which changes no answer
	if stored.Task != spec.Task || !reflect.DeepEqual(stored.Recipe, spec.Recipe) || !stored.Head.Equal(&spec.Head) {
		return errors.New("the model's settings cannot be stored in its file, which would give other answers")
	}
	return nil
}
