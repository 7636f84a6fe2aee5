package main

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
	"ortrun/internal/cli"
	"ortrun/internal/tensor/npy"
)

func TestTensor(t *testing.T) {
	runScripts(t, "tensor", func(env *testscript.Env) error {
		env.Setenv("SAMPLES", testenv.Root("internal", "tensor", "npy", "testdata", "samples.npz")) // written by NumPy
		return nil
	})
}

// Each verb reads float32 [[0,1,2],[3,4,5]] from a pipe and writes to one.
func TestTensorVerbs(t *testing.T) {
	for pipeline, want := range map[string]string{
		"index - [-1,::-2]":                    "float32 [2] [5 3]",
		"index - [[0,1],[2,0]]":                "float32 [2] [2 3]",
		"index - -1":                           "float32 [3] [3 4 5]",
		"gt - 3 | index [[6,7,8],[9,1,2]] [-]": "int64 [2] [1 2]",
		"set - [:,1:] -inf":                    "float32 [2,3] [0 -inf -inf 3 -inf -inf]",
		"permute - 1,0":                        "float32 [3,2] [0 3 1 4 2 5]",
		"unsqueeze - 0 | transpose -":          "float32 [1,3,2] [0 3 1 4 2 5]",
		"unsqueeze - -1 | transpose - 0,2":     "float32 [1,3,2] [0 3 1 4 2 5]",
		"reshape - -1,2":                       "float32 [3,2] [0 1 2 3 4 5]",
		"reshape - (6,)":                       "float32 [6] [0 1 2 3 4 5]",
		"reshape - [1,6,1] | squeeze - -1":     "float32 [1,6] [0 1 2 3 4 5]",
		"index - [1,1] | broadcast - 2":        "float32 [2] [4 4]",
		"cat - [[7],[8]] --axis -1":            "float64 [2,4] [0 1 2 7 3 4 5 8]",
		"index - 0 | stack --axis=1 - [7,8,9]": "float64 [3,2] [0 7 1 8 2 9]",
		"chunk - 1 | index - 0":                "float32 [3] [0 1 2]",
		"argmax -":                             "int64 [] [5]",
		"set - [0,1] 9 | argmax - --axis 0":    "int64 [3] [1 0 1]",
		"set - [0,1] 9 | argmax - --axis -1":   "int64 [2] [1 2]",
		"add - -1":                             "float32 [2,3] [-1 0 1 2 3 4]",
		"sub 1 -":                              "float32 [2,3] [1 0 -1 -2 -3 -4]",
		"mul - [[1],[0.5]]":                    "float64 [2,3] [0 1 2 1.5 2 2.5]",
		"cast - uint8 | div - 2":               "float64 [2,3] [0 0.5 1 1.5 2 2.5]",
		"div - 10 | eq - 0.1":                  "bool [2,3] [false true false false false false]",
		"lt - [1,1,9]":                         "bool [2,3] [true false true false false true]",
	} {
		pipe := new(bytes.Buffer)
		for command := range strings.SplitSeq("cast [[0,1,2],[3,4,5]] float32 | "+pipeline, "|") {
			var stdout, stderr bytes.Buffer
			if code := cli.Main(t.Context(), strings.Fields("tensor "+command), pipe, &stdout, &stderr); code != 0 {
				t.Fatalf("%s: exit code %d: %s", pipeline, code, &stderr)
			}
			pipe = &stdout
		}
		array, err := npy.Decode(pipe.Bytes())
		if err != nil {
			t.Fatalf("%s: %v", pipeline, err)
		}
		if got := fmt.Sprint(array.Tensor, array.Tensor.Values(10)); got != want {
			t.Errorf("%s: got %s, want %s", pipeline, got, want)
		}
	}
}
