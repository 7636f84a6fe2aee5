package family

import (
	"slices"

	"ortrun/internal/model/family/trace"
	"ortrun/internal/result"
)

// verdict is a family, with the evidence for it. It is empty where the evidence is for none.
type verdict struct{ family, origin, evidence string }

const evidenceNamed = "it was named"

func (r *resolver) chooseFamily() (err error) {
	v := r.namedFamily()
	var config modelConfig
	if _, _, detr := r.parts.logits(); detr || len(r.parts.tables) == 0 {
		config, err = r.addConfigs()
		if err != nil {
			return err
		}
	}
	r.confirmed = v.family != "" || r.ultralytics()
	if v.family == "" {
		v, err = r.recognise(config)
		if err != nil {
			return err
		}
	}
	r.family = find(v.family)
	r.Family = r.family.name
	r.Evidence = v.evidence
	r.origins["family"] = v.origin
	return nil
}

// namedFamily returns the family that a flag, a JSON file or the metadata settles.
func (r *resolver) namedFamily() verdict {
	if name := choose(r, "family", func(o *Overrides) string { return o.Family }); name != "" {
		return verdict{name, r.origins["family"], evidenceNamed}
	}
	for _, l := range r.layers {
		if l.Head != nil && l.Head.Layout != nil {
			return verdict{"custom", l.origin, "its head was described"}
		}
	}
	return r.familyOfTask(choose(r, "task", func(o *Overrides) result.Task { return o.Task }))
}

// recognise tells the family from the file's content. The kinds of head that
// need the most evidence are tried first.
func (r *resolver) recognise(config modelConfig) (verdict, error) {
	_, _, detr := r.parts.logits()
	if detr && r.hasDETRLabels(config) {
		return r.recogniseDETR(config)
	}
	if v, err := r.recogniseLists(); v.family != "" || err != nil {
		return v, err
	}
	if len(r.parts.tables) > 0 && !detr && r.isDetectorTable() {
		return r.recogniseTable()
	}
	if h := r.findRawHead(); h != nil {
		return r.recogniseRaw(h)
	}
	if detr && !r.parts.haveLevels() {
		return r.recogniseDETR(config)
	}
	if r.mixesPartsInOneMap() {
		return verdict{}, r.undecoded()
	}
	if v, err := r.recogniseTask(config); v.family != "" || err != nil {
		return v, err
	}
	if len(r.parts.tables) > 0 && !detr && len(r.parts.vectors) < 2 {
		return r.recogniseTable()
	}
	return verdict{}, r.unknownHead()
}

// mixesPartsInOneMap says whether the only output is a coarse map that joins
// scores and other values, as a detector with one level has.
func (r *resolver) mixesPartsInOneMap() bool {
	if len(r.parts.all) != 1 {
		return false
	}
	t := r.parts.all[0].trace
	scores := countOf(t.Fields, trace.Sigmoid) + countOf(t.Fields, trace.Softmax)
	return len(t.Levels) == 1 && t.Levels[0].Stride >= 4 && scores > 0 && len(t.Fields)-scores >= 4
}

// hasDETRLabels says whether the outputs' names or a config file are those of a DETR.
func (r *resolver) hasDETRLabels(config modelConfig) bool {
	boxes, logits, _ := r.parts.logits()
	named := boxes.name == "dets" && logits.name == "labels" || boxes.name == "pred_boxes" && logits.name == "logits"
	return (named || config.Labels != nil) && !slices.ContainsFunc(logits.trace.Fields, isScore)
}

func (r *resolver) recogniseDETR(config modelConfig) (verdict, error) {
	boxes, logits, _ := r.parts.logits()
	switch classes := logits.shape[2]; {
	case slices.ContainsFunc(logits.trace.Fields, isScore): // a second sigmoid would put every score above a half
		return verdict{}, r.unknownHead()
	case boxes.name == "dets" && logits.name == "labels":
		return verdict{"rfdetr", fromShape, "its outputs are dets and labels"}, nil
	case config.Type == "detr" || config.Type == "yolos" || config.Labels != nil && classes == len(config.Labels)+1:
		return verdict{"detr", "config.json", "it gives boxes, and logits for each label and the background"}, nil
	case config.Labels != nil && classes == len(config.Labels):
		return verdict{"detr-sigmoid", "config.json", "it gives boxes, and logits for each label"}, nil
	}
	return verdict{}, r.undecided("there is no config.json and preprocessor_config.json beside it to say how its logits are scored",
		"--family", "detr", "detr-sigmoid", "rfdetr")
}

func isScore(f trace.Field) bool { return f.Kind.IsScore() }

// onlyVector returns the model's output if it has only one, of floats in two axes.
func (r *resolver) onlyVector() (part, bool) {
	vectors := r.parts.vectors
	if len(vectors) != 1 || len(r.model.Graph.Outputs) != 1 || len(vectors[0].shape) < 2 || !vectors[0].float {
		return part{}, false
	}
	return vectors[0], true
}

// perImage says whether an output's first axis is the batch.
func (r *resolver) perImage(p part) bool {
	return r.Batch == 0 && p.shape[0] < 0 || p.shape[0] == max(r.Batch, 1)
}
