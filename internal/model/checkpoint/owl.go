package checkpoint

import (
	"math"

	"ortrun/internal/onnx"
	"ortrun/internal/onnx/graph"
)

// owl defines OWL-ViT and OWLv2. Each patch of a CLIP's image tower gives a box, and a logit for
// each prompt. The prompts are a second input, as unit vectors that all images share.
func owl(root module, c *config) {
	towers := root.at(c.modelType())
	vision := imageTower(towers, c)
	towers.unneeded("visual_projection")
	root.unneeded("objectness_head box_bias") // OWLv2's objectness is for choosing among boxes with no prompt
	m := towers.at("vision_model")
	patch := 32
	if c.modelType() == "owlv2" {
		patch = 16
	}
	x, t := clipTokens(m, vision, square(768), patch, "pre_layernorm")
	x = m.at("post_layernorm").layerNorm(x, t.epsilon)
	x = root.at("layer_norm").layerNorm(m.mul(m.slice(x, 1, 1, toEnd), m.slice(x, 1, 0, 1)), t.epsilon)

	root.output("logits", owlLogits(root.at("class_head"), x, c.count("projection_dim", 512)))
	head := root.at("box_head")
	x = gelu(head, head.at("dense0").linear(x, t.width))
	x = gelu(head, head.at("dense1").linear(x, t.width))
	cells := vision.sides("image_size", square(768)).over(vision.sides("patch_size", square(patch)))
	root.output("pred_boxes", sigmoid(head, head.add(head.at("dense2").linear(x, 4), head.cellBoxes(cells))))
	root.state("family", "owl")
}

func owlLogits(m module, x value, width int) value {
	prompts := value{TextVectors, []int{free, width}}
	m.editor.Graph.Inputs = append(m.editor.Graph.Inputs,
		&onnx.ValueInfo{Name: TextVectors, Type: onnx.TensorType(onnx.Float32, prompts.dims...)})

	const epsilon = 1e-6 // is added to each length, also to the 1 of a prompt
	classes := m.at("dense0").linear(x, width)
	classes = m.div(classes, m.add(m.reduce("ReduceL2", classes, 2), m.scalar(epsilon)))
	prompts = m.transpose(m.div(prompts, m.scalar(1+epsilon)), 1, 0)
	cosines := m.node("MatMul", x.with(-1, free), nil, classes, prompts)
	scale := m.add(m.apply("Elu", m.at("logit_scale").linear(x, 1)), m.scalar(1))
	return m.mul(m.add(cosines, m.at("logit_shift").linear(x, 1)), scale)
}

// cellBoxes returns the logits of each patch's first guess: a box of its own size, around its lower right corner.
func (m module) cellBoxes(cells sides) value {
	logit := func(numerator, denominator int) float32 {
		const margin = 1e-4
		p := float32(numerator) / float32(denominator)
		return float32(math.Log(float64(p+margin)) - math.Log1p(float64(margin-p)))
	}
	rows, columns := cells[0], cells[1]
	var boxes []float32
	for y := range rows {
		for x := range columns {
			boxes = append(boxes, logit(x+1, columns), logit(y+1, rows), logit(1, columns), logit(1, rows))
		}
	}
	return value{graph.Constant(m.editor, boxes, cells.area(), 4), []int{cells.area(), 4}}
}

// owlText defines their text tower.
func owlText(root module, c *config) {
	root.unneeded("class_head box_head objectness_head layer_norm box_bias")
	towers := root.at(c.modelType())
	x, ids := causalTokens(towers.at("text_model"), textTower(towers, c), 16)
	towers.projectText(c, towers.tokenAtHighest(x, ids))
}
