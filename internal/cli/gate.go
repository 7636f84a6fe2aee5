package cli

import (
	"cmp"
	"io"
	"path/filepath"

	"github.com/spf13/pflag"

	"ortrun/internal/base/replace"
	"ortrun/internal/media/source"
	"ortrun/internal/report/junit"
	"ortrun/internal/report/page"
)

// gateFlags are the outputs that diff and eval have in common.
type gateFlags struct {
	json          bool
	junit, report string
}

func (f *gateFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	flags.StringVar(&f.junit, "junit", "", "write a JUnit report to this `file`")
	flags.StringVar(&f.report, "report", "", "write a report, with pictures of the worst images, to this HTML `file`")
}

func (f *gateFlags) check() error {
	if f.junit != "" && filepath.Clean(f.junit) == filepath.Clean(f.report) {
		return usagef("--junit and --report both name %s", f.junit)
	}
	return nil
}

// checkFiles refuses a report that would replace a file that must be kept.
func (f *gateFlags) checkFiles(a *app) error {
	return cmp.Or(a.checkOutput("junit", f.junit, junit.IsReport), a.checkOutput("report", f.report, page.IsReport))
}

// checkOutput applies the rule for replacing files to a flag's value.
func (a *app) checkOutput(flag, path string, kind replace.Kind) error {
	if path == "" || path == "-" {
		return nil
	}
	if err := a.guard.Check(path, kind); err != nil {
		return usagef("--%s: %w", flag, err)
	}
	return nil
}

// readInput passes a file, or stdin for "-", to read, and names it in an error.
func (a *app) readInput(name string, read func(io.Reader) error) error {
	return source.ReadInput(name, a.stdin, read)
}

// checkFraction refuses a flag's value that is not from 0 to 1, such as a percentage.
func checkFraction(flag string, value float64) error {
	if value >= 0 && value <= 1 {
		return nil
	}
	return usagef("--%s is %g, expected a fraction from 0 to 1", flag, value)
}
