package kernels_test

import (
	"math"

	"ortrun/internal/onnx/ops"
	kt "ortrun/internal/session/kernels/kernelstest"
)

// This file says what each layer computes, as plain loops in float64.

// An answer is one output, and the size of the terms behind it, which rounding errors follow.
type answer struct{ value, size float64 }

func at(t kt.Tensor, n, y, x, c int) float64 {
	return float64(t.Values[((n*t.Shape[1]+y)*t.Shape[2]+x)*t.Shape[3]+c])
}

// each calls visit with every index of a shape, in the order of memory.
func each(shape [4]int, visit func(a, b, c, d int)) {
	for a := range shape[0] {
		for b := range shape[1] {
			for c := range shape[2] {
				for d := range shape[3] {
					visit(a, b, c, d)
				}
			}
		}
	}
}

// permute returns a tensor whose axes are those of t in another order.
func permute(t kt.Tensor, order ...int) (permuted kt.Tensor) {
	for axis, from := range order {
		permuted.Shape[axis] = t.Shape[from]
	}
	each(permuted.Shape, func(a, b, c, d int) {
		var index [4]int
		index[order[0]], index[order[1]], index[order[2]], index[order[3]] = a, b, c, d
		permuted.Values = append(permuted.Values, float32(at(t, index[0], index[1], index[2], index[3])))
	})
	return permuted
}

func readsPlanes(l *kt.Layer) bool { return l.Method == ops.ChannelsLast || l.Method == ops.PlanarConv }

func channelsOf(l *kt.Layer) (sum int) {
	for _, s := range l.Sources {
		sum += s.Count
	}
	return sum
}

// join slices, upsamples and concatenates the sources.
func join(l *kt.Layer, inputs []kt.Tensor) kt.Tensor {
	first, factor := inputs[0].Shape, l.Sources[0].Upsample
	joined := kt.Tensor{Shape: [4]int{first[0], first[1] * factor, first[2] * factor, channelsOf(l)}}
	each(joined.Shape, func(n, y, x, c int) {
		i := 0
		for ; c >= l.Sources[i].Count; i++ {
			c -= l.Sources[i].Count
		}
		s := l.Sources[i]
		joined.Values = append(joined.Values, float32(at(inputs[i], n, y/s.Upsample, x/s.Upsample, s.First+c)))
	})
	return joined
}

// slide returns an axis with its padding worked out, and how many windows fit along it.
func slide(a kt.Axis, padding ops.Padding, size int) (_ kt.Axis, windows int) {
	span := (a.Kernel-1)*a.Dilation + 1
	switch padding {
	case ops.Global:
		return kt.Axis{Kernel: size, Stride: 1, Dilation: 1}, 1
	case ops.SameUpper, ops.SameLower:
		windows = (size + a.Stride - 1) / a.Stride
		total := max((windows-1)*a.Stride+span-size, 0)
		a.Before, a.After = total/2, total-total/2
		if padding == ops.SameLower {
			a.Before, a.After = a.After, a.Before
		}
		return a, windows
	}
	for windows*a.Stride+span <= a.Before+size+a.After {
		windows++
	}
	overhang := windows*a.Stride + span - (a.Before + size + a.After)
	if padding == ops.PadsCeil && overhang < a.Stride && windows*a.Stride < a.Before+size {
		windows++
	}
	return a, windows
}

// plainShape returns the output's shape for a joined input of that shape.
func plainShape(l *kt.Layer, in [4]int) [4]int {
	if l.Method == ops.Bilinear {
		return [4]int{in[0], int(l.Alpha * float32(in[1])), int(l.Beta * float32(in[2])), l.Outputs}
	}
	_, height := slide(l.Y, l.Padding, in[1])
	_, width := slide(l.X, l.Padding, in[2])
	return [4]int{in[0], height, width, l.Outputs}
}

// plain computes any layer.
func plain(l *kt.Layer, inputs []kt.Tensor) (shape [4]int, answers []answer) {
	add := func(value float64) { answers = append(answers, answer{value: value}) }
	if readsPlanes(l) {
		inputs = append([]kt.Tensor{permute(inputs[0], 0, 2, 3, 1)}, inputs[1:]...)
	}
	in := join(l, inputs)
	if l.Method == ops.ChannelsFirst {
		shape = [4]int{in.Shape[0], in.Shape[3], in.Shape[1], in.Shape[2]}
		each(shape, func(n, c, y, x int) { add(at(in, n, y, x, c)) })
		return shape, answers
	}
	w := window{in: in}
	w.y, _ = slide(l.Y, l.Padding, in.Shape[1])
	w.x, _ = slide(l.X, l.Padding, in.Shape[2])
	shape = plainShape(l, in.Shape)
	each(shape, func(n, y, x, c int) {
		w.image, w.top, w.left = n, y*w.y.Stride-w.y.Before, x*w.x.Stride-w.x.Before
		switch l.Method {
		case ops.Copy, ops.ChannelsLast:
			add(at(in, n, y, x, c))
		case ops.Bilinear:
			row, column := place(l.Coordinates, l.Alpha, in.Shape[1], shape[1], y), place(l.Coordinates, l.Beta, in.Shape[2], shape[2], x)
			if shape == in.Shape {
				row, column = float64(y), float64(x)
			}
			answers = append(answers, sample(in, n, row, column, c))
		case ops.Shuffle:
			add(at(in, n, y, x, c%2*l.Outputs/2+c/2))
		case ops.Unshuffle:
			half := l.Outputs / 2
			add(at(in, n, y, x, c%half*2+c/half))
		case ops.LayerNorm, ops.RMSNorm:
			w.taps(func(_ int, pixel []float32) { answers = append(answers, normalise(l, pixel, c)) })
		case ops.MaxPool:
			add(w.largest(c))
		case ops.AveragePool:
			answers = append(answers, w.average(c, l.CountPadding))
		default:
			residual := 0.0
			if l.Residual != ops.NoResidual {
				residual = at(inputs[len(l.Sources)], n, y, x, l.ResidualFirst+c)
			}
			answers = append(answers, finish(l, c, w.convolve(l, c), residual))
		}
	})
	return shape, answers
}

// place is where a resized pixel lies in the input.
func place(coordinates ops.Coordinates, scale float32, from, to, i int) float64 {
	at := (float32(i)+0.5)/scale - 0.5
	switch {
	case coordinates == ops.Asymmetric:
		at = float32(i) / scale
	case coordinates == ops.AlignCorners:
		at = float32(i*(from-1)) / float32(max(to-1, 1))
	case coordinates == ops.PyTorchHalfPixel && to == 1:
		at = 0
	}
	return float64(min(max(at, 0), float32(from-1)))
}

// sample weighs the pixels around a place by how near they are.
func sample(in kt.Tensor, n int, row, column float64, c int) (a answer) {
	for y := math.Floor(row); y <= math.Ceil(row); y++ {
		for x := math.Floor(column); x <= math.Ceil(column); x++ {
			v := at(in, n, int(y), int(x), c)
			a.value += v * (1 - math.Abs(y-row)) * (1 - math.Abs(x-column))
			a.size += math.Abs(v)
		}
	}
	return a
}

func normalise(l *kt.Layer, pixel []float32, c int) answer {
	var mean, variance, largest float64
	for _, v := range pixel {
		if l.Method == ops.LayerNorm {
			mean += float64(v) / float64(len(pixel))
		}
		largest = max(largest, math.Abs(float64(v)))
	}
	for _, v := range pixel {
		variance += math.Pow(float64(v)-mean, 2) / float64(len(pixel))
	}
	gain := float64(l.Weights[c]) * float64(l.Scales[c]) / math.Sqrt(variance+float64(l.Alpha))
	return answer{(float64(pixel[c])-mean)*gain + float64(l.Bias[c]), largest*math.Abs(gain) + math.Abs(float64(l.Bias[c]))}
}

// A window is the part of an input that one output pixel reads.
type window struct {
	in               kt.Tensor
	y, x             kt.Axis
	image, top, left int
}

// taps visits the pixels of the window that lie on the map.
func (w *window) taps(visit func(tap int, pixel []float32)) {
	height, width, channels := w.in.Shape[1], w.in.Shape[2], w.in.Shape[3]
	for ky := range w.y.Kernel {
		for kx := range w.x.Kernel {
			y, x := w.top+ky*w.y.Dilation, w.left+kx*w.x.Dilation
			if y >= 0 && y < height && x >= 0 && x < width {
				visit(ky*w.x.Kernel+kx, w.in.Values[((w.image*height+y)*width+x)*channels:][:channels])
			}
		}
	}
}

func (w *window) largest(c int) float64 {
	largest := math.Inf(-1)
	w.taps(func(_ int, pixel []float32) { largest = max(largest, float64(pixel[c])) })
	return largest
}

func (w *window) average(c int, countPadding bool) answer {
	sum, size, count := 0.0, 0.0, 0
	w.taps(func(_ int, pixel []float32) {
		sum += float64(pixel[c])
		size += math.Abs(float64(pixel[c]))
		count++
	})
	if countPadding {
		count = min(w.y.Kernel, w.in.Shape[1]+w.y.After-w.top) * min(w.x.Kernel, w.in.Shape[2]+w.x.After-w.left)
	}
	return answer{sum / float64(count), size / float64(count)}
}

// convolve returns the dot product of the window and a filter, and the product of their lengths.
func (w *window) convolve(l *kt.Layer, output int) answer {
	taps, inputs := l.Y.Kernel*l.X.Kernel, w.in.Shape[3]
	first := 0
	if l.Method == ops.DepthwiseConv {
		first, inputs = output, 1
	}
	filter := l.Weights[output*inputs*taps:][:inputs*taps]
	var sum, patchSquares, filterSquares float64
	w.taps(func(tap int, pixel []float32) {
		for c, stored := range pixel[first : first+inputs] {
			v := float64(stored) - float64(l.InputZero)
			sum += v * float64(filter[c*taps+tap])
			patchSquares += v * v
		}
	})
	for _, weight := range filter {
		filterSquares += float64(weight) * float64(weight)
	}
	return answer{sum, math.Sqrt(patchSquares * filterSquares)}
}

func finish(l *kt.Layer, c int, product answer, residual float64) answer {
	if l.Arithmetic == ops.Bytes {
		rounded := math.RoundToEven(float64(float32(product.value+float64(l.Bias[c]))*l.Scales[c])) + float64(l.OutputZero)
		return answer{value: float64(l.Table[int(min(max(rounded, 0), 255))])}
	}
	v := product.value*float64(l.Scales[c]) + float64(l.Bias[c])
	size := product.size*math.Abs(float64(l.Scales[c])) + math.Abs(float64(l.Bias[c]))
	if l.Residual == ops.AddBefore {
		v += residual
	}
	alpha, beta := float64(l.Alpha), float64(l.Beta)
	switch l.Activation {
	case ops.SiLU:
		v /= 1 + math.Exp(-alpha*v)
	case ops.Clip:
		v = min(max(v, alpha), beta)
	case ops.LeakyReLU:
		v = max(v, 0) + float64(l.Slopes[c])*min(v, 0)
	case ops.HardSwish:
		v *= min(max(alpha*v+beta, 0), 1)
	case ops.GELU:
		v = max(v, -math.MaxFloat32) * math.Erfc(-v/math.Sqrt2) / 2
	case ops.TanhGELU:
		v *= (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v))) / 2
	}
	switch l.Residual {
	case ops.AddAfter:
		v += residual
	case ops.MultiplyAfter:
		return answer{v * residual, size * math.Abs(residual)}
	}
	return answer{v, size + math.Abs(residual)}
}
