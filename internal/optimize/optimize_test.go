package optimize

import (
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/session"
	"ortrun/internal/session/ortlib/ortlibtest"
)

// infer would give this model a sparse head and ortrun's own kernels, which no
// other program has.
func TestACandidateIsMeasuredFromItsFileAsWritten(t *testing.T) {
	m, err := onnx.Load(testenv.Shared(t, "data", "models", "yolov8n.onnx"))
	check(t, err)
	check(t, session.Start(ortlibtest.Library(t), false))
	j := &job{report: &Report{}, scratch: t.TempDir()}
	defer j.close()
	c, err := j.try(t.Context(), "float", m)
	check(t, err)
	if !c.File.OnDisk() || c.File.Path == m.Path {
		t.Errorf("the candidate was not opened from a file of its own: %q", c.File.Path)
	}
	for _, rewrite := range c.Plan().Rewrites {
		if rewrite.Applied {
			t.Errorf("it is measured with the rewrite %q", rewrite.Name)
		}
	}
}
