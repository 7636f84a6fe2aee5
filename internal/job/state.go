package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
)

// sideFiles lie beside a file of results.
type sideFiles struct {
	settings string // what the results were made with, for as long as they can be resumed
	versions string // which version of each input they are of
	// lock is held while the results are written. It is a file of its own, as on
	// Windows a lock bars even its holder's other handles.
	lock *flock.Flock
}

func sideFilesOf(results string) sideFiles {
	if target, err := filepath.EvalSymlinks(results); err == nil {
		results = target
	}
	dir, name := filepath.Split(results)
	return sideFiles{
		settings: atomicfile.FitPath(results + ".resume"),
		versions: atomicfile.FitPath(results + ".inputs.resume"),
		lock:     flock.New(atomicfile.FitPath(dir+"."+name+".lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666)),
	}
}

// acquire makes this process the one writer of the results at path.
func (s sideFiles) acquire(path string, resume bool) error {
	locked, err := s.lock.TryLock()
	switch {
	case err != nil && resume && !errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("cannot lock %s: %w", path, err)
	case err != nil: // a folder that is read-only, or a file system without locks
		return nil
	case locked && s.lockIsCurrent():
		return nil
	}
	_ = s.lock.Unlock()
	return hint.With(fmt.Errorf("another ortrun is writing %s", path), "wait for it, or give each job a file of its own")
}

// lockIsCurrent is false if the last holder removed the file just as it was locked here.
func (s sideFiles) lockIsCurrent() bool {
	held, errHeld := s.lock.Stat()
	named, errNamed := os.Stat(s.lock.Path())
	return errHeld == nil && errNamed == nil && os.SameFile(held, named)
}

// release ignores failures: the lock ends with the process, and a stale file is harmless.
func (s sideFiles) release() {
	err := os.Remove(s.lock.Path()) // while it is held, so that nobody else can have locked it
	_ = s.lock.Unlock()
	if err != nil { // Windows removes only a file that nobody has open
		_ = os.Remove(s.lock.Path())
	}
}

// forget removes the files that describe the results.
func (s sideFiles) forget() error {
	for _, path := range []string{s.settings, s.versions} {
		if !exists(path) { // to remove it could still fail, in a folder that is read-only
			continue
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

const settingsSchema = 1

// storedSettings is the content of a .resume file.
type storedSettings struct {
	Schema   int               `json:"schema"`
	Settings map[string]string `json:"settings"`
	Stopped  bool              `json:"stopped_by_errors,omitzero"`
}

func (s sideFiles) writeSettings(settings map[string]string, stopped bool) error {
	data, err := json.MarshalIndent(storedSettings{settingsSchema, settings, stopped}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(s.settings, append(data, '\n'))
}

func (s sideFiles) readSettings() (stored storedSettings, err error) {
	data, err := text.ReadFile(s.settings, 64<<20)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return stored, fmt.Errorf("its job finished or was started without --resume, so there is no %s", filepath.Base(s.settings))
	case err != nil:
		return stored, err
	case jsonread.Unmarshal(data, &stored) != nil || stored.Schema < 1:
		return stored, fmt.Errorf("%s is damaged", s.settings)
	case stored.Schema > settingsSchema:
		return stored, fmt.Errorf("its settings have schema %d, and this ortrun reads up to %d", stored.Schema, settingsSchema)
	}
	return stored, nil
}

// compareSettings names the first setting that differs. One that is absent counts as "".
func compareSettings(then, now map[string]string) error {
	names := slices.AppendSeq(slices.Collect(maps.Keys(now)), maps.Keys(then))
	slices.Sort(names)
	for _, name := range names {
		// A classifier's job may have been stored without the keys that its graph alone settles.
		_, stored := then[name]
		isImplicit := !stored && (strings.HasSuffix(name, "logits") || strings.HasSuffix(name, "output"))
		if then[name] != now[name] && !isImplicit {
			return fmt.Errorf("it was made with %s %.80q, and this run has %.80q", name, then[name], now[name])
		}
	}
	return nil
}
