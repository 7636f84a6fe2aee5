package job

import (
	"os"
	"path/filepath"
	"testing"

	"ortrun/internal/predict"
)

func TestAJobThatWasBegunInFloat32ResumesInFloat32(t *testing.T) {
	results := Results{File: filepath.Join(t.TempDir(), resultsName), Resume: true}
	if got := results.Precision(predict.Auto); got != predict.Auto {
		t.Errorf("a new job runs in %s", got)
	}
	must(t, os.WriteFile(results.File, nil, 0o600))
	for _, c := range []struct {
		stored      map[string]string
		asked, want predict.Precision
	}{
		{map[string]string{"--conf": "0.25"}, predict.Auto, predict.Float32},
		{map[string]string{"--conf": "0.25"}, predict.Int8, predict.Int8},
		{map[string]string{"--precision": "auto"}, predict.Auto, predict.Auto},
	} {
		must(t, sideFilesOf(results.File).writeSettings(c.stored, true))
		if got := results.Precision(c.asked); got != c.want {
			t.Errorf("%+v: it resumes in %s", c, got)
		}
	}
}
