package expect

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
)

// grammar is the rules that one task has.
type grammar struct {
	parse         func(*Rule, condition, Model) error // sets the rule's test; nil if the task has no rules
	form, example string                              // for messages
}

// grammars has an entry for every task.
var grammars map[result.Task]grammar

// The table is filled here because a rule about objects may hold another rule.
func init() {
	const comparison = "one of == != >= <= > <"
	counts := grammar{parseCount, "LABEL, " + comparison + ", and a count", "person>=2"}
	values := grammar{parseMapValue, "min, max or mean, " + comparison + ", and a number", "mean>=0.2"}
	grammars = map[result.Task]grammar{
		result.Detect:    counts,
		result.Segment:   counts,
		result.Pose:      counts,
		result.OBB:       counts,
		result.Classify:  {parseTop1, "top1==LABEL or top1!=LABEL", "top1==tabby"},
		result.Semantic:  {parseShare, "LABEL, " + comparison + ", and a share from 0 to 1", "road>=0.2"},
		result.Depth:     values,
		result.Matte:     values,
		result.Image:     {parseOutputSize, "width or height, " + comparison + ", and a number", "width>=1024"},
		result.Text:      {parseText, "text==TEXT, text!=TEXT, text~PATTERN, text!~PATTERN, or a comparison of confidence", "confidence>=0.9"},
		result.Embed:     {},
		result.Landmarks: {},
		result.Values:    {parseValue, "value0, value1 and so on, " + comparison + ", and a number", "value0<30"},
	}
}

// parseCount reads a rule on the number of objects of a class.
func parseCount(r *Rule, c condition, model Model) (err error) {
	if c.subject == "top1" {
		return fmt.Errorf("top1 is for classifiers, and this model's task is %s; then.top1 tests a classifier that is given as --then", model.Task)
	}
	if model.Then == nil && strings.HasPrefix(c.subject, "then.") && !slices.Contains(model.Names, c.subject) {
		return errors.New("it tests a second model's answer, and there is no --then")
	}
	r.count, err = strconv.Atoi(c.value)
	if err != nil || r.count < 0 {
		return fmt.Errorf("expected a count from 0 up after %s, found %q", c.operator, c.value)
	}
	if c.subject != "*" {
		r.class, err = labels.Find(model.Names, unquote(c.subject))
		if err != nil {
			return err
		}
	}
	var then *Rule
	if c.then != "" {
		then, err = parse(c.then, *model.Then)
		if err != nil {
			return fmt.Errorf("for the second model: %w", err)
		}
	}
	r.test = func(rec *result.Record) (string, bool) {
		n, others := r.countObjects(rec, then)
		return strconv.Itoa(n) + others, compare(float64(n), c.operator, float64(r.count))
	}
	return nil
}

// countObjects counts those of the rule's class whose second answer keeps then, if
// that is not nil. others describes the first few answers that do not keep it.
func (r *Rule) countObjects(rec *result.Record, then *Rule) (n int, others string) {
	const shown = 3
	var broken []string
	for _, d := range rec.Detections {
		switch {
		case r.class != anyClass && r.class != d.Class:
		case then == nil:
			n++
		case d.Then != nil && d.Then.Error == "":
			found, holds := then.test(d.Then)
			if holds {
				n++
			} else {
				broken = append(broken, found)
			}
		}
	}
	if len(broken) > shown {
		broken = append(broken[:shown], fmt.Sprintf("and %d more", len(broken)-shown))
	}
	if len(broken) > 0 {
		others = " (the other answers: " + strings.Join(broken, ", ") + ")"
	}
	return n, others
}

func parseTop1(r *Rule, c condition, model Model) (err error) {
	switch {
	case c.subject != "top1":
		return errors.New("a classifier finds no objects to count: expected top1==LABEL or top1!=LABEL")
	case c.operator != "==" && c.operator != "!=":
		return fmt.Errorf("top1 takes == or !=, not %s", c.operator)
	}
	r.top1 = true
	r.test = func(rec *result.Record) (string, bool) {
		if len(rec.Classes) == 0 {
			return "no class", c.operator == "!="
		}
		top := rec.Classes[0]
		return fmt.Sprintf("%s (%.2f)", top.Name, top.Confidence), (top.Class == r.class) == (c.operator == "==")
	}
	r.class, err = labels.Find(model.Names, unquote(c.value))
	return err
}

// parseShare reads a rule on the share of the picture that a class covers.
func parseShare(r *Rule, c condition, model Model) error {
	wanted, err := share(c)
	if err != nil {
		return err
	}
	r.test = func(rec *result.Record) (string, bool) {
		found := 0.0
		if at := slices.IndexFunc(rec.Areas, func(a result.Area) bool { return a.Class == r.class }); at >= 0 {
			// The share is the record's, so a resumed job agrees. But a class that is present never has none.
			found = max(result.RoundScore(rec.Areas[at].Share), 1e-9)
		}
		return fmt.Sprintf("%.5g", found), compare(found, c.operator, wanted)
	}
	r.class, err = labels.Find(model.Names, unquote(c.subject))
	return err
}

// share reads a condition's value as 0.2 or as 20%.
func share(c condition) (float64, error) {
	digits, percent := strings.CutSuffix(c.value, "%")
	if percent {
		digits = strings.TrimSpace(digits) + "e-2"
	}
	value, err := strconv.ParseFloat(digits, 64)
	if err != nil || !(value >= 0 && value <= 1) {
		return 0, fmt.Errorf("expected a number from 0 to 1 after %s, such as 0.2 or 20%%, found %q", c.operator, c.value)
	}
	return value, nil
}

// parseNumber reads a rule on one of the record's numbers. They are compared in
// float32, which is the precision that a record has.
func parseNumber(r *Rule, c condition, model Model, subjects map[string]func(*result.Record) float32) error {
	get := subjects[c.subject]
	if get == nil {
		return fmt.Errorf("the task %s has no %s: expected %s", model.Task, c.subject, grammars[model.Task].form)
	}
	wanted, err := strconv.ParseFloat(c.value, 32)
	if err != nil || math.IsNaN(wanted) {
		return fmt.Errorf("expected a number after %s, found %q", c.operator, c.value)
	}
	r.test = func(rec *result.Record) (string, bool) {
		return fmt.Sprint(get(rec)), compare(float64(get(rec)), c.operator, wanted)
	}
	return nil
}

func parseMapValue(r *Rule, c condition, model Model) error {
	return parseNumber(r, c, model, map[string]func(*result.Record) float32{
		"min":  func(rec *result.Record) float32 { return rec.Map.Min },
		"max":  func(rec *result.Record) float32 { return rec.Map.Max },
		"mean": func(rec *result.Record) float32 { return rec.Map.Mean },
	})
}

func parseOutputSize(r *Rule, c condition, model Model) error {
	return parseNumber(r, c, model, map[string]func(*result.Record) float32{
		"width":  func(rec *result.Record) float32 { return float32(rec.Output.Width) },
		"height": func(rec *result.Record) float32 { return float32(rec.Output.Height) },
	})
}

// parseValue reads a rule on one of the values. It is broken by a record that has fewer.
func parseValue(r *Rule, c condition, model Model) error {
	subjects := map[string]func(*result.Record) float32{}
	digits, isValue := strings.CutPrefix(c.subject, "value")
	at, err := strconv.Atoi(digits)
	if isValue && err == nil && at >= 0 {
		subjects[c.subject] = func(rec *result.Record) float32 { return rec.Values[at] }
	}
	if err := parseNumber(r, c, model, subjects); err != nil {
		return err
	}
	test := r.test
	r.test = func(rec *result.Record) (string, bool) {
		if at >= len(rec.Values) {
			return "only " + text.Count(len(rec.Values), "value"), false
		}
		return test(rec)
	}
	return nil
}

func parseText(r *Rule, c condition, model Model) error {
	isPattern := slices.Contains(patternOperators, c.operator)
	switch {
	case c.subject == "confidence" && !isPattern:
		wanted, err := share(c)
		r.test = func(rec *result.Record) (string, bool) {
			found := result.RoundScore(rec.Text.Confidence)
			return fmt.Sprint(found), compare(found, c.operator, wanted)
		}
		return err
	case c.subject != "text" || !isPattern && c.operator != "==" && c.operator != "!=":
		return errors.New("expected " + grammars[model.Task].form)
	}
	wanted := unquote(c.value)
	matches := func(text string) bool { return text == wanted }
	if isPattern {
		pattern, err := regexp.Compile(wanted)
		if err != nil {
			return err
		}
		matches = pattern.MatchString
	}
	r.test = func(rec *result.Record) (string, bool) {
		return strconv.Quote(rec.Text.Text), matches(rec.Text.Text) != strings.HasPrefix(c.operator, "!")
	}
	return nil
}
