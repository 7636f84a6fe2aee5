// Package cli is ortrun's command line: a file per command, and the one place
// that turns errors into messages and exit codes.
//
// A command is an options struct, a constructor that only declares flags, and a
// run method that knows nothing of cobra.
package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
)

// app is what every command shares. Data goes to stdout, all else to stderr.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	library    string             // --ort-lib
	offline    bool               // --offline
	background imageio.Background // --background
	verbose    bool               // --verbose
	ortLog     bool               // --ort-log

	guard replace.Guard // knows the files that the command has read, and --overwrite
}

// Main runs one command line and returns its exit code. To stop it on a signal,
// cancel ctx with an [Interrupt] as the cause.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := newRoot(a)
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever cobra refuses before a command starts is bad usage.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		if err := checkDashes(cmd, args); err != nil {
			return err
		}
		started = true
		return a.warnOfRepeatedFlags(cmd, args)
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError{explainUsage(cmd, args, err)}
	}
	return a.exit(ctx, cmd.CommandPath(), err)
}

func newRoot(a *app) *cobra.Command {
	var wantsVersion bool
	root := &cobra.Command{
		Use:   "ortrun COMMAND",
		Short: "Run ONNX models from the shell, with Python's answers and no Python to install",
		Example: `  ortrun infer photo.jpg --save out/
  ortrun infer -m yolo11n photos/ -o found.csv
  ortrun inspect best.onnx`,
		DisableSuggestions: true, // they would not be on a line of their own
		SilenceErrors:      true,
		SilenceUsage:       true,
		RunE: func(*cobra.Command, []string) error {
			if wantsVersion {
				return printVersion(a)
			}
			_, err := io.WriteString(a.stdout, welcome)
			return err
		},
	}
	root.Flags().BoolVar(&wantsVersion, "version", false, "print ortrun's version")
	flags := root.PersistentFlags()
	flags.StringVar(&a.library, "ort-lib", os.Getenv("ORTRUN_ORT_LIB"), "use the ONNX Runtime library in this `file` ($ORTRUN_ORT_LIB)")
	flags.BoolVar(&a.offline, "offline", envBool("ORTRUN_OFFLINE"), "download nothing ($ORTRUN_OFFLINE)")
	flags.BoolVar(&a.verbose, "verbose", false, "show how the model is read and run, and where the time goes, on stderr")
	flags.BoolVar(&a.ortLog, "ort-log", false, "show ONNX Runtime's own log on stderr")
	flags.BoolVar(&a.guard.Overwrite, "overwrite", false, "let an output replace a file that ortrun did not write, unless that file is an input")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run a model:", []*cobra.Command{newInfer(a), newSearch(a), newServe(a), newInspect(a), newRun(a), newTensor(a)}},
		{"Use the results:", []*cobra.Command{newExport(a), newTracks(a), newSimilar(a)}},
		{"Check and tune a model:", []*cobra.Command{newDiff(a), newEval(a), newBench(a), newOptimize(a)}},
		{"Set up:", []*cobra.Command{newPull(a), newSetup(a), newDoctor(a), newVersion(a)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.SetCompletionCommandGroupID("Set up:")
	addHelp(root)
	addCompletion(root)
	return root
}

// Tree returns the commands, to be described and not to be run.
func Tree() *cobra.Command { return newRoot(&app{}) }

// arguments accepts one argument for each name, and none that is empty.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		expected := strings.Join(names, " ")
		if len(args) != len(names) {
			return fmt.Errorf("found %s, expected %s", text.Count(len(args), "argument"), expected)
		}
		if slices.Contains(args, "") { // an unset variable, which must not mean the default model
			return fmt.Errorf("found an empty argument, expected %s", expected)
		}
		return nil
	}
}

// envBool reads a switch from the environment. A value that is not plainly off
// counts as on.
func envBool(name string) bool {
	switch os.Getenv(name) {
	case "", "0", "false", "False", "FALSE", "no", "off":
		return false
	}
	return true
}

// notef writes one line for people to stderr.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintln(a.stderr, "ortrun:", text.Printable(fmt.Sprintf(format, args...)))
}

// printJSON writes the report of a command's --json to stdout.
func (a *app) printJSON(report any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// columnsOf returns the width of the terminal that w writes to, and otherwise 80.
func columnsOf(w io.Writer) int {
	if file, ok := w.(*os.File); ok {
		if columns, _, err := term.GetSize(int(file.Fd())); err == nil && columns > 0 {
			return columns
		}
	}
	return 80
}

// wantsColour says whether colour may be written to w.
func wantsColour(w io.Writer) bool {
	return isTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
