package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ortrun/internal/base/testenv"
	"ortrun/internal/cli"
	"ortrun/internal/result"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/models"
)

func TestReleasedFiles(t *testing.T) { runScripts(t, "released", nil) }

// released reads a file that an earlier release wrote.
func released(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(testenv.Root("testdata", "released", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReleasedFlagsRemain(t *testing.T) {
	root := cli.Tree()
	for line := range strings.Lines(string(released(t, "flags.tsv")) + string(released(t, "more-flags.tsv"))) {
		path, want, hasFlag := strings.Cut(strings.TrimSpace(line), "\t")
		command, rest, err := root.Find(strings.Fields(path)[1:])
		if err != nil || len(rest) > 0 {
			t.Errorf("%s is gone", path)
			continue
		}
		if !hasFlag {
			continue
		}
		name, _, _ := strings.Cut(want, "\t")
		flag := command.Flag(strings.TrimPrefix(name, "--"))
		if flag == nil {
			t.Errorf("%s %s is gone", path, name)
			continue
		}
		got := fmt.Sprintf("%s\t%q\t%s\t%q", name, flag.Shorthand, flag.Value.Type(), flag.DefValue)
		fromEnvironment := strings.Contains(flag.Usage, "$ORTRUN_")
		if got != want && !fromEnvironment {
			t.Errorf("%s has %q, and was released with %q", path, got, want)
		}
	}
}

// A record that is read and written again keeps every key and value. It may gain keys.
func TestReleasedRecordsOpenWhole(t *testing.T) {
	for name := range strings.FieldsSeq("detect segment pose obb classify track semantic depth matte image embed text landmarks then") {
		data := released(t, "results/"+name+".jsonl")
		lines := bytes.Split(bytes.TrimSpace(data), []byte("\n"))
		count := 0
		for rec, err := range result.ReadRecords(bytes.NewReader(data)) {
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			written, err := rec.MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			want, got := keysOf(t, lines[count]), keysOf(t, written)
			for key := range want {
				if diff := cmp.Diff(want[key], got[key]); diff != "" {
					t.Errorf("%s, line %d, %q:\n%s", name, count+1, key, diff)
				}
			}
			count++
		}
		if count != len(lines) {
			t.Errorf("%s: read %d records of %d", name, count, len(lines))
		}
	}
}

func keysOf(t *testing.T, line []byte) (keys map[string]any) {
	t.Helper()
	if err := json.Unmarshal(line, &keys); err != nil {
		t.Fatal(err)
	}
	return keys
}

// With no network, the library and the models are found where earlier releases put them.
func TestReleasedCacheIsUsed(t *testing.T) {
	if runtime.GOOS != "linux" {
		testenv.NotApplicable(t, "the recorded cache is that of Linux")
	}
	library, err := os.ReadFile(ortlibtest.Library(t))
	if err != nil {
		t.Fatal(err)
	}
	contents := map[string][]byte{
		"libonnxruntime.so": library, "demo.onnx": models.Demo, "model.onnx": released(t, "optimised/colours.onnx"),
	}
	cache := t.TempDir()
	for name := range strings.FieldsSeq(string(released(t, "cache.txt"))) {
		path := filepath.Join(cache, strings.ReplaceAll(name, "amd64", runtime.GOARCH))
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, contents[filepath.Base(path)], 0o666); err != nil {
			t.Fatal(err)
		}
	}

	for _, c := range []struct{ args, want string }{
		{"setup", filepath.Join(cache, "onnxruntime")},
		{"pull demo", filepath.Join(cache, "models", "6417bf98011f", "demo.onnx")},
		{"infer -m demo shapes.jpg", `"name":"circle"`},
		{"infer -m hf:me/colours/onnx/model.onnx coffee.jpg", `"name":"red"`},
	} {
		cmd := exec.Command("ortrun", strings.Fields(c.args)...)
		cmd.Dir = testenv.Root("testdata", "photos")
		cmd.Env = append(os.Environ(), "ORTRUN_CACHE="+cache, "ORTRUN_OFFLINE=1", "ORTRUN_ORT_LIB=")
		output, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(output), c.want) {
			t.Errorf("ortrun %s: %v, and want %s in:\n%s", c.args, err, c.want, output)
		}
	}
}
