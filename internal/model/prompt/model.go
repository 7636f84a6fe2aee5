package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/text"
	"ortrun/internal/model/checkpoint"
	"ortrun/internal/model/hub"
	"ortrun/internal/onnx"
	"ortrun/internal/result"
)

// kind is how the makers of some models use them.
type kind struct {
	task     result.Task
	template string
	length   int // the most tokens in a text, unless config.json says otherwise
	// isSigLIP says that each class has a sigmoid of its own, and that the text tower was trained
	// on lower case, padded to its full length. The others' towers never see their padding.
	isSigLIP bool
}

// kinds has a row for each model_type.
var kinds = map[string]kind{
	"clip":   {task: result.Classify, template: DefaultTemplate, length: 77},
	"siglip": {task: result.Classify, template: DefaultTemplate, length: 64, isSigLIP: true},
	"owlvit": {task: result.Detect, template: placeholder, length: 16},
	"owlv2":  {task: result.Detect, template: placeholder, length: 16},
}

// towers gives the graphs of one model.
type towers interface {
	// embedding returns the graph that embeds pictures.
	embedding() (*onnx.Model, error)
	// scoring returns the graph of [Model.Scoring], and any warning about it.
	scoring() (m *onnx.Model, warning string, err error)
	// textPath returns the file with the text tower's weights, and fetches it if need be.
	textPath(ctx context.Context) (string, error)
	// text returns the text tower in that file. Its one output has a vector for each text.
	text(path string) (*onnx.Model, error)
}

// Model is a model that reads both pictures and text. Its methods may be called from many goroutines.
type Model struct {
	kind   kind
	towers towers
	memory memory
	// busy is held while the text tower is loaded, so that there is never a second copy of it.
	busy chan struct{}
}

// Open returns the model that was found, or nil if that reads no text. It reads no weights.
func Open(found hub.Model, client *hub.Client) (*Model, error) {
	c, ok := readConfig(found.Path)
	if !ok {
		return nil, nil
	}
	m := &Model{kind: c.kind, busy: make(chan struct{}, 1)}
	var err error
	switch {
	case checkpoint.Is(found.Path):
		m.towers, err = openCheckpoint(found, c)
	case found.Text != "" && c.kind.task == result.Classify:
		m.towers = &split{found: found, client: client, config: c}
	default:
		m.towers, err = openJoint(found, c)
	}
	if m.towers == nil {
		return nil, err
	}
	return m, err
}

// Fetch downloads the text tower of a model that has it in a second file.
func Fetch(ctx context.Context, found hub.Model, client *hub.Client) error {
	if _, readsText := readConfig(found.Path); !readsText || found.Text == "" {
		return nil
	}
	_, err := client.Resolve(ctx, found.Text)
	return err
}

// Task returns the task that the model has with prompts.
func (m *Model) Task() result.Task { return m.kind.task }

// Embedding returns the graph that embeds pictures. A detector has none.
func (m *Model) Embedding() (*onnx.Model, error) { return m.towers.embedding() }

// Scoring returns the graph that scores pictures against prompts, and any warning about it. [Model.Describe]
// says how it is read and fed. A classifier's has
// the picture's embedding as a further output, [ImageVectors].
func (m *Model) Scoring() (*onnx.Model, string, error) { return m.towers.scoring() }

// Warnings returns what the user should hear about the scores for so many prompts. ofGraph is that of [Model.Scoring].
func (m *Model) Warnings(ofGraph string, prompts int) []string {
	switch {
	case prompts == 1 && m.kind.task == result.Classify && !m.kind.isSigLIP:
		return []string{"CLIP shares a score of 1 among its prompts, so a single prompt always gets all of it; add what else a picture may show"}
	case ofGraph != "":
		return []string{ofGraph}
	}
	return nil
}

// config is what we read of a config.json, from transformers or from OpenCLIP.
type config struct {
	Type       string      `json:"model_type"`
	Projection int         `json:"projection_dim"`
	Text       towerConfig `json:"text_config"`
	OldText    towerConfig `json:"text_config_dict"`
	Vision     towerConfig `json:"vision_config"`

	OpenCLIPWidth int          `json:"embed_dim"`
	OpenCLIPText  *towerConfig `json:"text_cfg"`
	OpenCLIPBias  *float64     `json:"init_logit_bias"` // only a SigLIP has one

	// The user may add these two numbers of the checkpoint, which an export in two files lacks.
	LogitScale *float64 `json:"logit_scale"`
	LogitBias  *float64 `json:"logit_bias"`

	kind kind
	path string
}

type towerConfig struct {
	Width          int    `json:"hidden_size"`
	Length         int    `json:"max_position_embeddings"`
	OpenCLIPLength int    `json:"context_length"`
	OtherTower     string `json:"hf_model_name"` // such as XLM-RoBERTa, whose texts are prepared otherwise
}

// readConfig says whether the model at path has a config.json that names one of the [kinds].
// Whoever reads the model next reports a file that is damaged.
func readConfig(path string) (c config, ok bool) {
	c.path = beside(path, "config.json")
	data, err := text.ReadFile(c.path, maxFileSize)
	if err != nil || jsonread.Unmarshal(data, &c) != nil {
		return c, false
	}
	if tower := c.OpenCLIPText; c.Type == "" && tower != nil && tower.OtherTower == "" {
		c.Type, c.Text.Length = "clip", tower.OpenCLIPLength
		if c.OpenCLIPBias != nil {
			c.Type = "siglip"
		}
	}
	c.kind, ok = kinds[c.Type]
	c.kind.length = cmp.Or(c.OldText.Length, c.Text.Length, c.kind.length)
	return c, ok
}

// width returns the number of values in a vector.
func (c *config) width() int {
	if c.kind.isSigLIP {
		return cmp.Or(c.OpenCLIPWidth, c.Vision.Width, 768)
	}
	return cmp.Or(c.OpenCLIPWidth, c.Projection, 512)
}

// beside returns the path of a file that goes with a model: in its folder or, as in a repository, in the one above.
func beside(model, name string) string {
	dir, err := filepath.Abs(filepath.Dir(model))
	if err != nil {
		dir = filepath.Dir(model)
	}
	path := filepath.Join(dir, name)
	if isMissing(path) && slices.Contains([]string{"onnx", "visual", "textual"}, filepath.Base(dir)) {
		return filepath.Join(filepath.Dir(dir), name)
	}
	return path
}

// padToken returns the token that a folder's tokenizer pads with.
func padToken(dir string) (string, error) {
	path := filepath.Join(dir, "tokenizer_config.json")
	data, err := text.ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has no tokenizer_config.json to say which token pads a text", dir)
	} else if err != nil {
		return "", err
	}
	var content struct {
		Pad any `json:"pad_token"`
	}
	if err := jsonread.Unmarshal(data, &content); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if object, ok := content.Pad.(map[string]any); ok {
		content.Pad = object["content"]
	}
	token, _ := content.Pad.(string)
	return token, nil
}
