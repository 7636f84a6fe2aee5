package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/onnx"
	"ortrun/internal/session/ortlib"
)

// TensorRT builds an engine for each model, card and input shape, which takes
// minutes. This file tells it the shapes in advance, and keeps its engines in our
// cache. Like device_nvidia.go, it has not been run on a card.

// maxEngines is the number of TensorRT's cache folders that are kept.
const maxEngines = 32

// loadOnDevice is load, with what the device needs to know of the model.
func (s *Session) loadOnDevice(m *onnx.Model, opts Options) error {
	if s.device.IsCPU() || s.device.provider.name != "tensorrt" {
		return s.device.explain(s.load(m, opts))
	}
	given := s.device.options
	profile := tensorRTProfile(s.inputs, opts.InputShapes, given)
	cache := engineCache(opts.CacheDir, m, profile, given)
	if cache != "" {
		// The provider writes an engine in place, so another process must not read it meanwhile.
		defer ortlib.Lock(context.Background(), cache)()
	}
	load := func(profile string) error {
		s.device.options = tensorRTOptions(profile, cache, given)
		return s.load(m, opts)
	}
	says := func(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

	err := load(profile)
	if says(err, "could not deserialize engine") && cache != "" && os.RemoveAll(cache) == nil {
		err = load(profile) // a killed process left half an engine
	}
	if says(err, "no associated shape profiles") && profile != "" {
		// The graph is split between providers, and a profile would have to cover the
		// tensors between the parts. Without one, the first run builds the engines.
		err = load("")
	}
	return s.device.explain(err)
}

// tensorRTOptions adds the profile and the cache folder, where they are not "", to the user's options.
func tensorRTOptions(profile, cache string, given map[string]string) map[string]string {
	options := map[string]string{}
	if profile != "" {
		for _, bound := range []string{"min", "opt", "max"} {
			options["trt_profile_"+bound+"_shapes"] = profile
		}
	}
	if cache != "" && os.MkdirAll(cache, 0o700) == nil { // an engine holds the model's weights
		options["trt_engine_cache_enable"] = "1"
		options["trt_engine_cache_path"] = cache
		options["trt_timing_cache_enable"] = "1"
		options["trt_timing_cache_path"] = cache
	}
	maps.Copy(options, given)
	return options
}

// tensorRTProfile lists the dynamic inputs, as in "images:8x3x640x640". It is ""
// if there are none, if the user gave a profile, or if it cannot be written.
func tensorRTProfile(inputs []*onnx.ValueInfo, shapes [][]int, given map[string]string) string {
	if len(shapes) != len(inputs) || given["trt_profile_min_shapes"]+given["trt_profile_opt_shapes"]+given["trt_profile_max_shapes"] != "" {
		return ""
	}
	var entries []string
	for i, input := range inputs {
		if declared, _ := input.Type.Sizes(); slices.Equal(declared, shapes[i]) {
			continue
		}
		if strings.ContainsAny(input.Name, ":,") || len(shapes[i]) == 0 { // the provider cuts a name such as input:0 at its colon
			return ""
		}
		var sides []string
		for _, side := range shapes[i] {
			sides = append(sides, strconv.Itoa(side))
		}
		entries = append(entries, input.Name+":"+strings.Join(sides, "x"))
	}
	return strings.Join(entries, ",")
}

// describeCard returns what an engine depends on in this machine. Tests replace it.
var describeCard = func(index int) (string, error) {
	cards, err := ortlib.Cards()
	if err != nil {
		return "", err
	}
	if index < 0 || index >= len(cards) {
		return "", fmt.Errorf("there is no card %d", index)
	}
	version, err := ortlib.TensorRTVersion()
	return fmt.Sprint(cards[index], version), err
}

// engineCache returns the folder for a model's engines and timings, or "" if they
// are not ours to keep. The provider names an engine after the names in the graph,
// and not its weights, so two trainings of one network must not share a folder.
func engineCache(root string, m *onnx.Model, profile string, given map[string]string) string {
	if root == "" {
		return ""
	}
	// The provider reads the last two of these relative to its cache.
	for _, key := range []string{"trt_engine_cache_path", "trt_dump_ep_context_model", "trt_int8_calibration_table_name"} {
		if given[key] != "" {
			return ""
		}
	}
	index, _ := strconv.Atoi(cmp.Or(given["device_id"], "0")) // the provider reports a bad number
	card, err := describeCard(index)
	if err != nil {
		return ""
	}
	key := sha256.New()
	fmt.Fprintln(key, ort.GetVersion(), card, profile)
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if name != "device_id" { // cards of one kind share an engine
			fmt.Fprintf(key, "%q %q\n", name, given[name])
		}
	}
	if hashModel(key, m) != nil {
		return ""
	}
	engines := filepath.Join(root, "tensorrt")
	folder := filepath.Join(engines, hex.EncodeToString(key.Sum(nil)[:16]))
	if os.MkdirAll(engines, 0o777) != nil || os.MkdirAll(folder, 0o700) != nil {
		return ""
	}
	_ = os.Chtimes(folder, time.Time{}, time.Now()) // for pruneEngines; the cache may be read-only
	pruneEngines(engines)
	return folder
}

// hashModel adds a model and its weights to key.
func hashModel(key io.Writer, m *onnx.Model) error {
	files, err := modelFiles(m)
	if err != nil {
		return err
	}
	if !m.OnDisk() {
		data, err := m.Marshal()
		if err != nil {
			return err
		}
		fmt.Fprintln(key, len(data), xxhash.Sum64(data))
		files = files[1:]
	}
	for _, path := range files {
		sums, err := hashFile(path, 0)
		if err != nil {
			return err
		}
		fmt.Fprintln(key, sums)
	}
	return nil
}

// pruneEngines removes the folders that have gone unused for longest.
func pruneEngines(dir string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed cannot be removed
	var folders []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() {
			folders = append(folders, info)
		}
	}
	slices.SortFunc(folders, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, folder := range folders[min(len(folders), maxEngines):] {
		_ = os.RemoveAll(filepath.Join(dir, folder.Name()))
	}
}
