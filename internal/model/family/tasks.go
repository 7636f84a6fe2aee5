package family

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/model/layout"
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
	"ortrun/internal/result"
)

// This file completes the head of a model that gives no rows of boxes.

// readTask reads the output for the family's task, and applies the keys that overrule the graph.
func (r *resolver) readTask() (err error) {
	r.Task, r.boxes = r.family.task, nil
	if asked := r.askedTask(); asked != r.Task && r.origins["task"].byUser {
		return r.mismatch("it has no task %s, only %s", asked, r.Task)
	} else if asked != r.Task {
		r.origins["task"] = r.origins["family"]
	}
	if r.Task == result.Text {
		characters, blank := r.alphabet()
		r.model.Labels = len(characters)
		r.sources = append(r.sources, source{Overrides{TaskOverrides: TaskOverrides{Blank: blank}}, r.origins["labels"]})
	}
	r.output, err = r.model.ForTask(r.Task)
	if err != nil {
		return r.mismatch("%v", err)
	}
	r.Head = r.output.Head
	h := &r.Head
	if h.Unbatched && r.Batch == 0 {
		r.MaxBatch = 1
	}
	h.AlignCorners = r.Task == result.Depth && r.ultralytics()
	overrule(r, "output", &h.OutputName, func(o *Overrides) string { return o.Output })
	overrule(r, "pooling", &h.Pooling, func(o *Overrides) post.Pooling { return o.Pooling })
	overrule(r, "output_range", &h.Range, func(o *Overrides) [2]float64 { return o.OutputRange })
	if h.Form != post.Features {
		h.Pooling = ""
	}
	r.checkRivals()
	r.chooseScoring()
	switch r.Task {
	case result.OBB:
		h.DB = post.DBSettings{
			Threshold:    *cmp.Or(choose(r, "db_thresh", func(o *Overrides) *float64 { return o.DBThreshold }), new(0.3)),
			BoxThreshold: *cmp.Or(choose(r, "db_box_thresh", func(o *Overrides) *float64 { return o.DBBoxThreshold }), new(0.5)),
			Unclip:       cmp.Or(choose(r, "db_unclip_ratio", func(o *Overrides) float64 { return o.DBUnclip }), 1.6),
		}
	case result.Text:
		return r.checkAlphabet()
	case result.Embed:
		if last := r.graph.LastStep(r.output.Output.Name); last != nil && last.Op == "Softmax" {
			r.notef("the model's output is probabilities, which make a poor embedding; export the layer before its classifier")
		}
	}
	return nil
}

// checkRivals asks which output is meant, if several would do.
func (r *resolver) checkRivals() {
	if r.output.Rivals == nil || r.origins["family"].Basis == Unknown {
		return
	}
	how := fmt.Sprintf(`put {"output": %q} in %s, or %s in its place`, r.Head.OutputName, r.sidecarName(), oneOrOther(r.output.Rivals))
	if r.userGivesScaling() {
		r.origins["output"] = fromHabit
		r.notef("several of the model's outputs fit its task, and one is read; %s", how)
		return
	}
	r.origins["output"] = fromNowhere
	r.ask("which of its outputs to read", how)
}

// overrule replaces what the graph shows with a source's setting, if there is one.
func overrule[T comparable](r *resolver, key string, seen *T, get func(*Overrides) T) {
	r.origins[key] = fromGraph
	*seen = cmp.Or(choose(r, key, get), *seen)
}

// chooseScoring settles whether the output is logits, and whether its classes exclude each other.
func (r *resolver) chooseScoring() {
	h, activation := &r.Head, r.output.Activation
	if activation == post.Direct {
		return
	}
	isLogits := new(h.Scoring != post.Direct && r.config.Problem != "regression")
	independent := choose(r, "independent", func(o *Overrides) *bool { return o.Independent })
	switch {
	case r.Task == result.Classify && (r.config.Problem == "multi_label_classification" || independent != nil && *independent):
		activation = post.Sigmoid
		h.Independent = true
		r.origins["independent"] = cmp.Or(r.origins["independent"], fromGraph)
	case r.Task == result.Semantic && h.Classes != 1:
		h.Independent = *cmp.Or(independent, &h.Independent)
		if !h.Independent {
			h.Scoring = post.Direct // the best class is the same before a softmax and after it
			return
		}
		r.origins["independent"] = cmp.Or(r.origins["independent"], fromGraph)
	}
	overrule(r, "logits", &isLogits, func(o *Overrides) *bool { return o.Logits })
	h.Scoring = post.Direct
	if *isLogits {
		h.Scoring = activation
	}
}

// blankWord matches the entry with which some alphabets mark the place of CTC's blank.
var blankWord = regexp.MustCompile(`(?i)^[<\[_]*(ctc_?)?blank[>\]_]*$`)

// alphabet returns a recogniser's characters as the labels or the metadata give them,
// and the place of the blank if they list that too.
func (r *resolver) alphabet() (characters []string, blank string) {
	characters = r.named()
	if characters == nil {
		listed, _ := r.file.Meta(layout.AlphabetKey)
		for line := range strings.Lines(listed) {
			characters = append(characters, strings.TrimRight(line, "\r\n"))
		}
		r.origins["labels"] = fromMetadata
	}
	switch last := len(characters) - 1; {
	case last > 0 && blankWord.MatchString(characters[0]):
		return characters[1:], "first"
	case last > 0 && blankWord.MatchString(characters[last]):
		return characters[:last], "last"
	}
	return characters, ""
}

func (r *resolver) checkAlphabet() error {
	h, characters := &r.Head, r.model.Labels
	h.Classes = cmp.Or(h.Classes, characters+2) // as in a PaddleOCR model
	switch {
	case characters == 0:
		r.ask("its alphabet", "add --labels FILE, with one character on each line")
	case h.Classes < characters || h.Classes > characters+2:
		return hint.With(r.cannotRead("its alphabet has %d characters, but it scores %d classes", characters, h.Classes),
			"the classes must be the characters, a blank and perhaps a space: pass the dictionary that the model was trained with as --labels")
	}
	return nil
}

// finishTask settles what depends on the recipe and on the family's settings.
func (r *resolver) finishTask() {
	h, recipe := &r.Head, &r.Recipe
	switch r.Task {
	case result.Image: // the output has the input's range and order of colours, unless something says otherwise
		h.BGR = recipe.BGR
		if h.Range == [2]float64{} {
			r.origins["output_range"] = fromFamily
			h.Range = [2]float64{0, 255 / recipe.Scale}
			if mean := recipe.Mean; mean[0] == mean[1] && mean[1] == mean[2] && recipe.Std[0] > 0 {
				h.Range = [2]float64{-mean[0]/recipe.Std[0] + 0, (h.Range[1] - mean[0]) / recipe.Std[0]} // adding 0 turns -0 into 0
			}
		}
	case result.Classify:
		if recipe.Resize == pre.Height && byPaddle.holds(r) {
			recipe.Stride = 0 // the direction classifier squeezes a long line, and does not grow with it
		}
	case result.Text:
		r.finishRecogniser()
	}
	if h.Form == post.Planes && r.Task != result.Landmarks && recipe.Resize == pre.Crop {
		r.notef("the model sees only the middle of each photo, so the map only repeats its border values outside that part; --resize stretch gives the model the whole photo")
	}
}

// finishRecogniser makes the labels a list by class. PaddleOCR leaves both the blank
// and the space, which comes last, out of its dictionaries.
func (r *resolver) finishRecogniser() {
	h := &r.Head
	how := fmt.Sprintf(`put {"blank": "first"} in %s, as PyTorch has it, or "last", as Keras has`, r.sidecarName())
	switch blank := choose(r, "blank", func(o *Overrides) string { return o.Blank }); {
	case blank == "last":
		h.Blank = h.Classes - 1
	case blank == "" && r.userGivesScaling():
		r.origins["blank"] = fromHabit
		r.notef("the model does not say which class is CTC's blank, so the first is assumed; %s", how)
	case blank == "":
		r.origins["blank"] = fromNowhere
		r.ask("which class is CTC's blank", how)
	}
	characters, _ := r.alphabet()
	r.Labels = slices.Clone(characters)
	if len(r.Labels) == h.Classes-2 {
		r.Labels = append(r.Labels, " ")
	}
	if len(r.Labels) == h.Classes-1 {
		r.Labels = slices.Insert(r.Labels, h.Blank, "")
	}
}
