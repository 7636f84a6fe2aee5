package trace

import (
	"hash/maphash"
	"image"
	"iter"
	"math"
	"slices"
	"strings"
)

// Term is one element of a tensor: an offset, plus a factor times each of some atoms.
type Term struct {
	Offset float64
	Parts  []Part
	// IsImage marks the number that an NMS gives as the image's place in the batch.
	IsImage bool
}

// Part is an atom with its factor, which is not 0.
type Part struct {
	Factor float64
	*Atom
}

// Atom is what cannot be written as a sum: a layer's channel, or a function of terms.
type Atom struct {
	Op   string // one of the constants, or an operator such as "Sigmoid" or "Mul"
	Args []Term
	ID   uint64 // the same for atoms with the same formula
	// Width is the number of elements over which a Softmax or a reduction goes.
	Width int
	// Source is the channel from which it comes. Of several, it is that of the widest layer.
	Source
}

// The atoms that are not named after an operator.
const (
	Unknown = "unknown"
	Pixel   = "pixel"
	Raw     = "raw"  // a layer's channel, with its bias and any learned scale
	Best    = "best" // the largest of several, of which the argument is one
	Bins    = "bins" // the mean of a softmax over bins, as in a DFL
)

// Source is one number that a layer gives.
type Source struct {
	Layer   *Layer // nil if it is unknown
	Channel int
	Cell    image.Point // a token is the cell (n, 0)
}

// maxParts bounds a term. A longer sum becomes one atom.
const maxParts = 32

func unknown(int) Term { return unknownTerm }

var unknownTerm = (&Atom{Op: Unknown}).term()

func (a *Atom) term() Term { return Term{Parts: []Part{{1, a}}} }

// IsNumber says whether the term is the same for every picture, or is an index that the trace made up.
func (t Term) IsNumber() bool { return len(t.Parts) == 0 }

// Lone returns the atom that the term is, with no factor and no offset, or nil.
func (t Term) Lone() *Atom {
	const rounding = 0.01 // of quantised constants
	if len(t.Parts) != 1 || math.Abs(t.Parts[0].Factor-1) > rounding || math.Abs(t.Offset) > 1e-6 {
		return nil
	}
	return t.Parts[0].Atom
}

// Source returns that of the term's first atom on a map, or else of its first.
func (t Term) Source() Source {
	for _, p := range t.Parts {
		if p.Layer != nil && p.Layer.IsMap {
			return p.Source
		}
	}
	if t.IsNumber() {
		return Source{}
	}
	return t.Parts[0].Source
}

// Factor returns the factor of an atom in the term, or 0.
func (t Term) Factor(a *Atom) float64 {
	for _, p := range t.Parts {
		if p.ID == a.ID {
			return p.Factor
		}
	}
	return 0
}

// Atoms lists the term's atoms, and the first few hundred of those in their arguments.
func (t Term) Atoms() iter.Seq[*Atom] {
	const most = 512
	return func(yield func(*Atom) bool) {
		queue := slices.Clone(t.Parts)
		for i := 0; i < min(len(queue), most) && yield(queue[i].Atom); i++ {
			for _, arg := range queue[i].Args {
				queue = append(queue, arg.Parts...)
			}
		}
	}
}

// Find returns the outermost atom with one of these operators, or nil.
func (t Term) Find(operators ...string) *Atom {
	for a := range t.Atoms() {
		if slices.Contains(operators, a.Op) {
			return a
		}
	}
	return nil
}

// Times returns the term times a number.
func (t Term) Times(factor float64) Term { return Term{}.Plus(factor, t) }

// Plus returns t + factor * u.
func (t Term) Plus(factor float64, u Term) Term {
	sum := Term{Offset: t.Offset + factor*u.Offset}
	if factor == 0 || u.IsNumber() {
		sum.Parts = t.Parts
		return sum
	}
	sum.Parts = append(make([]Part, 0, len(t.Parts)+len(u.Parts)), t.Parts...)
	for _, p := range u.Parts {
		p.Factor *= factor
		at := slices.IndexFunc(sum.Parts, func(q Part) bool { return q.ID == p.ID && q.Op != Unknown })
		switch {
		case at < 0:
			sum.Parts = append(sum.Parts, p)
		case math.Abs(sum.Parts[at].Factor+p.Factor) < 0.01*math.Abs(p.Factor): // they cancel, but for rounding
			sum.Parts = slices.Delete(sum.Parts, at, at+1)
		default:
			sum.Parts[at].Factor += p.Factor
		}
	}
	if len(sum.Parts) > maxParts {
		return apply("Add", 0, sum)
	}
	return sum
}

// Same says whether two terms have the same formula.
func (t Term) Same(u Term) bool { return t.ID() == u.ID() }

var seed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(seed, [2]uint64{a, b}) }

// ID is the same for terms with the same formula.
func (t Term) ID() uint64 {
	id := math.Float64bits(t.Offset + 0)
	for _, p := range t.Parts {
		id += mix(p.ID, math.Float64bits(p.Factor))
	}
	return id
}

// apply returns a function of terms as an atom.
func apply(op string, width int, args ...Term) Term {
	a := &Atom{Op: op, Args: args, Width: width, ID: maphash.String(seed, op)}
	for _, arg := range args {
		a.ID = mix(a.ID, arg.ID())
		for _, p := range arg.Parts {
			if p.outranks(a.Source) {
				a.Source = p.Source
			}
		}
	}
	return a.term()
}

// outranks says which of two sources names a mixture. The wider layer or the later
// channel tells a class's score from the objectness that it is multiplied by, and the
// later layer tells a DETR's last step from the guess that it refines.
func (s Source) outranks(other Source) bool {
	switch a, b := s.Layer, other.Layer; {
	case a == nil || b == nil:
		return b == nil
	case a.Channels != b.Channels:
		return a.Channels > b.Channels
	case a != b:
		return a.order > b.order
	}
	return s.Channel > other.Channel
}

// Typical returns about how large the term is when every layer gives 1, or NaN.
func (t Term) Typical() float64 { return t.typical(6) }

func (t Term) typical(depth int) float64 {
	value := t.Offset
	for _, p := range t.Parts {
		atom := math.NaN()
		switch {
		case p.Op == Raw, p.Op == Bins:
			atom = 1
		case depth == 0:
		case len(p.Args) == 1 && functions[p.Op] != nil:
			atom = functions[p.Op](p.Args[0].typical(depth - 1))
		case len(p.Args) == 2:
			atom = calculate(p.Op, p.Args[0].typical(depth-1), p.Args[1].typical(depth-1))
		}
		value += p.Factor * atom
	}
	return value
}

// IsScore says whether the term is a confidence in 0..1.
func (t Term) IsScore() bool {
	if t.Lone() == nil {
		return false
	}
	switch a := t.Lone(); a.Op {
	case "Sigmoid", "HardSigmoid", "Softmax":
		return !a.Args[0].IsScore() // a second one squeezes them all into a narrow range
	case Best, "Sqrt", "Pow":
		return a.Args[0].IsScore()
	case "Mul":
		return a.Args[0].IsScore() && (a.Args[1].Same(a.Args[0]) || a.Args[1].IsScore())
	}
	return false
}

// Bounds returns the least and the greatest value that the term can have. They may be infinite.
func (t Term) Bounds() (low, high float64) { return t.bounds(3) }

func (t Term) bounds(depth int) (low, high float64) {
	low, high = t.Offset, t.Offset
	for _, p := range t.Parts {
		least, most := math.Inf(-1), math.Inf(1)
		switch {
		case p.Op == "Sigmoid", p.Op == "HardSigmoid", p.Op == "Softmax", p.term().IsScore():
			least, most = 0, 1
		case p.Op == "Tanh":
			least, most = -1, 1
		case depth > 0 && p.Op == "Div" && p.Args[1].Lone() != nil && p.Args[1].Lone().Op == "ReduceSum": // a share of a sum
			if part, _ := p.Args[0].bounds(depth - 1); part >= 0 {
				least, most = 0, 1
			}
		case depth > 0 && (p.Op == "ReduceMean" || p.Op == Best || strings.HasSuffix(p.Op, "Pool")):
			least, most = p.Args[0].bounds(depth - 1)
		}
		low += min(p.Factor*least, p.Factor*most)
		high += max(p.Factor*least, p.Factor*most)
	}
	return low, high
}
