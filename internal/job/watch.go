package job

import (
	"context"
	"iter"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
	"ortrun/internal/report"
)

// A pace holds the times that a watcher waits.
type pace struct {
	tick     time.Duration // between looks at the files that are arriving
	poll     time.Duration // between walks that no event asked for, as a network mount sends none
	picture  time.Duration // for which a picture must stay unchanged
	video    time.Duration // the same for a video, of which even a part can be read
	patience time.Duration // the same for a file that cannot be read, before that is its error
}

var usualPace = pace{
	tick: 100 * time.Millisecond, poll: 2 * time.Second,
	picture: time.Second, video: 5 * time.Second, patience: 30 * time.Second,
}

// A large tree is walked less often, so that walking takes at most one part in so many of the time.
const (
	afterEvent = 4
	unprompted = 20
)

// A watcher gives each version of each input once, when it is complete. Only walks find
// inputs, so that a watched folder has the same ones as any other. Events bring a walk forward.
type watcher struct {
	pace
	inputs source.Options
	output report.Options
	events *fsnotify.Watcher // nil if the system has none to spare
	warn   func(message string)
	missed []string // the arguments that have been reported as gone

	mu       sync.Mutex
	given    map[uint64]uint64 // the version of each input, by [inputKey]
	arriving map[string]arrival
	failures map[string]uint64 // the version of each input that has been taken back
}

// An arrival is a file that may still be growing.
type arrival struct {
	item    source.Item
	version uint64
	since   time.Time // when that version was first seen; the file's own time may be by another clock
	failed  bool      // that version could not be read
}

func newWatcher(inputs source.Options, pace pace, warn func(string)) *watcher {
	inputs.MayBeEmpty = true
	return &watcher{
		pace: pace, inputs: inputs, warn: warn,
		given: map[uint64]uint64{}, arriving: map[string]arrival{}, failures: map[string]uint64{},
	}
}

// items gives the inputs that are there, and then those that come, until ctx ends.
func (w *watcher) items(ctx context.Context) iter.Seq[source.Item] {
	return func(yield func(source.Item) bool) {
		if events, err := fsnotify.NewWatcher(); err == nil {
			defer events.Close()
			w.events = events
			w.inputs.Entered = func(dir string) { _ = events.Add(dir) } // past the system's limit, polling covers it
		}
		if !w.firstWalk(yield) {
			return
		}
		var walked time.Time
		var took time.Duration
		for prompted := false; ctx.Err() == nil; {
			prompted = w.sleep(ctx) || prompted
			rest := max(w.poll, unprompted*took)
			if prompted {
				rest = afterEvent * took
			}
			if start := time.Now(); start.Sub(walked) >= rest {
				w.walk()
				walked, took, prompted = time.Now(), time.Since(start), false
			}
			if !w.release(yield) {
				return
			}
		}
	}
}

// firstWalk gives old files at once, so that a library need not be held in memory while it settles.
func (w *watcher) firstWalk(yield func(source.Item) bool) bool {
	for item := range source.Walk(w.inputs) {
		if !w.isOld(item.Name) || isBeingWritten(item.Name) {
			continue
		}
		if w.give(item, versionFor(item, w.output)) && !yield(item) {
			return false
		}
	}
	if ignored := w.inputs.Ignored.Warning(); ignored != "" {
		w.warn(ignored)
	}
	w.inputs.Ignored = nil
	return true
}

func (w *watcher) isOld(name string) bool {
	changed := modified(name)
	return !changed.IsZero() && time.Since(changed) > w.patience
}

// sleep waits for one tick, and says whether an event told of a file or folder that may be new.
func (w *watcher) sleep(ctx context.Context) (prompted bool) {
	var events <-chan fsnotify.Event
	var overflows <-chan error
	if w.events != nil {
		events, overflows = w.events.Events, w.events.Errors
	}
	end := time.After(w.tick)
	for {
		select {
		case event := <-events:
			rewritten := event.Has(fsnotify.Write) && source.IsMediaName(event.Name)
			prompted = prompted || event.Has(fsnotify.Create) || rewritten
		case <-overflows:
			prompted = true
		case <-end:
			return prompted
		case <-ctx.Done():
			return false
		}
	}
}

// walk notes the inputs that are new or changed.
func (w *watcher) walk() {
	for item := range source.Walk(w.inputs) {
		if item.Err != nil && slices.Contains(w.inputs.Args, item.Name) && !slices.Contains(w.missed, item.Name) {
			w.missed = append(w.missed, item.Name)
			w.warn("cannot read " + item.Name + " for now: " + item.Err.Error())
		}
		version := versionFor(item, w.output)
		w.mu.Lock()
		given, known := w.given[inputKey(item.Name)]
		_, noted := w.arriving[item.Name]
		if !noted && (!known || given != version) {
			w.arriving[item.Name] = arrival{item: item, version: version, since: time.Now()}
		}
		w.mu.Unlock()
	}
}

// release gives the arrivals that are complete.
func (w *watcher) release(yield func(source.Item) bool) bool {
	w.mu.Lock()
	names := slices.Sorted(maps.Keys(w.arriving))
	w.mu.Unlock()
	for _, name := range names {
		a, complete := w.settle(name)
		if complete && !w.waitsForRest(a) && w.give(a.item, a.version) && !yield(a.item) {
			return false
		}
	}
	return true
}

// waitsForRest gives more time to an animation or a TIFF that is cut off, since its first
// frames or pages can be read, and would get records.
func (w *watcher) waitsForRest(a arrival) bool {
	file := imageio.File{Path: a.item.Name}
	if a.failed || !isRegular(file.Path) || !file.LacksParts() {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	a.failed = true
	w.arriving[a.item.Name] = a
	return true
}

// settle looks at an arrival again. It is no longer one if it is complete, or has gone.
func (w *watcher) settle(name string) (a arrival, complete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	a = w.arriving[name]
	version := versionFor(a.item, w.output)
	switch {
	case version == absent && !exists(name):
		delete(w.arriving, name)
	case version != a.version && a.item.Err != nil: // the next walk finds out what it is now
		delete(w.arriving, name)
	case version != a.version:
		w.arriving[name] = arrival{item: a.item, version: version, since: time.Now()}
	case time.Since(a.since) >= w.wait(a) && !isBeingWritten(name):
		delete(w.arriving, name)
		return a, true
	}
	return a, false
}

func (w *watcher) wait(a arrival) time.Duration {
	switch {
	case a.failed || a.item.Err != nil:
		return w.patience
	case a.item.Video:
		return w.video
	}
	return w.picture
}

// give notes that a version is given, and says whether that is the first time.
func (w *watcher) give(item source.Item, version uint64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	given, known := w.given[inputKey(item.Name)]
	w.given[inputKey(item.Name)] = version
	return !known || given != version
}

// takeBack is told of an item that could not be read. If its writer may only have paused,
// the item will be given again, and its error should not be recorded.
func (w *watcher) takeBack(item source.Item) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	version := w.given[inputKey(item.Name)]
	failed, again := w.failures[item.Name]
	delete(w.failures, item.Name)
	hadItsTime := again && failed == version || item.Err != nil || w.isOld(item.Name)
	if hadItsTime && versionFor(item, w.output) == version {
		return false
	}
	w.failures[item.Name] = version
	delete(w.given, inputKey(item.Name))
	w.arriving[item.Name] = arrival{item: item, version: version, since: time.Now(), failed: true}
	return true
}

// isBeingWritten says whether a program has the file open for writing, as far as the system tells.
func isBeingWritten(name string) bool { return isRegular(name) && hasWriter(name) }

func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
