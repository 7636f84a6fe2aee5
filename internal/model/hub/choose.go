package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/onnx"
)

func isONNX(name string) bool { return strings.EqualFold(path.Ext(name), ".onnx") }

func isModelFile(name string) bool { return isONNX(name) || checkpoint.Is(name) }

var (
	// variant matches the end of the name that exporters give to a smaller or optimised copy of a model.
	variant = regexp.MustCompile(`(?i)[._-](fp16|bf16|u?int[48]|qu?int8\w*|q[48](f16)?|bnb4|quant(ized)?|O[1-4]|opt(imized)?)\.onnx$`)
	shard   = regexp.MustCompile(`-\d+-of-\d+\.safetensors$`)
	pickle  = regexp.MustCompile(`\.(bin|pth?|ckpt|pkl)$`)
)

// errPickle is in the chain of the error for a model that has its weights in no safe form.
var errPickle = errors.New("its weights are only in a pickle, which ortrun never opens, because a pickle can run code")

// place is a folder or a repository, in which one model is to be chosen.
type place struct {
	name   string              // in messages
	python string              // what Python's libraries call it
	files  []string            // their paths within it, with slashes
	ref    func(string) string // how the user would name one of those files
}

// choose returns the file that the place stands for. An ONNX file in its root or its folder onnx
// comes first, then a checkpoint in its root, and then a model in any other folder.
func (p place) choose() (string, error) {
	usual := p.where(func(file string) bool { return slices.Contains([]string{".", "onnx"}, path.Dir(file)) })
	anywhere := slices.Concat(exports(p.files), checkpoints(p.files))
	for _, found := range [][]string{exports(usual), checkpoints(p.where(isInRoot)), anywhere} {
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			// A checkpoint may be the surest of the choices, so it is always among them.
			return "", p.unclear(slices.Concat(found, checkpoints(p.where(isInRoot))))
		}
	}
	if slices.ContainsFunc(p.files, pickle.MatchString) {
		return "", hint.With(fmt.Errorf("cannot run %s: %w", p.name, errPickle), "%s", checkpoint.ExportHint(p.python))
	}
	err := fmt.Errorf("%s has no model: no ONNX file, and no safetensors", p.name)
	for _, name := range append([]string{path.Clean(p.name)}, p.files...) {
		if advice := onnx.Advice(name); advice != "" && path.Ext(name) != ".xml" { // datasets are full of those
			return "", hint.With(err, "%s", advice)
		}
	}
	return "", err
}

func isInRoot(file string) bool { return path.Dir(file) == "." }

func (p place) where(keep func(file string) bool) []string {
	return slices.DeleteFunc(slices.Clone(p.files), func(file string) bool { return !keep(file) })
}

const maxChoices = 20 // that a hint lists

func (p place) unclear(choices []string) error {
	choices = slices.Compact(slices.Sorted(slices.Values(choices)))
	var names []string
	for _, file := range choices[:min(len(choices), maxChoices)] {
		names = append(names, p.ref(file))
	}
	if len(choices) > maxChoices {
		names = append(names, "...")
	}
	err := fmt.Errorf("%s has %d models, and it is not clear which to run", p.name, len(choices))
	return hint.With(err, "name one of these: %s", strings.Join(names, ", "))
}

// exports returns the ONNX files, without the variants of those that are there in full precision.
func exports(files []string) (found []string) {
	for _, file := range files {
		original := variant.ReplaceAllString(file, ".onnx")
		if isONNX(file) && (original == file || !slices.Contains(files, original)) {
			found = append(found, file)
		}
	}
	return withoutSpareTowers(found)
}

// checkpoints returns the files that stand for a checkpoint. Where one has the libraries' own name, the
// others in its folder are left out.
func checkpoints(files []string) (found []string) {
	for _, file := range files {
		if !checkpoint.Is(file) {
			continue
		}
		whole := path.Join(path.Dir(file), "model"+checkpoint.WeightsSuffix)
		index := path.Join(path.Dir(file), "model"+checkpoint.IndexSuffix)
		switch {
		case file == whole:
		case slices.Contains(files, whole):
			continue
		case file != index && (slices.Contains(files, index) || shard.MatchString(file)):
			continue
		}
		found = append(found, file)
	}
	return found
}

// exportLag is how much older than its checkpoint an export may seem, only because the two were copied in turn.
const exportLag = 10 * time.Minute

// fromFolder chooses the model in a folder on this machine.
func fromFolder(dir string) (Model, error) {
	p, err := listFolder(dir)
	if err != nil {
		return Model{}, err
	}
	file, err := p.choose()
	if err != nil {
		return Model{}, err
	}
	// A model that was trained again and saved beside its old export must not run as the old one.
	for _, weights := range checkpoints(p.where(isInRoot)) {
		if modified(p.ref(weights)).Sub(modified(p.ref(file))) > exportLag {
			err := fmt.Errorf("%s has an ONNX file and a newer checkpoint, and it is not clear which to run", dir)
			return Model{}, hint.With(err, "name one of these: %s, %s", p.ref(weights), p.ref(file))
		}
	}
	return fromFile(p.ref(file)), nil
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{} // opening the model reports it
	}
	return info.ModTime()
}

// listFolder lists the files in a folder and in its direct subfolders.
func listFolder(dir string) (place, error) {
	p := place{name: dir, python: dir, ref: func(file string) string { return filepath.Join(dir, file) }}
	entries, err := os.ReadDir(dir)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return p, fmt.Errorf("cannot read the model's folder %s: %w", dir, failed.Err)
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") { // such as .git, or the ._ files of macOS
			continue
		}
		if info, err := os.Stat(p.ref(entry.Name())); err != nil || !info.IsDir() {
			p.files = append(p.files, entry.Name())
			continue
		}
		inner, _ := os.ReadDir(p.ref(entry.Name())) // one that cannot be read holds no model for us
		for _, file := range inner {
			if !strings.HasPrefix(file.Name(), ".") {
				p.files = append(p.files, entry.Name()+"/"+file.Name())
			}
		}
	}
	return p, nil
}
