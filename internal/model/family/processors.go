package family

import "cmp"

// processorType is one of the image processors of transformers. The same key of
// a preprocessor_config.json means different things to different processors.
// These rows follow version 5.27, and scripts/check_configs.py compares each with it.
type processorType struct {
	names []string // of the class, less "ImageProcessor"
	// models are the values of model_type that get this processor when its file names none.
	models []string
	// defaults are JSON for the keys that a file leaves out, on top of [processorDefaults].
	defaults string
	// ignores are the common keys that this processor does not act on.
	ignores []string
	// translate, if set, turns the keys that are its own into the common ones.
	translate func(*processorConfig)
}

// processorDefaults are those of most processors.
const processorDefaults = `{"resample": 3, "do_normalize": true, "image_mean": 0.5, "image_std": 0.5}`

const (
	imageNetKeys = `"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]`
	clipKeys     = `"image_mean": [0.48145466, 0.4578275, 0.40821073], "image_std": [0.26862954, 0.26130258, 0.27577711]`
	cropKeys     = `"default_to_square": false, "do_center_crop": true`
	detrKeys     = `"size": {"shortest_edge": 800, "longest_edge": 1333}, "default_to_square": false, "max_size": 1333, "do_pad": true, "resample": 2, ` + imageNetKeys
)

var (
	noPad       = []string{"do_pad"}
	noCrop      = []string{"do_center_crop"}
	noCropOrPad = []string{"do_center_crop", "do_pad"}
)

var processorTypes = []processorType{
	{
		names: []string{"ViT"}, models: []string{"vit", "swin", "swinv2", "vit_mae", "vit_msn", "dinat", "ijepa", "swiftformer"},
		defaults: `{"size": 224, "resample": 2}`,
	},
	{
		names: []string{"Bit", "CLIP", "ChineseCLIP"}, models: []string{"bit", "dinov2", "focalnet", "hiera", "clip", "chinese_clip"},
		defaults: `{"size": 224, "crop_size": 224, ` + cropKeys + `, ` + clipKeys + `}`,
	},
	{names: []string{"Siglip"}, models: []string{"siglip"}, defaults: `{"size": [224, 224], "default_to_square": false}`},
	{names: []string{"OwlViT"}, models: []string{"owlvit"}, defaults: `{"size": 768, "crop_size": 768, ` + clipKeys + `}`},
	{
		names: []string{"Owlv2"}, models: []string{"owlv2"}, defaults: `{"size": 960, "do_pad": true, ` + clipKeys + `}`,
		ignores: noCrop, translate: func(c *processorConfig) { c.blurred = true },
	},
	{names: []string{"Blip"}, models: []string{"blip"}, defaults: `{"size": 384, ` + clipKeys + `}`},
	{names: []string{"Pvt"}, models: []string{"pvt", "pvt_v2"}, defaults: `{"size": 224, ` + imageNetKeys + `}`},
	{names: []string{"Beit"}, models: []string{"beit", "data2vec-vision"}, defaults: `{"size": 224, "crop_size": 224}`, ignores: noPad},
	{names: []string{"DeiT"}, models: []string{"deit"}, defaults: `{"size": 256, "crop_size": 224, "do_center_crop": true}`},
	{
		names: []string{"MobileNetV1", "MobileNetV2"}, models: []string{"mobilenet_v1", "mobilenet_v2"},
		defaults: `{"size": 256, "crop_size": 224, "resample": 2, ` + cropKeys + `}`,
	},
	{
		names: []string{"MobileViT"}, models: []string{"mobilevit", "mobilevitv2"},
		defaults: `{"size": 224, "crop_size": 256, "do_flip_channel_order": true, ` + cropKeys + `}`,
		ignores:  []string{"do_normalize", "do_pad"}, translate: func(c *processorConfig) { c.bgr = c.Flip },
	},
	{
		names: []string{"ConvNext"}, models: []string{"convnext", "convnextv2", "resnet", "regnet", "cvt"},
		defaults: `{"size": 384, "default_to_square": false, "crop_pct": 0.875}`, ignores: noPad, translate: translateConvNeXt,
	},
	{
		names: []string{"EfficientNet"}, models: []string{"efficientnet"},
		defaults: `{"size": 346, "crop_size": 289, "include_top": true}`, ignores: noPad, translate: translateEfficientNet,
	},
	{
		names: []string{"PoolFormer"}, models: []string{"poolformer"},
		defaults: `{"size": 224, "crop_size": 224, "crop_pct": 0.9, ` + cropKeys + `, ` + imageNetKeys + `}`, translate: translatePoolFormer,
	},
	{
		names: []string{"Levit"}, models: []string{"levit"},
		defaults:  `{"size": 224, "crop_size": 224, ` + cropKeys + `, ` + imageNetKeys + `}`,
		translate: func(c *processorConfig) { c.Size.Shortest = c.Size.Shortest * 256 / 224 },
	},
	{
		names: []string{"Segformer"}, models: []string{"segformer", "upernet"},
		defaults: `{"size": 512, "resample": 2, ` + imageNetKeys + `}`, ignores: noCropOrPad,
	},
	{
		names: []string{"DPT"}, models: []string{"dpt", "depth_anything"},
		defaults: `{"size": 384, "ensure_multiple_of": 1}`, ignores: noCrop, translate: translateDPT,
	},
	{
		names: []string{"GLPN"}, models: []string{"glpn"},
		defaults: `{"resample": 2, "do_normalize": false, "size_divisor": 32}`, ignores: noCropOrPad, translate: translateGLPN,
	},
	{
		names: []string{"Detr", "ConditionalDetr", "DeformableDetr"}, models: []string{"detr", "table-transformer", "conditional_detr", "deformable_detr"},
		defaults: `{` + detrKeys + `}`, ignores: noCrop,
	},
	{
		names: []string{"Yolos"}, models: []string{"yolos"}, defaults: `{` + detrKeys + `}`, ignores: noCrop,
		translate: func(c *processorConfig) {
			if c.Size.Longest > 0 {
				c.multiple = 16
			}
		},
	},
	{
		names: []string{"RfDetr"}, models: []string{"rf_detr"}, defaults: `{` + detrKeys + `}`, ignores: noCrop,
		translate: func(c *processorConfig) { c.aliased = true },
	},
	{
		names: []string{"RTDetr"}, models: []string{"rt_detr", "rt_detr_v2", "d_fine"},
		defaults: `{"size": [640, 640], "default_to_square": false, "resample": 2, "do_normalize": false, ` + imageNetKeys + `}`, ignores: noCrop,
	},
}

// unknownProcessor reads the keys as most processors do, and assumes nothing about
// those that are missing.
var unknownProcessor = processorType{translate: func(c *processorConfig) {
	if c.Size.Shortest == 0 && c.Size.bare && (c.Keep > 0 || c.MaxSize > 0 || c.Crop) {
		c.Size = edges{Shortest: c.Size.Height, Longest: c.MaxSize}
	}
	if c.Keep > 0 && !c.Crop && c.Size.Longest == 0 {
		c.cropFrom(cmp.Or(c.Size.Shortest, c.Size.Height))
	}
}}

// cropFrom crops a square from a photo whose short side is larger by crop_pct.
func (c *processorConfig) cropFrom(side whole) {
	c.Size = edges{Shortest: c.beforeCrop(side)}
	if !c.Crop {
		c.Crop = true
		c.CropSize = edges{Height: side, Width: side}
	}
}

func (c *processorConfig) beforeCrop(side whole) whole {
	return whole(float64(side) / cmp.Or(c.Keep, 1))
}

func translateConvNeXt(c *processorConfig) {
	side := c.Size.Shortest
	switch {
	case side >= 384:
		c.Size = edges{Height: side, Width: side}
	case side > 0:
		c.cropFrom(side)
	}
}

func translatePoolFormer(c *processorConfig) {
	size := c.Size
	if size.Height == size.Width {
		c.Size = edges{Shortest: c.beforeCrop(cmp.Or(size.Shortest, size.Height))}
	} else {
		c.Size = edges{Height: c.beforeCrop(size.Height), Width: c.beforeCrop(size.Width)}
	}
}

func translateEfficientNet(c *processorConfig) {
	if c.Mean == nil || c.Std == nil {
		return
	}
	mean, std := Triple{}, Triple{1, 1, 1}
	for i := range mean {
		if c.Normalise {
			mean[i], std[i] = c.Mean[i], c.Std[i]
		}
		if c.Offset && c.Rescale {
			mean[i]++
		}
		if c.IncludeTop { // it divides by the std a second time
			std[i] *= c.Std[i]
		}
	}
	c.Mean, c.Std = &mean, &std
	c.Normalise = true
}

func translateDPT(c *processorConfig) {
	if c.Pad && c.Divisor > 1 {
		c.unsupported = append(c.unsupported, "size_divisor")
	}
	c.Pad = false
	c.closest = c.KeepAspect
	c.multiple = int(c.Multiple)
	if !c.closest {
		c.Size.Height, c.Size.Width = nearestMultiple(c.Size.Height, c.Multiple), nearestMultiple(c.Size.Width, c.Multiple)
	}
	if !c.Resize {
		c.multiple = 1
	}
}

func translateGLPN(c *processorConfig) {
	if c.Resize {
		c.multiple = int(c.Divisor)
	}
	c.Resize = false
}
