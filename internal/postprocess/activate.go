package postprocess

import (
	"math"
	"slices"
)

func sigmoid(v float64) float64 { return 1 / (1 + math.Exp(-v)) }

// toConfidences turns the scores of a head that gives no boxes into 0..1, in place.
func (h *Head) toConfidences(values []float32) {
	if low, high := h.Range[0], h.Range[1]; high > low {
		for i, v := range values {
			values[i] = float32((float64(v) - low) / (high - low))
		}
	}
	activate(values, h.Scoring)
}

// activate turns logits into confidences, in place.
func activate(values []float32, scoring Scoring) {
	switch scoring {
	case Sigmoid:
		for i, v := range values {
			values[i] = float32(sigmoid(float64(v)))
		}
	case Softmax:
		highest, total := slices.Max(values), 0.0
		for i, v := range values {
			values[i] = float32(math.Exp(float64(v - highest)))
			total += float64(values[i])
		}
		for i := range values {
			values[i] /= float32(total)
		}
	}
}
