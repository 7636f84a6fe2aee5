package onnx

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"ortrun/internal/base/hint"
)

// Open reads a model's structure and its small constants. The weights stay on
// disk until [Tensor.Array] asks for them, and the model cannot be marshalled.
func Open(path string) (*Model, error) {
	size, err := modelSize(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, cannotRead(path, err)
	}
	defer file.Close()
	return (&decoder{file: file, size: size, path: path}).checkedModel()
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
	if what, advice := recognise(head); what != "" {
		return nil, hint.With(fmt.Errorf("%s is %s, not an ONNX model", d.path, what), "%s", advice)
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

// recognise names the files that people give in place of a model, by their
// first bytes.
func recognise(head []byte) (what, advice string) {
	const export = "export it to ONNX first"
	at := func(offset int, magic string) bool {
		return bytes.HasPrefix(head[min(offset, len(head)):], []byte(magic))
	}
	mime := http.DetectContentType(head)
	switch {
	case at(0, "version https://git-lfs"):
		return "a Git LFS pointer", "fetch the real file with 'git lfs pull'"
	case mime == "application/zip" && bytes.Contains(head, []byte("data.pkl")), at(0, "\x80\x02\x8a\x0a"):
		return "a PyTorch file", export + ", as in 'yolo export model=MODEL.pt format=onnx'"
	case at(4, "TFL3"):
		return "a TensorFlow Lite model", export
	case at(4, "ORTM"):
		return "in ONNX Runtime's own .ort format", "give the .onnx file that it was made from"
	case at(0, "GGUF"), at(0, "\x89HDF"), at(5, "\x00\x00\x00{\""):
		return "a file of weights (GGUF, HDF5 or safetensors)", export
	case mime == "application/zip", mime == "application/x-gzip":
		return "an archive", "unpack it first"
	case strings.HasPrefix(mime, "image/"):
		return "an image", "check the order of the arguments"
	case strings.HasPrefix(mime, "text/html"):
		return "an HTML page", "download the raw file, not the page that shows it"
	case strings.HasPrefix(mime, "text/"):
		return "text", ""
	}
	return "", ""
}
