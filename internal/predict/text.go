package predict

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"math"
	"slices"
	"unicode/utf8"

	"ortrun/internal/media/imageio"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict/crop"
	"ortrun/internal/result"
	"ortrun/internal/result/textorder"
)

// This file reads the lines of a page, whichever way up it lies. No third model is needed
// for that: a recogniser is less sure of a line that is upside down. Some lines, such as
// 9066, can be read both ways with full confidence, so those follow the page.

const (
	// A box that is this many times as long as it is high shows which way its text runs.
	clearlyLong = 2.0
	// The direction of a page is first taken from this many of its longest lines.
	sampleLines = 3
	// A line is turned against its page only if that makes it this much surer.
	clearlySurer = 0.05
	// Two readings whose confidences differ by less than this are equally good.
	equallySure = 0.005
	// Below this confidence a reading may be nonsense, and so is no evidence for anything.
	credible = 0.85
)

// A textLine is a detection, and what has been read in it so far.
type textLine struct {
	*result.Detection
	frame    crop.Line
	readings [4]*result.Record // by the quarter turns of frame
}

// A textPage is the lines of one picture, longest first.
type textPage struct {
	*Predictor // the first model
	photo      *imageio.Image
	trace      *trace
	lines      []*textLine
	turns      int // the quarter turns, clockwise, by which most of the text is turned
}

// readsLines says whether a second model reads the text in the first one's rotated boxes.
func (p *Predictor) readsLines() bool {
	return p.Second != nil && p.Second.Spec.Task == result.Text && p.Spec.Task == result.OBB
}

// readPage sets the Then of each line. If the first model is a text detector, it also
// turns each line's corners to the direction of its text, and orders the lines.
func (p *Predictor) readPage(ctx context.Context, photo *imageio.Image, rec *result.Record, trace *trace) error {
	page := &textPage{Predictor: p, photo: photo, trace: trace}
	page.gather(rec.Detections)
	if err := page.read(ctx); err != nil {
		return fmt.Errorf("the second model: %w", err)
	}
	for _, l := range page.lines {
		l.Then = l.readings[page.bestTurns(l)]
	}
	defer halveConfidence(page.guesses()) // last, as the lines are chosen by their own
	if p.Spec.Head.Form != postprocess.TextMap {
		return nil
	}
	for _, l := range page.lines {
		l.Corners = new(l.frame.Turned(page.bestTurns(l)).Corners())
	}
	isNoText := func(d result.Detection) bool {
		isWeak := float32(d.Confidence) < float32(p.Spec.Head.DB.BoxThreshold)
		return isWeak && (d.Then == nil || !isCredible(d.Then.Text))
	}
	rec.Detections = textorder.Sorted(slices.DeleteFunc(rec.Detections, isNoText))
	return nil
}

func isCredible(r *result.Reading) bool {
	return r.Confidence > credible && utf8.RuneCountInString(r.Text) > 1
}

// gather collects the lines, and finds whether most of their length lies across the photo or down it.
func (page *textPage) gather(found []result.Detection) {
	var across float64
	for i := range found {
		d := &found[i]
		if d.Corners != nil && (len(page.thenClasses) == 0 || slices.Contains(page.thenClasses, d.Class)) {
			l := &textLine{Detection: d, frame: crop.LevelLine(*d.Corners)}
			page.lines = append(page.lines, l)
			width, height := l.frame.Size()
			across += width - height
		}
	}
	if across < 0 {
		page.turns = 1
	}
	slices.SortStableFunc(page.lines, func(a, b *textLine) int { return cmp.Compare(b.length(), a.length()) })
}

func (l *textLine) length() float64 {
	width, height := l.frame.Size()
	return max(width, height)
}

// usual returns the direction in which a line is read unless the opposite one is better.
// That is the page's, or the next one for a line that lies across the others.
func (page *textPage) usual(l *textLine) int {
	if width, height := l.frame.Turned(page.turns).Size(); height >= clearlyLong*width {
		return (page.turns + 1) % 4
	}
	return page.turns
}

func (page *textPage) opposite(l *textLine) int { return (page.usual(l) + 2) % 4 }

func (page *textPage) confidence(l *textLine) float64 {
	return l.readings[page.usual(l)].Text.Confidence
}

// gain returns how much surer the recogniser is of a line the other way up. A line that
// was too sure to be tried so counts against turning.
func (page *textPage) gain(l *textLine) float64 {
	if other := l.readings[page.opposite(l)]; other != nil {
		return other.Text.Confidence - page.confidence(l)
	}
	return -clearlySurer
}

func (page *textPage) bestTurns(l *textLine) int {
	needed := clearlySurer
	if page.liesAcross(l) {
		needed = 0
	}
	if page.gain(l) > needed && isCredible(l.readings[page.opposite(l)].Text) {
		return page.opposite(l)
	}
	return page.usual(l)
}

// liesAcross says that a line is at right angles to its page, which then says nothing of its direction.
func (page *textPage) liesAcross(l *textLine) bool { return page.usual(l) != page.turns }

// guesses returns the readings of sideways lines that read as well, but differently, the
// other way up, where no other line shows which way is right.
func (page *textPage) guesses() (readings []*result.Reading) {
	showsDirection := func(l *textLine) bool { return math.Abs(page.gain(l)) >= equallySure }
	isKnown := page.turns%2 == 0 || slices.ContainsFunc(page.sample(), showsDirection)
	for _, l := range page.lines {
		if showsDirection(l) || isKnown && !page.liesAcross(l) {
			continue
		}
		one, other := l.readings[page.usual(l)].Text, l.readings[page.opposite(l)].Text
		if isCredible(one) && one.Text != other.Text {
			readings = append(readings, l.Then.Text)
		}
	}
	return readings
}

func halveConfidence(readings []*result.Reading) {
	for _, r := range readings {
		r.Confidence /= 2
	}
}

func (page *textPage) sample() []*textLine { return page.lines[:min(sampleLines, len(page.lines))] }

// read finds the page's direction from a few lines, which saves reading all of them
// twice. All lines then have their say, and may overturn it.
func (page *textPage) read(ctx context.Context) error {
	if err := page.readEach(ctx, page.sample(), page.usual); err != nil {
		return err
	}
	hasWord := func(l *textLine) bool { return utf8.RuneCountInString(l.readings[page.usual(l)].Text.Text) > 1 }
	if !slices.ContainsFunc(page.sample(), hasWord) { // a single character is higher than wide when it is upright
		page.turns = 0
	}
	for _, lines := range [][]*textLine{page.sample(), page.lines} {
		if err := page.readBothWays(ctx, lines); err != nil {
			return err
		}
		if !page.isUpsideDown(lines) {
			continue
		}
		page.turns = (page.turns + 2) % 4
		if err := page.readEach(ctx, lines, page.usual); err != nil {
			return err
		}
	}
	return nil
}

// readBothWays reads lines in their usual direction, and the doubtful ones in the opposite one too.
func (page *textPage) readBothWays(ctx context.Context, lines []*textLine) error {
	if err := page.readEach(ctx, lines, page.usual); err != nil {
		return err
	}
	sure := 1 - math.Abs(page.bias()) // above this, a line could not gain enough to turn its page
	if len(lines) > sampleLines {     // on a poor scan no line is sure, whichever way it is read
		var confidences []float64
		for _, l := range lines {
			confidences = append(confidences, page.confidence(l))
		}
		slices.Sort(confidences)
		sure = 1 - clearlySurer - 2*(1-confidences[len(lines)*3/4])
	}
	isSure := func(l *textLine) bool { return page.confidence(l) > sure && !page.liesAcross(l) }
	return page.readEach(ctx, slices.DeleteFunc(slices.Clone(lines), isSure), page.opposite)
}

// isUpsideDown weighs each line by its length.
func (page *textPage) isUpsideDown(lines []*textLine) bool {
	var total float64
	for _, l := range lines {
		total += l.length() * (page.gain(l) - page.bias())
	}
	return total > 0
}

// bias is the gain that it takes to turn an upright page, as most pages are upright.
func (page *textPage) bias() float64 {
	switch page.turns {
	case 0:
		return clearlySurer / 2
	case 2:
		return -clearlySurer / 2
	}
	return 0
}

// readEach reads each line in the direction that turnsOf gives, unless that has been done.
func (page *textPage) readEach(ctx context.Context, lines []*textLine, turnsOf func(*textLine) int) error {
	second := page.Second
	return second.forEach(ctx, len(lines), func(ctx context.Context, i int) error {
		l, turns := lines[i], turnsOf(lines[i])
		if l.readings[turns] != nil {
			return nil
		}
		steps := &trace{joined: second.batcher.announce()}
		defer steps.joined()
		part := l.frame.Turned(turns).Crop(page.photo, page.opts.Then.Margin)
		answer, err := second.predict(ctx, part.Image, second.thresholds, steps)
		if err != nil {
			return err
		}
		part.Restore(answer)
		l.readings[turns] = answer
		page.trace.add(steps.timing)
		return nil
	})
}

// longPageTile returns the side of the tiles in which a text detector is run on a very long
// picture, such as the screenshot of a web page, or 0 for any other picture or model.
// Shrunk as a whole, its text would be too small to be found.
func (p *Predictor) longPageTile(size image.Point) int {
	const longest = 2 // times the short side; paper is at most 1.7
	short, long := min(size.X, size.Y), max(size.X, size.Y)
	limit := p.Spec.Recipe.Target()
	side := max(limit.X, limit.Y, longest*short)
	if p.Spec.Head.Form != postprocess.TextMap || float64(long) <= math.Ceil(1.25*float64(side)) {
		return 0
	}
	return side
}
