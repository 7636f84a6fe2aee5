package npy

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(data []byte) (*Archive, error) { return OpenArchive(bytes.NewReader(data), int64(len(data))) }

// samples returns the archive that testdata/samples.py had NumPy write.
func samples() []byte { return must(os.ReadFile("testdata/samples.npz")) }

// sample returns one of its .npy files.
func sample(name string) []byte {
	data := samples()
	return must(fs.ReadFile(must(zip.NewReader(bytes.NewReader(data), int64(len(data)))), name+".npy"))
}

// spell returns the content of an array, or the error in its place.
func spell(a Array, err error) string {
	switch {
	case err != nil:
		return "error: " + err.Error()
	case a.Tensor == nil:
		return fmt.Sprintf("string %s %q", tensor.FormatShape(a.Strings.Shape), a.Strings.Values)
	}
	return fmt.Sprint(a.Tensor, a.Tensor.Values(a.Tensor.Len()))
}

func written(a Array) []byte {
	var file bytes.Buffer
	must(0, a.Write(&file))
	return file.Bytes()
}

func TestReadsWhatNumPyWrote(t *testing.T) {
	const x, words = " [2,3] [0 1 2 3 4 5]", `string [2,3] ["a" "héllo" "" "猫" "🙂" "b c"]`
	want := map[string]string{
		"i1": "int8" + x, "i2": "int16" + x, "i4": "int32" + x, "i8": "int64" + x,
		"u1": "uint8" + x, "u2": "uint16" + x, "u4": "uint32" + x, "u8": "uint64" + x,
		"f2": "float16" + x, "f4": "float32" + x, "f8": "float64" + x, "bfloat16": "bfloat16" + x,
		"big-endian": "float32" + x, "format-2": "int64" + x, "format-3": "int64" + x,
		"text": words, "text-fortran-big-endian": words,

		"bool":       "bool [2,3] [false false false false true true]",
		"scalar":     "float64 [] [1.5]",
		"vector":     "int8 [1] [-1]",
		"empty":      "float32 [0,3] []",
		"fortran":    "int16 [2,3,2] [0 1 2 3 4 5 6 7 8 9 10 11]",
		"bytes":      `string [2] ["ab" "c"]`,
		"pickle":     `error: array "pickle": the array holds pickled Python objects`,
		"complex":    `error: array "complex": dtype "<c16" is not supported`,
		"structured": `error: array "structured": the array has a structured dtype`,
	}
	archive := must(open(samples()))
	if len(archive.Names) != len(want) {
		t.Fatalf("the archive has %v", archive.Names)
	}
	for name, want := range want {
		if got := spell(archive.Read(name)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestWritesNumPysBytes(t *testing.T) {
	for name := range strings.FieldsSeq("i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 bfloat16 bool scalar vector empty text") {
		if got, want := written(must(Decode(sample(name)))), sample(name); !bytes.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}

func file(dict, body string) []byte {
	return []byte(magic + "\x01\x00" + string([]byte{byte(len(dict)), 0}) + dict + body)
}

func TestOtherWritersAndBrokenFiles(t *testing.T) {
	shaped := func(descr, shape, body string) []byte {
		return file("{'descr': '"+descr+"', 'fortran_order': False, 'shape': ("+shape+"), }\n", body)
	}
	for want, data := range map[string][]byte{
		"int16 [1,2] [1 2]":                     file(`{"shape":(1L,2L),"fortran_order":False,"descr":"=i2"}`, "\x01\x00\x02\x00"),
		"it is empty":                           nil,
		`it starts with "1,2,3\n"`:              []byte("1,2,3\n4,5,6\n"),
		"cut short inside its header":           sample("f4")[:40],
		"format 4.0":                            []byte(magic + "\x04\x00\x00\x00\x00\x00"),
		"above the limit of 65536":              []byte(magic + "\x02\x00\xff\xff\xff\xff"),
		"is not a dictionary":                   file("{'descr': '<f4', 'shape': ()}", "1234"),
		"it has 23 bytes of data":               sample("f4")[:128+23],
		"shape [1000000000] needs 4000000000":   shaped("<f4", "1000000000,", ""),
		"larger than the limit":                 shaped("<f4", "4294967296, 4294967296", ""),
		"negative size":                         shaped("<f4", "-1,", ""),
		"152 bytes follow the array":            append(sample("f4"), sample("f4")...),
		`dtype "<U0" is not supported`:          shaped("<U0", "1000000000,", ""),
		`dtype "|V2" is not supported`:          shaped("|V2", "", "ab"),
		"holds U+D800, which is not a characte": shaped("<U1", "", "\x00\xd8\x00\x00"),
	} {
		if got := spell(Decode(data)); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestArchives(t *testing.T) {
	names := []string{"/model.22/Concat:0", "../猫", "x.npy"}
	arrays := []Array{must(Decode(sample("fortran"))), must(Decode(sample("text"))), must(Decode(sample("scalar")))}
	var file bytes.Buffer
	must(0, WriteArrays(&file, names, arrays))
	archive := must(open(file.Bytes()))
	for i, name := range names {
		if got, want := spell(archive.Read(name)), spell(arrays[i], nil); got != want || archive.Names[i] != name {
			t.Errorf("%s: got %s as %q, want %s", name, got, archive.Names[i], want)
		}
	}

	file.Bytes()[bytes.LastIndex(file.Bytes(), []byte("\xf8\x3f"))]++ // in 1.5
	var liar bytes.Buffer
	w := zip.NewWriter(&liar)
	must(w.CreateRaw(&zip.FileHeader{Name: "x.npy", Method: zip.Deflate, UncompressedSize64: 1 << 30}))
	must(0, w.Close())
	fails := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"checksum error":            fails(archive.Read("x.npy")),
		"has /model.22/Concat:0, .": fails(archive.Read("y")),
		"not a whole .npz file":     fails(open(samples()[:500])),
		"claims 1073741824 bytes":   fails(open(liar.Bytes())),
		`two arrays are named "a"`:  WriteArrays(io.Discard, []string{"a", "a"}, arrays[:2]),
		"string 0 cannot be stored": Array{Strings: Strings{Values: []string{"\xff"}}}.Write(io.Discard),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLiterals(t *testing.T) {
	for text, want := range map[string]string{
		"[[1, 2],\r\n [3, 4],]":   "int64 [2,2] [1 2 3 4]",
		" -.5 ":                   "float64 [] [-0.5]",
		"[1,1e3,NaN,-Infinity]":   "float64 [4] [1 1000 nan -inf]",
		"[True,false]":            "bool [2] [true false]",
		"[true,2]":                "int64 [2] [1 2]",
		"18446744073709551615":    "uint64 [] [18446744073709551615]",
		"[[],[]]":                 "float64 [2,0] []",
		`[["a,]\"", "\u732b"]]`:   `string [1,2] ["a,]\"" "猫"]`,
		"[[1],[2,3]]":             "error: the lists along axis 1 differ in length: 1 and 2",
		"[1,[2]]":                 "error: the lists differ in depth: 1 and 2",
		"[[],1]":                  "error: the lists differ in depth: 2 and 1",
		`[1,"a"]`:                 "error: the lists mix strings and numbers",
		"[1 2]":                   `error: found "2]": expected a comma or ]`,
		"[1,":                     "error: it ends early: expected a value",
		"0,5":                     `error: found ",5": expected the end`,
		"[null]":                  `error: "null" is not a number`,
		strings.Repeat("[", 1000): "error: the lists are nested deeper than the limit of 64",
	} {
		if got := spell(ParseLiteral(text, 0)); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

// checkRead holds that read allocates at most ratio times the size of its input,
// and that what it accepts survives being written and read again.
func checkRead(t *testing.T, size, ratio int, read func() (Array, error)) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	array, err := read()
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > uint64(size*ratio+1<<20) {
		t.Fatalf("%d bytes were allocated to read %d", used, size)
	}
	var file bytes.Buffer
	if err != nil || array.Write(&file) != nil {
		return
	}
	if got, want := spell(Decode(file.Bytes())), spell(array, nil); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func FuzzDecode(f *testing.F) {
	for _, name := range must(open(samples())).Names {
		f.Add(sample(name))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkRead(t, len(data), 64, func() (Array, error) { return Decode(slices.Clone(data)) })
	})
}

func FuzzArchive(f *testing.F) {
	var stored bytes.Buffer
	must(0, WriteArrays(&stored, []string{"x"}, []Array{must(Decode(sample("vector")))}))
	f.Add(stored.Bytes())
	f.Add(samples())
	f.Fuzz(func(t *testing.T, data []byte) {
		checkRead(t, len(data), 2*deflateRatio, func() (Array, error) {
			archive, err := open(data)
			if err != nil || len(archive.Names) == 0 {
				return Array{}, io.EOF
			}
			return archive.Read(archive.Names[0])
		})
	})
}

func FuzzLiteral(f *testing.F) {
	f.Add("[[1,-2.5e3],[nan,True],]", uint8(0))
	f.Add(`[["a\n"],[""]]`, uint8(0))
	f.Add("[255, 1e2]", uint8(tensor.Uint8))
	f.Fuzz(func(t *testing.T, text string, dt uint8) {
		checkRead(t, len(text), 512, func() (Array, error) { return ParseLiteral(text, tensor.DType(dt)) })
	})
}
