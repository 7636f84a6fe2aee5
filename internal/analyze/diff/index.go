package diff

import (
	"math"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// windowAround holds every box whose IoU with d is above 0 and at least iou.
func windowAround(d *result.Detection, iou float64) (w geom.Window) {
	// An upright box that sticks out by a share s of d's side has an IoU of at most
	// 1/(1+s). A rotated one may stick out with only a corner, whose share of its
	// area is at least the square of the share of its extent, and that extent is at
	// most 2/iou times d's.
	iou = max(iou-slack, slack)
	share := (1 - iou) / iou
	if d.Corners != nil {
		share = 2 * math.Sqrt(1-iou) / iou
	}
	e := d.Box.Edges()
	for near := range 2 {
		far := near + 2
		side := max(e[far]-e[near], 0)
		outwards, inwards := share*side+rounding, min(share, 1)*side+rounding
		w.Low[near], w.High[near] = e[near]-outwards, e[near]+inwards
		w.Low[far], w.High[far] = e[far]-inwards, e[far]+outwards
	}
	return w
}
