package family

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/labels"
	"ortrun/internal/onnx"
)

// realModels opens each shared model, and gives its file's name.
func realModels(t *testing.T, each func(name string, m *onnx.Model)) {
	for _, folder := range []string{"data/models", "data/models/broken", "data/zoo", "data/zoo/more", "cases/heads"} {
		paths, _ := filepath.Glob(testenv.Shared(t, folder) + "/*.onnx")
		for _, path := range paths {
			m, err := onnx.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			each(strings.TrimSuffix(filepath.Base(path), ".onnx"), m)
		}
	}
}

// UPDATE_SCRIPTS=1 rewrites the record.
func TestRealModelsAreReadAsRecorded(t *testing.T) {
	var got strings.Builder
	realModels(t, func(name string, m *onnx.Model) {
		spec, err := Resolve(m, Overrides{})
		if err != nil {
			fmt.Fprintf(&got, "%s\n  refused: %v\n", name, err)
			return
		}
		r := &spec.Recipe
		fmt.Fprintf(&got, "%s\n  %s, %s\n  %s; mean %.4g, std %.4g\n  %s\n", name, spec.Family, spec.Task, spec.Preprocessing(), r.Mean, r.Std, spec.Axes())
	})
	const record = "testdata/readings.txt"
	if os.Getenv("UPDATE_SCRIPTS") != "" {
		if err := os.WriteFile(record, []byte(got.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(record)
	if diff := cmp.Diff(string(want), got.String()); diff != "" || err != nil {
		t.Error(err, diff)
	}
}

// stripped removes a model's metadata, and the names of its inputs and outputs.
func stripped(m *onnx.Model) *onnx.Model {
	g := m.Graph
	m.Metadata, m.Producer, g.Name = nil, "", ""
	for i, info := range slices.Concat(m.Inputs(), g.Outputs) {
		name := fmt.Sprint("t_", i)
		for n := range g.Walk() {
			for _, values := range [][]string{n.Inputs, n.Outputs} {
				for at := slices.Index(values, info.Name); at >= 0; at = slices.Index(values, info.Name) {
					values[at] = name
				}
			}
		}
		if stored := g.Constants()[info.Name]; stored != nil {
			stored.Name = name
		}
		info.Name = name
	}
	return m
}

func TestWithoutNamesAModelIsReadTheSameOrRefused(t *testing.T) {
	realModels(t, func(name string, m *onnx.Model) {
		whole, refusal := Resolve(m, Overrides{})
		bare, err := Resolve(stripped(m), Overrides{})
		switch {
		case err != nil:
		case refusal != nil:
			t.Errorf("%s is read as %s, although it is refused with its names", name, bare.Family)
		default:
			bare.Head.OutputName, whole.Head.OutputName = "", ""
			if bare.Recipe != whole.Recipe || !bare.Head.Equal(&whole.Head) {
				t.Errorf("%s is read as\n%+v\n%+v, want\n%+v\n%+v", name, bare.Recipe, bare.Head, whole.Recipe, whole.Head)
			}
		}
	})
}

func TestAlphabetsAsPeopleHaveThem(t *testing.T) {
	m, err := onnx.Open(testenv.Shared(t, "data", "zoo", "ppocrv4_rec.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	want, err := Resolve(m, Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	m.Metadata = nil
	characters := want.Labels[1 : len(want.Labels)-1]
	lines := strings.Join(characters, "\n") + "\n"
	var yaml strings.Builder
	yaml.WriteString("Global:\n  model_name: rec\nPostProcess:\n  name: CTCLabelDecode\n  character_dict:\n")
	for _, character := range characters {
		yaml.WriteString("  - '" + strings.ReplaceAll(character, "'", "''") + "'\n")
	}
	for name, content := range map[string]string{
		"plain.txt": lines, "blank.txt": "blank\n" + lines, "whole.txt": "blank\n" + lines + " \n",
		"brackets.txt": "<blank>\n" + lines, "inference.yml": yaml.String(),
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		names, err := labels.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Resolve(m, Overrides{Labels: names})
		if err != nil || !slices.Equal(got.Labels, want.Labels) || got.Head.Blank != 0 {
			t.Errorf("%s: it gives another alphabet: %v", name, err)
		}
	}
}
