package labels

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/pyliteral"
	"ortrun/internal/base/text"
)

const maxFileSize = 16 << 20

// ReadFile reads class names from any of
//
//   - a name on each line, where blank lines do not count;
//   - a JSON or Python list, or a map from id to name or from name to id;
//   - Ultralytics' data.yaml, or a Hugging Face config.json.
func ReadFile(path string) ([]string, error) {
	data, err := text.ReadFile(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	names, err := parseFile(string(data), strings.ToLower(filepath.Ext(path)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return names, nil
}

func parseFile(content, ext string) ([]string, error) {
	if !utf8.ValidString(content) || strings.Contains(content, "\x00") {
		return nil, hint.With(errors.New("the file is not UTF-8 text"), "save it as UTF-8")
	}
	trimmed := strings.TrimSpace(content)
	switch {
	case ext == ".yaml", ext == ".yml":
		return parseYAML(content)
	case ext == ".json", strings.HasPrefix(trimmed, "{"), strings.HasPrefix(trimmed, "[") && strings.HasSuffix(trimmed, "]"):
		return parseJSON(content)
	}
	var names []string
	for line := range strings.FieldsFuncSeq(content, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, errors.New("the file is empty, expected a name on each line")
	}
	return names, nil
}

func parseJSON(content string) ([]string, error) {
	value, err := pyliteral.Parse(content)
	if err != nil {
		return nil, err
	}
	dict, _ := value.(map[string]any)
	for _, key := range []string{"id2label", "names"} {
		switch inner := dict[key].(type) {
		case map[string]any, []any:
			return fromValue(inner)
		}
	}
	if byID := invert(dict); byID != nil {
		value = byID
	}
	return fromValue(value)
}

// invert turns a map from name to id, such as torchvision's class_to_idx, into
// one from id to name. It gives nil for any other map.
func invert(dict map[string]any) (byID map[string]any) {
	byID = map[string]any{}
	for name, id := range dict {
		if _, ok := id.(int64); ok {
			key, _ := pyliteral.Text(id)
			byID[key] = name
		}
	}
	if len(dict) == 0 || len(byID) < len(dict) {
		return nil
	}
	return byID
}

// parseYAML decodes names as strings, so that 007 and no stay as typed.
func parseYAML(content string) ([]string, error) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(content), &root); err != nil {
		return nil, err
	}
	node := &root
	var data struct{ Names yaml.Node }
	if root.Decode(&data) == nil && !data.Names.IsZero() {
		node = &data.Names
	}
	var list []yaml.Node
	var byID map[string]yaml.Node
	if node.Decode(&list) == nil {
		byID = map[string]yaml.Node{}
		for id, name := range list {
			byID[fmt.Sprint(id)] = name
		}
	} else if err := node.Decode(&byID); err != nil {
		return nil, err
	}
	values := map[string]any{}
	for id, name := range byID {
		values[id] = nil
		if name.Kind == yaml.ScalarNode {
			values[id] = name.Value
		}
	}
	names, err := fromValue(values)
	return names, hint.With(err, "a data.yaml gives the classes under 'names:'")
}
