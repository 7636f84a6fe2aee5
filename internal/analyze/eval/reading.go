package eval

import (
	"fmt"
	"strings"

	"ortrun/internal/result"
)

// Reading says how one side of a report was read, since a score is only as right as
// that. Saved predictions have nothing but a Name.
type Reading struct {
	Name          string      `json:"name"`
	Family        string      `json:"family,omitzero"`
	Task          result.Task `json:"task,omitzero"`
	Preprocessing string      `json:"preprocessing,omitzero"`
	Thresholds    string      `json:"thresholds,omitzero"`
	Settings      []Setting   `json:"settings,omitzero"`
}

// Setting is a key of MODEL.ortrun.json, with its value and where that came from.
type Setting struct {
	Key    string `json:"key"`
	Value  any    `json:"value"`
	Origin string `json:"origin"`
}

// describe gives the reading in a line. side is what the report calls this side.
func (r *Reading) describe(side string, inFull bool) string {
	if r.Family == "" {
		return fmt.Sprintf("%s, %s, was read as saved predictions", side, r.Name)
	}
	line := fmt.Sprintf("%s, %s, was read as %s (%s): %s", side, r.Name, r.Family, r.Task, r.Preprocessing)
	if !inFull {
		return line
	}
	if r.Thresholds != "" {
		line += "; " + r.Thresholds
	}
	return line + ". Its settings come from " + r.origins()
}

// origins groups the keys by their origin: "graph (family, task), flag (mean)".
func (r *Reading) origins() string {
	var groups []string
	keys := map[string][]string{}
	for _, s := range r.Settings {
		if keys[s.Origin] == nil {
			groups = append(groups, s.Origin)
		}
		keys[s.Origin] = append(keys[s.Origin], s.Key)
	}
	for i, origin := range groups {
		groups[i] = fmt.Sprintf("%s (%s)", origin, strings.Join(keys[origin], ", "))
	}
	return strings.Join(groups, ", ")
}

// readings has a line for each side. In full, it has the thresholds and the origins too.
func (r *Report) readings(inFull bool) []string {
	switch {
	case r.ReadAs == nil:
		return nil
	case r.Baseline == nil:
		return []string{r.ReadAs.describe("the run", inFull)}
	}
	baseline := r.Baseline.baseline.report.ReadAs
	return []string{r.ReadAs.describe("the new run", inFull), baseline.describe("the baseline", inFull)}
}

// AboutBaseline marks a warning as the baseline's.
func AboutBaseline(warning string) string { return "baseline: " + warning }
