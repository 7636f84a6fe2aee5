package serve

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// DeepStack's protocol is what Home Assistant, Blue Iris and Frigate up to 0.18 send
// to a detector. The request is a form with the file "image", and perhaps "api_key"
// and "min_confidence". Other fields are ignored, as each client adds its own.

type deepStackAnswer struct {
	Success bool `json:"success"`
	// Predictions must be by falling confidence: Frigate stops at the first weak one.
	Predictions []deepStackPrediction `json:"predictions"`
	Duration    int64                 `json:"duration"` // milliseconds
	Warnings    []string              `json:"warnings,omitzero"`
}

type deepStackPrediction struct {
	Label      string  `json:"label"`
	Confidence float64 `json:"confidence"`
	XMin       int     `json:"x_min"`
	YMin       int     `json:"y_min"`
	XMax       int     `json:"x_max"`
	YMax       int     `json:"y_max"`
}

func (m *served) findsBoxes() bool { return m.Predictor.Spec.Task.HasBoxes() }

func (s *Server) deepStackDetect(x *exchange) (reply, error) {
	body, err := s.readUpload(x)
	if err != nil {
		return reply{}, err
	}
	m, err := s.deepStackModel(x.PathValue("model"))
	if err != nil {
		return reply{}, err
	}
	var thresholds predict.Thresholds
	if written := cmp.Or(body.field("min_confidence"), x.URL.Query().Get("min_confidence")); written != "" {
		// A client on Windows may write the number with its locale's decimal comma.
		conf, err := strconv.ParseFloat(strings.Replace(strings.TrimSpace(written), ",", ".", 1), 64)
		if err != nil || !(conf >= 0 && conf <= 1) {
			return reply{}, refuse(http.StatusBadRequest,
				"min_confidence is %.80q; expected a number from 0 to 1, such as 0.45", written)
		}
		// The server's own thresholds for some classes hold only where they are stricter.
		thresholds.Conf = &conf
		for _, own := range m.Predictor.Options().Thresholds.ClassConf {
			own.Value = max(own.Value, conf)
			thresholds.ClassConf = append(thresholds.ClassConf, own)
		}
	}
	req := m.newRequest(body)
	req.thresholds = thresholds
	rec, err := x.predict(m, req)
	if err != nil {
		return reply{}, err
	}
	answer := deepStackAnswer{
		Success: true, Predictions: []deepStackPrediction{},
		Duration: x.timing.predict.Milliseconds(), Warnings: x.warnings,
	}
	for _, d := range rec.Detections {
		box := d.Box.Clip(rec.Size())
		answer.Predictions = append(answer.Predictions, deepStackPrediction{
			Label: d.Name, Confidence: result.RoundScore(d.Confidence),
			XMin: nearest(box.X1), YMin: nearest(box.Y1), XMax: nearest(box.X2), YMax: nearest(box.Y2),
		})
	}
	return jsonReply(answer)
}

func nearest(v float64) int { return int(math.Round(v)) }

// deepStackModel returns the model of that name, or for "" the first that finds boxes.
func (s *Server) deepStackModel(name string) (*served, error) {
	if first := slices.IndexFunc(s.models, (*served).findsBoxes); name == "" && first >= 0 {
		return s.models[first], nil
	}
	m, err := s.model(name)
	if err == nil && !m.findsBoxes() {
		return nil, refuse(http.StatusBadRequest, "this route gives boxes, and the task of %s is %s; use /v1/infer",
			m.Name, m.Predictor.Spec.Task)
	}
	return m, err
}

// deepStackList names the models of /v1/vision/custom/. CodeProject.AI added this
// route to the protocol, and Blue Iris asks for it.
func (s *Server) deepStackList(x *exchange) (reply, error) {
	if _, err := s.readUpload(x); err != nil {
		return reply{}, err
	}
	names := []string{}
	for _, m := range s.models {
		if m.findsBoxes() {
			names = append(names, m.Name)
		}
	}
	return jsonReply(map[string]any{"success": true, "models": names})
}
