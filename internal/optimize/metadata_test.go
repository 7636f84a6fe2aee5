package optimize

import (
	"path/filepath"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
)

// A model that infer can run must be read in the same way from the settings that
// optimize stores in it, or optimize would refuse it.
func TestStoredSettingsDescribeEveryRealModel(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(testenv.Shared(t, "data"), "*", "*.onnx"))
	check(t, err)
	stored := 0
	for _, path := range paths {
		m, err := onnx.Open(path)
		check(t, err)
		spec, err := family.Resolve(m, family.Overrides{})
		if err != nil {
			continue // it needs a description from its user
		}
		stored++
		if err := storeSpec(&exact{model: m}, spec); err != nil {
			t.Errorf("%s: %v", filepath.Base(path), err)
		}
	}
	if stored < len(paths)-2 || stored == 0 {
		t.Errorf("only %d of %d models were recognised", stored, len(paths))
	}
}
