package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/rivo/uniseg"

	"ortrun/internal/base/text"
)

const (
	progressDelay    = 500 * time.Millisecond // quick work shows no bar
	progressInterval = 100 * time.Millisecond
	progressCells    = 20
)

// progressBar is one line on stderr that is redrawn as work advances. It is safe
// for concurrent use. A nil bar, which is what a pipe gets, does nothing.
type progressBar struct {
	mu          sync.Mutex
	terminal    io.Writer
	columns     int
	label, unit string
	done, total int64
	start, next time.Time // next: no drawing before this
	shown       bool
}

// progress starts a bar that counts in unit: "bytes", or a plural such as
// "images". A total of 0 or less is unknown. The caller defers Clear.
func (a *app) progress(label string, total int64, unit string) *progressBar {
	if !isTerminal(a.stderr) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	now := time.Now()
	return &progressBar{
		terminal: a.stderr, columns: columnsOf(a.stderr), label: text.Printable(label), unit: unit,
		total: total, start: now, next: now.Add(progressDelay),
	}
}

// Part starts a bar for one piece of p's work, to be drawn in its place.
func (p *progressBar) Part(label string, total int64, unit string) *progressBar {
	if p == nil {
		return nil
	}
	p.Clear()
	now := time.Now()
	return &progressBar{
		terminal: p.terminal, columns: p.columns, label: text.Printable(label), unit: unit,
		total: total, start: now, next: now.Add(progressInterval),
	}
}

// SetLabel changes the words before the bar.
func (p *progressBar) SetLabel(label string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.label = text.Printable(label)
}

// Add counts n more units as done.
func (p *progressBar) Add(n int64) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done += n
	if now := time.Now(); !now.Before(p.next) {
		p.next, p.shown = now.Add(progressInterval), true
		fmt.Fprintf(p.terminal, "\r%s\x1b[K", p.line(now.Sub(p.start)))
	}
}

// Clear wipes the bar, so that something else can be written to the terminal. A
// later Add draws it again.
func (p *progressBar) Clear() {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.shown {
		fmt.Fprint(p.terminal, "\r\x1b[K")
		p.shown, p.next = false, time.Time{}
	}
}

// line fits the terminal, as a line that wrapped could not be redrawn. The label gives way first.
func (p *progressBar) line(elapsed time.Duration) string {
	room := p.columns - 1
	figures := clip(p.figures(elapsed), room)
	return strings.TrimSpace(clip(p.label, room-uniseg.StringWidth(figures)-2) + "  " + figures)
}

// clip cuts s off at a number of columns.
func clip(s string, columns int) string {
	for letters := uniseg.NewGraphemes(s); letters.Next(); {
		columns -= letters.Width()
		if columns < 0 {
			start, _ := letters.Positions()
			return s[:start]
		}
	}
	return s
}

func (p *progressBar) figures(elapsed time.Duration) string {
	done, total, unit, digits := float64(p.done), float64(p.total), p.unit, 0
	if unit == "bytes" {
		done, total, unit, digits = done/1e6, total/1e6, "MB", 1
	}
	rate := done / elapsed.Seconds()
	if p.total <= 0 || p.done == 0 || p.done > p.total {
		return fmt.Sprintf("%.*f %s  %.1f/s", digits, done, unit, rate)
	}
	full := int(progressCells * p.done / p.total)
	left := time.Duration((total - done) / rate * float64(time.Second)).Round(time.Second)
	return fmt.Sprintf("%s%s  %.*f/%.*f %s  %.1f/s  %s left",
		strings.Repeat("█", full), strings.Repeat("░", progressCells-full), digits, done, digits, total, unit, rate, left)
}
