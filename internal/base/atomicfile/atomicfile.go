// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write creates or replaces path, and its folder, with what fill writes. After
// a failure path is as it was. A device or pipe, such as /dev/stdout, is
// written in place.
func Write(path string, fill func(io.Writer) error) error {
	write := func(to string) error {
		file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		buffered := bufio.NewWriterSize(file, 64<<10)
		err = fill(buffered)
		if err == nil {
			err = buffered.Flush()
		}
		return errors.Join(err, file.Close())
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return write(path)
	}
	return Make(path, write)
}

// WriteBytes is [Write] for content that is at hand.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Make is [Write] for a writer that wants a file name: create makes the hidden
// file temp, which has path's folder and extension. A link is written through.
func Make(path string, create func(temp string) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	temp := filepath.Join(dir, ".ortrun-"+rand.Text()[:12]+filepath.Ext(path))
	err := create(temp)
	if err == nil {
		err = os.Rename(temp, path)
	}
	if err == nil {
		return nil
	}
	_ = os.Remove(temp) // it may never have been made
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temp {
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
	}
	return err
}
