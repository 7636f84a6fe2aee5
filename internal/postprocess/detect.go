package postprocess

import (
	"cmp"
	"errors"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// detect reads a head whose outputs are rows of boxes.
func (d *Decoder) detect(rec *result.Record, in batch, t geom.Transform) error {
	d.input = t.Input
	if err := d.cutBlocks(in, t.Input); err != nil {
		return err
	}
	if err := d.findCandidates(in); err != nil {
		return err
	}
	highRows := d.countHigh()
	kept, truncated := d.choose()
	rec.Truncated = truncated
	err := d.judge(kept, highRows)
	if err != nil {
		return err
	}
	rec.Detections, err = d.finish(kept, in, t)
	return err
}

func (d *Decoder) findCandidates(in batch) (err error) {
	d.candidates = d.candidates[:0]
	for i := range d.blocks {
		b := &d.blocks[i]
		switch {
		case b.rows == 0:
		case b.has(PartClasses):
			err = d.readDense(b)
		default:
			err = d.readReady(b, in)
		}
		if err != nil {
			return err
		}
	}
	if len(d.candidates) == 0 && !d.head.Suppressed && d.allZero() {
		if d.head.Quantised { // the graph shows the cause, so no picture can give a score
			return hint.With(errors.New("every score is exactly zero, because the model's boxes and scores were quantised with one scale"),
				"quantise the float model again with 'ortrun optimize --int8', which leaves the head in floats")
		}
		d.warn(ZeroScores)
	}
	return nil
}

// allZero says whether there are rows, and each has a confidence of exactly zero.
func (d *Decoder) allZero() bool {
	isSet := func(score float32) bool { return score != 0 }
	for i := range d.blocks {
		b := &d.blocks[i]
		for row := range b.rows {
			if b.has(PartScore) && isSet(b.parts[PartScore].at(row, 0)) || b.has(PartClasses) && slices.ContainsFunc(d.confidences(b, row), isSet) {
				return false
			}
		}
	}
	return d.blocks[0].rows > 0
}

// offer makes a candidate of a row if the user wants it, unless it holds
// something that JSON cannot.
func (d *Decoder) offer(b *block, row, class int, score float32) {
	if !d.passes(class, score) {
		return
	}
	if last := len(d.candidates) - 1; last >= 0 && d.candidates[last].block == b && d.candidates[last].row == row {
		another := d.candidates[last] // class of the same box, which need not be decoded again
		another.class, another.score = class, score
		d.candidates = append(d.candidates, another)
		return
	}
	c := candidate{box: d.box(b, row), score: score, class: class, row: row, block: b}
	sum := c.box.X1 + c.box.Y1 + c.box.X2 + c.box.Y2
	for _, part := range extraParts {
		for field := range b.parts[part].fields {
			sum += c.at(part, field)
		}
	}
	if finite(float32(sum)) {
		d.candidates = append(d.candidates, c)
	} else {
		d.notFinite = true
	}
}

// at returns a field of a part of the candidate's row.
func (c *candidate) at(part Part, field int) float64 {
	return float64(c.block.parts[part].at(c.row, field))
}

func (c candidate) rotated() geom.Rotated {
	return geom.Rotated{Centre: c.box.Centre(), W: c.box.Width(), H: c.box.Height(), Angle: c.at(PartAngle, 0)}
}

// choose returns the candidates to report, best first. Equal scores stay in the order of their rows.
// truncated says that a limit kept back one that the user would have been given.
func (d *Decoder) choose() (kept []candidate, truncated bool) {
	for i := range d.candidates {
		d.candidates[i].place = i
	}
	slices.SortFunc(d.candidates, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.score, a.score), a.place-b.place) })
	confidentAt := func(candidates []candidate, i int) bool {
		return i < len(candidates) && d.opts.Confident(d.label(candidates[i].class, candidates[i].score))
	}
	kept = d.candidates
	if d.head.NeedsNMS() {
		truncated = confidentAt(kept, MaxCandidates)
		oneMore := d.opts // to learn whether the limit matters
		oneMore.MaxDet++
		if d.head.Task == result.OBB {
			kept = suppressRotated(kept, &oneMore, candidate.rotated)
		} else {
			kept = suppress(kept, &oneMore)
		}
	}
	truncated = truncated || confidentAt(kept, d.opts.MaxDet)
	return kept[:min(len(kept), d.opts.MaxDet)], truncated
}

// finish maps candidates to the photo, and adds what their task has besides a box.
func (d *Decoder) finish(kept []candidate, in batch, t geom.Transform) ([]result.Detection, error) {
	if d.head.Task == result.Segment && len(kept) > 0 {
		if err := d.masks.start(in, t); err != nil {
			return nil, err
		}
	}
	found := make([]result.Detection, 0, len(kept))
	for _, c := range kept {
		det := result.Detection{Label: d.label(c.class, c.score), Box: t.Box(c.box)}
		switch d.head.Task {
		case result.OBB:
			det.Corners = new(c.rotated().Corners())
			for i, corner := range det.Corners {
				det.Corners[i] = t.Point(corner)
			}
			det.Box = det.Corners.Hull()
		case result.Pose:
			det.Keypoints = d.keypoints(c, t)
		case result.Segment:
			var err error
			det.Mask, err = d.masks.of(c, det.Box)
			if err != nil {
				return nil, err
			}
			if det.Mask == nil {
				continue // Ultralytics drops a detection whose mask is empty
			}
		}
		found = append(found, det)
	}
	return found, nil
}

func (d *Decoder) keypoints(c candidate, t geom.Transform) []result.Keypoint {
	size := d.head.KeypointSize
	points := make([]result.Keypoint, d.head.Extra/size)
	for k := range points {
		point := d.keypoint(c.block, c.row, c.at(PartKeypoints, k*size), c.at(PartKeypoints, k*size+1))
		points[k] = result.Keypoint{Point: t.Point(point).Clip(t.Photo), Visible: 1}
		if size < 3 {
			continue
		}
		points[k].Visible = c.at(PartKeypoints, k*size+2)
		if d.head.Coding.NeedsGrid() { // a graph that leaves keypoints undecoded leaves this a logit
			points[k].Visible = sigmoid(points[k].Visible)
		}
	}
	return points
}
