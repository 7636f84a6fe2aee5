package checkpoint

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
)

// config is an object of config.json. It notes which keys are read, so that a key which the
// definition knows nothing of can be refused.
//
// Each method that reads a key takes the library's default, because the file leaves out every
// value that equals it. A null stands for the default too.
type config struct {
	prefix   string // the keys that lead to this object, such as "vision_config."
	values   map[string]jsontext.Value
	read     map[string]bool
	children []*config
}

// maxCount bounds every width, depth and size, so that a product of three cannot overflow.
const maxCount = 1 << 20

func parseConfig(data []byte) (*config, error) {
	c := &config{read: map[string]bool{}}
	return c, jsonread.Unmarshal(data, &c.values)
}

// has says whether a key is there, and is not null.
func (c *config) has(key string) bool {
	value, ok := c.values[key]
	return ok && value.Kind() != 'n'
}

// refuse names a key whose value cannot be honoured, and the values that can.
func (c *config) refuse(key, expected string) {
	refuse("config.json has %s; ortrun can follow %s", c.describe(key), expected)
}

func (c *config) describe(key string) string {
	if !c.has(key) {
		return "no " + c.prefix + key
	}
	value := c.values[key].Clone()
	_ = value.Compact() // it has been parsed once
	return fmt.Sprintf("%.100s = %.100s", c.prefix+key, value)
}

// decode reads a key's value, and describes what it expects for a refusal.
func decode[T any](c *config, key string, fallback T, expected string) T {
	c.read[key] = true
	if !c.has(key) {
		return fallback
	}
	var value T
	if jsonread.Unmarshal(c.values[key], &value) != nil {
		c.refuse(key, expected)
	}
	return value
}

func (c *config) bool(key string, fallback bool) bool {
	return decode(c, key, fallback, "true or false")
}

func (c *config) float(key string, fallback float64) float64 {
	return decode(c, key, fallback, "a number")
}

func (c *config) string(key, fallback string) string { return decode(c, key, fallback, "a string") }

// int reads a whole number from least to [maxCount].
func (c *config) int(key string, fallback, least int) int {
	expected := fmt.Sprintf("a whole number from %d to %d", least, maxCount)
	n := int(decode(c, key, jsonread.Whole(fallback), expected))
	if c.has(key) && (n < least || n > maxCount) {
		c.refuse(key, expected)
	}
	return n
}

// count reads a whole number above 0.
func (c *config) count(key string, fallback int) int { return c.int(key, fallback, 1) }

// counts reads a list of whole numbers above 0. It must have at least the given length.
func (c *config) counts(key string, length int, fallback ...int) []int {
	expected := fmt.Sprintf("a list of %d or more whole numbers from 1 to %d", length, maxCount)
	list := decode(c, key, fallback, expected)
	if len(list) < length || slices.ContainsFunc(list, func(n int) bool { return n < 1 || n > maxCount }) {
		c.refuse(key, expected)
	}
	return list
}

// sides reads a height and a width, or one number for both.
func (c *config) sides(key string, fallback sides) sides {
	if c.values[key].Kind() == '[' {
		return sides(c.counts(key, 2))
	}
	return sides{c.count(key, fallback[0]), c.count(key, fallback[1])}
}

// choice reads one of some words, of which the first is the default.
func (c *config) choice(key string, words ...string) string {
	word := c.string(key, words[0])
	if !slices.Contains(words, word) {
		c.refuse(key, text.Choices(words))
	}
	return word
}

// activation reads the name of an activation function.
func (c *config) activation(key, fallback string) activation {
	f, known := activations[c.string(key, fallback)]
	if !known {
		c.refuse(key, text.Choices(slices.Sorted(maps.Keys(activations))))
	}
	return f
}

// heads reads a number of attention heads, which must divide the width.
func (c *config) heads(key string, fallback, width int) int {
	heads := c.count(key, fallback)
	if width%heads != 0 {
		c.refuse(key, fmt.Sprintf("a number that divides the width of %d", width))
	}
	return heads
}

// object reads a nested object. One that is missing has only defaults.
func (c *config) object(key string) *config {
	child := &config{prefix: c.prefix + key + ".", read: map[string]bool{}}
	child.values = decode(c, key, child.values, "an object")
	c.children = append(c.children, child)
	return child
}

// ignore names keys that change nothing in the graph, or only what the tensors' shapes show too.
func (c *config) ignore(keys string) {
	for key := range strings.FieldsSeq(keys) {
		c.read[key] = true
	}
}

// modelType returns the key of [architectures]. timm itself writes no model_type.
func (c *config) modelType() string {
	if !c.has("model_type") && c.has("architecture") {
		return timmType
	}
	return c.string("model_type", "")
}

// class returns the Python class that saved the model, or "".
func (c *config) class() string {
	classes := decode(c, "architectures", []string{}, "a list of names")
	if len(classes) == 0 {
		return ""
	}
	return classes[0]
}

// labels returns the number of classes, or [free] if the file does not say.
func (c *config) labels() int {
	count := c.count("num_labels", free)
	if names := decode(c, "id2label", map[string]jsontext.Value{}, "an object"); len(names) > 0 {
		return len(names)
	}
	return count
}

// harmless matches the keys that change no model's answer, or that package family acts on.
var harmless = regexp.MustCompile(`^(` + strings.Join([]string{
	// Where the file came from, and how Python returns results.
	`_.*|model_type|architectures|transformers.*|(torch_)?dtype|name_or_path|library_name|unsloth_.*`,
	`revision|license|pipeline_tag|ignore_mismatched_sizes`,
	`return_dict.*|output_(attentions|hidden_states|scores)|torchscript|use_bfloat16|use_cache|attn_implementation`,
	// Labels, and what is done with the logits.
	`id2label|label2id|num_labels|num_classes|label_names|problem_type|finetuning_task|task_specific_params`,
	// Training.
	`.*(dropout|layerdrop|drop_path|drop_rate|drop_connect|drop_block|_loss|loss_|_cost|_coefficient|momentum).*`,
	`initializer_.*|init_.*std|gradient_checkpointing|chunk_size_feed_forward`,
	// Generating text, for which transformers 4 wrote keys into every nested config.
	`(bos|eos|pad|sep|forced_bos|forced_eos|decoder_start)_token_id|.*_penalty|.*suppress_tokens|.*no_repeat_ngram_size`,
	`(max|min)_length|num_beams|num_beam_groups|num_return_sequences|temperature|top_k|top_p|typical_p`,
	`is_encoder_decoder|tie_word_embeddings|tokenizer_class|prefix`,
}, "|") + `)$`)

// checkAllRead refuses a key that is set to something, and that may change the answer for all that we know.
func (c *config) checkAllRead() {
	for _, key := range slices.Sorted(maps.Keys(c.values)) {
		if !c.read[key] && isSet(c.values[key]) && !harmless.MatchString(key) {
			refuse("config.json has %s, and ortrun does not know that key; if it is only a note, start its name with _",
				c.describe(key))
		}
	}
	for _, child := range c.children {
		child.checkAllRead()
	}
}

// isSet says whether a value is other than null, false or empty.
func isSet(value jsontext.Value) bool {
	compact := strings.Join(strings.Fields(string(value)), "")
	return !slices.Contains([]string{"null", "false", "{}", "[]", `""`}, compact)
}
