package family

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ortrun/internal/result"
)

// Overrides returns the content of a MODEL.ortrun.json that gives this Spec,
// without the labels. A scale, mean or std that is only the family's default is
// left out, so that infer still says that it is assumed.
func (s *Spec) Overrides() Overrides {
	r := &s.Recipe
	o := Overrides{
		Family: s.Family, Task: s.Task, Size: Size{r.Size.Y, r.Size.X}, Stride: s.Stride,
		Resize: r.Resize, Filter: r.Filter, Keep: r.Keep, BGR: new(r.BGR), IoU: s.IoU,
	}
	o.PixelOverrides = s.pixelOverrides()
	o.TaskOverrides = s.taskOverrides()
	if !s.IsDefault("scale") {
		o.Scale = Scale(r.Scale)
	}
	if !s.IsDefault("mean") {
		o.Mean = new(Triple(r.Mean))
	}
	if !s.IsDefault("std") {
		o.Std = new(Triple(r.Std))
	}
	if h := &s.Head; h.KeypointSize > 0 && h.Extra > 0 {
		o.Keypoints = [2]int{h.Extra / h.KeypointSize, h.KeypointSize}
	}
	// The other heads are found again from the family's name and the outputs' shapes.
	if finder := find(s.Family).finder; s.origins["head"] != "" || finder != inTable && finder != inLogits || s.isRecoded() {
		o.Head = s.headOverrides()
	}
	return o
}

// isRecoded says whether the graph has shown that the boxes are not coded as is usual in the family.
func (s *Spec) isRecoded() bool {
	usual := find(s.Family).head
	return s.Head.Unit != usual.Unit || s.Head.Coding != usual.Coding && s.Task != result.OBB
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
