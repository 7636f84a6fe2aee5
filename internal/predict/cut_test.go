package predict

import (
	"slices"
	"testing"

	"ortrun/internal/media/imageio"
	"ortrun/internal/model/family"
	"ortrun/internal/onnx"
	onnxgraph "ortrun/internal/onnx/graph"
	"ortrun/internal/session"
	"ortrun/internal/tensor"
)

// For edge boards, people cut a detector's graph off anywhere between its last
// layers and its outputs. The tests here do that to real models.

// cutter cuts one model at a depth, which counts the nodes after its last layers.
type cutter struct {
	model  *onnx.Model
	index  *onnxgraph.Index
	depths map[string]int // of the values that depend on the last layers
	infos  map[string]*onnx.ValueInfo
}

func newCutter(t *testing.T, p *Predictor, m *onnx.Model, photo string) *cutter {
	c := &cutter{model: m, index: onnxgraph.NewIndex(m.Graph), depths: map[string]int{}, infos: map[string]*onnx.ValueInfo{}}
	beforeLayers := c.index.Upstream(c.isLayer, nil)
	for _, n := range c.index.Nodes {
		depth, learned := -1, c.isLayer(n)
		for _, input := range onnxgraph.Reads(n) {
			if above, ok := c.depths[input]; ok && n.Op != "Shape" {
				depth, learned = max(depth, above), true
			}
		}
		for _, output := range n.Outputs {
			if learned && !beforeLayers[output] {
				c.depths[output] = depth + 1
			}
		}
	}
	c.measure(t, p, readPhoto(t, photo))
	return c
}

// isLayer is false for the layers that only do arithmetic on a box: a DFL's mean, or a 4x4 matrix.
func (c *cutter) isLayer(n *onnx.Node) bool {
	if !onnxgraph.Is(n, "Conv", "ConvTranspose") {
		return false
	}
	moves := onnxgraph.Ops("Transpose", "Reshape", "QuantizeLinear", "DequantizeLinear")
	return c.index.ProducerOp(c.index.Source(n.Inputs[0], moves), "Softmax") == nil
}

// measure finds the type of each value, with a dynamic size where a blank picture gives another.
func (c *cutter) measure(t *testing.T, p *Predictor, photo *imageio.Image) {
	e := onnxgraph.Edit(c.model)
	e.Graph.Outputs = nil
	for name := range c.depths {
		e.Graph.Outputs = append(e.Graph.Outputs, &onnx.ValueInfo{Name: name})
	}
	s, err := session.Open(e.Done(), session.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, img := range []*imageio.Image{photo, imageio.New(photo.Width, photo.Height/2)} {
		inputs, err := p.Inputs(img)
		if err != nil {
			t.Fatal(err)
		}
		outputs := make([]*tensor.Tensor, len(c.depths))
		if err := s.Run(t.Context(), inputs, outputs); err != nil {
			t.Fatal(err)
		}
		for i, output := range outputs {
			name := e.Graph.Outputs[i].Name
			if c.infos[name] == nil {
				c.infos[name] = &onnx.ValueInfo{Name: name, Type: onnx.TensorType(onnx.NewTensor("", output).Elem, output.Shape()...)}
			}
			for axis, size := range output.Shape() {
				if dim := &c.infos[name].Type.Shape[axis]; dim.Size != size {
					dim.Size = -1
				}
			}
		}
	}
}

// at returns the model without the nodes below a depth, or nil if there are none.
func (c *cutter) at(depth int) *onnx.Model {
	e := onnxgraph.Edit(c.model)
	e.Graph.Outputs = nil
	isBelow := func(n *onnx.Node) bool { return n.Op != "Shape" && c.depths[n.Outputs[0]] > depth }
	if !slices.ContainsFunc(c.index.Nodes, isBelow) {
		return nil
	}
	for _, n := range c.index.Nodes {
		for _, name := range n.Outputs {
			own, learned := c.depths[name]
			if learned && own <= depth && (c.index.IsOutput(name) || slices.ContainsFunc(c.index.Consumers(name), isBelow)) {
				e.Graph.Outputs = append(e.Graph.Outputs, c.infos[name])
			}
		}
	}
	return e.Done()
}

// selects says whether a cut model still chooses among its rows. Nobody cuts a graph within that step.
func selects(m *onnx.Model) bool {
	return slices.ContainsFunc(m.Graph.Nodes, onnxgraph.Ops("NonMaxSuppression", "Greater", "TopK"))
}

func TestACutModelIsRightOrRefused(t *testing.T) {
	// The listed depths must be understood. The others may be refused.
	for name, understood := range map[string][]int{
		"models/yolov8n_nms_320":     {0, 1, 2, 10, 11, 12, 13},
		"models/yolo11n-pose":        {13, 14},
		"models/yolov8n-seg_480x640": {2, 12, 13},
		"models/yolox_person_192":    {0, 1, 2, 3, 4},
		"zoo/yolov5lite_e_320":       {0, 1, 2, 3, 4},
		"zoo/yolov5face_500m":        {5, 6, 13},
		"zoo/yolov7_plate":           {12, 13},
		"zoo/yunet_2023mar":          {0, 1, 2},
		"zoo/scrfd_500m_kps":         {0, 1, 2},
		"zoo/ultraface_rfb320":       {2, 3, 8},
		"zoo/nanodet_m_320":          {2, 3},
	} {
		t.Run(name, func(t *testing.T) {
			m, photo := loadShared(t, name), zooPhoto(t, "")
			switch name {
			case "zoo/yolov7_plate":
				photo = zooPhoto(t, "000000143931")
			case "zoo/yolov5face_500m": // only its grids, which are cut off, tell the one size that it runs at
				m.Graph.Inputs[0].Type = onnx.TensorType(onnx.Float32, 1, 3, 320, 320)
			}
			path := saveRenamed(t, m)
			_, want, err := tryModel(t, path, photo)
			if err != nil {
				t.Fatal(err)
			}
			c := newCutter(t, open(t, path, family.Overrides{}, Options{Workers: 1}), m, photo)
			var right []int
			for depth := 0; ; depth++ {
				cut := c.at(depth)
				if cut == nil || selects(cut) {
					break
				}
				if _, err := family.Resolve(cut, family.Overrides{}); err != nil {
					continue
				}
				spec, got, err := tryModel(t, saveRenamed(t, cut), photo)
				switch {
				case err != nil:
				case len(got) > 0 && exact.agree(want[0], got[0]):
					right = append(right, depth)
				default:
					t.Errorf("at depth %d it is taken for %s, and finds %+v; want %+v", depth, spec.Family, got, want[0])
				}
			}
			if slices.ContainsFunc(understood, func(depth int) bool { return !slices.Contains(right, depth) }) {
				t.Errorf("it is right at the depths %v, want at least %v", right, understood)
			}
		})
	}
}
