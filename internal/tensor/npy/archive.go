package npy

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"ortrun/internal/tensor"
)

// deflateRatio is the most by which deflate can shrink anything.
const deflateRatio = 1032

// Archive is an open .npz file. An array is read only when asked for.
type Archive struct {
	Names []string // in the file's order, without ".npy"
	files []*zip.File
}

// IsArchive says whether data starts as a .npz file does.
func IsArchive(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("PK\x05\x06"))
}

// OpenArchive reads the list of arrays in a .npz file of the given size.
func OpenArchive(r io.ReaderAt, size int64) (*Archive, error) {
	// An array's name is never used as a path, so any will do.
	reader, err := zip.NewReader(r, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return nil, fmt.Errorf("not a whole .npz file: %w", err)
	}
	a := &Archive{files: reader.File}
	left := uint64(size)
	for _, file := range a.files {
		if file.CompressedSize64 > left || file.UncompressedSize64 > min(file.CompressedSize64*deflateRatio, tensor.MaxBytes) {
			return nil, fmt.Errorf("%q claims %d bytes, which a file of %d cannot hold", file.Name, file.UncompressedSize64, size)
		}
		left -= file.CompressedSize64
		a.Names = append(a.Names, strings.TrimSuffix(file.Name, ".npy"))
	}
	return a, checkDistinct(a.Names)
}

// Read returns the array of that name.
func (a *Archive) Read(name string) (Array, error) {
	i := slices.Index(a.Names, name)
	if i < 0 {
		return Array{}, fmt.Errorf("no array is named %q: the archive has %s", name, List(a.Names))
	}
	array, err := readMember(a.files[i])
	if err != nil {
		return Array{}, fmt.Errorf("array %q: %w", name, err)
	}
	return array, nil
}

// List joins the first few names, for a message.
func List(names []string) string {
	const most = 12
	n := len(names)
	switch {
	case n == 0:
		return "none"
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), n-most)
	}
	return strings.Join(names, ", ")
}

func readMember(file *zip.File) (Array, error) {
	r, err := file.Open()
	if err != nil {
		return Array{}, err
	}
	defer r.Close()
	// The spare room lets it read on to the end, where the checksum is checked.
	data := bytes.NewBuffer(make([]byte, 0, file.UncompressedSize64+bytes.MinRead))
	if _, err := data.ReadFrom(r); err != nil {
		return Array{}, err
	}
	return Decode(data.Bytes())
}

// WriteArchive writes tensors as a .npz file, like [WriteArrays].
func WriteArchive(w io.Writer, names []string, tensors []*tensor.Tensor) error {
	arrays := make([]Array, len(tensors))
	for i, t := range tensors {
		arrays[i].Tensor = t
	}
	return WriteArrays(w, names, arrays)
}

// WriteArrays writes a .npz file without compression, as numpy.savez does. It
// holds no dates, so the same arrays give the same bytes.
func WriteArrays(w io.Writer, names []string, arrays []Array) error {
	if len(names) != len(arrays) {
		return fmt.Errorf("%d names for %d arrays", len(names), len(arrays))
	}
	if err := checkDistinct(names); err != nil {
		return err
	}
	archive := zip.NewWriter(w)
	for i, array := range arrays {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: names[i] + ".npy", Method: zip.Store})
		if err == nil {
			err = array.Write(member)
		}
		if err != nil {
			return fmt.Errorf("array %q: %w", names[i], err)
		}
	}
	return archive.Close()
}

func checkDistinct(names []string) error {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if seen[name] {
			return fmt.Errorf("two arrays are named %q", name)
		}
		seen[name] = true
	}
	return nil
}
