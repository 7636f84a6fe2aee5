//go:build unix

package main

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/testenv"
	"ortrun/models"
)

// TestDeploy runs the files of deploy/ as their schedulers would. Its scripts
// have $SLURM_SCRIPT, and in pod.sh the Job's container with its variables.
func TestDeploy(t *testing.T) {
	testenv.Program(t, "bash")
	var job struct {
		Spec struct {
			Completions int
			Template    struct {
				Spec struct {
					Containers []struct {
						Command, Args []string
						Env           []struct{ Name, Value string }
					}
				}
			}
		}
	}
	manifest, err := os.ReadFile(testenv.Root("deploy", "kubernetes-job.yaml"))
	if err == nil {
		err = yaml.Unmarshal(manifest, &job)
	}
	if err != nil {
		t.Fatal(err)
	}
	container := job.Spec.Template.Spec.Containers[0]
	pod := []string{"exec", "env"}
	for _, variable := range container.Env {
		pod = append(pod, variable.Name+"="+variable.Value)
		if variable.Name == "JOB_COMPLETIONS" && variable.Value != strconv.Itoa(job.Spec.Completions) {
			t.Errorf("JOB_COMPLETIONS is %s, and the Job has %d", variable.Value, job.Spec.Completions)
		}
	}
	for _, word := range slices.Concat(container.Command, container.Args) {
		pod = append(pod, "'"+strings.ReplaceAll(word, "'", `'\''`)+"'")
	}
	runScripts(t, "deploy", func(env *testscript.Env) error {
		env.Setenv("SLURM_SCRIPT", testenv.Root("deploy", "slurm.sh"))
		return errors.Join(
			os.WriteFile(filepath.Join(env.WorkDir, "pod.sh"), []byte(strings.Join(pod, " ")), 0o666),
			os.WriteFile(filepath.Join(env.WorkDir, "model.onnx"), models.Demo, 0o666))
	})
}
