package checkpoint

import (
	"fmt"
	"math"
	"slices"

	"ortrun/internal/result"
)

// depthAnything defines Depth Anything, V1 and V2. Some layers of a DINOv2 become maps of different
// sizes, which are joined from the coarsest up.
func depthAnything(m module, c *config) {
	c.ignore("reassemble_hidden_size use_pretrained_backbone use_timm_backbone")
	backbone := c.object("backbone_config")
	if backbone.string("model_type", "") != "dinov2" {
		backbone.refuse("model_type", "dinov2")
	}
	if backbone.bool("reshape_hidden_states", true) {
		backbone.refuse("reshape_hidden_states", "false")
	}
	d := newDINOv2(m.at("backbone"), backbone)
	patch := c.sides("patch_size", square(14))
	if patch != backbone.sides("patch_size", square(14)) {
		c.refuse("patch_size", "the size of the backbone's patches")
	}

	chosen := chosenStages(backbone, len(d.layers))
	widths := c.counts("neck_hidden_sizes", len(chosen), 48, 96, 192, 384)
	expected := "a whole number, or 1 divided by one, for each of the backbone's outputs"
	factors := decode(c, "reassemble_factors", []float64{4, 2, 1, 0.5}, expected)
	if len(factors) < len(chosen) || slices.Min(factors) < 1.0/maxCount || slices.Max(factors) > maxCount {
		c.refuse("reassemble_factors", expected)
	}
	width := c.count("fusion_hidden_size", 64)
	normalises := backbone.bool("apply_layernorm", true)
	if !normalises {
		m.unneeded("backbone.layernorm")
	}
	var maps []value
	for i, layer := range chosen {
		x := d.layers[layer]
		if normalises {
			x = d.norm(x)
		}
		r := m.at("neck.reassemble_stage.layers", i)
		x = r.at("projection").conv(r.toMap(r.slice(x, 1, 1, toEnd), d.grid), pointwise.to(widths[i]))
		x = r.at("resize").rescale(x, factors[i])
		maps = append(maps, m.at("neck.convs", i).conv(x, conv{outputs: width, kernel: square(3)}))
	}
	slices.Reverse(maps)
	fused := m.at("neck.fusion_stage.layers").fuseDepthMaps(maps)

	index := c.int("head_in_index", -1, -len(fused))
	if index >= len(fused) {
		c.refuse("head_in_index", fmt.Sprintf("a number below %d", len(fused)))
	}
	head := m.at("head")
	x := head.at("conv1").conv(fused[(index+len(fused))%len(fused)], biased3x3.to(width/2))
	x = head.resize(x, head.enlarge(d.grid, patch), bilinearCorner)
	x = relu(head, head.at("conv2").conv(x, biased3x3.to(c.count("head_hidden_size", 32))))
	x = head.at("conv3").conv(x, pointwise.to(1))
	last := relu
	if c.choice("depth_estimation_type", "relative", "metric") == "metric" {
		last = sigmoid
	}
	x = head.mul(last(head, x), head.scalar(c.float("max_depth", 1)))
	m.answer(result.Depth, "predicted_depth", head.pick(x, 0))
}

// rescale enlarges a map by a transposed convolution, or shrinks it by a strided one.
func (m module) rescale(x value, factor float64) value {
	width := x.channels()
	switch {
	case factor == 1:
		return x
	case factor < 1:
		return m.conv(x, conv{outputs: width, kernel: square(3), stride: int(1 / factor), bias: true})
	}
	side := int(math.Round(factor))
	size := m.enlarge(m.gridOf(x), square(side)).sides
	weights, bias := m.weight("weight", width, width, side, side), m.weight("bias", width)
	attributes := attrs{"kernel_shape", []int{side, side}, "strides", []int{side, side}}
	return m.node("ConvTranspose", slices.Concat(x.dims[:2], size[:]), attributes, x, weights, bias)
}

// fuseDepthMaps adds each map to the result so far, and enlarges that to the size of the next map, or
// at last to twice its size. It returns every result.
func (m module) fuseDepthMaps(maps []value) (fused []value) {
	width := maps[0].channels()
	residual := func(m module, x value) value {
		change := m.at("convolution1").conv(relu(m, x), biased3x3.to(width))
		return m.add(m.at("convolution2").conv(relu(m, change), biased3x3.to(width)), x)
	}
	for i, x := range maps {
		layer := m.at(i)
		if i == 0 {
			layer.unneeded("residual_layer1")
		} else {
			x = layer.add(residual(layer.at("residual_layer1"), x), fused[i-1])
		}
		next := layer.enlarge(layer.gridOf(x), square(2))
		if i+1 < len(maps) {
			next = layer.gridOf(maps[i+1])
		}
		// The library projects after it resizes. Both steps are linear, and this order does a quarter of the work.
		x = layer.at("projection").conv(residual(layer.at("residual_layer2"), x), pointwise.to(width))
		fused = append(fused, layer.resize(x, next, bilinearCorner))
	}
	return fused
}
