package tokenizer

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"ortrun/internal/base/jsonread"
)

var casesDir = flag.String("cases", "testdata", "a folder that scripts/make_tokenizers.py wrote")

func folders(t testing.TB) []string {
	t.Helper()
	answers, _ := filepath.Glob(filepath.Join(*casesDir, "*", "ids.json"))
	if len(answers) == 0 {
		t.Fatalf("%s has no tokenizers", *casesDir)
	}
	for i, path := range answers {
		answers[i] = filepath.Dir(path)
	}
	return answers
}

func load(t testing.TB, dir string) *Tokenizer {
	t.Helper()
	tokenizer, err := Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return tokenizer
}

// agrees compares the tokenizer in dir with Python's answers in the folder answers.
func agrees(t *testing.T, dir, answers string) {
	t.Helper()
	var texts []string
	var want [][]int64
	err := errors.Join(readJSON(filepath.Join(*casesDir, "texts.json"), &texts), readJSON(filepath.Join(answers, "ids.json"), &want))
	if err != nil || len(texts) == 0 || len(texts) != len(want) {
		t.Fatalf("%d texts and %d answers: %v", len(texts), len(want), err)
	}
	tokenizer := load(t, dir)
	wrong, compared := 0, 0
	for i, text := range texts {
		got := tokenizer.Encode(text)
		if want[i] == nil {
			continue
		}
		compared++
		if slices.Equal(got, want[i]) {
			continue
		}
		wrong++
		if wrong <= 3 {
			t.Errorf("%+q\n got %v\nwant %v", text, got, want[i])
		}
	}
	t.Logf("%d of %d texts differ", wrong, compared)
}

func TestIDsEqualPythons(t *testing.T) {
	for _, dir := range folders(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) { agrees(t, dir, dir) })
	}
}

func write(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	original := filepath.Join(*casesDir, "clip-files")
	files := map[string]string{}
	for _, name := range []string{"vocab.json", "merges.txt", "tokenizer_config.json"} {
		data, err := os.ReadFile(filepath.Join(original, name))
		if err != nil {
			t.Fatal(err)
		}
		files[name] = "\uFEFF" + strings.ReplaceAll(string(data)+"\n", "\n", "\r\n")
	}
	agrees(t, write(t, files), original)
}

const smallModel = `"model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}`

func TestID(t *testing.T) {
	tokenizer := load(t, write(t, map[string]string{
		"tokenizer.json": `{"added_tokens": [{"id": 3, "content": "<pad>"}], ` + smallModel + `}`,
	}))
	for token, want := range map[string]int64{"a": 0, "ab": 2, "<pad>": 3} {
		if got, ok := tokenizer.ID(token); !ok || got != want {
			t.Errorf("ID(%q) = %d, %t; want %d", token, got, ok, want)
		}
	}
	if _, ok := tokenizer.ID("ba"); ok {
		t.Error("found a token that the vocabulary lacks")
	}
	if got, want := tokenizer.Encode("bab<pad>a"), []int64{1, 2, 3, 0}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func withStep(step string) string { return "{" + step + ", " + smallModel + "}" }

func withRegex(pattern string) string {
	return withStep(`"normalizer": {"type": "Replace", "pattern": {"Regex": "` + pattern + `"}}`)
}

// refused maps a tokenizer.json to words in its error.
var refused = map[string]string{
	``:   "empty or cut off",
	`{}`: "no vocabulary",
	`{"model": {"type": "WordPiece", "vocab": {"a": 0}}}`:                     `the model "WordPiece"`,
	`{"model": {"type": "BPE", "vocab": {"a": 0}, "dropout": 0.1}}`:           `"dropout"`,
	`{"model": {"type": "BPE", "vocab": {"a": 2000000000}}}`:                  "is not between",
	`{"model": {"type": "BPE", "vocab": {"a": 0}, "unk_token": "?"}}`:         "lacks the unknown token",
	`{"model": {"vocab": {"a": 0}, "merges": [["a", "a"]]}}`:                  `merge 1 makes the token "aa"`,
	`{"model": {"vocab": {"a": 0}, "merges": ["aa"]}}`:                        "two tokens",
	`{"model": {"vocab": [["a", -1]], "unk_id": 1}}`:                          "unk_id",
	withStep(`"normalizer": {"type": "BertNormalizer"}`):                      `the normalizer "BertNormalizer"`,
	withStep(`"normalizer": {"type": "Precompiled"}`):                         "damaged",
	withStep(`"pre_tokenizer": {"type": "Digits"}`):                           `the pre-tokenizer "Digits"`,
	withStep(`"post_processor": {"type": "Sequence"}`):                        `the post-processor "Sequence"`,
	withStep(`"post_processor": {"type": "TemplateProcessing"}`):              "exactly once",
	withStep(`"added_tokens": [{"content": "a", "single_word": true}]`):       "single_word",
	withStep(`"normalizer": {"type": "Sequence", "normalizers": [{"x": 1}]}`): "the normalizer",
	withRegex(`\\w+`):      "regular expression",
	withRegex(`^a`):        "regular expression",
	withRegex(`a(?!b)`):    "regular expression",
	withRegex(`[a-z&&b]`):  "regular expression",
	withRegex(`[[:word]]`): "regular expression",
	withRegex(`a*`):        "regular expression",
}

func TestRefusesWhatItDoesNotKnow(t *testing.T) {
	for content, want := range refused {
		_, err := Load(write(t, map[string]string{"tokenizer.json": content}))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "tokenizer.json") {
			t.Errorf("%s: got %v, want the file's name and %q", content, err, want)
		}
	}
	gpt2 := map[string]string{"vocab.json": `{"<|endoftext|>": 0}`, "merges.txt": ""}
	if _, err := Load(write(t, gpt2)); err == nil || !strings.Contains(err.Error(), "not CLIP's") {
		t.Errorf("a vocabulary that is not CLIP's: %v", err)
	}
	if _, err := Load(t.TempDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder: %v", err)
	}
}

func FuzzDescription(f *testing.F) {
	for content := range refused {
		f.Add([]byte(content), "ab a")
	}
	f.Add([]byte(`{"model": {"vocab": [["?", 0], ["a", -1], ["ab", -1]], "unk_id": 0, "byte_fallback": true},
		"added_tokens": [{"id": 3, "content": " b", "rstrip": true, "lstrip": true, "normalized": true}],
		"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}}`), "ab b  b é")
	f.Add([]byte(withStep(`"pre_tokenizer": {"type": "ByteLevel"}`)), "ab  a\n")
	f.Fuzz(func(t *testing.T, content []byte, text string) {
		var d description
		if jsonread.Unmarshal(content, &d) != nil {
			return
		}
		tokenizer, err := d.build()
		if err != nil {
			return
		}
		if !slices.Equal(tokenizer.Encode(text), tokenizer.Encode(text)) {
			t.Error("the same text gave two answers")
		}
	})
}

func FuzzCharsmap(f *testing.F) {
	f.Add([]byte("\x0c\x00\x00\x00\x00\x80\x01\x00\x61\x0d\x00\x00\x00\x00\x00\x80é\x00"), "a\u0301 a")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		rules, err := parseCharsmap(data)
		if err == nil && utf8.ValidString(text) && !utf8.ValidString(rules.normalize(text)) {
			t.Error("the result is not UTF-8")
		}
	})
}

func pieces(t testing.TB) []byte {
	data, err := os.ReadFile("testdata/siglip-pieces/spiece.model")
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestPiecesThatAreCutOffAreRefused(t *testing.T) {
	whole := string(pieces(t))
	for _, content := range []string{"", whole[:len(whole)/2], whole[:len(whole)-1], "version https://git-lfs.github.com/spec/v1\n"} {
		dir := write(t, map[string]string{"spiece.model": content, "tokenizer_config.json": `{"tokenizer_class": "SiglipTokenizer"}`})
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "spiece.model: it is damaged") {
			t.Errorf("%d bytes: got %v", len(content), err)
		}
	}
}

func TestOtherModelsPiecesAreNotReadAsSigLIPs(t *testing.T) {
	dir := write(t, map[string]string{"spiece.model": string(pieces(t)), "tokenizer_config.json": `{"tokenizer_class": "T5Tokenizer"}`})
	if _, err := Load(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func FuzzPieces(f *testing.F) {
	f.Add(pieces(f), "A ﬁsh, ｶﾞ")
	f.Fuzz(func(t *testing.T, data []byte, text string) {
		if tokenizer, err := newSigLIP(data, nil); err == nil && len(tokenizer.Encode(text)) == 0 {
			t.Error("the ids lack </s>")
		}
	})
}

func FuzzEncode(f *testing.F) {
	var tokenizers []*Tokenizer
	for _, dir := range folders(f) {
		tokenizers = append(tokenizers, load(f, dir))
	}
	f.Add("It's a \xff café </s> 猫\u200d🐈  <|endoftext|>\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, tokenizer := range tokenizers {
			ids := tokenizer.Encode(text)
			framed := tokenizer.frame.after
			if len(ids) < len(framed) || !slices.Equal(ids[len(ids)-len(framed):], framed) {
				t.Errorf("%v does not end with %v", ids, framed)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, dir := range folders(b) {
		b.Run(filepath.Base(dir), func(b *testing.B) {
			for b.Loop() {
				load(b, dir)
			}
		})
	}
}
