package cli

import (
	"cmp"
	"math"

	"github.com/spf13/pflag"

	"ortrun/internal/analyze/expect"
	"ortrun/internal/base/text"
	"ortrun/internal/predict"
	"ortrun/internal/report/junit"
	"ortrun/internal/result"
)

// expectFlags are the flags that make infer a test.
type expectFlags struct {
	rules []string
	junit string
}

func (f *expectFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.rules, "expect", nil, "exit with code 1 unless this `rule` holds for every image, such as 'person>=2', 'top1==tabby', 'road>=0.2' or 'then.text~^AB'; may be repeated")
	flags.StringVar(&f.junit, "junit", "", "write a JUnit report, with a case for each image, to this `file`")
}

// open reads the rules for a predictor's answers.
func (f *expectFlags) open(a *app, p *predict.Predictor) (*expectations, error) {
	if err := a.checkOutput("junit", f.junit, junit.IsReport); err != nil {
		return nil, err
	}
	thresholds := p.Thresholds()
	most := thresholds.MaxDet
	if p.Options().Tile != 0 {
		most = cmp.Or(thresholds.MaxMerged, math.MaxInt)
	}
	model := expect.Model{Task: p.Spec.Task, Names: p.Spec.Names()}
	if p.Second != nil {
		second := p.Second.Spec
		model.Then = &expect.Model{Task: second.Task, Names: second.Names()}
	}
	e := &expectations{app: a, junit: f.junit, suite: junit.Suite{Name: "ortrun.infer"}}
	for _, written := range f.rules {
		rule, err := expect.Parse(written, model)
		if err != nil {
			return nil, usageError{err}
		}
		if why := rule.NeverVaries(thresholds.Classes, most); why != "" {
			return nil, usagef("rule %q tests nothing, as %s", written, why)
		}
		e.rules = append(e.rules, rule)
	}
	return e, nil
}

// expectations holds records against --expect. With neither flag it does nothing.
type expectations struct {
	app             *app
	rules           []*expect.Rule
	junit           string
	suite           junit.Suite
	checked, failed int
}

// Check prints each rule that rec breaks.
func (e *expectations) Check(rec *result.Record) {
	if rec.Error != "" {
		if e.junit != "" {
			e.suite.Error(rec.Name(), rec.Error)
		}
		return
	}
	var failures []string
	for _, rule := range e.rules {
		if failure := rule.Check(rec); failure != "" {
			failures = append(failures, failure)
			e.app.notef("%s: %s", rec.Name(), failure)
		}
	}
	e.checked++
	if failures != nil {
		e.failed++
	}
	if e.junit != "" {
		e.suite.Check(rec.Name(), failures...)
	}
}

// Finish writes the JUnit report, and returns a checkError if a rule was broken.
func (e *expectations) Finish() error {
	if e.junit != "" {
		if err := e.app.checkOutput("junit", e.junit, junit.IsReport); err != nil { // the run may have written to it
			return err
		}
		if err := e.suite.WriteFile(e.junit); err != nil {
			return err
		}
	}
	if e.failed > 0 {
		return checkFailedf("--expect failed on %d of %s", e.failed, text.Count(e.checked, "image"))
	}
	return nil
}
