package tensor

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Parse is the reverse of [Tensor.Values]. With dt zero it chooses as NumPy does:
// bool, int64, uint64 or float64, the first that fits. Unlike a cast, it refuses
// a value that dt cannot hold, such as 1.5 or 300 for uint8.
func Parse(dt DType, values []string, shape ...int) (*Tensor, error) {
	if dt == 0 {
		dt = naturalDType(values)
	}
	t, err := New(dt, len(values))
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		if err := t.parse(i, value); err != nil {
			return nil, err
		}
	}
	return t.View(shape...)
}

func naturalDType(values []string) DType {
	bools, ints, uints := true, true, true
	for _, value := range values {
		if _, ok := parseBool(value); !ok {
			_, intErr := strconv.ParseInt(value, 10, 64)
			_, uintErr := strconv.ParseUint(value, 10, 64)
			bools, ints, uints = false, ints && intErr == nil, uints && uintErr == nil
		}
	}
	switch {
	case len(values) == 0:
	case bools:
		return Bool
	case ints:
		return Int64
	case uints:
		return Uint64
	}
	return Float64
}

// parseBool takes JSON's spelling and Python's, and returns "0" or "1".
func parseBool(value string) (digit string, ok bool) {
	switch strings.ToLower(value) {
	case "false":
		return "0", true
	case "true":
		return "1", true
	}
	return value, false
}

func (t *Tensor) parse(at int, value string) error {
	number, _ := parseBool(value)
	x, err := strconv.ParseFloat(number, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return fmt.Errorf("%.40q is not a number", value)
	}
	fits := err == nil
	if t.dtype.IsFloat() {
		store(t, at, 0, []float64{x})
		fits = fits && math.IsInf(x, 0) == math.IsInf(loadOne[float64](t, at), 0)
	} else {
		fits = fits && t.parseInteger(at, number, x)
	}
	if !fits {
		return fmt.Errorf("%.40s does not fit %s", value, t.dtype)
	}
	return nil
}

// parseInteger stores a number, whose nearest float is x, and says whether it
// was kept exactly.
func (t *Tensor) parseInteger(at int, number string, x float64) bool {
	n, err := strconv.ParseInt(number, 10, 64)
	if err == nil {
		store(t, at, 0, []int64{n})
	} else if n, err := strconv.ParseUint(number, 10, 64); err == nil {
		store(t, at, 0, []uint64{n})
	} else if errors.Is(err, strconv.ErrRange) || x <= -0x1p63 || x >= 0x1p64 {
		return false
	} else {
		store(t, at, 0, []float64{x}) // 1e3 or 2.0
	}
	return loadOne[float64](t, at) == x
}
