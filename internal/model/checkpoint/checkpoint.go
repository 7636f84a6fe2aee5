// Package checkpoint builds the ONNX graph of a model that transformers or timm saved, from its
// config.json and its safetensors.
//
// The graph is standard ONNX, with the inputs, outputs and patterns of nodes that PyTorch's
// exporters would give it. It computes in float32. Its weights are external tensors that point
// into the checkpoint's own files, so building it reads only their headers.
//
// A graph is exact, or it is refused. Each tensor must be read by the architecture's definition or
// be named there as unneeded, and the same holds for each key of config.json.
//
// A definition is a function that follows the model's forward pass. It reads a [config], and calls
// the layers of a [module]. Where the checkpoint does not fit, those call [refuse], so a definition
// handles no errors. To add one, give it a row in [architectures], and cases in
// scripts/make_checkpoints.py.
package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
	"ortrun/internal/onnx"
)

// architecture is one model_type of transformers.
type architecture struct {
	define func(module, *config)
	// classes are the Python classes that define follows. A class of another name may compute anything.
	classes string
	// renames turn the tensor names of transformers 5 into those that the files on the hub have.
	renames []rename
}

var architectures = map[string]architecture{
	"vit": {vit, "ViTModel ViTForImageClassification", vitRenames},
	"deit": {
		vit, "DeiTModel DeiTForImageClassification DeiTForImageClassificationWithTeacher", vitRenames,
	},
	"dinov2": {dinov2, "Dinov2Model Dinov2ForImageClassification", dinov2Renames},
	"dinov2_with_registers": {
		dinov2, "Dinov2WithRegistersModel Dinov2WithRegistersForImageClassification", dinov2Renames,
	},
	"dinov3_vit":          {dinov3, "DINOv3ViTModel", dinov3Renames},
	"clip":                {clip, "CLIPModel CLIPForImageClassification", nil},
	"clip_vision_model":   {clip, "CLIPVisionModel CLIPVisionModelWithProjection", nil},
	"siglip":              {siglip, "SiglipModel SiglipForImageClassification", nil},
	"siglip_vision_model": {siglip, "SiglipVisionModel", nil},
	"owlvit":              {owl, "OwlViTForObjectDetection", nil},
	"owlv2":               {owl, "Owlv2ForObjectDetection", nil},
	"resnet":              {resnet, "ResNetModel ResNetForImageClassification", nil},
	"mobilenet_v2":        {mobileNetV2, "MobileNetV2Model MobileNetV2ForImageClassification", nil},
	"efficientnet":        {efficientNet, "EfficientNetModel EfficientNetForImageClassification", nil},
	"convnext":            {convNeXt, "ConvNextModel ConvNextForImageClassification", nil},
	"convnextv2":          {convNeXt, "ConvNextV2Model ConvNextV2ForImageClassification", nil},
	"detr":                {detr, "DetrForObjectDetection", detrRenames},
	"yolos":               {yolos, "YolosForObjectDetection", yolosRenames},
	"depth_anything":      {depthAnything, "DepthAnythingForDepthEstimation", dinov2Renames},
	"segformer": {
		segFormer, "SegformerForSemanticSegmentation SegformerForImageClassification", segFormerRenames,
	},
	timmType: {timm, "TimmWrapperModel TimmWrapperForImageClassification", nil},
}

// Checkpoint is a saved model whose files have been found.
type Checkpoint struct {
	// Name is what Python's libraries call the model: its repository, or its folder. It is for hints.
	Name string

	path    string
	config  []byte
	tensors []stored
}

// Open reads the config.json and the headers of the checkpoint whose weights, or index of weights, are at path.
func Open(path string) (*Checkpoint, error) {
	tensors, err := readTensors(path)
	if err != nil {
		return nil, err
	}
	config, err := readConfig(path)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{Name: filepath.Dir(path), path: path, config: config, tensors: tensors}, nil
}

// Options says what is known of the pictures that a graph will get.
type Options struct {
	// Size, if not zero, is the size of every input, so that what depends on it is computed once.
	// An architecture that takes only one size ignores it.
	Size image.Point
	// Padded says that pictures are padded. A DETR then takes a pixel_mask too.
	Padded bool
}

// Graph builds the model. Its Path is the one that was given to [Open].
func (ck *Checkpoint) Graph(opts Options) (*onnx.Model, error) {
	return ck.build(opts, func(root module, c *config) { findArchitecture(c).define(root, c) })
}

func (ck *Checkpoint) build(opts Options, define func(module, *config)) (m *onnx.Model, err error) {
	err = withConfig(ck.config, ck.Name, func(c *config) {
		b := newBuilder(newWeights(ck.tensors, findArchitecture(c).renames), opts)
		define(module{builder: b}, c)
		c.checkAllRead()
		b.weights.checkAllUsed()
		m = b.editor.Done()
		m.Path = ck.path
		m.Graph.Name = c.modelType()
	})
	return m, err
}

// CheckArchitecture refuses a model by its config.json alone, so that its weights need not be fetched.
// name is as in [Checkpoint].
func CheckArchitecture(configPath, name string) error {
	data, err := text.ReadFile(configPath, maxJSON)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot run %s: it has no config.json to name its architecture", name)
	} else if err != nil {
		return err
	}
	return withConfig(data, name, checkArchitecture)
}

func checkArchitecture(c *config) {
	findArchitecture(c)
	if c.modelType() == timmType {
		findTimmArchitecture(c)
	}
}

// withConfig gives a config.json to a function that may [refuse] the model of that name.
func withConfig(data []byte, name string, use func(*config)) (err error) {
	c, err := parseConfig(data)
	if err != nil {
		return fmt.Errorf("the config.json of %s: %w", name, err)
	}
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = hint.With(fmt.Errorf("cannot run %s: %s", name, r), "%s", ExportHint(name, exportOptions(c)...))
		default:
			panic(r)
		}
	}()
	use(c)
	return nil
}

// refusal says why a checkpoint cannot be run exactly.
type refusal string

// refuse ends the building of a graph, from any depth.
func refuse(format string, args ...any) {
	panic(refusal(fmt.Sprintf(format, args...)))
}

func findArchitecture(c *config) architecture {
	if c.has("auto_map") {
		refuse("config.json has an auto_map, so the model is defined by Python code of its own, which ortrun never runs")
	}
	if c.has("quantization_config") {
		refuse("config.json has a quantization_config, and ortrun reads only weights that are floats")
	}
	a, known := architectures[c.modelType()]
	if !known {
		c.refuse("model_type", text.Choices(slices.Sorted(maps.Keys(architectures))))
	}
	classes := strings.Fields(a.classes)
	if !slices.Contains(classes, cmp.Or(c.class(), classes[0])) {
		c.refuse("architectures", text.Choices(classes))
	}
	return a
}

// ExportHint gives the command with which Python exports the model of that name.
func ExportHint(name string, options ...string) string {
	command := slices.Concat([]string{"optimum-cli export onnx"}, options, []string{"--model", quoted(name), "exported"})
	return fmt.Sprintf("export it with '%s', from the Python package optimum-onnx, and use '-m exported'",
		strings.Join(command, " "))
}

// exportOptions returns what the exporter must be told about a model.
func exportOptions(c *config) []string {
	if c.has("auto_map") {
		return []string{"--trust-remote-code"}
	}
	if c.has("architecture") && !c.has("model_type") {
		return []string{"--library timm"}
	}
	return nil
}

// quoted returns a name as one word of a command.
func quoted(name string) string {
	if strings.ContainsAny(name, " \t'&;()<>|*?#") {
		return `"` + name + `"`
	}
	return name
}
