package onnx

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
	"ortrun/internal/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "m.onnx")
	if err := os.WriteFile(path, data, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// every.onnx, which Python's onnx wrote, has a little of everything.
func every() []byte { return must(os.ReadFile("testdata/every.onnx")) }

func TestReadsWhatPythonWrote(t *testing.T) {
	for _, read := range []func(string) (*Model, error){Open, Load} {
		m := must(read("testdata/every.onnx"))
		var got []string
		for _, input := range m.Inputs() {
			got = append(got, input.Name+" "+input.Type.String())
		}
		for n := range m.Graph.Walk() {
			got = append(got, n.Op)
		}
		for _, file := range must(m.ExternalFiles()) {
			got = append(got, filepath.ToSlash(file))
		}
		want := []string{
			"x float32[batch,?,?,0,3]", "any uint8", "scalar bool[]", "rows sequence(map(string,float32[]))", "maybe optional(int64[1])",
			"Constant", "Constant", "If", "Neg", "Abs", "Custom",
			"testdata/every.bin", "testdata/in-function.bin",
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		custom := m.Graph.Producers()["y"]
		if names, _ := m.Meta("names"); names != "{0: '猫'}" || m.Opset() != 17 || m.Producer != "test" ||
			custom.Int("zero", 1) != 0 || custom.Int("absent", 7) != 7 || !slices.Equal(custom.Ints("ints"), []int64{-1, 300}) {
			t.Errorf("got %+v and %+v", m, custom)
		}
	}
}

func TestEveryWayOfStoringNumbers(t *testing.T) {
	for _, read := range []func(string) (*Model, error){Open, Load} {
		constants := must(read("testdata/every.onnx")).Graph.Constants()
		want := map[string]string{
			"ints": "int64 [2] 4 -5", "one": "float32 [] 1.5", "large": "float32 [400] 0 1 2", "large_listed": "int64 [2000] 0 1 2",
			"outside": "float32 [2] 2 3", "bool": "bool [2] true false",
		}
		for name := range strings.FieldsSeq("float32 float64 float16 bfloat16 int8 int16 int32 int64") {
			want[name] = name + " [2] -2 100"
		}
		for name := range strings.FieldsSeq("uint8 uint16 uint32 uint64") {
			want[name] = name + " [2] 2 200"
		}
		for name, want := range want {
			array := must(constants[name].Array())
			if got := array.String() + " " + strings.Join(array.Values(3), " "); got != want {
				t.Errorf("%s is %s, want %s", name, got, want)
			}
		}
		if got := must(constants["string"].Value()).Strings; !slices.Equal(got, []string{"", "é"}) {
			t.Errorf("the strings are %q", got)
		}
	}
}

func TestMarshalKeepsEveryByte(t *testing.T) {
	check := func(t *testing.T, path string) {
		if !bytes.Equal(must(must(Load(path)).Marshal()), must(os.ReadFile(path))) {
			t.Errorf("%s has changed", path)
		}
	}
	check(t, "testdata/every.onnx")
	check(t, save(t, protowire.AppendString(protowire.AppendTag(every(), 999, protowire.BytesType), "from the future")))
	t.Run("real", func(t *testing.T) {
		for _, name := range []string{"yolo11n_dynamic", "yolov8n_nms_320", "yolo26n_int8", "yolov5n_fp16", "mnist"} {
			check(t, testenv.Shared(t, "data/models", name+".onnx"))
		}
	})
	if _, err := must(Open("testdata/every.onnx")).Marshal(); err == nil {
		t.Error("a model without its weights was written")
	}
}

var public = cmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(Node{}, Attribute{}, ValueInfo{}, Type{}, Dim{})}

// An edit must win over a default or a free size that the file spelled out.
func TestEditsSurvive(t *testing.T) {
	data := every()
	testenv.Check(t, func(t *rapid.T) {
		m := must(newDecoder(data).checkedModel())
		n, shape := m.Graph.Producers()["y"], m.Graph.Inputs[0].Type.Shape
		n.Name, n.Domain = rapid.String().Draw(t, "name"), rapid.String().Draw(t, "domain")
		n.Attr("zero").Int = rapid.Int64().Draw(t, "int")
		n.SetAttr("ints", rapid.SliceOf(rapid.Int64()).Draw(t, "ints")).SetAttr("new", rapid.Float32().Draw(t, "float"))
		for i := range shape {
			shape[i].Size, shape[i].Name = rapid.IntRange(-1, 1).Draw(t, "size"), ""
			if shape[i].Size < 0 {
				shape[i].Name = rapid.SampledFrom([]string{"", "n"}).Draw(t, "dim")
			}
		}
		m.SetMeta("names", n.Name)

		back := must(newDecoder(must(m.Marshal())).checkedModel())
		if diff := cmp.Diff(n, back.Graph.Producers()["y"], public) + cmp.Diff(m.Graph.Inputs, back.Graph.Inputs, public); diff != "" {
			t.Fatal(diff)
		}
		if names, _ := back.Meta("names"); names != n.Name || len(back.Metadata) != len(m.Metadata) {
			t.Fatalf("the metadata is %v", back.Metadata)
		}
	})
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.bytes += len(p)
	return c.ReaderAt.ReadAt(p, offset)
}

func TestOpenStepsOverWeights(t *testing.T) {
	m := must(Load("testdata/every.onnx"))
	m.Graph.Initializers = append(m.Graph.Initializers, NewTensor("w", must(tensor.New(tensor.Float32, 1<<10, 1<<10))))
	data := must(m.Marshal())
	file := &countingReader{ReaderAt: bytes.NewReader(data)}
	opened := must((&decoder{file: file, size: len(data)}).checkedModel())
	if n := opened.Graph.Constants()["w"].Len(); n != 1<<20 || file.bytes > 64<<10 {
		t.Errorf("it read %d bytes and found %d weights", file.bytes, n)
	}
}

func TestWhatIsNotAModel(t *testing.T) {
	deep := &Graph{}
	for range maxDepth {
		deep = &Graph{Nodes: []*Node{(&Node{}).SetAttr("body", deep)}}
	}
	damaged := every()
	damaged[bytes.Index(damaged, []byte("Constant"))-1] = 0x7f // its length
	paths := map[string]string{
		filepath.Join(t.TempDir(), "absent.onnx"): "cannot read the model",
		t.TempDir(): "is a folder",
	}
	for content, want := range map[string]string{
		"":                                  "is empty",
		string(every()[:5000]):              "cut short: it ends after 5000 bytes",
		string(damaged):                     "is an ONNX model that is damaged at byte",
		"\xff\xd8\xff\xe0\x00\x10JFIF":      "is an image, not",
		"\x89PNG\r\n\x1a\n\x00":             "is an image, not",
		"\n<!DOCTYPE html><html>":           "is an HTML page",
		"version https://git-lfs.github.":   "is a Git LFS pointer",
		"PK\x03\x04\x00\x00best/data.pkl":   "is a PyTorch file",
		"\x80\x02\x8a\x0a\x6c\xfc":          "is a PyTorch file",
		"\x1f\x8b\x08\x00":                  "is an archive",
		"\x1c\x00\x00\x00TFL3":              "TensorFlow Lite",
		"Entry not found":                   "is text, not",
		"\x00\x01\x02\x03":                  "is not an ONNX model",
		"\x08\x08\x3a\xff\xff\xff\xff\x7f.": "cut short",
		string(must((&Model{IRVersion: 2, Graph: deep}).Marshal())): "nested deeper than the limit of 100",
	} {
		paths[save(t, []byte(content))] = want
	}
	for path, want := range paths {
		for _, read := range []func(string) (*Model, error){Open, Load} {
			if _, err := read(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
				t.Errorf("got %v, want the path and %q", err, want)
			}
		}
	}
	if _, err := Open("absent.onnx"); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want os.ErrNotExist", err)
	}
}

func TestBadTensors(t *testing.T) {
	outside := func(key, value string) *Tensor {
		return &Tensor{Elem: Float32, path: "testdata/every.onnx", location: 1, external: []Entry{{Key: "location", Value: "every.bin"}, {Key: key, Value: value}}}
	}
	for want, bad := range map[string]*Tensor{
		"has 3 bytes of data, and float32[2] needs 8": {Elem: Float32, Dims: []int{2}, raw: []byte{1, 2, 3}},
		"has 0 bytes of data":                         {Elem: Int64, Dims: []int{1 << 40}},
		"[-1] is impossible":                          {Elem: Int64, Dims: []int{-1}},
		"is impossible":                               {Elem: Int64, Dims: []int{1 << 40, 1 << 40}},
		"has 0 strings":                               {Elem: String, Dims: []int{1 << 40}},
		"unknown type 99":                             {Elem: 99},
		"not within the model's folder":               outside("location", "../onnx_test.go"),
		"too few for 4 at offset 10":                  outside("offset", "10"),
		"not a count of bytes":                        outside("offset", "-4"),
	} {
		if _, err := bad.Value(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTensorFiles(t *testing.T) {
	array := must(must(tensor.From([]int16{1, 2, 3, 4, 5, 6}, 2, 3)).Permute(1, 0))
	back := must(ParseTensor(must(NewTensor("a", array).Marshal())))
	if got := must(back.Array()); back.Name != "a" || got.String() != array.String() || !slices.Equal(got.Values(6), array.Values(6)) {
		t.Errorf("got %s %v", got, got.Values(6))
	}
}

func TestValueFiles(t *testing.T) {
	pair := ValueOf(must(tensor.From([]float32{1, 2}, 2)))
	keys := &Value{Kind: KindTensor, Elem: String, Shape: []int{2}, Strings: []string{"a", "b"}}
	for _, c := range []struct {
		file string
		kind Kind
		want *Value
	}{
		{"sequence.pb", KindSequence, &Value{Kind: KindSequence, Items: []*Value{pair, pair}}},
		{"map.pb", KindMap, &Value{Kind: KindMap, Items: []*Value{keys, pair}}},
		{"optional.pb", KindOptional, pair},
		{"none.pb", KindOptional, nil},
	} {
		if diff := cmp.Diff(c.want, must(ParseValue(must(os.ReadFile("testdata/"+c.file)), c.kind))); diff != "" {
			t.Errorf("%s: %s", c.file, diff)
		}
	}
}

// Open must take what Load takes, and what Marshal writes must read back to itself.
func FuzzModel(f *testing.F) {
	small := must(Load("testdata/every.onnx"))
	small.Graph.Initializers = slices.DeleteFunc(small.Graph.Initializers, func(t *Tensor) bool { return t.Len() > 2 })
	f.Add(must(small.Marshal()))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := newDecoder(data).checkedModel()
		if _, openErr := (&decoder{file: bytes.NewReader(data), size: len(data)}).checkedModel(); (err == nil) != (openErr == nil) {
			t.Fatalf("Load gives %v and Open %v", err, openErr)
		}
		if err != nil {
			return
		}
		for _, input := range m.Inputs() {
			_ = input.Type.String()
		}
		for _, constant := range m.Graph.Constants() {
			_, _ = constant.Array()
		}
		written := must(m.Marshal())
		if back, err := newDecoder(written).checkedModel(); err != nil || len(back.Graph.Nodes) != len(m.Graph.Nodes) {
			t.Fatalf("what was written reads back as %v, %v", back, err)
		}
	})
}

func FuzzValue(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*.pb")) {
		f.Add(must(os.ReadFile(path)))
	}
	for _, t := range must(Load("testdata/every.onnx")).Graph.Initializers[:4] {
		f.Add(must(t.Marshal()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []Kind{KindTensor, KindSequence, KindMap, KindOptional} {
			v, _ := ParseValue(data, kind)
			_, _ = v.Array()
			if v != nil && len(v.Data) > 8*len(data) {
				t.Fatalf("%d bytes became %s", len(data), v)
			}
		}
	})
}
