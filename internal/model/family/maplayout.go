package family

import (
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	pre "ortrun/internal/preprocess"
)

// This file lays out and explains the models that give a value for each position.

// vocLabels are the classes of Pascal VOC, with which DeepLab and FCN are published.
var vocLabels = strings.Fields(`background aeroplane bicycle bird boat bottle bus car cat chair cow
	diningtable dog horse motorbike person pottedplant sheep sofa train tvmonitor`)

// layOutMap chooses a map that has one of these numbers of channels, or any
// number if none is given.
func (r *resolver) layOutMap(expected string, preferred []string, channels ...int) (mapOutput, error) {
	p, err := r.chooseOutput(expected, func(p part) bool {
		m, ok := r.asMap(p)
		return ok && (len(channels) == 0 || m.channels < 0 || slices.Contains(channels, m.channels))
	}, preferred...)
	if err != nil {
		return mapOutput{}, err
	}
	m, _ := r.asMap(p)
	r.Head.ChannelsLast, r.Head.Unbatched = m.channelsLast, m.unbatched
	return m, nil
}

// finishMap finishes a model whose map has no classes.
func (r *resolver) finishMap() {
	r.finishUnlabelled()
	r.noteCrop()
}

func (r *resolver) noteCrop() {
	if r.Recipe.Resize == pre.Crop {
		r.notef("the model sees only the middle of each photo, so the map only repeats its border values outside that part; --resize stretch gives the model the whole photo")
	}
}

// mapAxes names the axes of a map whose channels have the given meaning.
func (s *Spec) mapAxes(channel string) string {
	axes := []string{channel, "y", "x"}
	if s.Head.ChannelsLast {
		axes = []string{"y", "x", channel}
	}
	if !s.Head.Unbatched {
		axes = slices.Insert(axes, 0, "image")
	}
	return "[" + list(axes) + "]"
}

func (r *resolver) layOutSemantic() error {
	m, err := r.layOutMap("a map of classes", nil)
	if err != nil {
		return err
	}
	h := &r.Head
	switch {
	case m.channels <= 1 && (!m.float || isOneOf(op(r.graph.lastStep(m.name)), "ArgMax", "Greater")):
		h.Form = post.ClassIDs
		if width := r.graph.channels(m.name); width > 1 {
			h.Classes = width
		}
	case m.channels == 1:
		r.chooseScoring(!r.graph.isProbability(m.name), post.Sigmoid)
	default:
		h.Classes = max(m.channels, 0)
	}
	return nil
}

// semanticPixels follows Ultralytics, PaddleSeg, TensorFlow's DeepLab, or else
// torchvision and MMSegmentation.
func (r *resolver) semanticPixels() Overrides {
	tensorFlowDeepLab := r.image.channelsLast && r.Head.Classes == len(vocLabels)
	switch {
	case r.ultralytics():
		return Overrides{Resize: pre.Letterbox}
	case !r.scalingIsTold() && (r.byPaddle() || tensorFlowDeepLab):
		return Overrides{Mean: &half, Std: &half}
	}
	return r.pyTorchPixels()
}

func (r *resolver) finishSemantic() {
	h := &r.Head
	output := r.model.Graph.Outputs[h.Outputs.Main].Name
	switch {
	case r.origins["logits"] != "" || op(r.graph.lastStep(output)) == "Greater": // one score, for the foreground
		h.Classes = 2
		if len(r.Labels) < 2 {
			r.Labels = append([]string{"background"}, append(r.Labels, "foreground")[0])
		}
	case r.named() != nil:
	case h.Classes == len(vocLabels) && !r.ultralytics():
		r.Labels, r.origins["labels"] = vocLabels, fromFamily
	default:
		r.Labels = nil
	}
	r.noteAssumedPixels()
	r.noteCrop()
}

func (s *Spec) semanticAxes() string {
	switch {
	case s.Head.Form == post.ClassIDs:
		return "[image, y, x]: the class of each position, which infer stretches to the photo's size"
	case s.origins["logits"] != "":
		return s.mapAxes("1") + ": the foreground's score; infer stretches it to the photo's size, and gives class 1 to each pixel with a probability above 0.5"
	}
	return s.mapAxes("class") + ": scores; infer stretches them to the photo's size, and then takes the best class of each pixel"
}

func (r *resolver) layOutDepth() error {
	_, err := r.layOutMap("a map with one channel", []string{"depth", "disp"}, 1)
	r.Head.AlignCorners = r.ultralytics()
	return err
}

func (s *Spec) depthAxes() string {
	return "a depth for each position, in the model's own unit, which infer stretches to the photo's size"
}

func (r *resolver) layOutMatte() error {
	m, err := r.layOutMap("a map with one or two channels", []string{"alpha", "matte", "pha"}, 1, 2)
	if err != nil {
		return err
	}
	last := r.graph.lastStep(m.name)
	hasBias := op(last) == "Add" && slices.ContainsFunc(last.Inputs, func(in string) bool { return !r.graph.isLearned(in) })
	r.chooseScoring(m.float && (isLayer(last) || hasBias || op(last) == "BatchNormalization"), post.Sigmoid)
	return nil
}

func (s *Spec) matteAxes() string {
	if s.Head.Scoring != post.Direct {
		return "a logit for each position; infer applies a sigmoid, and stretches the matte to the photo's size"
	}
	return "the subject's share of each position, in 0..1, which infer stretches to the photo's size"
}

func (r *resolver) layOutPicture() error {
	m, err := r.layOutMap("a picture of one or three channels", nil, 1, 3)
	if err != nil {
		return err
	}
	r.Head.Luma = r.image.channels == 1 && m.channels != 3
	// Where the file hides the output's size, as a transformer's does, a pixel shuffle is the sign.
	factor := r.enlargement(m)
	r.Head.Enlarges = factor >= 1.5 || factor == 0 && r.graph.has("DepthToSpace")
	r.Head.Range = choose(r, "output_range", func(o *Overrides) [2]float64 { return o.OutputRange })
	if r.Head.Range == [2]float64{} {
		r.Head.Range = r.seenRange(m)
		r.origins["output_range"] = fromGraph
	}
	return nil
}

// seenRange returns the values of black and white where the graph's end shows them.
func (r *resolver) seenRange(m mapOutput) [2]float64 {
	scalesTo255 := slices.ContainsFunc(r.graph.tail(m.name).steps, func(n *onnx.Node) bool {
		return isOneOf(op(n), "Mul", "Clip", "Min") && slices.ContainsFunc(n.Inputs, r.graph.isLearned) &&
			slices.ContainsFunc(n.Inputs, func(in string) bool {
				return slices.Contains(r.graph.numbers(in), 255) || slices.Contains(r.graph.numbers(in), 127.5)
			})
	})
	switch last := op(r.graph.lastStep(m.name)); {
	case !m.float || scalesTo255 || r.transfersStyle(m.name):
		return [2]float64{0, 255}
	case last == "Tanh":
		return [2]float64{-1, 1}
	case last == "Sigmoid":
		return [2]float64{0, 1}
	}
	return [2]float64{}
}

// picturePixels stretches the photo to a size that the user gives, and takes a picture that
// comes out in -1..1 to have gone in that way too. Style transfer takes 0..255.
func (r *resolver) picturePixels() (guess Overrides) {
	if slices.ContainsFunc(r.layers, func(l layer) bool { return l.stated && l.Size != Size{} }) {
		guess.Resize = pre.Stretch
	}
	switch {
	case r.scalingIsTold():
	case r.Head.Range == [2]float64{-1, 1}:
		guess.Mean, guess.Std = &half, &half
	case r.transfersStyle(r.model.Graph.Outputs[r.Head.Outputs.Main].Name):
		guess.Scale = 1
	}
	return guess
}

// finishPicture takes the output to have the input's range and order of colours,
// where nothing says otherwise.
func (r *resolver) finishPicture() {
	h := &r.Head
	h.BGR = r.Recipe.BGR
	if h.Range == [2]float64{} {
		r.origins["output_range"] = fromFamily
		h.Range = [2]float64{0, 255 / r.Recipe.Scale}
		if mean := r.Recipe.Mean; mean[0] == mean[1] && mean[1] == mean[2] && r.Recipe.Std[0] > 0 {
			h.Range[0], h.Range[1] = r.inputRange()
		}
	}
	r.finishMap()
}

func (s *Spec) pictureAxes() string {
	axes := fmt.Sprintf("%s: a new picture, with black at %g and white at %g", s.mapAxes("colour"), s.Head.Range[0], s.Head.Range[1])
	if s.Head.Luma {
		axes += "; it has only the brightness, so infer takes the colours from the photo"
	}
	return axes
}
