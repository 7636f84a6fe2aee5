package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
)

// smallPromptModels have random weights, and the answers of transformers beside them.
var smallPromptModels = testenv.Root("internal", "model", "prompt", "testdata", "small")

func TestPrompts(t *testing.T) {
	runScripts(t, "prompts", func(env *testscript.Env) error {
		env.Setenv("SMALL", smallPromptModels)
		const windows = "\uFEFFa cat\r\n\r\n  Heron \r\ntea, hot!\r\ncafé"
		return os.WriteFile(filepath.Join(env.WorkDir, "windows.txt"), []byte(windows), 0o666)
	})
}
