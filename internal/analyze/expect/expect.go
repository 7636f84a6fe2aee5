// Package expect holds records against rules such as "person>=2".
package expect

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
)

// Rule is a condition on one record: how many objects of a class it has, or
// which class comes first.
type Rule struct {
	text     string // as the user wrote it
	top1     bool
	class    int
	operator string
	count    int
}

const anyClass = -1

// operators has the longer ones first, so that >= is not read as >.
var operators = []string{"==", "!=", ">=", "<=", ">", "<", "="}

// Parse reads a rule for a model with these labels and this task.
func Parse(rule string, names []string, task result.Task) (*Rule, error) {
	r := &Rule{text: strings.TrimSpace(rule), class: anyClass}
	if err := r.parse(names, task); err != nil {
		return nil, fmt.Errorf("rule %q: %w", rule, err)
	}
	return r, nil
}

func (r *Rule) parse(names []string, task result.Task) (err error) {
	subject, operator, value, ok := split(r.text)
	if !ok {
		// An unquoted > is taken by the shell, and leaves just the label.
		return hint.With(errors.New("expected LABEL, one of == != >= <= > <, and a count; or top1==LABEL"),
			"keep the shell away from > and < with quotes: --expect 'person>=2'")
	}
	r.operator, r.top1 = operator, subject == "top1"
	switch {
	case r.top1 && task != result.Classify:
		return fmt.Errorf("top1 is for classifiers, and this model's task is %s", task)
	case r.top1 && operator != "==" && operator != "!=":
		return fmt.Errorf("top1 takes == or !=, not %s", operator)
	case r.top1:
		r.class, err = labels.Find(names, unquote(value))
		return err
	case task == result.Classify:
		return errors.New("a classifier finds no objects to count: expected top1==LABEL or top1!=LABEL")
	}
	r.count, err = strconv.Atoi(value)
	if err != nil || r.count < 0 {
		return fmt.Errorf("expected a count from 0 up after %s, found %q", operator, value)
	}
	if subject != "*" {
		r.class, err = labels.Find(names, unquote(subject))
	}
	return err
}

// NeverVaries says why no image could change the rule's outcome, or returns "".
// Records hold only these classes, unless there are none, and at most so many objects.
func (r *Rule) NeverVaries(classes []int, most int) string {
	switch {
	case len(classes) > 0 && r.class != anyClass && !slices.Contains(classes, r.class):
		return "--classes leaves out its class"
	case r.top1 && len(classes) == 1:
		return "--classes leaves no other class to come first"
	case !r.top1 && (r.count > most || r.count == most && (r.operator == "<=" || r.operator == ">")):
		return fmt.Sprintf("--max-det is %d", most)
	}
	return ""
}

// split cuts a rule at its first operator outside quotes.
func split(rule string) (subject, operator, value string, ok bool) {
	from := 0
	if strings.HasPrefix(rule, `"`) || strings.HasPrefix(rule, "'") {
		from = strings.IndexByte(rule[1:], rule[0]) + 1
	}
	for at := from; at < len(rule); at++ {
		for _, operator := range operators {
			if value, found := strings.CutPrefix(rule[at:], operator); found {
				if operator == "=" {
					operator = "=="
				}
				return strings.TrimSpace(rule[:at]), operator, strings.TrimSpace(value), at > 0 && value != ""
			}
		}
	}
	return "", "", "", false
}

func unquote(label string) string {
	if n := len(label); n >= 2 && label[0] == label[n-1] && (label[0] == '"' || label[0] == '\'') {
		return label[1 : n-1]
	}
	return label
}

// Check returns "" where rec keeps the rule, and otherwise what was expected
// and what was found.
func (r *Rule) Check(rec *result.Record) string {
	found, holds := r.test(rec)
	if holds {
		return ""
	}
	return fmt.Sprintf("expected %s, found %s", r.text, found)
}

func (r *Rule) test(rec *result.Record) (found string, holds bool) {
	if r.top1 {
		if len(rec.Classes) == 0 {
			return "no class", r.operator == "!="
		}
		top := rec.Classes[0]
		return fmt.Sprintf("%s (%.2f)", top.Name, top.Confidence), (top.Class == r.class) == (r.operator == "==")
	}
	n := 0
	for _, d := range rec.Detections {
		if r.class == anyClass || r.class == d.Class {
			n++
		}
	}
	switch r.operator {
	case "==":
		holds = n == r.count
	case "!=":
		holds = n != r.count
	case ">=":
		holds = n >= r.count
	case "<=":
		holds = n <= r.count
	case ">":
		holds = n > r.count
	case "<":
		holds = n < r.count
	}
	return strconv.Itoa(n), holds
}
