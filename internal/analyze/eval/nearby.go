package eval

import (
	"slices"

	"ortrun/internal/dataset"
	"ortrun/internal/result/geom"
)

// fewObjects is the number up to which looking at every object is faster than a tree.
const fewObjects = 48

// nearby finds, among the objects of one image, those that a box may overlap. With it,
// the work on a crowded image grows with the number of objects, and not with its square.
type nearby struct {
	tree    *geom.Tree // nil where every object is a candidate
	indexes []int
}

// index starts on other objects.
func (n *nearby) index(objects []dataset.Object) {
	if len(objects) <= fewObjects {
		n.all(len(objects))
		return
	}
	boxes := make([]geom.Numbered, len(objects))
	for i := range objects {
		boxes[i] = geom.Numbered{Edges: objects[i].Box.Corners().Edges(), Number: i}
	}
	n.tree = new(geom.NewTree(boxes))
}

// all starts on count objects, of which any may match whatever its box.
func (n *nearby) all(count int) {
	n.tree = nil
	n.indexes = n.indexes[:0]
	for i := range count {
		n.indexes = append(n.indexes, i)
	}
}

// to returns the indexes of the candidates for o, in rising order. They are valid until the next call.
func (n *nearby) to(o *dataset.Object) []int {
	if n.tree != nil {
		n.indexes = n.tree.Search(geom.Touching(o.Box.Corners()), n.indexes[:0])
		slices.Sort(n.indexes)
	}
	return n.indexes
}
