package postprocess

import (
	"cmp"
	"math"

	"ortrun/internal/result/geom"
)

// This file decodes a row's box and keypoints into the input's pixels.

// origin returns the point from which a row is measured, in strides.
func (d *Decoder) origin(b *block, row int) geom.Point {
	x, y := float64(row%b.grid.X), float64(row/b.grid.X)
	switch d.head.Origin {
	case CellCentre:
		return geom.Point{X: x + 0.5, Y: y + 0.5}
	case MiddlePixel:
		middle := 0.5 - 0.5/b.stride
		return geom.Point{X: x + middle, Y: y + middle}
	case Spread:
		return geom.Point{
			X: (x + 0.5) * float64(d.input.X) / float64(b.grid.X) / b.stride,
			Y: (y + 0.5) * float64(d.input.Y) / float64(b.grid.Y) / b.stride,
		}
	default:
		return geom.Point{X: x, Y: y}
	}
}

// anchor returns the width and height of a block's anchor.
func (d *Decoder) anchor(b *block) geom.Point {
	if d.head.Origin == Spread {
		return b.anchor.Clip(d.input)
	}
	return b.anchor
}

// unit returns the input pixels in one unit of each coordinate.
func (d *Decoder) unit(b *block, unit Unit) geom.Point {
	switch unit {
	case Relative:
		return geom.Point{X: float64(d.input.X), Y: float64(d.input.Y)}
	case InStrides:
		return geom.Point{X: b.stride, Y: b.stride}
	case InAnchors:
		return d.anchor(b)
	default:
		return geom.Point{X: 1, Y: 1}
	}
}

// functions are those that a [Rule] may name.
var functions = map[string]func(float64) float64{
	"none":    func(v float64) float64 { return v },
	"sigmoid": sigmoid,
	"tanh":    math.Tanh,
	"exp":     math.Exp,
}

// length applies a rule to two numbers. usual is the function of a rule that names none.
func (d *Decoder) length(b *block, rule Rule, usual string, x, y float64) geom.Point {
	function, unit := functions[cmp.Or(rule.Function, usual)], d.unit(b, cmp.Or(rule.Unit, InStrides))
	return geom.Point{X: function(x) * unit.X, Y: function(y) * unit.Y}
}

func (d *Decoder) box(b *block, row int) geom.Box {
	var v [4]float64
	for i := range v {
		switch {
		case d.head.Coding == DFL:
			v[i] = expectedBin(b.parts[PartBox], row, i)
		case d.loose != "":
			v[i] = float64(b.parts[BoxFields[d.loose][i]].at(row, 0))
		default:
			v[i] = float64(b.parts[PartBox].at(row, i))
		}
	}
	if d.head.Coding.NeedsGrid() {
		return d.gridBox(b, row, v)
	}
	u := d.unit(b, d.head.Unit)
	switch cmp.Or(d.loose, d.head.Coding) {
	case Corners:
		return geom.Box{X1: v[0] * u.X, Y1: v[1] * u.Y, X2: v[2] * u.X, Y2: v[3] * u.Y}
	case CornersYX:
		return geom.Box{X1: v[1] * u.X, Y1: v[0] * u.Y, X2: v[3] * u.X, Y2: v[2] * u.Y}
	case CornerAndSize:
		return geom.Box{X1: v[0] * u.X, Y1: v[1] * u.Y, X2: (v[0] + v[2]) * u.X, Y2: (v[1] + v[3]) * u.Y}
	default:
		return geom.Centred(v[0]*u.X, v[1]*u.Y, v[2]*u.X, v[3]*u.Y)
	}
}

func (d *Decoder) gridBox(b *block, row int, v [4]float64) geom.Box {
	o, s, a := d.origin(b, row), b.stride, d.anchor(b)
	switch d.head.Coding {
	case GridOffsets:
		offset := d.length(b, d.head.Centre, "none", v[0], v[1])
		size := d.length(b, d.head.Size, "exp", v[2], v[3])
		return geom.Centred(o.X*s+offset.X, o.Y*s+offset.Y, size.X, size.Y)
	case AnchorOffsets:
		for i := range v {
			v[i] = 2 * d.fromLogit(v[i])
		}
		return geom.Centred((v[0]-0.5+o.X)*s, (v[1]-0.5+o.Y)*s, v[2]*v[2]*a.X, v[3]*v[3]*a.Y)
	case PriorOffsets:
		for i, variance := range d.variances() {
			v[i] *= variance
		}
		return geom.Centred(o.X*s+v[0]*a.X, o.Y*s+v[1]*a.Y, math.Exp(v[2])*a.X, math.Exp(v[3])*a.Y)
	default:
		return geom.Box{X1: (o.X - v[0]) * s, Y1: (o.Y - v[1]) * s, X2: (o.X + v[2]) * s, Y2: (o.Y + v[3]) * s}
	}
}

// variances returns the head's, or those of the original SSD.
func (d *Decoder) variances() [4]float64 {
	if d.head.Variances == [4]float64{} {
		return [4]float64{0.1, 0.1, 0.2, 0.2}
	}
	return d.head.Variances
}

// fromLogit applies a sigmoid to a value of a head whose scores are logits.
func (d *Decoder) fromLogit(v float64) float64 {
	if d.head.Scoring == Direct {
		return v
	}
	return sigmoid(v)
}

// expectedBin returns the mean of the distribution that a softmax makes of one side's bins.
func expectedBin(box table, row, side int) float64 {
	bins := box.fields / 4
	highest := math.Inf(-1)
	for bin := range bins {
		highest = max(highest, float64(box.at(row, side*bins+bin)))
	}
	total, weighted := 0.0, 0.0
	for bin := range bins {
		weight := math.Exp(float64(box.at(row, side*bins+bin)) - highest)
		total += weight
		weighted += weight * float64(bin)
	}
	return weighted / total
}

// keypoint decodes the two coordinates of one of a row's keypoints. The makers
// of each coding of boxes have one way to code keypoints.
func (d *Decoder) keypoint(b *block, row int, x, y float64) geom.Point {
	if !d.head.Coding.NeedsGrid() {
		if d.head.Coding == CornersYX {
			x, y = y, x
		}
		u := d.unit(b, d.head.Unit)
		return geom.Point{X: x * u.X, Y: y * u.Y}
	}
	o, s, a := d.origin(b, row), b.stride, d.anchor(b)
	switch coding := d.head.Coding; {
	case coding == PriorOffsets:
		variances := d.variances()
		return geom.Point{X: o.X*s + x*variances[0]*a.X, Y: o.Y*s + y*variances[1]*a.Y}
	case coding == AnchorOffsets && d.head.KeypointSize == 2: // YOLOv5-face
		return geom.Point{X: o.X*s + x*a.X, Y: o.Y*s + y*a.Y}
	case coding == AnchorOffsets, coding == DFL: // YOLOv7 and YOLOv8
		return geom.Point{X: (2*x - 0.5 + o.X) * s, Y: (2*y - 0.5 + o.Y) * s}
	default:
		u := d.unit(b, cmp.Or(d.head.Centre.Unit, InStrides))
		return geom.Point{X: o.X*s + x*u.X, Y: o.Y*s + y*u.Y}
	}
}
