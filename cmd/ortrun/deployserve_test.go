//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/testenv"
	"ortrun/models"
)

func readManifest(t *testing.T, name string, into any) {
	manifest, err := os.ReadFile(testenv.Root("deploy", name))
	if err == nil {
		err = yaml.Unmarshal(manifest, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// startContainer runs a container's arguments with a token, on a free port of
// loopback in place of the port that they name.
func startContainer(t *testing.T, args []string, port int) string {
	listen := slices.Index(args, "--listen")
	if args[0] != "serve" || listen < 0 || args[listen+1] != fmt.Sprint(":", port) {
		t.Fatalf("%q does not serve on port %d", args, port)
	}
	t.Chdir(t.TempDir())
	t.Setenv("ORTRUN_TOKEN", "secret")
	if err := os.WriteFile("model.onnx", models.Demo, 0o666); err != nil {
		t.Fatal(err)
	}
	server := startServer(t, slices.Concat(args[1:listen], args[listen+2:])...)
	if answer := fetch(t, server+"/v1/models", ""); !strings.Contains(answer, "token is missing") {
		t.Errorf("without the token: %s", answer)
	}
	return server
}

func TestTheDeploymentsProbesPass(t *testing.T) {
	type probe struct {
		HTTPGet struct{ Path, Port string } `yaml:"httpGet"`
	}
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Args  []string
						Ports []struct {
							Name   string
							Number int `yaml:"containerPort"`
						}
						Startup   probe `yaml:"startupProbe"`
						Readiness probe `yaml:"readinessProbe"`
						Liveness  probe `yaml:"livenessProbe"`
					}
				}
			}
		}
	}
	readManifest(t, "kubernetes-serve.yaml", &deployment)
	c := deployment.Spec.Template.Spec.Containers[0]
	server := startContainer(t, c.Args, c.Ports[0].Number)
	for _, p := range []probe{c.Startup, c.Readiness, c.Liveness} {
		if answer := fetch(t, server+p.HTTPGet.Path, ""); p.HTTPGet.Port != c.Ports[0].Name || !strings.Contains(answer, `"ok"`) {
			t.Errorf("%+v gets %s", p, answer)
		}
	}
}

func TestTheComposeHealthCheckPasses(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Command     []string
			Healthcheck struct{ Test []string }
		}
	}
	readManifest(t, "compose.yaml", &compose)
	service := compose.Services["ortrun"]
	server := startContainer(t, service.Command, 8080)
	check := service.Healthcheck.Test // CMD, bash, -c and a script
	before, after, found := strings.Cut(check[3], "/127.0.0.1/8080")
	if !found {
		t.Fatalf("%q asks another address", check)
	}
	script := before + "/127.0.0.1/" + server[strings.LastIndex(server, ":")+1:] + after
	if out, err := exec.CommandContext(t.Context(), testenv.Program(t, check[1]), check[2], script).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
