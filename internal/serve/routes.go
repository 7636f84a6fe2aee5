package serve

import (
	_ "embed"
	"net/http"

	"ortrun/internal/model/inspect"
	"ortrun/internal/report/render"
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

// pattern keeps the page from answering for every path below it.
func (r route) pattern() string {
	if r.path == "/" {
		return "/{$}"
	}
	return r.path
}

func routes() []route {
	return []route{
		{http.MethodPost, "/v1/infer", tokenOrAPIKey, (*Server).infer},
		{http.MethodGet, "/v1/models", tokenOnly, (*Server).listModels},
		{http.MethodPost, "/v1/vision/detection", tokenOrAPIKey, (*Server).deepStackDetect},
		{http.MethodPost, "/v1/vision/custom/{model}", tokenOrAPIKey, (*Server).deepStackDetect},
		{http.MethodPost, "/v1/vision/custom/list", tokenOrAPIKey, (*Server).deepStackList},
		{http.MethodGet, "/metrics", tokenOnly, (*Server).writeMetrics},
		{http.MethodGet, "/", public, (*Server).showPage},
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
		mux.Handle(r.pattern(), s.handler(r))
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
		Name     string        `json:"name"`
		Pictures []render.Kind `json:"pictures"`
		*inspect.Report
	}
	var entries []entry
	for _, m := range s.models {
		entries = append(entries, entry{m.Name, m.pictures, m.report})
	}
	return jsonReply(map[string]any{"models": entries})
}
