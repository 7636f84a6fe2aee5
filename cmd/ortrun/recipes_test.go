//go:build unix

package main

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"ortrun/internal/base/testenv"
)

var recipeBlock = regexp.MustCompile("(?ms)^```(sh|json)\n(.*?)^```")

// TestRecipes runs the commands of docs/recipes.md. Each recipe has a script that
// is named after its heading. The script lays out the files, runs the recipe's
// commands, which it finds as recipe.sh, and checks that the job was done.
func TestRecipes(t *testing.T) {
	data := testenv.Shared(t, "data")
	for _, program := range []string{"sh", "jq", "curl", "ffmpeg", "pdftoppm"} {
		testenv.Program(t, program)
	}
	page, err := os.ReadFile(testenv.Root("docs", "recipes.md"))
	if err != nil {
		t.Fatal(err)
	}
	recipes := map[string]string{}
	for _, section := range strings.Split(string(page), "\n## ")[1:] {
		title, body, _ := strings.Cut(section, "\n")
		name := anchor(title)
		recipes[name] = strings.ReplaceAll(body, "127.0.0.1:8080", freeAddress(t))
		if _, err := os.Stat(testenv.Root("testdata", "scripts", "recipes", name+".txtar")); err != nil {
			t.Errorf("the recipe %q is not tested: %v", title, err)
		}
	}

	runScripts(t, "recipes", func(env *testscript.Env) error {
		env.Setenv("DATA", data)
		env.Setenv("PHOTOS", testenv.Root("testdata", "photos"))
		env.Setenv("no_proxy", "127.0.0.1")
		name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
		var script []byte
		for _, block := range recipeBlock.FindAllStringSubmatch(recipes[name], -1) {
			if block[1] == "json" { // the reader saves it
				block[2] = "cat > mystery.ortrun.json <<'END'\n" + block[2] + "END\n"
			}
			script = append(script, block[2]...)
		}
		return os.WriteFile(filepath.Join(env.WorkDir, "recipe.sh"), script, 0o666)
	})
}

// freeAddress returns an address on loopback at which nothing listens.
func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
