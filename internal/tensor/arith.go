package tensor

import (
	"errors"
	"fmt"
	"slices"
)

// Op is an operation on pairs of elements.
type Op uint8

// The operations. Div is true division, so integers give float64. The last three
// give bool.
const (
	Add Op = iota
	Sub
	Mul
	Div
	Greater
	Less
	Equal
)

func (op Op) compares() bool { return op >= Greater }

// Apply returns a new tensor of a op b, with the two broadcast against each other.
func (op Op) Apply(a, b *Tensor) (*Tensor, error) {
	common := promote(a.dtype, b.dtype)
	dt := common
	switch {
	case op == Sub && common == Bool:
		return nil, errors.New("a bool cannot be subtracted from a bool: cast one to an integer")
	case op == Div && !common.IsFloat():
		dt, common = Float64, Float64
	case op.compares():
		dt = Bool
	}
	shape, err := broadcastShapes(a.shape, b.shape)
	if err != nil {
		return nil, err
	}
	result, err := newBlank(dt, shape)
	if err != nil {
		return nil, err
	}
	a, b = a.stretched(shape), b.stretched(shape)
	switch {
	case common == Uint64, op.compares() && common == Float64 && !a.dtype.IsFloat() && !b.dtype.IsFloat():
		apply[uint64](op, result, a, b)
	case common.IsFloat():
		// float64 has over twice the digits of the shorter floats, so rounding its
		// result gives just what they would have computed.
		apply[float64](op, result, a, b)
	default:
		apply[int64](op, result, a, b)
	}
	return result, nil
}

// Weak prepares a number that was written without a dtype for op with a tensor of
// dtype dt. Like a Python number in NumPy 2, it takes that dtype unless it is of
// a higher kind: float32 times 0.1 is float32, but int8 times 0.1 is float64.
func (op Op) Weak(number *Tensor, dt DType) (*Tensor, error) {
	switch {
	case dt.IsFloat(), number.dtype == Bool:
		return number.Cast(dt), nil
	case dt == Bool, number.dtype.IsFloat(), op == Div, op.compares():
		return number, nil
	}
	return Parse(dt, number.Values(number.Len()), number.shape...)
}

func apply[W wide](op Op, result, a, b *Tensor) {
	var left, right [batch]W
	// No dtype holds both int64 and uint64, yet NumPy compares them exactly.
	mixed := !isFloat[W]() && (a.dtype == Uint64 || b.dtype == Uint64)
	newLoop(result, a, b).rows(batch, func(at, step offsets, n int) {
		x, y := left[:n], right[:n]
		load(x, a, at[1], step[1])
		load(y, b, at[2], step[2])
		if mixed && a.dtype.kind() == signed {
			orderNegatives(x, y)
		} else if mixed && b.dtype.kind() == signed {
			orderNegatives(y, x)
		}
		combine(op, x, y)
		store(result, at[0], step[0], x)
	})
}

// orderNegatives replaces each pair in which x has wrapped round from a negative
// number by one that compares as it should.
func orderNegatives[W wide](x, y []W) {
	for i := range x {
		if int64(x[i]) < 0 {
			x[i], y[i] = 0, 1
		}
	}
}

// combine leaves x op y in x.
func combine[W wide](op Op, x, y []W) {
	x = x[:len(y)]
	switch op {
	case Add:
		for i, v := range y {
			x[i] += v
		}
	case Sub:
		for i, v := range y {
			x[i] -= v
		}
	case Mul:
		for i, v := range y {
			x[i] *= v
		}
	case Div:
		for i, v := range y {
			x[i] /= v
		}
	case Greater:
		for i, v := range y {
			x[i] = W(bit(x[i] > v))
		}
	case Less:
		for i, v := range y {
			x[i] = W(bit(x[i] < v))
		}
	case Equal:
		for i, v := range y {
			x[i] = W(bit(x[i] == v))
		}
	}
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// promote returns the smallest dtype that holds the values of both a and b, or
// float64 if none does.
func promote(a, b DType) DType {
	holds := func(big, small DType) bool {
		return big == small || small == Bool || big.kind() >= small.kind() && big.Size() > small.Size()
	}
	for _, dt := range [...]DType{a, b, Int16, Int32, Int64, Float32} {
		if holds(dt, a) && holds(dt, b) {
			return dt
		}
	}
	return Float64
}

func broadcastShapes(a, b []int) ([]int, error) {
	long, short := a, b
	if len(long) < len(short) {
		long, short = b, a
	}
	shape := slices.Clone(long)
	tail := shape[len(long)-len(short):]
	for axis, n := range short {
		if tail[axis] == 1 {
			tail[axis] = n
		} else if n != 1 && n != tail[axis] {
			return nil, fmt.Errorf("shapes %s and %s do not broadcast together", FormatShape(a), FormatShape(b))
		}
	}
	return shape, nil
}
