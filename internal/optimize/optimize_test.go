package optimize

import (
	"path/filepath"
	"testing"

	"ortrun/internal/base/replace"
	"ortrun/internal/base/testenv"
	"ortrun/internal/media/source"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	"ortrun/internal/predict"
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

// YuNet's file declares the outputs of a 640x640 input, and takes one of 320x320.
func TestAModelWithWronglyDeclaredOutputs(t *testing.T) {
	m, err := onnx.Open(testenv.Shared(t, "data", "zoo", "yunet_2023mar.onnx"))
	check(t, err)
	spec, err := family.Resolve(m, family.Overrides{})
	check(t, err)
	check(t, session.Start(ortlibtest.Library(t), false))
	options := Options{Output: replace.Target{Path: filepath.Join(t.TempDir(), "out.onnx")}, Advance: func(string, int, int) {}}
	options.Check = []source.Item{{Name: "astronaut", Path: testenv.Root("testdata", "photos", "astronaut.jpg")}}
	report, err := Run(t.Context(), predict.Model{File: m, Spec: spec}, options)
	check(t, err)
	if report.Detections == 0 || *report.Results[1].Agreement != 1 {
		t.Errorf("the agreement is %v, on %d detections", *report.Results[1].Agreement, report.Detections)
	}
}
