package main

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
)

func TestMedia(t *testing.T) {
	testenv.Program(t, "ffmpeg")
	testenv.Program(t, "pdftoppm")
	testenv.Program(t, "jq")
	shared := testenv.Shared(t)
	camera := httptest.NewUnstartedServer(http.FileServer(http.Dir(testenv.Root("testdata", "photos"))))
	camera.Config.ErrorLog = log.New(io.Discard, "", 0) // it would report the refused handshake
	camera.StartTLS()
	t.Cleanup(camera.Close)
	runScripts(t, "media", func(env *testscript.Env) error {
		env.Setenv("ZOO", shared+"/data/zoo")
		env.Setenv("CASES", shared+"/cases")
		env.Setenv("PILLOW", testenv.Root("internal", "media", "imageio", "testdata", "pillow"))
		env.Setenv("SNAPSHOT", camera.URL+"/shapes.jpg")
		return nil
	})
}
