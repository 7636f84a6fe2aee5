// Package labels reads class names, from a model's metadata or from a file.
//
// Names are a slice indexed by class, with "" for an id that has no name.
package labels

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/pyliteral"
	"ortrun/internal/base/text"
)

const maxClasses = 1 << 20

// Parse reads the "names" of a model's metadata: a Python list of names, or a
// dict from id to name.
func Parse(literal string) ([]string, error) {
	value, err := pyliteral.Parse(literal)
	if err != nil {
		return nil, err
	}
	return FromValue(value)
}

// FromValue takes a list of names or a map from id to name, as a JSON decoder or
// [pyliteral.Parse] gives them.
func FromValue(value any) ([]string, error) {
	byID, _ := value.(map[string]any)
	if list, ok := value.([]any); ok {
		byID = make(map[string]any, len(list))
		for id, name := range list {
			byID[strconv.Itoa(id)] = name
		}
	}
	if len(byID) == 0 {
		return nil, errors.New("found no names, expected a list of them or a map from id to name")
	}
	var entries []entry
	for _, key := range slices.Sorted(maps.Keys(byID)) { // so that an error is always the same one
		id, err := strconv.Atoi(key)
		if err != nil || id < 0 || id >= maxClasses {
			return nil, fmt.Errorf("found the key %.40q, expected a class id from 0 to %d", key, maxClasses-1)
		}
		name, ok := pyliteral.Text(byID[key])
		if !ok {
			return nil, fmt.Errorf("the name of class %d is not text", id)
		}
		entries = append(entries, entry{id, name})
	}
	return fromEntries(entries)
}

// Find returns the class that a user means by a name or an id. An exact name
// wins, then an id, then a name in another letter case or with _ or - for a
// space. Where there are no names, any id will do.
func Find(names []string, nameOrID string) (class int, err error) {
	wanted := strings.TrimSpace(nameOrID)
	found := matching(names, func(name string) bool { return name == wanted })
	if id, err := strconv.Atoi(wanted); err == nil && len(found) != 1 {
		if id < 0 || id >= len(names) && len(names) > 0 {
			return 0, fmt.Errorf("there is no class %d: ids start at 0, and the model has %d", id, len(names))
		}
		return id, nil
	}
	if len(found) == 0 {
		found = matching(names, func(name string) bool { return fold(name) == fold(wanted) })
	}
	switch near := nearest(names, wanted); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, hint.With(fmt.Errorf("classes %d and %d are both named %q", found[0], found[1], wanted), "give the id")
	case near == "":
		return 0, hint.With(fmt.Errorf("there is no class %q: the classes have no names", wanted),
			"give the id, or name the classes with --labels")
	default:
		return 0, fmt.Errorf("there is no class %q; the nearest is %q", wanted, near)
	}
}

func matching(names []string, match func(string) bool) (classes []int) {
	for class, name := range names {
		if name != "" && match(name) {
			classes = append(classes, class)
		}
	}
	return classes
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return ' '
		}
		return r
	}, strings.ToLower(name))
}

// nearest prefers a name that holds wanted as a word ("cell phone" for
// "phone"), and otherwise takes the fewest edits.
func nearest(names []string, wanted string) (best string) {
	wanted = fold(wanted)
	least := 0
	for class, name := range names {
		if name == strconv.Itoa(class) { // it stands in for a missing name
			continue
		}
		edits := text.Distance(fold(name), wanted)
		if slices.Contains(strings.Fields(fold(name)), wanted) {
			edits = 0
		}
		if name != "" && (best == "" || edits < least) {
			best, least = name, edits
		}
	}
	return best
}
