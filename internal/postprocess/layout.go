package postprocess

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Part is what some adjacent fields of a row hold.
type Part int

// The parts.
const (
	PartSkip       Part = iota // fields that are not needed
	PartBox                    // in the head's Coding
	PartObjectness             // the confidence that there is any object
	PartClasses                // a score for each class
	PartBackground             // the score of "no object", which counts only in a softmax
	PartScore                  // the confidence of a row whose class has been chosen
	PartClass                  // that class's number; 0 if there is no such part
	PartImage                  // the image's place in the batch
	PartKeypoints
	PartAngle // in radians
	PartMask  // the weights of the prototypes

	// Four of these take the place of a box whose numbers lie apart, or in an order of their own.
	PartCX
	PartCY
	PartW
	PartH
	PartX1
	PartY1
	PartX2
	PartY2

	// These take a whole output, which has no rows.
	PartCount // how many of the rows are detections
	PartPrototypes
	PartPlanes // a mask for each row, as logits that cover the whole input
)

var partNames = [...]string{
	"skip", "box", "objectness", "classes", "background", "score", "class", "image", "keypoints", "angle", "mask",
	"cx", "cy", "w", "h", "x1", "y1", "x2", "y2", "count", "prototypes", "planes",
}

func (p Part) String() string { return partNames[p] }

// usualWidth is the width that the text form leaves out.
func (p Part) usualWidth() int {
	if p == PartBox {
		return 4
	}
	return 1
}

// hasAnyWidth says whether the number of a part's fields depends on the model.
func (p Part) hasAnyWidth() bool {
	return slices.Contains([]Part{PartSkip, PartBox, PartClasses, PartKeypoints, PartMask}, p)
}

// Span is a part, with the number of fields that it takes.
type Span struct {
	Part  Part
	Width int
}

// Row lists what each row of one output holds, in order. Where one row holds
// several anchors, a part is listed once for each of them, or only once if they share it.
//
// Its text form is such as "box objectness classes:80".
type Row []Span

// Layout has a Row for each of a model's outputs. An output with an empty Row is not read.
type Layout []Row

// Limits on a row: more fields than any model has classes, and more spans than 256 anchors need.
const (
	maxWidth = 1 << 20
	maxSpans = 2048
)

// Width returns the number of fields in the row.
func (r Row) Width() int {
	width := 0
	for _, span := range r {
		width += span.Width
	}
	return width
}

// Count returns how often the row lists a part.
func (r Row) Count(part Part) int {
	count := 0
	for _, span := range r {
		if span.Part == part {
			count++
		}
	}
	return count
}

// isTable says whether the output is read as rows of fields.
func (r Row) isTable() bool {
	return slices.ContainsFunc(r, func(s Span) bool { return s.Part != PartSkip && s.Part < PartCount })
}

func (r Row) String() string {
	words := make([]string, len(r))
	for i, span := range r {
		words[i] = span.Part.String()
		if span.Width != span.Part.usualWidth() || span.Part == PartClasses {
			words[i] += ":" + strconv.Itoa(span.Width)
		}
	}
	return strings.Join(words, " ")
}

// MarshalText implements [encoding.TextMarshaler].
func (r Row) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads parts that are separated by blanks or commas.
func (r *Row) UnmarshalText(text []byte) error {
	*r = nil
	for word := range strings.FieldsSeq(strings.ReplaceAll(string(text), ",", " ")) {
		span, err := parseSpan(word)
		if err != nil {
			return err
		}
		*r = append(*r, span)
		if len(*r) > maxSpans {
			return fmt.Errorf("a row may list up to %d parts", maxSpans)
		}
	}
	return nil
}

func parseSpan(word string) (Span, error) {
	name, number, sized := strings.Cut(word, ":")
	part := Part(slices.Index(partNames[:], name))
	if part < 0 {
		return Span{}, fmt.Errorf("%.40q is no part of a row, expected one of %s", name, strings.Join(partNames[:], ", "))
	}
	if !sized {
		if part.hasAnyWidth() && part != PartBox && part != PartSkip {
			return Span{}, fmt.Errorf("%s needs its number of fields, as in %[1]s:10", name)
		}
		return Span{part, part.usualWidth()}, nil
	}
	width, err := strconv.Atoi(number)
	switch {
	case err != nil || width < 1 || width > maxWidth:
		return Span{}, fmt.Errorf("the number of fields in %.40q must be 1 to %d", word, maxWidth)
	case width != 1 && !part.hasAnyWidth():
		return Span{}, fmt.Errorf("%s has one field; for %d anchors in one row, list it %[2]d times", name, width)
	}
	return Span{part, width}, nil
}

// Width returns the number of fields that a part has for one anchor, or 0 if no output has it.
func (l Layout) Width(part Part) int {
	for _, row := range l {
		for _, span := range row {
			if span.Part == part {
				return span.Width
			}
		}
	}
	return 0
}

// Holder returns the place of the first output that has a part, or -1.
func (l Layout) Holder(part Part) int {
	return slices.IndexFunc(l, func(row Row) bool { return row.Count(part) > 0 })
}

// BoxFields has the parts of each coding that needs no grid, in the order of its four numbers.
var BoxFields = map[Coding][4]Part{
	Centres:       {PartCX, PartCY, PartW, PartH},
	Corners:       {PartX1, PartY1, PartX2, PartY2},
	CornerAndSize: {PartX1, PartY1, PartW, PartH},
}

// looseCoding returns the coding whose four numbers the layout lists one by one, or "".
func (l Layout) looseCoding() Coding {
	for _, coding := range []Coding{Centres, Corners, CornerAndSize} {
		parts := BoxFields[coding]
		if !slices.ContainsFunc(parts[:], func(p Part) bool { return l.Width(p) == 0 }) {
			return coding
		}
	}
	return ""
}

// BoxPart returns the part that holds a box, or the first of its four numbers.
func (l Layout) BoxPart() Part {
	if coding := l.looseCoding(); coding != "" {
		return BoxFields[coding][0]
	}
	return PartBox
}

// boxWidth returns the number of fields that describe a box.
func (l Layout) boxWidth() int {
	width := l.Width(PartBox)
	for part := PartCX; part <= PartY2; part++ {
		width += l.Width(part)
	}
	return width
}

// extraParts are those that a task adds to a box.
var extraParts = []Part{PartKeypoints, PartAngle, PartMask}

func (l Layout) extraKinds() int {
	kinds := 0
	for _, part := range append([]Part{PartPlanes}, extraParts...) {
		kinds += min(l.Width(part), 1)
	}
	return kinds
}

// Extra returns the part that a task adds to a box. Its width is 0 if there is none.
func (l Layout) Extra() Span {
	for _, part := range extraParts {
		if width := l.Width(part); width > 0 {
			return Span{part, width}
		}
	}
	return Span{}
}

// check makes sure that each row of each level gets exactly one of each part.
func (l Layout) check(strides []int) error {
	box := l.BoxPart()
	anchors := l[l.Holder(box)].Count(box)
	for part := PartBox; part <= PartPlanes; part++ {
		holders, width := 0, l.Width(part)
		for _, row := range l {
			count := row.Count(part)
			holders += min(count, 1)
			switch {
			case count == 0:
			case part >= PartCount && len(row) > 1:
				return fmt.Errorf("%s must be alone in its output", part)
			case count != anchors && (count != 1 || part == box):
				return fmt.Errorf("an output lists %s %d times, for %d boxes in a row", part, count, anchors)
			case slices.ContainsFunc(row, func(s Span) bool { return s.Part == part && s.Width != width }):
				return fmt.Errorf("%s must have the same number of fields everywhere", part)
			}
		}
		switch {
		case holders > 1 && (holders != len(strides) || part >= PartCount):
			return fmt.Errorf("%d outputs have %s, expected one, or one for each of %d strides", holders, part, len(strides))
		case holders > 1 && !slices.IsSorted(strides):
			return errors.New("strides must ascend where each has its own outputs")
		}
	}
	return nil
}
