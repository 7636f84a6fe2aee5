package cli

import "github.com/spf13/pflag"

// flagGroup is a heading in a command's help, and the flags under it.
type flagGroup struct {
	title string
	flags []string
}

// The groups of the flags that several commands share.
var (
	thresholdGroup = flagGroup{"Which answers are reported", []string{"conf", "classes", "iou", "agnostic-nms", "max-det", "top"}}
	thenGroup      = flagGroup{"A second model on each box", []string{"then", "then-labels", "then-prompt", "then-classes", "then-margin", "then-conf", "then-no-align"}}
	readingGroup   = flagGroup{"How the model is read (by default, from its file)", []string{"task", "family", "labels", "pixels", "imgsz", "resize", "scale", "mean", "std", "bgr"}}
	speedGroup     = flagGroup{"Speed and devices", []string{
		"precision", "fast", "device", "workers", "threads", "batch", "fixed-shape", "provider-option", "no-kernels", "whole-graph", "no-cache",
	}}
)

const otherFlags = "Other flags"

// everyday is the group that a command's --help shows.
func everyday(flags ...string) flagGroup { return flagGroup{"Everyday flags", flags} }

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
