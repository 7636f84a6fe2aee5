package checkpoint

import (
	"regexp"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/result"
)

// timmType is the model_type that transformers gives to a model of timm.
const timmType = "timm_wrapper"

// timm's config.json only names an architecture, such as "resnet50d". The widths, depths and kernels are
// read from the tensors. The strides, activations and paddings are known from the name, so each pattern
// matches only the names that scripts/make_checkpoints.py --every-name has compared with timm.
var timmArchitectures = []struct {
	names  *regexp.Regexp
	define func(module, timmModel)
}{
	{timmViTName, timmViT},
	{timmResNetName, timmResNet},
	{timmEfficientNetName, timmEfficientNet},
	{timmMobileNetV3Name, timmMobileNetV3},
	{timmConvNeXtName, timmConvNeXt},
}

// timmModel is what a config.json says of a model of timm.
type timmModel struct {
	name      string  // of the architecture
	config    *config // the whole file
	arguments *config // which replace the architecture's own
	channels  int
	size      sides // that it was trained at
	classes   int   // or 0 if it has no head
	embeds    bool  // its head gives an embedding, and not logits
}

func timm(root module, c *config) {
	c.ignore("num_features label_names label_descriptions do_pooling")
	t := timmModel{name: untagged(c.string("architecture", "")), config: c, arguments: c.object("model_args")}
	pretrained := c // in the oldest files, its keys are at the top
	if c.has("pretrained_cfg") {
		pretrained = c.object("pretrained_cfg")
	}
	if pretrained.int("label_offset", 0, 0) != 0 {
		pretrained.refuse("label_offset", "0")
	}
	input := pretrained.counts("input_size", 3, 3, 224, 224)
	t.channels = t.arguments.count("in_chans", input[0])
	t.size = t.arguments.sides("img_size", sides(input[1:]))
	t.classes = t.arguments.int("num_classes", c.int("num_classes", pretrained.int("num_classes", 1000, 0), 0), 0)
	if c.class() == "TimmWrapperModel" {
		t.classes = 0
	}
	// Until a CLIP is trained on classes, its head is the projection that gives its embedding.
	isCLIP := strings.Contains(t.name+pretrained.string("tag", ""), "clip")
	t.embeds = isCLIP && t.classes%128 == 0 && !c.has("label_names")
	for key := range pretrained.values {
		pretrained.ignore(key) // the rest is about pixels, which package family reads, or about the model's origin
	}
	findTimmArchitecture(c)(root.base("timm_model"), t)
}

func findTimmArchitecture(c *config) func(module, timmModel) {
	for _, a := range timmArchitectures {
		if a.names.MatchString(untagged(c.string("architecture", ""))) {
			return a.define
		}
	}
	c.refuse("architecture", "timm's plain ViTs and DeiTs, ResNets, MobileNetV2 and V3, EfficientNets and ConvNeXts")
	return nil
}

// untagged returns "resnet50" for "resnet50.a1_in1k".
func untagged(name string) string {
	name, _, _ = strings.Cut(name, ".")
	return name
}

// pooling returns how the model pools, which is one of the given ways. The first is the architecture's own.
func (t timmModel) pooling(ways ...string) string {
	way := t.arguments.choice("global_pool", ways...)
	// This key tells how the model was trained, but timm does not apply it when it loads one.
	if t.config.string("global_pool", way) != way {
		t.config.refuse("global_pool", way+", unless model_args has one of "+text.Choices(ways))
	}
	return way
}

// poolMap pools a map to one cell.
func (t timmModel) poolMap(m module, x value) value {
	switch t.pooling("avg", "max", "avgmax", "catavgmax") {
	case "max":
		return m.maxPool(x)
	case "avgmax":
		return m.mul(m.add(m.meanPool(x), m.maxPool(x)), m.scalar(0.5))
	case "catavgmax":
		return m.concat(1, m.meanPool(x), m.maxPool(x))
	}
	return m.meanPool(x)
}

// finish ends the graph with the linear layer head, if the model has one.
func (t timmModel) finish(head module, features value) {
	switch {
	case t.classes == 0:
		head.embed(features)
	case t.embeds:
		head.answer(result.Embed, "image_embeds", head.linear(features, t.classes))
	default:
		head.classify(features, t.classes)
	}
}
