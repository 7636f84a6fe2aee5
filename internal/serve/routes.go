package serve

import (
	"bytes"
	"cmp"
	_ "embed"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"ortrun/internal/model/inspect"
	"ortrun/internal/postprocess"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// openAPI describes the routes. A test holds it against them.
//
//go:embed openapi.yaml
var openAPI []byte

// A route is one method on one path.
type route struct {
	method, path string
	access       access
	handle       func(*Server, *exchange) (reply, error)
}

func routes() []route {
	return []route{
		{http.MethodPost, "/v1/infer", tokenOrAPIKey, (*Server).infer},
		{http.MethodGet, "/v1/models", tokenOnly, (*Server).listModels},
		{http.MethodPost, "/v1/vision/detection", tokenOrAPIKey, (*Server).deepStackDetect},
		{http.MethodPost, "/v1/vision/custom/{model}", tokenOrAPIKey, (*Server).deepStackDetect},
		{http.MethodPost, "/v1/vision/custom/list", tokenOrAPIKey, (*Server).deepStackList},
		{http.MethodGet, "/metrics", tokenOnly, (*Server).writeMetrics},
		{http.MethodGet, "/healthz", public, (*Server).health},
		{http.MethodGet, "/openapi.yaml", public, (*Server).describe},
	}
}

// newMux checks methods itself, so that those errors are JSON, and logged, like all others.
func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	for _, r := range routes() {
		handle := r.handle
		r.handle = func(s *Server, x *exchange) (reply, error) {
			if x.Method != r.method && (x.Method != http.MethodHead || r.method != http.MethodGet) {
				x.writer.Header().Set("Allow", r.method)
				return reply{}, refuse(http.StatusMethodNotAllowed, "%s takes %s requests", r.path, r.method)
			}
			return handle(s, x)
		}
		mux.Handle(r.path, s.handler(r))
	}
	mux.Handle("/", s.handler(route{access: public, handle: func(*Server, *exchange) (reply, error) {
		const message = "there is no such route; POST an image to /v1/infer, or see /openapi.yaml"
		return reply{}, refuse(http.StatusNotFound, message)
	}}))
	return mux
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Server) health(*exchange) (reply, error) {
	return jsonReply(map[string]string{"status": "ok"})
}

func (s *Server) describe(*exchange) (reply, error) { return reply{"application/yaml", openAPI}, nil }

func (s *Server) listModels(*exchange) (reply, error) {
	type entry struct {
		Name string `json:"name"`
		*inspect.Report
	}
	var entries []entry
	for _, m := range s.models {
		entries = append(entries, entry{m.Name, m.report})
	}
	return jsonReply(map[string]any{"models": entries})
}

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
	thresholds, err := m.readThresholds(parameters)
	if err != nil {
		return reply{}, err
	}
	rec, err := x.predict(m, body, thresholds)
	if err != nil {
		return reply{}, err
	}
	rec.Source = cmp.Or(parameters.Get("source"), body.name, "-")
	return recordReply(rec, x.warnings)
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

// thresholdParameters have the meanings of infer's flags.
var thresholdParameters = []string{"conf", "iou", "classes", "max_det", "agnostic_nms", "top"}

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
		case !isThreshold && name != "model" && name != "source":
			return given, refuse(http.StatusBadRequest, "there is no parameter %.80q; expected model, source, %s",
				name, strings.Join(thresholdParameters, ", "))
		case name != "classes" && name != "conf" && len(slices.Compact(slices.Clone(values))) > 1:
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
func (x *exchange) predict(m *served, body *upload, thresholds predict.Thresholds) (rec *result.Record, err error) {
	x.model = m.Name
	file, err := body.image()
	if err != nil {
		return nil, err
	}
	rec, x.outcome, err = m.answer(x.Context(), file, thresholds)
	if err == nil && rec.Detections != nil {
		x.objects = new(len(rec.Detections))
	}
	return rec, err
}
