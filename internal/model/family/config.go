package family

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
	"ortrun/internal/preprocess"
)

type whole = jsonread.Whole

// modelConfig is what we read of a config.json, from transformers or timm.
type modelConfig struct {
	Type          string            `json:"model_type"`
	Architectures []string          `json:"architectures"`
	Problem       string            `json:"problem_type"`
	Labels        map[string]string `json:"id2label"`
	Timm          *struct {
		Mean          *Triple           `json:"mean"`
		Std           *Triple           `json:"std"`
		Interpolation preprocess.Filter `json:"interpolation"`
		Keep          float64           `json:"crop_pct"`
	} `json:"pretrained_cfg"`
}

// processorConfig is what we read of a preprocessor_config.json.
type processorConfig struct {
	Rescale   *bool   `json:"do_rescale"`
	Factor    Scale   `json:"rescale_factor"`
	Normalise *bool   `json:"do_normalize"`
	Mean      *Triple `json:"image_mean"`
	Std       *Triple `json:"image_std"`
	Resample  whole   `json:"resample"` // Pillow's number
	Size      edges   `json:"size"`
	MaxSize   whole   `json:"max_size"`
	Crop      *bool   `json:"do_center_crop"`
	CropSize  edges   `json:"crop_size"`
	Keep      float64 `json:"crop_pct"`
}

// edges is a size in any of the forms that transformers has written.
type edges struct {
	Height   whole `json:"height"`
	Width    whole `json:"width"`
	Shortest whole `json:"shortest_edge"`
	Longest  whole `json:"longest_edge"`
	side     whole // a bare number, whose meaning depends on the other keys
}

func (e *edges) UnmarshalJSON(data []byte) error {
	if jsonread.Unmarshal(data, &e.side) == nil {
		return nil
	}
	type object edges
	return jsonread.Unmarshal(data, (*object)(e))
}

// addConfigs adds the layers of the Hugging Face config files that lie beside the
// model, or above its onnx folder as in a repository, and returns the config.json.
func (r *resolver) addConfigs() (config modelConfig, err error) {
	if r.config != nil {
		return *r.config, nil
	}
	r.config = &config
	if r.model.Path == "" || r.ultralytics() {
		return config, nil
	}
	path, err := r.readConfig("config.json", &config)
	if err != nil {
		return config, err
	}
	var o Overrides
	if config.Labels != nil {
		o.Labels, err = labels.ReadFile(path)
		if err != nil {
			return config, err
		}
	}
	if t := config.Timm; t != nil {
		o.Mean, o.Std, o.Filter, o.Keep = t.Mean, t.Std, t.Interpolation, t.Keep
	}
	var processor processorConfig
	_, err = r.readConfig("preprocessor_config.json", &processor)
	if err != nil {
		return config, err
	}
	for _, l := range []layer{{Overrides: processor.overrides(), origin: "preprocessor_config.json"}, {Overrides: o, origin: "config.json"}} {
		if err := l.Check(); err != nil {
			return config, fmt.Errorf("%s: %w", l.origin, err)
		}
		r.layers = append(r.layers, l)
	}
	return config, nil
}

// readConfig reads the named file into config, and returns its path or "".
func (r *resolver) readConfig(name string, config any) (string, error) {
	dir, err := filepath.Abs(filepath.Dir(r.model.Path))
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	data, err := text.ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) && filepath.Base(dir) == "onnx" {
		path = filepath.Join(dir, "..", name)
		data, err = text.ReadFile(path, maxFileSize)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if err := jsonread.Unmarshal(data, config); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	r.Files = append(r.Files, path)
	return path, nil
}

func (p *processorConfig) overrides() Overrides {
	off := func(flag *bool) bool { return flag != nil && !*flag }
	o := Overrides{Scale: p.Factor, Mean: p.Mean, Std: p.Std, Keep: p.Keep}
	if off(p.Rescale) {
		o.Scale = 1
	}
	if off(p.Normalise) { // RT-DETR's lists a mean that it does not use
		o.Mean, o.Std = defaults.Mean, defaults.Std
	}
	o.Filter = map[whole]preprocess.Filter{2: preprocess.Bilinear, 3: preprocess.Bicubic}[p.Resample]

	short := int(cmp.Or(p.Size.Shortest, p.Size.side, p.Size.Height))
	crop := Size{int(cmp.Or(p.CropSize.Height, p.CropSize.side)), int(cmp.Or(p.CropSize.Width, p.CropSize.side))}
	switch long := int(cmp.Or(p.Size.Longest, p.MaxSize)); {
	case short <= 0:
	case long > 0:
		o.Resize, o.Size = preprocess.Fit, Size{short, long}
	case crop[0] > 0 && !off(p.Crop):
		o.Resize, o.Size, o.Keep = preprocess.Crop, crop, min(float64(crop[0])/float64(short), 1)
	case p.Keep > 0 || p.Size.Shortest > 0:
		o.Resize, o.Size = preprocess.Crop, Size{short, short}
	default:
		o.Resize, o.Size = preprocess.Stretch, Size{short, cmp.Or(int(p.Size.Width), short)}
	}
	if slices.Min(o.Size[:]) < 1 || slices.Max(o.Size[:]) > maxSide {
		o.Size = Size{}
	}
	return o
}
