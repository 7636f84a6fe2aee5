package serve

import (
	"bytes"
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/report/render"
	"ortrun/internal/result"
)

func (s *Server) infer(x *exchange) (reply, error) {
	body, err := s.readUpload(x)
	if err != nil {
		return reply{}, err
	}
	parameters, err := url.ParseQuery(x.URL.RawQuery)
	if err != nil {
		return reply{}, refuse(http.StatusBadRequest, "the query is malformed: %w", err)
	}
	for _, field := range body.fields {
		if field[0] != "api_key" {
			parameters.Add(field[0], field[1])
		}
	}
	m, err := s.model(parameters.Get("model"))
	if err != nil {
		return reply{}, err
	}
	m, err = x.withPrompts(m, parameters)
	if err != nil {
		return reply{}, err
	}
	req, err := m.readRequest(parameters, body)
	if err != nil {
		return reply{}, err
	}
	rec, err := x.predict(m, req)
	switch {
	case err != nil:
		return reply{}, err
	case req.picture != nil:
		return s.pictureReply(x)
	}
	return recordReply(rec, x.warnings)
}

// readRequest reads and checks the parameters of /v1/infer.
func (m *served) readRequest(parameters url.Values, body *upload) (req request, err error) {
	req = m.newRequest(body)
	req.source = cmp.Or(parameters.Get("source"), req.source)
	req.thresholds, err = m.readThresholds(parameters)
	if err != nil {
		return req, err
	}
	if parameters.Has("background") {
		if err := req.background.Set(parameters.Get("background")); err != nil {
			return req, refuse(http.StatusBadRequest, "background: %w", err)
		}
	}
	req.picture, err = m.readPicture(parameters, body.file)
	if req.picture != nil {
		req.picture.Background = req.background
		req.thresholds.Thorough = req.picture.Kind == render.Blurred
	}
	return req, err
}

// recordReply gives the line that infer writes, with one more key if there are warnings.
func recordReply(rec *result.Record, warnings []string) (reply, error) {
	line, err := rec.MarshalJSON()
	if err != nil || len(warnings) == 0 {
		return reply{"application/json", append(line, '\n')}, err
	}
	more, err := jsonReply(map[string][]string{"warnings": warnings})
	more.body = slices.Concat(bytes.TrimSuffix(line, []byte("}")), []byte(","), bytes.TrimPrefix(more.body, []byte("{")))
	return more, err
}

var (
	// thresholdParameters have the meanings of infer's flags.
	thresholdParameters = []string{"conf", "iou", "classes", "max_det", "agnostic_nms", "top"}
	otherParameters     = []string{"model", "source", "picture", "format", "background", "prompt", "prompt_template"}
	repeatable          = []string{"classes", "conf", "prompt"}
)

// maxListed bounds the classes that one request names, since each is searched for.
const maxListed = 2000

// readThresholds reads and checks a request's thresholds. An unknown
// parameter is refused: a misspelt filter must not give an unfiltered answer.
func (m *served) readThresholds(parameters url.Values) (given predict.Thresholds, err error) {
	listed := 0
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		values := parameters[name]
		isThreshold := slices.Contains(thresholdParameters, strings.ReplaceAll(name, "-", "_"))
		switch {
		case !isThreshold && !slices.Contains(otherParameters, name):
			return given, refuse(http.StatusBadRequest, "there is no parameter %.80q; expected %s",
				name, text.Choices(slices.Concat(otherParameters, thresholdParameters)))
		case !slices.Contains(repeatable, name) && len(slices.Compact(slices.Clone(values))) > 1:
			return given, refuse(http.StatusBadRequest, "%s is given more than once", name)
		case !isThreshold:
			continue
		}
		for _, value := range values {
			listed += 1 + strings.Count(value, ",")
			if err := given.Set(strings.ReplaceAll(name, "_", "-"), value); err != nil {
				return given, refuse(http.StatusBadRequest, "%s: %w", name, err)
			}
		}
	}
	if listed > maxListed {
		return given, refuse(http.StatusBadRequest, "the parameters list more than %d values", maxListed)
	}
	own := m.Predictor.Thresholds()
	opts, err := given.Over(own, m.classes)
	if err != nil {
		return given, &refusal{http.StatusBadRequest, err}
	}
	if most := max(own.MaxDet, postprocess.Defaults().MaxDet); opts.MaxDet > most {
		return given, refuse(http.StatusBadRequest,
			"max_det is %d, and the limit is %d; start the server with a higher --max-det", opts.MaxDet, most)
	}
	return given, nil
}

// predict runs a model on an upload.
func (x *exchange) predict(m *served, req request) (*result.Record, error) {
	x.model = m.Name
	if len(req.file) == 0 {
		return nil, errNoImage
	}
	if m.Predictor.NeedsPrompts() {
		return nil, errNoPrompts
	}
	return m.answer(x.Context(), req, &x.outcome)
}
