package family

import (
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/model/layout"
	"ortrun/internal/model/trace"
	"ortrun/internal/onnx"
	post "ortrun/internal/postprocess"
	"ortrun/internal/tensor"
)

// clue is a fact about a model, of which signatures are made.
type clue struct {
	words string // that follow "it"; empty if the fact is not worth telling
	holds func(*resolver) bool
}

// fits says whether a signature has clues, and all of them hold.
func (r *resolver) fits(signature []clue) bool {
	return signature != nil && !slices.ContainsFunc(signature, func(c clue) bool { return !c.holds(r) })
}

func inWords(signature []clue) string {
	var words []string
	for _, c := range signature {
		if c.words != "" {
			words = append(words, c.words)
		}
	}
	return "it " + strings.Join(words, ", and ")
}

func not(c clue) clue { return clue{"", func(r *resolver) bool { return !c.holds(r) }} }

func either(a, b clue) clue {
	return clue{a.words + " or " + b.words, func(r *resolver) bool { return a.holds(r) || b.holds(r) }}
}

// Clues in the inputs, the metadata and the operators.
var (
	takesSize        = clue{"takes the image's size", func(r *resolver) bool { return r.takes(ImageSize) }}
	takesScaleFactor = clue{"takes a scale factor", func(r *resolver) bool { return r.takes(ScaleFactor) }}
	takesFace        = clue{"takes an aligned face", func(r *resolver) bool { return r.image.size == Size{112, 112} || r.image.size == Size{112, 96} }}
	takesLine        = clue{"takes a line of text", func(r *resolver) bool { return r.image.size == Size{-1, -1} || r.image.size == Size{48, 192} }}
	takesBytes       = clue{"takes bytes", func(r *resolver) bool { return r.image.dtype == tensor.Uint8 }}
	fixedWidth       = clue{"", func(r *resolver) bool { return r.image.size[1] > 0 }}
	inColour         = clue{"", func(r *resolver) bool { return r.image.channels == 3 }}
	threePlanes      = clue{"", func(r *resolver) bool { return r.image.channels == 3 && !r.image.channelsLast }}

	ultralytics    = clue{"has Ultralytics' metadata", (*resolver).ultralytics}
	yolov5Metadata = metadata("stride", "has YOLOv5's metadata")
	listsAlphabet  = metadata(layout.AlphabetKey, "lists its alphabet as RapidOCR does")
	byPaddle       = clue{"comes from PaddlePaddle", func(r *resolver) bool {
		return strings.Contains(strings.ToLower(r.file.Producer+r.file.Graph.Name), "paddle")
	}}

	focusStem = clue{"starts with YOLOX's Focus layer", func(r *resolver) bool { return r.stemShape(1) == 4*r.image.channels }}
	mnist     = clue{"is the network of the MNIST tutorials", func(r *resolver) bool {
		return r.image.size == Size{28, 28} && r.stemShape(1) == 1 && r.stemShape(2) == 5 && r.stemShape(0) == 8
	}}
	shuffleNet = clue{"shuffles its channels as torchvision's ShuffleNet does", func(r *resolver) bool {
		return r.stemShape(0) == 24 && r.count(func(n *onnx.Node) bool { return slices.Equal(n.Ints("perm"), []int64{0, 2, 1, 3, 4}) }) == 16
	}}
	shiftsByteMean = clue{"first subtracts a mean in 0..255, as EDSR does", func(r *resolver) bool {
		return r.stemShape(0) == 3 && r.stemShape(2) == 1 && r.stem().Bias(0) < -50*r.stem().Weights.Number(0)
	}}
	poolsToShrink = clue{"shrinks its maps by pooling, as YOLOv7 does", func(r *resolver) bool {
		return r.count(func(n *onnx.Node) bool { return n.Op == "MaxPool" && slices.Contains(n.Ints("strides"), 2) }) >= 3
	}}
	resizesAndNormalises = clue{"resizes and normalises the pixels itself", func(r *resolver) bool { return r.builtIn().Mean != nil && r.graph.Has("Resize") }}
)

func metadata(key, words string) clue {
	return clue{words, func(r *resolver) bool {
		_, has := r.file.Meta(key)
		return has
	}}
}

func uses(operator string) clue {
	return clue{"uses " + operator, func(r *resolver) bool { return r.graph.Has(operator) }}
}

func named(name string) clue {
	return clue{"has an output named " + name, func(r *resolver) bool {
		return slices.ContainsFunc(r.model.Outputs, func(o *layout.Output) bool { return strings.TrimSuffix(o.Name, ":0") == name })
	}}
}

func stemWidth(filters int) clue {
	return clue{fmt.Sprintf("starts with %d filters", filters), func(r *resolver) bool { return r.stemShape(0) == filters }}
}

func patches(side int) clue {
	return clue{fmt.Sprintf("starts with patches of %d pixels", side), func(r *resolver) bool { return r.stemShape(2) == side }}
}

func (r *resolver) count(test func(*onnx.Node) bool) int {
	return len(slices.DeleteFunc(slices.Clone(r.graph.Nodes), func(n *onnx.Node) bool { return !test(n) }))
}

// Clues in a detector's head.
var (
	traced    = clue{"decodes its boxes on a grid or from queries", func(r *resolver) bool { return r.boxes.Coding != "" }}
	chosen    = clue{"chooses among its boxes", func(r *resolver) bool { return r.boxes.Chosen }}
	logits    = clue{"", func(r *resolver) bool { return r.boxes.Logits }}
	unbatched = clue{"", func(r *resolver) bool {
		return r.boxes != nil && r.boxes.Unbatched || r.output != nil && r.output.Unbatched
	}}
	gridBoxes = clue{"", func(r *resolver) bool { return r.boxes.Coding != "" && r.boxes.Style != layout.Queries }}

	queryLogits = clue{"gives a box and logits for each query", func(r *resolver) bool { return r.boxes.Style == layout.Queries && r.boxes.Logits }}
	rtdetrBoxes = clue{"has queries with deformable attention, and one output", func(r *resolver) bool {
		return r.boxes.Style == layout.Queries && !r.boxes.Logits && r.graph.Has("GridSample") && (len(r.model.Outputs) == 1 || r.ultralytics())
	}}
	configHasBackground = clue{"has a config.json by which one logit is the background", func(r *resolver) bool {
		return r.config.Type == "detr" || r.config.Type == "yolos" || r.config.Labels != nil && r.boxes.Classes == len(r.config.Labels)+1
	}}
	configHasEachClass = clue{"has a config.json with a label for each logit", func(r *resolver) bool {
		return r.config.Labels != nil && (r.boxes.Classes == len(r.config.Labels) || r.boxes.Classes == 0)
	}}

	anyYOLO = clue{"decodes its boxes as a YOLO does", func(r *resolver) bool {
		b := r.boxes
		anchorFree := !b.Objectness && (b.Bins == 16 || b.Bins == 0 && b.FromCentre)
		return anchorFree || yolov5Boxes.holds(r) || r.ultralytics() && gridBoxes.holds(r)
	}}
	yolov5Boxes = clue{"decodes its boxes from anchors as YOLOv5 does", func(r *resolver) bool { return r.boxes.Style == layout.Squared }}
	yoloxBoxes  = clue{"decodes its boxes as YOLOX does", func(r *resolver) bool {
		return r.boxes.Style == layout.Exponential && r.boxes.Objectness && r.boxes.BoxLayer.Channels == 4
	}}
	ssdBoxes    = clue{"decodes its boxes from priors, and scores them with a softmax", func(r *resolver) bool { return r.boxes.Style == layout.Exponential && r.boxes.Softmax }}
	rtmdetBoxes = clue{"measures distances from the corners of cells, and has RTMDet's 5x5 depthwise layers", func(r *resolver) bool {
		isDepthwise := func(l *trace.Layer) bool { return slices.Equal(l.Weights.Shape, []int{l.Channels, 1, 5, 5}) }
		b := r.boxes
		return b.Style == layout.Distances && !b.FromCentre && b.Bins == 0 && !b.Objectness && slices.ContainsFunc(r.model.Trace.Layers, isDepthwise)
	}}
	constantObjectness = clue{"has a constant objectness, as YOLOv6 has", func(r *resolver) bool {
		return r.boxes.Style == layout.Distances && columns(post.PartBox, post.PartSkip, post.PartClasses).holds(r) &&
			r.model.Kinds(r.boxOutput())[4] == layout.Number
	}}
	picoDetOutputs = clue{"gives its boxes and scores as PicoDet does", func(r *resolver) bool { return r.boxes.Bins == 8 && r.scoresComeFirst() }}
	yoloNASOutputs = clue{"gives its boxes as YOLO-NAS does", func(r *resolver) bool {
		apart := r.boxes.Layout.Holder(post.PartClasses) > r.boxOutput() && !r.scoresComeFirst()
		return apart || takesBytes.holds(r) || columns(post.PartImage, post.PartBox, post.PartScore).holds(r) ||
			r.model.Outputs[0].IsNamed("graph2_")
	}}
	tensorFlowLists = clue{"takes its channels last and gives a count", func(r *resolver) bool {
		return r.image.channelsLast && has(post.PartCount).holds(r) && !anyYOLO.holds(r)
	}}
	ultraFaceLayers = clue{"has UltraFace's layers and the proportions of its input", func(r *resolver) bool {
		anchors := map[int]int{} // by the columns of a grid
		for _, l := range r.model.Trace.Layers {
			if l.Channels == 4*2 || l.Channels == 4*3 {
				anchors[l.Grid.X] = max(anchors[l.Grid.X], l.Channels/4)
			}
		}
		size := r.image.size
		at := func(stride int) int { return anchors[(size[1]+stride-1)/stride] }
		return 4*size[0] == 3*size[1] && at(8) == 3 && at(16) == 2 && at(32) == 2 && at(64) == 3
	}}

	scoreSums   = clue{"sums its scores as Rockchip's exports do", func(r *resolver) bool { return r.grid.Widths()[layout.Computed] > 0 }}
	secondLayer = clue{"has a second layer for keypoints", func(r *resolver) bool { return r.anchored().SecondLayer > 0 }}
	faceFields  = clue{"has five keypoints for each of three anchors", func(r *resolver) bool {
		return r.anchored().Unactivated > 0 || r.anchored().Fields == 16 && r.model.Labels == 1
	}}
	// YOLOv3 and YOLOv4 have the same shapes with another coding. They give the coarsest level first, or use Mish.
	classFields = clue{"has one layer with everything for three anchors", func(r *resolver) bool {
		isDarknet := r.grid.CoarsestFirst() && r.graph.Has("LeakyRelu") || r.graph.Has("Softplus", "Mish")
		mayBeFaces := r.anchored().Fields == 16 && r.boxes.Logits && r.model.Labels != 11
		return !isDarknet && !mayBeFaces
	}}
)

func (r *resolver) boxOutput() int { return r.boxes.Layout.Holder(r.boxes.Layout.BoxPart()) }

// scoresComeFirst says whether the class scores have an output of their own, with the classes before the rows.
func (r *resolver) scoresComeFirst() bool {
	at := r.boxes.Layout.Holder(post.PartClasses)
	return at >= 0 && at != r.boxOutput() && r.model.FieldsFirst(at)
}

func (r *resolver) anchored() layout.Anchored {
	a, _ := r.grid.Anchored(3)
	return a
}

func has(part post.Part) clue {
	return clue{"gives a " + part.String(), func(r *resolver) bool { return r.boxes.Layout.Width(part) > 0 }}
}

// columns holds if the output with the boxes starts with these parts.
func columns(parts ...post.Part) clue {
	return clue{fmt.Sprintf("gives rows of %v", parts), func(r *resolver) bool {
		row := r.boxes.Layout[r.boxOutput()]
		return len(row) >= len(parts) && slices.EqualFunc(row[:len(parts)], parts, func(s post.Span, p post.Part) bool { return s.Part == p })
	}}
}

func bins(count int) clue {
	return clue{fmt.Sprintf("has a DFL of %d bins", count), func(r *resolver) bool { return r.boxes.Bins == count }}
}

func pointsOf(size int) clue {
	return clue{fmt.Sprintf("has keypoints of %d values", size), func(r *resolver) bool { return r.boxes.KeypointSize == size }}
}

func levels(count int) clue {
	return clue{fmt.Sprintf("has %d levels", count), func(r *resolver) bool { return len(r.grid.Levels) == count }}
}

func outputs(count int) clue {
	return clue{"", func(r *resolver) bool { return r.grid.Outputs() == count }}
}

// Clues in the output of a model with no boxes.
var (
	bodyHeatmaps = clue{"gives heatmaps of a person's crop, as MMPose and HRNet do", func(r *resolver) bool {
		return r.output.Form == post.Planes && threePlanes.holds(r) && 3*r.image.size[0] == 4*r.image.size[1]
	}}
	endsInTanh = clue{"ends in a tanh, as a GAN does", func(r *resolver) bool { return r.output.Range == [2]float64{-1, 1} }}
	restores   = clue{"enlarges or corrects the picture", func(r *resolver) bool { return r.output.Enlarges || r.model.KeepsPixels(r.output.Output) }}

	transfersStyle    = clue{"transfers a style", func(r *resolver) bool { return r.model.TransfersStyle(r.output.Output) }}
	tensorFlowDeepLab = clue{"is TensorFlow's DeepLab for Pascal VOC", func(r *resolver) bool {
		isOdd := r.image.size[0]%16 == 1 // so that the corners of its maps align
		return isOdd && r.image.channelsLast && r.output.Classes == len(vocLabels) && r.ending().Has("Resize", "Upsample")
	}}
	mediaPipeMatte = clue{"ends as MediaPipe's selfie segmenter does", func(r *resolver) bool {
		return r.image.channelsLast && r.ending().From("ConvTranspose") && r.ending().Has("Sigmoid") && r.stemShape(0) == 16
	}}
	// In a classifier, one of two layers with no activation between them would be redundant.
	linearNeck = clue{"ends in two linear layers with no pooling, as ArcFace and MobileFaceNet do", func(r *resolver) bool {
		between := r.ending().Before()
		bends := between.Has(layout.Activations...) || between.Has("Sigmoid", "HardSigmoid", "Erf", "MaxPool")
		return between.Layer != nil && !bends && !between.Pools() && !r.ending().Pools()
	}}
	pfldEnd = clue{"gives points from features of several scales, as PFLD does", func(r *resolver) bool {
		return r.output.Extra >= 2*68 && r.ending().Before().Has("Concat")
	}}
)

func (r *resolver) ending() layout.Ending { return r.graph.Ending(r.output.Output.Name) }

func width(classes int) clue {
	return clue{fmt.Sprintf("has %d classes", classes), func(r *resolver) bool { return r.output.Classes == classes }}
}
