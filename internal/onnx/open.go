package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"ortrun/internal/base/hint"
)

// Open reads a model's structure and its small constants. The weights stay on
// disk until [Tensor.Array] asks for them, and the model cannot be marshalled.
func Open(path string) (*Model, error) { return open(path, false) }

// LoadLazily is [Load] for a file that stays as it is meanwhile. Each weight is read only
// when [Tensor.Array] or [Model.Marshal] needs it, and is not kept.
func LoadLazily(path string) (*Model, error) { return open(path, true) }

func open(path string, lazily bool) (*Model, error) {
	size, err := modelSize(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	defer file.Close()
	return (&decoder{file: file, size: size, path: path, lazily: lazily}).checkedModel()
}

// Load reads all of a model's file. External weights stay where they are.
func Load(path string) (*Model, error) {
	if _, err := modelSize(path); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	d := newDecoder(data)
	d.path = path
	return d.checkedModel()
}

func modelSize(path string) (int, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return 0, cannotRead(path, err)
	case info.IsDir():
		return 0, fmt.Errorf("%s is a folder, not an ONNX model", path)
	case !info.Mode().IsRegular():
		return 0, hint.With(fmt.Errorf("%s is a pipe or device, and a model must be a file", path), "save it to a file first")
	case info.Size() == 0:
		return 0, fmt.Errorf("%s is empty, not an ONNX model", path)
	case info.Size() > maxFileSize:
		err := fmt.Errorf("%s is not an ONNX model: it has %d MiB, and the format allows 2 GiB", path, info.Size()>>20)
		return 0, hint.With(err, "a larger model keeps its weights in a second file: give the small .onnx")
	}
	return int(info.Size()), nil
}

func cannotRead(path string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("cannot read the model %s: %w", path, err)
}

// checkedModel decodes a model, or says what the file is instead.
func (d *decoder) checkedModel() (*Model, error) {
	head := bytes.Clone(d.read(0, min(d.size, 512)))
	m := d.model()
	// The opsets follow the graph, and have been required since IR version 3.
	if m.Graph == nil || m.Opsets == nil && m.IRVersion >= 3 {
		d.fail(errCutShort)
	}
	if d.err == nil && m.IRVersion > 0 {
		return m, nil
	}
	if _, ok := errors.AsType[*fs.PathError](d.err); ok {
		return nil, cannotRead(d.path, d.err)
	}
	if kind := recognise(head, d.path); kind.what != "" {
		return nil, hint.With(fmt.Errorf("%s is %s, not an ONNX model", d.path, kind.what), "%s", kind.advice)
	}
	if m.IRVersion <= 0 || m.IRVersion > 99 {
		return nil, fmt.Errorf("%s is not an ONNX model", d.path)
	}
	if errors.Is(d.err, errCutShort) {
		err := fmt.Errorf("%s is an ONNX model cut short: it ends after %d bytes", d.path, d.size)
		return nil, hint.With(err, "download or copy it again")
	}
	return nil, fmt.Errorf("%s is an ONNX model that is %w", d.path, d.err)
}
