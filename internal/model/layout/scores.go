package layout

import (
	"errors"
	"image"
	"math"
	"slices"

	"ortrun/internal/model/trace"
	post "ortrun/internal/postprocess"
)

// isLogit says whether a term is a layer's channel, a sum of such, or the best of several.
func isLogit(term trace.Term) bool {
	isOther := func(p trace.Part) bool {
		return p.Factor != 1 || p.Op != trace.Raw && (p.Op != trace.Best || !isLogit(p.Args[0]))
	}
	return !term.IsNumber() && term.Offset == 0 && !slices.ContainsFunc(term.Parts, isOther)
}

// bestOf returns the number of scores of which a column is the largest, or 0.
func bestOf(c *column) int {
	if best := c.first.Find(trace.Best); best != nil {
		return best.Width
	}
	return 0
}

// findScores finds the objectness, and either a score for each class or one score and its class.
func (s *sheet) findScores() error {
	scores := s.free(func(c *column) bool { return c.first.IsScore() })
	if scores == nil {
		s.Logits = true
		scores = s.free(func(c *column) bool { return isLogit(c.first) })
	}
	scores = s.dropRepeats(scores)
	if len(scores) == 0 {
		return errors.New("it gives boxes, and nothing that is a score in 0..1")
	}
	scores, err := s.findObjectness(scores)
	if err != nil {
		return err
	}
	s.Softmax = scores[0].first.Find("Softmax") != nil
	for _, c := range s.free(func(c *column) bool { return c.first.IsImage }) {
		c.take(post.PartSkip)
		if !slices.ContainsFunc(s.columns, func(c *column) bool { return c.part == post.PartImage }) {
			c.take(post.PartImage)
		}
	}

	each := slices.DeleteFunc(slices.Clone(scores), func(c *column) bool { return bestOf(c) > 0 })
	best := slices.IndexFunc(scores, func(c *column) bool { return bestOf(c) > 0 })
	switch {
	case len(each) > 1, best < 0 && !s.Chosen:
		err = s.takeClasses(each)
	default:
		err = s.takeScore(scores[max(best, 0)])
	}
	s.findCount()
	return err
}

// dropRepeats skips the scores that come twice, and an objectness by which the others are already multiplied.
func (s *sheet) dropRepeats(scores []*column) (kept []*column) {
	var factors []trace.Term
	for _, c := range scores {
		if a := c.first.Find("Mul"); a != nil && !s.Logits && len(factors) < 16 {
			s.Objectness = true
			factors = append(factors, a.Args...)
		}
	}
	seen := map[uint64]bool{}
	for _, c := range scores {
		id := c.first.ID()
		if seen[id] || slices.ContainsFunc(factors, c.first.Same) {
			c.take(post.PartSkip)
		} else {
			kept = append(kept, c)
		}
		seen[id] = true
	}
	return kept
}

// findObjectness takes the objectness out of the scores. It has a layer of its own or,
// where one layer gives everything, the channel after the box's.
func (s *sheet) findObjectness(scores []*column) ([]*column, error) {
	box := s.box[0].source()
	for _, p := range s.boxAtoms.Parts {
		box.Channel = max(box.Channel, p.Channel)
	}
	followsBox := func(source trace.Source) bool { return source.Layer == box.Layer && source.Channel == box.Channel+1 }
	byLayer := map[*trace.Layer][]*column{}
	for _, c := range scores {
		byLayer[c.source().Layer] = append(byLayer[c.source().Layer], c)
	}
	at := -1
	switch {
	case len(byLayer) == 2:
		for i, c := range scores {
			isAlone := len(byLayer[c.source().Layer]) == 1 && bestOf(c) == 0
			if isAlone && (at < 0 || c.source().Layer.Channels < scores[at].source().Layer.Channels) {
				at = i
			}
		}
	case scores[0].source().Layer != box.Layer || s.Style == Distances:
	default:
		for i, c := range scores {
			if followsBox(c.source()) {
				at = i
			}
			for a := range c.first.Atoms() {
				s.Objectness = s.Objectness || followsBox(a.Source)
			}
		}
		if !s.Objectness {
			return nil, errors.New("it leaves out the objectness that its class scores need")
		}
	}
	if len(byLayer) > 1 && at < 0 {
		return nil, errors.New("its scores come from several layers")
	}
	if at < 0 || len(scores) == 1 {
		return scores, nil
	}
	s.Objectness = true
	scores[at].take(post.PartObjectness)
	return slices.Delete(scores, at, at+1), nil
}

// takeClasses takes a score for each class.
func (s *sheet) takeClasses(scores []*column) error {
	var channels []int
	for _, c := range scores {
		channels = append(channels, c.source().Channel)
		c.take(post.PartClasses)
	}
	if !adjacent(scores) || !slices.IsSorted(channels) {
		return errors.New("its class scores lie apart, or are not in the order in which its network gives them")
	}
	if last := scores[len(scores)-1]; slices.ContainsFunc(last.all(), func(t trace.Term) bool { return !t.IsScore() && !isLogit(t) }) {
		return errors.New("its rows do not all hold the same fields")
	}
	if s.Suppressed || s.Style == Queries {
		s.Selection = post.EachRow
	}

	// A softmax over boxes that may hold nothing has a class for that. DETRs put it last, and SSDs first.
	count := len(scores)
	if softmax := scores[0].first.Lone(); softmax != nil && softmax.Op == "Softmax" && !s.Objectness && count > 1 {
		switch {
		case count == softmax.Width && s.Style == Queries:
			scores[count-1].take(post.PartBackground)
			count--
		case count == softmax.Width:
			scores[0].take(post.PartBackground)
			count--
			s.FirstClass = min(count-1, 1)
		default:
			s.FirstClass = channels[0]
		}
		s.Classes = s.FirstClass + count
		return nil
	}
	s.Classes = count
	s.Subset = s.subset(scores[0], channels)
	return nil
}

// subset returns which of the layer's classes some channels are, if they are not all of them.
func (s *sheet) subset(first *column, channels []int) *Subset {
	layer, anchors, base := first.source().Layer, 1, 0
	if levels := first.table.levels; levels != nil {
		stride := s.stride(layer.Grid)
		anchors = levels[max(slices.Index(stridesOf(levels), stride), 0)].Anchors
	}
	if layer == s.box[0].source().Layer {
		base = 4
		if s.Objectness {
			base++
		}
	}
	subset := &Subset{Of: layer.Channels/anchors - base}
	for _, channel := range channels {
		subset.Numbers = append(subset.Numbers, channel-base)
	}
	if subset.Of <= len(channels) || subset.Numbers[0] < 0 || slices.Max(subset.Numbers) >= subset.Of {
		return nil
	}
	return subset
}

// takeScore takes the one score of each row, and finds the number of its class.
func (s *sheet) takeScore(score *column) error {
	score.take(post.PartScore)
	// Without an NMS, only a choice among all pairs of a row and a class shows that the
	// network was trained to give no duplicates.
	if s.Suppressed || s.Style == Queries || s.Chosen && bestOf(score) == 0 {
		s.Selection = post.EachRow
	}
	numbers := s.free(func(c *column) bool {
		return !slices.ContainsFunc(c.all(), func(t trace.Term) bool { return !t.IsNumber() || t.Offset != math.Trunc(t.Offset) })
	})
	isConstant := func(c *column) bool {
		return !slices.ContainsFunc(c.all(), func(t trace.Term) bool { return t.Offset != c.first.Offset })
	}
	if s.hasOneClass(score) {
		s.Classes = 1
		s.takeLoneClass(slices.DeleteFunc(numbers, func(c *column) bool { return !isConstant(c) }))
		return nil
	}
	for _, c := range numbers {
		if classes, ok := s.countClasses(score, c); ok && !isConstant(c) {
			c.take(post.PartClass)
			s.Classes = classes
			return nil
		}
	}
	return errors.New("it gives one score for each box, and not the number of that score's class")
}

// hasOneClass says whether rows with the same anchor always have the same channel as their score.
func (s *sheet) hasOneClass(score *column) bool {
	channels := map[trace.Source]int{}
	for row, term := range score.all() {
		anchor := s.box[0].all()[row].Source()
		anchor.Cell = image.Point{}
		if channel, seen := channels[anchor]; seen && channel != term.Source().Channel {
			return false
		}
		channels[anchor] = term.Source().Channel
	}
	// A two-stage detector has a box for each class too, and there the anchors tell nothing.
	twoStage := s.box[0].source().Layer.IsMap && !score.source().Layer.IsMap && score.source().Layer.Channels > 2
	return bestOf(score) == 0 && !twoStage
}

// takeLoneClass takes the number that a model with one class gives it: in a column, or once.
func (s *sheet) takeLoneClass(constants []*column) {
	for _, c := range slices.Backward(constants) {
		if c.first.Offset >= 0 && c.first.Offset <= 1 {
			c.take(post.PartClass)
			s.Classes += int(c.first.Offset)
			return
		}
	}
	for _, o := range s.Outputs {
		if class := o.Trace.Number(0); o.Trace.Len() == 1 && !o.Float && !o.Trace.Chosen && (class == 0 || class == 1) {
			s.Layout[o.Index] = Row(post.PartClass)
			s.Classes += int(class)
			return
		}
	}
}

// countClasses says whether a column numbers the channels from which the scores come,
// and returns how many numbers there are. Each anchor has a period of the layer's channels.
func (s *sheet) countClasses(score, class *column) (classes int, ok bool) {
	layer := score.source().Layer
	for period := 2; period <= layer.Channels; period++ {
		if layer.Channels%period != 0 {
			continue
		}
		first := score.source().Channel%period - int(class.first.Offset)
		fits := true
		for row, term := range score.all() {
			fits = fits && term.Source().Channel%period-int(class.all()[row].Offset) == first
		}
		// TensorFlow counts from 1, a softmax has a background, and a box may come first in the layer.
		if fits && (first == -1 && s.Style == Exponential && !s.Objectness || first == 0 || first == 1 && s.Softmax || first > 0 && layer == s.box[0].source().Layer) {
			if best := bestOf(score); best > 0 && first > 1 {
				return best, first == 4 || first == 5 || s.KeypointSize > 0
			}
			return period - first, true
		}
	}
	return 0, false
}

// findCount finds the output that says how many of the rows are detections.
func (s *sheet) findCount() {
	for _, o := range s.Outputs {
		countsRows := o.Trace.Number(0) == float64(s.tables[0].rows) || o.Trace.Chosen && o.Trace.At(0).IsNumber()
		isSum := o.Trace.At(0).Find("ReduceSum") != nil && !o.Float
		if s.Chosen && o.count() == 1 && o.Trace.Chosen && s.Layout[o.Index] == nil && (countsRows || isSum) {
			s.Layout[o.Index] = Row(post.PartCount)
			return
		}
	}
}
