package cli

import "github.com/spf13/pflag"

// addBackground declares the flag of every command that reads pictures.
func (a *app) addBackground(flags *pflag.FlagSet) {
	flags.Var(&a.background, "background",
		"put this `colour` behind what is transparent, or none to ignore the alpha (default: white, or black if the picture is white)")
}
