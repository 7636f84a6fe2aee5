package family

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/jsonread"
	"ortrun/internal/base/pyliteral"
	"ortrun/internal/base/text"
	"ortrun/internal/model/labels"
	"ortrun/internal/result"
)

// Basis is how well a setting is known.
type Basis string

// The bases.
const (
	Stated   Basis = "stated"   // by a flag, a JSON file, the catalogue, the metadata, a config file or the graph
	Implied  Basis = "implied"  // by a family whose makers all use it
	Measured Basis = "measured" // from the weights
	Assumed  Basis = "assumed"  // it is the usual value, and the user is told so
	Unknown  Basis = "unknown"
)

// Origin says where a setting came from.
type Origin struct {
	Basis  Basis
	Source string // a file's name, or a word such as "flag"
	byUser bool   // a person wrote it for ortrun, so a conflict with the model is an error
}

// The origins that are no file.
var (
	fromFlag      = Origin{Stated, "flag", true}
	fromCatalogue = Origin{Basis: Stated, Source: "catalogue"}
	fromMetadata  = Origin{Basis: Stated, Source: "metadata"}
	fromShape     = Origin{Basis: Stated, Source: "shape"}
	fromGraph     = Origin{Basis: Stated, Source: "graph"}
	fromWeights   = Origin{Basis: Measured, Source: "weights"}
	fromFamily    = Origin{Basis: Implied, Source: "default"}
	fromHabit     = Origin{Basis: Assumed, Source: "default"}
	fromNowhere   = Origin{Basis: Unknown, Source: "default"}
)

// source is some settings with their origin.
type source struct {
	Overrides
	origin Origin
}

// choose returns a setting from the most trusted source that has it, and records its origin.
func choose[T comparable](r *resolver, key string, get func(*Overrides) T) T {
	var unset T
	for _, s := range r.sources {
		if value := get(&s.Overrides); value != unset {
			r.origins[key] = s.origin
			return value
		}
	}
	return unset
}

// named returns the labels that a source gives, or nil.
func (r *resolver) named() []string {
	for _, s := range r.sources {
		if s.Labels != nil {
			r.origins["labels"] = s.origin
			return s.Labels
		}
	}
	return nil
}

// givesScaling says whether the source states how to scale pixels, by numbers and not by a recipe's name.
func (s source) givesScaling() bool {
	return s.origin.Basis == Stated && s.Pixels == "" && (s.Mean != nil || s.Scale != 0)
}

// userGivesScaling says whether a flag or a JSON file gives the scaling in numbers. Such
// a user has read the model's code, so what else is unknown is assumed, with a warning.
func (r *resolver) userGivesScaling() bool {
	return slices.ContainsFunc(r.sources, func(s source) bool { return s.origin.byUser && s.givesScaling() })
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

// SidecarFor returns the path at which a model's MODEL.ortrun.json is, or would be written.
func SidecarFor(model string) string {
	return cmp.Or(Sidecar(model), strings.TrimSuffix(model, filepath.Ext(model))+".ortrun.json")
}

// readSources reads every source that does not depend on the model's family.
func (r *resolver) readSources(flags Overrides) error {
	if err := flags.Check(); err != nil {
		return err
	}
	r.sources = []source{{flags, fromFlag}}
	if path := Sidecar(r.file.Path); path != "" {
		data, err := text.ReadFile(path, maxFileSize)
		if err != nil {
			return err
		}
		if err := r.addJSON(data, Origin{Stated, filepath.Base(path), true}); err != nil {
			return err
		}
		r.Files = append(r.Files, path)
	}
	if flags.Catalogue != nil {
		if err := r.addJSON(flags.Catalogue, fromCatalogue); err != nil {
			return err
		}
	}
	if spec, ok := r.file.Meta(MetadataKey); ok {
		if err := r.addJSON([]byte(spec), fromMetadata); err != nil {
			return err
		}
	}
	r.addMetadata()
	return nil
}

func (r *resolver) addJSON(data []byte, origin Origin) error {
	o, err := parseOverrides(data)
	if err != nil {
		return hint.With(fmt.Errorf("%s: %w", origin.Source, err), `expected a JSON object such as {"family": "yolov8", "imgsz": 640, "labels": ["cat", "dog"]}`)
	}
	r.sources = append(r.sources, source{o, origin})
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
	for _, entry := range r.file.Metadata {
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
	r.sources = append(r.sources, source{o, fromMetadata})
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
	task, _ := r.file.Meta("task")
	_, named := r.file.Meta("names")
	return named && slices.Contains(result.Tasks, result.Task(task))
}

// saysEndToEnd returns whether the metadata calls the model end-to-end, by either of
// the two keys that Ultralytics itself consults. says is false if it has neither.
func (r *resolver) saysEndToEnd() (is, says bool) {
	end2end, says := r.file.Meta("end2end")
	literal, _ := r.file.Meta("args")
	parsed, _ := pyliteral.Parse(literal) // older exports have none
	args, _ := parsed.(map[string]any)
	is = end2end == "True" || args["nms"] == true
	return is, is || says
}

func (r *resolver) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
