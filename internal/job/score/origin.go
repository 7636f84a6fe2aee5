package score

import (
	"slices"

	"ortrun/internal/model/family"
)

// This file holds all that the package knows of where a setting comes from.

// originOf returns the origin as 'ortrun inspect' gives it.
func originOf(s family.Setting) string { return s.Origin }

// isStated says whether the model's own files give a setting. A family or a task that was
// only recognised in the graph is not stated, since the flags exist to correct that.
func isStated(s family.Setting) bool {
	unstated := []string{"", "flag", "default"}
	if s.Key == "family" || s.Key == "task" {
		unstated = append(unstated, "graph", "shape")
	}
	return !slices.Contains(unstated, originOf(s))
}

// hasKnownRecipe says whether the model's pixels are known, and not guessed.
func hasKnownRecipe(spec *family.Spec) bool {
	draft, _ := family.Draft(nil, spec) // it fails only without a spec, and leaves out a guess
	return draft.Scale != 0
}

func describeOrigin(origin string) string {
	if slices.Contains([]string{"graph", "shape", "metadata", "catalogue"}, origin) {
		return "the " + origin
	}
	return origin
}
