package cli

import (
	"cmp"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"ortrun/internal/media/source"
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
	return cmp.Or(checkJUnitPath(f.junit), checkReportPath("report", f.report, ".html", "<!doctype html>"))
}

func checkJUnitPath(path string) error { return checkReportPath("junit", path, ".xml", "<testsuites>") }

// checkReportPath lets a report replace only an earlier one. That keeps every
// input safe, however it was named.
func checkReportPath(flag, path, ext, mark string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return usagef("--%s: %s is a folder, expected the name of a file to write", flag, path)
	}
	if source.HoldsOtherKind(path, ext, mark) {
		return usagef("--%s would overwrite %s, which is not such a report", flag, path)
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
