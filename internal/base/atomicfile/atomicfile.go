// Package atomicfile writes files that appear whole or not at all.
//
// A file is written under a hidden name in its folder, flushed to the disk, and
// renamed. A file that it replaces passes on its permissions. The hidden files of
// a process that was killed are removed by the next one that writes to the folder.
package atomicfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Options changes how a file is put in place. The zero value is what [Write] and [Make] use.
type Options struct {
	// NoSync does not wait for the disk, which would slow down a job that writes
	// thousands of files. A power cut may then leave the file empty.
	NoSync bool
	// ReplaceLink replaces a symbolic link at the path, instead of the file that it leads to.
	ReplaceLink bool
	// BeforeRename, if set, is called with the finished hidden file. Its error ends the write.
	BeforeRename func(temp string) error
}

// Write creates or replaces path, and its folder, with what fill writes. After
// a failure path is as it was. A device or pipe, such as /dev/stdout, is
// written in place.
func Write(path string, fill func(io.Writer) error) error { return Options{}.Write(path, fill) }

// WriteBytes is [Write] for content that is at hand.
func WriteBytes(path string, data []byte) error {
	return Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Make is [Write] for a writer that wants a file name. create writes the hidden
// file temp, which has path's folder and extension, and may already exist, empty.
func Make(path string, create func(temp string) error) error { return Options{}.Make(path, create) }

// Write is [Write] with options.
func (o Options) Write(path string, fill func(io.Writer) error) error {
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
	return o.Make(path, write)
}

// Make is [Make] with options.
func (o Options) Make(path string, create func(temp string) error) error {
	if !o.ReplaceLink {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	sweepOnce(dir)
	temp := filepath.Join(dir, tempName(filepath.Ext(path)))
	err := o.replace(path, temp, create)
	if err == nil {
		return nil
	}
	_ = os.Remove(temp) // it may never have been made
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == temp {
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
	}
	if failed, ok := errors.AsType[*os.LinkError](err); ok && failed.Old == temp {
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
	}
	return err
}

func (o Options) replace(path, temp string, create func(temp string) error) error {
	old, err := os.Stat(path)
	replaces := err == nil && old.Mode().IsRegular()
	if replaces { // the new content is private from its first byte
		if err := os.WriteFile(temp, nil, old.Mode().Perm()|0o600); err != nil {
			return err
		}
	}
	if err := create(temp); err != nil {
		return err
	}
	if !o.NoSync {
		if err := syncFile(temp); err != nil {
			return err
		}
	}
	if o.BeforeRename != nil {
		if err := o.BeforeRename(temp); err != nil {
			return err
		}
	}
	if replaces {
		copyOwner(temp, old)
		_ = os.Chmod(temp, old.Mode().Perm()) // FAT and some mounts have no permissions to set
	}
	if err := os.Rename(temp, path); err != nil || o.NoSync {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// fsync is a variable so that tests can watch it.
var fsync = (*os.File).Sync

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0) // Windows flushes only what is open for writing
	if err != nil {
		return err
	}
	return errors.Join(unlessUnsupported(fsync(file)), file.Close())
}

// SyncDir waits until the names in a folder are on the disk. It does nothing where
// the system cannot, as on Windows, or in a folder that may not be listed.
func SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(unlessUnsupported(fsync(folder)), folder.Close())
}

func unlessUnsupported(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}
