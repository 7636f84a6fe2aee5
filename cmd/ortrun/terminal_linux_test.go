package main

import (
	"testing"

	"ortrun/internal/base/testenv"
)

// The program script of util-linux runs a command on a terminal.
func TestTerminal(t *testing.T) {
	testenv.Program(t, "script")
	testenv.Program(t, "ffmpeg")
	runScripts(t, "terminal", nil)
}
