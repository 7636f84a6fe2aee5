package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"ortrun/internal/base/text"
	"ortrun/internal/predict"
	"ortrun/internal/report"
	"ortrun/internal/result"
)

// inferConsole is what the user sees of a job: the progress bar, failed inputs, broken
// --expect rules, and the summary.
type inferConsole struct {
	*app
	outputs      *outputFlags
	expectations *expectations
	hasRules     bool

	recordsOnScreen bool // the records go to the terminal that shows the bar
	tableOnScreen   bool // an error record is then in plain sight already
	hinted          []string

	bars     sync.Mutex   // notes come from any goroutine
	inputBar *progressBar // counts the inputs
	partBar  *progressBar // takes its place during a video or a document
	inputs   int          // in all, or 0 if that is unknown
	begun    int          // of them
	last     *result.Record

	task  result.Task // of the answers
	tally report.Tally
	times stageTimes
}

func (o *inferOptions) newConsole(a *app, inputs int) *inferConsole {
	onScreen := o.outputs.results.File == "" && isTerminal(a.stdout)
	return &inferConsole{
		app: a, outputs: &o.outputs, expectations: o.expectations, hasRules: len(o.expect.rules) > 0,
		recordsOnScreen: onScreen, tableOnScreen: onScreen && o.outputs.opts.Format == report.Table,
		inputBar: a.progress("", int64(inputs), "files"), inputs: inputs,
	}
}

// clear makes room for a line on the terminal.
func (c *inferConsole) clear() {
	c.bars.Lock()
	defer c.bars.Unlock()
	c.inputBar.Clear()
	c.partBar.Clear()
}

func (c *inferConsole) note(message string) {
	c.clear()
	c.notef("%s", message)
}

func (c *inferConsole) warn(message string) { c.note("warning: " + message) }

func (c *inferConsole) beforeWrite(rec *result.Record) {
	unseen := c.outputs.opts.BriefVideos && rec != nil && rec.Frame.InVideo() && rec.Error == "" && rec.Continues(c.last)
	if c.recordsOnScreen && !unseen {
		c.clear()
	}
}

// written counts a new record. It reports a failed input, and gives each hint once.
func (c *inferConsole) written(o *predict.Output) {
	c.tally.Add(o.Record)
	if o.Record.Error == "" {
		c.task = o.Record.Kind()
		c.times.add(o)
	} else if !c.tableOnScreen {
		c.note(o.Record.Name() + ": " + o.Record.Error)
	}
	if o.Hint != "" && !slices.Contains(c.hinted, o.Hint) {
		c.clear()
		c.hint(o.Hint)
		c.hinted = append(c.hinted, o.Hint)
	}
	if !o.Record.Continues(c.last) {
		c.beginParts(o)
	}
	if c.partBar != nil && o.Item.IsStream() { // it has no end at which to say what was found
		c.partBar.SetLabel(o.Record.Brief())
	}
}

// beginParts gives a video or a document a bar of its own, and ends that of the last one.
func (c *inferConsole) beginParts(o *predict.Output) {
	c.bars.Lock()
	defer c.bars.Unlock()
	c.partBar.Clear()
	c.partBar = nil
	if !o.Record.IsPart() || o.Parts == 1 {
		return
	}
	label, unit := filepath.Base(o.Item.Name), "frames"
	if c.inputs > 1 {
		label = fmt.Sprintf("%d/%d %s", c.begun+1, c.inputs, label)
	}
	if o.Record.Frame.IsPage() {
		unit = "pages"
	}
	c.partBar = c.inputBar.Part(label, int64(o.Parts), unit)
}

// counted is also called for the records from before a resume.
func (c *inferConsole) counted(rec *result.Record) {
	if c.hasRules {
		c.clear()
	}
	c.expectations.Check(rec)
	if !rec.Continues(c.last) {
		c.begun++
		c.inputBar.Add(1)
	}
	c.last = rec
	c.partBar.Add(1)
}

// summarise tells a person what the job did. A pipe or a file is told only with --verbose.
func (c *inferConsole) summarise(took time.Duration) {
	if !isTerminal(c.stderr) && !c.verbose {
		return
	}
	if c.tally.Records() == 0 {
		if c.outputs.results.Resume {
			c.notef("there was nothing new to add to %s", c.outputs.results.File)
		}
		return
	}
	parts := []string{c.tally.Inputs() + " in " + shortTime(took)}
	if found := c.tally.Found(); found != "" && !c.outputs.opts.Blur { // which has said what it hid
		parts = append(parts, "found "+found)
	}
	places := c.outputs.places()
	if len(places) > 0 {
		parts = append(parts, "wrote "+text.List(places))
	}
	c.notef("%s", strings.Join(parts, "; "))
	if advice := c.nextStep(); advice != "" && c.outputs.opts.BriefVideos && len(places) == 0 {
		c.hint(advice)
	}
}

// nextStep says how to get the part of the answer that the usual table leaves out, or is "".
func (c *inferConsole) nextStep() string {
	switch {
	case c.task == result.Image, c.task == result.Depth, c.task == result.Semantic:
		return "to see the result, add --save FOLDER"
	case c.task == result.Matte:
		return "to see the result, add --cutout FOLDER"
	case c.tally.Frames() > 0:
		return "for each frame's results, add -o FILE.jsonl or --format table"
	case c.tally.Lines() > 0:
		return "for the text alone, add --format text"
	}
	return ""
}
