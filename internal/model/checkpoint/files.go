package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
)

// The endings of the files that can stand for a checkpoint.
const (
	WeightsSuffix = ".safetensors"
	IndexSuffix   = ".safetensors.index.json" // it lists the files over which the weights are split
)

const maxJSON = 16 << 20 // ImageNet-21k's labels take 1.5 MB

// Is says whether a file's name is that of a checkpoint's weights, or of their index.
func Is(path string) bool {
	return strings.HasSuffix(path, WeightsSuffix) || strings.HasSuffix(path, IndexSuffix)
}

// Shards returns the paths of the files that an index lists, which are in its own folder.
func Shards(index string) ([]string, error) {
	data, err := text.ReadFile(index, maxJSON)
	if err != nil {
		return nil, err
	}
	var content struct {
		Files map[string]string `json:"weight_map"`
	}
	if err := jsonread.Unmarshal(data, &content); err != nil {
		return nil, fmt.Errorf("%s: %w", index, err)
	}
	names := slices.Compact(slices.Sorted(maps.Values(content.Files)))
	if len(names) == 0 {
		return nil, fmt.Errorf("%s lists no files in its weight_map", index)
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = filepath.Join(filepath.Dir(index), name)
		if !filepath.IsLocal(name) || strings.ContainsAny(name, `/\`) || !strings.HasSuffix(name, WeightsSuffix) {
			return nil, fmt.Errorf("%s lists %.200q, which is not a safetensors file in the same folder", index, name)
		}
	}
	return paths, nil
}

// readTensors lists the tensors of one file, or of all those that an index names.
func readTensors(path string) ([]stored, error) {
	if !strings.HasSuffix(path, IndexSuffix) {
		return readFile(path)
	}
	shards, err := Shards(path)
	if err != nil {
		return nil, err
	}
	var all []stored
	for _, shard := range shards {
		tensors, err := readFile(shard)
		if err != nil {
			return nil, err
		}
		all = append(all, tensors...)
	}
	return all, nil
}

func readFile(path string) (tensors []stored, err error) {
	defer func() {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err
		}
		if err != nil {
			err = fmt.Errorf("cannot read the weights %s: %w", path, err)
		}
	}()
	// ONNX Runtime follows no link out of a model's folder, and Hugging Face's cache is made of such links.
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(target)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	file, err := os.Open(target)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tensors, err = readHeader(file, int(info.Size()))
	for i := range tensors {
		tensors[i].path = target
	}
	return tensors, err
}

// ConfigPath returns the path of the config.json that goes with a checkpoint's weights.
func ConfigPath(weights string) string { return filepath.Join(filepath.Dir(weights), "config.json") }

// IsComplete says whether the checkpoint at path has all of its weights, an architecture that is known,
// a file that says how a picture is prepared for it, and a tokenizer if it reads text.
func IsComplete(path string) bool {
	if strings.HasSuffix(path, IndexSuffix) {
		shards, err := Shards(path)
		if err != nil || slices.ContainsFunc(shards, isMissing) {
			return false
		}
	}
	data, err := readConfig(path)
	if err != nil {
		return false
	}
	dir := filepath.Dir(path)
	statesPixels := !isMissing(filepath.Join(dir, "preprocessor_config.json")) ||
		!isMissing(filepath.Join(dir, "processor_config.json"))
	needsTokenizer := false
	err = withConfig(data, dir, func(c *config) {
		checkArchitecture(c)
		needsTokenizer = ReadsText(c.modelType()) && !strings.Contains(c.class(), "ForImageClassification")
		statesPixels = statesPixels || c.modelType() == timmType
	})
	return err == nil && statesPixels && (!needsTokenizer || HasTokenizer(dir))
}

// TokenizerFiles are the names of those that a tokenizer may have.
var TokenizerFiles = []string{"tokenizer.json", "vocab.json", "merges.txt", "spiece.model", "tokenizer_config.json"}

// HasTokenizer says whether a folder has the files of a tokenizer.
func HasTokenizer(dir string) bool {
	has := func(name string) bool { return !isMissing(filepath.Join(dir, name)) }
	return has("tokenizer.json") || has("spiece.model") || has("vocab.json") && has("merges.txt")
}

func isMissing(path string) bool {
	_, err := os.Stat(path)
	return err != nil
}

// readConfig returns the content of the config.json beside the weights.
func readConfig(weights string) ([]byte, error) {
	dir := filepath.Dir(weights)
	if !isMissing(filepath.Join(dir, "adapter_config.json")) {
		err := fmt.Errorf("%s holds a PEFT adapter, such as a LoRA, and not a whole model", dir)
		return nil, hint.With(err, "in Python, call model.merge_and_unload().save_pretrained(FOLDER) with a new folder")
	}
	data, err := text.ReadFile(ConfigPath(weights), maxJSON)
	if errors.Is(err, fs.ErrNotExist) {
		err := fmt.Errorf("%s has no config.json beside it to name its architecture", weights)
		return nil, hint.With(err, "save the model with save_pretrained, or with timm.models.save_for_hf")
	}
	return data, err
}
