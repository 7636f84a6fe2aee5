package ortlib

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
)

// install makes dir, whole or not at all, with the first download that works.
func (s search) install(ctx context.Context, dir string) error {
	what, setup, clients := "ONNX Runtime", "ortrun setup", "pip or npm"
	if s.GPU {
		what, setup, clients = "ONNX Runtime's GPU build", "ortrun setup --device cuda", "pip"
	}
	const byHand = "name a library from github.com/microsoft/onnxruntime/releases with --ort-lib"
	usable := slices.DeleteFunc(slices.Clone(s.downloads), func(d download) bool { return d.client() == "" })
	switch {
	case len(s.downloads) == 0:
		return hint.With(fmt.Errorf("%s %s is not published for %s", what, Pinned, platform), "name a library that was built for this machine with --ort-lib")
	case s.Offline:
		return hint.With(fmt.Errorf("%s is not installed", what), "run '%s' (without --offline or ORTRUN_OFFLINE), or %s", setup, byHand)
	case len(usable) == 0:
		return hint.With(fmt.Errorf("%s is not installed, and there is no %s on PATH to download it", what, clients), "install %s, or %s", clients, byHand)
	}

	if err := os.MkdirAll(filepath.Dir(dir), 0o777); err != nil {
		return hint.With(fmt.Errorf("cannot install %s: %w", what, err), "set ORTRUN_CACHE to a folder that you can write")
	}
	defer Lock(ctx, dir)()
	if libraryIn(dir) != "" {
		return nil // another process was first
	}
	var failures []string
	for _, d := range usable {
		if ctx.Err() != nil {
			break
		}
		if s.Notef != nil {
			s.Notef("installing %s %s in %s with %s, checked against a pinned SHA-256", what, Pinned, dir, d.clients[0])
		}
		err := d.install(ctx, dir)
		if err == nil {
			return nil
		}
		failures = append(failures, err.Error())
	}
	return hint.With(fmt.Errorf("cannot install %s: %s", what, strings.Join(failures, "; ")), "try '%s' again, or %s", setup, byHand)
}

// InstallFor makes dir from the wheel of any platform, such as "windows-amd64", and loads nothing.
func InstallFor(ctx context.Context, platform string, gpu bool, dir string) error {
	downloads := downloadsFor(platform, gpu)
	if len(downloads) == 0 {
		return fmt.Errorf("that build of ONNX Runtime %s is not published for %s", Pinned, platform)
	}
	wheel := downloads[0]
	if wheel.client() == "" {
		return errors.New("there is no pip on PATH to download ONNX Runtime")
	}
	return wheel.install(ctx, dir)
}

// Lock waits until no other process is making path, or until ctx is done. It
// only saves work: some cluster file systems have no locks, and there it returns
// at once, so whatever is made under it must still appear by a rename.
func Lock(ctx context.Context, path string) (unlock func()) {
	lock := flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"), flock.SetPermissions(0o666))
	_, _ = lock.TryLockContext(ctx, 50*time.Millisecond)
	return func() { _ = lock.Close() }
}

// client returns the path of the program that fetches d, or "".
func (d download) client() string {
	for _, name := range d.clients {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func (d download) install(ctx context.Context, dir string) error {
	return atomicfile.MakeDir(dir, func(staged, scratch string) error {
		archive, err := d.fetch(ctx, scratch)
		if err != nil {
			return err
		}
		return d.unpack(archive, staged)
	}, func() bool { return libraryIn(dir) != "" })
}

// fetch runs the client in the empty folder work, and returns the checked file.
func (d download) fetch(ctx context.Context, work string) (string, error) {
	cmd := exec.CommandContext(ctx, d.client(), d.args...)
	cmd.Dir, cmd.WaitDelay = work, time.Second
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s failed (%w): %s", d.clients[0], err, errorSummary(string(output)))
	}
	saved, _ := fs.Glob(os.DirFS(work), d.pattern) // the pattern is well formed
	if len(saved) != 1 {
		return "", fmt.Errorf("%s saved %d files like %s, expected 1", d.clients[0], len(saved), d.pattern)
	}
	file, err := os.Open(filepath.Join(work, saved[0]))
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != d.sha256 {
		return "", fmt.Errorf("%s has SHA-256 %s, expected %s", saved[0], sum, d.sha256)
	}
	return file.Name(), nil
}

// errorSummary picks the line of a client's output that names the cause: pip's last,
// and npm's first, as its last only says where its log is.
func errorSummary(output string) string {
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if strings.HasPrefix(lines[0], "npm ") {
		return lines[0]
	}
	return lines[len(lines)-1]
}

// unpack fills dir with the wanted members of a wheel or an npm package.
func (d download) unpack(archive, dir string) error {
	each := eachInTar
	if filepath.Ext(archive) == ".whl" {
		each = eachInZip
	}
	hasLibrary := false
	err := each(archive, func(member string, content io.Reader) error {
		name := d.keptAs(member)
		if name == "" {
			return nil
		}
		hasLibrary = hasLibrary || name == fileName("onnxruntime") || name == "onnxruntime.dll"
		file, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Close())
	})
	if err == nil && !hasLibrary {
		return fmt.Errorf("%s has no library in %s", filepath.Base(archive), d.folder)
	}
	return err
}

func eachInZip(path string, visit func(name string, content io.Reader) error) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(visit(member.Name, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func eachInTar(path string, visit func(name string, content io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); ; {
		member, err := archive.Next()
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(member.Name, archive); err != nil {
			return err
		}
	}
}
