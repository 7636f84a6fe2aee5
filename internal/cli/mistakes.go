package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/media/source"
	"ortrun/internal/media/video"
	"ortrun/internal/onnx"
	"ortrun/models"
)

// This file finds the hints for a newcomer's first tries.

// otherNames gives, for a command or a flag, what other programs call it.
var otherNames = map[string]string{
	"infer": "predict detect classify segment track", "inspect": "info show describe", "eval": "val validate test",
	"pull": "list ls models download get", "setup": "install", "optimize": "quantize quantise", "diff": "compare",

	"--model": "--weights", "--conf": "--threshold --thresh --score", "--device": "--gpu --cuda --cpu",
	"--save": "--show --draw --save-dir --output-dir --out-dir --project", "--listen": "--port --host -p",
	"--imgsz": "--size --img-size", "--annotations": "--data", "--verbose": "-v", "--stride": "--vid-stride",
}

// meant returns those of the choices that a word may stand for, as a hint, or "".
func meant(word string, choices []string) string {
	found := slices.DeleteFunc(slices.Clone(choices), func(choice string) bool {
		return !slices.Contains(strings.Fields(otherNames[choice]), word)
	})
	if len(found) == 0 {
		found = text.Similar(word, choices)
	}
	if len(found) == 0 {
		return ""
	}
	return "did you mean " + strings.Join(found, " or ") + "?"
}

// explainUsage adds a hint, where there is one, to cobra's refusal of a command line.
func explainUsage(cmd *cobra.Command, args []string, err error) error {
	if err := checkDashes(cmd, args); err != nil {
		return err
	}
	var advice string
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		_, usage := pflag.UnquoteUsage(missing.GetFlag())
		advice = fmt.Sprintf("--%s will %s", missing.GetFlag().Name, usage)
	} else if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && cmd.HasParent() {
		advice = adviseOnFlag(cmd, unknown)
	} else if !cmd.HasParent() && len(args) > 0 {
		advice = adviseOnCommand(cmd, args[0])
	}
	if advice == "" {
		return err
	}
	return hint.With(err, "%s", advice)
}

// checkDashes refuses a long flag with one dash. "-output x" would mean "-o utput x".
func checkDashes(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if arg == "--" {
			break
		}
		if len(name) > 2 && name[0] == '-' && cmd.Flag(name[1:]) != nil {
			return fmt.Errorf("found %s, expected two dashes: -%[1]s", name)
		}
	}
	return nil
}

func adviseOnCommand(root *cobra.Command, first string) string {
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	_, isModel := models.Find(first)
	switch {
	case isModel, isModelName(first):
		return fmt.Sprintf("a command comes first, as in 'ortrun infer -m %s photo.jpg'", first)
	case exists(first), source.IsMediaName(first), video.IsStream(first):
		return fmt.Sprintf("a command comes first, as in 'ortrun infer %s'", first)
	case first == "-m", first == "--model":
		return "a command comes first, as in 'ortrun infer -m MODEL photo.jpg'"
	case first == "-v", first == "-V":
		return "did you mean --version?"
	}
	return meant(first, names)
}

func adviseOnFlag(cmd *cobra.Command, unknown *pflag.NotExistError) string {
	typed := "--" + unknown.GetSpecifiedName()
	if unknown.GetSpecifiedShortnames() != "" {
		typed = typed[1:]
	}
	if slices.Contains(strings.Fields("-m --model -i --input --source --image"), typed) {
		return "that needs no flag here: " + cmd.UseLine()
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	if advice := meant(typed, names); advice != "" {
		return advice
	}
	return fmt.Sprintf("'%s --help-all' lists the flags", cmd.CommandPath())
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isModelName(path string) bool {
	return strings.EqualFold(filepath.Ext(path), ".onnx") || onnx.Advice(path) != ""
}

// checkStrayArguments refuses the arguments of infer that were meant for its flags.
func checkStrayArguments(args []string, given func(flag string) bool) error {
	for i, arg := range args {
		key, _, isSetting := strings.Cut(arg, "=")
		_, inCatalogue := models.Find(arg)
		switch {
		case isSetting && slices.Contains([]string{"model", "source", "conf", "save", "imgsz"}, key) && !exists(arg):
			return hint.With(usagef("found %s, which is no file", arg),
				"settings are flags here, as in 'ortrun infer -m best.onnx photo.jpg --conf 0.5'")
		case given("model"):
		case strings.EqualFold(filepath.Ext(arg), ".onnx"), i == 0 && (isModelName(arg) || inCatalogue && !exists(arg)):
			return usagef("found a model among the inputs, expected it after -m: -m %s", arg)
		}
	}
	return nil
}

// checkStrayClasses refuses "--classes car bus", in which bus would be an input.
func checkStrayClasses(args, given, names []string) error {
	for _, arg := range args {
		if len(given) > 0 && slices.Contains(names, arg) && !exists(arg) {
			return hint.With(usagef("found the class %q among the inputs", arg),
				"join the classes with commas: --classes '%s,%s'", strings.Join(given, ","), arg)
		}
	}
	return nil
}

// resultArguments is [arguments] for files of results, which a newcomer may take for
// infer's own inputs. advice says how to make them.
func resultArguments(advice string, names ...string) cobra.PositionalArgs {
	return cobra.MatchAll(arguments(names...), func(_ *cobra.Command, args []string) error {
		for _, arg := range args {
			if namesFolder(arg) || source.IsMediaName(arg) || isModelName(arg) {
				return hint.With(fmt.Errorf("found %s, expected a file of results from 'ortrun infer'", arg), "%s", advice)
			}
		}
		return nil
	})
}
