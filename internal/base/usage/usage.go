// Package usage marks the errors for which the command line is at fault, so that
// packages below cli can choose that exit code.
package usage

import (
	"errors"
	"fmt"
)

type marked struct{ error }

func (m marked) Unwrap() error { return m.error }

// Mark returns err as bad usage, or nil if err is nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Checked is [Mark] for a call that also returns a value.
func Checked[T any](value T, err error) (T, error) { return value, Mark(err) }

// Errorf is [fmt.Errorf] for bad usage.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }

// Is says whether any error in err's chain has been marked.
func Is(err error) bool { return errors.As(err, &marked{}) }
