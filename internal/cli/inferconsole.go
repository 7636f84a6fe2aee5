package cli

import (
	"slices"

	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// inferConsole is what the user sees of a job while it runs: the progress bar,
// failed inputs and broken --expect rules.
type inferConsole struct {
	*app
	bar          *progressBar
	expectations *expectations
	hasRules     bool

	recordsOnScreen bool // the records go to the terminal that shows the bar
	tableOnScreen   bool // an error record is then in plain sight already
	hinted          []string
}

func (o *inferOptions) newConsole(a *app, total int) *inferConsole {
	onScreen := o.outputs.results.File == "" && isTerminal(a.stdout)
	return &inferConsole{
		app: a, bar: a.progress("", int64(total), "images"), expectations: o.expectations, hasRules: len(o.expect.rules) > 0,
		recordsOnScreen: onScreen, tableOnScreen: onScreen && o.outputs.opts.Format == report.Table,
	}
}

func (c *inferConsole) note(message string) {
	c.bar.Clear()
	c.notef("%s", message)
}

func (c *inferConsole) warn(message string) { c.note("warning: " + message) }

func (c *inferConsole) beforeWrite() {
	if c.recordsOnScreen {
		c.bar.Clear()
	}
}

// written reports a failed input, and gives each hint once.
func (c *inferConsole) written(o *predict.Output) {
	if o.Record.Error != "" && !c.tableOnScreen {
		c.bar.Clear()
		c.notef("%s: %s", o.Record.Name(), o.Record.Error)
	}
	if o.Hint != "" && !slices.Contains(c.hinted, o.Hint) {
		c.bar.Clear()
		c.hint(o.Hint)
		c.hinted = append(c.hinted, o.Hint)
	}
}

func (c *inferConsole) counted(rec *result.Record) {
	if c.hasRules {
		c.bar.Clear()
	}
	c.expectations.Check(rec)
	c.bar.Add(1)
}
