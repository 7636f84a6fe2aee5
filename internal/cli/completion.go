package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"ortrun/internal/model/family"
	"ortrun/internal/preprocess"
	"ortrun/internal/result"
	"ortrun/internal/session"
	"ortrun/models"
)

// completers lets a shell complete the values of the flags with these names.
var completers = map[string]cobra.CompletionFunc{
	"model":  completeModel,
	"then":   completeModel,
	"family": oneOf(family.Names),
	"task":   oneOf(func() []result.Task { return result.Tasks }),
	"pixels": oneOf(family.RecipeNames),
	"resize": oneOf(func() []preprocess.Resize { return preprocess.Resizes }),
	"device": oneOf(session.DeviceNames),
}

// addCompletion registers the completers for cmd and the commands below it.
func addCompletion(cmd *cobra.Command) {
	for name, complete := range completers {
		if cmd.Flags().Lookup(name) != nil {
			_ = cmd.RegisterFlagCompletionFunc(name, complete) // the flag exists, and has no other
		}
	}
	for _, command := range cmd.Commands() {
		addCompletion(command)
	}
}

func oneOf[T ~string](values func() []T) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		for _, value := range values() {
			words = append(words, string(value))
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// completeModel offers the catalogue's names. Where none fits, the shell offers files.
func completeModel(_ *cobra.Command, _ []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, entry := range models.Catalogue {
		if strings.HasPrefix(entry.Name, typed) {
			names = append(names, cobra.CompletionWithDesc(entry.Name, entry.Description))
		}
	}
	return names, cobra.ShellCompDirectiveDefault
}
