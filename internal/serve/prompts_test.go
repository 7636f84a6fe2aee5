package serve

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/labels"
	"ortrun/internal/model/prompt"
	"ortrun/internal/predict"
)

func TestARequestMayBringItsOwnPrompts(t *testing.T) {
	cache := t.TempDir()
	small := func(name, model string, thresholds predict.Thresholds, prompts ...string) Model {
		opts := predict.Options{
			Model:   testenv.Root("internal", "model", "prompt", "testdata", "small", model),
			Prompts: predict.Prompts{Set: prompt.Set{Prompts: prompts}, Later: true}, Thresholds: thresholds,
		}
		if prompts == nil {
			opts.Session.CacheDir = filepath.Join(cache, "graphs")
		}
		return load(t, name, opts)
	}
	choosy := predict.Thresholds{Classes: []string{"vole"}, ClassConf: []labels.ClassShare{{Class: "otter", Value: 1}}}
	s := start(t, nil,
		small("siglip", "siglip2", predict.Thresholds{}), small("fixed", "siglip2", predict.Thresholds{}, "otter", "a cat"),
		small("owl", "owlv2", predict.Thresholds{}), small("choosy", "owlv2", choosy, "otter", "vole"))
	cat := photo("chelsea.jpg")
	ask := func(query string) answer { return s.ask("POST /v1/infer?"+query, raw(cat)) }

	want := ask("model=fixed")
	s.expect(want, http.StatusOK, `"name":"a cat"`)
	s.expect(ask("model=siglip&prompt=otter&prompt=a+cat"), http.StatusOK, want.body)
	s.expect(s.ask("POST /v1/infer?model=siglip&source=-", form(one(cat), "prompt", "otter", "prompt", "a cat")), http.StatusOK, want.body)
	s.expect(ask("model=siglip"), http.StatusOK, `"task":"embed"`)
	s.expect(ask("model=fixed&prompt=vole&prompt=heron&classes=heron"), http.StatusOK, `"classes":[{"name":"heron"`)
	s.expect(ask("model=fixed"), http.StatusOK, want.body)
	s.expect(ask("model=siglip&prompt=猫"), http.StatusOK, "lacks some characters")
	if got := ask("model=siglip&prompt=otter&prompt=a+cat&prompt_template={}"); got.status != http.StatusOK || got.body == want.body {
		t.Errorf("another template gives %d %s", got.status, got.body)
	}

	s.expect(ask("model=owl&prompt=heron&conf=0"), http.StatusOK, `"name":"heron"`)
	s.expect(ask("model=owl&prompt=heron&picture=blurred&format=png"), http.StatusOK, "PNG")
	s.expect(ask("model=choosy&prompt=heron"), http.StatusOK, `"name":"heron"`)
	s.expect(ask("model=choosy&prompt=otter"), http.StatusOK, `"detections":[]`)

	for query, message := range map[string]string{
		"model=owl":                                             "there are none",
		"prompt=cat":                                            "reads no text",
		"model=owl&prompt=":                                     "is empty",
		"model=owl&prompt=a&prompt=a":                           "given twice",
		"model=owl&prompt_template={}":                          "no prompt",
		"model=owl&prompt=a&classes=vole":                       "vole",
		"model=owl&prompt=" + strings.Repeat("a+", 20):          "too long",
		"model=owl" + strings.Repeat("&prompt=a", 1+maxPrompts): "the limit is 100",
	} {
		s.expect(ask(query), http.StatusBadRequest, message)
	}
	if _, err := os.Stat(filepath.Join(cache, "prompts")); err == nil {
		t.Error("a client's prompts were written to the disk")
	}
}
