package family

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/pyliteral"
	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
)

// layer is one source of settings.
type layer struct {
	Overrides
	origin string
	stated bool // a person wrote it for ortrun, so a conflict with the model is an error
}

// MetadataKey is the entry of a model's metadata that may hold a MODEL.ortrun.json.
const MetadataKey = "ortrun_spec"

// maxFileSize bounds a sidecar or config file. ImageNet-21k's labels take 1.5 MB.
const maxFileSize = 16 << 20

// Sidecar returns the path of the MODEL.ortrun.json beside a model's file, or "".
func Sidecar(model string) string {
	for _, stem := range []string{model, strings.TrimSuffix(model, filepath.Ext(model))} {
		if _, err := os.Lstat(stem + ".ortrun.json"); model != "" && err == nil {
			return stem + ".ortrun.json"
		}
	}
	return ""
}

// readLayers reads every source that does not depend on the model's family.
func (r *resolver) readLayers(flags Overrides) error {
	if err := flags.Check(); err != nil {
		return err
	}
	r.layers = []layer{{flags, fromFlag, true}}
	if path := Sidecar(r.model.Path); path != "" {
		data, err := text.ReadFile(path, maxFileSize)
		if err != nil {
			return err
		}
		if err := r.addJSON(data, filepath.Base(path), true); err != nil {
			return err
		}
		r.Files = append(r.Files, path)
	}
	if flags.Catalogue != nil {
		if err := r.addJSON(flags.Catalogue, fromCatalogue, false); err != nil {
			return err
		}
	}
	if spec, ok := r.model.Meta(MetadataKey); ok {
		if err := r.addJSON([]byte(spec), fromMetadata, false); err != nil {
			return err
		}
	}
	r.addMetadata()
	return nil
}

func (r *resolver) addJSON(data []byte, origin string, stated bool) error {
	o, err := parseOverrides(data)
	if err != nil {
		return hint.With(fmt.Errorf("%s: %w", origin, err), `expected a JSON object such as {"family": "yolov8", "imgsz": 640, "labels": ["cat", "dog"]}`)
	}
	r.layers = append(r.layers, layer{o, origin, stated})
	return nil
}

func parseOverrides(data []byte) (o Overrides, err error) {
	if err := jsonread.UnmarshalSettings(data, &o); err != nil {
		return o, err
	}
	return o, o.Check()
}

// addMetadata reads what Ultralytics and YOLOv5 write. Other tools use the same
// keys for other things, so a value that makes no sense is ignored with a note.
func (r *resolver) addMetadata() {
	var o Overrides
	for _, entry := range r.model.Metadata {
		var err error
		next := o
		switch entry.Key {
		case "task":
			next.Task = result.Task(entry.Value)
		case "names":
			next.Labels, err = labels.Parse(entry.Value)
		case "imgsz":
			err = next.Size.Set(entry.Value)
		case "stride":
			next.Stride, err = strconv.Atoi(entry.Value)
		case "kpt_shape":
			var shape Size
			err = shape.Set(entry.Value)
			next.Keypoints = shape
		}
		err = errors.Join(err, next.Check())
		if err != nil {
			r.notef("the metadata's %s is ignored: %v", entry.Key, err)
		} else {
			o = next
		}
	}
	if onlyNumbers(o.Labels) {
		o.Labels = nil
	}
	r.layers = append(r.layers, layer{Overrides: o, origin: fromMetadata})
}

// onlyNumbers says whether each class is named by its own number, which is what
// an exporter writes when it has no names.
func onlyNumbers(names []string) bool {
	for class, name := range names {
		if name != strconv.Itoa(class) {
			return false
		}
	}
	return true
}

// ultralytics says whether the metadata is that of Ultralytics' exporter.
func (r *resolver) ultralytics() bool {
	task, _ := r.model.Meta("task")
	_, named := r.model.Meta("names")
	return named && task != "" && (&Overrides{Task: result.Task(task)}).Check() == nil
}

// saysEndToEnd says whether the metadata calls the model end-to-end, by either
// of the two keys that Ultralytics itself consults.
func (r *resolver) saysEndToEnd() bool {
	end2end, _ := r.model.Meta("end2end")
	literal, _ := r.model.Meta("args")
	parsed, _ := pyliteral.Parse(literal) // older exports have none
	args, _ := parsed.(map[string]any)
	return end2end == "True" || args["nms"] == true
}

func (r *resolver) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
