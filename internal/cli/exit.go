package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/base/usage"
	"ortrun/internal/model/hub"
	"ortrun/internal/predict"
)

// The exit codes are a public contract (docs/cli.md).
const (
	exitDone        = 0
	exitCheckFailed = 1
	exitUsage       = 2
	exitBadInputs   = 3
	exitCannotRun   = 4
	exitSignal      = 128 // plus the signal's number
)

// Interrupt is the cause with which a signal cancels [Main]'s context.
type Interrupt syscall.Signal

func (Interrupt) Error() string { return "interrupted" }

// ExitCode is what a shell gives a process that the signal killed.
func (i Interrupt) ExitCode() int { return exitSignal + int(i) }

// An error's type chooses its exit code. Any other type means "could not run".
type (
	checkError  struct{ error } // it ran, and a check failed
	usageError  struct{ error } // the command line is wrong
	inputsError struct{ error } // some inputs failed, and the others were done
)

func (e checkError) Unwrap() error  { return e.error }
func (e usageError) Unwrap() error  { return e.error }
func (e inputsError) Unwrap() error { return e.error }

func checkFailedf(format string, args ...any) error {
	return checkError{fmt.Errorf(format, args...)}
}

func usagef(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// outcome gives the result of a command that ran to its end. err is nil, a failed
// check, or the reason that it could not write its report. Failed inputs win over
// a failed check, since the check has not seen those inputs.
func outcome(err error, failedInputs int) error {
	if failedInputs == 0 || err != nil && !errors.As(err, &checkError{}) {
		return err
	}
	message := text.Count(failedInputs, "input") + " failed"
	if err != nil {
		message = err.Error() + "; " + message
	}
	return inputsError{errors.New(message)}
}

// exit reports how a command ended, and returns its exit code.
func (a *app) exit(ctx context.Context, command string, err error) int {
	if err == nil {
		return exitDone
	}
	code, advice := exitCannotRun, hint.LinesOf(err)
	switch signal, interrupted := errors.AsType[Interrupt](context.Cause(ctx)); {
	case interrupted:
		code, err, advice = signal.ExitCode(), signal, nil
	case errors.As(err, &inputsError{}):
		code = exitBadInputs
	case errors.As(err, &checkError{}):
		code = exitCheckFailed
	case isUsage(err):
		code = exitUsage
		if advice == nil {
			advice = []string{"see '" + command + " --help'"}
		}
	}
	a.notef("%s", oneLine(err.Error()))
	for _, line := range advice {
		a.hint(line)
	}
	return code
}

// isUsage says whether the command line is wrong, which some errors show only once a file is read.
func isUsage(err error) bool {
	return errors.As(err, &usageError{}) ||
		errors.As(err, &predict.OptionError{}) ||
		usage.Is(err) ||
		errors.Is(err, hub.ErrReference)
}

// hint follows an error's line with its advice.
func (a *app) hint(advice string) { fmt.Fprintln(a.stderr, "hint:", text.Printable(advice)) }

// oneLine joins the lines of a message, as some libraries write several.
func oneLine(message string) string {
	var lines []string
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}
