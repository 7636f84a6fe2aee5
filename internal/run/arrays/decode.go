package arrays

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"ortrun/internal/media/imageio"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

func (r *Reader) openArrays(ctx context.Context, in io.Reader, path, member string) ([]string, arrayReader, error) {
	var data bytes.Buffer
	if file, ok := in.(*os.File); ok {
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
	if _, err := data.ReadFrom(in); err != nil {
		return nil, nil, err
	}
	if npy.IsArchive(data.Bytes()) {
		return openArchive(bytes.NewReader(data.Bytes()), int64(data.Len()), member)
	}
	name, array, err := r.decodeArray(ctx, data.Bytes(), path)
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
func (r *Reader) decodeArray(ctx context.Context, data []byte, path string) (name string, array npy.Array, err error) {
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
	array, imageErr := r.imageArray(ctx, data)
	switch {
	case imageErr == nil || imageio.IsImageName(path) || strings.HasPrefix(http.DetectContentType(data), "image/"):
		err = imageErr
	case !strings.HasSuffix(strings.ToLower(path), ".pb"):
		err = fmt.Errorf("it starts with %q: expected a .npy, .npz, TensorProto or image", data[:min(len(data), 8)])
	}
	return "", array, err
}

// imageArray decodes an image file into the upright pixels that infer would see.
func (r *Reader) imageArray(ctx context.Context, data []byte) (npy.Array, error) {
	decoder := imageio.Decoder{Background: r.Background}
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
