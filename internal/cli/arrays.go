package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"ortrun/internal/hint"
	"ortrun/internal/npy"
	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// An array on the command line is one of
//
//	FILE.npy   FILE.pb   FILE.npz:NAME   FILE.npz   -   [[1,2],[3,4]]
//
// A file's format is known by its content, as it must be on stdin.

// readArray reads one array. The numbers of a literal get dtype literal or, if
// that is zero, the dtype that NumPy would give them.
func (a *app) readArray(ref string, literal tensor.DType) (npy.Array, error) {
	if isArrayLiteral(ref) {
		array, err := npy.ParseLiteral(ref, literal)
		if err != nil {
			err = usagef("bad array %.40s: %w", ref, err)
		}
		return array, err
	}
	names, arrays, err := a.readArrays(ref)
	if err != nil {
		return npy.Array{}, err
	}
	if len(arrays) != 1 {
		err = usagef("%s holds %d arrays, and one is needed", arraySource(ref), len(arrays))
		if len(arrays) > 1 && ref != "-" {
			err = hint.With(err, "choose one as in %s:%s; the names are %s", ref, names[0], npy.List(names))
		}
		return npy.Array{}, err
	}
	return arrays[0], nil
}

// readArrays reads every array that ref stands for: all of a bare .npz, and
// otherwise one. The name of an array that has none is "".
func (a *app) readArrays(ref string) (names []string, arrays []npy.Array, err error) {
	if isArrayLiteral(ref) {
		array, err := a.readArray(ref, 0)
		return []string{""}, []npy.Array{array}, err
	}
	path, member := arrayFile(ref)
	var data []byte
	if path == "-" {
		if isTerminal(a.stdin) {
			return nil, nil, usagef("- stands for an array on stdin, which is a terminal")
		}
		data, err = io.ReadAll(a.stdin)
	} else if archive, size := openArchiveFile(path); archive != nil {
		defer archive.Close()
		names, arrays, err = readArchive(archive, size, member)
		return names, arrays, inArray(path, err)
	} else {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, nil, err
	}
	names, arrays, err = decodeArrays(data, path, member)
	return names, arrays, inArray(path, err)
}

// isArrayLiteral tells values from a file's name. A file named like a number is
// reached as ./0.
func isArrayLiteral(ref string) bool {
	if _, err := npy.ParseLiteral(ref, 0); err == nil {
		return true
	}
	path, _ := arrayFile(ref)
	_, err := os.Stat(path)
	return err != nil && strings.HasPrefix(strings.TrimSpace(ref), "[") && !strings.Contains(ref, ".np") && !strings.HasSuffix(ref, ".pb")
}

// arrayFile splits FILE:NAME. Either part may hold colons, as in
// C:\out.npz:conv:0, so it looks for the file.
func arrayFile(ref string) (path, member string) {
	for end := len(ref); end > 0; end = strings.LastIndexByte(ref[:end], ':') {
		if info, err := os.Stat(ref[:end]); err == nil && !info.IsDir() {
			return ref[:end], strings.TrimPrefix(ref[end:], ":")
		}
	}
	if stem, member, ok := strings.Cut(ref, ".npz:"); ok {
		return stem + ".npz", member
	}
	return ref, ""
}

func arraySource(ref string) string {
	if ref == "-" {
		return "stdin"
	}
	return ref
}

func inArray(ref string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", arraySource(ref), err)
}

// openArchiveFile opens path if it is a .npz on disk, of which a part can be read
// without the rest.
func openArchiveFile(path string) (*os.File, int64) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, 0
	}
	var start [4]byte
	if _, err := file.ReadAt(start[:], 0); err == nil && npy.IsArchive(start[:]) {
		return file, info.Size()
	}
	file.Close()
	return nil, 0
}

func readArchive(r io.ReaderAt, size int64, member string) ([]string, []npy.Array, error) {
	archive, err := npy.OpenArchive(r, size)
	if err != nil {
		return nil, nil, err
	}
	names := archive.Names
	if member != "" {
		names = []string{member}
	}
	arrays := make([]npy.Array, len(names))
	for i, name := range names {
		if arrays[i], err = archive.Read(name); err != nil {
			return nil, nil, err
		}
	}
	return names, arrays, nil
}

func decodeArrays(data []byte, path, member string) ([]string, []npy.Array, error) {
	switch {
	case len(data) == 0:
		return nil, nil, errors.New("it is empty: expected a .npy, .npz or TensorProto")
	case npy.IsArchive(data):
		return readArchive(bytes.NewReader(data), int64(len(data)), member)
	case member != "":
		return nil, nil, fmt.Errorf("only a .npz has named arrays, and %q was asked for", member)
	case npy.IsArray(data):
		array, err := npy.Decode(data)
		return []string{""}, []npy.Array{array}, err
	}
	proto, err := onnx.ParseTensor(data)
	if err != nil {
		if !strings.HasSuffix(strings.ToLower(path), ".pb") {
			err = fmt.Errorf("it starts with %q: expected a .npy, .npz or TensorProto", data[:min(len(data), 8)])
		}
		return nil, nil, err
	}
	var array npy.Array
	array.Tensor, err = proto.Array()
	return []string{proto.Name}, []npy.Array{array}, err
}
