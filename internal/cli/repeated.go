package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// warnOfRepeatedFlags says so when a flag that names one thing, such as a model or
// an output, was given twice. The last value wins, and the user may expect both.
func (a *app) warnOfRepeatedFlags(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing { // it parses its own flags, and calls warnOfOverridden then
		return nil
	}
	_, args, err := cmd.Root().Find(args)
	if err != nil {
		return err
	}
	return a.warnOfOverridden(cmd.Flags(), args)
}

// warnOfOverridden warns of the values in args that the parsed flags do not hold.
func (a *app) warnOfOverridden(flags *pflag.FlagSet, args []string) error {
	// ParseAll reports each flag in turn, and sets none.
	return flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		last := flag.Value.String()
		if flag.Value.Type() == "string" && value != last {
			a.notef("warning: --%s takes one value, so %s is used and %s is ignored", flag.Name, last, value)
		}
		return nil
	})
}
