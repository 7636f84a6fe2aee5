package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The choice is made before anything listens, so this opens no port.
func TestAnotherAddressNeedsAToken(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("\ufefffrom-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const unset = "unset"
	for _, c := range []struct {
		opts                serveOptions
		env, token, refusal string
	}{
		{serveOptions{listen: "127.0.0.1:8080"}, unset, "", ""},
		{serveOptions{listen: "[::1]:8080"}, unset, "", ""},
		{serveOptions{listen: "8080"}, unset, "", ""},
		{serveOptions{listen: ":8080"}, unset, "", "no token"},
		{serveOptions{listen: "0.0.0.0:8080"}, unset, "", "no token"},
		{serveOptions{listen: "[::]:8080"}, unset, "", "no token"},
		{serveOptions{listen: "192.0.2.1:8080"}, unset, "", "no token"},
		{serveOptions{listen: ":8080", noToken: true}, unset, "", ""},
		{serveOptions{listen: ":8080"}, "from-env", "from-env", ""},
		{serveOptions{listen: ":8080", tokenFile: file}, "from-env", "from-file", ""},
		{serveOptions{listen: ":8080"}, "", "", "is empty"},
		{serveOptions{listen: ":8080", tokenFile: os.DevNull}, unset, "", "is empty"},
		{serveOptions{listen: ":8080", noToken: true}, "from-env", "", "and so is a token"},
		{serveOptions{listen: ":8080"}, "two\nlines", "", "more than one line"},
		{serveOptions{listen: "0.0.0.0"}, unset, "", "expected HOST:PORT"},
		{serveOptions{listen: ""}, unset, "", "expected HOST:PORT"},
	} {
		t.Setenv("ORTRUN_TOKEN", c.env)
		if c.env == unset {
			os.Unsetenv("ORTRUN_TOKEN")
		}
		_, err := c.opts.authorise()
		allowed := c.refusal == "" && err == nil && c.opts.Token == c.token
		refused := c.refusal != "" && err != nil && strings.Contains(err.Error(), c.refusal)
		if !allowed && !refused {
			t.Errorf("--listen %q with %q: token %q and error %v, want %q and %q", c.opts.listen, c.env, c.opts.Token, err, c.token, c.refusal)
		}
	}
}

func TestModelNames(t *testing.T) {
	for value, want := range map[string]namedModel{
		"models/yolo11n.onnx":    {"yolo11n", "models/yolo11n.onnx"},
		"faces=a/model.onnx":     {"faces", "a/model.onnx"},
		"runs/lr=0.1/best.onnx":  {"best", "runs/lr=0.1/best.onnx"},
		"hf:owner/repo/net.onnx": {"net", "hf:owner/repo/net.onnx"},
	} {
		if got, err := nameModels([]string{value}); err != nil || got[0] != want {
			t.Errorf("%s gives %v, %v", value, got, err)
		}
	}
	if _, err := nameModels([]string{"a/best.onnx", "b/best.onnx"}); err == nil {
		t.Error("two models got one name")
	}
}
