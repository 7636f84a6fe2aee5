package tensor_test

import (
	"iter"
	"slices"

	"pgregory.net/rapid"

	"ortrun/internal/tensor"
)

// model is an array without strides: it lists, in row-major order, which cell of
// the base each element is.
type model struct {
	shape []int
	cells []int
}

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

// coordinates yields every index of a shape in row-major order.
func coordinates(shape []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for flat := range product(shape) {
			index := make([]int, len(shape))
			for axis, n := range slices.Backward(shape) {
				index[axis], flat = flat%n, flat/n
			}
			if !yield(index) {
				return
			}
		}
	}
}

func dot(index, strides []int) (sum int) {
	for axis, i := range index {
		sum += i * strides[axis]
	}
	return sum
}

// remap returns the model of that shape whose element i is m's element source(i).
func (m model) remap(shape []int, source func(index []int) []int) model {
	result := model{shape: shape}
	for index := range coordinates(shape) {
		flat := 0
		for axis, i := range source(index) {
			flat = flat*m.shape[axis] + i
		}
		result.cells = append(result.cells, m.cells[flat])
	}
	return result
}

func (m model) take(axis int, indices []int) model {
	shape := slices.Clone(m.shape)
	shape[axis] = len(indices)
	return m.remap(shape, func(index []int) []int {
		index[axis] = indices[index[axis]]
		return index
	})
}

// strided says whether any strides at all can describe m.
func (m model) strided() bool {
	strides := make([]int, len(m.shape))
	for axis, n := range m.shape {
		if n > 1 && len(m.cells) > 0 {
			strides[axis] = m.cells[product(m.shape[axis+1:])] - m.cells[0]
		}
	}
	flat := 0
	for index := range coordinates(m.shape) {
		if m.cells[flat] != m.cells[0]+dot(index, strides) {
			return false
		}
		flat++
	}
	return true
}

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

// counting returns a tensor of 0, 1, 2 and so on, and its model.
func counting(shape ...int) (*tensor.Tensor, model) {
	values := make([]int32, product(shape))
	for i := range values {
		values[i] = int32(i)
	}
	return must(tensor.From(values, shape...)), model{shape, upTo(len(values))}
}

// cells reads an int32 tensor one element at a time, by its strides.
func cells(x *tensor.Tensor) (values []int) {
	data, offset, err := tensor.Storage[int32](x)
	must(0, err)
	for index := range coordinates(x.Shape()) {
		values = append(values, int(data[offset+dot(index, x.Strides())]))
	}
	return values
}

func agree(t rapid.TB, what string, x *tensor.Tensor, m model) {
	t.Helper()
	if got := cells(x); !slices.Equal(x.Shape(), m.shape) || !slices.Equal(got, m.cells) {
		t.Fatalf("%s: got %v %v, want %v %v", what, x.Shape(), got, m.shape, m.cells)
	}
}

func between(t *rapid.T, low, high int, label string) int {
	return rapid.IntRange(low, high).Draw(t, label)
}

func drawBase(t *rapid.T) (*tensor.Tensor, model) {
	size := rapid.SampledFrom([]int{3, 4, 2, 6, 1, 5, 3, 2, 9, 0})
	return counting(rapid.SliceOfN(size, 0, 4).Draw(t, "shape")...)
}

// drawViews applies a random chain of views to both x and m.
func drawViews(t *rapid.T, x *tensor.Tensor, m model, views ...view) (*tensor.Tensor, model) {
	for range between(t, 0, 6, "steps") {
		if x.Rank() == 0 {
			x, m = unsqueezed(t, x, m, 0)
			continue
		}
		x, m = views[between(t, 0, len(views)-1, "view")](t, x, m, between(t, 0, x.Rank()-1, "axis"))
		agree(t, "view", x, m)
	}
	return x, m
}

type view func(t *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model)

var writableViews = []view{sliced, permuted, reshaped, selected, transposed, chunked, unsqueezed, squeezed}

// sliced keeps its ends within the axis; the table has NumPy's word on the rest.
func sliced(t *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model) {
	n, step := m.shape[axis], rapid.SampledFrom([]int{-1, 2, 1, -2, 3}).Draw(t, "step")
	start := between(t, 0, max(n-1, 0), "skipped")
	if step < 0 {
		start = n - 1 - start
	}
	var indices []int
	for i := start; i >= 0 && i < n; i += step {
		indices = append(indices, i)
	}
	return must(x.Index(along(axis, tensor.Slice{Start: start, Stop: tensor.Omitted, Step: step})...)), m.take(axis, indices)
}

// along returns the index that applies term to one axis.
func along(axis int, term tensor.Term) []tensor.Term {
	whole := tensor.Slice{Start: tensor.Omitted, Stop: tensor.Omitted, Step: tensor.Omitted}
	return append(slices.Repeat([]tensor.Term{whole}, axis), term)
}

func selected(t *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model) {
	n := m.shape[axis]
	if n == 0 {
		return x, m
	}
	i := between(t, -n, n-1, "index")
	m = m.take(axis, []int{(i + n) % n})
	return must(x.Select(axis-x.Rank(), i)), model{slices.Delete(m.shape, axis, axis+1), m.cells}
}

func (m model) permute(axes []int) model {
	shape := make([]int, len(axes))
	for i, axis := range axes {
		shape[i] = m.shape[axis]
	}
	return m.remap(shape, func(index []int) []int {
		source := make([]int, len(axes))
		for i, axis := range axes {
			source[axis] = index[i]
		}
		return source
	})
}

func permuted(t *rapid.T, x *tensor.Tensor, m model, _ int) (*tensor.Tensor, model) {
	axes := rapid.Permutation(upTo(x.Rank())).Draw(t, "axes")
	return must(x.Permute(axes...)), m.permute(axes)
}

func transposed(_ *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model) {
	axes, last := upTo(x.Rank()), x.Rank()-1
	axes[axis], axes[last] = last, axis
	return must(x.Transpose(axis, -1)), m.permute(axes)
}

func chunked(t *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model) {
	pieces := must(x.Chunk(axis, between(t, 1, 3, "chunks")))
	agree(t, "chunks joined", must(tensor.Cat(axis, pieces...)), m)
	last := pieces[len(pieces)-1]
	return last, m.take(axis, upTo(m.shape[axis])[m.shape[axis]-last.Shape()[axis]:])
}

func unsqueezed(_ *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model) {
	return must(x.Unsqueeze(axis)), model{slices.Insert(slices.Clone(m.shape), axis, 1), m.cells}
}

func squeezed(_ *rapid.T, x *tensor.Tensor, m model, _ int) (*tensor.Tensor, model) {
	return must(x.Squeeze()), model{slices.DeleteFunc(slices.Clone(m.shape), func(n int) bool { return n == 1 }), m.cells}
}

func stretched(_ *rapid.T, x *tensor.Tensor, m model, axis int) (*tensor.Tensor, model) {
	x, m = unsqueezed(nil, x, m, axis)
	m = m.take(axis, []int{0, 0})
	return must(x.Broadcast(m.shape...)), m
}

// reshaped also holds that View succeeds exactly when some strides would do.
func reshaped(t *rapid.T, x *tensor.Tensor, m model, _ int) (*tensor.Tensor, model) {
	var shape []int
	left := len(m.cells)
	for range between(t, 0, 3, "factors") {
		if n := between(t, 1, 6, "factor"); left%n == 0 {
			shape, left = append(shape, n), left/n
		}
	}
	want := model{append(slices.Clone(shape), left), m.cells}
	shape = append(shape, -1)
	agree(t, "Reshape", must(x.Reshape(shape...)), want)
	v, err := x.View(shape...)
	if (err == nil) != want.strided() {
		t.Fatalf("View(%v) of %v with strides %v: %v", shape, x, x.Strides(), err)
	}
	if err != nil {
		return x, m
	}
	return v, want
}
