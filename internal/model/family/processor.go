package family

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/preprocess"
)

type whole = jsonread.Whole

// jsonObject is a JSON object whose values are not decoded yet.
type jsonObject = map[string]jsontext.Value

// processorConfig is a preprocessor_config.json of transformers. Most processors
// resize, crop, rescale, normalise and pad, in that order.
type processorConfig struct {
	Resize    bool    `json:"do_resize"`
	Size      edges   `json:"size"`
	Square    bool    `json:"default_to_square"` // a bare number is both sides, and not the short one
	MaxSize   whole   `json:"max_size"`
	Resample  *whole  `json:"resample"` // Pillow's number for a filter
	Crop      bool    `json:"do_center_crop"`
	CropSize  edges   `json:"crop_size"`
	Rescale   bool    `json:"do_rescale"`
	Factor    Scale   `json:"rescale_factor"`
	Normalise bool    `json:"do_normalize"`
	Mean      *Triple `json:"image_mean"`
	Std       *Triple `json:"image_std"`
	Pad       bool    `json:"do_pad"`
	PadSize   edges   `json:"pad_size"`

	// Only some processors act on these keys, in their translate function.
	Keep       float64 `json:"crop_pct"`
	Flip       bool    `json:"do_flip_channel_order"`
	Offset     bool    `json:"rescale_offset"`
	IncludeTop bool    `json:"include_top"`
	KeepAspect bool    `json:"keep_aspect_ratio"`
	Multiple   whole   `json:"ensure_multiple_of"`
	Divisor    whole   `json:"size_divisor"`

	Others jsonObject `json:",embed"` //nolint:staticcheck // it knows only the options of encoding/json

	// These are set by a translate function.
	bgr         bool
	aliased     bool // the resize does not antialias
	blurred     bool // it is scikit-image's, and do_pad makes the photo square before it
	closest     bool // see [preprocess.Closest]
	multiple    int  // of which each side must be
	unsupported []string
}

// harmlessKeys do not change the pixels of an RGB photo.
var harmlessKeys = []string{
	"image_processor_type", "feature_extractor_type", "processor_class", "transformers_version", "do_convert_rgb",
	"data_format", "input_data_format", "device", "return_tensors", "disable_grouping", "image_seq_length",
	"format", "do_convert_annotations", "return_segmentation_masks", "do_reduce_labels", "reduce_labels", "pad_and_return_pixel_mask",
}

// edges is a size in any of the forms that transformers has written.
type edges struct {
	Height    whole `json:"height"`
	Width     whole `json:"width"`
	Shortest  whole `json:"shortest_edge"`
	Longest   whole `json:"longest_edge"`
	MaxHeight whole `json:"max_height"`
	MaxWidth  whole `json:"max_width"`
	bare      bool  // it was one number, which is now the height and the width
}

// UnmarshalJSONFrom reads an object, a number, or a list of a height and a width.
func (e *edges) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*e = edges{}
	switch decoder.PeekKind() {
	case '{':
		type object edges
		return json.UnmarshalDecode(decoder, (*object)(e))
	case '[':
		var sides []whole
		if err := json.UnmarshalDecode(decoder, &sides); err != nil {
			return err
		}
		if len(sides) != 2 {
			return errors.New("expected a height and a width")
		}
		e.Height, e.Width = sides[0], sides[1]
		return nil
	}
	e.bare = true
	err := json.UnmarshalDecode(decoder, &e.Height)
	e.Width = e.Height
	return err
}

func (e *edges) size() Size { return Size{int(e.Height), int(e.Width)} }

// addProcessor adds the source that is the model's image processor, if it has one.
func (r *resolver) addProcessor() error {
	file, keys, err := r.readProcessor()
	if err != nil || keys == nil {
		return err
	}
	var class struct {
		Name    string `json:"image_processor_type"`
		OldName string `json:"feature_extractor_type"`
	}
	if err := decodeObject(keys, &class); err != nil {
		return file.wrap(err)
	}
	name := cmp.Or(class.Name, class.OldName)
	kind := findProcessor(name, r.config.Type)
	config, err := kind.read(keys)
	if err != nil {
		return file.wrap(err)
	}
	o := config.overrides(min(r.image.size[0], r.image.size[1]) > 0)

	base := filepath.Base(file.path)
	switch {
	case len(config.unsupported) > 0:
		r.configDoubt = fmt.Sprintf("%s sets %.200s, which ortrun does not apply", base, strings.Join(config.unsupported, ", "))
	case kind != &unknownProcessor:
	case name == "":
		r.notef("%s does not name its processor, so its keys get their usual meanings; 'ortrun inspect' shows what is done", base)
	default:
		r.configDoubt = fmt.Sprintf("%s names the processor %.60q, which ortrun does not know", base, name)
	}
	return r.addConfigSource(o, file)
}

// readProcessor returns the keys of the image processor, or nil. Version 5 of
// transformers may nest them in a processor_config.json, and looks there first.
func (r *resolver) readProcessor() (configFile, jsonObject, error) {
	var outer struct {
		Keys jsonObject `json:"image_processor"`
	}
	file, err := r.readConfig("processor_config.json")
	if err := cmp.Or(err, file.decode(&outer)); err != nil || outer.Keys != nil {
		return file, outer.Keys, err
	}
	var keys jsonObject
	file, err = r.readConfig("preprocessor_config.json")
	err = cmp.Or(err, file.decode(&keys))
	return file, keys, err
}

func decodeObject(keys jsonObject, value any) error {
	data, err := json.Marshal(keys, json.Deterministic(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	return jsonread.Unmarshal(data, value)
}

// findProcessor returns the processor of a class or, if there is none, of a model_type.
func findProcessor(class, modelType string) *processorType {
	name := class
	for _, suffix := range []string{"Fast", "Pil", "ImageProcessor", "FeatureExtractor"} {
		name = strings.TrimSuffix(name, suffix)
	}
	for i, kind := range processorTypes {
		if slices.Contains(kind.names, name) || class == "" && slices.Contains(kind.models, modelType) {
			return &processorTypes[i]
		}
	}
	return &unknownProcessor
}

// read fills in the processor's defaults, and translates its own keys.
func (kind *processorType) read(keys jsonObject) (*processorConfig, error) {
	c := &processorConfig{Resize: true, Square: true, Rescale: true}
	if kind == &unknownProcessor {
		c.Normalise = true
		c.Crop = isSet(keys["crop_size"])
	} else if err := cmp.Or(jsonread.Unmarshal([]byte(processorDefaults), c), jsonread.Unmarshal([]byte(kind.defaults), c)); err != nil {
		return nil, err
	}
	for _, key := range kind.ignores {
		keys[key] = jsontext.Value("false")
	}
	if err := decodeObject(keys, c); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(c.Others)) {
		if isSet(c.Others[key]) && !slices.Contains(harmlessKeys, key) && !strings.HasPrefix(key, "_") {
			c.unsupported = append(c.unsupported, key)
		}
	}
	if c.Keep != 0 && (c.Keep < 0.1 || c.Keep > maxKeep) {
		return nil, fmt.Errorf("crop_pct is %g, expected 0.1 to %g", c.Keep, maxKeep)
	}
	if c.Size.bare && !c.Square {
		c.Size = edges{Shortest: c.Size.Height, Longest: c.MaxSize}
	}
	if kind.translate != nil {
		kind.translate(c)
	}
	return c, nil
}

// isSet says whether a value is there, and is neither null nor false.
func isSet(value jsontext.Value) bool {
	return len(value) > 0 && value.Kind() != 'n' && value.Kind() != 'f'
}

// pillowFilters are ours by Pillow's numbers.
var pillowFilters = map[whole]preprocess.Filter{0: preprocess.Nearest, 1: preprocess.Lanczos, 2: preprocess.Bilinear, 3: preprocess.Bicubic}

// overrides returns the settings that give the processor's pixels. fixed says
// whether the model takes only one size.
func (c *processorConfig) overrides(fixed bool) Overrides {
	o := c.resizing(fixed)
	o.Scale, o.Mean, o.Std = c.Factor, c.Mean, c.Std
	if !c.Rescale {
		o.Scale = 1
	}
	if !c.Normalise { // RT-DETR's file lists a mean that it does not use
		o.Mean, o.Std = defaults.Mean, defaults.Std
	}
	o.BGR = &c.bgr
	if c.Resample != nil {
		o.Filter = pillowFilters[*c.Resample]
		if o.Filter == "" {
			c.unsupported = append(c.unsupported, fmt.Sprintf("resample to %d", *c.Resample))
		}
	}
	if c.aliased && o.Filter == preprocess.Bilinear {
		o.Filter = preprocess.Linear
	}
	if c.blurred {
		o.Filter = preprocess.Gaussian
	}
	if c.blurred && c.Pad && o.Resize == preprocess.Stretch {
		o.Resize, o.Pad = preprocess.TopLeft, preprocess.PadBlack
	}
	return o
}

// maxAspect bounds the long side, as a multiple of the short one, where a file sets no bound.
const maxAspect = 16

// resizing returns the settings for the resize, the crop and the padding.
func (c *processorConfig) resizing(fixed bool) (o Overrides) {
	short := int(c.Size.Shortest)
	crops := c.Crop && c.CropSize.Height != 0
	pads := c.Pad && c.PadSize.Height != 0
	switch {
	case !c.Resize:
		o.Resize = preprocess.Native
	case short != 0 && c.Size.Longest != 0:
		o.Resize, o.Size = preprocess.Fit, Size{short, int(c.Size.Longest)}
	case short != 0 && (crops || fixed && !pads):
		o.Resize, o.Size = preprocess.Crop, Size{short, short}
	case short != 0:
		o.Resize, o.Size = preprocess.Fit, Size{short, min(maxAspect*short, maxSide)}
	case c.Size.MaxHeight != 0:
		o.Resize, o.Size = preprocess.TopLeft, Size{int(c.Size.MaxHeight), int(c.Size.MaxWidth)}
		o.Pad = preprocess.PadZero
	case c.Size.Height != 0 && c.closest:
		o.Resize, o.Size = preprocess.Closest, c.Size.size()
	case c.Size.Height != 0:
		o.Resize, o.Size = preprocess.Stretch, c.Size.size()
	default:
		if c.Size != (edges{}) {
			c.unsupported = append(c.unsupported, "size")
		}
		return o
	}
	if o.Resize.NeedsFreeSize() || o.Resize == preprocess.TopLeft {
		o.Stride = max(c.multiple, 1)
	}
	if c.multiple > 1 && (o.Resize == preprocess.Fit || o.Resize == preprocess.Native) {
		o.RoundDown = new(true)
	}
	if crops {
		c.addCrop(&o)
	}
	if pads {
		c.addPadding(&o)
	}
	return o
}

func (c *processorConfig) addCrop(o *Overrides) {
	crop := c.CropSize.size()
	switch {
	case o.Resize == preprocess.Stretch && o.Size == crop:
		return
	case o.Resize == preprocess.Stretch:
		o.Resize = preprocess.Squash
	case o.Resize != preprocess.Crop:
		c.unsupported = append(c.unsupported, "do_center_crop")
		return
	}
	o.Keep = min(max(float64(crop[0])/float64(o.Size[0]), 0.1), maxKeep)
	o.ResizeTo = o.Size
	o.Size = crop
	o.ResizeTo = unlessImplied(*o)
	o.RoundDown = new(true)
}

// addPadding pads right and below up to pad_size, with zeros after normalising.
func (c *processorConfig) addPadding(o *Overrides) {
	padded, needed := c.PadSize.size(), o.Size
	if o.Resize == preprocess.Fit {
		long := slices.Max(o.Size[:])
		needed = Size{long, long}
	}
	switch {
	case padded == o.Size && o.Resize != preprocess.TopLeft && o.Resize != preprocess.Fit:
	case o.Resize.Crops(), o.Resize == preprocess.Native, o.RoundDown != nil, padded[0] < needed[0], padded[1] < needed[1]:
		c.unsupported = append(c.unsupported, "pad_size")
	default:
		o.ResizeTo = o.Size
		o.Size = padded
		o.Pad = preprocess.PadZero
	}
}

func nearestMultiple(side, of whole) whole {
	step := max(of, 1)
	return whole(math.RoundToEven(float64(side)/float64(step))) * step
}
