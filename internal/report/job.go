package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
)

// longJob is the number of records after which a job that was not started with
// Resume saves its settings all the same, in case it does not finish.
const longJob = 100

const jobSchema = 1

// job is what lies beside a file of results: a lock while it is being written,
// and the settings that it was made with.
type job struct {
	settings string
	lock     *flock.Flock
}

type savedJob struct {
	Schema   int               `json:"schema"`
	Settings map[string]string `json:"settings"`
	Stopped  bool              `json:"stopped_by_errors,omitzero"`
}

// lockJob makes this process the one writer of path. The lock is a file of its
// own, as on Windows a lock bars even its holder's other handles.
func lockJob(path string, resume bool) (*job, error) {
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	dir, name := filepath.Split(target)
	j := &job{fitPath(target + ".resume"), flock.New(fitPath(dir+"."+name+".lock"), flock.SetFlag(os.O_CREATE|os.O_RDWR), flock.SetPermissions(0o666))}
	locked, err := j.lock.TryLock()
	switch {
	case err != nil && resume && !errors.Is(err, errors.ErrUnsupported):
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	case err != nil: // a folder that is read-only, or a file system without locks
		return j, nil
	case locked && j.lockIsCurrent():
		return j, nil
	}
	_ = j.lock.Unlock()
	return nil, hint.With(fmt.Errorf("another ortrun is writing %s", path), "wait for it, or give each job a file of its own")
}

// lockIsCurrent is false if the last holder removed the file just as it was locked here.
func (j *job) lockIsCurrent() bool {
	held, errHeld := j.lock.Stat()
	named, errNamed := os.Stat(j.lock.Path())
	return errHeld == nil && errNamed == nil && os.SameFile(held, named)
}

// unlock ignores failures: the lock ends with the process, and a stale file is harmless.
func (j *job) unlock() {
	_ = os.Remove(j.lock.Path())
	_ = j.lock.Unlock()
}

// forget removes the settings, which no longer describe the results.
func (j *job) forget() error {
	if _, err := os.Lstat(j.settings); err != nil {
		return nil
	}
	return os.Remove(j.settings)
}

// settings adds the folders of files to the model's settings, since resuming
// skips the files of the records that are done.
func (o *Output) settings() (map[string]string, error) {
	ofModel, err := o.opts.Model.Settings()
	settings := map[string]string{"--shard": o.opts.Inputs.Shard.String()}
	for _, f := range o.folders {
		settings[f.flag] = filepath.Clean(f.dir)
	}
	for flag, set := range map[string]bool{"--blur": o.opts.Blur, "--skip-empty": o.opts.SkipEmpty} {
		if set {
			settings[flag] = "true"
		}
	}
	maps.Copy(settings, ofModel)
	return settings, err
}

func (o *Output) saveSettings() error {
	settings, err := o.settings()
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(savedJob{jobSchema, settings, o.stopped}, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(o.job.settings, append(data, '\n'))
}

// checkSettings refuses to continue results that were made in another way.
func (o *Output) checkSettings() error {
	info, err := o.file.Stat()
	switch {
	case err != nil:
		return err
	case info.Size() == 0:
		return o.saveSettings()
	}
	data, err := text.ReadFile(o.job.settings, 64<<20)
	var saved savedJob
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return o.cannotResume("its job finished or was started without --resume, so there is no %s", filepath.Base(o.job.settings))
	case err != nil:
		return err
	case jsonread.Unmarshal(data, &saved) != nil || saved.Schema < 1:
		return o.cannotResume("%s is damaged", o.job.settings)
	case saved.Schema > jobSchema:
		return o.cannotResume("its settings have schema %d, and this ortrun reads up to %d", saved.Schema, jobSchema)
	}
	o.stopped = saved.Stopped
	now, err := o.settings()
	if err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(now)), maps.Keys(saved.Settings))
	slices.Sort(names)
	for _, name := range names {
		if then := saved.Settings[name]; then != now[name] {
			return o.cannotResume("it was made with %s %.80q, and this run has %.80q", name, then, now[name])
		}
	}
	return nil
}

func (o *Output) cannotResume(format string, args ...any) error {
	return hint.With(fmt.Errorf("cannot resume %s: %w", o.opts.File, fmt.Errorf(format, args...)),
		"repeat the command that made it, or leave out --resume to start again")
}
