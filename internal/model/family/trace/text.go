package trace

import (
	"fmt"
	"strings"
)

// Run is adjacent fields that are alike.
type Run struct {
	Field // the first of them
	Width int
}

// Runs groups the fields. Those that are only scaled or activated stay apart if they come from different layers.
func (v *Value) Runs() []Run {
	var runs []Run
	for _, f := range v.Fields {
		if last := len(runs) - 1; last >= 0 && runs[last].Kind == f.Kind && runs[last].Layer == f.Layer && runs[last].OnGrid() == f.OnGrid() {
			runs[last].Width++
		} else {
			runs = append(runs, Run{f, 1})
		}
	}
	return runs
}

var kindNames = map[Kind]string{
	Raw: "raw", Sigmoid: "sigmoid", Softmax: "softmax", Computed: "computed", Constant: "constant",
	Image: "image index", Class: "class number", Index: "index",
}

func (r Run) String() string {
	name, named := kindNames[r.Kind]
	if r.OnGrid() {
		name = "position"
	} else if !named {
		name = "unknown"
	}
	return fmt.Sprint(r.Width, " ", name)
}

// String describes the fields and the levels, as in "4 raw + 80 sigmoid at strides 8, 16, 32".
func (v *Value) String() string {
	runs := v.Runs()
	var words []string
	for _, run := range runs[:min(len(runs), 8)] {
		words = append(words, run.String())
	}
	if len(runs) > len(words) {
		words = append(words, "more")
	}
	text := strings.Join(words, " + ")
	if len(v.Levels) == 0 || v.Levels[0].Stride == 0 {
		return text
	}

	words = nil
	for _, level := range v.Levels[:min(len(v.Levels), 8)] {
		word := fmt.Sprint(level.Stride)
		if level.Anchors > 1 {
			word += fmt.Sprintf(" (%d anchors)", level.Anchors)
		}
		words = append(words, word)
	}
	if len(words) == 1 {
		return text + " at stride " + words[0]
	}
	return text + " at strides " + strings.Join(words, ", ")
}
