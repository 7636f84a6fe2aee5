package eval

import (
	"fmt"
	"strings"

	"ortrun/internal/report/junit"
)

// MinimumFlags name the minimum for the first figure of each kind of [Scores].
var MinimumFlags = [...]struct{ Name, Kind string }{
	{"min-map", "boxes"}, {"min-mask-map", "masks"}, {"min-keypoint-map", "keypoints"}, {"min-top1", "classes"}, {"min-miou", "pixels"},
}

// Gates are all the limits that a run must keep to.
type Gates struct {
	MaxDrop  Limits
	Minimums [len(MinimumFlags)]Limits
}

// CheckNames fails if a limit names a class that is sure not to exist, so that a
// typing error is found before a model is run.
func (g *Gates) CheckNames(s *Scorer) error {
	if err := s.checkNames(g.MaxDrop); err != nil {
		return fmt.Errorf("--max-drop: %w", err)
	}
	for i, flag := range MinimumFlags {
		if err := s.checkNames(g.Minimums[i]); err != nil {
			return fmt.Errorf("--%s: %w", flag.Name, err)
		}
	}
	return nil
}

// Judge holds a report against the limits. With MaxDrop, the report must have a baseline.
func (g *Gates) Judge(report *Report) *Verdict {
	v := &Verdict{}
	keep := func(flag string, checks []check, err error) {
		v.checks = append(v.checks, checks...)
		if err != nil && v.Misuse == nil {
			v.Misuse = fmt.Errorf("--%s: %w", flag, err)
		}
	}
	if g.MaxDrop.IsSet() {
		checks, err := report.checkDrop(g.MaxDrop)
		keep("max-drop", checks, err)
	}
	for i, flag := range MinimumFlags {
		if g.Minimums[i].IsSet() {
			checks, err := report.checkMinimum(flag.Name, flag.Kind, g.Minimums[i])
			keep(flag.Name, checks, err)
		}
	}
	return v
}

// Verdict is how a report fared against its limits.
type Verdict struct {
	// Misuse is the error of a limit on a figure or a class that the report lacks.
	// Such a limit must not pass unnoticed.
	Misuse error
	checks []check
}

// check is the outcome of holding a figure against one limit.
type check struct {
	name    string
	failure string // "" if it passed
}

// Failures describes each limit that was broken or could not be checked.
func (v *Verdict) Failures() (failures []string) {
	for _, c := range v.checks {
		if c.failure != "" {
			failures = append(failures, c.failure)
		}
	}
	if v.Misuse != nil {
		failures = append(failures, v.Misuse.Error())
	}
	return failures
}

// Summary puts the first few failures on one line. It is "" if there are none.
func (v *Verdict) Summary() string {
	const most = 5 // the reports list them all
	failures := v.Failures()
	if len(failures) > most {
		failures = append(failures[:most], fmt.Sprintf("and %d more", len(failures)-most))
	}
	return strings.Join(failures, "; ")
}

// count is the number of limits, including one that could not be checked.
func (v *Verdict) count() int {
	if v.Misuse != nil {
		return len(v.checks) + 1
	}
	return len(v.checks)
}

// JUnit has a case for each limit, and an error for each input that failed.
func (r *Report) JUnit(v *Verdict) *junit.Suite {
	suite := &junit.Suite{Name: "ortrun.eval"}
	for _, c := range v.checks {
		if c.failure == "" {
			suite.Check(c.name)
		} else {
			suite.Check(c.name, c.failure)
		}
	}
	if v.Misuse != nil {
		suite.Error("limits", v.Misuse.Error())
	}
	if v.count() == 0 { // CI servers take a report with no case for a fault
		suite.Check("scored")
	}
	for _, f := range r.Failures {
		suite.Error(f.Source, f.Error)
	}
	return suite
}
