package serve

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/predict"
	"ortrun/internal/result"
)

// direct is the record that the predictor gives with no server.
func (s *testServer) direct(file []byte, adjust func(*predict.Thresholds)) *result.Record {
	var thresholds predict.Thresholds
	adjust(&thresholds)
	img := must(new(imageio.Decoder).Decode(s.t.Context(), file))
	return must(s.models[0].Predictor.Predict(s.t.Context(), predict.Request{Image: img, Thresholds: thresholds}))
}

func TestTwelveClientsEachGetTheirOwnThresholds(t *testing.T) {
	s := start(t, nil)
	var clients sync.WaitGroup
	distinct := map[string]bool{}
	for query, adjust := range map[string]func(*predict.Thresholds){
		"":                              func(*predict.Thresholds) {},
		"conf=0.0001":                   func(o *predict.Thresholds) { o.Conf = new(0.0001) },
		"conf=0.0001&iou=0.99":          func(o *predict.Thresholds) { o.Conf, o.IoU = new(0.0001), new(0.99) },
		"classes=circle&classes=square": func(o *predict.Thresholds) { o.Classes = []string{"0,1"} },
		"max_det=1":                     func(o *predict.Thresholds) { o.MaxDet = 1 },
		"model=strict":                  func(o *predict.Thresholds) { o.Conf = new(1.0) },
	} {
		for _, name := range []string{"shapes.jpg", "coffee.jpg"} {
			rec := s.direct(photo(name), adjust)
			rec.Source = "photo.jpg"
			want := string(must(rec.MarshalJSON())) + "\n"
			distinct[want] = true
			clients.Go(func() {
				for _, b := range []body{raw(photo(name)), form(one(photo(name))), raw(photo(name))} {
					if got := s.ask("POST /v1/infer?source=photo.jpg&"+query, b); got.body != want {
						t.Errorf("%s with %q: got %.200s, want %.200s", name, query, got.body, want)
					}
				}
			})
		}
	}
	clients.Wait()
	if len(distinct) < 8 {
		t.Errorf("only %d of the answers differ, so a mix-up could pass", len(distinct))
	}
}

func TestDeepStack(t *testing.T) {
	s := start(t, nil)
	shapes := photo("shapes.jpg")
	want := s.direct(shapes, func(o *predict.Thresholds) { o.Conf = new(0.01) }).Detections
	var got deepStackAnswer
	a := s.ask("POST /v1/vision/detection", form(one(shapes), "api_key", "", "min_confidence", "0.01", "userid", "x"))
	if err := jsonread.Unmarshal([]byte(a.body), &got); err != nil || !got.Success || len(got.Predictions) != len(want) || len(want) < 6 {
		t.Fatal(a.body, err)
	}
	for i, p := range got.Predictions {
		d := want[i]
		if p != (deepStackPrediction{d.Name, result.RoundScore(d.Confidence), nearest(d.Box.X1), nearest(d.Box.Y1), nearest(d.Box.X2), nearest(d.Box.Y2)}) {
			t.Errorf("got %+v, want %+v", p, d)
		}
	}
	s.expect(s.ask("POST /v1/vision/custom/strict", form(one(shapes))), 200, `"predictions":[]`)
	s.expect(s.ask("POST /v1/vision/custom/strict", form(one(shapes), "min_confidence", "0,5")), 200, `"label":"circle"`)
	s.expect(s.ask("POST /v1/vision/custom/list", body{}), 200, `"models":["demo","strict"]`)
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	s := start(t, func(o *Options) { o.MaxBody, o.MaxPixels = 1<<20, 1_000_000 })
	shapes := photo("shapes.jpg")
	var wide bytes.Buffer
	if err := png.Encode(&wide, image.NewGray(image.Rect(0, 0, 2000, 1000))); err != nil {
		t.Fatal(err)
	}
	cutForm := form(one(shapes))
	cutForm.data = cutForm.data[:len(cutForm.data)/2]
	for _, c := range []struct {
		line   string
		body   body
		status int
		cause  string
	}{
		{"POST /v1/infer", raw(nil), 400, "no image"},
		{"POST /v1/infer", raw([]byte("just some text, which is no picture")), 415, "not an image"},
		{"POST /v1/infer", raw([]byte("%PDF-1.4")), 415, "pdftoppm"},
		{"POST /v1/infer", raw([]byte("photo.jpg")), 415, "write @ before the name"},
		{"POST /v1/infer", raw(shapes[:len(shapes)/2]), 400, "truncated JPEG"},
		{"POST /v1/infer", raw(wide.Bytes()[:100]), 413, "2000x1000"}, // from its header alone
		{"POST /v1/infer", raw(make([]byte, 8<<20)), 413, "limit of 1 MiB"},
		{"POST /v1/infer", cutForm, 400, "cut off or malformed"},
		{"POST /v1/infer", form([][]byte{shapes, shapes}), 400, "more than one file"},
		{"POST /v1/infer", form(one(shapes), "conf", "50"), 400, "from 0 to 1"},
		{"POST /v1/infer?conf=NaN", raw(shapes), 400, "from 0 to 1"},
		{"POST /v1/infer?conf=%zz", raw(shapes), 400, "query is malformed"},
		{"POST /v1/infer?confidence=0.5", raw(shapes), 400, `no parameter \"confidence\"`},
		{"POST /v1/infer?path=shapes.jpg", raw(nil), 400, `no parameter \"path\"`},
		{"POST /v1/infer?classes=cirle", raw(shapes), 400, `the nearest is \"circle\"`},
		{"POST /v1/infer?iou=0.1&iou=0.2", raw(shapes), 400, "more than once"},
		{"POST /v1/infer?max_det=1000000", raw(shapes), 400, "the limit is 300"},
		{"POST /v1/infer?model=other", raw(shapes), 404, "this server has demo, strict"},
		{"POST /v1/vision/detection", form(nil, "api_key", ""), 400, "no image"},
		{"POST /v1/vision/detection", form(one(shapes), "min_confidence", "45"), 400, "from 0 to 1"},
		{"POST /v1/vision/custom/other", form(one(shapes)), 404, "no model"},
		{"POST /v1/vision/custom/list", cutForm, 400, "cut off or malformed"},
		{"POST /v1/vision/custom/list", raw(make([]byte, 2<<20)), 413, "limit of 1 MiB"},
		{"GET /v1/infer", body{}, 405, "takes POST"},
		{"GET /v2", body{}, 404, "no such route"},
	} {
		s.expect(s.ask(c.line, c.body), c.status, c.cause)
	}
	for _, b := range []body{raw(make([]byte, 2<<20)), form(one(make([]byte, 2<<20)))} {
		unsized := s.request("POST /v1/infer", b)
		unsized.ContentLength = -1
		s.expect(s.do(unsized), 413, "limit of 1 MiB")
	}
	s.expect(s.ask("POST /v1/infer", raw(shapes)), 200, `"source":"-"`)
}

func TestAFullQueueRefusesAndAClientThatLeavesFreesItsPlace(t *testing.T) {
	s := start(t, func(o *Options) { o.Queue = 1 })
	release := s.occupy()
	shapes := raw(photo("shapes.jpg"))
	runs := s.models[0].Predictor.Usage().Images
	var clients sync.WaitGroup
	ctx, leave := context.WithCancel(t.Context())
	for _, b := range []body{shapes, form(one(shapes.data))} {
		clients.Go(func() {
			if response, err := client.Do(s.request("POST /v1/infer", b).WithContext(ctx)); err == nil {
				response.Body.Close()
				t.Error("a client that left got an answer")
			}
		})
	}
	clients.Go(func() { s.expect(s.ask("POST /v1/infer", shapes), 200, "circle") })
	s.awaitQueue(3)
	s.expect(s.ask("POST /v1/infer", shapes), 503, "queue of demo is full")
	s.expect(s.ask("GET /healthz", body{}), 200, "ok")
	s.expect(s.ask("GET /metrics", body{}), 200, `ortrun_requests_in_progress{model="demo"} 3`)
	leave()
	s.awaitQueue(1)
	release()
	clients.Wait()
	if more := s.models[0].Predictor.Usage().Images - runs; more != 1 {
		t.Errorf("the model ran %d images, want 1", more)
	}
	s.await("both logged as gone", func() bool { return strings.Count(s.log.String(), "status=499") == 2 })
}

func TestASlowClientTimesOutAndHoldsNoWorker(t *testing.T) {
	s := start(t, func(o *Options) { o.Timeout = time.Second })
	conn := must(net.Dial("tcp", s.address))
	defer conn.Close()
	fmt.Fprint(conn, "POST /v1/infer HTTP/1.1\r\nHost: test\r\nContent-Length: 1000\r\n\r\nthe start")
	silent := must(net.Dial("tcp", s.address))
	defer silent.Close()
	response := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // conn is closed
	s.expect(answer{status: response.StatusCode, body: string(must(io.ReadAll(response.Body)))}, 408, "longer than 1s")
	if _, err := io.ReadAll(silent); err != nil {
		t.Error("a silent connection was not closed:", err)
	}
}

func TestStoppingAnswersWhatWasAccepted(t *testing.T) {
	s := start(t, nil)
	release := s.occupy()
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() { s.expect(s.ask("POST /v1/infer", raw(photo("shapes.jpg"))), 200, "circle") })
	}
	s.awaitQueue(8)
	s.stop()
	time.AfterFunc(50*time.Millisecond, release)
	if err := s.wait(); err != nil || strings.Count(s.log.String(), "status=200") != 8 {
		t.Errorf("Serve returned %v after\n%s", err, s.log.String())
	}
	clients.Wait()
}

func TestAPanicFailsOneRequest(t *testing.T) {
	s := start(t, nil)
	recorder := httptest.NewRecorder()
	s.handler(route{handle: func(*Server, *exchange) (reply, error) { panic("a slip") }})(recorder, s.request("GET /", body{}))
	s.expect(answer{status: recorder.Code, body: recorder.Body.String()}, 500, "a slip")
}

func TestLogAndMetrics(t *testing.T) {
	s := start(t, nil)
	s.ask("POST /v1/infer", raw(photo("shapes.jpg")))
	s.ask("GET /two%0Alines%1B", body{})
	lines := strings.Split(strings.TrimSpace(s.log.String()), "\n")
	if len(lines) != 2 || !strings.Contains(lines[0], "path=/v1/infer status=200") || !strings.Contains(lines[1], `path="/two\nlines\x1b" status=404`) {
		t.Errorf("the log is %q", lines)
	}
	page := s.ask("GET /metrics", body{})
	for _, line := range []string{
		`ortrun_requests_total{route="/v1/infer",model="demo",code="200"} 1`,
		`ortrun_requests_total{route="other",model="",code="404"} 1`,
		`ortrun_request_duration_seconds_bucket{route="/v1/infer",le="+Inf"} 1`,
		`ortrun_stage_duration_seconds_count{model="demo",stage="predict"} 1`,
	} {
		s.expect(page, 200, "\n"+line+"\n")
	}
}

func TestAnImagesWarningReachesTheClientAndTheLog(t *testing.T) {
	s := start(t, nil)
	var dark bytes.Buffer
	if err := png.Encode(&dark, image.NewGray16(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	for _, route := range []string{"/v1/infer", "/v1/vision/detection"} {
		s.expect(s.ask("POST "+route, form(one(dark.Bytes()))), 200, `,"warnings":["the image has more than 8 bits`)
	}
	if !strings.Contains(s.log.String(), `warning="the image has more than 8 bits`) {
		t.Error(s.log.String())
	}
}

// The log has a model's warning only once, and each client needs it for its own picture.
func TestAModelsWarningReachesEveryClientWhosePictureShowsIt(t *testing.T) {
	means := onnxtest.New().Input("images", onnx.Float32, 1, 3, 8, 8).Output("scores", onnx.Float32, 1, 3).
		Node("GlobalAveragePool", "images", "means").Node("Flatten", "means", "scores").
		Meta("task", "classify").Meta("names", "['red', 'green', 'blue']")
	s := start(t, nil, loadMock(t, "means", means, family.Overrides{}))
	var black bytes.Buffer
	if err := png.Encode(&black, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		s.expect(s.ask("POST /v1/infer?model=means", raw(black.Bytes())), 200, `"warnings":["every score is exactly zero`)
		if a := s.ask("POST /v1/infer?model=means", raw(photo("shapes.jpg"))); strings.Contains(a.body, "warnings") {
			t.Error(a.body)
		}
	}
}

// FuzzRequest calls the handler in memory.
func FuzzRequest(f *testing.F) {
	s := must(New(f.Context(), []Model{loadDemo(f, "demo", predict.Thresholds{})}, Options{MaxBody: 1 << 20, MaxPixels: 1 << 20, Timeout: time.Minute, Log: io.Discard}))
	var tiny bytes.Buffer
	if err := png.Encode(&tiny, image.NewGray(image.Rect(0, 0, 3, 1))); err != nil {
		f.Fatal(err)
	}
	seed := form(one(tiny.Bytes()), "iou", "0.5")
	f.Add("conf=0.2,circle=0.5&classes=0,square", seed.contentType, seed.data)
	f.Add("top=1&max_det=2&agnostic_nms=1", "", tiny.Bytes())
	f.Fuzz(func(t *testing.T, query, contentType string, data []byte) {
		r := httptest.NewRequest(http.MethodPost, "/v1/infer", bytes.NewReader(data))
		r.Host = "localhost"
		r.URL.RawQuery = query
		r.Header.Set("Content-Type", contentType)
		w := httptest.NewRecorder()
		s.ServeHTTP(w, r)
		if err := conforms("/v1/infer", r.Method, answer{w.Code, w.Header(), w.Body.String()}); err != nil || w.Code >= 500 {
			t.Errorf("%d %s: %v", w.Code, w.Body, err)
		}
	})
}
