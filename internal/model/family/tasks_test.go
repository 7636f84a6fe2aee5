package family

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/onnx"
	"ortrun/internal/onnx/onnxtest"
	"ortrun/internal/result"
)

func TestEveryTaskWithNoBoxesHasAFamilyAndItsSteps(t *testing.T) {
	for _, task := range result.Tasks {
		hasFamily := slices.ContainsFunc(taskFamilies, func(f family) bool { return f.tasks[0] == task })
		if !hasFamily && task.HasBoxes() {
			continue
		}
		if steps := stepsOf(task); !hasFamily || steps.layOut == nil || steps.finish == nil || steps.axes == nil {
			t.Errorf("%s lacks its family or one of its steps", task)
		}
	}
}

// network builds a graph in which each node reads the one before it. It is never run.
type network struct {
	*onnxtest.Builder
	last     string
	channels int
}

func networkOn(dims ...any) *network {
	return &network{onnxtest.New().Input("x", onnx.Float32, dims...), "x", dims[1].(int)}
}

func (n *network) node(operator, others string, attributes ...any) *network {
	name := fmt.Sprint("v", len(n.Model.Graph.Nodes))
	n.Node(operator, n.last+" "+others, name, attributes...)
	n.last = name
	return n
}

func (n *network) stored(values any, shape ...int) string {
	name := fmt.Sprint("c", len(n.Model.Graph.Initializers))
	n.Const(name, values, shape...)
	return name
}

// then adds operators that need no other input, separated by spaces.
func (n *network) then(operators string) *network {
	for operator := range strings.FieldsSeq(operators) {
		n.node(operator, "")
	}
	return n
}

func (n *network) conv(channels, kernel, stride int) *network {
	weights := n.stored(make([]float32, channels*n.channels*kernel*kernel), channels, n.channels, kernel, kernel)
	n.channels = channels
	return n.node("Conv", weights, "strides", []int{stride, stride})
}

// body is the start of any network: two layers, each with that stride.
func (n *network) body(stride int) *network {
	return n.conv(8, 3, stride).then("Relu").conv(8, 3, stride).then("Relu")
}

func (n *network) linear(width int) *network {
	return n.node("MatMul", n.stored(make([]float32, 8*width), 8, width))
}

func (n *network) enlarge(factor float32) *network {
	return n.node("Resize", "_ "+n.stored([]float32{1, 1, factor, factor}))
}

// fork joins the value, with one operator, to what another operator makes of it.
func (n *network) fork(branch, join string, attributes ...any) *network {
	from := n.last
	return n.then(branch).node(join, from, attributes...)
}

func (n *network) gives(name string, dims ...any) *onnxtest.Builder {
	return n.Node("Identity", n.last, name).Output(name, onnx.Float32, dims...)
}

// wantReading checks a model's task, and that a warning or the error has some words.
// With no task the model must be refused, and with no words no warning may name --task.
func wantReading(t *testing.T, spec *Spec, err error, task result.Task, words string) {
	t.Helper()
	if err != nil {
		if task != "" || !strings.Contains(err.Error(), words) {
			t.Errorf("refused: %v", err)
		}
		return
	}
	notes := strings.Join(spec.Notes, "\n")
	if spec.Task != task || !strings.Contains(notes, words) || words == "" && strings.Contains(notes, "--task") {
		t.Errorf("the task is %s, as %s, with the warnings %q; want %q with %q", spec.Task, spec.Evidence, notes, task, words)
	}
	if spec.Axes() == "" {
		t.Error("the output is not explained")
	}
}

func TestNotEveryVectorIsAClassifier(t *testing.T) {
	const pool = "GlobalAveragePool Flatten"
	photo := func() *network { return networkOn(1, 3, 224, 224).body(2) }
	face := func() *network { return networkOn(1, 3, 112, 112).body(2) }
	vector := func(n *network, width int) *onnxtest.Builder { return n.gives("y", 1, width) }
	logits := func(width int) *network { return photo().then(pool).linear(width) }
	for name, c := range map[string]struct {
		model *onnxtest.Builder
		flags Overrides
		task  result.Task
		words string
	}{
		"seven logits":      {model: vector(logits(7), 7), task: result.Classify},
		"softmax":           {model: vector(logits(128).then("Softmax"), 128), task: result.Classify},
		"named logits":      {model: logits(128).gives("logits", 1, 128), task: result.Classify},
		"ImageNet":          {model: vector(logits(1000), 1000), task: result.Classify},
		"labelled":          {vector(logits(32), 32), Overrides{Labels: strings.Fields(strings.Repeat("a ", 32))}, result.Classify, ""},
		"confirmed":         {vector(logits(128), 128), Overrides{Task: result.Classify}, result.Classify, ""},
		"could be either":   {model: vector(logits(128), 128), task: result.Classify, words: "--task embed"},
		"could be points":   {model: vector(logits(42), 42), task: result.Classify, words: "--task landmarks"},
		"points in 0..1":    {model: vector(logits(42).then("Sigmoid"), 42), task: result.Classify, words: "--task landmarks"},
		"SqueezeNet":        {model: vector(photo().fork("Relu", "Concat", "axis", 1).conv(64, 1, 1).then("Relu "+pool), 64), task: result.Classify, words: "--task embed"},
		"faces' classifier": {model: vector(face().then(pool).linear(64), 64), task: result.Classify, words: "--task embed"},

		"named embedding": {model: logits(100).gives("embedding", 1, 100), task: result.Embed},
		"told":            {vector(logits(128), 128), Overrides{Task: result.Embed}, result.Embed, ""},
		"unit length":     {model: vector(logits(100).then("LpNormalization"), 100), task: result.Embed},
		"normalised":      {model: vector(logits(512).then("BatchNormalization"), 512), task: result.Embed},
		"pooled ReLU":     {model: vector(photo().conv(512, 1, 1).then("Relu "+pool), 512), task: result.Embed},
		"hard swish":      {model: vector(logits(1024).fork("HardSigmoid", "Mul"), 1024), task: result.Embed},
		"ArcFace":         {model: vector(face().conv(8, 7, 1).then("Flatten").linear(128), 128), task: result.Embed, words: "-1..1 is assumed"},
		"tokens":          {model: photo().then("Flatten").linear(64).then("LayerNormalization").gives("y", 1, 197, 64), task: result.Embed},

		"PFLD":         {model: vector(face().then(pool).fork("Relu", "Concat", "axis", 1).linear(196), 196), task: result.Landmarks},
		"named points": {model: logits(63).gives("landmarks", 1, 63), task: result.Landmarks},

		"line of text": {networkOn(1, 1, 32, 100).body(2).then("Flatten").linear(4).gives("y", 25, 1, 4), Overrides{Labels: []string{"a", "b", "c"}}, result.Text, "blank"},
		"no alphabet":  {model: networkOn(1, 1, 32, 100).body(2).then("Flatten").linear(4).gives("y", 25, 1, 4), words: "--labels FILE"},
	} {
		t.Run(name, func(t *testing.T) {
			spec, err := resolve(t, c.model, c.flags)
			wantReading(t, spec, err, c.task, c.words)
		})
	}
}

// Each model is tried with a fixed and with a dynamic size.
func TestKindsOfMapAreToldApart(t *testing.T) {
	decoder := func(n *network) *network { return n.body(2).enlarge(4).body(1) }
	for name, c := range map[string]struct {
		build func(*network) *network
		side  int // of the output, for an input of 128
		task  result.Task
		words string
	}{
		"U-Net":          {func(n *network) *network { return decoder(n).conv(5, 1, 1) }, 128, result.Semantic, "ImageNet's mean"},
		"DeepLab":        {func(n *network) *network { return n.body(2).conv(3, 1, 1).enlarge(4) }, 128, result.Semantic, ""},
		"softmax":        {func(n *network) *network { return n.body(2).conv(19, 1, 1).then("Softmax") }, 32, result.Semantic, ""},
		"matte":          {func(n *network) *network { return decoder(n).conv(1, 1, 1).then("Sigmoid") }, 128, result.Matte, "0..1 is assumed"},
		"depth":          {func(n *network) *network { return decoder(n).conv(1, 1, 1).then("Relu") }, 128, result.Depth, "ImageNet's mean"},
		"ESRGAN":         {func(n *network) *network { return n.body(1).enlarge(4).body(1).conv(3, 3, 1) }, 512, result.Image, ""},
		"EDSR":           {func(n *network) *network { return n.body(1).node("DepthToSpace", "", "blocksize", 2).conv(3, 3, 1) }, 256, result.Image, ""},
		"denoiser":       {func(n *network) *network { return n.body(1).conv(3, 3, 1).node("Add", "x") }, 128, result.Image, ""},
		"GAN":            {func(n *network) *network { return decoder(n).conv(3, 3, 1).then("Tanh") }, 128, result.Image, "-1..1 is assumed"},
		"style transfer": {func(n *network) *network { return decoder(n).then("InstanceNormalization").conv(3, 9, 1) }, 128, result.Image, "0..255 is assumed"},

		"one logit":     {func(n *network) *network { return decoder(n).conv(1, 1, 1) }, 128, "", "--task depth, matte or semantic"},
		"three logits":  {func(n *network) *network { return decoder(n).conv(3, 1, 1) }, 128, "", "--task image or semantic"},
		"coarse logits": {func(n *network) *network { return n.body(2).conv(21, 1, 1) }, 32, "", "--task semantic or landmarks"},
		"features":      {func(n *network) *network { return n.body(4).conv(96, 1, 2).then("Relu") }, 4, "", "--task embed"},
	} {
		t.Run(name, func(t *testing.T) {
			fixed, dynamic := c.build(networkOn(1, 3, 128, 128)), c.build(networkOn("n", 3, "h", "w"))
			for _, model := range []*onnxtest.Builder{fixed.gives("y", 1, fixed.channels, c.side, c.side), dynamic.gives("y", "n", dynamic.channels, "a", "b")} {
				spec, err := resolve(t, model, Overrides{})
				wantReading(t, spec, err, c.task, c.words)
			}
		})
	}
}

// With no flag and another name, each real model gets its task. It gets its makers'
// preprocessing too, or else a warning that says what was assumed.
func TestRealModelsOfEveryTask(t *testing.T) {
	const centred = "mean=[0.5 0.5 0.5]"
	for path, c := range map[string]struct {
		task     result.Task
		settings string // that it must have, separated by commas
		words    string
	}{
		"models/deeplabv3_nhwc_257": {result.Semantic, "resize=stretch,bgr=false," + centred, ""},
		"zoo/road_seg_adas":         {result.Semantic, "resize=stretch", "does not say how to scale pixels; RGB in 0..1 is assumed"},
		"zoo/selfie_segmentation":   {result.Matte, "resize=stretch,bgr=false,scale=255 ,mean=[0 0 0]", ""},
		"zoo/tcmonodepth":           {result.Depth, "resize=stretch,bgr=false,scale=1 ,mean=[0 0 0]", ""},
		"zoo/zero_dce":              {result.Image, "bgr=false,scale=255 ,output_range=[0 255]", ""},
		"zoo/super_resolution":      {result.Image, "scale=255 ,output_range=[0 1]", ""},
		"zoo/mobilefacenet":         {result.Embed, centred, ""},
		"zoo/reid_retail_0288":      {result.Embed, "resize=stretch,bgr=true,scale=1 ,mean=[0 0 0]", ""},
		"zoo/pfld_landmarks":        {result.Landmarks, "resize=stretch,bgr=false,scale=255 ,mean=[0 0 0]", ""},
		"zoo/ppocrv4_det":           {result.OBB, "resize=short-side,bgr=true,db_unclip_ratio=1.6," + centred, ""},
		"zoo/ppocrv4_rec":           {result.Text, "imgsz=[48 ,bgr=true," + centred, ""},
		"zoo/ppocr_cls":             {result.Classify, "imgsz=[48 192],bgr=true," + centred, "48 high and 192 wide is assumed"},
		"zoo/food_int8":             {result.Classify, "resize=crop,scale=255 ", ""},
	} {
		t.Run(path, func(t *testing.T) {
			m, err := onnx.Load(testenv.Shared(t, "data", path+".onnx"))
			if err != nil {
				t.Fatal(err)
			}
			spec, err := resolve(t, &onnxtest.Builder{Model: m}, Overrides{})
			if err != nil {
				t.Fatal(err)
			}
			wantReading(t, spec, nil, c.task, c.words)
			for want := range strings.SplitSeq(c.settings, ",") {
				if !strings.Contains(settings(spec), want) {
					t.Errorf("%s is not among the settings:\n%s", want, settings(spec))
				}
			}
		})
	}
}
