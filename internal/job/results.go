package job

import (
	"errors"
	"fmt"
	"io"
	"os"
)

// resultsFile takes the text of the records. Each piece is written in one system call,
// so that a reader at the other end of a pipe has it at once.
type resultsFile struct {
	to      io.Writer
	file    *os.File // nil for stdout
	regular bool     // file can be cut and read again
	size    int64    // of the whole records, with those that are held

	// held, if not nil, takes the text while it is not yet certain that the earlier
	// results should change. That text belongs at heldAt.
	held   *os.File
	heldAt int64
}

// openResults opens a file without changing it.
func openResults(path string) (*resultsFile, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &resultsFile{to: file, file: file, regular: info.Mode().IsRegular(), size: info.Size()}, nil
}

// put writes data whole or, to a regular file, not at all.
func (r *resultsFile) put(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if _, err := r.to.Write(data); err != nil {
		if r.regular && r.held == nil {
			_ = r.cut(r.size) // the write's error says more
		}
		return fmt.Errorf("cannot write the results: %w", err)
	}
	r.size += int64(len(data))
	return nil
}

// cut ends the file at size, and writes on from there.
func (r *resultsFile) cut(size int64) error {
	r.size = size
	if err := r.file.Truncate(size); err != nil {
		return err
	}
	_, err := r.file.Seek(size, io.SeekStart)
	return err
}

// hold is [resultsFile.cut] that takes effect only with [resultsFile.commit].
func (r *resultsFile) hold(size int64) (err error) {
	r.held, err = os.CreateTemp("", "ortrun-*")
	if err != nil {
		return err
	}
	_ = os.Remove(r.held.Name()) // so that a kill leaves nothing; on Windows, dropHeld does it
	r.to, r.heldAt, r.size = r.held, size, size
	return nil
}

// commit moves what is held into the file.
func (r *resultsFile) commit() error {
	defer r.dropHeld()
	length := r.size - r.heldAt
	if err := r.cut(r.heldAt); err != nil {
		return err
	}
	if _, err := io.Copy(r.file, io.NewSectionReader(r.held, 0, length)); err != nil {
		return errors.Join(fmt.Errorf("cannot write the results: %w", err), r.cut(r.heldAt))
	}
	r.size += length
	return nil
}

func (r *resultsFile) dropHeld() {
	if r.held != nil {
		r.held.Close()
		_ = os.Remove(r.held.Name())
		r.to, r.held = r.file, nil
	}
}

func (r *resultsFile) close() error {
	r.dropHeld()
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}
