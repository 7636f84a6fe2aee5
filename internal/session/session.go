// Package session runs models on ONNX Runtime. It alone imports the Go binding,
// and hides that binding's faults.
//
// A process calls [Start] once and [Open] once for each model. A [Session] may
// then run from many goroutines at once, reading and writing their own memory.
package session

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/base/hint"
	"ortrun/internal/onnx"
)

// MaxThreads is the most threads that one run may use.
const MaxThreads = 1024

// library is the process's one ONNX Runtime, which is never unloaded.
var library struct {
	sync.Mutex
	path string
}

// Start loads ONNX Runtime from a file that ortlib has checked. It writes its
// log to stderr only if verbose. Once Start has succeeded, it does nothing more.
func Start(libraryPath string, verbose bool) error {
	library.Lock()
	defer library.Unlock()
	if library.path != "" {
		return nil
	}
	// Nothing else stops all the telemetry of official builds on Linux and macOS.
	if err := os.Setenv("ORT_DISABLE_TELEMETRY", "1"); err != nil {
		return err
	}
	level := ort.WithLogLevelFatal()
	if verbose {
		level = ort.WithLogLevelInfo()
	}
	ort.SetSharedLibraryPath(libraryPath)
	if err := ort.InitializeEnvironment(level); err != nil {
		return fmt.Errorf("cannot start ONNX Runtime: %s", plain(err))
	}
	if err := errors.Join(ort.DisableTelemetry(), startNative(libraryPath)); err != nil { // the first is for Windows
		return fmt.Errorf("cannot start ONNX Runtime: %s", plain(err))
	}
	library.path = libraryPath
	return nil
}

// Started says whether [Start] has succeeded.
func Started() bool {
	library.Lock()
	defer library.Unlock()
	return library.path != ""
}

// Options says how a model is run. The zero value is the CPU with every core.
type Options struct {
	Threads int  // for each run; 0 is GOMAXPROCS, which follows a container's quota
	Spin    bool // idle threads spin: quicker for one run, but it starves other work

	Device          string            // as [ParseDevice] takes it; "" is the CPU
	ProviderOptions map[string]string // for the device, under ONNX Runtime's names

	// InputShapes, if set, promises the shape that each input has in every run, so
	// that TensorRT can build one engine for it.
	InputShapes [][]int

	// CacheDir, if set, is a folder of this package's own, in which optimised
	// graphs are kept to make the next Open quicker.
	CacheDir string

	// Profile, if set, is the start of the path of a trace of every run, in
	// Chrome's format. See [Session.ProfilePath].
	Profile string

	// Outputs names the graph's outputs that a run returns; nil is all of them.
	Outputs []string

	// FewRuns is for a model that runs only once or twice. Its graph is not optimised and its
	// weights are not packed, so those in another file are read where they lie.
	FewRuns bool

	// Rewrite, if set, changes the model before it is loaded.
	Rewrite *Rewrite

	exactInt8 bool // see maySaturate
}

// Session is a model that is ready to run.
type Session struct {
	binding *ort.DynamicAdvancedSession
	model   string // its name in messages
	inputs  []*onnx.ValueInfo
	outputs []string
	// declared has the shapes that the file gives its outputs, which may be wrong.
	declared  map[string][]int
	device    Device
	threads   int
	cached    bool
	profile   string
	rewritten *rewritten // nil if the model runs as it is written

	closing sync.RWMutex // held for reading by each run
	hasRun  atomic.Bool
}

// Open readies a model. One from [onnx.Open] is read from its file, and any
// other is taken as it stands in memory.
func Open(m *onnx.Model, opts Options) (*Session, error) {
	if !ort.IsInitialized() {
		return nil, errors.New("ONNX Runtime has not been started")
	}
	device, err := ParseDevice(opts.Device, opts.ProviderOptions)
	if err != nil {
		return nil, err
	}
	s := &Session{model: cmp.Or(m.Path, "the model"), inputs: m.Inputs(), outputs: opts.Outputs, device: device}
	// Left alone it starts a thread for each core of the host, quota or not.
	s.threads = min(cmp.Or(opts.Threads, runtime.GOMAXPROCS(0)), MaxThreads)
	s.declared = map[string][]int{}
	for _, output := range m.Graph.Outputs {
		s.declared[output.Name], _ = output.Type.Sizes()
	}
	if s.outputs == nil {
		for _, output := range m.Graph.Outputs {
			s.outputs = append(s.outputs, output.Name)
		}
	}
	if len(s.outputs) == 0 {
		return nil, fmt.Errorf("%s has no outputs", s.model)
	}
	if opts.Profile != "" {
		s.profile = uniquePrefix(opts.Profile)
	}
	if !device.IsCPU() {
		defer keepSignals()()
	}
	opts.exactInt8 = maySaturate(m)
	if err := s.loadOnDevice(m, opts); err != nil {
		s.Close()
		return nil, err
	}
	if err := device.checkPlacement(s); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// modelFiles returns the model's file and those of its weights. It spots weights
// that were left behind, of which each release of ONNX Runtime gives a different,
// obscure account.
func modelFiles(m *onnx.Model) ([]string, error) {
	files, err := m.ExternalFiles()
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", m.Path, err)
	}
	for _, file := range files {
		if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
			return nil, hint.With(fmt.Errorf("cannot load %s: its weights are in %s, which does not exist", m.Path, file),
				"keep that file with the model, under the name that it was exported with")
		}
	}
	return append([]string{m.Path}, files...), nil
}

func (s *Session) load(m *onnx.Model, opts Options) error {
	files, err := modelFiles(m)
	if err != nil {
		return err
	}
	var packed *memory
	loaded := false
	if opts.CacheDir != "" && s.device.IsCPU() { // other devices cannot all save a graph, and some have caches of their own
		packed, loaded = s.loadCached(m, files, opts)
	}
	if !loaded {
		packed, err = s.build(m, opts, "")
	}
	if err != nil || opts.Rewrite == nil {
		return err
	}
	return s.readRewrite(m, packed, opts)
}

// build loads m after any rewrite, and returns the rewrite's packed constants. If saveTo is
// set, the optimised graph is written there.
func (s *Session) build(m *onnx.Model, opts Options, saveTo string) (*memory, error) {
	if opts.Rewrite == nil {
		return nil, s.createFrom(m, source{saveTo: saveTo}, opts)
	}
	defer func() { go returnFreeMemory() }()
	rewritten, packed, err := s.rewrite(m, opts)
	if err == nil {
		err = s.createFrom(rewritten, source{saveTo: saveTo}, opts)
	}
	if err != nil {
		packed.release()
		return nil, err
	}
	return packed, nil
}

// createFrom fills in where a source has the model, and loads it.
func (s *Session) createFrom(m *onnx.Model, from source, opts Options) error {
	if m.OnDisk() {
		from.path = m.Path
		return s.create(from, opts)
	}
	// Only a model that is opened by its path finds its weights unaided.
	dir, err := filepath.Abs(m.ExternalDir())
	if err != nil {
		return err
	}
	from.config = map[string]string{"session.model_external_initializers_file_folder_path": dir}
	from.data, err = m.Marshal()
	if err != nil {
		return err
	}
	return s.create(from, opts)
}

// source is one way to load a model: from a path or from bytes.
type source struct {
	path string
	data []byte

	config map[string]string // ONNX Runtime ignores a mistyped key, so test each
	asItIs bool              // it is not to be optimised
	saveTo string            // write the optimised graph here
}

func (s *Session) create(from source, opts Options) error {
	options, err := ort.NewSessionOptions()
	if err != nil {
		return err
	}
	defer free(options)
	if err := s.configure(options, from, opts); err != nil {
		return fmt.Errorf("cannot configure ONNX Runtime: %s", plain(err))
	}
	if err := s.device.attach(options); err != nil {
		return err
	}
	// The binding is told no names, as the runs do not go through it.
	if from.data != nil {
		s.binding, err = ort.NewDynamicAdvancedSessionWithONNXData(from.data, nil, nil, options)
	} else {
		s.binding, err = ort.NewDynamicAdvancedSession(from.path, nil, nil, options)
	}
	return s.loadError(err)
}

// free destroys options of the binding, which fails only if done twice.
func free(options interface{ Destroy() error }) { _ = options.Destroy() }

func (s *Session) configure(options *ort.SessionOptions, from source, opts Options) error {
	spin := "0"
	if opts.Spin {
		spin = "1"
	}
	errs := []error{
		options.SetIntraOpNumThreads(s.threads),
		options.AddSessionConfigEntry("session.intra_op.allow_spinning", spin),
	}
	if s.device.IsCPU() {
		// With patterns, the second run takes a block as large as all that the first
		// one used, and is no quicker for it.
		errs = append(errs, options.SetMemPattern(false),
			options.AddSessionConfigEntry("session.use_env_allocators", "1")) // heap_linux.c, where there is one
	}
	if opts.Rewrite != nil {
		errs = append(errs, addOperators(options))
	}
	if opts.FewRuns {
		errs = append(errs, options.AddSessionConfigEntry("session.disable_prepacking", "1"),
			options.SetGraphOptimizationLevel(ort.GraphOptimizationLevelDisableAll))
	}
	if opts.exactInt8 {
		errs = append(errs, options.AddSessionConfigEntry("session.x64quantprecision", "1"))
	}
	for key, value := range from.config {
		errs = append(errs, options.AddSessionConfigEntry(key, value))
	}
	if from.asItIs {
		errs = append(errs, options.SetGraphOptimizationLevel(ort.GraphOptimizationLevelDisableAll))
	}
	if from.saveTo != "" {
		errs = append(errs, options.SetOptimizedModelFilePath(from.saveTo))
	}
	if s.profile != "" {
		errs = append(errs, options.EnableProfiling(s.profile))
	}
	return errors.Join(errs...)
}

// Cached says whether the optimised graph came from the cache.
func (s *Session) Cached() bool { return s.cached }

// Close waits for the runs in progress, and frees the session. It may be called
// more than once.
func (s *Session) Close() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	binding := s.binding
	s.binding = nil
	if binding == nil {
		return nil
	}
	return errors.Join(binding.Destroy(), s.rewritten.close())
}

// uniquePrefix makes a profile findable: ONNX Runtime adds the time to its name,
// and the binding does not say what that came to.
func uniquePrefix(prefix string) string { return prefix + "-" + rand.Text()[:8] }

// ProfilePath returns the file that [Options.Profile] asked for. It is whole
// only after [Session.Close].
func (s *Session) ProfilePath() (string, error) {
	dir, prefix := filepath.Split(s.profile)
	entries, err := os.ReadDir(cmp.Or(dir, "."))
	for _, entry := range entries {
		if prefix != "" && strings.HasPrefix(entry.Name(), prefix) {
			return filepath.Join(dir, entry.Name()), nil
		}
	}
	return "", cmp.Or(err, errors.New("ONNX Runtime wrote no profile"))
}
