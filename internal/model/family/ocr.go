package family

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
)

// This file has the two halves of OCR: DB finds lines of text, and CTC reads one.

// The values of the key "blank".
const (
	blankFirst = "first"
	blankLast  = "last"
)

// alphabetKey is the entry of the metadata in which RapidOCR's files list their
// characters, one on each line.
const alphabetKey = "character"

// hasDBHead says whether a map comes from a sigmoid after two transposed convolutions,
// which follow one convolution of joined scales. In PaddleOCR's server models, that
// sigmoid is averaged with a second one.
func (r *resolver) hasDBHead(m mapOutput) bool {
	return slices.ContainsFunc(r.graph.tail(m.name).uses("Sigmoid"), func(sigmoid *onnx.Node) bool {
		last, _ := r.graph.layerAbove(sigmoid)
		second, between := r.graph.layerAbove(last)
		first, _ := r.graph.layerAbove(second)
		_, joining := r.graph.layerAbove(first)
		return op(last) == "ConvTranspose" && op(second) == "ConvTranspose" && !anyOf(between, "Concat") && op(first) == "Conv" && anyOf(joining, "Concat")
	})
}

func (r *resolver) layOutTextMap() error {
	m, err := r.layOutMap("a map with one channel", nil, 1)
	if err != nil {
		return err
	}
	r.chooseScoring(r.graph.tail(m.name).uses("Sigmoid") == nil, post.Sigmoid)
	r.Head.Classes = 1
	r.Head.DB = post.DBSettings{
		Threshold:    *cmp.Or(choose(r, "db_thresh", func(o *Overrides) *float64 { return o.DBThreshold }), new(0.3)),
		BoxThreshold: *cmp.Or(choose(r, "db_box_thresh", func(o *Overrides) *float64 { return o.DBBoxThreshold }), new(0.5)),
		Unclip:       cmp.Or(choose(r, "db_unclip_ratio", func(o *Overrides) float64 { return o.DBUnclip }), 1.6),
	}
	return nil
}

func (r *resolver) finishTextMap() {
	if len(r.Labels) == 0 {
		r.Labels, r.origins["labels"] = []string{"text"}, fromFamily
	}
	if !r.byPaddle() {
		r.noteAssumedPixels()
	}
}

func (s *Spec) textMapAxes() string {
	return s.mapAxes("1") + ": the probability of text; infer makes a rotated box of each region, and lists them in reading order"
}

// recogniseCTC is for a model that gives scores at each step along a line.
func (r *resolver) recogniseCTC() verdict {
	outputs := r.tensorOutputs()
	if len(outputs) != 1 || len(outputs[0].shape) != 3 || !outputs[0].float {
		return verdict{}
	}
	_, hasAlphabet := r.model.Meta(alphabetKey)
	height, width := r.image.size[0], r.image.size[1]
	takesLine := height > 0 && height <= 64 && (width < 0 || width >= 2*height)
	last, after := r.graph.layerBefore(outputs[0].name)
	isLinear := last != nil && !anyOf(after, "Concat", "Sigmoid", "TopK", "LayerNormalization")
	switch {
	case hasAlphabet:
		return verdict{"ctc", fromMetadata, "its metadata has an alphabet, and it gives scores at each step along a line"}
	case isLinear && (r.graph.has("LSTM") || r.graph.has("GRU")):
		return verdict{"ctc", fromGraph, "it has a recurrent layer, and gives scores at each step along a line"}
	case isLinear && takesLine:
		return verdict{"ctc", fromShape, "it takes a low, wide picture, and gives scores at each step along it"}
	case isLinear && r.byPaddle() && anyOf(after, "Softmax") && op(last) != "Conv":
		return verdict{"ctc", fromGraph, "it comes from PaddlePaddle, and gives a softmax at each step along a line"}
	}
	return verdict{}
}

func (r *resolver) layOutSteps() error {
	p, err := r.chooseOutput("a list of scores for each step along a line", func(p part) bool { return p.float && len(p.shape) == 3 })
	if err != nil {
		return err
	}
	characters := r.characters()
	if len(characters) == 0 {
		return hint.With(r.cannotRead("it reads text, but it does not list its alphabet; pass --labels FILE"),
			"FILE has one character on each line, in the model's order, as PaddleOCR's dictionaries do")
	}
	h := &r.Head
	if p.shape[1] == max(r.Batch, 1) && p.shape[0] != 1 || r.Batch == 0 && p.shape[0] > 1 && p.shape[1] < 0 || r.timeComesFirst(p) {
		h.BatchAxis = 1
	}
	fits := func(classes int) bool { return classes >= len(characters) && classes <= len(characters)+2 }
	h.ChannelsLast = fits(p.shape[2]) || h.BatchAxis == 1 || !fits(p.shape[1])
	if classes := r.stepClasses(); !fits(classes) {
		return hint.With(r.cannotRead("its alphabet has %d characters, but it scores %d classes", len(characters), classes),
			"the classes must be the characters, a blank and perhaps a space: pass the dictionary that the model was trained with as --labels")
	}
	r.chooseScoring(op(r.graph.maker(p.name)) != "Softmax", post.Softmax)
	return nil
}

// timeComesFirst says whether an output's second axis has the name of the input's batch axis.
func (r *resolver) timeComesFirst(p part) bool {
	batch := r.model.Inputs()[0].Type.Shape[0].Name
	axes := r.model.Graph.Outputs[p.index].Type.Shape
	return batch != "" && axes[1].Name == batch && axes[0].Name != batch
}

// stepClasses returns the number of scores at each step. Where the file does not
// say, it is that of a PaddleOCR model with this alphabet.
func (r *resolver) stepClasses() int {
	shape, _ := r.model.Graph.Outputs[r.Head.Outputs.Main].Type.Sizes()
	switch {
	case !r.Head.ChannelsLast:
		return shape[1]
	case shape[2] < 0:
		return len(r.characters()) + 2
	}
	return shape[2]
}

// characters returns the alphabet as the labels or the metadata give it.
func (r *resolver) characters() []string {
	if named := r.named(); named != nil {
		return named
	}
	listed, _ := r.model.Meta(alphabetKey)
	var characters []string
	for line := range strings.Lines(listed) {
		characters = append(characters, strings.TrimRight(line, "\r\n"))
	}
	r.origins["labels"] = fromMetadata
	return characters
}

// recogniserPixels stretches a line to the input of a CRNN, which is not trained with padding.
func (r *resolver) recogniserPixels() Overrides {
	if r.fromPaddleOCR() || r.image.size[1] < 0 {
		return Overrides{}
	}
	return Overrides{Resize: pre.Stretch}
}

func (r *resolver) fromPaddleOCR() bool {
	_, hasAlphabet := r.model.Meta(alphabetKey)
	return hasAlphabet || r.byPaddle()
}

// finishRecogniser makes the labels a list by class. PaddleOCR leaves both the blank
// and the space, which comes last, out of its dictionaries.
func (r *resolver) finishRecogniser() {
	h := &r.Head
	h.Classes = r.stepClasses()
	r.Labels = slices.Clone(r.characters())
	if len(r.Labels) == h.Classes-2 {
		r.Labels = append(r.Labels, " ")
	}
	blank := choose(r, "blank", func(o *Overrides) string { return o.Blank })
	if blank == blankLast {
		h.Blank = h.Classes - 1
	}
	if len(r.Labels) < h.Classes {
		r.Labels = slices.Insert(r.Labels, h.Blank, "")
	}
	if r.fromPaddleOCR() {
		return
	}
	r.noteAssumedPixels()
	if blank == "" {
		r.notef(`the model does not say which class is CTC's blank; the first is assumed, as in PyTorch (for a Keras model, put {"blank": "last"} in MODEL.ortrun.json)`)
	}
}

func (s *Spec) stepAxes() string {
	axes := "[image, step, class]"
	switch {
	case s.Head.BatchAxis == 1:
		axes = "[step, image, class]"
	case !s.Head.ChannelsLast:
		axes = "[image, class, step]"
	}
	return fmt.Sprintf("%s: scores for %d characters and a blank; infer takes the best at each step, joins repeats and drops the blanks (CTC)", axes, s.Head.Classes-1)
}
