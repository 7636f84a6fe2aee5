package graph

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A Size is the length of an axis, or a number that is computed from such lengths. It may be
// unknown until a run, and is then a whole number times a product of symbols. Two sizes of one
// [Index] that are == are equal in every run. Two that are not may be equal all the same.
type Size struct {
	factor  int
	symbols string // one rune for each symbol, sorted
	table   *symbolTable
}

// A Shape has a size for each axis. It is nil if even the number of axes is unknown.
type Shape []Size

// A symbol is a number that only a run can tell. It is one of three things.
type symbol struct {
	value string // the length of this value's axis
	axis  int
	terms []Size  // or the sum of these
	ratio [2]Size // or the first over the second, rounded towards zero

	guess     int
	fromInput bool // it follows from the shapes of the graph's inputs
	signed    bool // it may be negative
}

type symbolTable struct {
	symbols []symbol
	known   map[string]Size
}

const (
	firstSymbol = 0x10000 // as a rune; the surrogates below it cannot be in a string
	maxSymbols  = 1 << 19
	maxGuess    = 1 << 30
)

// intern returns the size that stands for s, which is the same for the same key.
func (t *symbolTable) intern(key string, s symbol) Size {
	if size, ok := t.known[key]; ok {
		return size
	}
	size := Size{1, string(rune(firstSymbol + len(t.symbols))), t}
	t.symbols = append(t.symbols, s)
	t.known[key] = size
	return size
}

// Fixed returns the size that is n in every run.
func Fixed(n int) Size { return Size{factor: n} }

// FixedShape returns the shape with these sizes.
func FixedShape(sizes ...int) Shape {
	shape := make(Shape, len(sizes))
	for i, n := range sizes {
		shape[i] = Fixed(n)
	}
	return shape
}

// Int returns the size if it is fixed.
func (s Size) Int() (n int, fixed bool) { return s.factor, s.symbols == "" }

// Is says whether the size is n in every run.
func (s Size) Is(n int) bool { return s == Fixed(n) }

func (s Size) parts() []symbol {
	var parts []symbol
	for _, r := range s.symbols {
		parts = append(parts, s.table.symbols[r-firstSymbol])
	}
	return parts
}

// Guess returns what the size is for an input of a usual size. It serves to choose
// between methods, and never to decide what a graph means.
func (s Size) Guess() int {
	guess := s.factor
	for _, part := range s.parts() {
		guess = max(min(guess*part.guess, maxGuess), -maxGuess)
	}
	return guess
}

// FromInputs says whether the size follows from the shapes of the graph's inputs.
func (s Size) FromInputs() bool {
	return !slices.ContainsFunc(s.parts(), func(part symbol) bool { return !part.fromInput })
}

func (s Size) mayBeNegative() bool {
	return s.factor < 0 || slices.ContainsFunc(s.parts(), func(part symbol) bool { return part.signed })
}

func newSize(factor int, symbols []rune, table *symbolTable) Size {
	if factor == 0 || len(symbols) == 0 {
		return Fixed(factor)
	}
	slices.Sort(symbols)
	return Size{factor, string(symbols), table}
}

// Times multiplies two sizes.
func (s Size) Times(t Size) Size {
	return newSize(s.factor*t.factor, []rune(s.symbols+t.symbols), cmp.Or(s.table, t.table))
}

// Exactly divides s by t, if that is certain to leave no remainder.
func (s Size) Exactly(t Size) (quotient Size, ok bool) {
	if t.factor == 0 || s.factor%t.factor != 0 {
		return Size{}, false
	}
	left := []rune(s.symbols)
	for _, r := range t.symbols {
		at := slices.Index(left, r)
		if at < 0 {
			return Size{}, s.Is(0)
		}
		left = slices.Delete(left, at, at+1)
	}
	return newSize(s.factor/t.factor, left, s.table), true
}

// Over divides s by t, which must not be 0, and rounds towards zero as ONNX's Div does.
func (s Size) Over(t Size) Size {
	if quotient, ok := s.Exactly(t); ok {
		return quotient
	}
	table := cmp.Or(s.table, t.table)
	if table == nil {
		return Fixed(s.factor / t.factor)
	}
	return table.intern(fmt.Sprint("ratio", s, t), symbol{
		ratio:     [2]Size{s, t},
		guess:     s.Guess() / cmp.Or(t.Guess(), 1),
		fromInput: s.FromInputs() && t.FromInputs(),
		signed:    s.mayBeNegative() || t.mayBeNegative(),
	})
}

// Plus adds two sizes.
func (s Size) Plus(t Size) Size {
	table := cmp.Or(s.table, t.table)
	factors := map[string]int{}
	for _, term := range slices.Concat(s.terms(), t.terms()) {
		factors[term.symbols] += term.factor
	}
	sum := symbol{fromInput: true}
	for _, symbols := range slices.Sorted(maps.Keys(factors)) {
		if term := newSize(factors[symbols], []rune(symbols), table); !term.Is(0) {
			sum.terms = append(sum.terms, term)
			sum.guess += term.Guess()
			sum.fromInput = sum.fromInput && term.FromInputs()
			sum.signed = sum.signed || term.mayBeNegative()
		}
	}
	switch len(sum.terms) {
	case 0:
		return Fixed(0)
	case 1:
		return sum.terms[0]
	}
	return table.intern(fmt.Sprint("sum", sum.terms), sum)
}

// Minus subtracts t from s.
func (s Size) Minus(t Size) Size { return s.Plus(t.Times(Fixed(-1))) }

// terms returns the sizes that s is the sum of.
func (s Size) terms() []Size {
	parts := s.parts()
	if len(parts) != 1 || parts[0].terms == nil {
		return []Size{s}
	}
	var terms []Size
	for _, term := range parts[0].terms {
		terms = append(terms, term.Times(Fixed(s.factor)))
	}
	return terms
}

// markLength notes that s is the length of an axis, which no run can make negative.
func (s Size) markLength() {
	if symbols := []rune(s.symbols); len(symbols) == 1 && s.factor > 0 {
		s.table.symbols[symbols[0]-firstSymbol].signed = false
	}
}

// String gives, say, "64" or "2*s0*s3".
func (s Size) String() string {
	text := fmt.Append(nil, s.factor)
	for _, r := range s.symbols {
		text = fmt.Append(text, "*s", r-firstSymbol)
	}
	return string(text)
}

// Count returns the number of elements.
func (s Shape) Count() Size {
	count := Fixed(1)
	for _, size := range s {
		count = count.Times(size)
	}
	return count
}

// Ints returns the sizes, with -1 for each that is not fixed, and whether all are.
func (s Shape) Ints() (sizes []int, fixed bool) {
	if s == nil {
		return nil, false
	}
	sizes = make([]int, len(s))
	fixed = true
	for i, size := range s {
		n, ok := size.Int()
		if !ok {
			n, fixed = -1, false
		}
		sizes[i] = n
	}
	return sizes, fixed
}

// Equal says whether two shapes are known, and are the same in every run.
func (s Shape) Equal(t Shape) bool { return s != nil && t != nil && slices.Equal(s, t) }

// Sizes adds a list of int64 that holds these sizes of the editor's index in each run.
func (e *Editor) Sizes(sizes ...Size) string {
	if fixed, ok := Shape(sizes).Ints(); ok || len(sizes) == 0 {
		return e.Ints(fixed...)
	}
	return e.Once(func() string {
		var items []string
		for _, size := range sizes {
			items = append(items, e.size(size))
		}
		return e.Concat(0, items...)
	}, "sizes", sizes)
}

func (e *Editor) size(s Size) string {
	return e.Once(func() string {
		product := e.Ints(s.factor)
		for _, r := range s.symbols {
			product = e.Op("Mul", product, e.Once(func() string { return e.symbol(s.table.symbols[r-firstSymbol]) }, r))
		}
		return product
	}, s)
}

func (e *Editor) symbol(s symbol) string {
	switch {
	case s.value != "":
		return e.Op("Gather", e.Op("Shape", s.value), e.Ints(s.axis))
	case s.terms == nil:
		return e.Op("Div", e.size(s.ratio[0]), e.size(s.ratio[1]))
	}
	sum := e.size(s.terms[0])
	for _, term := range s.terms[1:] {
		sum = e.Op("Add", sum, e.size(term))
	}
	return sum
}
