package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/session/kernels"
	"ortrun/internal/session/ortlib/ortlibtest"
	"ortrun/models"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"ortrun": main})
}

// runScripts runs the shell transcripts in testdata/scripts/DIR against the real
// main. Each starts with an empty cache, offline, with ORTRUN_ORT_LIB set, and
// may use
//
//	$TESTDATA            the checkout's testdata folder
//	exits N PROGRAM ...  exec, asserting the exit code
//	cached NAME PATH     let a file, or a checkpoint's folder, stand for a model of the catalogue
//	needs PROGRAM        skip the rest without that program, or "symlinks"; fail in strict mode
//	[kernels]            a condition: ortrun has kernels of its own for this machine
//
// setup, if not nil, adds what the scripts of that folder need.
func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	library := ortlibtest.Library(t)
	testscript.Run(t, testscript.Params{
		Dir:                 testenv.Root("testdata", "scripts", dir),
		RequireExplicitExec: true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "needs": needs, "cached": cached},
		Condition: func(name string) (bool, error) {
			if name != "kernels" {
				return false, fmt.Errorf("there is no condition %q", name)
			}
			return len(kernels.Supported()) > 0, nil
		},
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			env.Setenv("TESTDATA", testenv.Root("testdata"))
			env.Setenv("ORTRUN_CACHE", env.WorkDir+"/.cache")
			env.Setenv("ORTRUN_ORT_LIB", library)
			env.Setenv("ORTRUN_OFFLINE", "1")
			if setup == nil {
				return nil
			}
			return setup(env)
		},
	})
}

// testKey finds a script's own test.
type testKey struct{}

// cached spells out the cache's layout, which is a released format.
func cached(ts *testscript.TestScript, _ bool, args []string) {
	entry, ok := models.Find(args[0])
	if !ok {
		ts.Fatalf("the catalogue has no %s", args[0])
	}
	folder, from := filepath.Join(ts.Getenv("ORTRUN_CACHE"), "models"), ts.MkAbs(args[1])
	if strings.HasSuffix(entry.URL, ".safetensors") {
		place := strings.NewReplacer("https://huggingface.co", "hf", "/resolve", "").Replace(entry.URL)
		ts.Check(os.CopyFS(filepath.Join(folder, place+".d"), os.DirFS(from)))
		return
	}
	folder = filepath.Join(folder, entry.SHA256[:12])
	ts.Check(os.MkdirAll(folder, 0o777))
	ts.Check(os.WriteFile(filepath.Join(folder, entry.Name+".onnx"), []byte(ts.ReadFile(from)), 0o666))
}

func needs(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	for _, name := range args {
		if name == "symlinks" {
			testenv.Symlinks(t)
		} else {
			testenv.Program(t, name)
		}
	}
}

func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG...]")
	}
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func TestUsage(t *testing.T) { runScripts(t, "usage", nil) }
