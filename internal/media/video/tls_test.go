package video

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
)

// selfSigned starts a server that nobody trusts, and counts the requests that reach it.
func selfSigned(t *testing.T, handler http.Handler) (*httptest.Server, *atomic.Int32) {
	requests := new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = stdlog.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, requests
}

func withPassword(address string) string { return strings.Replace(address, "://", "://me:se'cret@", 1) }

func wantUntrusted(t *testing.T, got reading) {
	t.Helper()
	if !errors.Is(got.err, errUntrusted) || !strings.Contains(hint.Of(got.err), "--insecure") || strings.Contains(got.err.Error(), "cret") {
		t.Errorf("error %v after %d frames", got.err, len(got.frames))
	}
}

func TestCertificatesAreChecked(t *testing.T) {
	files := http.FileServer(http.Dir(filepath.Dir(generate(t, clip+"-g 10 -hls_time 1 -hls_list_size 0", "a.m3u8"))))
	server, requests := selfSigned(t, files)
	plain := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, server.URL+"/a0.ts", http.StatusFound)
			return
		}
		fmt.Fprintf(w, "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n%s/a0.ts\n#EXT-X-ENDLIST\n", server.URL)
	})
	for address, frames := range map[string]int{
		server.URL + "/a0.ts": 10, server.URL + "/a.m3u8": 30, withPassword(server.URL) + "/a.m3u8": 30,
		plain + "/moved": 10, plain + "/a.m3u8": 10,
	} {
		t.Run(address, func(t *testing.T) {
			requests.Store(0)
			wantUntrusted(t, readAll(Options{}.OpenStream(t.Context(), address)))
			if requests.Load() > 0 {
				t.Error("the server was sent a request")
			}
			readAll(Options{Insecure: true}.OpenStream(t.Context(), address)).want(t, frames)
		})
	}
}

func TestACameraIsToldNothingUntilItsCertificatePasses(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	server, _ := selfSigned(t, http.NotFoundHandler()) // for its certificate
	for _, scheme := range []string{"rtsps", "rtmps"} {
		listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: server.TLS.Certificates})
		check(t, err)
		t.Cleanup(func() { listener.Close() })
		var told atomic.Bool
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				if _, err := bufio.NewReader(conn).ReadByte(); err == nil {
					told.Store(true)
				}
				conn.Close()
			}
		}()
		address := withPassword(scheme + "://" + listener.Addr().String() + "/live/a")
		wantUntrusted(t, readAll(Options{}.OpenStream(t.Context(), address)))
		if told.Load() {
			t.Errorf("%s: the camera was sent something", scheme)
		}
		got := readAll(Options{Insecure: true}.OpenStream(t.Context(), address))
		if !told.Load() || got.err == nil || strings.Contains(got.err.Error(), "cret") {
			t.Errorf("%s with Insecure: error %v, and the camera was reached: %t", scheme, got.err, told.Load())
		}
	}
}

func TestThePasswordIsNotAmongFFmpegsArguments(t *testing.T) {
	files := http.FileServer(http.Dir(filepath.Dir(generate(t, clip, "a.mp4"))))
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "se'cret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="r"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		files.ServeHTTP(w, r)
	})
	r, err := Options{}.OpenStream(t.Context(), withPassword(address)+"/a.mp4")
	check(t, err)
	if args := r.process.cmd.String(); r.process.program.ScriptsHaveOptions() && strings.Contains(args, "cret") {
		t.Errorf("ffmpeg is run as %s", args)
	}
	readAll(r, nil).want(t, 30)
}
