package cli

import (
	"testing"

	"ortrun/internal/result"
)

func TestEveryTaskSaysWhichFlagsItIgnores(t *testing.T) {
	for _, task := range result.Tasks {
		if flagsByTask[task].gives == "" {
			t.Errorf("%s is not in the table of flags", task)
		}
	}
}
