package session

import (
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/cpu"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
)

func TestARewrittenGraphIsCachedForOneKeyBuildAndProcessor(t *testing.T) {
	cache, m := t.TempDir(), scale(2).Open(t)
	var factor float32 = 10
	expectRewrite := func(why, key string, fresh bool) {
		t.Helper()
		before := factor
		s := open(t, m, Options{CacheDir: cache, Rewrite: &Rewrite{Key: key, Apply: func(*onnx.Model) (Rewritten, error) {
			factor++
			return Rewritten{Model: scale(factor).Model, Note: "a note"}, nil
		}}})
		got := floats(runOne(t, s, onnxtest.Array([]float32{1})))[0]
		if got != factor || (factor != before) != fresh || s.Cached() == fresh || s.RewriteNote() != "a note" {
			t.Errorf("%s: got the factor %v of %v, cached %v and the note %q", why, got, factor, s.Cached(), s.RewriteNote())
		}
	}
	expectRewrite("the first start", "avx2", true)
	expectRewrite("the second start", "avx2", false)
	expect(t, m.Path, cache, 2, false) // as it is written
	expectRewrite("other kernels", "avx512", true)

	cpu.X86.HasAVX512VNNI = !cpu.X86.HasAVX512VNNI
	expectRewrite("another processor", "avx512", true)
	cpu.X86.HasAVX512VNNI = !cpu.X86.HasAVX512VNNI

	if runtime.GOOS != "windows" { // which lets nobody change a running program
		check(t, os.Chtimes(must(os.Executable()), time.Time{}, time.Now().Add(-time.Hour)))
		expectRewrite("another build", "avx512", true)
	}
}

func TestARunThatFailsInARewriteIsRepeatedInTheOriginal(t *testing.T) {
	var failures []error
	broken := scale(3)
	broken.Model.Graph.Nodes[0].Outputs = []string{"scaled"}
	broken.Const("shape", []int64{5}).Node("Reshape", "scaled shape", broken.Model.Graph.Outputs[0].Name)
	s := open(t, scale(2).Open(t), Options{Rewrite: &Rewrite{
		Apply:  func(*onnx.Model) (Rewritten, error) { return Rewritten{Model: broken.Model}, nil },
		Failed: func(err error) { failures = append(failures, err) },
	}})
	if got := floats(runOne(t, s, onnxtest.Array([]float32{1})))[0]; got != 2 || len(failures) != 1 {
		t.Errorf("got the factor %v and the failures %v", got, failures)
	}
}
