package textorder

import (
	"cmp"
	"math"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Lengths on a page are in heights of a line's box, which is about one and a half letters.
const (
	leastGutter = 0.2 // the boxes reach beyond their text, so a narrow gutter leaves little
	headingGap  = 0.5 // so much more space than usual sets a heading off
	sectionGap  = 2.5 // so much empty space across the page ends its columns
	leastProse  = 6   // the length of a usual line in a column of prose
)

// readRegion returns the rows of a page, or of one of its columns.
func readRegion(lines []line) (rows [][]line) {
	slices.SortFunc(lines, func(a, b line) int {
		return cmp.Or(cmp.Compare(a.Centre().Y, b.Centre().Y), cmp.Compare(a.X1, b.X1))
	})
	height := medianOf(lines, line.Height)
	for all := splitRows(lines); len(all) > 0; {
		band := all[:bandLength(all, height)]
		heading, footing := margins(band, height)
		band = band[:len(band)-footing]
		columns := proseColumns(band, height)
		if heading > 0 || columns == nil {
			rows, all = append(rows, all[0]), all[1:]
			continue
		}
		for _, column := range columns {
			rows = append(rows, readRegion(column)...)
		}
		all = all[len(band):]
	}
	return rows
}

// splitRows groups lines, which are ordered from the top, into rows. Each row is ordered along the script.
func splitRows(lines []line) (rows [][]line) {
	for _, l := range lines {
		if last := len(rows) - 1; last >= 0 && fitsRow(l, rows[last]) {
			rows[last] = append(rows[last], l)
		} else {
			rows = append(rows, []line{l})
		}
	}
	for _, row := range rows {
		slices.SortStableFunc(row, func(a, b line) int { return cmp.Compare(a.X1, b.X1) })
	}
	return rows
}

// fitsRow says whether l lies beside a line of the row, and below none.
func fitsRow(l line, row []line) bool {
	isBeside := func(other line) bool {
		return min(l.Y2, other.Y2)-max(l.Y1, other.Y1) > min(l.Height(), other.Height())/2
	}
	isAbove := func(other line) bool {
		return min(l.X2, other.X2)-max(l.X1, other.X1) > min(l.Width(), other.Width())/2 && !isBeside(other)
	}
	return slices.ContainsFunc(row, isBeside) && !slices.ContainsFunc(row, isAbove)
}

// A span is a stretch of the x axis.
type span struct{ from, to float64 }

// gapBetween returns the empty height between two rows, which is negative if they overlap.
func gapBetween(above, below []line) float64 {
	top, bottom := math.Inf(1), math.Inf(-1)
	for _, l := range above {
		bottom = max(bottom, l.Y2)
	}
	for _, l := range below {
		top = min(top, l.Y1)
	}
	return top - bottom
}

// bandLength returns how many rows from the first on have their gutters in common. A
// band may start with rows in which only one column has begun.
func bandLength(rows [][]line, height float64) int {
	const longest = 300 // rows; it bounds the search that each row of a long table starts
	rows = rows[:min(len(rows), longest)]
	covered := cover(nil, rows[0], height)
	for i := 1; i < len(rows); i++ {
		next := cover(covered, rows[i], height)
		closesGutter := len(next) < len(covered) && (len(next) == 1 || len(proseColumns(rows[:i], height)) == len(covered))
		if closesGutter || gapBetween(rows[i-1], rows[i]) > sectionGap*height {
			return i
		}
		covered = next
	}
	return len(rows)
}

// margins returns how many rows at the top and at the bottom of a band are set off from
// it, as a title and a page's number are. Those belong to no column, wherever they lie.
func margins(band [][]line, height float64) (heading, footing int) {
	const longestHeading = 3 // rows
	var gaps []float64
	for i := 1; i < len(band); i++ {
		gaps = append(gaps, gapBetween(band[i-1], band[i]))
	}
	usual := max(median(slices.Clone(gaps)), 0)
	isWide := func(gap float64) bool { return gap > usual+headingGap*height }
	if len(gaps) > 0 && isWide(gaps[len(gaps)-1]) {
		footing = 1
	}
	return slices.IndexFunc(gaps[:min(len(gaps), longestHeading)], isWide) + 1, footing
}

// cover adds a row to the spans that text covers, and joins those with no gutter between them.
func cover(spans []span, row []line, height float64) (joined []span) {
	spans = slices.Clone(spans)
	for _, l := range row {
		spans = append(spans, span{l.X1, l.X2})
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && s.from-joined[last].to < leastGutter*height {
			joined[last].to = max(joined[last].to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// proseColumns returns the columns of a band if they are to be read one after the other,
// and otherwise nil. A table has columns too, but some of them hold figures or short words.
func proseColumns(band [][]line, height float64) [][]line {
	lines := slices.Concat(band...)
	covered := cover(nil, lines, height)
	if len(covered) < 2 {
		return nil
	}
	columns := make([][]line, len(covered))
	longest := 0
	for _, l := range lines {
		i := max(slices.IndexFunc(covered, func(s span) bool { return l.X2 <= s.to }), 0)
		columns[i] = append(columns[i], l)
		longest = max(longest, len(columns[i]))
	}
	var prose [][]line
	var notes []line // in the margins
	for _, column := range columns {
		switch {
		case len(column) > 1 && isProse(column) && !isCells(column):
			prose = append(prose, column)
		case 4*len(column) <= longest:
			notes = append(notes, column...)
		default:
			return nil
		}
	}
	if len(prose) < 2 || longest < 3 {
		return nil
	}
	last := len(prose) - 1
	prose[last] = append(prose[last], notes...)
	return prose
}

// isProse says whether the lines of a column are long, fill most of its width, and are made of words.
func isProse(column []line) bool {
	left, right := math.Inf(1), math.Inf(-1)
	var letters, digits int
	var widths []float64 // of each row, which the detector may have found in pieces
	for _, row := range splitRows(column) {
		width := 0.0
		for _, l := range row {
			left, right, width = min(left, l.X1), max(right, l.X2), width+l.Width()
			letters += count(l.text(), unicode.IsLetter)
			digits += count(l.text(), unicode.IsDigit)
		}
		widths = append(widths, width)
	}
	usual := median(widths)
	return usual >= leastProse*medianOf(column, line.Height) && usual >= 0.6*(right-left) && letters >= 2*digits
}

// isCells says whether each line of a column is a few words that start with a capital, as names do.
func isCells(column []line) bool {
	const longest = 22 // letters in a usual cell
	var lengths []float64
	for _, row := range splitRows(column) {
		if first, _ := utf8.DecodeRuneInString(row[0].text()); !unicode.IsUpper(first) {
			return false
		}
		letters := 0
		for _, l := range row {
			letters += count(l.text(), unicode.IsLetter)
		}
		lengths = append(lengths, float64(letters))
	}
	return median(lengths) <= longest
}

func count(text string, is func(rune) bool) (n int) {
	for _, r := range text {
		if is(r) {
			n++
		}
	}
	return n
}

func medianOf(lines []line, measure func(line) float64) float64 {
	values := make([]float64, len(lines))
	for i, l := range lines {
		values[i] = measure(l)
	}
	return median(values)
}
