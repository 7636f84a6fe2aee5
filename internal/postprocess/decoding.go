package postprocess

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Decoding is the choices that describe a detector's head. Its JSON form is the
// key "head" of MODEL.ortrun.json, and is a public contract (docs/settings.md).
// An empty choice means the first of its constants.
type Decoding struct {
	Layout Layout `json:"outputs,omitzero"`
	// FieldsFirst settles the order of an output whose shape fits both ways,
	// such as 80 fields on a grid of 80 by 80.
	FieldsFirst bool `json:"fields_first,omitzero"`

	// Strides are the input pixels that a cell covers at each level. Where an
	// output joins the levels, they are in the order of its rows. Where each level
	// has its own outputs, they ascend.
	Strides []int `json:"strides,omitzero"`
	// Anchors has a list for each stride, of each anchor's width and height in input pixels.
	Anchors [][]float64 `json:"anchors,omitzero"`
	Order   Order       `json:"order,omitzero"`
	Origin  Origin      `json:"origin,omitzero"`

	Coding Coding `json:"box,omitzero"`
	Unit   Unit   `json:"unit,omitzero"`
	// Variances multiply the four numbers of [PriorOffsets].
	Variances [4]float64 `json:"variances,omitzero"`
	// Centre and Size change how [GridOffsets] turns its numbers into pixels.
	Centre Rule `json:"centre,omitzero"`
	Size   Rule `json:"size,omitzero"`

	// Powers are those of the objectness and the class's score in their [Product].
	Powers [2]float64 `json:"powers,omitzero"`
	// ClassNumbers has the number of each class that is scored, where a graph keeps only some.
	ClassNumbers []int `json:"class_numbers,omitzero"`

	Formula    Formula   `json:"score,omitzero"`
	FirstClass int       `json:"first_class,omitzero"` // the class number of the first class score
	Selection  Selection `json:"select,omitzero"`
}

// Rule turns a number into a length: it applies a function, and multiplies by a unit.
type Rule struct {
	Function string `json:"function,omitzero"` // a key of functions
	Unit     Unit   `json:"unit,omitzero"`
}

func (r Rule) check(key string) error {
	return cmp.Or(
		oneOf(key+".function", r.Function, slices.Sorted(maps.Keys(functions))...),
		oneOf(key+".unit", r.Unit, InPixels, Relative, InStrides, InAnchors),
	)
}

// Coding is the meaning of a box's numbers. Below, (x, y) is the row's cell.
type Coding string

// The codings.
const (
	Centres   Coding = "cxcywh"
	Corners   Coding = "xyxy"
	CornersYX Coding = "yxyx"
	// CornerAndSize has the top left corner, and then the width and the height.
	CornerAndSize Coding = "xywh"
	// GridOffsets has the centre at (origin + d) * stride, and the size exp(d) * stride.
	GridOffsets Coding = "grid-offsets"
	// AnchorOffsets has the centre at (origin + 2d - 0.5) * stride, and the size (2d)² * anchor.
	// Where the scores are logits so is d, and it then passes a sigmoid first.
	AnchorOffsets Coding = "anchor-offsets"
	// PriorOffsets has the centre at origin * stride + d * variance * anchor, and
	// the size exp(d * variance) * anchor.
	PriorOffsets Coding = "prior-offsets"
	// Distances has how many strides the left, top, right and bottom sides lie from the origin.
	Distances Coding = "distances"
	// DFL is Distances with each given as logits over the bins 0, 1, 2 and so on.
	DFL Coding = "dfl"
)

// NeedsGrid says whether a box can be decoded only with its row's cell and stride.
func (c Coding) NeedsGrid() bool {
	return c != "" && c != Centres && c != Corners && c != CornersYX && c != CornerAndSize
}

// NeedsAnchors says whether a box can be decoded only with the size of its row's anchor.
func (c Coding) NeedsAnchors() bool { return c == AnchorOffsets || c == PriorOffsets }

// Unit is what the coordinates of a box and its keypoints count, in a coding that needs no grid.
type Unit string

// The units.
const (
	InPixels  Unit = "pixels"   // of the input
	Relative  Unit = "relative" // shares of the input's width and height, in 0..1
	InStrides Unit = "strides"  // cells of the row's level
	InAnchors Unit = "anchors"  // sizes of the row's anchor; only in a [Rule]
)

// Order is how rows are arranged where a cell has a row for each anchor.
type Order string

// The orders.
const (
	ByCell   Order = "by-cell"   // all the anchors of one cell, then those of the next
	ByAnchor Order = "by-anchor" // all the cells with one anchor, then with the next
)

// Origin is the point of a cell from which its boxes are measured.
type Origin string

// The origins.
const (
	CellCorner Origin = "corner" // the top left one
	CellCentre Origin = "centre"
	// MiddlePixel is the centre less half a pixel, as NanoDet has it.
	MiddlePixel Origin = "middle-pixel"
	// Spread is the centre of cells that share the input evenly, where the stride
	// does not divide it. Anchors are cut to the input's size. UltraFace does both.
	Spread Origin = "spread"
)

// Formula is how an objectness and a class's score give the confidence.
type Formula string

// The formulas.
const (
	Product        Formula = "product"
	GeometricMean  Formula = "geometric-mean"
	ObjectnessOnly Formula = "objectness" // where there is one class; otherwise the product
)

// Selection is how candidates become detections.
type Selection string

// The selections.
const (
	NMS        Selection = "nms"         // a row's best class, unless a better box overlaps it
	EachRow    Selection = "each-row"    // a row's best class: the model has no duplicates
	EveryClass Selection = "every-class" // each class of a row stands alone, and nothing is suppressed
	// ClassNMS has each class of a row stand alone, unless a better box of that class overlaps it.
	ClassNMS Selection = "nms-every-class"
)

// Limits on what a description may ask for. Real heads have up to 7 levels and 21 anchors.
const (
	maxLevels  = 16
	maxAnchors = 256
	maxStride  = 4096
)

// CheckValues reports the first choice that cannot be right for any model. Choices may be missing.
func (c *Decoding) CheckValues() error {
	badSizes := func(sizes []float64) bool {
		return len(sizes) == 0 || len(sizes)%2 != 0 || len(sizes) > 2*maxAnchors || slices.Min(sizes) <= 0
	}
	switch {
	case len(c.Strides) > maxLevels || slices.ContainsFunc(c.Strides, func(s int) bool { return s < 1 || s > maxStride }):
		return fmt.Errorf("strides must be up to %d numbers from 1 to %d", maxLevels, maxStride)
	case slices.ContainsFunc(c.Anchors, badSizes):
		return fmt.Errorf("anchors must have a list for each stride, with a positive width and height for each of up to %d anchors", maxAnchors)
	case c.Variances != [4]float64{} && slices.Min(c.Variances[:]) <= 0:
		return errors.New("variances must be four positive numbers")
	case c.Powers != [2]float64{} && min(c.Powers[0], c.Powers[1]) <= 0:
		return errors.New("powers must be two positive numbers")
	case slices.ContainsFunc(c.ClassNumbers, func(n int) bool { return n < 0 || n > maxWidth }):
		return fmt.Errorf("class_numbers must be from 0 to %d", maxWidth)
	case c.FirstClass < 0 || c.FirstClass > maxWidth:
		return fmt.Errorf("first_class is %d, expected 0 to %d", c.FirstClass, maxWidth)
	}
	return cmp.Or(
		oneOf("box", c.Coding, Centres, Corners, CornersYX, CornerAndSize, GridOffsets, AnchorOffsets, PriorOffsets, Distances, DFL),
		oneOf("unit", c.Unit, InPixels, Relative, InStrides),
		c.Centre.check("centre"),
		c.Size.check("size"),
		oneOf("order", c.Order, ByCell, ByAnchor),
		oneOf("origin", c.Origin, CellCorner, CellCentre, MiddlePixel, Spread),
		oneOf("score", c.Formula, Product, GeometricMean, ObjectnessOnly),
		oneOf("select", c.Selection, NMS, EachRow, EveryClass, ClassNMS),
	)
}

func oneOf[T ~string](key string, value T, allowed ...T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s is %q, expected one of %q", key, value, allowed)
}

// Check reports choices that are missing, or that contradict each other.
func (c *Decoding) Check() error {
	box, loose := c.Layout.boxWidth(), c.Layout.looseCoding()
	needsAnchors := c.Coding.NeedsAnchors() || c.Centre.Unit == InAnchors || c.Size.Unit == InAnchors
	switch {
	case box == 0:
		return errors.New("none of its outputs has a box")
	case box != c.Layout.Width(PartBox) && (box != 4 || loose == "" || c.Coding == DFL):
		return errors.New(`in place of "box", its outputs must have "cx cy w h", "x1 y1 x2 y2" or "x1 y1 w h", in any order`)
	case (c.Centre != Rule{} || c.Size != Rule{}) && c.Coding != GridOffsets:
		return fmt.Errorf("centre and size are for a box of %s", GridOffsets)
	case c.Powers != [2]float64{} && cmp.Or(c.Formula, Product) != Product:
		return fmt.Errorf("powers are for the score %s", Product)
	case c.ClassNumbers != nil && len(c.ClassNumbers) != c.Layout.Width(PartClasses):
		return fmt.Errorf("it has %d class numbers for %d class scores", len(c.ClassNumbers), c.Layout.Width(PartClasses))
	case c.Coding == DFL && (box%4 != 0 || box < 8):
		return fmt.Errorf("its box has %d fields, and DFL needs the same number of bins for each of the four sides", box)
	case c.Coding != DFL && box != 4:
		return fmt.Errorf("its box has %d fields, and only a DFL box has other than 4", box)
	case (c.Layout.Width(PartClasses) > 0) == (c.Layout.Width(PartScore) > 0):
		return errors.New("its outputs must have either classes or a score")
	case c.Layout.extraKinds() > 1:
		return errors.New("its outputs may have only one of keypoints, an angle and a mask")
	case (c.Layout.Width(PartMask) > 0) != (c.Layout.Holder(PartPrototypes) >= 0):
		return errors.New("mask weights and prototypes must come together")
	case c.Layout.Holder(PartPlanes) >= 0 && len(c.Strides) > 0:
		return errors.New("a plane for each row is possible only where the rows are on no grid, so leave out the strides")
	case len(c.Strides) == 0 && (c.Coding.NeedsGrid() || c.Unit == InStrides):
		return errors.New("its boxes are measured on a grid, and the strides are missing")
	case c.Coding.NeedsGrid() && c.Unit != "":
		return fmt.Errorf("a box of %s has no unit to choose", c.Coding)
	case (needsAnchors || c.Anchors != nil) && len(c.Anchors) != len(c.Strides):
		return fmt.Errorf("it has %d strides and %d lists of anchors, and needs a list for each stride", len(c.Strides), len(c.Anchors))
	}
	return c.Layout.check(c.Strides)
}
