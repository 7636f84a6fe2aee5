// Package arrays is the logic of 'ortrun tensor', and reads the arrays of 'ortrun run'.
//
// An array on the command line, called a ref here, is one of
//
//	FILE.npy   FILE.pb   FILE.npz:NAME   FILE.npz   PHOTO.jpg   -   [[1,2],[3,4]]
//
// A file's format is known by its content, as it must be on stdin.
package arrays

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/usage"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// A Reader reads the arrays of one command.
type Reader struct {
	Background imageio.Background // for a transparent image

	Stdin io.Reader // nil if it is a terminal
	// Output is the file that the command will write, which is therefore refused as an input.
	Output string
	Guard  *replace.Guard

	usedStdin bool
}

// All reads every array that ref stands for: all of a bare .npz, and otherwise one. The
// name of an array that has none is "". The numbers of a literal get dtype literal or, if
// that is zero, the dtype that NumPy would give them.
func (r *Reader) All(ctx context.Context, ref string, literal tensor.DType) ([]string, []npy.Array, error) {
	var names []string
	var arrays []npy.Array
	err := r.open(ctx, ref, literal, func(found []string, read arrayReader) (err error) {
		names, arrays = found, make([]npy.Array, len(found))
		for i := 0; i < len(names) && err == nil; i++ {
			arrays[i], err = read(names[i])
		}
		return err
	})
	return names, arrays, err
}

// Numbers reads one array of numbers. literal is as for [Reader.All].
func (r *Reader) Numbers(ctx context.Context, ref string, literal tensor.DType) (t *tensor.Tensor, err error) {
	err = r.open(ctx, ref, literal, func(names []string, read arrayReader) error {
		if len(names) != 1 {
			return errNotOne(ref, names)
		}
		array, err := read(names[0])
		if err == nil {
			t, err = array.Numbers()
		}
		return err
	})
	return t, err
}

func errNotOne(ref string, names []string) error {
	err := usage.Errorf("it holds %d arrays, and one is needed", len(names))
	if len(names) == 0 || ref == source.Stdin {
		return err
	}
	return hint.With(err, "choose one as in %s:%s; the names are %s", ref, names[0], npy.List(names))
}

// Protect names a file as an input, and checks that the output may be written.
func (r *Reader) Protect(path string) error {
	if r.Output == Stdout || r.Output == "" {
		return nil
	}
	r.Guard.Protect(path)
	return usage.Mark(r.Guard.Check(r.Output, nil))
}

type arrayReader func(name string) (npy.Array, error)

// open calls use with the names that ref stands for.
func (r *Reader) open(ctx context.Context, ref string, literal tensor.DType, use func([]string, arrayReader) error) error {
	if IsLiteral(ref) {
		array, err := npy.ParseLiteral(ref, literal)
		if err != nil {
			return usage.Errorf("bad array %.40s: %w", ref, err)
		}
		return In(ref, use([]string{""}, func(string) (npy.Array, error) { return array, nil }))
	}
	path, member := Split(ref)
	in, err := r.openFile(path)
	if err != nil {
		return err
	}
	if file, ok := in.(*os.File); ok && path != source.Stdin {
		defer file.Close()
	}
	names, read, err := r.openArrays(ctx, in, path, member)
	if err == nil {
		err = use(names, read)
	}
	return In(path, err)
}

func (r *Reader) openFile(path string) (io.Reader, error) {
	if err := r.Protect(path); err != nil {
		return nil, err
	}
	switch {
	case path != source.Stdin:
		return os.Open(path)
	case r.usedStdin:
		return nil, usage.Errorf("- is given twice, but stdin holds only one array")
	case r.Stdin == nil:
		return nil, usage.Errorf("- stands for an array on stdin, which is a terminal")
	}
	r.usedStdin = true
	return r.Stdin, nil
}

// IsLiteral tells values, even mistyped ones, from a file's name. A file that
// is named like a number is reached as ./0.
func IsLiteral(ref string) bool {
	if _, err := npy.ParseLiteral(ref, 0); err == nil {
		return true
	}
	path, _ := Split(ref)
	_, err := os.Stat(path)
	if err == nil || ref == source.Stdin || ref == "" {
		return false
	}
	return strings.HasPrefix(ref, "[") || strings.Trim(ref, "0123456789+-.,e() ") == ""
}

// Split splits FILE:NAME. Either part may hold colons, as in
// C:\out.npz:conv:0, so it looks for the file.
func Split(ref string) (path, member string) {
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

// In puts the name of an array's source before an error.
func In(ref string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", Name(ref), err)
}

// Name is what a message calls a ref.
func Name(ref string) string {
	if ref == source.Stdin {
		return "stdin"
	}
	return ref
}
