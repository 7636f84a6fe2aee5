package render

import "ortrun/internal/result"

// KindsFor lists the pictures that can be made of a task's records.
func KindsFor(task result.Task) (kinds []Kind) {
	for _, kind := range []Kind{Annotated, Blurred, Map, Cutout} {
		if kind.Suits(task) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Suits says whether this kind of picture can be made of a task's records.
func (k Kind) Suits(task result.Task) bool {
	switch k {
	case Blurred:
		return task.HasBoxes()
	case Map:
		return task == result.Semantic || task == result.Depth || task == result.Matte
	case Cutout:
		return task == result.Matte || task == result.Segment
	}
	return k == Annotated
}
