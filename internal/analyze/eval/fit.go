package eval

import (
	"context"

	"ortrun/internal/dataset"
)

// Fit returns the figure that best tells apart two ways to run one model. That is the mAP
// or the mIoU. Accuracy is too coarse on a few images, so for a classifier it is mostly
// the mean probability of the true class. The run must have ended.
func (s *Scorer) Fit() Figure {
	if s.data.Kind != dataset.ImageClass {
		return s.report.Scores[0].Figures[0]
	}
	return Figure{"fit", "fit", s.fitStatistic()(s.weights()).overall[0]}
}

func (s *Scorer) fitStatistic() statistic {
	if s.data.Kind != dataset.ImageClass {
		return s.report.Scores[0].statistic()
	}
	// Probability alone favours a recipe that is sure of itself over one that is right more often.
	const accuracyShare = 0.2
	fits := make([]float64, len(s.runs))
	for i, r := range s.runs {
		place := s.place(i)
		if place >= 0 {
			fits[i] = (1 - accuracyShare) * r.found[place].Score
		}
		if place == 0 {
			fits[i] += accuracyShare
		}
	}
	return func(weights []int32) sample {
		var sum, images float64
		for i, weight := range weights {
			sum += float64(weight) * fits[i]
			images += float64(weight)
		}
		return sample{overall: []float64{sum / images}}
	}
}

// FitsWorseThan says whether the run's [Scorer.Fit] is surely below that of another on the same images.
func (s *Scorer) FitsWorseThan(ctx context.Context, other *Scorer) (bool, error) {
	var images []int
	for i := range s.scope() {
		images = append(images, i)
	}
	intervals, err := bootstrap(ctx, other.fitStatistic(), s.fitStatistic(), images, len(s.runs))
	if err != nil {
		return false, err
	}
	return Change{Images: len(images), Interval: intervals[0]}.Direction() == Worse, nil
}
