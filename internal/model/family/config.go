package family

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
	"ortrun/internal/preprocess"
)

// modelConfig is what we read of a config.json, from transformers or timm.
type modelConfig struct {
	Type    string            `json:"model_type"`
	Problem string            `json:"problem_type"`
	Labels  map[string]string `json:"id2label"`
}

// timmFile is what only timm writes in a config.json.
type timmFile struct {
	Architecture any         `json:"architecture"`
	Config       *timmConfig `json:"pretrained_cfg"`
	Labels       any         `json:"label_names"`
	InputSize    any         `json:"input_size"` // in its oldest files, where all keys are at the top
}

// timmConfig is timm's pretrained_cfg.
type timmConfig struct {
	InputSize     []jsonread.Whole  `json:"input_size"` // channels, height and width
	Mean          *Triple           `json:"mean"`
	Std           *Triple           `json:"std"`
	Interpolation preprocess.Filter `json:"interpolation"`
	Keep          float64           `json:"crop_pct"`
	CropMode      string            `json:"crop_mode"`
	Labels        any               `json:"label_names"`
	OldLabels     any               `json:"labels"`
}

// configFile is a JSON file that came with the model. Its path is "" if there is none.
type configFile struct {
	path string
	data []byte
}

func (f configFile) decode(value any) error {
	if f.path == "" {
		return nil
	}
	return f.wrap(jsonread.Unmarshal(f.data, value))
}

func (f configFile) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// addConfigs adds the Hugging Face config files that lie beside the model, or above
// its onnx folder as in a repository.
func (r *resolver) addConfigs() error {
	if r.file.Path == "" || r.ultralytics() {
		return nil
	}
	file, err := r.readConfig("config.json")
	if err != nil {
		return err
	}
	var timm timmFile
	err = cmp.Or(file.decode(&r.config), file.decode(&timm))
	if err == nil && timm.Config == nil && timm.Architecture != nil && timm.InputSize != nil {
		err = file.decode(&timm.Config)
	}
	if err != nil {
		return err
	}

	var o Overrides
	if timm.Config != nil { // transformers too takes it before any processor's file
		o = r.timmOverrides(timm.Config)
	} else if err := cmp.Or(r.addProcessor(), r.addOpenCLIP()); err != nil {
		return err
	}
	o.Labels, err = configLabels(&r.config, &timm)
	if err != nil {
		return file.wrap(err)
	}
	return r.addConfigSource(o, file)
}

func (r *resolver) addConfigSource(o Overrides, file configFile) error {
	for _, size := range []Size{o.Size, o.ResizeTo} {
		if size != (Size{}) && (slices.Min(size[:]) < 1 || slices.Max(size[:]) > maxSide) {
			return file.wrap(fmt.Errorf("it gives a size of %d by %d, expected sides from 1 to %d", size[0], size[1], maxSide))
		}
	}
	r.sources = append(r.sources, source{o, Origin{Basis: Stated, Source: filepath.Base(file.path)}})
	return file.wrap(o.Check())
}

// readConfig reads the named file, if the model has one.
func (r *resolver) readConfig(name string) (configFile, error) {
	dir, err := filepath.Abs(filepath.Dir(r.file.Path))
	if err != nil {
		return configFile{}, err
	}
	path := filepath.Join(dir, name)
	data, err := text.ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) && filepath.Base(dir) == "onnx" {
		path = filepath.Join(dir, "..", name)
		data, err = text.ReadFile(path, maxFileSize)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return configFile{}, nil
	} else if err != nil {
		return configFile{}, err
	}
	r.Files = append(r.Files, path)
	return configFile{path, data}, nil
}

// configLabels returns the class names of a config.json, or nil if it has none.
func configLabels(config *modelConfig, timm *timmFile) ([]string, error) {
	byID := map[string]any{}
	for id, name := range config.Labels {
		byID[id] = name
	}
	places := []any{timm.Labels, byID}
	if c := timm.Config; c != nil {
		places = []any{timm.Labels, c.Labels, c.OldLabels, byID}
	}
	for _, names := range places {
		list, _ := names.([]any)
		dict, _ := names.(map[string]any)
		if len(list)+len(dict) > 0 {
			return labels.FromValue(names)
		}
	}
	return nil, nil
}

// timmOverrides follows timm's resolve_data_config, and its transform for evaluation.
func (r *resolver) timmOverrides(c *timmConfig) Overrides {
	o := Overrides{
		Mean: cmp.Or(c.Mean, &imageNetMean), Std: cmp.Or(c.Std, &imageNetStd),
		Filter: cmp.Or(c.Interpolation, preprocess.Bicubic), Keep: cmp.Or(c.Keep, 0.875), Resize: preprocess.Crop,
		BGR: new(false),
	}
	if len(c.InputSize) == 3 {
		o.Size = Size{int(c.InputSize[1]), int(c.InputSize[2])}
		// Where the division lands just below a whole number, timm's floor loses a pixel that ours keeps.
		for axis, side := range o.Size {
			o.ResizeTo[axis] = int(math.Floor(float64(side) / o.Keep))
		}
		o.ResizeTo = unlessImplied(o)
	}
	if !slices.Contains(preprocess.Filters, o.Filter) {
		r.notef("config.json asks for the interpolation %q, which ortrun does not have; it uses bicubic, so the scores may differ from timm's", o.Filter)
		o.Filter = preprocess.Bicubic
	}
	switch c.CropMode {
	case "", "center":
	case "squash":
		o.Resize = preprocess.Squash
	case "border":
		o.Resize = preprocess.Border
	default:
		r.notef("config.json asks for the crop_mode %q, which ortrun does not know; it crops the middle", c.CropMode)
	}
	return o
}

// addOpenCLIP adds the source that is a preprocess_cfg.json, which immich keeps with its exports of OpenCLIP.
func (r *resolver) addOpenCLIP() error {
	file, err := r.readConfig("preprocess_cfg.json")
	if err != nil || file.path == "" {
		return err
	}
	c := struct {
		Size   Size              `json:"size"`
		Mean   Triple            `json:"mean"`
		Std    Triple            `json:"std"`
		Filter preprocess.Filter `json:"interpolation"`
		Mode   string            `json:"resize_mode"`
	}{Mean: clipMean, Std: clipStd, Filter: preprocess.Bicubic, Mode: "shortest"}
	if err := file.decode(&c); err != nil {
		return err
	}
	resize := map[string]preprocess.Resize{"shortest": preprocess.Crop, "squash": preprocess.Stretch}[c.Mode]
	if resize == "" {
		return file.wrap(fmt.Errorf("resize_mode is %.40q, expected shortest or squash", c.Mode))
	}
	o := Overrides{Size: c.Size, Resize: resize, Keep: 1, Filter: c.Filter, Scale: 255, Mean: &c.Mean, Std: &c.Std, BGR: new(false)}
	return r.addConfigSource(o, file)
}

// unlessImplied returns a crop's ResizeTo, or nothing if its Keep gives that size anyway.
func unlessImplied(o Overrides) Size {
	recipe := preprocess.Recipe{Resize: preprocess.Crop, Size: o.Size.point(), Keep: o.Keep}
	if sizeOf(recipe.Target()) == o.ResizeTo {
		return Size{}
	}
	return o.ResizeTo
}
