package labels

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

const pythonNames = `{0: "it's", 1: 'a, b: c', 2: '猫', 3: 'q"\'', 4: 'a\\b', 5: 'a\xa0b', 6: '\U0001f600\u200b\t'}`

func TestParse(t *testing.T) {
	for literal, want := range map[string][]string{
		pythonNames:             {"it's", "a, b: c", "猫", `q"'`, `a\b`, "a\u00a0b", "😀\u200b\t"},
		`['a', "b",]`:           {"a", "b"},
		`('a',)`:                {"a"},
		`{3: 'd', 1: 7}`:        {"", "7", "", "d"},
		`{"0": "\ud83d\ude00"}`: {"😀"},
		`['a\d']`:               {`a\d`},
	} {
		if got, err := Parse(literal); err != nil || !slices.Equal(got, want) {
			t.Errorf("Parse(%s) = %q, %v; want %q", literal, got, err, want)
		}
	}
	for literal, want := range map[string]string{
		``:                       "found the end at line 1, column 1, expected a value",
		`{}`:                     "found no names",
		`'a'`:                    "found no names",
		`{0: 'a' 1: 'b'}`:        "column 9, expected a comma or }",
		`{0: 'a', 0: 'b'}`:       "a key that has not come before",
		`{0: 'a', '00': 'b'}`:    "class 0 has two names",
		`{0: 'a}`:                "a closing quote",
		`{-1: 'a'}`:              `the key "-1"`,
		`{99999999999: 'a'}`:     "expected a class id from 0 to 1048575",
		`[['a']]`:                "class 0 is not text",
		`['a'] x`:                "expected the end",
		strings.Repeat("[", 1e6): "levels of nesting",
	} {
		if _, err := Parse(literal); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.30s): %v; want %q", literal, err, want)
		}
	}
}

func TestParseReadsAnyJSONList(t *testing.T) {
	testenv.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.String(), 1, 8).Draw(t, "names")
		data, _ := json.Marshal(want)
		if got, err := Parse(string(data)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func FuzzParseFile(f *testing.F) {
	f.Add(pythonNames)
	f.Add(`{'a': [1, (2.5, None)], "b": "\ud83d\ude00"}`)
	f.Add("0 a\n2: 'b',\n3")
	f.Add("title\n;name\n0;\"a;b\"\n")
	f.Add("a:\n  classes: &c [x, *c]\n")
	f.Fuzz(func(t *testing.T, s string) {
		for _, ext := range []string{".txt", ".json", ".yaml", ".csv"} {
			if names, err := parseFile(s, ext); err == nil && len(names) == 0 {
				t.Fatal("neither names nor an error")
			}
		}
	})
}

func TestReadFile(t *testing.T) {
	read := func(name, content string) ([]string, error) {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
			t.Fatal(err)
		}
		return ReadFile(path)
	}
	want := []string{"no", "007", "é b"}
	for name, content := range map[string]string{
		"plain.txt":   "no\n007\né b",
		"windows.txt": "\ufeff\r\nno \r\n\r\n007\r\né b\r\n\r\n",
		"mac.txt":     "no\r007\ré b\r",
		"utf16.txt":   "\xff\xfen\x00o\x00\n\x000\x000\x007\x00\n\x00\xe9\x00 \x00b\x00",
		"list.json":   `["no", "007", "\u00e9 b"]`,
		"map.txt":     `{2: 'é b', 0: 'no', 1: '007'}`,
		"index.json":  `{"007": 1, "no": 0, "é b": 2}`,
		"config.json": `{"size": null, "id2label": {"0": "no", "1": "007", "2": "é b"}}`,
		"timm.json":   `{"label_names": ["no", "007", "é b"]}`,
		"python.json": `['no', '007', 'é b',]`,
		"alias.yaml":  "all: &all [no, 007, é b]\nnames: *all\n",
		"list.yaml":   "nc: 3\nnames: [no, 007, é b]\n",
		"map.YML":     "path: .\r\nnames:\r\n  0: no # a remark\r\n  1: 007\r\n  2: 'é b'\r\n",
		"bare.yaml":   "- no\n- 007\n- é b\n",
	} {
		if got, err := read(name, content); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	alphabet := strings.Split("{#0,: \u3000é'-a}", "")
	if got, err := read("keys.txt", strings.Join(alphabet, "\r\n")+"\r\n\r\n"); err != nil || !slices.Equal(got, alphabet) {
		t.Errorf("the alphabet is %q, %v", got, err)
	}
	alphabet = strings.Split("0123456789\u3000a", "")
	if got, err := read("keys.txt", strings.Join(alphabet, " \t\n")); err != nil || !slices.Equal(got, alphabet) {
		t.Errorf("the padded alphabet is %q, %v", got, err)
	}
	for _, bad := range [][3]string{
		{"a.txt", " \n", "is empty"},
		{"a.txt", "caf\xe9\n", "not UTF-8"},
		{"a.json", "[\"a\"\n\"b\"]", "line 2, column 1"},
		{"a.json", `{"model_type": "detr"}`, `the key "model_type"`},
		{"a.yaml", "nc: 3\n", `the key "nc"`},
		{"a.yaml", "names:\n  0: a\n  0: b\n", "already defined"},
		{"a.yaml", "", "no names"},
	} {
		if _, err := read(bad[0], bad[1]); err == nil || !strings.Contains(err.Error(), bad[2]) {
			t.Errorf("%q: %v; want %q", bad[1], err, bad[2])
		}
	}
}

func TestCOCO(t *testing.T) {
	names, byID := COCO(), COCO91()
	if len(names) != 80 || len(byID) != 91 {
		t.Fatalf("%d and %d names", len(names), len(byID))
	}
	for class, name := range names {
		if byID[COCOCategory(class)] != name {
			t.Errorf("class %d, %s, has the category %d", class, name, COCOCategory(class))
		}
	}
	if names[60] != "dining table" || COCOCategory(11) != 13 || COCOCategory(79) != 90 {
		t.Error("the gaps are out of place")
	}
}

func TestFind(t *testing.T) {
	names := []string{"person", "cell phone", "", "crane", "crane", "1", "Person"}
	for wanted, want := range map[string]int{"person": 0, "Person": 6, "Cell_Phone": 1, "1": 5, "2": 2} {
		if got, err := Find(names, wanted); err != nil || got != want {
			t.Errorf("Find(%q) = %d, %v; want %d", wanted, got, err, want)
		}
	}
	for wanted, want := range map[string]string{
		"persn": `nearest is "person"`, "phone": `nearest is "cell phone"`, "crane": "classes 3 and 4", "7": "no class 7", "": `no class ""`,
	} {
		if _, err := Find(names, wanted); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Find(%q): %v; want %q", wanted, err, want)
		}
	}
	if _, err := Find([]string{"0", "1"}, "person"); err == nil || !strings.Contains(err.Error(), "have no names") {
		t.Errorf("with numbers for names: %v", err)
	}
	if got, err := Find(nil, "12"); err != nil || got != 12 {
		t.Errorf("without names: %d, %v", got, err)
	}
}
