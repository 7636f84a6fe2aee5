package run

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/onnx"
)

// FindTestSets returns the test_data_set_N folders within dir, or dir itself if
// it is such a set.
func FindTestSets(dir string) ([]string, error) {
	sets, err := numbered(dir, "test_data_set_", "")
	if err != nil || len(sets) > 0 {
		return sets, err
	}
	outputs, _ := numbered(dir, "output_", ".pb")
	if len(outputs) == 0 {
		return nil, fmt.Errorf("%s holds no test_data_set_N folder and no output_N.pb", dir)
	}
	return []string{dir}, nil
}

// numbered returns the paths in dir that have a number between prefix and
// suffix, in the order of the numbers.
func numbered(dir, prefix, suffix string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if number(entry.Name(), prefix, suffix) >= 0 {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	slices.SortFunc(paths, func(a, b string) int { return cmp.Compare(number(a, prefix, suffix), number(b, prefix, suffix)) })
	return paths, err
}

func number(path, prefix, suffix string) int {
	digits, hasPrefix := strings.CutPrefix(filepath.Base(path), prefix)
	digits, hasSuffix := strings.CutSuffix(digits, suffix)
	n, err := strconv.Atoi(digits)
	if hasPrefix && hasSuffix && err == nil {
		return n
	}
	return -1
}

// ReadTestSet returns the inputs in one set, and the outputs that they should give.
func ReadTestSet(m *onnx.Model, dir string) (inputs []Input, want []Output, err error) {
	given, err := readValues(dir, "input_", m.Inputs())
	if err != nil {
		return nil, nil, err
	}
	feed := NewFeed(m)
	for _, v := range given {
		if err := feed.Set(v.Name, v.Value, v.Origin); err != nil {
			return nil, nil, err
		}
	}
	missing := feed.missing()
	if len(missing) > 0 {
		return nil, nil, fmt.Errorf("%s holds nothing for the input %s", dir, describe(missing))
	}
	expected, err := readValues(dir, "output_", m.Graph.Outputs)
	if err != nil {
		return nil, nil, err
	}
	if len(expected) == 0 {
		return nil, nil, fmt.Errorf("%s holds no output_N.pb to compare with", dir)
	}
	for _, v := range expected {
		want = append(want, Output{v.Name, v.Value})
	}
	return given, want, nil
}

// readValues reads a set's inputs or outputs. A tensor that bears the name of
// one of declared is for that, and any other file goes by its number.
func readValues(dir, prefix string, declared []*onnx.ValueInfo) ([]Input, error) {
	paths, err := numbered(dir, prefix, ".pb")
	if err != nil {
		return nil, err
	}
	var values []Input
	for _, path := range paths {
		n := number(path, prefix, ".pb")
		if n >= len(declared) {
			return nil, fmt.Errorf("%s is one too many, as the model has %d", path, len(declared))
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		target := declared[n]
		t, err := onnx.ParseTensor(data)
		if err == nil && target.Type.Kind == onnx.KindTensor {
			target = cmp.Or(find(declared, t.Name), target)
		}
		value, err := onnx.ParseValue(data, target.Type.Kind)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		values = append(values, Input{target.Name, value, path})
	}
	return values, nil
}
