package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/media/imageio"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// An array on the command line is one of
//
//	FILE.npy   FILE.pb   FILE.npz:NAME   FILE.npz   PHOTO.jpg   -   [[1,2],[3,4]]
//
// A file's format is known by its content, as it must be on stdin.

// readArray reads one array. The numbers of a literal get dtype literal or, if
// that is zero, the dtype that NumPy would give them.
func (o *tensorOptions) readArray(ref string, literal tensor.DType) (npy.Array, error) {
	if isArrayLiteral(ref) {
		array, err := npy.ParseLiteral(ref, literal)
		if err != nil {
			err = usagef("bad array %.40s: %w", ref, err)
		}
		return array, err
	}
	var array npy.Array
	err := o.withArrays(ref, func(names []string, read arrayReader) (err error) {
		if len(names) == 1 {
			array, err = read(names[0])
			return err
		}
		err = usagef("it holds %d arrays, and one is needed", len(names))
		if len(names) > 1 && ref != "-" {
			err = hint.With(err, "choose one as in %s:%s; the names are %s", ref, names[0], npy.List(names))
		}
		return err
	})
	return array, err
}

// readArrays reads every array that ref stands for: all of a bare .npz, and
// otherwise one. The name of an array that has none is "".
func (o *tensorOptions) readArrays(ref string) (names []string, arrays []npy.Array, err error) {
	if isArrayLiteral(ref) {
		array, err := o.readArray(ref, 0)
		return []string{""}, []npy.Array{array}, err
	}
	err = o.withArrays(ref, func(found []string, read arrayReader) (err error) {
		names, arrays = found, make([]npy.Array, len(found))
		for i := 0; i < len(names) && err == nil; i++ {
			arrays[i], err = read(names[i])
		}
		return err
	})
	return names, arrays, err
}

type arrayReader func(name string) (npy.Array, error)

// withArrays opens ref's file, and calls use with the names that ref stands for.
func (o *tensorOptions) withArrays(ref string, use func(names []string, read arrayReader) error) error {
	path, member := arrayFile(ref)
	source := o.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	} else if isTerminal(source) {
		return usagef("- stands for an array on stdin, which is a terminal")
	}
	names, read, err := openArrays(o.cmd.Context(), source, path, member)
	if err == nil {
		err = use(names, read)
	}
	return inArray(path, err)
}

func openArrays(ctx context.Context, source io.Reader, path, member string) ([]string, arrayReader, error) {
	var data bytes.Buffer
	if file, ok := source.(*os.File); ok {
		info, err := file.Stat()
		if err == nil && info.Mode().IsRegular() {
			var start [4]byte
			_, err := file.ReadAt(start[:], 0)
			if err == nil && npy.IsArchive(start[:]) {
				return openArchive(file, info.Size(), member) // one array is read without the rest
			}
			if info.Size() > tensor.MaxBytes {
				return nil, nil, fmt.Errorf("it is larger than the limit of %d GiB", tensor.MaxBytes>>30)
			}
			data.Grow(int(info.Size()) + bytes.MinRead)
		}
	}
	if _, err := data.ReadFrom(source); err != nil {
		return nil, nil, err
	}
	if npy.IsArchive(data.Bytes()) {
		return openArchive(bytes.NewReader(data.Bytes()), int64(data.Len()), member)
	}
	name, array, err := decodeArray(ctx, data.Bytes(), path)
	if err == nil && member != "" && member != name {
		err = fmt.Errorf("only a .npz has named arrays, and %q was asked for", member)
	}
	return []string{name}, func(string) (npy.Array, error) { return array, nil }, err
}

func openArchive(r io.ReaderAt, size int64, member string) ([]string, arrayReader, error) {
	archive, err := npy.OpenArchive(r, size)
	switch {
	case err != nil:
		return nil, nil, err
	case member != "":
		return []string{member}, archive.Read, nil
	}
	return archive.Names, archive.Read, nil
}

// decodeArray reads a .npy, a TensorProto or an image. Only a TensorProto has a name.
func decodeArray(ctx context.Context, data []byte, path string) (name string, array npy.Array, err error) {
	if len(data) == 0 {
		return "", array, errors.New("it is empty: expected a .npy, .npz, TensorProto or image")
	}
	if npy.IsArray(data) {
		array, err = npy.Decode(data)
		return "", array, err
	}
	proto, err := onnx.ParseTensor(data)
	if err == nil {
		array, err = protoArray(proto)
		return proto.Name, array, err
	}
	array, imageErr := imageArray(ctx, data)
	switch {
	case imageErr == nil || imageio.IsImageName(path) || strings.HasPrefix(http.DetectContentType(data), "image/"):
		err = imageErr
	case !strings.HasSuffix(strings.ToLower(path), ".pb"):
		err = fmt.Errorf("it starts with %q: expected a .npy, .npz, TensorProto or image", data[:min(len(data), 8)])
	}
	return "", array, err
}

// imageArray decodes an image file into the upright pixels that infer would see.
func imageArray(ctx context.Context, data []byte) (npy.Array, error) {
	var decoder imageio.Decoder
	img, err := decoder.Decode(ctx, data)
	if err != nil {
		return npy.Array{}, err
	}
	pixels := make([]uint8, 0, 3*img.Width*img.Height)
	for y := range img.Height {
		pixels = append(pixels, img.Row(y)...)
	}
	t, err := tensor.From(pixels, img.Height, img.Width, 3)
	return npy.Array{Tensor: t, Image: true}, err
}

func protoArray(proto *onnx.Tensor) (npy.Array, error) {
	if proto.Elem != onnx.String {
		t, err := proto.Array()
		return npy.Array{Tensor: t}, err
	}
	value, err := proto.Value()
	if err != nil {
		return npy.Array{}, err
	}
	return npy.Array{Strings: npy.Strings{Values: value.Strings, Shape: value.Shape}}, nil
}

// isArrayLiteral tells values, even mistyped ones, from a file's name. A file that
// is named like a number is reached as ./0.
func isArrayLiteral(ref string) bool {
	if _, err := npy.ParseLiteral(ref, 0); err == nil {
		return true
	}
	path, _ := arrayFile(ref)
	_, err := os.Stat(path)
	if err == nil || ref == "-" || ref == "" {
		return false
	}
	return strings.HasPrefix(ref, "[") || strings.Trim(ref, "0123456789+-.,e() ") == ""
}

// arrayFile splits FILE:NAME. Either part may hold colons, as in
// C:\out.npz:conv:0, so it looks for the file.
func arrayFile(ref string) (path, member string) {
	for end := len(ref); end > 0; end = strings.LastIndexByte(ref[:end], ':') {
		info, err := os.Stat(ref[:end])
		if err == nil && !info.IsDir() {
			return ref[:end], strings.TrimPrefix(ref[end:], ":")
		}
	}
	if stem, member, ok := strings.Cut(ref, ".npz:"); ok {
		return stem + ".npz", member
	}
	return ref, ""
}

// inArray puts the name of an array's source before an error.
func inArray(ref string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", arraySource(ref), err)
}

func arraySource(ref string) string {
	if ref == "-" {
		return "stdin"
	}
	return ref
}
