package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func printed(t *testing.T, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := Main(t.Context(), args, nil, &stdout, &stderr); code != 0 {
		t.Fatalf("%v: exit %d: %s", args, code, &stderr)
	}
	return stdout.String()
}

func eachCommand(cmd *cobra.Command, do func(cmd *cobra.Command, path []string)) {
	do(cmd, strings.Fields(cmd.CommandPath())[1:])
	for _, command := range cmd.Commands() {
		eachCommand(command, do)
	}
}

func TestHelpFitsAScreen(t *testing.T) {
	eachCommand(Tree(), func(_ *cobra.Command, path []string) {
		if rows := strings.Count(printed(t, append(path, "--help")...), "\n"); rows > 45 {
			t.Errorf("the help of %v has %d rows", path, rows)
		}
		for line := range strings.SplitSeq(printed(t, append(path, "--help-all")...), "\n") {
			if len(line) > 80 {
				t.Errorf("the help of %v has a line of %d columns: %s", path, len(line), line)
			}
		}
	})
}

func TestHelpAllHasEveryFlagOnceAndTheWholeDescription(t *testing.T) {
	eachCommand(Tree(), func(cmd *cobra.Command, path []string) {
		page := printed(t, append(path, "--help-all")...)
		check := func(flag *pflag.Flag) {
			row := regexp.MustCompile(`(?m)^  (-\w,|   ) --` + flag.Name + ` `)
			if count := len(row.FindAllString(page, -1)); count != 1 && !flag.Hidden {
				t.Errorf("%v lists --%s %d times", path, flag.Name, count)
			}
		}
		cmd.LocalFlags().VisitAll(check)
		cmd.InheritedFlags().VisitAll(check)
		words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
		if !strings.Contains(words(page), words(cmd.Long)) {
			t.Errorf("%v lacks some of its description", path)
		}
	})
}

func TestAFlagInNoGroupIsOnlyInHelpAll(t *testing.T) {
	for help, want := range map[string]bool{"--help": false, "--help-all": true} {
		root := Tree()
		infer, _, _ := root.Find([]string{"infer"})
		infer.Flags().Bool("newcomer", false, "do something new")
		var page strings.Builder
		root.SetOut(&page)
		root.SetArgs([]string{"infer", help})
		if err := root.Execute(); err != nil || strings.Contains(page.String(), "--newcomer") != want {
			t.Errorf("%s gave %v and\n%s", help, err, &page)
		}
	}
}

func TestCompletionHasTheLongLists(t *testing.T) {
	for flag, want := range map[string]string{"--family": "yolov8\n", "--task": "depth\n", "-m": "yunet\t", "--device": "cuda\n"} {
		if got := printed(t, "__complete", "infer", flag, ""); !strings.Contains(got, want) {
			t.Errorf("%s is completed with %q", flag, got)
		}
	}
}
