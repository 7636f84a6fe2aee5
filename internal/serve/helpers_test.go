package serve

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/predict"
	"ortrun/internal/session/ortlib"
	"ortrun/internal/session/ortlib/ortlibtest"
)

// testServer serves the demo model on a free port of loopback.
type testServer struct {
	*Server
	t       *testing.T
	address string
	log     syncBuffer
	stop    context.CancelFunc
	wait    func() error // for Serve's result
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadDemo(t testing.TB, name string, thresholds predict.Thresholds) Model {
	t.Helper()
	return load(t, name, predict.Options{Model: "demo", Thresholds: thresholds})
}

// loadMock loads a model that the test has built.
func loadMock(t testing.TB, name string, b *onnxtest.Builder, overrides family.Overrides) Model {
	t.Helper()
	file := filepath.Join(t.TempDir(), name+".onnx")
	if err := b.WriteFile(file); err != nil {
		t.Fatal(err)
	}
	return load(t, name, predict.Options{Model: file, Overrides: overrides})
}

func load(t testing.TB, name string, opts predict.Options) Model {
	t.Helper()
	opts.Workers = 2
	opts.Library = ortlib.Options{Path: ortlibtest.Library(t)}
	p := must(predict.Load(t.Context(), opts))
	t.Cleanup(func() { p.Close() })
	return Model{Name: name, Predictor: p}
}

func start(t *testing.T, adjust func(*Options), more ...Model) *testServer {
	t.Helper()
	s := &testServer{t: t}
	opts := Defaults()
	opts.Log = &s.log
	if adjust != nil {
		adjust(&opts)
	}
	demo := loadDemo(t, "demo", predict.Thresholds{})
	strict := loadDemo(t, "strict", predict.Thresholds{Conf: new(1.0)})
	s.Server = must(New(t.Context(), append([]Model{demo, strict}, more...), opts))
	room := 8 * opts.MaxBody
	s.bodies.free = room
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	s.address = listener.Addr().String()
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- s.Serve(ctx, listener) }()
	s.stop = stop
	s.wait = sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() {
		client.CloseIdleConnections()
		stop()
		if err := s.wait(); err != nil {
			t.Error(err)
		}
		if s.bodies.free != room || len(s.bodies.anonymous) != 0 || len(s.models[0].places) != 0 {
			t.Error("a request kept its bytes or its place")
		}
	})
	return s
}

// occupy takes the first model's workers, as a slow model would, until release is called.
func (s *testServer) occupy() (release func()) {
	var taken []*imageio.Decoder
	for range cap(s.models[0].decoders) {
		taken = append(taken, <-s.models[0].decoders)
	}
	return func() {
		for _, decoder := range taken {
			s.models[0].decoders <- decoder
		}
	}
}

func (s *testServer) awaitQueue(n int) {
	s.t.Helper()
	s.await(fmt.Sprint(n, " requests in the queue"), func() bool { return len(s.models[0].places) == n })
}

func (s *testServer) await(what string, happened func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("never saw", what)
		}
	}
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// A body has its content type.
type body struct {
	contentType string
	data        []byte
}

// raw is what curl --data-binary sends.
func raw(data []byte) body { return body{"application/x-www-form-urlencoded", data} }

// form puts the files before the fields, which are names and values in turn.
func form(files [][]byte, fields ...string) body {
	var data bytes.Buffer
	w := multipart.NewWriter(&data)
	for _, file := range files {
		must(must(w.CreateFormFile("image", "photo.jpg")).Write(file))
	}
	for i := 0; i < len(fields); i += 2 {
		must(io.WriteString(must(w.CreateFormField(fields[i])), fields[i+1]))
	}
	w.Close()
	return body{w.FormDataContentType(), data.Bytes()}
}

func one(file []byte) [][]byte { return [][]byte{file} }

func photo(name string) []byte { return must(os.ReadFile(testenv.Root("testdata", "photos", name))) }

type answer struct {
	status int
	header http.Header
	body   string
}

// request makes "METHOD /path?query".
func (s *testServer) request(line string, b body) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	r := must(http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+target, bytes.NewReader(b.data)))
	r.Header.Set("Content-Type", b.contentType)
	return r
}

// do also holds the answer against the OpenAPI file, as it does for every test.
func (s *testServer) do(r *http.Request) answer {
	s.t.Helper()
	response, err := client.Do(r)
	if err != nil {
		s.t.Error(err)
		return answer{}
	}
	defer response.Body.Close()
	a := answer{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body)))}
	_, pattern := s.mux.Handler(r)
	if err := conforms(pattern, r.Method, a); err != nil {
		s.t.Errorf("%s %s: %v", r.Method, r.URL.Path, err)
	}
	return a
}

func (s *testServer) ask(line string, b body) answer {
	s.t.Helper()
	return s.do(s.request(line, b))
}

func (s *testServer) expect(a answer, status int, text string) {
	s.t.Helper()
	if a.status != status || !strings.Contains(a.body, text) {
		s.t.Errorf("got %d %.300s, want %d with %s", a.status, a.body, status, text)
	}
}
