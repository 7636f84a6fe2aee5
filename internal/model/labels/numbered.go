package labels

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
)

// numberedLine matches "0 person", "0: person", "0,person", and a number alone.
var numberedLine = regexp.MustCompile(`^(\d{1,9})(?:\s*[:,;=]\s*|\.?[\s\p{Zs}]+(?:-\s+)?|$)(.*)$`)

// numberRange matches a name such as "20 - 29" or "10:30".
var numberRange = regexp.MustCompile(`^\d+(\s+-\s+|:)\d+$`)

// An entry is a name with its id.
type entry struct {
	id   int
	name string
}

// fromNumbered reads lines that each start with the class's id, as the label files of
// Frigate and Coral do. It returns nil if the lines are plain names.
func fromNumbered(lines []string) ([]string, error) {
	var entries []entry
	var others []string
	for _, line := range lines {
		line = strings.TrimSpace(line)
		match := numberedLine.FindStringSubmatch(line)
		switch {
		case match != nil && !numberRange.MatchString(line):
			id, _ := strconv.Atoi(match[1]) // the pattern has checked it
			entries = append(entries, entry{id, unquote(match[2])})
		case line == "", strings.HasPrefix(line, "#"):
		case entries == nil && isHeader(strings.Fields(line)):
		default:
			others = append(others, line)
		}
	}
	switch {
	case len(others) >= len(entries) || !areIDs(entries):
		return nil, nil
	case others == nil:
		return fromEntries(entries)
	case entries[0].id == 0:
		return nil, hint.With(fmt.Errorf("most lines start with the id of a class, but %.60q does not", others[0]),
			"give every line its id, or none")
	}
	return nil, nil
}

// areIDs tells ids from numbers that are part of the names, as in "30 km/h" and "50 km/h".
// There, what follows the number repeats, or the numbers are in no order.
func areIDs(entries []entry) bool {
	units := map[string]bool{}
	for _, e := range entries {
		units[strings.TrimSuffix(e.name, "s")] = true
	}
	delete(units, "")
	if slices.ContainsFunc(entries, func(e entry) bool { return e.id == 0 }) {
		return len(units) >= min(len(entries), 2)
	}
	for i, e := range entries[1:] {
		if e.id <= entries[i].id {
			return false
		}
	}
	return len(entries) > 1 && 2*len(units) > len(entries)
}

// unquote takes the name out of "'cat'," as a printed map has it.
func unquote(name string) string {
	bare := strings.TrimSuffix(name, ",")
	if last := len(bare) - 1; last > 0 && bare[0] == bare[last] && strings.ContainsAny(bare[:1], `'"`) {
		return bare[1:last]
	}
	return name
}

// fromEntries puts each name at its id.
func fromEntries(entries []entry) (names []string, err error) {
	for _, e := range entries {
		if e.id < 0 || e.id >= maxClasses {
			return nil, fmt.Errorf("found the id %d, expected 0 to %d", e.id, maxClasses-1)
		}
		names = append(names, make([]string, max(e.id+1-len(names), 0))...)
		if names[e.id] != "" {
			return nil, fmt.Errorf("class %d has two names", e.id)
		}
		names[e.id] = e.name
	}
	return names, nil
}
