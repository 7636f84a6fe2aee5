package graph

import (
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/onnx"
	"ortrun/internal/tensor"
)

// An operator is what we know of one of ONNX's.
type operator struct {
	attributes string // all whose meaning we have checked
	shape      func(call) Shape
	// values computes an output from its inputs. It is nil for most operators, and returns
	// nil if it cannot. Only with large is it used for more than a few values.
	values      func(c call, inputs []*tensor.Tensor, shape []int) *tensor.Tensor
	large       bool
	elementwise bool // each output is computed from the inputs at its place, with broadcasting
}

const windowAttributes = "auto_pad dilations kernel_shape pads strides"

var operators map[string]operator

func init() { // the rules look operators up, so this cannot be an initialiser
	each := func(attributes string) operator {
		return operator{attributes: attributes, shape: broadcastShape, elementwise: true}
	}
	same := func(attributes string) operator { return operator{attributes: attributes, shape: sameShape} }
	reshapes := func(attributes string, shape func(call) Shape) operator {
		return operator{attributes: attributes, shape: shape, values: reshapedValues, large: true}
	}
	operators = map[string]operator{
		"Identity":  reshapes("", sameShape),
		"Reshape":   reshapes("allowzero", reshapedShape),
		"Flatten":   reshapes("axis", flattenedShape),
		"Squeeze":   reshapes("axes", squeezedShape),
		"Unsqueeze": reshapes("axes", unsqueezedShape),
		"Transpose": {attributes: "perm", shape: transposedShape, values: transposedValues, large: true},
		"Concat":    {attributes: "axis", shape: joinedShape, values: joinedValues, large: true},
		"Split":     {attributes: "axis split num_outputs", shape: cutShape, values: cutValues, large: true},
		"Slice":     {attributes: "starts ends axes", shape: cutShape, values: cutValues, large: true},
		"Gather":    {attributes: "axis", shape: gatheredShape, values: gatheredValues},
		"Expand":    {shape: expandedShape, values: expandedValues},
		"Cast":      {attributes: "to saturate", shape: sameShape, values: castValues, large: true, elementwise: true},
		"Shape":     {attributes: "start end", shape: shapeShape},

		"ConstantOfShape":       {attributes: "value", shape: givenShape, values: expandedValues},
		"DequantizeLinear":      {attributes: "axis block_size", shape: sameShape, values: dequantisedValues, large: true},
		"QuantizeLinear":        same("axis block_size output_dtype saturate"),
		"DynamicQuantizeLinear": {shape: firstOutputShape},

		"Conv":              {attributes: windowAttributes + " group", shape: convolvedShape},
		"ConvInteger":       {attributes: windowAttributes + " group", shape: convolvedShape},
		"ConvTranspose":     {attributes: windowAttributes + " group output_padding output_shape", shape: spreadShape},
		"MaxPool":           {attributes: windowAttributes + " ceil_mode storage_order", shape: pooledShape},
		"AveragePool":       {attributes: windowAttributes + " ceil_mode count_include_pad", shape: pooledShape},
		"GlobalAveragePool": {shape: globalShape},
		"GlobalMaxPool":     {shape: globalShape},
		"Upsample":          {attributes: "mode scales", shape: resizedShape},
		"Resize": {shape: resizedShape, attributes: "antialias coordinate_transformation_mode cubic_coeff_a " +
			"exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
		"Pad":            {attributes: "mode pads value", shape: paddedShape},
		"Tile":           {shape: tiledShape},
		"Range":          {shape: rangeShape},
		"MatMul":         {shape: productShape},
		"MatMulInteger":  {shape: productShape},
		"Gemm":           {attributes: "alpha beta transA transB", shape: gemmShape},
		"Attention":      {attributes: "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap", shape: attendedShape},
		"TopK":           {attributes: "axis largest sorted", shape: topShape},
		"GatherElements": {attributes: "axis", shape: func(c call) Shape { return c.in(1) }},
		"GridSample":     {attributes: "align_corners mode padding_mode", shape: sampledShape},
		"NonZero":        {shape: nonZeroShape},
		"DepthToSpace":   {attributes: "blocksize mode", shape: func(c call) Shape { return c.unknowns(4) }},

		"BatchNormalization":    {attributes: "epsilon momentum spatial training_mode", shape: firstOutputShape},
		"LayerNormalization":    {attributes: "axis epsilon stash_type", shape: firstOutputShape},
		"RMSNormalization":      same("axis epsilon stash_type"),
		"InstanceNormalization": same("epsilon"),
		"GroupNormalization":    same("epsilon num_groups stash_type"),
		"LpNormalization":       same("axis p"),
		"LRN":                   same("alpha beta bias size"),
		"RotaryEmbedding":       same("interleaved num_heads rotary_embedding_dim"),
		"Softmax":               same("axis"),
		"LogSoftmax":            same("axis"),
		"CumSum":                same("exclusive reverse"),
		"Trilu":                 same("upper"),
		"Dropout":               same("ratio seed"),
		"CastLike":              same("saturate"),
		"ScatterElements":       same("axis reduction"),
		"ScatterND":             same("reduction"),

		"Elu": each("alpha"), "LeakyRelu": each("alpha"), "HardSigmoid": each("alpha beta"),
		"Gelu": each("approximate"), "Clip": each("min max"), "Swish": each("alpha"),
	}
	for op := range strings.FieldsSeq(`Abs And Cos Erf Exp Greater GreaterOrEqual HardSwish IsNaN Less LessOrEqual Log
		Max Min Mish Not Or PRelu Reciprocal Relu Round Sigmoid Sign Sin Softplus Sum Tanh`) {
		operators[op] = each("")
	}
	for op := range strings.FieldsSeq("Add Sub Mul Div Mod Neg Pow Sqrt Floor Ceil Equal Where") {
		operators[op] = operator{attributes: "fmod", shape: broadcastShape, values: computedValues, elementwise: true}
	}
	for op := range strings.FieldsSeq("ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum") {
		operators[op] = operator{attributes: "axes keepdims noop_with_empty_axes", shape: reducedShape}
	}
}

// Checked says whether n is a standard operator whose meaning this package knows, with no
// attribute beyond those that it knows. A rewrite takes no other node, since a later opset
// may add an attribute that changes what a node computes.
func Checked(n *onnx.Node) bool {
	if n == nil || !Is(n, n.Op) {
		return false
	}
	op, known := operators[n.Op]
	names := strings.Fields(op.attributes)
	return known && !slices.ContainsFunc(n.Attributes, func(a *onnx.Attribute) bool { return !slices.Contains(names, a.Name) || isOddFlag(a) })
}

// CheckRewritable says why m must run as it is written, or returns nil.
func CheckRewritable(m *onnx.Model) error {
	const leastOpset = 7 // before it, Add and Mul broadcast by other rules
	if m.Opset() < leastOpset {
		return fmt.Errorf("the model's opset is below %d", leastOpset)
	}
	for _, n := range m.Graph.Nodes {
		if i := slices.IndexFunc(n.Attributes, isOddFlag); i >= 0 {
			return fmt.Errorf("a %s node has %s=%d, where 0 or 1 is expected", n.Op, n.Attributes[i].Name, n.Attributes[i].Int)
		}
	}
	return nil
}

// flags are the attributes that are 0 or 1. ONNX Runtime reads other values in more than one way,
// and which way it takes depends on the nodes around them.
var flags = strings.Fields(`allowzero antialias ceil_mode count_include_pad exclude_outside is_causal keepdims
	noop_with_empty_axes storage_order training_mode transA transB`)

func isOddFlag(a *onnx.Attribute) bool {
	return a.Int != 0 && a.Int != 1 && slices.Contains(flags, a.Name)
}

// IsElementwise says whether each element of n's output is computed from the elements at the
// same place in its inputs, which are broadcast.
func IsElementwise(n *onnx.Node) bool { return Checked(n) && operators[n.Op].elementwise }

// IsReshape says whether n gives the elements of its first input in their order.
func IsReshape(n *onnx.Node) bool {
	return Checked(n) && Is(n, "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze")
}
