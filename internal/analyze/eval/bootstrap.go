package eval

import (
	"context"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/dataset"
)

// draws is the number of times that the bootstrap draws the images again.
const draws = 1000

// statistic works a run's figures out as if image i were in the dataset weights[i]
// times. It is safe to call from several goroutines.
type statistic func(weights []int32) sample

// sample holds figures, each of which may be Undefined.
type sample struct {
	overall []float64 // the first few of Scores.Figures
	byClass []float64 // the first figure of each class of the dataset
}

// weights counts each image that is in scope once.
func (s *Scorer) weights() []int32 {
	weights := make([]int32, len(s.runs))
	for i := range s.scope() {
		weights[i] = 1
	}
	return weights
}

// Interval is a range that holds the true value with 95 % confidence.
type Interval struct{ Low, High float64 }

// bootstrap returns an interval for each difference between two runs, the overall
// figures first and then the classes. Each draw takes as many images as there are,
// with replacement, and scores both runs on those same images. The intervals are
// the 2.5th and 97.5th percentiles of the differences, or nil where there are none.
func bootstrap(ctx context.Context, baseline, current statistic, images []int, total int) ([]*Interval, error) {
	differences := make([][]float64, draws)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for draw := range draws {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			// A seed for each draw makes the result the same on any number of cores.
			random := rand.New(rand.NewPCG(1, uint64(draw)))
			weights := make([]int32, total)
			for range images {
				weights[images[random.IntN(len(images))]]++
			}
			differences[draw] = subtract(current(weights), baseline(weights))
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	intervals := make([]*Interval, len(differences[0]))
	values := make([]float64, 0, draws)
	for figure := range intervals {
		values = values[:0]
		for _, drawn := range differences {
			if !math.IsNaN(drawn[figure]) {
				values = append(values, drawn[figure])
			}
		}
		if len(values) > 0 {
			slices.Sort(values)
			intervals[figure] = &Interval{percentile(values, 0.025), percentile(values, 0.975)}
		}
	}
	return intervals, nil
}

func (s sample) flat() []float64 { return slices.Concat(s.overall, s.byClass) }

// subtract gives NaN for a figure that is Undefined, as that of a class is when no
// image with it was drawn.
func subtract(a, b sample) []float64 {
	differences := a.flat()
	for i, value := range b.flat() {
		if value == Undefined || differences[i] == Undefined {
			differences[i] = math.NaN()
		} else {
			differences[i] -= value
		}
	}
	return differences
}

// percentile interpolates between sorted values, as NumPy does by default.
func percentile(sorted []float64, share float64) float64 {
	position := share * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(position-float64(below))
}

// ranking is the predictions of one class by falling score, reduced to what average
// precision depends on.
//
// Matching is done within an image and the order by score is fixed, so drawing
// images again changes neither. It only changes how often each prediction counts.
// A draw therefore needs no matching and no sort: one running sum of the weights
// gives the number of predictions above any place, and precision need only be
// worked out at the hits, which are a small part of all predictions.
type ranking struct {
	images  []int32 // of each prediction, up to the last hit
	events  [levels][]event
	objects []int32 // the image of each annotation that counts
}

// event is a prediction that is not a false positive at some IoU threshold.
type event struct {
	place, image int32
	ignored      bool // or else it is a hit
}

func newRanking(t *tally) (r ranking) {
	end := len(t.outcomes)
	for end > 0 && t.outcomes[end-1].hit&everyLevel(anySize) == 0 {
		end--
	}
	for _, o := range t.outcomes[:end] {
		if o.ignored&everyLevel(anySize) == everyLevel(anySize) {
			continue
		}
		for level := range levels {
			bit := setting(anySize, level)
			if (o.hit|o.ignored)&bit != 0 {
				r.events[level] = append(r.events[level], event{int32(len(r.images)), o.image, o.ignored&bit != 0})
			}
		}
		r.images = append(r.images, o.image)
	}
	return r
}

// averagePrecision gives the AP at each IoU threshold. sums is room for one number
// for each prediction.
func (r *ranking) averagePrecision(weights []int32, sums []int) (byLevel [levels]float64, defined bool) {
	objects := 0
	for _, image := range r.objects {
		objects += int(weights[image])
	}
	if objects == 0 {
		return byLevel, false
	}
	sum := 0
	for place, image := range r.images {
		sum += int(weights[image])
		sums[place] = sum
	}
	for level, events := range r.events {
		builder := curveBuilder{objects: float64(objects)}
		var hits, ignored int
		for _, e := range events {
			// An event of weight 0 adds a point that is no higher than the last, so it needs no test.
			if e.ignored {
				ignored += int(weights[e.image])
			} else {
				hits += int(weights[e.image])
				builder.add(float64(hits), float64(sums[e.place]-ignored))
			}
		}
		byLevel[level] = mean(builder.finish())
	}
	return byLevel, true
}

// averagePrecisions is the statistic for mAP, mAP50 and mAP75. The tallies are sorted.
func (s *Scorer) averagePrecisions(part dataset.Part) statistic {
	rankings := make([]ranking, len(s.data.Classes))
	longest := 0
	for class := range rankings {
		rankings[class] = newRanking(&s.tallies[part][class])
		longest = max(longest, len(rankings[class].images))
	}
	for i, r := range s.scope() {
		for j := range r.truth {
			o := &r.truth[j]
			if counts(o, part, anySize) {
				rankings[o.Class].objects = append(rankings[o.Class].objects, int32(i))
			}
		}
	}
	scratch := sync.Pool{New: func() any { return new(make([]int, longest)) }}
	return func(weights []int32) sample {
		sums := scratch.Get().(*[]int)
		defer scratch.Put(sums)
		byClass := slices.Repeat([]float64{Undefined}, len(rankings))
		var loose, strict []float64
		for class := range rankings {
			if byLevel, defined := rankings[class].averagePrecision(weights, *sums); defined {
				byClass[class] = mean(byLevel[:])
				loose = append(loose, byLevel[at50])
				strict = append(strict, byLevel[at75])
			}
		}
		return sample{overall: []float64{mean(byClass), mean(loose), mean(strict)}, byClass: byClass}
	}
}
