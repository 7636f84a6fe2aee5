package cli

import "github.com/spf13/cobra"

// Tree returns the commands, to be described and not to be run.
func Tree() *cobra.Command { return newRoot(&app{}) }
