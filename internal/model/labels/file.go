package labels

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/pyliteral"
	"ortrun/internal/base/text"
)

const maxFileSize = 16 << 20

// namesKeys are where the config files of transformers, Ultralytics, timm, PaddlePaddle and others list their classes.
var namesKeys = []string{
	"id2label", "names", "label_names", "character_dict", "label_list", "classes", "class_names", "labels",
}

var errEmpty = errors.New("the file is empty; expected a name on each line")

// ReadFile reads class names from any of these files:
//
//   - a name on each line, where blank lines do not count;
//   - an id and a name on each line, with gaps in the ids;
//   - a CSV file with a column of names, and perhaps one of ids;
//   - an alphabet with a character on each line, where a space counts too;
//   - a JSON or Python list, or a map from id to name or from name to id;
//   - a JSON or YAML file with such a list or map under one of [namesKeys].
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
	lines := strings.FieldsFunc(content, func(r rune) bool { return r == '\n' || r == '\r' })
	trimmed := strings.TrimSpace(content)
	switch {
	case ext == ".yaml", ext == ".yml":
		return parseYAML(content)
	case ext != ".json" && isAlphabet(lines) && (ext != ".csv" || !isNameTitle(lines[0])):
		return fromLines(lines, true)
	case ext == ".json", strings.HasPrefix(trimmed, "{"), strings.HasPrefix(trimmed, "[") && strings.HasSuffix(trimmed, "]"):
		return parseData(content)
	}
	t := readTable(strings.Join(lines, "\n"))
	if ext == ".csv" || ext == ".tsv" || isHeader(t.header) {
		return t.names()
	}
	if names, err := fromNumbered(lines); names != nil || err != nil {
		return names, err
	}
	return fromLines(lines, false)
}

// isAlphabet says whether a file lists the characters of a text recogniser. Some
// of those are made of two code points, so not every line need be of one.
func isAlphabet(lines []string) bool {
	characters := 0
	for _, line := range lines {
		if utf8.RuneCountInString(character(line)) == 1 {
			characters++
		}
	}
	return characters >= 10 && 2*characters > len(lines)
}

// character returns a line of an alphabet without the padding around it. A space
// that stands alone is a character, and so is any other kind of space.
func character(line string) string {
	if line == " " {
		return line
	}
	return strings.Trim(line, " \t")
}

func fromLines(lines []string, alphabet bool) (names []string, err error) {
	for _, name := range lines {
		if alphabet {
			name = character(name)
		} else {
			name = strings.TrimSpace(name)
		}
		if name != "" {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, errEmpty
	}
	return names, nil
}

// parseData reads JSON, or what Python printed, which people save as .json too.
func parseData(content string) (names []string, err error) {
	var value any
	data := jsontext.Value(content)
	if data.IsValid() {
		err = jsonread.Unmarshal(data, &value)
	} else {
		value, err = pyliteral.Parse(content)
	}
	if err != nil {
		return nil, err
	}
	dict, _ := value.(map[string]any)
	for _, key := range namesKeys {
		switch inner := dict[key].(type) {
		case map[string]any, []any:
			return FromValue(inner)
		}
	}
	if byID := invert(dict); byID != nil {
		value = byID
	}
	return FromValue(value)
}

// invert turns a map from name to id, such as torchvision's class_to_idx, into
// one from id to name. It gives nil for any other map.
func invert(dict map[string]any) (byID map[string]any) {
	byID = map[string]any{}
	for name, id := range dict {
		switch id.(type) {
		case int64, float64:
			key, _ := pyliteral.Text(id)
			byID[key] = name
		}
	}
	if len(dict) == 0 || len(byID) < len(dict) {
		return nil
	}
	return byID
}
