package session

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
)

// The C program only compiles if every row of api_table.h agrees with the real header.
func TestAPITableMatchesTheHeader(t *testing.T) {
	ask := func(args ...string) string {
		answer, err := exec.Command(testenv.Program(t, "go"), args...).Output()
		if err != nil {
			t.Fatalf("go %v: %v", args, err)
		}
		return strings.TrimSpace(string(answer))
	}
	binding := ask("list", "-m", "-f", "{{.Dir}}", "github.com/yalue/onnxruntime_go")
	compiler := strings.Fields(ask("env", "CC"))
	compile := func(extra ...string) ([]byte, error) {
		args := append([]string{"-fsyntax-only", "-I", binding, "-I", ".", filepath.Join("testdata", "check_api.c")}, extra...)
		return exec.Command(compiler[0], append(compiler[1:], args...)...).CombinedOutput()
	}
	if output, err := compile(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, wrong := range []string{"RELEASE(94, Status)", "FUNCTION(192, OrtStatus *, HasValue, (const OrtValue *, long *), ())"} {
		if _, err := compile("-DEXTRA_ROW=" + wrong); err == nil {
			t.Errorf("the check accepted the wrong row %s", wrong)
		}
	}
}
