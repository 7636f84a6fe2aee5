package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"ortrun/internal/base/text"
)

const (
	progressDelay    = 500 * time.Millisecond // quick work shows no bar
	progressInterval = 100 * time.Millisecond
	progressCells    = 24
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
		line := []rune(p.line(now.Sub(p.start)))
		// A line that wrapped could not be redrawn.
		fmt.Fprintf(p.terminal, "\r%s\x1b[K", string(line[:min(len(line), p.columns-1)]))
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

func (p *progressBar) line(elapsed time.Duration) string {
	done, total, unit, digits := float64(p.done), float64(p.total), p.unit, 0
	if unit == "bytes" {
		done, total, unit, digits = done/1e6, total/1e6, "MB", 1
	}
	rate := done / elapsed.Seconds()
	if p.total <= 0 || p.done == 0 || p.done > p.total {
		return strings.TrimSpace(fmt.Sprintf("%s  %.*f %s  %.1f/s", p.label, digits, done, unit, rate))
	}
	full := int(progressCells * p.done / p.total)
	left := time.Duration((total - done) / rate * float64(time.Second)).Round(time.Second)
	return strings.TrimSpace(fmt.Sprintf("%s  %s%s  %.*f/%.*f %s  %.1f/s  %s left", p.label,
		strings.Repeat("█", full), strings.Repeat("░", progressCells-full), digits, done, digits, total, unit, rate, left))
}
