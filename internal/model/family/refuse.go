package family

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/tensor"
)

// This file words the reasons why a model cannot be used.

// A Question says that a model's outputs can be read, but that some settings are unknown.
type Question struct{ Unknown []string }

func (q *Question) Error() string {
	return "the model does not say " + strings.Join(q.Unknown, ", or ")
}

// openPoint is something that is not known, with the way to tell it.
type openPoint struct{ what, how string }

func (r *resolver) ask(what, how string) { r.open = append(r.open, openPoint{what, how}) }

// question returns the error for the open points, with up to three lines of advice.
func (r *resolver) question() error {
	q := &Question{}
	var hows []string
	for _, point := range r.open {
		q.Unknown = append(q.Unknown, point.what)
		hows = append(hows, point.how)
	}
	last := len(hows) - 1
	lines := []string{strings.Join(hows[:last], "; "), hows[last]}
	keep := fmt.Sprintf("'ortrun inspect %s --write' with the same flags keeps the choice", r.modelArgument())
	if Sidecar(r.file.Path) != "" {
		keep = "the keys of " + r.sidecarName() + " have the flags' names, and keep the choice"
	}
	if flags := r.usualFlags(); flags != "" {
		keep += "; earlier versions guessed " + flags
	}
	return hint.Lines(q, append(lines, keep)...)
}

// usualFlags returns the flags that take the usual value of each setting that is unknown.
func (r *resolver) usualFlags() string {
	isVector := (r.shown.Linear || r.shown.Arithmetic) && len(r.model.Outputs) == 1
	isKnown := r.IsKnown("scale") && r.IsKnown("bgr") && r.IsKnown("resize")
	if isKnown && r.IsKnown("task") || !r.IsKnown("task") && !isVector {
		return ""
	}
	var flags []string
	if isVector {
		flags = append(flags, "--task classify")
	}
	if !isKnown {
		recipe := &r.Recipe
		flags = append(flags, Overrides{Scale: Scale(recipe.Scale), Mean: new(Triple(recipe.Mean)), Std: new(Triple(recipe.Std))}.Flags())
	}
	return strings.Join(flags, " ")
}

// oneOrOther lists choices, as in "a, b or c".
func oneOrOther(choices []string) string {
	last := len(choices) - 1
	return strings.TrimPrefix(list(choices[:last])+" or "+choices[last], " or ")
}

// cannotRead reports why infer cannot use the model, with the outputs that it saw.
func (r *resolver) cannotRead(format string, args ...any) error {
	const most = 4
	all := r.file.Graph.Outputs
	var outputs []string
	for _, info := range all[:min(len(all), most)] {
		outputs = append(outputs, info.Name+" "+info.Type.String())
	}
	if len(all) > most {
		outputs = append(outputs, fmt.Sprintf("and %d more", len(all)-most))
	}
	return fmt.Errorf("cannot decode a model that gives %s: %s", list(outputs), fmt.Sprintf(format, args...))
}

// modelArgument returns the model as it can be typed in a command.
func (r *resolver) modelArgument() string {
	path := cmp.Or(r.file.Path, "MODEL")
	if strings.ContainsAny(path, " \t'\"$&;|<>()*?`") {
		return strconv.Quote(path)
	}
	return path
}

func (r *resolver) sidecarName() string {
	return filepath.Base(SidecarFor(cmp.Or(r.file.Path, "MODEL")))
}

func (r *resolver) cannotRun(why string) error {
	return hint.With(r.cannotRead("%s", why), "'ortrun run' runs any model and shows its raw outputs")
}

func (r *resolver) unknownHead(why string) error {
	if fields := r.model.Fields(); fields != "" {
		why += " (its fields are " + fields + ")"
	} else {
		why += "; its graph does not show what they hold, so name its --family if you know it"
	}
	return hint.With(r.cannotRead("%s", why),
		"if it is a detector, 'ortrun inspect %s --write' starts a JSON file in which you can describe the head; 'ortrun run' shows any model's raw outputs",
		r.modelArgument())
}

// undecoded refuses a detector whose graph does not show how its boxes are coded.
func (r *resolver) undecoded() error {
	sketch := r.grid.Sketch()
	seen := "its fields are " + r.model.Fields()
	if sketch.Layout.Holder(sketch.Layout.BoxPart()) >= 0 {
		var parts []string
		for _, row := range sketch.Layout {
			if len(row) > 0 && !strings.Contains(list(parts), row.String()) {
				parts = append(parts, row.String())
			}
		}
		seen = fmt.Sprintf("it has %q at the strides %v", strings.Join(parts, " "), sketch.Strides)
	}
	return hint.Lines(r.cannotRead("its graph ends before the boxes are decoded, so the file cannot tell how they are coded, or on which anchors; %s", seen),
		fmt.Sprintf("'ortrun inspect %s --write' puts that in a JSON file, in which you give the rest as the model's own code has it", r.modelArgument()),
		"or export the model again with its decoding; if you know it to be of one of the families in docs/settings.md, name that with --family")
}

// undecided refuses a model that fits several families, which would give different answers.
func (r *resolver) undecided(why string, names ...string) error {
	for i, name := range names {
		names[i] = "--family " + name + " (" + find(name).covers + ")"
	}
	return hint.Lines(r.cannotRead("it is ambiguous, because %s", why), "add "+oneOrOther(names),
		fmt.Sprintf("'ortrun inspect %s --write' with the same flag keeps the choice", r.modelArgument()))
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
