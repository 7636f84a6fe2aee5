package optimize

import (
	"math"

	"ortrun/internal/analyze/diff"
	"ortrun/internal/result"
)

// These say when two models give the same answer. They are far looser than diff's
// defaults, which are for one model on two machines.
const (
	leastIoU       = 0.7
	mostScore      = 0.2  // of change in a confidence, or in a matte's value
	threshold      = 0.25 // infer's default
	leastCosine    = 0.98
	mostShift      = 0.05 // of a landmark, as a share of the diagonal of them all
	mostDepthError = 0.05 // as a share of the map's range
	mostLevels     = 8    // of change in a new picture's 0..255
)

// mostSamples is how many of an image's pixels are compared, so that the answers for
// thousands of large photos fit in memory.
const mostSamples = 1 << 13

// answer is the part of a record that is compared.
type answer struct {
	*result.Record
	samples []float32 // of its map or new picture
}

// measure counts the things on which two models agree, and all that were compared.
type measure struct {
	unit  string
	count func(want, got []answer) (same, all int, err error)
}

// measures has an entry for every task. A record holds only a summary of a map or a
// new picture, which a broken model could still match, so those are compared by pixel.
var measures = map[result.Task]measure{
	result.Detect:    {"detection", byRecords(leastIoU)},
	result.Segment:   {"detection", byRecords(leastIoU)},
	result.Pose:      {"detection", byRecords(leastIoU)},
	result.OBB:       {"detection", byRecords(leastIoU)},
	result.Classify:  {"class", byRecords(leastIoU)},
	result.Embed:     {"embedding", byRecords(leastIoU)},
	result.Landmarks: {"landmark set", byRecords(1 - mostShift)},
	result.Values:    {"value list", byRecords(leastIoU)},
	result.Text:      {"text", countTexts},
	result.Semantic:  {"foreground pixel", countClasses},
	result.Matte:     {"foreground pixel", countMattes},
	result.Depth:     {"pixel", countDepths},
	result.Image:     {"pixel", countColours},
}

// answerOf copies what is compared, and leaves out the pixels of masks and maps.
func answerOf(rec *result.Record) answer {
	a := answer{Record: new(*rec)}
	switch {
	case rec.ClassMap != nil:
		a.samples = sample(rec.ClassMap.Classes)
		a.ClassMap = nil
	case rec.Map != nil:
		a.samples = sample(rec.Map.Values)
		a.Map = &result.Map{Min: rec.Map.Min, Max: rec.Map.Max, Mean: rec.Map.Mean}
	case rec.Output != nil:
		a.samples = sample(rec.Output.Pix)
		a.Output = &result.Picture{Width: rec.Output.Width, Height: rec.Output.Height}
	}
	a.Detections = rec.Detections[:0:0]
	for _, d := range rec.Detections {
		if d.Confidence <= threshold {
			continue
		}
		if d.Mask != nil {
			d.Mask = &result.Mask{Area: d.Mask.Area, Outline: d.Mask.Outline}
		}
		a.Detections = append(a.Detections, d)
	}
	return a
}

// sample takes values at steps of the golden ratio. An even step could stay in a few
// columns, or in one colour channel.
func sample[T uint8 | uint16 | float32](values []T) []float32 {
	samples := make([]float32, min(len(values), mostSamples))
	for i := range samples {
		at := i
		if len(values) > mostSamples {
			_, place := math.Modf(float64(i) * math.Phi)
			at = int(place * float64(len(values)))
		}
		samples[i] = float32(values[at])
	}
	return samples
}

func recordsOf(answers []answer) (records []*result.Record) {
	for _, a := range answers {
		records = append(records, a.Record)
	}
	return records
}

// byRecords counts as diff does.
func byRecords(iou float64) func(want, got []answer) (same, all int, err error) {
	return func(want, got []answer) (same, all int, err error) {
		tolerances := diff.Options{IoU: iou, Score: mostScore, Conf: threshold, Cosine: leastCosine}
		report, err := diff.Compare(recordsOf(want), recordsOf(got), tolerances)
		if err != nil {
			return 0, 0, err
		}
		return report.Same(), report.Same() + report.Differences(), nil
	}
}

func bySource(answers []answer) map[string]answer {
	index := map[string]answer{}
	for _, a := range answers {
		index[a.Source] = a
	}
	return index
}

// countTexts leaves out the images in which neither model reads anything.
func countTexts(want, got []answer) (same, all int, _ error) {
	others := bySource(got)
	for _, a := range want {
		other, answered := others[a.Source]
		switch {
		case !answered || other.Text.Text != a.Text.Text:
			all++
		case a.Text.Text != "":
			same++
			all++
		}
	}
	return same, all, nil
}

// pixelRule says whether a pixel of the original's answer a counts, and whether it agrees.
type pixelRule func(a answer, want, got float64) (counts, agrees bool)

func countPixels(want, got []answer, rule pixelRule) (same, all int, _ error) {
	others := bySource(got)
	for _, a := range want {
		samples := others[a.Source].samples
		if len(samples) != len(a.samples) { // it failed on this image, or made another size
			all += len(a.samples)
			continue
		}
		for i, value := range a.samples {
			counts, agrees := rule(a, float64(value), float64(samples[i]))
			if counts {
				all++
			}
			if counts && agrees {
				same++
			}
		}
	}
	return same, all, nil
}

// countClasses takes the original's commonest class for the background, and leaves out
// the pixels to which both models give it. Otherwise a model that finds nothing would
// agree on most pixels.
func countClasses(want, got []answer) (same, all int, err error) {
	pixels := map[float32]int{}
	var background float32
	for _, a := range want {
		for _, class := range a.samples {
			pixels[class]++
			if pixels[class] > pixels[background] {
				background = class
			}
		}
	}
	return countPixels(want, got, func(_ answer, was, is float64) (counts, agrees bool) {
		return was != is || was != float64(background), was == is
	})
}

// countMattes leaves out the background, as countClasses does.
func countMattes(want, got []answer) (same, all int, err error) {
	return countPixels(want, got, func(_ answer, was, is float64) (counts, agrees bool) {
		return !(max(was, is) <= mostScore), math.Abs(was-is) <= mostScore
	})
}

func countDepths(want, got []answer) (same, all int, err error) {
	return countPixels(want, got, func(a answer, was, is float64) (counts, agrees bool) {
		return true, math.Abs(was-is) <= mostDepthError*float64(a.Map.Max-a.Map.Min)
	})
}

func countColours(want, got []answer) (same, all int, err error) {
	return countPixels(want, got, func(_ answer, was, is float64) (counts, agrees bool) {
		return true, math.Abs(was-is) <= mostLevels
	})
}
