//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/media/libtiff"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/session/ortlib/ortlibtest"
)

func TestInputsAndOutputs(t *testing.T) {
	runScripts(t, "io", func(env *testscript.Env) error {
		embed := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Output("out", onnx.Float32, 1, 48).
			Node("AveragePool", "images", "means", "kernel_shape", []int{8, 8}, "strides", []int{8, 8}).Node("Flatten", "means", "out").
			Meta("ortrun_spec", `{"pixels": "unit"}`)
		crowd := slices.Repeat([]float32{4, 12, 28, 20, 0.9, 0}, 400)
		detect := onnxtest.New().Input("images", onnx.Float32, 1, 3, 32, 32).Const("rows", crowd, 1, 400, 6).
			Node("Identity", "rows", "out").Output("out", onnx.Float32, 1, 400, 6).Meta("end2end", "True").Meta("names", "{0: 'face'}")
		return errors.Join(embed.WriteFile(filepath.Join(env.WorkDir, "embed.onnx")), detect.WriteFile(filepath.Join(env.WorkDir, "crowd.onnx")))
	})
}

func TestMultispectralModel(t *testing.T) {
	if libtiff.Library() == "" {
		testenv.Lacks(t, "libtiff")
	}
	runScripts(t, "bands", func(env *testscript.Env) error {
		return onnxtest.New().Input("images", onnx.Float32, 1, 10, 32, 32).Output("out", onnx.Float32, 1, 10).
			Node("GlobalAveragePool", "images", "means").Node("Flatten", "means", "logits").Node("Softmax", "logits", "out").
			Meta("task", "classify").Meta("ortrun_spec", `{"pixels": "unit"}`).WriteFile(filepath.Join(env.WorkDir, "bands.onnx"))
	})
}

// listJob is an infer of the list on its stdin, which stays open until the test closes it.
type listJob struct {
	*exec.Cmd
	t      *testing.T
	list   io.WriteCloser
	stderr bytes.Buffer
}

var shapesPhoto = testenv.Root("testdata", "photos", "shapes.jpg")

// startListJob kills a job that hangs, which its exit code then shows.
func startListJob(t *testing.T, stdout io.Writer, args ...string) *listJob {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	j := &listJob{t: t, Cmd: exec.CommandContext(ctx, "ortrun", append([]string{"infer", "-m", "demo", "--from", "-"}, args...)...)}
	j.Env = append(os.Environ(), "ORTRUN_ORT_LIB="+ortlibtest.Library(t), "ORTRUN_CACHE="+t.TempDir(), "ORTRUN_OFFLINE=1")
	j.Stdout, j.Stderr = stdout, &j.stderr
	var err error
	j.list, err = j.StdinPipe()
	if err == nil {
		err = j.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func (j *listJob) ask(photos int) { fmt.Fprint(j.list, strings.Repeat(shapesPhoto+"\n", photos)) }

func (j *listJob) wantExit(code int, message string) {
	j.t.Helper()
	_ = j.Wait()
	if got := j.ProcessState.ExitCode(); got != code || !strings.Contains(j.stderr.String(), message) {
		j.t.Errorf("exit code %d with %q, want %d with %q", got, &j.stderr, code, message)
	}
}

// awaitSize waits for the job to write at least size bytes to path.
func (j *listJob) awaitSize(path string, size int) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(time.Millisecond) {
		if info, err := os.Stat(path); err == nil && info.Size() >= int64(size) {
			return
		}
	}
	j.t.Fatalf("%s did not reach %d bytes", path, size)
}

func TestCoprocessThenClosedPipe(t *testing.T) {
	answers, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	j := startListJob(t, stdout)
	stdout.Close()
	lines := bufio.NewReader(answers)
	for _, path := range []string{shapesPhoto, "gone.jpg", shapesPhoto} {
		fmt.Fprintln(j.list, path)
		if line, err := lines.ReadString('\n'); err != nil || !strings.Contains(line, filepath.Base(path)) {
			t.Fatalf("the answer to %s is %q, %v", path, line, err)
		}
	}
	answers.Close()
	j.ask(1)
	j.wantExit(4, "broken pipe")
}

func TestFullDisk(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		testenv.NotApplicable(t, "this system has no /dev/full")
	}
	j := startListJob(t, nil, "-o", "/dev/full")
	j.ask(1)
	j.wantExit(4, "no space left")
}

func TestSignalClosesCOCO(t *testing.T) {
	for sent, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGINT: 130, syscall.SIGHUP: 129} {
		if signal.Ignored(sent) && sent == syscall.SIGHUP {
			continue // the tests run under nohup, and so would ortrun
		}
		path := filepath.Join(t.TempDir(), "out.json")
		j := startListJob(t, nil, "-o", path)
		j.ask(5)
		j.awaitSize(path, 2)
		for range 50 { // as timeout(1) does, twice
			_ = j.Process.Signal(sent)
		}
		j.wantExit(code, "interrupted")
		data, _ := os.ReadFile(path)
		var entries []any
		if err := json.Unmarshal(data, &entries); err != nil || len(entries) == 0 {
			t.Errorf("%v: %v in %s", sent, err, data)
		}
	}
}

func TestSignalEndsAJobThatIsBlocked(t *testing.T) {
	t.Parallel()
	path, pipe := filepath.Join(t.TempDir(), "out.jsonl"), filepath.Join(t.TempDir(), "silent.jpg")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	j := startListJob(t, nil, "-o", path)
	fmt.Fprintln(j.list, pipe)
	writer, err := os.OpenFile(pipe, os.O_WRONLY, 0) // returns once the job has opened it
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	_ = j.Process.Signal(syscall.SIGTERM)
	j.wantExit(143, "")
}

func TestKilledJobResumes(t *testing.T) {
	const photos = 30
	var want bytes.Buffer
	finish := func(j *listJob) {
		j.ask(photos)
		j.list.Close()
		j.wantExit(0, "")
	}
	finish(startListJob(t, &want))

	path := filepath.Join(t.TempDir(), "out.jsonl")
	random := rand.New(rand.NewPCG(1, 2))
	for size := 1; size < want.Len(); size += random.IntN(want.Len() / 2) {
		j := startListJob(t, nil, "-o", path, "--resume")
		j.ask(photos)
		j.awaitSize(path, size)
		if size == 1 {
			startListJob(t, nil, "-o", path).wantExit(4, "another ortrun is writing")
		}
		_ = j.Process.Kill()
		j.wantExit(-1, "")
	}
	finish(startListJob(t, nil, "-o", path, "--resume"))
	if got, _ := os.ReadFile(path); !bytes.Equal(got, want.Bytes()) {
		t.Errorf("got\n%s\nwant\n%s", got, &want)
	}
}
