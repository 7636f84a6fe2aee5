package hub

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/testenv"
	"ortrun/internal/model/checkpoint"
	"ortrun/models"
)

// smallCheckpoint returns the files of one of package checkpoint's fixtures.
func smallCheckpoint(t *testing.T, name string) map[string][]byte {
	dir := testenv.Root("internal", "model", "checkpoint", "testdata", "small", name)
	entries, err := os.ReadDir(dir)
	files := map[string][]byte{}
	for _, entry := range entries {
		if err == nil {
			files[entry.Name()], err = os.ReadFile(filepath.Join(dir, entry.Name()))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// repository is me/net on a Hugging Face on loopback. Its main branch is at the commit c0ffee.
type repository struct {
	revisions map[string]map[string][]byte
	api       map[string]string // further pages

	mutex sync.Mutex
	asked []string // each request's path, and its range if it has one
}

func newRepository(t *testing.T, files map[string][]byte) *repository {
	emptyCache(t)
	cleanEnvironment(t)
	r := &repository{revisions: map[string]map[string][]byte{"main": files, "c0ffee": files}}
	address, _ := serve(t, r.answer)
	t.Setenv("HF_ENDPOINT", address)
	return r
}

func (r *repository) answer(w http.ResponseWriter, req *http.Request) {
	path := req.URL.EscapedPath()
	r.mutex.Lock()
	r.asked = append(r.asked, strings.TrimSpace(path+" "+req.Header.Get("Range")))
	r.mutex.Unlock()
	if page, ok := r.api[strings.TrimPrefix(path, "/api/models/me/net")]; ok {
		fmt.Fprint(w, page)
		return
	}
	if revision, ok := strings.CutPrefix(path, "/api/models/me/net/revision/"); ok {
		var files []map[string]string
		for name := range r.revisions[revision] {
			files = append(files, map[string]string{"rfilename": name})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"sha": "c0ffee", "siblings": files})
		return
	}
	revision, name, _ := strings.Cut(strings.TrimPrefix(path, "/me/net/resolve/"), "/")
	content, ok := r.revisions[revision][name]
	if !ok {
		http.NotFound(w, req)
		return
	}
	if revision == "main" {
		revision = "c0ffee"
	}
	w.Header().Set("X-Repo-Commit", strings.ReplaceAll(revision, "%2F", "/"))
	if strings.HasSuffix(name, ".safetensors") {
		w.Header().Set("X-Linked-Etag", `"`+sum(content)+`"`)
	}
	http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(content))
}

// takeRequests returns the requests since its last call.
func (r *repository) takeRequests() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	asked := r.asked
	r.asked = nil
	return asked
}

func wantGraph(t *testing.T, model Model, err error) {
	t.Helper()
	if err == nil {
		_, err = model.Open(checkpoint.Options{})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestARepositoryIsFetchedOnce(t *testing.T) {
	for _, name := range []string{"vit", "vit-shards"} {
		r := newRepository(t, smallCheckpoint(t, name))
		model, err := new(Client).Resolve(t.Context(), "hf:me/net")
		wantGraph(t, model, err)
		if !exists(filepath.Join(filepath.Dir(model.Path), "preprocessor_config.json")) {
			t.Error("its processor was not fetched")
		}
		for _, request := range r.takeRequests()[2:] { // the list and the first file name the branch
			if !strings.Contains(request, "/c0ffee/") {
				t.Errorf("%s is not at the commit of the first file", request)
			}
		}
		again, err := new(Client).Resolve(t.Context(), "https://huggingface.co/me/net")
		if asked := r.takeRequests(); err != nil || again.Path != model.Path || len(asked) > 0 {
			t.Errorf("the second time gives %v, %v, after %q", again, err, asked)
		}
	}
}

func TestWeightsThatCannotRunAreNotFetched(t *testing.T) {
	files := smallCheckpoint(t, "vit")
	files["config.json"] = []byte(`{"model_type": "swin"}`)
	r := newRepository(t, files)
	_, err := new(Client).Resolve(t.Context(), "hf:me/net")
	wantError(t, err, `cannot run me/net: config.json has model_type = "swin"`, "optimum-cli export onnx --model me/net")
	if asked := strings.Join(r.takeRequests(), " "); strings.Contains(asked, "safetensors") {
		t.Errorf("it asked for %s", asked)
	}
}

func TestOnlyTheBotsConversionOfAPickleIsTaken(t *testing.T) {
	r := newRepository(t, map[string][]byte{"config.json": nil, "pytorch_model.bin": nil})
	pull := func(number int, author string) string {
		return fmt.Sprintf(`{"num": %d, "isPullRequest": true, "author": {"name": %q}}`, number, author)
	}
	r.api = map[string]string{
		"/discussions":           `{"discussions": [` + pull(3, "stranger") + "," + pull(2, conversionBot) + "," + pull(1, conversionBot) + "]}",
		"/commits/refs%2Fpr%2F3": `[{"id": "3"}, {"id": "c0ffee"}]`,
		"/commits/refs%2Fpr%2F2": `[{"id": "2"}, {"id": "an older commit"}]`,
	}
	for _, number := range []string{"1", "2", "3"} {
		r.revisions["refs%2Fpr%2F"+number] = smallCheckpoint(t, "vit")
	}
	_, err := new(Client).Resolve(t.Context(), "hf:me/net")
	wantError(t, err, "only in a pickle", "--model me/net")

	r.api["/commits/refs%2Fpr%2F1"] = `[{"id": "1"}, {"id": "c0ffee"}]`
	for _, offline := range []bool{false, true} {
		model, err := (&Client{Offline: offline}).Resolve(t.Context(), "hf:me/net")
		wantGraph(t, model, err)
		if !strings.Contains(model.Path, "refs%2Fpr%2F1") {
			t.Errorf("it took %s", model.Path)
		}
	}
}

// fillTheirCache lays out files as Hugging Face's client does on a system without symbolic links.
func fillTheirCache(t *testing.T, files map[string][]byte) (dir string) {
	dir = hubFile{owner: "me", repo: "net"}.theirDir()
	all := map[string][]byte{"refs/main": []byte("c0ffee")}
	for name, content := range files {
		all["snapshots/c0ffee/"+name], all["blobs/"+sum(content)] = content, content
	}
	for name, content := range all {
		if err := atomicfile.WriteBytes(filepath.Join(dir, name), content); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestHuggingFacesOwnCacheIsUsed(t *testing.T) {
	files := smallCheckpoint(t, "vit")
	r := newRepository(t, files)
	theirs := fillTheirCache(t, files)
	model, err := new(Client).Resolve(t.Context(), "hf:me/net")
	wantGraph(t, model, err)
	if asked := r.takeRequests(); !strings.HasPrefix(model.Path, theirs) || len(asked) > 0 {
		t.Errorf("got %s after %q, want the file in %s", model.Path, asked, theirs)
	}

	// Without its processor the model is fetched, but its weights are only linked.
	if err := os.Remove(filepath.Join(theirs, "snapshots", "c0ffee", "preprocessor_config.json")); err != nil {
		t.Fatal(err)
	}
	model, err = new(Client).Resolve(t.Context(), "hf:me/net")
	wantGraph(t, model, err)
	wantSameFile(t, model.Path, filepath.Join(theirs, "blobs", sum(files["model.safetensors"])))
}

func wantSameFile(t *testing.T, a, b string) {
	t.Helper()
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	if a == b || !os.SameFile(first, second) {
		t.Errorf("%s is not a link to %s", a, b)
	}
}

// replaceEntry points a name of the catalogue at other content.
func replaceEntry(t *testing.T, name, url string, content []byte) {
	was := models.Catalogue
	t.Cleanup(func() { models.Catalogue = was })
	models.Catalogue = slices.Clone(was)
	i := slices.IndexFunc(was, func(entry models.Entry) bool { return entry.Name == name })
	models.Catalogue[i].URL, models.Catalogue[i].SHA256 = url, sum(content)
}

const pinnedAddress = "https://huggingface.co/me/net/resolve/c0ffee/model.safetensors"

func TestTheCatalogueTakesOnlyItsOwnBytes(t *testing.T) {
	files := smallCheckpoint(t, "vit")
	newRepository(t, files)
	replaceEntry(t, "vit_base", pinnedAddress, files["model.safetensors"])
	other := maps.Clone(files)
	other["model.safetensors"] = bytes.Clone(files["model.safetensors"])
	other["model.safetensors"][len(files["model.safetensors"])-2]++
	fillTheirCache(t, other)

	named, err := new(Client).Resolve(t.Context(), "vit_base")
	wantFile(t, named, err, files["model.safetensors"])
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	byBranch, err := new(Client).Resolve(t.Context(), "hf:me/net")
	wantGraph(t, byBranch, err)
	wantSameFile(t, byBranch.Path, named.Path)
}

func TestADownloadContinuesInALaterRun(t *testing.T) {
	files := smallCheckpoint(t, "vit")
	weights := files["model.safetensors"]
	for name, c := range map[string]struct {
		kept []byte
		want []string
	}{
		"a good start":    {weights[:1000], []string{"", "bytes=1000-"}},
		"a damaged start": {make([]byte, 1000), []string{"", "bytes=1000-", ""}},
		"all of it":       {weights, []string{"", fmt.Sprintf("bytes=%d-", len(weights))}},
	} {
		r := newRepository(t, files)
		partial, err := partialPath(sum(weights))
		if err == nil {
			err = os.WriteFile(partial, c.kept, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
		model, err := new(Client).Resolve(t.Context(), "hf:me/net")
		wantFile(t, model, err, weights)
		var ranges []string
		for _, request := range r.takeRequests() {
			if _, rest, ok := strings.Cut(request, "model.safetensors"); ok {
				ranges = append(ranges, strings.TrimSpace(rest))
			}
		}
		if !slices.Equal(ranges, c.want) || exists(partial) {
			t.Errorf("%s: it asked for %q, want %q and no partial file", name, ranges, c.want)
		}
	}
}

func TestADownloadThatKeepsBreakingStillEnds(t *testing.T) {
	emptyCache(t)
	content := bytes.Repeat([]byte("0123456789"), 10)
	address, requests := serve(t, func(w http.ResponseWriter, r *http.Request) {
		start := 0
		_, _ = fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &start)
		w.Header().Set("Content-Length", fmt.Sprint(len(content)-start))
		if start > 0 {
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-99/100", start))
			w.WriteHeader(http.StatusPartialContent)
		}
		_, _ = w.Write(content[start : start+10])
	})
	model, err := new(Client).fromCatalogue(t.Context(), models.Entry{Name: "m", URL: address, SHA256: sum(content)})
	wantFile(t, model, err, content)
	if requests.Load() != 10 {
		t.Errorf("%d requests, want 10", requests.Load())
	}
}

// closedPort returns an address on loopback at which nothing listens any more.
func closedPort(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return "http://" + listener.Addr().String()
}

func TestTheDefaultIsSwappedOnlyIfItsHostIsOutOfReach(t *testing.T) {
	defer func(was time.Duration) { hastyTimeout = was }(hastyTimeout)
	hastyTimeout = 500 * time.Millisecond
	files := smallCheckpoint(t, "detr")
	answering := func(handler http.HandlerFunc) string {
		address, _ := serve(t, handler)
		return address
	}
	for name, c := range map[string]struct{ ref, host, want string }{
		"it answers":         {"", answering(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "usual") }), "usual"},
		"it refuses":         {"", closedPort(t), "fallback"},
		"it never answers":   {"", answering(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), "fallback"},
		"it lacks the file":  {"", answering(http.NotFound), "404"},
		"it has other bytes": {"", answering(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "other") }), "SHA-256"},
		"it was named":       {models.Default, closedPort(t), "cannot download " + models.Default},
	} {
		t.Run(name, func(t *testing.T) {
			newRepository(t, files)
			replaceEntry(t, models.Default, c.host, []byte("usual"))
			replaceEntry(t, models.Fallback, pinnedAddress, files["model.safetensors"])
			var notes []string
			client := Client{Notef: func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }}
			model, err := client.Resolve(t.Context(), c.ref)
			switch c.want {
			case "usual":
				wantFile(t, model, err, []byte("usual"))
			case "fallback":
				wantFile(t, model, err, files["model.safetensors"])
				if len(notes) != 2 || !strings.HasPrefix(notes[0], "github.com cannot be reached, so the model is "+models.Fallback) {
					t.Errorf("it said %q", notes)
				}
			default:
				wantError(t, err, c.want)
			}
		})
	}
}

func TestTheCatalogueIsPinned(t *testing.T) {
	names := map[string]bool{}
	for _, entry := range models.Catalogue {
		if names[entry.Name] || entry.Task == "" || entry.Licence == "" || entry.Size == 0 {
			t.Errorf("%+v comes twice, or lacks a field", entry)
		}
		names[entry.Name] = true
		for _, part := range entry.Parts() {
			file, onHub := hubFileOf(part)
			if len(part.SHA256) != 64 || onHub && len(file.revision) != 40 || !part.BuiltIn() && !isModelFile(part.URL) {
				t.Errorf("%s is not pinned to one file", part.Name)
			}
		}
	}
	if !names[models.Default] || !names[models.Fallback] || !names[models.Search] {
		t.Error("a default is not in the catalogue")
	}
}
