package session

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/cpu"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/tensor"
)

// expect opens a model of [scale], and checks its factor and where it came from.
func expect(t *testing.T, path, cache string, factor float32, cached bool) {
	t.Helper()
	s := open(t, must(onnx.Open(path)), Options{CacheDir: cache})
	defer s.Close()
	if got := floats(runOne(t, s, onnxtest.Array([]float32{1})))[0]; got != factor || s.Cached() != cached {
		t.Errorf("got the factor %v and cached %v, want %v and %v", got, s.Cached(), factor, cached)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCacheIsNeverStale(t *testing.T) {
	cache, path := t.TempDir(), scale(2).Save(t)
	expect(t, path, cache, 2, false)
	expect(t, path, cache, 2, true)
	expect(t, scale(2).Save(t), cache, 2, true)

	// Other weights, with the same name, size and date.
	before := must(os.Stat(path)).ModTime()
	check(t, os.WriteFile(path, must(scale(3).Model.Marshal()), 0o666))
	check(t, os.Chtimes(path, before, before))
	expect(t, path, cache, 3, false)

	cpu.X86.HasAVX512F = !cpu.X86.HasAVX512F
	expect(t, path, cache, 3, false)
	cpu.X86.HasAVX512F = !cpu.X86.HasAVX512F

	t.Setenv("ORT_SOME_SETTING", "1")
	expect(t, path, cache, 3, false)
}

func TestCacheKnowsAnEditedModelFromItsFile(t *testing.T) {
	cache, path := t.TempDir(), scale(2).Save(t)
	expect(t, path, cache, 2, false)
	for i, factor := range []float32{3, 4, 3} {
		edited := scale(factor).Model
		edited.Path = path
		s := open(t, edited, Options{CacheDir: cache})
		if got := floats(runOne(t, s, onnxtest.Array([]float32{1})))[0]; got != factor || s.Cached() != (i == 2) {
			t.Errorf("got the factor %v and cached %v, want %v", got, s.Cached(), factor)
		}
	}
	expect(t, path, cache, 2, true)
}

func TestCacheFollowsExternalWeights(t *testing.T) {
	cache, path := t.TempDir(), scale(0).External("by", "w.bin").Save(t)
	for _, factor := range []float32{2, 3} {
		writeFloat(t, filepath.Join(filepath.Dir(path), "w.bin"), factor)
		expect(t, path, cache, factor, false)
		expect(t, path, cache, factor, true)
	}
}

func TestDamagedEntryIsReplaced(t *testing.T) {
	cache, path := t.TempDir(), scale(2).Save(t)
	expect(t, path, cache, 2, false)
	entry := must(filepath.Glob(filepath.Join(cache, "*")))[0]
	for _, damage := range []func([]byte) []byte{
		func(b []byte) []byte { b[len(b)/2]++; return b },
		func(b []byte) []byte { return b[:len(b)/2] },
		func([]byte) []byte { return nil },
	} {
		check(t, os.WriteFile(entry, damage(must(os.ReadFile(entry))), 0o666))
		expect(t, path, cache, 2, false)
		expect(t, path, cache, 2, true)
	}
}

func TestUnusableCacheIsHarmless(t *testing.T) {
	path := scale(2).Save(t)
	for range 2 {
		expect(t, path, filepath.Join(path, "below a file"), 2, false)
	}
}

func TestManyFillTheCacheAtOnce(t *testing.T) {
	start(t)
	cache, m := t.TempDir(), scale(2).Open(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if s, err := Open(m, Options{CacheDir: cache}); err != nil || s.Close() != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if files := must(os.ReadDir(cache)); len(files) != 1 {
		t.Errorf("the cache holds %v", files)
	}
	expect(t, m.Path, cache, 2, true)
}

func TestPruneKeepsTheRecent(t *testing.T) {
	dir := t.TempDir()
	for age, name := range []string{"d.ort", "a.ort", "c.ort", ".left-behind.ort", "not-ours"} {
		path := filepath.Join(dir, name)
		check(t, os.WriteFile(path, make([]byte, 10), 0o666))
		check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	left := func() (names []string) {
		for _, file := range must(os.ReadDir(dir)) {
			names = append(names, file.Name())
		}
		return names
	}
	prune(dir, 1000, 3)
	if !slices.Equal(left(), []string{"a.ort", "c.ort", "d.ort", "not-ours"}) {
		t.Errorf("a limit of 3 files left %v", left())
	}
	prune(dir, 25, 100)
	if !slices.Equal(left(), []string{"a.ort", "d.ort", "not-ours"}) {
		t.Errorf("a limit of 25 bytes left %v", left())
	}
}

func TestCachedGraphsGiveTheSameBits(t *testing.T) {
	for _, name := range []string{"yolox_person_192", "shufflenet-v2-12-int8", "yolov8n_nms_320", "mnist"} {
		m, cache := must(onnx.Open(testenv.Shared(t, "data/models", name+".onnx"))), t.TempDir()
		shape, _ := m.Inputs()[0].Type.Sizes()
		x := must(tensor.New(tensor.Float32, shape...))
		pixels := must(tensor.Data[float32](x))
		for i := range pixels {
			pixels[i] = float32(i*i%251) / 251
		}
		want := floats(runOne(t, open(t, m, Options{Threads: 1}), x))
		for _, cached := range []bool{false, true} {
			s := open(t, m, Options{Threads: 1, CacheDir: cache})
			if !slices.Equal(floats(runOne(t, s, x)), want) || s.Cached() != cached {
				t.Errorf("%s differs, with cached %v where %v is wanted", name, s.Cached(), cached)
			}
		}
	}
}

func TestAnEntryUnderAnotherKeyIsNotUsed(t *testing.T) {
	cache, other := t.TempDir(), t.TempDir()
	two, three := scale(2).Save(t), scale(3).Save(t)
	expect(t, two, cache, 2, false)
	expect(t, three, other, 3, false)
	entryIn := func(dir string) string { return must(filepath.Glob(filepath.Join(dir, "*")))[0] }
	check(t, os.Rename(entryIn(other), entryIn(cache)))
	expect(t, two, cache, 2, false)
}

func TestOnlyItsOwnerCanReadTheEntryOfAPrivateModel(t *testing.T) {
	if runtime.GOOS == "windows" {
		testenv.NotApplicable(t, "Windows has no such permissions")
	}
	asItIs := &Rewrite{Apply: func(m *onnx.Model) (Rewritten, error) { return Rewritten{Model: m}, nil }}
	for _, hidden := range []string{"model.onnx", "."} {
		cache, path := t.TempDir(), scale(2).Save(t)
		check(t, os.Chmod(filepath.Join(filepath.Dir(path), hidden), 0o700))
		open(t, must(onnx.Open(path)), Options{CacheDir: cache, Rewrite: asItIs})
		files := must(os.ReadDir(cache))
		for _, file := range files {
			if mode := must(file.Info()).Mode(); mode&0o077 != 0 {
				t.Errorf("%s has the mode %s", file.Name(), mode)
			}
		}
		if len(files) != 2 {
			t.Errorf("the cache holds %v", files)
		}
	}
}
