package family

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
)

// Overrides returns the content of a MODEL.ortrun.json that gives this Spec, without the
// labels. What is unknown or only assumed is left out, so that writing it down does not confirm it.
func (s *Spec) Overrides() Overrides {
	r, h := &s.Recipe, &s.Head
	o := Overrides{Stride: s.Stride, Conf: s.Conf, IoU: s.IoU, Head: s.headOverrides(), TaskOverrides: s.taskOverrides()}
	if s.IsKnown("task") {
		o.Family, o.Task = s.Family, s.Task
	} else {
		o.TaskOverrides = TaskOverrides{}
	}
	if !s.IsKnown("output") {
		o.Output = ""
	}
	if s.IsKnown("imgsz") {
		o.Size = sizeOf(r.Size)
	}
	if s.IsKnown("resize") {
		o.Resize, o.Filter, o.Keep = r.Resize, r.Filter, r.Keep
		o.Pad, o.ResizeTo = r.Pad, sizeOf(r.ResizeTo)
	}
	if r.RoundDown {
		o.RoundDown = new(true)
	}
	if s.IsKnown("bgr") {
		o.BGR = new(r.BGR)
	}
	if s.IsKnown("scale") {
		o.Scale, o.Mean, o.Std = Scale(r.Scale), new(Triple(r.Mean)), new(Triple(r.Std))
	}
	if h.KeypointSize > 0 && h.Extra > 0 {
		o.Keypoints = [2]int{h.Extra / h.KeypointSize, h.KeypointSize}
	}
	o.Inputs = s.constants()
	return o
}

// headOverrides returns the description of a detector's head, or nil for another model.
func (s *Spec) headOverrides() *HeadOverrides {
	if !s.Head.HasRows() {
		return nil
	}
	return &HeadOverrides{s.Head.Decoding, activationNames[s.Head.Scoring], !s.IsKnown("anchors")}
}

// taskOverrides returns the keys that matter to a model with no boxes, as a user would write them.
func (s *Spec) taskOverrides() (o TaskOverrides) {
	h := &s.Head
	o.Output, o.OutputRange, o.Pooling = h.OutputName, h.Range, h.Pooling
	if s.has("logits") {
		o.Logits = new(h.Scoring != post.Direct)
	}
	if s.has("independent") {
		o.Independent = new(h.Independent)
	}
	switch {
	case h.Form == post.TextMap:
		o.DBThreshold, o.DBBoxThreshold, o.DBUnclip = &h.DB.Threshold, &h.DB.BoxThreshold, h.DB.Unclip
	case h.Form == post.Steps && s.IsKnown("blank"):
		o.Blank = s.blank()
	}
	return o
}

func (s *Spec) blank() string {
	if s.Head.Blank == 0 {
		return "first"
	}
	return "last"
}

// Store puts settings into a model's metadata. It returns the Spec that the model then gives
// by itself, with none of the files that lie beside it now.
func Store(m *onnx.Model, settings Overrides) (*Spec, error) {
	data, err := settings.JSON()
	if err != nil {
		return nil, err
	}
	m.Metadata = slices.Clone(m.Metadata)
	m.SetMeta(MetadataKey, string(data))
	alone := *m
	alone.Path = ""
	return Resolve(&alone, Overrides{AllowUnknown: true})
}

// Draft returns a MODEL.ortrun.json for the user to edit. For a model whose outputs are
// understood, it spells out spec. For any other spec is nil, and the draft has what the
// graph shows. Its box is "?", and fields that may be several things are "skip".
func Draft(m *onnx.Model, spec *Spec) (draft Overrides, err error) {
	if spec != nil {
		draft = spec.Overrides()
		draft.Labels = spec.Labels
		return draft, nil
	}
	r := newResolver(m)
	if err := r.findInputs(); err != nil {
		return draft, err
	}
	if err := r.traceOutputs(); err != nil {
		return draft, err
	}
	boxes := r.model.Skipped(nil)
	if grid := r.model.Undecoded(); grid != nil {
		boxes = grid.Sketch()
	}
	draft.Head = &HeadOverrides{Decoding: boxes.Decoding, Activation: activationNames[post.Direct]}
	draft.Head.Coding = "?"
	if boxes.Logits {
		draft.Head.Activation = "?"
	}
	return draft, nil
}

// JSON returns the settings on one line, as MODEL.ortrun.json or the metadata holds them.
func (o *Overrides) JSON() ([]byte, error) { return json.Marshal(o) }

// numberList matches a list of numbers that is spread over several lines.
var numberList = regexp.MustCompile(`\[\n[-+.\deE,\s]+\]`)

// IndentedJSON returns the settings as a file for people to edit.
func (o *Overrides) IndentedJSON() ([]byte, error) {
	data, err := json.Marshal(o, jsontext.WithIndent("  "))
	oneLine := func(list []byte) []byte {
		return fmt.Appendf(nil, "[%s]", bytes.Join(bytes.Fields(list[1:len(list)-1]), []byte(" ")))
	}
	return append(numberList.ReplaceAllFunc(data, oneLine), '\n'), err
}
