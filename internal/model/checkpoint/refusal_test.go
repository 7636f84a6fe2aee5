package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
)

func small(t testing.TB, name string) *Checkpoint {
	t.Helper()
	path := filepath.Join("testdata", "small", name, "model"+WeightsSuffix)
	if _, err := os.Stat(path); err != nil {
		path = strings.TrimSuffix(path, WeightsSuffix) + IndexSuffix
	}
	ck, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return ck
}

func smallNames(t testing.TB) (names []string) {
	entries, err := os.ReadDir(filepath.Join("testdata", "small"))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	const withTokenizers = "../../../prompt/testdata/small/" // OWL has no answers without prompts
	return append(names, withTokenizers+"owlvit", withTokenizers+"owlv2")
}

// withKey returns the checkpoint with one key of its config set. Dots lead into nested objects.
func withKey(t testing.TB, ck *Checkpoint, key, value string) *Checkpoint {
	var config map[string]any
	if err := json.Unmarshal(ck.config, &config); err != nil {
		t.Fatal(err)
	}
	object, path := config, strings.Split(key, ".")
	for _, outer := range path[:len(path)-1] {
		object = object[outer].(map[string]any)
	}
	object[path[len(path)-1]] = json.RawMessage(value)
	edited := *ck
	edited.config, _ = json.Marshal(config)
	return &edited
}

func wantRefusal(t *testing.T, ck *Checkpoint, part string) {
	t.Helper()
	_, err := ck.Graph(Options{})
	if err == nil || !strings.Contains(err.Error(), part) || !strings.Contains(hint.Of(err), "optimum-cli export onnx") {
		t.Errorf("%s: got %v with the hint %q; want %q, and a command that exports it", ck.Name, err, hint.Of(err), part)
	}
}

func TestKeysThatCannotBeHonouredAreNamed(t *testing.T) {
	for _, c := range []struct{ model, key, value, want string }{
		{"vit", "model_type", `"swin"`, `model_type = "swin"`},
		{"vit", "architectures", `["MyViT"]`, `architectures = ["MyViT"]`},
		{"vit", "architectures", `["ViTForMaskedImageModeling"]`, "architectures"},
		{"vit", "auto_map", `{"AutoModel": "mine.Model"}`, "never runs"},
		{"vit", "quantization_config", `{"bits": 4}`, "quantization_config"},
		{"vit", "hidden_act", `"laplace"`, `hidden_act = "laplace"`},
		{"vit", "pruned_heads", `{"0": [1]}`, "pruned_heads"},
		{"vit", "head_dim", `2`, "head_dim"},
		{"vit", "use_rope", `true`, "use_rope"},
		{"vit", "num_attention_heads", `3`, "num_attention_heads = 3"},
		{"vit", "num_attention_heads", `0`, "num_attention_heads = 0"},
		{"vit", "layer_norm_eps", `"small"`, "layer_norm_eps"},
		{"vit", "qkv_bias", `false`, "attention.attention.key.bias"},
		{"vit", "num_hidden_layers", `1`, "no place for the tensor \"vit.encoder.layer.1."},
		{"vit", "num_hidden_layers", `1000000`, `"vit.encoder.layer.2.layernorm_before.weight" is missing`},
		{"vit", "image_size", `64`, "position_embeddings"},
		{"vit", "id2label", `{"0": "a", "1": "b"}`, "classifier.weight"},
		{"siglip", "vision_config.is_causal", `true`, "vision_config.is_causal"},
		{"resnet", "depths", `[2]`, "depths"},
		{"detr", "position_embedding_type", `"rotary"`, "position_embedding_type"},
		{"detr", "backbone_config.model_type", `"swin"`, "backbone_config.model_type"},
		{"depth-anything", "backbone_config.out_indices", `[1, 2, 3, 9]`, "backbone_config.out_indices"},
		{"timm-resnet18d", "architecture", `"resnetblur18"`, "resnetblur18"},
		{"timm-resnet18d", "model_args.aa_layer", `"blur"`, "model_args.aa_layer"},
		{"timm-resnet18d", "global_pool", `"max"`, "global_pool"},
		{"timm-resnet18d", "pretrained_cfg.label_offset", `1`, "label_offset"},
	} {
		wantRefusal(t, withKey(t, small(t, c.model), c.key, c.value), c.want)
	}
}

func TestHarmlessKeysAreAllowed(t *testing.T) {
	ck := small(t, "vit")
	for key, value := range map[string]string{
		"_note": `"mine"`, "pruned_heads": `{ }`, "is_decoder": `false`, "top_k": `50`, "classifier_dropout": `0.1`,
		"hidden_size": `8.0`,
	} {
		ck = withKey(t, ck, key, value)
	}
	if _, err := ck.Graph(Options{}); err != nil {
		t.Error(err)
	}
}

// Every tensor that the graph reads must be there, in its shape, and there may be no other.
func TestEveryTensorIsAccountedFor(t *testing.T) {
	for _, name := range smallNames(t) {
		ck := small(t, name)
		m, err := ck.Graph(Options{})
		if err != nil {
			t.Fatal(err)
		}
		extra := *ck
		extra.tensors = append(slices.Clone(ck.tensors), stored{name: "adapter.weight", path: ck.tensors[0].path})
		wantRefusal(t, &extra, `"adapter.weight"`)

		used := m.Graph.Constants()
		for i := 0; i < len(ck.tensors); i += 7 { // each kind of layer comes often enough
			victim := ck.tensors[i]
			if used[victim.name] == nil {
				continue
			}
			for change, damage := range map[string]func([]stored) []stored{
				"without":            func(all []stored) []stored { return slices.Delete(all, i, i+1) },
				"with an axis more:": func(all []stored) []stored { all[i].dims = append(slices.Clone(victim.dims), 2); return all },
				"with integers in":   func(all []stored) []stored { all[i].dtype = "I8"; return all },
			} {
				damaged := *ck
				damaged.tensors = damage(slices.Clone(ck.tensors))
				if _, err := damaged.Graph(Options{}); err == nil {
					t.Errorf("%s is built %s %s", name, change, victim.name)
				}
			}
		}
	}
}

func TestEveryArchitectureHasAFixture(t *testing.T) {
	missing := maps.Clone(architectures)
	for _, name := range smallNames(t) {
		c, _ := parseConfig(small(t, name).config)
		delete(missing, c.modelType())
	}
	if len(missing) > 0 {
		t.Errorf("no fixture is of the types %q", slices.Sorted(maps.Keys(missing)))
	}
}

func TestWeightsStayInTheirFile(t *testing.T) {
	testenv.Symlinks(t)
	ck := small(t, "vit")
	blobs, snapshot := t.TempDir(), t.TempDir() // as in Hugging Face's cache
	for _, name := range []string{"config.json", "model.safetensors"} {
		data, err := os.ReadFile(filepath.Join(filepath.Dir(ck.path), name))
		if err == nil {
			err = os.WriteFile(filepath.Join(blobs, "blob-"+name), data, 0o666)
		}
		if err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(filepath.Join(blobs, "blob-"+name), filepath.Join(snapshot, name)); err != nil {
			t.Fatal(err)
		}
	}
	linked, err := Open(filepath.Join(snapshot, "model.safetensors"))
	if err != nil {
		t.Fatal(err)
	}
	m, err := linked.Graph(Options{})
	if err != nil {
		t.Fatal(err)
	}
	if want, _ := filepath.EvalSymlinks(blobs); m.ExternalDir() != want {
		t.Errorf("the weights are looked for in %s, want %s", m.ExternalDir(), want)
	}
	if others, err := m.ExternalFiles(); len(others) > 0 || err != nil {
		t.Errorf("it counts %q as further files, %v", others, err)
	}
	for _, weight := range m.Graph.Initializers {
		if file, _ := weight.ExternalFile(); file == "" && weight.Elem == onnx.Float32 && weight.Len() > 1 {
			t.Errorf("%s is held in memory", weight.Name)
		}
	}
}

func safetensors(header string, dataSize int) []byte {
	file := binary.LittleEndian.AppendUint64(nil, uint64(len(header)))
	return append(append(file, header...), make([]byte, dataSize)...)
}

func entry(name, dtype, shape string, start, end int) string {
	return fmt.Sprintf(`%q: {"dtype": %q, "shape": %s, "data_offsets": [%d, %d]}`, name, dtype, shape, start, end)
}

var damagedFiles = map[string][]byte{
	"not a safetensors file": []byte("PK\x03\x04 and the rest of an archive"),
	"Git LFS pointer":        []byte("version https://git-lfs.github.com/spec/v1\n"),
	"the limit is 16 MiB":    []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"),
	"ends after 10 bytes":    []byte("\x09\x00\x00\x00\x00\x00\x00\x00{}"),
	"cut short":              safetensors("{"+entry("a", "F32", "[2]", 0, 8)+"}", 7),
	"1 bytes after":          safetensors("{"+entry("a", "F32", "[2]", 0, 8)+"}", 9),
	"float32[3] needs 12":    safetensors("{"+entry("a", "F32", "[3]", 0, 8)+"}", 8),
	`"b" does not start`:     safetensors("{"+entry("a", "F32", "[2]", 0, 8)+","+entry("b", "F32", "[2]", 4, 12)+"}", 12),
	"duplicate":              safetensors("{"+entry("a", "F32", "[1]", 0, 4)+","+entry("a", "F32", "[1]", 4, 8)+"}", 8),
	"are impossible":         safetensors("{"+entry("a", "I8", "[1]", -4, 4)+"}", 4),
	`tensor "huge"`:          safetensors("{"+entry("huge", "F32", "[4611686018427387904, 4]", 0, 0)+"}", 0),
	`tensor "negative"`:      safetensors("{"+entry("negative", "F32", "[-1, -1]", 0, 4)+"}", 4),
	"9 axes":                 safetensors("{"+entry("a", "F32", "[1,1,1,1,1,1,1,1,1]", 0, 4)+"}", 4),
	"no dtype":               safetensors(`{"a": null}`, 0),
}

func TestDamagedFilesAreExplained(t *testing.T) {
	for want, data := range damagedFiles {
		if _, err := readHeader(strings.NewReader(string(data)), len(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnIndexStaysInItsFolder(t *testing.T) {
	for _, name := range []string{"../a.safetensors", "/a.safetensors", `b\\a.safetensors`, "pytorch_model.bin"} {
		index := filepath.Join(t.TempDir(), "model"+IndexSuffix)
		if err := os.WriteFile(index, []byte(`{"weight_map": {"w": "`+name+`"}}`), 0o666); err != nil {
			t.Fatal(err)
		}
		if _, err := Shards(index); err == nil || !strings.Contains(err.Error(), "not a safetensors file in the same folder") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzHeader(f *testing.F) {
	for _, data := range damagedFiles {
		f.Add(data)
	}
	f.Add(safetensors(`{"__metadata__": {}, `+entry("a", "BF16", "[2, 0]", 0, 0)+","+entry("b", "I64", "[]", 0, 8)+"}  ", 8))
	f.Fuzz(func(t *testing.T, data []byte) {
		tensors, err := readHeader(strings.NewReader(string(data)), len(data))
		if err != nil {
			return
		}
		end := lengthSize
		for _, s := range tensors {
			if s.offset < end || s.size < 0 || s.offset+s.size > len(data) {
				t.Fatalf("%+v overlaps what is before it, or lies outside the %d bytes", s, len(data))
			}
			if elem, ok := floatTypes[s.dtype]; ok && onnx.NewExternalTensor("", elem, s.dims, "", 0).Size() != s.size {
				t.Fatalf("%+v has the wrong size", s)
			}
			end = s.offset + s.size
		}
	})
}

// Whatever a key of config.json is set to, the answer is a graph or an error.
func FuzzConfig(f *testing.F) {
	var all []*Checkpoint
	for i, name := range smallNames(f) {
		all = append(all, small(f, name))
		f.Add(uint8(i), uint8(3*i), "[0]", uint8(i))
	}
	for i, value := range []string{"-1", "1e300", "[]", "[1e9, 1]", "[0.001, 4, 4, 4]", "null", "{}", "true", "1048576"} {
		f.Add(uint8(i), uint8(i), value, uint8(0))
	}
	f.Fuzz(func(t *testing.T, model, key uint8, value string, side uint8) {
		ck := all[int(model)%len(all)]
		var config map[string]any
		if json.Unmarshal(ck.config, &config) != nil || !json.Valid([]byte(value)) {
			return
		}
		keys := slices.Sorted(maps.Keys(config))
		for _, outer := range slices.Clone(keys) {
			inner, _ := config[outer].(map[string]any)
			for _, name := range slices.Sorted(maps.Keys(inner)) {
				keys = append(keys, outer+"."+name)
			}
		}
		m, err := withKey(t, ck, keys[int(key)%len(keys)], value).Graph(Options{Size: image.Pt(int(side), int(side))})
		if err == nil {
			_, err = Fold(m)
			if err != nil {
				t.Error(err)
			}
		}
	})
}
