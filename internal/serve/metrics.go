package serve

import (
	"bytes"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The metrics are written here, in Prometheus' text format, because its client
// library would add its initialisation to the start of every ortrun command.

// bucketBounds are seconds.
var bucketBounds = [...]float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}

// metrics holds each series under its labels, as they are written. No label's
// value comes from a client, so the number of series is bounded.
type metrics struct {
	started time.Time

	mu        sync.Mutex
	requests  map[string]int
	durations histograms
	stages    histograms
}

type histograms map[string]*histogram

type histogram struct {
	buckets [len(bucketBounds)]int // each counts the values up to its bound
	count   int
	sum     float64
}

func newMetrics() *metrics {
	return &metrics{started: time.Now(), requests: map[string]int{}, durations: histograms{}, stages: histograms{}}
}

var labelEscaper = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`) })

func label(name, value string) string {
	return name + `="` + labelEscaper().Replace(strings.ToValidUTF8(value, "\uFFFD")) + `"`
}

func (m *metrics) observe(route, model string, status int, elapsed time.Duration, t timing) {
	route, model = label("route", route), label("model", model)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests[route+","+model+`,code="`+strconv.Itoa(status)+`"`]++
	m.durations.observe(route, elapsed)
	if t.predict > 0 {
		m.stages.observe(model+`,stage="queue"`, t.queue)
		m.stages.observe(model+`,stage="decode"`, t.decode)
		m.stages.observe(model+`,stage="predict"`, t.predict)
	}
}

func (all histograms) observe(labels string, elapsed time.Duration) {
	h := all[labels]
	if h == nil {
		h = &histogram{}
		all[labels] = h
	}
	for i, bound := range bucketBounds {
		if elapsed.Seconds() <= bound {
			h.buckets[i]++
		}
	}
	h.count++
	h.sum += elapsed.Seconds()
}

// exposition is a page of metrics.
type exposition struct {
	bytes.Buffer
	name string // of the metric that is being written
}

func (e *exposition) begin(name, kind, help string) {
	e.name = name
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
}

func (e *exposition) sample(suffix, labels string, value any) {
	if labels != "" {
		labels = "{" + labels + "}"
	}
	fmt.Fprintln(e, e.name+suffix+labels, value)
}

func (e *exposition) histograms(name, help string, all histograms) {
	e.begin(name, "histogram", help)
	for _, labels := range slices.Sorted(maps.Keys(all)) {
		h := all[labels]
		for i, bound := range bucketBounds {
			e.sample("_bucket", fmt.Sprintf(`%s,le="%g"`, labels, bound), h.buckets[i])
		}
		e.sample("_bucket", labels+`,le="+Inf"`, h.count)
		e.sample("_sum", labels, h.sum)
		e.sample("_count", labels, h.count)
	}
}

func (s *Server) writeMetrics(*exchange) (reply, error) {
	var e exposition
	m := s.metrics
	m.mu.Lock()
	e.begin("ortrun_requests_total", "counter",
		"Requests, by route, model and HTTP status. 499 means that the client went away.")
	for _, labels := range slices.Sorted(maps.Keys(m.requests)) {
		e.sample("", labels, m.requests[labels])
	}
	e.histograms("ortrun_request_duration_seconds", "Time from a request's headers to its answer.", m.durations)
	e.histograms("ortrun_stage_duration_seconds",
		"Time that an image spent in the queue, being decoded, and in the predictor.", m.stages)
	m.mu.Unlock()

	e.begin("ortrun_requests_in_progress", "gauge", "Images that are waiting for a model or being worked on.")
	for _, model := range s.models {
		e.sample("", label("model", model.Name), len(model.places))
	}
	e.begin("ortrun_requests_limit", "gauge", "The number of images in progress at which further ones are refused.")
	for _, model := range s.models {
		e.sample("", label("model", model.Name), cap(model.places))
	}
	e.begin("process_start_time_seconds", "gauge", "When the server started, in seconds since 1970.")
	e.sample("", "", m.started.Unix())
	e.begin("go_goroutines", "gauge", "Goroutines that exist now.")
	e.sample("", "", runtime.NumGoroutine())
	return reply{"text/plain; version=0.0.4; charset=utf-8", e.Bytes()}, nil
}
