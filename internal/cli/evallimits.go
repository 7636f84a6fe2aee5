package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"ortrun/internal/analyze/eval"
	"ortrun/internal/model/labels"
)

// limitsValue is a flag such as --min-map 0.3,person=0.5. It may be given several times.
type limitsValue struct{ eval.Limits }

// Set implements [pflag.Value].
func (v *limitsValue) Set(list string) error {
	overall, byClass, err := labels.ParseShares(list)
	v.Overall = cmp.Or(overall, v.Overall)
	v.Classes = append(v.Classes, byClass...)
	return err
}

// Type implements [pflag.Value]. In its simplest form the flag is one number.
func (*limitsValue) Type() string { return "float64" }

func (v *limitsValue) String() string { return fmt.Sprint(*cmp.Or(v.Overall, new(0.0))) }

// minimumFlags are the flags that hold the first figure of one kind of scores.
var minimumFlags = [...]struct{ name, kind string }{
	{"min-map", "boxes"}, {"min-mask-map", "masks"}, {"min-keypoint-map", "keypoints"}, {"min-top1", "classes"}, {"min-miou", "pixels"},
}

// limitFlags are the flags that make eval exit with 1.
type limitFlags struct {
	minimums [len(minimumFlags)]limitsValue
	maxDrop  limitsValue
}

func (f *limitFlags) add(flags *pflag.FlagSet) {
	flags.Var(&f.maxDrop, "max-drop", "exit 1 if the mAP, top-1 accuracy or mIoU is lower than the baseline's by more than this `amount`")
	for i, m := range minimumFlags {
		flags.Var(&f.minimums[i], m.name, "exit 1 if the "+eval.FigureNames[m.kind]+" is below this `fraction`")
	}
}

func (f *limitFlags) checkNames(scorer *eval.Scorer) error {
	for i, m := range minimumFlags {
		if err := scorer.CheckNames(f.minimums[i].Limits); err != nil {
			return usagef("--%s: %w", m.name, err)
		}
	}
	if err := scorer.CheckNames(f.maxDrop.Limits); err != nil {
		return usagef("--max-drop: %w", err)
	}
	return nil
}

// hold checks the report against the limits. A limit for a figure that the report
// lacks is misuse, so that it cannot pass unnoticed.
func (f *limitFlags) hold(report *eval.Report) (checks []eval.Check, misuse error) {
	keep := func(flag string, found []eval.Check, err error) {
		checks = append(checks, found...)
		if err != nil && misuse == nil {
			misuse = usagef("--%s: %w", flag, err)
		}
	}
	if f.maxDrop.IsSet() {
		found, err := report.CheckDrop(f.maxDrop.Limits)
		keep("max-drop", found, err)
	}
	for i, m := range minimumFlags {
		if f.minimums[i].IsSet() {
			found, err := report.CheckMinimum(m.name, m.kind, f.minimums[i].Limits)
			keep(m.name, found, err)
		}
	}
	return checks, misuse
}

// failedChecks returns the error for the checks that failed, or nil.
func failedChecks(checks []eval.Check) error {
	const most = 5 // the reports list them all
	failures := eval.FailuresOf(checks)
	if failures == nil {
		return nil
	}
	if len(failures) > most {
		failures = append(failures[:most], fmt.Sprintf("and %d more", len(failures)-most))
	}
	return checkFailedf("%s", strings.Join(failures, "; "))
}
