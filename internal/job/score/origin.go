package score

import (
	"slices"

	"ortrun/internal/model/family"
)

// This file holds all that the package knows of where a setting comes from.

// isStated says whether the model's own files give a setting. A family or a task that was
// only recognised in the graph is not stated, since the flags exist to correct that.
func isStated(s family.Setting) bool {
	isRecognised := (s.Key == "family" || s.Key == "task") && (s.Origin == "graph" || s.Origin == "shape")
	return s.Basis == family.Stated && s.Origin != "flag" && !isRecognised
}

func describeOrigin(origin string) string {
	if slices.Contains([]string{"graph", "shape", "metadata", "catalogue"}, origin) {
		return "the " + origin
	}
	return origin
}
