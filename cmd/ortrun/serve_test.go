//go:build unix

package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/testenv"
)

// startServer runs the real program on a free port of loopback, and returns its
// URL. At the test's end, SIGTERM must stop it with exit 0.
func startServer(t *testing.T, args ...string) string {
	cmd := ortrunCommand(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var logged sync.WaitGroup
	t.Cleanup(func() {
		logged.Wait()
		_ = cmd.Wait() // it reports the cancellation
		if code := cmd.ProcessState.ExitCode(); code != 0 {
			t.Errorf("the server exited %d", code)
		}
	})
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if _, address, found := strings.Cut(lines.Text(), "listening on "); found {
			logged.Go(func() { _, _ = io.Copy(io.Discard, stderr) })
			return address
		}
		t.Log(lines.Text())
	}
	t.Fatal("the server did not start")
	return ""
}

// fetch posts a file, or makes a GET if there is none.
func fetch(t *testing.T, address, file string) string {
	method, data := http.MethodGet, []byte(nil)
	if file != "" {
		method = http.MethodPost
		data, _ = os.ReadFile(file) // the server would refuse an empty body
	}
	request, _ := http.NewRequestWithContext(t.Context(), method, address, bytes.NewReader(data))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a cut one would differ
	return string(body)
}

func TestTwelveClientsGetWhatInferGives(t *testing.T) {
	photos, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data", "coco", "images"), "*.jpg"))
	if err != nil || len(photos) < 12 {
		t.Fatal(photos, err)
	}
	photos = photos[:12]
	for name, flags := range map[string][]string{
		"detector": {"-m", testenv.Shared(t, "data", "models", "yolo11n_dynamic.onnx"), "--conf", "0.2,person=0.4"},
		"then": {
			"-m", testenv.Shared(t, "data", "zoo", "yunet_2023mar.onnx"), "--conf", "0.5",
			"--then", testenv.Shared(t, "data", "zoo", "mobilefacenet.onnx"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := strings.SplitAfter(string(pipeThrough(t, nil, append(append([]string{"infer"}, flags...), photos...)...)), "\n")
			if !strings.Contains(strings.Join(want, ""), `"box"`) {
				t.Fatal("infer found nothing")
			}
			server := startServer(t, flags...)
			var clients sync.WaitGroup
			for i, photo := range photos {
				clients.Go(func() {
					if got := fetch(t, server+"/v1/infer?source="+url.QueryEscape(photo), photo); got != want[i] {
						t.Errorf("got %.300s, want %.300s", got, want[i])
					}
				})
			}
			clients.Wait()
		})
	}
}

func TestServedModelsAreDescribedAsByInspect(t *testing.T) {
	model := testenv.Root("models", "demo", "demo.onnx")
	var want map[string]any
	var got struct {
		Models []map[string]any `json:"models"`
	}
	if err := jsonread.Unmarshal(pipeThrough(t, nil, "inspect", "--json", model), &want); err != nil {
		t.Fatal(err)
	}
	want["name"], want["pictures"] = "shapes", []any{"annotated", "blurred"}
	if err := jsonread.Unmarshal([]byte(fetch(t, startServer(t, "-m", "shapes="+model)+"/v1/models", "")), &got); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]map[string]any{want}, got.Models); diff != "" {
		t.Error(diff)
	}
}
