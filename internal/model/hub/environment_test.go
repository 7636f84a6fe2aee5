package hub

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"ortrun/internal/base/atomicfile"
	"ortrun/models"
)

// cleanEnvironment hides the Hugging Face settings of whoever runs the tests, and
// returns a new, empty home folder.
func cleanEnvironment(t *testing.T) (home string) {
	for _, name := range []string{
		"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HOME", "XDG_CACHE_HOME",
		"HF_HUB_DISABLE_IMPLICIT_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE",
	} {
		t.Setenv(name, "")
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	return home
}

// Each step adds a place for the token that wins over all the earlier ones.
func TestWhereTheTokenComesFrom(t *testing.T) {
	home := cleanEnvironment(t)
	for _, step := range []struct{ variable, value, file, want string }{
		{},
		{file: ".cache/huggingface/token", want: "login"},
		{"XDG_CACHE_HOME", filepath.Join(home, "xdg"), "xdg/huggingface/token", "xdg"},
		{"HF_HOME", "~/hf", "hf/token", "home"},
		{"HF_TOKEN_PATH", "$HOME/mine", "mine", "path"},
		{"HUGGING_FACE_HUB_TOKEN", "old", "", "old"},
		{"HF_TOKEN", " new\r\n", "", "new"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "0", "", "new"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "Yes", "", ""},
	} {
		if step.variable != "" {
			t.Setenv(step.variable, step.value)
		}
		if step.file != "" { // as Notepad saves it
			if err := atomicfile.WriteBytes(filepath.Join(home, step.file), []byte("\ufeff"+step.want+"\r\n")); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := findToken(); got != step.want || err != nil {
			t.Errorf("after %+v: got %q, %v", step, got, err)
		}
	}
}

func TestTheTokenOfALoginIsSent(t *testing.T) {
	emptyCache(t)
	client, _ := fakeHub(t, map[string]string{"a.onnx": "weights"})
	t.Setenv("HF_TOKEN", "")
	path := tokenPath()
	if err := os.MkdirAll(path, 0o777); err != nil { // a folder cannot be read as a file
		t.Fatal(err)
	}
	_, err := client.Resolve(t.Context(), "hf:me/net/a.onnx")
	wantError(t, err, "401", "cannot read your Hugging Face token")

	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if err := atomicfile.WriteBytes(path, []byte("secret")); err != nil {
		t.Fatal(err)
	}
	model, err := client.Resolve(t.Context(), "hf:me/net/a.onnx")
	wantFile(t, model, err, []byte("weights"))
}

func TestHubOfflineUsesOnlyTheCache(t *testing.T) {
	emptyCache(t)
	client, requests := fakeHub(t, map[string]string{"a.onnx": "weights"})
	for _, value := range []string{"1", "on", "Yes", "TRUE"} {
		t.Setenv("HF_HUB_OFFLINE", value)
		_, err := client.Resolve(t.Context(), "hf:me/net/a.onnx")
		wantError(t, err, "not in the cache", "without HF_HUB_OFFLINE")
	}
	if requests.Load() != 0 {
		t.Errorf("it made %d requests", requests.Load())
	}
	for _, value := range []string{"0", "1"} { // the second finds what the first downloaded
		t.Setenv("HF_HUB_OFFLINE", value)
		model, err := client.Resolve(t.Context(), "hf:me/net/a.onnx")
		wantFile(t, model, err, []byte("weights"))
	}
}

func TestItWaitsAsLongAsTheServerAsks(t *testing.T) {
	defer func(was func(time.Duration) <-chan time.Time) { after = was }(after)
	var waits []time.Duration
	after = func(wait time.Duration) <-chan time.Time {
		waits = append(waits, wait)
		return time.After(0)
	}
	for _, c := range []struct {
		headers  string
		refusals int32
		waits    []time.Duration
		failure  string
	}{
		{`RateLimit: "resolvers";r=0;t=55|Retry-After: 7`, 1, []time.Duration{56 * time.Second}, ""},
		{`RateLimit: "resolvers";r=9;t=55|Retry-After: 7`, 1, []time.Duration{8 * time.Second}, ""},
		{"Retry-After: Sun, 06 Nov 1994 08:49:37 GMT", 1, []time.Duration{time.Second}, ""},
		{"Retry-After: soon", 2, []time.Duration{firstPause, 2 * firstPause}, ""},
		{"Retry-After: 1", 5, slices.Repeat([]time.Duration{2 * time.Second}, 5), ""},
		{"Retry-After: 1", 6, slices.Repeat([]time.Duration{2 * time.Second}, 5), "429 Too Many Requests"},
		{"Retry-After: 86399", 1, nil, "asks for a wait of 24h"},
	} {
		emptyCache(t)
		waits = nil
		var turn atomic.Int32
		address, _ := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if turn.Add(1) > c.refusals {
				fmt.Fprint(w, "weights")
				return
			}
			for header := range strings.SplitSeq(c.headers, "|") {
				name, value, _ := strings.Cut(header, ": ")
				w.Header().Set(name, value)
			}
			w.WriteHeader(http.StatusTooManyRequests)
		})
		model, err := new(Client).fromCatalogue(t.Context(), models.Entry{Name: "m", URL: address, SHA256: sum("weights")})
		if !slices.Equal(waits, c.waits) {
			t.Errorf("%s: it waited %v, want %v", c.headers, waits, c.waits)
		}
		if c.failure == "" {
			wantFile(t, model, err, []byte("weights"))
		} else {
			wantError(t, err, c.failure)
		}
	}
}
