package postprocess

import (
	"cmp"
	"image"
	"math"
	"slices"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
	"ortrun/internal/result/mask"
	"ortrun/internal/tensor"
)

// maskMaker makes masks at the photo's resolution, as Ultralytics does with
// retina_masks: it mixes the prototypes, enlarges the part that shows the photo,
// and keeps what is positive within the box. Only that box is ever computed.
//
// RF-DETR has a plane for each row in place of prototypes, and its masks are not cut to their boxes.
type maskMaker struct {
	prototypes         []float32
	count              int
	ownPlanes          bool            // each row has its own plane, and no weights
	step, xStep, yStep int             // between prototypes, columns and rows
	window             image.Rectangle // where the photo lies on a prototype; a crop reaches beyond it
	photo, cells       image.Point     // the sizes of the photo and of a prototype

	columns, rows []blend
	groups        []int // where each stretch of columns between the same two cells starts, and the last ends
	mixed, line   []float32
	spans         mask.Spans
	tracer        tracer
}

// blend is where a pixel of the photo falls between two cells of a prototype.
type blend struct {
	low, high int
	share     float32 // of high
}

func (m *maskMaker) start(in batch, t geom.Transform) error {
	head := &in.decoder.head
	m.ownPlanes = head.Layout.Holder(PartPlanes) >= 0
	prototypes, err := in.image(head.Outputs.Prototypes)
	if err != nil {
		return err
	}
	switch shape := prototypes.Shape(); {
	case len(shape) == 3 && (shape[0] == head.Extra || m.ownPlanes):
	case len(shape) == 3 && shape[2] == head.Extra:
		prototypes, err = prototypes.Permute(2, 0, 1)
		if err != nil {
			return err
		}
	default:
		return misread("the mask prototypes have shape %s, expected %d planes", tensor.FormatShape(shape), head.Extra)
	}
	data, offset, err := tensor.Storage[float32](prototypes)
	if err != nil {
		return err
	}
	shape, strides := prototypes.Shape(), prototypes.Strides()
	m.prototypes, m.count, m.photo, m.cells = data[offset:], shape[0], t.Photo, image.Pt(shape[2], shape[1])
	m.step, m.yStep, m.xStep = strides[0], strides[1], strides[2]
	m.window.Min.X, m.window.Max.X = unpadded(t.Exact.X1, t.Exact.X2, t.Input.X, shape[2])
	m.window.Min.Y, m.window.Max.Y = unpadded(t.Exact.Y1, t.Exact.Y2, t.Input.Y, shape[1])
	return nil
}

// unpadded returns which of an axis's cells show the input's pixels from..to.
// As in the letterbox, an odd cell of padding counts at the far end.
func unpadded(from, to float64, pixels, cells int) (first, end int) {
	scale := float64(cells) / float64(pixels)
	first = min(int(math.RoundToEven(from*scale-0.1)), cells-1)
	end = cells - int(math.RoundToEven((float64(pixels)-to)*scale+0.1))
	return first, max(end, first+1)
}

// blends places pixels from..to of n among cells first..end, as PyTorch's
// bilinear interpolation does. Only cells from 0 to below count exist.
func blends(dst []blend, from, to, n, first, end, count int) []blend {
	dst = dst[:0]
	cell := func(at int) int { return min(max(at, 0), end-1, count-1) }
	scale := float32(end-first) / float32(n)
	for i := from; i < to; i++ {
		position := max(scale*(float32(i)+0.5)-0.5, 0)
		low := int(position)
		dst = append(dst, blend{cell(first + low), cell(first + low + 1), position - float32(low)})
	}
	return dst
}

// of returns a candidate's mask, or nil if the detection is to be dropped. box is in the photo's pixels.
func (m *maskMaker) of(c candidate, box geom.Box) (*result.Mask, error) {
	if !m.ownPlanes {
		return m.make(func(k int) float64 { return c.at(PartMask, k) }, box), nil
	}
	if c.block.rows != m.count {
		return nil, misread("there are %d masks for %d rows", m.count, c.block.rows)
	}
	own := func(k int) float64 {
		if k == c.row {
			return 1
		}
		return 0
	}
	whole := geom.Box{X2: float64(m.photo.X), Y2: float64(m.photo.Y)}
	return cmp.Or(m.make(own, whole), &result.Mask{Pixels: mask.Spans{}}), nil
}

// make returns the mask within box, in the photo's pixels, or nil if it is empty.
func (m *maskMaker) make(coefficient func(int) float64, box geom.Box) *result.Mask {
	round := func(v float64) int { return int(math.RoundToEven(v)) }
	bounds := image.Rectangle{image.Pt(round(box.X1), round(box.Y1)), image.Pt(round(box.X2), round(box.Y2))}
	if bounds.Empty() {
		return nil
	}
	m.columns = blends(m.columns, bounds.Min.X, bounds.Max.X, m.photo.X, m.window.Min.X, m.window.Max.X, m.cells.X)
	m.rows = blends(m.rows, bounds.Min.Y, bounds.Max.Y, m.photo.Y, m.window.Min.Y, m.window.Max.Y, m.cells.Y)
	cells := image.Rect(m.columns[0].low, m.rows[0].low, m.columns[len(m.columns)-1].high+1, m.rows[len(m.rows)-1].high+1)
	m.mix(coefficient, cells)

	m.groups = m.groups[:0]
	for x, c := range m.columns {
		if x == 0 || c.low != m.columns[x-1].low || c.high != m.columns[x-1].high {
			m.groups = append(m.groups, x)
		}
	}
	m.groups = append(m.groups, len(m.columns))

	width := cells.Dx()
	m.line = resized(m.line, width)
	m.spans = m.spans[:0]
	for y, row := range m.rows {
		above, below := m.mixed[(row.low-cells.Min.Y)*width:], m.mixed[(row.high-cells.Min.Y)*width:]
		for x := range m.line {
			m.line[x] = above[x]*(1-row.share) + below[x]*row.share
		}
		m.addRow(bounds.Min.Y+y, bounds.Min.X, cells.Min.X)
	}
	return m.tracer.mask(slices.Clone(m.spans))
}

// addRow adds the pixels of the photo's row y at which line, enlarged, is positive.
// The row starts at the photo's column left, and line at the cell firstCell.
func (m *maskMaker) addRow(y, left, firstCell int) {
	for i, from := range m.groups[:len(m.groups)-1] {
		to := m.groups[i+1]
		low, high := m.line[m.columns[from].low-firstCell], m.line[m.columns[from].high-firstCell]
		// Between two cells of one sign every pixel has that sign. On a large photo
		// that settles nearly all pixels.
		switch {
		case low > 0 && high > 0:
			m.addSpan(y, left+from, left+to)
		case low > 0 || high > 0:
			for x := from; x < to; x++ {
				if share := m.columns[x].share; low*(1-share)+high*share > 0 {
					m.addSpan(y, left+x, left+x+1)
				}
			}
		}
	}
}

// addSpan lengthens the last span where the new one goes on from it.
func (m *maskMaker) addSpan(y, from, to int) {
	span := mask.Span{Y: int32(y), X1: int32(from), X2: int32(to)}
	if last := len(m.spans) - 1; last >= 0 && m.spans[last].Y == span.Y && m.spans[last].X2 == span.X1 {
		m.spans[last].X2 = span.X2
		return
	}
	m.spans = append(m.spans, span)
}

// mix sums the weighted prototypes over some cells.
func (m *maskMaker) mix(coefficient func(int) float64, cells image.Rectangle) {
	m.mixed = resized(m.mixed, cells.Dx()*cells.Dy())
	clear(m.mixed)
	for k := range m.count {
		weight := float32(coefficient(k))
		if weight == 0 {
			continue
		}
		for y := range cells.Dy() {
			src := m.prototypes[k*m.step+(cells.Min.Y+y)*m.yStep+cells.Min.X*m.xStep:]
			dst := m.mixed[y*cells.Dx():][:cells.Dx()]
			for x := range dst {
				dst[x] += weight * src[x*m.xStep]
			}
		}
	}
}
