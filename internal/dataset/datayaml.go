package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
)

// dataYAML is the file with which Ultralytics describes a dataset.
type dataYAML struct {
	Path         string
	Names        yaml.Node
	Keypoints    [2]int               `yaml:"kpt_shape"` // how many, and the numbers for each
	Sigmas       []float64            `yaml:"kpt_oks_sigmas"`
	MasksDir     string               `yaml:"masks_dir"`
	LabelMapping map[int]string       `yaml:"label_mapping"`
	Others       map[string]yaml.Node `yaml:",inline"` // the splits are among these

	file  string
	names []string
}

func parseDataYAML(file string) (*dataYAML, error) {
	content, err := text.ReadFile(file, maxTextSize)
	if err != nil {
		return nil, err
	}
	config := &dataYAML{file: file}
	if err := yaml.Unmarshal(content, config); err != nil {
		return nil, err
	}
	shape := config.Keypoints
	if shape != [2]int{} && (shape[0] < 1 || shape[0] > maxClasses || shape[1] != 2 && shape[1] != 3) {
		return nil, fmt.Errorf("kpt_shape is %v, expected the number of keypoints and then 2 or 3", shape)
	}
	invalid := func(sigma float64) bool { return !(sigma > 0) }
	if len(config.Sigmas) > 0 && (shape[0] > 0 && len(config.Sigmas) != shape[0] || slices.ContainsFunc(config.Sigmas, invalid)) {
		return nil, fmt.Errorf("kpt_oks_sigmas is %v, expected a number above 0 for each keypoint of kpt_shape",
			config.Sigmas)
	}
	if !config.Names.IsZero() {
		config.names, err = labels.ReadFile(file)
	}
	return config, err
}

// findDataYAML returns the file that describes the dataset in dir, or "". Tools
// call it data.yaml or dataset.yaml, and people name it after the dataset.
func findDataYAML(dir string) (string, error) {
	for _, name := range []string{"data.yaml", "dataset.yaml", "data.yml", "dataset.yml"} {
		file := filepath.Join(dir, name)
		if exists(file) {
			return file, nil
		}
	}
	files := slices.DeleteFunc(entries(dir), func(file string) bool {
		if !isYAML(file) {
			return true
		}
		var keys map[string]yaml.Node
		content, err := text.ReadFile(file, maxTextSize)
		if err != nil || yaml.Unmarshal(content, &keys) != nil {
			return true
		}
		_, hasNames := keys["names"]
		return !hasNames || !slices.ContainsFunc(slices.Collect(maps.Keys(keys)), isSplitName)
	})
	switch len(files) {
	case 0:
		return "", nil
	case 1:
		return files[0], nil
	}
	return "", hint.With(fmt.Errorf("several files describe a dataset: %s", Some(files)),
		"give one of them as --annotations")
}

// readConfiguredFolder reads a folder that has a data.yaml.
func readConfiguredFolder(root, split string) (*Dataset, error) {
	file, err := findDataYAML(root)
	if file == "" {
		return nil, err
	}
	d, err := readDataYAML(file, split)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Base(file), err)
	}
	return d, nil
}

func readDataYAML(file, split string) (*Dataset, error) {
	config, err := parseDataYAML(file)
	if err != nil {
		return nil, err
	}
	d := &Dataset{Format: YOLO}
	layout := config.layout()
	layout.images, err = config.locateSplit(d, split)
	if err != nil {
		return nil, err
	}
	return d, layout.read(d)
}

func (c *dataYAML) layout() *yoloLayout {
	return &yoloLayout{names: c.names, keypoints: c.Keypoints, sigmas: c.Sigmas, namesFile: c.file}
}

// places returns the folders and lists that a key of the file names.
func (c *dataYAML) places(key string) (places []string) {
	node := c.Others[key]
	if node.Decode(&places) != nil {
		places = []string{node.Value}
	}
	return slices.DeleteFunc(places, func(place string) bool { return place == "" })
}

// locateSplit returns the folders and lists that hold the images of a split. What
// it had to guess is noted in d.
func (c *dataYAML) locateSplit(d *Dataset, split string) (found []string, err error) {
	var present []string
	for _, key := range slices.Sorted(maps.Keys(c.Others)) {
		if len(c.places(key)) > 0 && (isSplitName(key) || key == "default" || strings.EqualFold(key, split)) {
			present = append(present, key)
		}
	}
	key, ok := chooseSplit(present, split)
	if !ok {
		err := fmt.Errorf("found no '%s:' that names the images", cmp.Or(split, "val"))
		if present != nil {
			err = hint.With(err, "choose one of these with --split: %s", Some(present))
		}
		return nil, err
	}
	if split == "" {
		d.noteOnlySplit(key)
	}
	for _, place := range c.places(key) {
		path, err := c.locate(d, slashed(place))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		found = append(found, path)
	}
	return found, nil
}

// locate finds the folder or list of a split. The file's 'path:' is often that of
// another machine, and Roboflow writes "../valid" for a folder beside the file.
func (c *dataYAML) locate(d *Dataset, place string) (string, error) {
	dir, root := filepath.Dir(c.file), slashed(c.Path)
	tries := []string{under(under(dir, root), place), under(dir, place), under(dir, strings.TrimPrefix(place, "../"))}
	if root != "" {
		tries = append(tries, under(root, place))
		for _, datasets := range datasetsFolders(dir) {
			tries = append(tries, under(under(datasets, root), place))
		}
	}
	first := slices.IndexFunc(tries, exists)
	if first >= 0 {
		return tries[first], nil
	}

	// Roboflow's SDK starts each path with the dataset's own folder, as it was when
	// it was downloaded. A single name, such as "images", could be another split's.
	absolute, _ := filepath.Abs(dir)
	parts := strings.Split(strings.TrimSuffix(place, "/"), "/")
	for i := 1; i < len(parts); i++ {
		path := filepath.Join(dir, filepath.Join(parts[i:]...))
		ownFolder := parts[i-1] == filepath.Base(absolute)
		if exists(path) && (ownFolder || len(parts)-i >= 2) {
			if !ownFolder {
				d.notef("there is no %s, so %s was used in its place", place, path)
			}
			return path, nil
		}
	}
	return "", hint.With(errors.New("there is no "+tries[0]), "set 'path:' in %s to the folder of the dataset",
		filepath.Base(c.file))
}

// datasetsFolders returns the places where Ultralytics' datasets folder may be: the
// one in its settings, and then the defaults, which are in or beside a project.
func datasetsFolders(dir string) (folders []string) {
	configDir, _ := os.UserConfigDir()
	configDir = cmp.Or(os.Getenv("YOLO_CONFIG_DIR"), configDir)
	for _, name := range []string{"Ultralytics/settings.json", "settings.json"} {
		var settings struct {
			Datasets string `json:"datasets_dir"`
		}
		content, err := text.ReadFile(filepath.Join(configDir, name), maxTextSize)
		if err == nil && jsonread.Unmarshal(content, &settings) == nil && settings.Datasets != "" {
			folders = append(folders, settings.Datasets)
		}
	}
	for _, project := range []string{".", "..", dir, filepath.Join(dir, ".."), filepath.Join(dir, "../..")} {
		folders = append(folders, filepath.Join(project, "datasets"))
	}
	return folders
}
