package serve

import (
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/jsonread"
)

type object = map[string]any

var document = sync.OnceValue(func() (doc object) {
	if err := yaml.Unmarshal(openAPI, &doc); err != nil {
		panic(err)
	}
	return doc
})

// lookUp follows keys and references from a node, and returns nil where they end.
func lookUp(node any, keys ...string) object {
	found, _ := node.(object)
	if ref, ok := found["$ref"].(string); ok {
		return lookUp(document(), append(strings.Split(ref, "/")[1:], keys...)...)
	}
	if found == nil || len(keys) == 0 {
		return found
	}
	return lookUp(found[keys[0]], keys[1:]...)
}

// conforms says whether the file describes an answer: its status, type, headers and every key.
func conforms(pattern, method string, a answer) error {
	response := lookUp(document(), "paths", strings.TrimSuffix(pattern, "{$}"), strings.ToLower(method), "responses", strconv.Itoa(a.status))
	if pattern == "/" || a.status == http.StatusMethodNotAllowed {
		response = lookUp(document(), "components", "responses", "BadRequest")
	}
	kind, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
	schema := lookUp(response, "content", kind, "schema")
	if schema == nil {
		return fmt.Errorf("status %d with %s is not described", a.status, kind)
	}
	for name := range lookUp(response, "headers") {
		if lookUp(response, "headers", name)["required"] == true && a.header.Get(name) == "" {
			return fmt.Errorf("the header %s is missing", name)
		}
	}
	var value any = a.body
	if kind == "application/json" {
		value = nil
		if err := jsonread.Unmarshal([]byte(a.body), &value); err != nil {
			return err
		}
	}
	return matches(schema, value)
}

func matches(schema object, value any) error {
	var types []any
	switch value := value.(type) {
	case bool:
		types = []any{"boolean"}
	case string:
		types = []any{"string"}
	case float64:
		types = []any{"number"}
		if value == math.Trunc(value) {
			types = append(types, "integer")
		}
	case []any:
		types = []any{"array"}
		for _, item := range value {
			if err := matches(lookUp(schema, "items"), item); err != nil {
				return err
			}
		}
	case object:
		types = []any{"object"}
		if err := matchesKeys(schema, value); err != nil {
			return err
		}
	}
	if !slices.Contains(types, schema["type"]) {
		return fmt.Errorf("found %v, expected a value of type %v", value, schema["type"])
	}
	return nil
}

// matchesKeys is stricter than OpenAPI, in that it refuses a key that is not described.
func matchesKeys(schema, value object) error {
	parts, _ := schema["allOf"].([]any)
	properties := object{}
	for _, part := range append([]any{schema}, parts...) {
		maps.Copy(properties, lookUp(part, "properties"))
		required, _ := lookUp(part)["required"].([]any)
		for _, key := range required {
			if value[key.(string)] == nil {
				return fmt.Errorf("%s is missing", key)
			}
		}
	}
	for key, inner := range value {
		if properties[key] == nil && schema["additionalProperties"] == true {
			continue
		}
		if err := matches(lookUp(properties[key]), inner); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func TestOpenAPIHasEveryRouteAndParameter(t *testing.T) {
	s := start(t, func(o *Options) { o.Token = "secret" })
	paths := lookUp(document(), "paths")
	if len(paths) != len(routes()) {
		t.Errorf("the file has %d paths, and the server %d", len(paths), len(routes()))
	}
	for _, route := range routes() {
		operation := lookUp(paths, route.path, strings.ToLower(route.method))
		if operation == nil {
			t.Fatalf("%s %s is not described", route.method, route.path)
		}
		path, query := route.path, url.Values{}
		parameters, _ := operation["parameters"].([]any)
		for _, parameter := range parameters {
			name, example := lookUp(parameter)["name"].(string), fmt.Sprint(lookUp(parameter)["example"])
			if lookUp(parameter)["in"] == "path" {
				path = strings.ReplaceAll(path, "{"+name+"}", example)
			} else {
				query.Set(name, example)
			}
		}
		if route.path == "/v1/infer" {
			taken := slices.Sorted(slices.Values(slices.Concat(otherParameters, thresholdParameters)))
			if diff := cmp.Diff(taken, slices.Sorted(maps.Keys(query))); diff != "" {
				t.Error(diff)
			}
		}
		query.Del("prompt") // the demo reads no text
		query.Del("prompt_template")
		line := route.method + " " + path + "?" + query.Encode()
		want := http.StatusUnauthorized
		if _, isOpen := operation["security"]; isOpen {
			want = http.StatusOK
		}
		s.expect(s.ask(line, form(one(photo("shapes.jpg")))), want, "")
		r := s.request(line, form(one(photo("shapes.jpg"))))
		r.Header.Set("Authorization", "Bearer secret")
		s.expect(s.do(r), http.StatusOK, "")
	}
}
