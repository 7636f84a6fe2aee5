package serve

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestToken(t *testing.T) {
	s := start(t, func(o *Options) { o.Token = "secret" })
	shapes := photo("shapes.jpg")
	for header, status := range map[string]int{
		"Bearer secret": 200, "bearer secret": 200, "Bearer secre": 401, "Bearer ": 401, "secret": 401, "": 401,
	} {
		r := s.request("POST /v1/infer", raw(shapes))
		r.Header.Set("Authorization", header)
		s.expect(s.do(r), status, "")
	}
	for key, status := range map[string]int{"secret": 200, "Secret": 401, "": 401} {
		s.expect(s.ask("POST /v1/vision/detection", form(one(shapes), "api_key", key)), status, "")
		s.expect(s.ask("POST /v1/infer", form(one(shapes), "api_key", key)), status, "")
	}
	s.expect(s.ask("POST /v1/infer?model=other", form(one(shapes))), 401, "token") // and not the models' names
	if strings.Contains(s.log.String(), "secret") {
		t.Error("the token is in the log")
	}
}

func (b *budget) room() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free
}

// stall sends all but the last byte of a form of the greatest size, and waits until the server holds it.
func (s *testServer) stall(headers string) net.Conn {
	b := form(one(nil))
	b = form(one(make([]byte, int(s.opts.MaxBody)-len(b.data))))
	sent := b.data[:len(b.data)-1]
	left := s.bodies.room() - int64(len(sent))
	conn := must(net.Dial("tcp", s.address))
	s.t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "POST /v1/infer HTTP/1.1\r\nHost: test\r\nContent-Type: %s\r\nContent-Length: %d\r\n%s\r\n%s",
		b.contentType, len(b.data), headers, sent)
	s.await("the upload held", func() bool { return s.bodies.room() == left })
	return conn
}

func TestStalledUploadsWithNoTokenKeepNobodyOut(t *testing.T) {
	shapes := photo("shapes.jpg")
	for name, authorised := range map[string]func(*testServer) *http.Request{
		"header": func(s *testServer) *http.Request {
			r := s.request("POST /v1/infer", raw(shapes))
			r.Header.Set("Authorization", "Bearer secret")
			return r
		},
		"field after the file": func(s *testServer) *http.Request {
			return s.request("POST /v1/infer", form(one(shapes), "api_key", "secret"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, func(o *Options) { o.Token, o.MaxBody, o.Timeout = "secret", 1<<20, time.Hour })
			oldest := s.stall("")
			for range 7 {
				s.stall("")
			}
			s.expect(s.do(authorised(s)), 200, "circle")
			response := must(http.ReadResponse(bufio.NewReader(oldest), nil)) //nolint:bodyclose // the connection is closed
			if response.StatusCode != http.StatusServiceUnavailable {
				t.Errorf("the oldest upload got %s", response.Status)
			}
		})
	}
}

func TestUploadsWithTheTokenAreNeverEvicted(t *testing.T) {
	s := start(t, func(o *Options) { o.Token, o.MaxBody, o.Timeout = "secret", 1<<20, time.Hour })
	for range 8 {
		s.stall("Authorization: Bearer secret\r\n")
	}
	s.expect(s.ask("POST /v1/infer", form(one(photo("shapes.jpg")))), 503, "as many uploads")
	if room := s.bodies.room(); room != 8 {
		t.Errorf("%d bytes are free, want 8", room)
	}
}

func TestWithNoTokenOtherSitesPagesAreRefused(t *testing.T) {
	open := start(t, nil)
	closed := start(t, func(o *Options) { o.Token = "secret" })
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Sec-Fetch-Site", "cross-site", 403},
		{"Sec-Fetch-Site", "same-site", 403}, // another port of this machine
		{"Sec-Fetch-Site", "same-origin", 200},
		{"Origin", "https://site.example", 403},
		{"Origin", "null", 403},
		{"Origin", "http://" + open.address, 200},
	} {
		for _, route := range []string{"/v1/infer", "/v1/vision/detection", "/v1/vision/custom/list"} {
			for s, status := range map[*testServer]int{open: c.status, closed: 200} {
				r := s.request("POST "+route, form(one(photo("shapes.jpg")), "api_key", "secret"))
				r.Header.Set(c.header, c.value)
				s.expect(s.do(r), status, "")
			}
		}
	}
}

func TestWithNoTokenOnlyLocalNamesAreAnswered(t *testing.T) {
	open := start(t, func(o *Options) { o.Hosts = []string{"vision.example"} })
	closed := start(t, func(o *Options) { o.Token = "secret" })
	for host, status := range map[string]int{
		"localhost:8080": 200, "LOCALHOST.": 200, "[::1]:8080": 200, "192.0.2.7": 200, "ortrun:8080": 200,
		"nas.local": 200, "ortrun.default.svc.cluster.local": 200, "host.docker.internal:8080": 200,
		"Vision.example:8080": 200, "site.example:8080": 403, "site.example.": 403, "a.vision.example": 403,
		"localhost.site.example": 403, "127.0.0.1.site.example": 403, "site.milan": 403,
	} {
		ask := func(s *testServer, line string) answer {
			r := s.request(line, raw(photo("shapes.jpg")))
			r.Host = host
			r.Header.Set("Authorization", "Bearer secret")
			return s.do(r)
		}
		for _, line := range []string{"GET /v1/models", "GET /metrics", "POST /v1/infer"} {
			if got := ask(open, line); got.status != status || status == 403 && strings.Contains(got.body, "demo") {
				t.Errorf("%s as %s: got %d %.200s, want %d", line, host, got.status, got.body, status)
			}
		}
		open.expect(ask(open, "GET /healthz"), 200, "ok")
		closed.expect(ask(closed, "GET /v1/models"), 200, "demo")
	}
}
