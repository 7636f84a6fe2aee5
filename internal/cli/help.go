package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroup is a heading in a command's help, and the flags under it.
type flagGroup struct {
	title string
	flags []string
}

// The groups of the flags that several commands share.
var (
	thresholdGroup = flagGroup{"Which answers are reported", []string{"conf", "classes", "iou", "agnostic-nms", "max-det", "top"}}
	thenGroup      = flagGroup{"A second model on each box", []string{"then", "then-labels", "then-classes", "then-margin", "then-conf", "then-no-align"}}
	readingGroup   = flagGroup{"How the model is read (by default, from its file)", []string{"task", "family", "labels", "imgsz", "resize", "scale", "mean", "std", "bgr"}}
	speedGroup     = flagGroup{"Speed and devices", []string{
		"fast", "device", "workers", "threads", "batch", "fixed-shape", "provider-option", "no-kernels", "whole-graph", "no-cache",
	}}
)

const otherFlags = "Other flags"

// groupFlags makes a command's help list its flags under headings. A flag stands
// in the first group that names it.
func groupFlags(cmd *cobra.Command, groups ...flagGroup) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		var help strings.Builder
		fmt.Fprintf(&help, "Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		section := func(title string, flags *pflag.FlagSet) {
			if flags.HasAvailableFlags() {
				fmt.Fprintf(&help, "\n%s:\n%s", title, flags.FlagUsages())
			}
		}
		listed := []string{"help"}
		for _, group := range groups {
			fresh := slices.DeleteFunc(slices.Clone(group.flags), func(name string) bool { return slices.Contains(listed, name) })
			section(group.title, pick(cmd.LocalFlags(), fresh))
			listed = append(listed, fresh...)
		}
		var rest []string
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if !slices.Contains(listed, flag.Name) {
				rest = append(rest, flag.Name)
			}
		})
		section(otherFlags, pick(cmd.LocalFlags(), rest))
		global := pick(cmd.LocalFlags(), []string{"help"})
		global.AddFlagSet(cmd.InheritedFlags())
		section("Global Flags", global)
		_, err := fmt.Fprint(cmd.OutOrStderr(), help.String())
		return err
	})
}

// pick returns those of the named flags that exist, in the order of the names.
func pick(all *pflag.FlagSet, names []string) *pflag.FlagSet {
	picked := pflag.NewFlagSet("", pflag.ContinueOnError)
	picked.SortFlags = false
	for _, name := range names {
		if flag := all.Lookup(name); flag != nil {
			picked.AddFlag(flag)
		}
	}
	return picked
}
