package family

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/tensor"
)

// This file words the reasons why a model cannot be used.

// maxListed is the most outputs that a message describes.
const maxListed = 6

// cannotRead reports why infer cannot use the model, with the outputs that it saw.
func (r *resolver) cannotRead(format string, args ...any) error {
	all := r.model.Graph.Outputs
	var outputs []string
	for _, info := range all[:min(len(all), maxListed)] {
		outputs = append(outputs, info.Name+" "+info.Type.String())
	}
	if len(all) > maxListed {
		outputs = append(outputs, fmt.Sprintf("and %d more", len(all)-maxListed))
	}
	return fmt.Errorf("cannot decode a model that gives %s: %s", list(outputs), fmt.Sprintf(format, args...))
}

// modelArgument returns the model as it can be typed in a command.
func (r *resolver) modelArgument() string {
	path := cmp.Or(r.model.Path, "MODEL")
	if strings.ContainsAny(path, " \t'\"$&;|<>()*?`") {
		return strconv.Quote(path)
	}
	return path
}

// describeHint tells how to describe a head that no family has.
func (r *resolver) describeHint() string {
	return fmt.Sprintf("'ortrun inspect %s --write' starts a JSON file in which you can describe the head", r.modelArgument())
}

func (r *resolver) unknown(format string, args ...any) error {
	return hint.With(r.cannotRead(format, args...), "'ortrun run' runs any model and shows its raw outputs")
}

func (r *resolver) unknownHead() error {
	return hint.With(r.cannotRead("that is no head that ortrun knows%s", r.whatWasSeen()),
		"if it is a detector, %s; 'ortrun run' runs any model and shows its raw outputs", r.describeHint())
}

// undecoded refuses a detector whose boxes need a grid or anchors that are not known.
func (r *resolver) undecoded() error {
	return hint.With(r.cannotRead("its graph ends before any boxes are decoded, and no known family ends like it%s", r.whatWasSeen()),
		"export it again with its decoding, or %s", r.describeHint())
}

// whatWasSeen describes the fields of the outputs that could be traced.
func (r *resolver) whatWasSeen() string {
	var seen []string
	for _, p := range r.parts.all[:min(len(r.parts.all), maxListed)] {
		if len(p.trace.Fields) > 0 {
			seen = append(seen, p.trace.String())
		}
	}
	if seen == nil {
		return ""
	}
	return " (its fields are " + strings.Join(seen, "; ") + ")"
}

// describeHead words the fields of an undecoded head's first level, and its strides.
func (r *resolver) describeHead(h *rawHead) string {
	var runs, strides []string
	for _, p := range h.groups[0] {
		for _, run := range p.trace.Runs() {
			runs = append(runs, run.String())
		}
	}
	for _, level := range h.levels {
		strides = append(strides, strconv.Itoa(level.Stride))
	}
	return strings.Join(runs, " + ") + " fields at the strides " + list(strides)
}

// undecided refuses a model that fits several readings, and gives the command for each.
func (r *resolver) undecided(why, flag string, values ...string) error {
	var commands []string
	for _, value := range values {
		commands = append(commands, fmt.Sprintf("'ortrun infer -m %s %s %s IMAGE'", r.modelArgument(), flag, value))
	}
	return hint.With(r.cannotRead("it is ambiguous, because %s%s; pass %s %s", why, r.whatWasSeen(), flag, either(values)),
		"try %s; to keep the setting, put it in a MODEL.ortrun.json beside the model", either(commands))
}

// either lists choices, as in "a, b or c".
func either(choices []string) string {
	last := len(choices) - 1
	if last == 0 {
		return choices[0]
	}
	return list(choices[:last]) + " or " + choices[last]
}

// ambiguous refuses a model that needs a setting, and says how to give it.
func (r *resolver) ambiguous(why, setting string) error {
	return hint.With(r.cannotRead("it is ambiguous, because %s; pass %s", why, setting), "to keep the setting, put it in a MODEL.ortrun.json beside the model")
}

func (r *resolver) mismatch(format string, args ...any) error {
	return hint.With(r.cannotRead("it was taken for the family %s, but "+format, append([]any{r.Family}, args...)...),
		"'ortrun inspect' shows what the file holds; --family and --task choose another way to read it")
}

func (r *resolver) fixedSize(asked Size) error {
	return hint.With(
		fmt.Errorf("imgsz is %s, but the model's input is fixed at %s", tensor.FormatShape(asked[:]), tensor.FormatShape(r.image.size[:])),
		"leave out imgsz: it is for a model with a dynamic size, such as one that 'ortrun optimize' has written")
}
