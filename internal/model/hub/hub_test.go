package hub

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/models"
)

func TestMain(m *testing.M) {
	after = func(time.Duration) <-chan time.Time { return time.After(time.Millisecond) }
	m.Run()
}

func sum[T string | []byte](content T) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

// emptyCache returns a function that lists the new cache's models, less the locks.
func emptyCache(t *testing.T) func() []string {
	cache := t.TempDir()
	t.Setenv("ORTRUN_CACHE", cache)
	return func() (names []string) {
		_ = fs.WalkDir(os.DirFS(cache), "models", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && filepath.Ext(path) != ".lock" {
				names = append(names, path)
			}
			return nil
		})
		return names
	}
}

// serve returns a loopback server's address and its count of requests.
func serve(t *testing.T, handler http.HandlerFunc) (string, *atomic.Int32) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, &requests
}

func wantFile(t *testing.T, model Model, err error, want []byte) {
	t.Helper()
	if got, _ := os.ReadFile(model.Path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes in %q, %v; want the %d that were served", len(got), model.Path, err, len(want))
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if all := fmt.Sprint(err, "\nhint: ", hint.Of(err)); !strings.Contains(all, part) {
			t.Errorf("got %q, want %q in it", all, part)
		}
	}
}

func TestDefaultIsFetchedOnce(t *testing.T) {
	content, err := os.ReadFile(testenv.Shared(t, "data", "models", "yolox_nano.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	files := emptyCache(t)
	address, requests := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) })
	entry, _ := models.Find(models.Default)
	entry.URL = address
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			model, err := new(Client).fromCatalogue(t.Context(), entry)
			wantFile(t, model, err, content)
		})
	}
	wg.Wait()
	model, err := (&Client{Offline: true}).Resolve(t.Context(), "")
	wantFile(t, model, err, content)
	if want := []string{"models/c789161ed43c/yolox_nano.onnx"}; requests.Load() != 1 || !slices.Equal(files(), want) {
		t.Errorf("%d requests made %q, want one to make %q", requests.Load(), files(), want)
	}
}

func TestRetries(t *testing.T) {
	defer func(was time.Duration) { stallTimeout = was }(stallTimeout)
	stallTimeout = time.Second
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	send := func(body string, stall bool) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "7")
			fmt.Fprint(w, body)
			if stall {
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}
		}
	}
	for name, c := range map[string]struct {
		answers []http.HandlerFunc
		failure string
	}{
		"recovers":    {[]http.HandlerFunc{status(503), send("wei", false), send("wei", true), send("weights", false)}, ""},
		"gives up":    {[]http.HandlerFunc{status(429), status(500), status(502), status(503)}, "503 Service Unavailable"},
		"forbidden":   {[]http.HandlerFunc{status(403)}, "403 Forbidden"},
		"other bytes": {[]http.HandlerFunc{send("<html/>", false)}, "expected " + sum("weights")},
	} {
		t.Run(name, func(t *testing.T) {
			files := emptyCache(t)
			var turn atomic.Int32
			address, requests := serve(t, func(w http.ResponseWriter, r *http.Request) { c.answers[turn.Add(1)-1](w, r) })
			model, err := new(Client).fromCatalogue(t.Context(), models.Entry{Name: "m", URL: address, SHA256: sum("weights")})
			if int(requests.Load()) != len(c.answers) {
				t.Errorf("%d requests, want %d", requests.Load(), len(c.answers))
			}
			if c.failure == "" {
				wantFile(t, model, err, []byte("weights"))
				return
			}
			wantError(t, err, c.failure, "-m demo")
			if len(files()) != 0 {
				t.Errorf("it left %q", files())
			}
		})
	}
}

func TestDemoNeedsNoCache(t *testing.T) {
	if entry, _ := models.Find("demo"); sum(models.Demo) != entry.SHA256 {
		t.Errorf("the demo has SHA-256 %s, and the catalogue says %s", sum(models.Demo), entry.SHA256)
	}
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	t.Setenv("ORTRUN_CACHE", filepath.Join(testenv.Root("go.mod"), "cache")) // not even root can make it
	client := Client{Offline: true}
	model, err := client.Resolve(t.Context(), "demo")
	wantFile(t, model, err, models.Demo)

	if uid := os.Getuid(); uid >= 0 {
		if err := os.Chmod(filepath.Join(temp, fmt.Sprint("ortrun-", uid)), 0o777); err != nil {
			t.Fatal(err)
		}
		_, err = client.Resolve(t.Context(), "demo")
		wantError(t, err, "open to other users", "ORTRUN_CACHE")
	}
}

// fakeHub serves files as Hugging Face does: it names the commit and the sum,
// and redirects to a store on another port. A model's content names its weights.
func fakeHub(t *testing.T, files map[string]string) (*Client, *atomic.Int32) {
	store, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token reached the store")
		}
		w.Header().Set("Etag", `"`+sum("the store's own kind of hash")+`"`)
		fmt.Fprint(w, strings.TrimSuffix(files[r.URL.Query().Get("file")], " (damaged)"))
	})
	address, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		revision, name, _ := strings.Cut(strings.TrimPrefix(r.URL.EscapedPath(), "/me/net/resolve/"), "/")
		if !strings.HasSuffix(name, ".onnx") && revision != "c0ffee" {
			t.Errorf("%s was asked for at %s, not at the model's commit", name, revision)
		}
		if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
		} else if content, ok := files[name]; !ok || !slices.Contains([]string{"main", "c0ffee", "refs%2Fpr%2F1"}, revision) {
			w.WriteHeader(http.StatusNotFound)
		} else {
			w.Header().Set("X-Repo-Commit", "c0ffee")
			w.Header().Set("X-Linked-Etag", `"`+sum(content)+`"`)
			http.Redirect(w, r, store+"?file="+strings.ReplaceAll(name, "%", "%25"), http.StatusFound)
		}
	})
	was := otherWeights
	t.Cleanup(func() { otherWeights = was })
	otherWeights = func(path string) ([]string, error) {
		content, err := os.ReadFile(path)
		if weights, ok := strings.CutPrefix(string(content), "see "); ok {
			return []string{filepath.Join(filepath.Dir(path), weights)}, err
		}
		return nil, err
	}
	cleanEnvironment(t)
	t.Setenv("HF_ENDPOINT", address+"/")
	t.Setenv("HF_TOKEN", "secret\n")
	return new(Client), requests
}

func TestHuggingFace(t *testing.T) {
	files := emptyCache(t)
	served := map[string]string{
		"onnx/a%20%231.onnx": "see w/a.data", "onnx/w/a.data": "weights",
		"config.json": "root's", "onnx/config.json": "nearest", "preprocessor_config.json": "{}",
	}
	client, requests := fakeHub(t, served)
	const ref, dir = "hf:me/net@refs%2Fpr%2F1/onnx/a #1.onnx", "models/hf/me/net/refs%2Fpr%2F1/onnx/a #1.onnx.d/"
	model, err := client.Resolve(t.Context(), ref)
	wantFile(t, model, err, []byte("see w/a.data"))
	config := Model{Path: filepath.Join(filepath.Dir(model.Path), "config.json")}
	wantFile(t, config, nil, []byte("nearest"))
	if want := []string{dir + "a #1.onnx", dir + "config.json", dir + "preprocessor_config.json", dir + "w/a.data"}; !slices.Equal(files(), want) {
		t.Errorf("the cache holds %q, want %q", files(), want)
	}

	requests.Store(0)
	served["onnx/a%20%231.onnx"] = "new"
	for _, client.Offline = range []bool{true, false} {
		model, err = client.Resolve(t.Context(), ref)
		wantFile(t, model, err, []byte("see w/a.data"))
	}
	if requests.Load() != 0 {
		t.Error("a cached model caused a request")
	}

	client.Force = true
	t.Setenv("HF_TOKEN", "")
	_, err = client.Resolve(t.Context(), ref)
	wantError(t, err, "401", "HF_TOKEN")
	wantFile(t, model, nil, []byte("see w/a.data"))
	t.Setenv("HF_TOKEN", "secret")
	model, err = client.Resolve(t.Context(), ref)
	wantFile(t, model, err, []byte("new"))
}

func TestHuggingFaceFailuresLeaveNothing(t *testing.T) {
	files := emptyCache(t)
	client, _ := fakeHub(t, map[string]string{"damaged.onnx": "x (damaged)", "light.onnx": "see gone.data", "outside.onnx": "see ../x"})
	for name, want := range map[string]string{
		"absent.onnx":  "404 Not Found",
		"damaged.onnx": "has SHA-256 " + sum("x"),
		"light.onnx":   "its weights, gone.data: the server answered 404",
		"outside.onnx": "not within the model's folder",
	} {
		_, err := client.Resolve(t.Context(), "hf:me/net/"+name)
		wantError(t, err, want)
	}
	if len(files()) != 0 {
		t.Errorf("it left %q", files())
	}
}

func FuzzReferenceStaysInTheCache(f *testing.F) {
	for _, ref := range []string{
		"hf:", "hf:a", "hf:a/b@/c.onnx", "hf:../b/c.onnx", "hf:a/b@%2E%2E/c.onnx", "hf:a/b/../c.onnx", "hf:a/b//c.onnx", `hf:a/b/..\c.onnx`,
		"https://huggingface.co/a", "https://huggingface.co/datasets/a/b", "https://huggingface.co/a/b/blob/main/%2E%2E/c.onnx",
	} {
		if _, err := parseReference(ref); !errors.Is(err, ErrReference) {
			f.Errorf("%s gave %v", ref, err)
		}
		f.Add(ref)
	}
	f.Add("hf:a/b@v1/c/d.onnx")
	f.Fuzz(func(t *testing.T, ref string) {
		if file, err := parseReference(ref); err == nil {
			if parts := strings.Split(filepath.ToSlash(file.choicePath("cache")), "/"); len(parts) < 7 || parts[2] != "hf" {
				t.Errorf("%q is kept in %s", ref, file.choicePath("cache"))
			}
		}
	})
}
