package pyliteral

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

type dict = map[string]any

var examples = map[string]any{
	`{'batch': 1, 'nms': True, 'opset': None, 'conf': 1e-05}`:      dict{"batch": int64(1), "nms": true, "opset": nil, "conf": 1e-5},
	`{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3), }`: dict{"descr": "<f4", "fortran_order": false, "shape": []any{int64(2), int64(3)}},
	`{0: u'a\xa0b', 1.5: "it's", 'x': {}}`:                         dict{"0": "a\u00a0b", "1.5": "it's", "x": dict{}},
	`["\ud83d\ude00", '\U0001f600', 'a\d', null]`:                  []any{"😀", "😀", `a\d`, nil},
	"()\n":                []any{},
	`1, 2.0`:              []any{int64(1), 2.0},
	`-1,`:                 []any{int64(-1)},
	`9007199254740993`:    int64(9007199254740993),
	`9999999999999999999`: 1e19,
}

func TestParse(t *testing.T) {
	for text, want := range examples {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Parse(%s) = %#v, %v; want %#v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		``:                       "found the end at line 1, column 1, expected a value",
		"[1,\n 2 3]":             "line 2, column 4, expected a comma or ]",
		`{0: 'a', 0: 'b'}`:       "a key that has not come before",
		`{(): 1}`:                "a string or number as the key",
		`{0 1}`:                  "a colon",
		`'a`:                     "a closing quote",
		`1 2`:                    "expected the end",
		`1,,`:                    "expected a value",
		`1e999`:                  "expected a value",
		strings.Repeat("[", 1e6): "levels of nesting",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.30s): %v; want %q", text, err, want)
		}
	}
}

func TestNumbers(t *testing.T) {
	for text, want := range map[string][]float64{"640": {640}, "[480, 640]": {480, 640}, "(.5,)": {0.5}, "0.5, 1": {0.5, 1}, "[]": {}} {
		if got, err := Numbers(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("Numbers(%s) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "nan", "inf", "'1'", "[[1]]", "True"} {
		if got, err := Numbers(text); err == nil {
			t.Errorf("Numbers(%s) = %v; want an error", text, got)
		}
	}
}

// Whatever Parse accepts means the same to it as to a JSON library, once it is written as JSON.
func FuzzParse(f *testing.F) {
	for text := range examples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		value, err := Parse(strings.ToValidUTF8(text, "?"))
		if err != nil {
			return
		}
		data := marshal(t, []any{value})
		again, err := Parse(string(data))
		if err != nil && strings.Contains(err.Error(), "levels of nesting") {
			return
		}
		var got, want any
		if json.Unmarshal(marshal(t, again), &got) != nil || json.Unmarshal(data, &want) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s came back as %#v, %v", data, again, err)
		}
	})
}

func marshal(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
