// Package poppler draws the pages of a PDF file with poppler's programs pdfinfo and
// pdftoppm, which it starts without a shell.
package poppler

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
)

const (
	// usualDPI makes the letters of a footnote about 20 pixels high.
	usualDPI = 200
	// maxShortSide, in pixels, lowers the resolution of a page larger than A2. Most such
	// pages are scans whose pixels were taken for points.
	maxShortSide = 3400
	maxPages     = 100_000
	// timeLimit is for one run of a program. An ordinary page takes a tenth of a second.
	timeLimit = 5 * time.Minute
)

// A File is a PDF file. Several goroutines may use it at once.
type File struct {
	path  string
	data  []byte // if not nil, poppler gets it on stdin
	pages []page
	// complaints are what poppler says of the file as a whole, whichever page it draws.
	complaints string
}

type page struct {
	dpi  float64
	size image.Point
}

var (
	pageCount = regexp.MustCompile(`(?m)^Pages: +\d+\s*$`)
	pageLines = regexp.MustCompile(`(?m)^Page +\d+ size: +(\S+) x (\S+) pts.*\nPage +\d+ rot: +(\d+)`)
)

// Open finds the pages of the file at path or, if data is not nil, of that. Errors do
// not repeat the path.
func Open(ctx context.Context, path string, data []byte) (*File, error) {
	path, err := filepath.Abs(path) // so that it is taken for no option and no address
	if err != nil {
		return nil, err
	}
	f := &File{path: path, data: data}
	info, log, err := f.run(ctx, "pdfinfo", "-f", "1", "-l", strconv.Itoa(maxPages+1))
	if errors.Is(err, exec.ErrNotFound) || ctx.Err() != nil {
		return nil, err
	}
	if strings.Contains(log, "Incorrect password") {
		return nil, hint.With(errors.New("the PDF needs a password"), "remove it with 'qpdf --decrypt --password=PASSWORD IN.pdf OUT.pdf'")
	}
	counts := pageCount.FindAllIndex(info, -1)
	if err != nil || counts == nil {
		return nil, fmt.Errorf("the PDF is cut off or damaged: %s", firstLine(log, "poppler finds no page in it"))
	}
	// The file's own title, which comes before the last such line, may imitate any other.
	info = info[counts[len(counts)-1][0]:]
	f.complaints = log
	for _, match := range pageLines.FindAllStringSubmatch(string(info), -1) {
		f.pages = append(f.pages, newPage(match[1], match[2], match[3]))
	}
	switch {
	case len(f.pages) == 0:
		return nil, errors.New("the PDF has no pages")
	case len(f.pages) > maxPages:
		return nil, fmt.Errorf("the PDF has more than the limit of %d pages", maxPages)
	}
	return f, nil
}

// newPage reads a page's size in points, and its rotation in degrees.
func newPage(widthText, heightText, rotation string) page {
	width, _ := strconv.ParseFloat(widthText, 64) // a page with no size is refused when it is read
	height, _ := strconv.ParseFloat(heightText, 64)
	if rotation == "90" || rotation == "270" {
		width, height = height, width
	}
	const pointsPerInch = 72
	dpi := min(usualDPI, maxShortSide*pointsPerInch/min(width, height))
	pixels := func(points float64) int { return int(min(math.Round(points*dpi/pointsPerInch), math.MaxInt32)) }
	return page{dpi, image.Pt(pixels(width), pixels(height))}
}

// Pages returns the number of pages.
func (f *File) Pages() int { return len(f.pages) }

// Size returns the size in pixels of a page, counted from 1.
func (f *File) Size(number int) image.Point { return f.pages[number-1].size }

// Render returns a page's rows of RGB pixels, as a viewer shows it. poppler draws what it
// can of a damaged page, and complaint is then the first thing that it said.
func (f *File) Render(ctx context.Context, number int) (pix []byte, complaint string, err error) {
	p, n := f.pages[number-1], strconv.Itoa(number)
	out, log, err := f.run(ctx, "pdftoppm", "-f", n, "-l", n, "-cropbox", "-r", strconv.FormatFloat(p.dpi, 'f', -1, 64),
		"-W", strconv.Itoa(p.size.X), "-H", strconv.Itoa(p.size.Y))
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, context.DeadlineExceeded) {
		return nil, "", err
	}
	pix, ok := bytes.CutPrefix(out, fmt.Appendf(nil, "P6\n%d %d\n255\n", p.size.X, p.size.Y))
	if err != nil || !ok || len(pix) != 3*p.size.X*p.size.Y {
		return nil, "", errors.New(firstLine(log, "poppler gave no picture of the page"))
	}
	for line := range strings.Lines(log) {
		if !strings.Contains(f.complaints, line) && !strings.HasPrefix(line, "Syntax Warning") {
			return pix, firstLine(line, ""), nil
		}
	}
	return pix, "", nil
}

func (f *File) run(ctx context.Context, program string, args ...string) (out []byte, log string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	var stderr strings.Builder
	input := f.path
	if f.data != nil {
		input = "-"
	}
	cmd := exec.CommandContext(ctx, program, append(args, input)...)
	cmd.Stdin = bytes.NewReader(f.data)
	cmd.Stderr = &stderr
	out, err = cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		err = hint.With(fmt.Errorf("a PDF needs poppler's %s: %w", program, exec.ErrNotFound),
			"install it: 'apt install poppler-utils', 'brew install poppler' or 'scoop install poppler'")
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("poppler did not finish in %s: %w", timeLimit, ctx.Err())
	case ctx.Err() != nil:
		err = ctx.Err()
	}
	return out, stderr.String(), err
}

// position is where in the file poppler met a fault.
var position = regexp.MustCompile(` \(\d+\):`)

func firstLine(log, otherwise string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(log), "\n")
	if line == "" {
		return otherwise
	}
	return text.Printable(position.ReplaceAllString(strings.TrimSpace(line), ":"))
}
