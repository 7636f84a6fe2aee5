// Package hint lets an error carry its hint, which the command line prints on a
// line of its own.
package hint

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

type hinted struct {
	error
	lines []string
}

func (h *hinted) Unwrap() error { return h.error }

// With returns err with a hint attached, or nil if err is nil.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &hinted{err, []string{fmt.Sprintf(format, args...)}}
}

// Lines returns err with a hint of several lines. Those that are empty are left out.
func Lines(err error, lines ...string) error {
	return &hinted{err, slices.DeleteFunc(lines, func(line string) bool { return line == "" })}
}

// LinesOf returns the lines of the outermost hint in err's chain.
func LinesOf(err error) []string {
	if h, ok := errors.AsType[*hinted](err); ok {
		return h.lines
	}
	return nil
}

// Of returns the outermost hint in err's chain as one line, or "".
func Of(err error) string { return strings.Join(LinesOf(err), "; ") }
