package main

import (
	"testing"

	"ortrun/internal/base/testenv"
)

func TestExport(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	runScripts(t, "export", shapesProject)
}
