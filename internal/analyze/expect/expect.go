// Package expect holds records against rules such as "person>=2".
//
// A rule is a subject, an operator and a value. What the subject may be depends on
// the model's task: see tasks.go.
package expect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// Model is what a rule needs to know of the model whose records it will test.
type Model struct {
	Task  result.Task
	Names []string
	Then  *Model // the second model, which runs on each detection, or nil
}

// Rule is a condition on one record.
type Rule struct {
	text string // as the user wrote it
	// test says whether a record keeps the rule, and what was found in it.
	test func(*result.Record) (found string, holds bool)

	// These are for NeverVaries.
	class    int // or anyClass
	top1     bool
	count    int // the number of objects that the rule compares with, or -1
	operator string
}

const anyClass = -1

// Parse reads a rule for a model.
func Parse(rule string, model Model) (*Rule, error) {
	r, err := parse(rule, model)
	if err != nil {
		return nil, fmt.Errorf("rule %q: %w", rule, err)
	}
	return r, nil
}

func parse(rule string, model Model) (*Rule, error) {
	r := &Rule{text: strings.TrimSpace(rule), class: anyClass, count: -1}
	g := grammars[model.Task]
	if g.parse == nil {
		return nil, fmt.Errorf("the task %s has nothing that a rule can test; 'ortrun diff' compares its records with earlier ones", model.Task)
	}
	c, ok := splitThen(r.text, model)
	if !ok {
		c, ok = split(r.text, model.Task == result.Text)
	}
	if !ok {
		// An unquoted > is taken by the shell, and leaves just the label.
		return nil, hint.With(errors.New("expected "+g.form), "put the rule in quotes, so that the shell leaves > and < alone: --expect '%s'", g.example)
	}
	r.operator = c.operator
	return r, g.parse(r, c, model)
}

// Check returns "" if rec keeps the rule. Otherwise it says what was expected and
// what was found.
func (r *Rule) Check(rec *result.Record) string {
	found, holds := r.test(rec)
	if holds {
		return ""
	}
	return fmt.Sprintf("expected %s, found %s", r.text, found)
}

// NeverVaries says why no image could change the rule's outcome, or returns "".
// Records hold at most so many objects, and only these classes, unless none is given.
func (r *Rule) NeverVaries(classes []int, most int) string {
	switch {
	case len(classes) > 0 && r.class != anyClass && !slices.Contains(classes, r.class):
		return "--classes leaves out its class"
	case r.top1 && len(classes) == 1:
		return "--classes leaves no other class to come first"
	case r.count > most || r.count == most && (r.operator == "<=" || r.operator == ">"):
		return fmt.Sprintf("--max-det is %d", most)
	}
	return ""
}

// condition is a rule cut into its parts. The subject and the value still have their quotes.
type condition struct {
	subject, operator, value string
	then                     string // a rule for the second model's answer, or ""
}

// operators has the longer ones first, so that >= is not read as >.
var operators = []string{"==", "!=", ">=", "<=", ">", "<", "="}

// patternOperators say that a text matches a regular expression, or that it does not.
var patternOperators = []string{"!~", "=~", "~"}

// split cuts a rule at its first operator outside quotes.
func split(rule string, patterns bool) (c condition, ok bool) {
	known := operators
	if patterns {
		known = slices.Concat(patternOperators, operators)
	}
	for at := afterQuotes(rule); at < len(rule); at++ {
		for _, operator := range known {
			if value, found := strings.CutPrefix(rule[at:], operator); found {
				c = condition{subject: strings.TrimSpace(rule[:at]), operator: operator, value: strings.TrimSpace(value)}
				if operator == "=" {
					c.operator = "=="
				}
				return c, at > 0 && value != ""
			}
		}
	}
	return condition{}, false
}

// splitThen cuts a rule about a second model's answers. "plate[RULE]>=2" counts the
// plates whose answer keeps RULE, and "then.RULE" is short for "*[RULE]>=1".
func splitThen(rule string, model Model) (c condition, ok bool) {
	if model.Then == nil {
		return condition{}, false
	}
	if inner, found := strings.CutPrefix(rule, "then."); found {
		return condition{subject: "*", operator: ">=", value: "1", then: inner}, inner != ""
	}
	from := afterQuotes(rule)
	opening, closing := from+strings.IndexByte(rule[from:], '['), strings.LastIndexByte(rule, ']')
	if opening < from || closing < opening+2 {
		return condition{}, false
	}
	c, ok = split(rule[:opening]+rule[closing+1:], false)
	c.then = rule[opening+1 : closing]
	return c, ok
}

// afterQuotes returns where a quoted subject ends, or 0.
func afterQuotes(rule string) int {
	if strings.HasPrefix(rule, `"`) || strings.HasPrefix(rule, "'") {
		return strings.IndexByte(rule[1:], rule[0]) + 1
	}
	return 0
}

func unquote(label string) string {
	if n := len(label); n >= 2 && label[0] == label[n-1] && (label[0] == '"' || label[0] == '\'') {
		return label[1 : n-1]
	}
	return label
}

// compare applies one of the operators that numbers have.
func compare(found float64, operator string, wanted float64) bool {
	switch operator {
	case "==":
		return found == wanted
	case "!=":
		return found != wanted
	case ">=":
		return found >= wanted
	case "<=":
		return found <= wanted
	case ">":
		return found > wanted
	}
	return found < wanted
}
